// Mending a stream's states: merge, forget, name a stretch, or try again on a fork.

import { amend, linkTo } from "./address.js";
import { call, request, streamPath, unusedId } from "./api.js";
import { ask, field } from "./dialog.js";
import { byId, element, muted, onPress, setEnabled, setText } from "./dom.js";
import { percent, plural, spread, whole } from "./format.js";
import { isLive, nameOf } from "./labels.js";
import { MAX_NAME_LENGTH } from "./naming.js";

const MAX_STEM = 110; // leaves room in an id for an ending

const post = (stream, route, json, signal) =>
  call(streamPath(stream.id) + route, {}, { method: "POST", json, signal });

/** A state that has a name is wanted, so it is proposed last. */
const rarest = (states) =>
  states.toSorted((a, b) => Boolean(a.name) - Boolean(b.name) || a.share - b.share)[0];

/** The other state whose level is closest, in units of their spreads. */
function nearest(state, states) {
  const figures = ({ mean, sd, probabilities }) =>
    probabilities
      ? Object.values(probabilities).map((chance) => [chance, 1])
      : [mean].flat().map((level, column) => [level, [sd].flat()[column]]);
  const own = figures(state);
  // An input has no spread, and so adds nothing.
  const apart = ([level, sd], j) => (sd ? (level - own[j][0]) / Math.hypot(sd, own[j][1]) : 0);
  const distance = (other) => Math.hypot(...figures(other).map(apart));
  return states.filter((one) => one !== state).sort((a, b) => distance(a) - distance(b))[0];
}

function stateChoice(states, stream, chosen) {
  const option = ({ label, name, mean, sd, share }) => {
    const level = typeof mean === "number" ? `${spread(mean, sd)}, ` : "";
    const title = name ? `${label} ${name}` : nameOf(label, stream.states);
    return new Option(`${title} (${level}${percent(share)})`, label, false, label === chosen.label);
  };
  return element("select", {}, ...states.map(option));
}

/** Published labels stay as they were, so only hindsight shows what a correction did. */
const showHindsight = () => amend({ mode: "hindsight" });

function askToMerge(stream, states) {
  const absorbed = stateChoice(states, stream, rarest(states));
  const into = stateChoice(states, stream, nearest(rarest(states), states));
  absorbed.onchange = () =>
    (into.value = nearest(stream.states.get(Number(absorbed.value)), states).label);
  ask({
    title: "Merge two states",
    text: "They will be one state for good. Live labels stay as they were published.",
    fields: [field("Merge", absorbed), field("Into", into)],
    verb: "Merge",
    isFinal: true,
    async act(signal) {
      await post(stream, `/states/${absorbed.value}/merge`, { into: Number(into.value) }, signal);
      showHindsight();
    },
  });
}

function askToForget(stream, states) {
  const state = stateChoice(states, stream, rarest(states));
  ask({
    title: "Forget a state",
    text: "It will be dropped for good, with what it taught. Live labels stay as they were published.",
    fields: [field("Forget", state)],
    verb: "Forget",
    isFinal: true,
    async act(signal) {
      const path = `${streamPath(stream.id)}/states/${state.value}`;
      await request(path, {}, { method: "DELETE", signal });
      showHindsight();
    },
  });
}

/** Fields for the first and last index of a stretch, each with its time beside it. */
function stretchFields(stream, { start, end }) {
  const { clock, first_t: min, t: max } = stream;
  const read = (route, query) => call(streamPath(stream.id) + route, query);
  const index = (caption, value) => {
    const input = element("input", { type: "number", required: true, min, max, value });
    const time = muted();
    input.oninput = async () => {
      // Without the service there is only no time to show.
      if (input.validity.valid) await clock.load(read, [input.valueAsNumber]).catch(() => {});
      const seconds = clock.at(input.valueAsNumber);
      setText(time, seconds === null ? "" : clock.moment(seconds, { zoned: true }));
    };
    input.oninput();
    return [input, field(caption, input, time)];
  };
  const [[first, from], [last, to]] = [index("From t =", start), index("To t =", end - 1)];
  return { fields: [from, to], ends: () => [first.valueAsNumber, last.valueAsNumber + 1] };
}

