// The table of states, where they can be named, and the transition matrix.

import { byId, element, filled, keepChildren } from "./dom.js";
import { duration, NONE, number, percent, whole } from "./format.js";
import { badge } from "./labels.js";

const MAX_NAME_LENGTH = 256;
const FIGURES = 5;

/** A state's commonest symbols, or its mean and sd in each shown column. */
function typical(state, stream, columns) {
  if (state.merged_into) return [`merged into ${state.merged_into}`];
  if (state.probabilities) {
    const likeliest = Object.entries(state.probabilities).sort((a, b) => b[1] - a[1]);
    return [likeliest.slice(0, 3).map(([symbol, p]) => `${symbol} ${percent(p)}`).join(", ")];
  }
  return columns.map((column) => {
    const [mean, sd, drift] = [state.mean, state.sd, state.drift].map((all) => [all].flat()[column]);
    const name = stream.columns.length > 1 ? `${stream.columns[column]}: ` : "";
    const slope = drift == null ? "" : `, drift ${number(drift)}`;
    return `${name}${number(mean, sd / 10)} ± ${number(sd)}${slope}`;
  });
}

function newRow(label, rename) {
  const name = element("input", {
    placeholder: `State ${label}`,
    ariaLabel: `Name of state ${label}`,
    title: "Type a name",
    maxLength: MAX_NAME_LENGTH,
    onchange: () => rename(label, name.value.trim() || null),
    onkeydown: (event) => event.key === "Enter" && name.blur(),
  });
  const first = element("td", {}, element("span", { className: "state" }, badge(label), name));
  return element("tr", {}, first, ...Array.from({ length: FIGURES }, () => element("td")));
}

/** `columns` are the indices of the shown columns; `rename(label, name)` saves a name. */
export function showStates({ states, stay }, stream, columns, rename) {
  const length = stream.continuous ? duration : (count) => number(count, 1);
  const labels = states.map((state) => state.label);
  const rows = keepChildren(byId("state-rows"), labels, (label) => newRow(label, rename));
  states.forEach((state, index) => {
    const row = rows[index];
    const name = row.querySelector("input");
    if (document.activeElement !== name) name.value = state.name ?? "";
    const gone = Boolean(state.merged_into || state.retired);
    row.classList.toggle("gone", gone);
    const figures = [
      typical(state, stream, columns),
      state.merged_into ? NONE : percent(state.share),
      state.expected_duration === null ? NONE : length(state.expected_duration),
      state.first_seen === null ? NONE : whole(state.first_seen),
      state.retired ? "retired" : gone ? NONE : percent(state.probability),
    ];
    figures.forEach((lines, cell) => {
      const blocks = [lines].flat().map((text) => element("div", { title: text }, text));
      row.cells[cell + 1].replaceChildren(...blocks);
    });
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
  // The square root keeps the rare moves, which are the interesting ones, from looking like none.
  const cell = (chance = 0) => filled(element("td", {}, percent(chance)), 0.42 * Math.sqrt(chance));
  byId("transitions").replaceChildren(
    element("tr", {}, element("th"), ...labels.map(heading("col"))),
    ...labels.map((from) =>
      element("tr", {}, heading("row")(from), ...labels.map((to) => cell(transitions[from][to]))),
    ),
  );
}
