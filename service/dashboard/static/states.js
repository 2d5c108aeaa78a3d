// The table of states, where they can be named, and the transition matrix.

import { byId, element, filled, keepChildren } from "./dom.js";
import { duration, NONE, number, percent, spread, whole } from "./format.js";
import { badge } from "./labels.js";

const MAX_NAME_LENGTH = 256;
const MAX_SYMBOLS = 3;
const MAX_WRITTEN_TRANSITIONS = 7; // with more states the matrix is only shaded
const FIGURES = 5;

/** [name, figure] for a state's commonest symbols, or for its level in each shown column. */
function typical(state, stream, columns) {
  if (state.merged_into) return [["", `merged into ${state.merged_into}`]];
  if (state.probabilities) {
    const likeliest = Object.entries(state.probabilities).sort((a, b) => b[1] - a[1]);
    return likeliest.slice(0, MAX_SYMBOLS).map(([symbol, chance]) => [symbol, percent(chance)]);
  }
  return columns.flatMap((column) => {
    const [mean, sd, drift] = [state.mean, state.sd, state.drift].map(
      (all) => [all].flat()[column],
    );
    const name = stream.columns.length > 1 ? stream.columns[column] : "";
    const level = [name, mean == null ? NONE : spread(mean, sd)];
    return drift == null ? [level] : [level, ["", `drift ${number(drift)}`]];
  });
}

function newRow(label, rename) {
  const name = element("input", {
    placeholder: `State ${label}`,
    ariaLabel: `Name of state ${label}`,
    title: "Type a name",
    maxLength: MAX_NAME_LENGTH,
    onchange: () => rename(label, name.value.trim() || null),
    onkeydown: (event) => {
      if (event.key === "Enter") name.blur();
    },
  });
  const first = element("td", {}, element("span", { className: "state" }, badge(label), name));
  return element("tr", {}, first, ...Array.from({ length: FIGURES }, () => element("td")));
}

/** `columns` are the indices of the shown columns; `rename(label, name)` saves a name. */
export function showStates({ states, stay }, stream, columns, rename) {
  const length = stream.continuous ? duration : whole;
  const labels = states.map((state) => state.label);
  const rows = keepChildren(byId("state-rows"), labels, (label) => newRow(label, rename));
  states.forEach((state, index) => {
    const row = rows[index];
    const name = row.querySelector("input");
    if (document.activeElement !== name) name.value = state.name ?? "";
    const gone = Boolean(state.merged_into || state.retired);
    row.classList.toggle("gone", gone);
    const pairs = typical(state, stream, columns).flatMap(([what, figure]) => [
      element("bdi", { title: what }, what),
      element("span", {}, figure),
    ]);
    const figures = [
      element("div", { className: "pairs" }, ...pairs),
      state.merged_into ? NONE : percent(state.share),
      state.expected_duration === null ? NONE : length(state.expected_duration),
      state.first_seen === null ? NONE : whole(state.first_seen),
      state.retired ? "retired" : gone ? NONE : percent(state.probability),
    ];
    figures.forEach((figure, cell) => row.cells[cell + 1].replaceChildren(figure));
  });
  byId("typical").textContent = stream.family === "categorical" ? "Commonest" : "Mean ± sd";
  const left = stay?.expected_remaining;
  byId("stay").textContent = stay
    ? `this stay: ${length(stay.age)} so far${left == null ? "" : `, about ${length(left)} to go`}`
    : "";
}

export function showTransitions(transitions) {
  const labels = Object.keys(transitions).map(Number);
  const heading = (scope) => (label) => element("th", { scope }, badge(label));
  const crowded = labels.length > MAX_WRITTEN_TRANSITIONS;
  const cell = (chance = 0) => {
    const title = percent(chance, 3);
    // The root keeps the rare moves, which are the interesting ones, from looking like none.
    const depth = crowded ? Math.cbrt(chance) : 0.42 * Math.sqrt(chance);
    return filled(element("td", { title }, crowded ? "" : title), depth);
  };
  byId("transitions").classList.toggle("crowded", crowded);
  byId("transitions").replaceChildren(
    element("tr", {}, element("th"), ...labels.map(heading("col"))),
    ...labels.map((from) =>
      element("tr", {}, heading("row")(from), ...labels.map((to) => cell(transitions[from][to]))),
    ),
  );
}