function askToTeach(stream, states, viewport) {
  const known = states.filter(({ name }) => name).map(({ name }) => new Option(name));
  const name = element("input", { required: true, maxLength: MAX_NAME_LENGTH, pattern: ".*\\S.*" });
  name.setAttribute("list", "known-names");
  const { fields, ends } = stretchFields(stream, viewport);
  ask({
    title: "Name this stretch",
    text: "It becomes an example of the state with this name, which is made if need be.",
    fields: [field("Name", name), element("datalist", { id: "known-names" }, ...known), ...fields],
    verb: "Name it",
    async act(signal) {
      const [start, end] = ends();
      await post(stream, "/states", { name: name.value.trim(), start, end }, signal);
      showHindsight();
    },
  });
}

/** `changes()` gives the fork's settings or stretches, and a `note` that tells it from the rest. */
function askToFork(stream, { title, text, fields, changes }) {
  const stem = `${stream.id.replace(/-fork(-\d+)?$/, "").slice(0, MAX_STEM)}-fork`;
  const id = element("input", { required: true, defaultValue: stem, spellcheck: false });
  // A default does not replace what was typed. If this fails, the fork itself will say why.
  unusedId(stem).then(
    (unused) => (id.defaultValue = unused),
    () => {},
  );
  ask({
    title,
    text: `${text} States that match keep their labels and names, and this stream stays as it is.`,
    fields: [...fields, field("New stream", id)],
    verb: "Make the fork",
    doing: `Labelling ${plural(stream.t + 1 - stream.first_t, "value")} again…`,
    async act(signal) {
      const { note, ...body } = changes();
      const json = { id: id.value.trim(), tags: { fork: note }, ...body };
      return linkTo({ stream: (await post(stream, "/fork", json, signal)).id });
    },
  });
}

function askToLeaveOut(stream, viewport) {
  const { fields, ends } = stretchFields(stream, viewport);
  askToFork(stream, {
    title: "Leave this stretch out",
    text: "A new stream learns from the same history, with these values missing.",
    fields,
    changes() {
      const [start, end] = ends();
      return { drop: [[start, end]], note: `without t ${whole(start)} to ${whole(end - 1)}` };
    },
  });
}

function askForFewer(stream, states) {
  const most = element("input", { type: "number", required: true, min: 1, value: states.length - 1 });
  askToFork(stream, {
    title: "Try fewer states",
    text: "A new stream learns from the same history, with a limit on its states.",
    fields: [field("At most", most)],
    changes: () => ({
      settings: { n_states: most.valueAsNumber },
      note: `at most ${plural(most.valueAsNumber, "state")}`,
    }),
  });
}

/** The stretch that can be named or left out is the one in view. */
export function showCorrections(stream, viewport) {
  const states = [...stream.states.values()].filter(isLive);
  const isZoomed = viewport.span < viewport.length - viewport.first;
  const buttons = {
    merge: [states.length > 1, () => askToMerge(stream, states)],
    forget: [states.length > 1, () => askToForget(stream, states)],
    fewer: [states.length > 1, () => askForFewer(stream, states)],
    teach: [isZoomed, () => askToTeach(stream, states, viewport)],
    "leave-out": [isZoomed, () => askToLeaveOut(stream, viewport)],
  };
  for (const [id, [isEnabled, act]] of Object.entries(buttons)) {
    onPress(byId(id), act);
    setEnabled(byId(id), isEnabled);
  }
  setText(
    byId("stretch-hint"),
    isZoomed
      ? `The ${plural(viewport.span, "value")} in view:`
      : "Drag over a stretch to zoom in, and then:",
  );
}
