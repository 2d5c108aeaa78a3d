// What a stream is called, what it holds, and where it stands now.

import { address, linkTo } from "./address.js";
import { byId, dotted, element, keepChildren, muted, setText } from "./dom.js";
import { NONE, percent, whole } from "./format.js";
import { stateTag } from "./labels.js";
import { ago } from "./time.js";

const FAMILIES = { real: "real values", counts: "counts", categorical: "categories" };
const DYNAMICS = { semi_markov: "semi-Markov", continuous: "continuous time" };

// An id is plain ASCII and may end in a digest, so tags say better what a stream is. These are
// Prometheus', the line protocol's and a file's. A series may well have a label `name` too.
const NAMING_TAGS = [["__name__"], ["measurement", "field"], ["name"]];

const namingTags = (tags) => NAMING_TAGS.find((keys) => keys.every((key) => tags[key])) ?? [];

export const titleOf = ({ id, tags }) =>
  namingTags(tags)
    .map((key) => tags[key])
    .join(" ") || id;

/** Shows a stream's other tags, each a link that narrows the list to those that share it. */
export function showTags(parent, { tags }) {
  const pairs = Object.entries(tags).filter(([key]) => !namingTags(tags).includes(key));
  const texts = pairs.map((pair) => pair.join("="));
  const create = (text) => element("a", { className: "tag", title: text }, text);
  keepChildren(parent, texts, create).forEach((link, index) => {
    link.href = linkTo({ tag: [...new Set([...address().getAll("tag"), texts[index]])] });
  });
}

export function showHeading(stream) {
  const { id, t, state, states, clock, settings, inferred, learning } = stream;
  const title = titleOf(stream);
  const counted = inferred.period > 0 ? [clock.length(inferred.period)] : [];
  const seasons = inferred.cycles.length ? inferred.cycles : counted;
  document.title = `${title} · sohmm`;
  setText(byId("title"), title);
  showTags(byId("tags"), stream);
  byId("subtitle").replaceChildren(
    ...dotted(
      title !== id && element("code", {}, id),
      FAMILIES[inferred.family],
      DYNAMICS[settings.dynamics],
      inferred.ar_order && `AR(${inferred.ar_order})`,
      seasons.length && `a season of ${seasons.join(" and ")}`,
      settings.inputs && `given ${settings.inputs.join(", ")}`,
      !learning && "learning frozen",
      clock.last !== null && `up to ${clock.moment(clock.last, { zoned: true })}`,
      element("span", {}, "updated ", ago(stream.updated_at)),
    ),
  );
  const chance = states.get(state)?.probability;
  const now = [stateTag(state, states), " ", muted(chance === undefined ? "" : percent(chance))];
  byId("state-now").replaceChildren(...(t < 0 ? [NONE] : now));
  setText(byId("count-now"), whole(stream.state_count));
  setText(byId("length"), whole(t + 1));
}
