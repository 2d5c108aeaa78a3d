// The latest events, newest first. Choosing one shows its place in the series.

import { byId, element, keepChildren, muted } from "./dom.js";
import { moment, number, plural, whole } from "./format.js";
import { stateTag } from "./labels.js";

const TITLES = {
  state_born: "New state",
  state_changed: "Change",
  states_merged: "Merge",
  state_split: "Split",
  state_retired: "Retirement",
  anomaly: "Anomaly",
};

function describe({ type, state, previous, score, columns, t, onset }, names) {
  const tag = (label) => stateTag(label, names);
  const what =
    type === "anomaly"
      ? [`score ${number(score)}`]
      : [...(previous ? [tag(previous), muted(" → ")] : []), tag(state)];
  const notes = [
    ...(columns?.length ? [`most in ${columns.join(", ")}`] : []),
    ...(onset < t ? [`began at ${whole(onset)}`] : []),
  ];
  return [...what, muted(notes.map((note) => ` · ${note}`).join(""))];
}

export function showEvents(events, total, names, onChoose) {
  const newest = events.toReversed();
  const rows = keepChildren(
    byId("events"),
    newest.map((event) => event.id),
    () => element("button"),
  );
  newest.forEach((event, index) => {
    const title = element("strong", {}, TITLES[event.type] ?? event.type);
    rows[index].onclick = () => onChoose(event);
    rows[index].replaceChildren(
      element("span", {}, title, muted(` at ${whole(event.t)}`)),
      element("span", {}, ...describe(event, names)),
      muted(event.time === null ? "" : moment(event.time)),
    );
  });
  byId("events-note").textContent =
    events.length < total
      ? `the latest ${events.length} of ${whole(total)}`
      : plural(total, "event");
}
