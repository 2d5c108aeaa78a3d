// The list of events, newest first, each dated by when it began.

import { reload, wholeIn } from "./address.js";
import { byId, dotted, element, keepChildren, muted, onPress, setEnabled, strong } from "./dom.js";
import { number, plural, whole } from "./format.js";
import { stateTag } from "./labels.js";
import { duration } from "./time.js";

const SHOWN_AT_FIRST = 50;
const MAX_SHOWN = 100_000; // the longest page
const INSTANT = 1e-6; // `until` is exclusive
const TITLES = {
  state_born: "New state",
  state_changed: "Change",
  state_drifted: "Drift",
  states_merged: "Merge",
  state_split: "Split",
  state_retired: "Retirement",
  state_taught: "Taught",
  state_forgotten: "Forgotten",
  stream_forked: "Fork",
  anomaly: "Anomaly",
};

const titleOf = (type) =>
  TITLES[type] ?? type.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());

/** Of a vector, those of the column that moved most. */
function levels({ type, before, after, columns }, stream) {
  const [name] = columns ?? [];
  const place = stream.inferred.columns ? stream.columns.indexOf(name) : Number(name);
  const [from, to] = [before, after].map((all) => (Array.isArray(all) ? all[place] : all));
  if (from == null || to == null) return "";
  const [was, is] = [from, to].map((level) => number(level, Math.abs(to - from) / 10 || undefined));
  const subject = name === undefined ? "" : `${stream.columns[place]} `;
  return subject + (type === "anomaly" ? `was ${is}, expected ${was}` : `from ${was} to ${is}`);
}

function describe(event, began, stream) {
  const { type, state, previous, score, columns, t, onset, time, text } = event;
  if (text && (type === "stream_forked" || !(type in TITLES))) return [text];
  const tags = [previous, state].filter(Boolean).map((label) => stateTag(label, stream.states));
  const what = score == null ? tags : [`score ${number(score)}`];
  const moved = levels(event, stream);
  const others = columns?.slice(moved ? 1 : 0) ?? [];
  const wait = began !== null && time > began ? duration(time - began) : plural(t - onset, "value");
  const notes = dotted(
    moved,
    others.length && `${moved ? "also" : "most in"} ${others.join(", ")}`,
    onset < t && `confirmed ${wait} later`,
  );
  return [
    ...what.flatMap((part, index) => (index ? [muted(" → "), part] : [part])),
    muted(...(notes.length ? [" · ", ...notes] : [])),
  ];
}

export class Events {
  #count = SHOWN_AT_FIRST;
  #types = new Set(Object.keys(TITLES));

  constructor() {
    byId("event-type").value = "";
    byId("events-in-view").checked = false;
    for (const filter of [byId("event-type"), byId("events-in-view")]) {
      filter.onchange = () => {
        this.#count = SHOWN_AT_FIRST;
        reload();
      };
    }
    onPress(byId("older"), () => {
      this.#count = Math.min(MAX_SHOWN, 2 * this.#count);
      reload();
    });
  }

  /**
   * Returns the `events` to list, and the `chosen` one that the address names. `period` has the
   * times of the first and last values in view.
   */
  async load(read, [since, last]) {
    const hasPeriod = since !== null && since <= last;
    const { events, next } = await read("/events", {
      order: "newest",
      limit: this.#count,
      type: byId("event-type").value || null,
      ...(hasPeriod && byId("events-in-view").checked && { since, until: last + INSTANT }),
    });
    const isChosen = ({ id }) => id === wholeIn("event");
    let chosen = events.find(isChosen);
    if (!chosen && wholeIn("event")) {
      chosen = (await read("/events", { start: wholeIn("event"), limit: 1 })).events.find(isChosen);
    }
    return { events, chosen, hasPeriod, hasOlder: next !== null };
  }

  show({ events, chosen, hasPeriod, hasOlder }, stream, onChoose) {
    const { clock, last_event_id: total } = stream;
    const ids = events.map((event) => event.id);
    const rows = keepChildren(byId("events"), ids, () => element("button"));
    events.forEach((event, index) => {
      const began = event.onset_time ?? clock.at(event.onset);
      this.#types.add(event.type);
      rows[index].onclick = () => onChoose(event);
      rows[index].ariaPressed = String(event.id === chosen?.id);
      rows[index].title = event.text ?? "";
      rows[index].replaceChildren(
        element("span", {}, clock.when(event.onset, began)),
        strong(event.novel === false ? "New label" : titleOf(event.type)),
        element("span", {}, ...describe(event, began, stream)),
      );
    });
    const option = (type) => new Option(titleOf(type) || "Every type", type);
    keepChildren(byId("event-type"), ["", ...this.#types], option);
    byId("events-in-view").parentElement.hidden = !hasPeriod;
    setEnabled(byId("older"), hasOlder);
    byId("events-note").textContent =
      events.length < total ? `${events.length} of ${whole(total)}` : plural(total, "event");
  }
}
