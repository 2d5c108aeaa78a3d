// The table of states, where they can be named, and the transition matrix.

import { byId, element, filled, keepChildren } from "./dom.js";
import { NONE, number, percent, spread, whole } from "./format.js";
import { badge, fateOf, isLive, nameOf, stateTag } from "./labels.js";
import { nameField, showName } from "./naming.js";
import { duration } from "./time.js";

const MAX_SYMBOLS = 3;
const WRITTEN_CELL = 58; // pixels that a chance needs; with less the matrix is only shaded
const ROW_NAME = 96;

/** [name, figure] for a state's commonest symbols, or for its level in each shown column. */
function typical(state, stream, columns) {
  if (state.merged_into) return [["", fateOf(state.label, stream.states)]];
  if (state.probabilities) {
    const likeliest = Object.entries(state.probabilities).sort((a, b) => b[1] - a[1]);
    return likeliest.slice(0, MAX_SYMBOLS).map(([symbol, chance]) => [symbol, percent(chance)]);
  }
  return columns.flatMap((column) => {
    if (stream.settings.inputs?.includes(stream.columns[column])) return [];
    const [mean, sd, drift] = [state.mean, state.sd, state.drift].map(
      (all) => [all].flat()[column],
    );
    const name = stream.columns.length > 1 ? stream.columns[column] : "";
    const level = [name, mean == null ? NONE : spread(mean, sd)];
    return drift == null ? [level] : [level, ["", `drift ${number(drift)}`]];
  });
}

function newRow(stream, label, headings) {
  const name = element("span", { className: "state" }, badge(label), nameField(stream, label));
  const cells = headings.map(() => element("td"));
  cells[0].append(name);
  return element("tr", {}, ...cells);
}

const lengthIn = (stream, length) =>
  stream.continuous ? duration(length) : stream.clock.length(length);

function usualStay({ expected_seconds: seconds, expected_duration: length }, stream) {
  return seconds !== null ? duration(seconds) : length === null ? NONE : lengthIn(stream, length);
}

function stayText(stay, stream) {
  const { clock } = stream;
  const soFar =
    stay.seconds === null
      ? `${lengthIn(stream, stay.age)} so far`
      : `${duration(stay.seconds)} since ${clock.moment(clock.last - stay.seconds)}`;
  const left = stay.expected_remaining;
  return `this stay: ${soFar}${left == null ? "" : `, about ${lengthIn(stream, left)} to go`}`;
}

/** `columns` are the indices of the shown columns. */
export function showStates({ states, stay }, stream, columns) {
  byId("typical").textContent = stream.family === "categorical" ? "Commonest" : "Mean ± sd";
  const headings = [...byId("states").tHead.rows[0].cells].map((cell) => cell.textContent);
  const labels = states.map((state) => state.label);
  const rows = keepChildren(byId("state-rows"), labels, (label) => newRow(stream, label, headings));
  states.forEach((state, index) => {
    const row = rows[index];
    showName(row.querySelector("input"), stream, state);
    const gone = !isLive(state);
    row.classList.toggle("gone", gone);
    const pairs = typical(state, stream, columns).flatMap(([what, figure]) => [
      element("bdi", { title: what }, what),
      element("span", {}, figure),
    ]);
    const figures = [
      element("div", { className: "pairs" }, ...pairs),
      state.merged_into ? NONE : percent(state.share),
      state.merged_into ? NONE : whole(state.visits),
      usualStay(state, stream),
      state.first_seen === null ? NONE : stream.clock.when(state.first_seen),
      state.retired ? "retired" : gone ? NONE : percent(state.probability),
    ];
    figures.forEach((figure, cell) => {
      row.cells[cell + 1].replaceChildren(figure);
      row.cells[cell + 1].dataset.heading = headings[cell + 1];
    });
  });
  byId("stay").textContent = stay ? stayText(stay, stream) : "";
  byId("states-note").textContent = states.some((state) => state.seasonal)
    ? "The mean and sd leave the season out, so the values range more widely."
    : "";
  // A table that scrolled sideways would cut its figures, so one too wide becomes a list.
  const table = byId("states");
  table.classList.remove("stacked");
  table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth);
}

export function showTransitions(transitions, { states }) {
  const table = byId("transitions");
  const labels = Object.keys(transitions).map(Number);
  const crowded = ROW_NAME + labels.length * WRITTEN_CELL > table.parentElement.clientWidth;
  const cell = (from, to) => {
    const chance = transitions[from][to] ?? 0;
    const figure = percent(chance, 3);
    const title = `${nameOf(from, states)} → ${nameOf(to, states)}: ${figure}`;
    const onclick = () => (byId("transition-note").textContent = title);
    // The root keeps the rare moves, which are the interesting ones, from looking like none.
    const depth = crowded ? Math.cbrt(chance) : 0.42 * Math.sqrt(chance);
    return filled(element("td", { title, onclick }, crowded ? "" : figure), depth);
  };
  const heading = (scope, label, content) =>
    element("th", { scope, title: nameOf(label, states) }, content);
  table.classList.toggle("crowded", crowded);
  table.replaceChildren(
    element("tr", {}, element("th"), ...labels.map((to) => heading("col", to, badge(to)))),
    ...labels.map((from) =>
      element(
        "tr",
        {},
        heading("row", from, stateTag(from, states)),
        ...labels.map((to) => cell(from, to)),
      ),
    ),
  );
}
