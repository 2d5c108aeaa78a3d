// The number of states: its staircase, and the posterior of how many have appeared.

import { Chart, line, tint } from "./chart.js";
import { byId, element, filled } from "./dom.js";
import { percent, plural } from "./format.js";
import { steps } from "./series.js";

const MAX_BARS = 4;
const NEGLIGIBLE = 0.0005;

const staircase = new Chart(byId("staircase"), {
  height: 170,
  xAxis: true,
  wholeY: true,
  series: [line({ paths: steps, width: 2, fill: tint("ink", 0.06) })],
});

export function showCount({ t, count, posterior, changes }) {
  const corners = [...changes, { t: t + 1, count }];
  const counts = corners.map((corner) => corner.count);
  staircase.show({
    data: [corners.map((corner) => corner.t), counts],
    x: [corners[0].t, Math.max(t, 0) + 1],
    y: [0, 1.15 * Math.max(1, ...counts)],
    gutter: 24,
  });
  const bars = Object.entries(posterior)
    .filter(([, chance]) => chance >= NEGLIGIBLE)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MAX_BARS)
    .sort((a, b) => a[0] - b[0])
    .flatMap(([seen, chance]) => [
      element("span", {}, plural(Number(seen), "state")),
      filled(element("span", { className: "bar" }), chance),
      element("span", {}, percent(chance)),
    ]);
  byId("posterior").replaceChildren(...bars);
}
