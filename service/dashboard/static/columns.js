// Which of a vector's columns are shown. The address names them, once the user has chosen.

import { address, amend } from "./address.js";
import { byId, element, keepChildren } from "./dom.js";

const SHOWN_AT_FIRST = 4;

/** How far apart the states are in a column: in level, in units of their spread, and in spread. */
function separation(states, column) {
  const weight = states.reduce((sum, { share }) => sum + share, 0);
  const average = (of) => states.reduce((sum, one) => sum + one.share * of(one), 0) / weight;
  const level = average(({ mean }) => mean[column]);
  const total = average(({ mean, sd }) => (mean[column] - level) ** 2 + sd[column] ** 2);
  // This is what knowing the state adds to a Gaussian's log likelihood.
  return average(({ sd }) => Math.log(Math.sqrt(total) / sd[column])) || 0;
}

/** The indices of the columns, those that part the states best first, and inputs last. */
export function ranked(names, allStates, inputs) {
  const states = allStates.filter(({ mean, sd }) => Array.isArray(mean) && sd);
  const scores = names.map((name, column) =>
    inputs?.includes(name) ? -1 : states.length > 1 ? separation(states, column) : 0,
  );
  return [...names.keys()].sort((a, b) => scores[b] - scores[a]);
}

export function shownColumns(names, ranking) {
  const asked = address().getAll("column");
  const chosen = [...names.keys()].filter((index) => asked.includes(names[index]));
  return chosen.length ? chosen : ranking.slice(0, SHOWN_AT_FIRST).sort((a, b) => a - b);
}

export function showColumnChoice(all, ranking) {
  const names = all.length > 1 ? all : [];
  const shown = shownColumns(all, ranking);
  const toggle = (toggled) => {
    const before = shownColumns(all, ranking);
    const column = names.filter((_, index) => before.includes(index) !== (index === toggled));
    if (column.length) amend({ column });
  };
  keepChildren(byId("column-choice"), names, (name) => element("button", {}, name)).forEach(
    (button, index) => {
      button.ariaPressed = String(shown.includes(index));
      button.onclick = () => toggle(index);
    },
  );
}
