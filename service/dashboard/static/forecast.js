// The latest values and their forecast, under a ribbon that runs on into the states' chances.

import { extent, gutterFor, line, Stack, tickSamples, tint } from "./chart.js";
import { byId, muted, strong } from "./dom.js";
import { exact, number, percent, plural, whole } from "./format.js";
import { nameOf, stateTag } from "./labels.js";
import { paintRibbon, paintShade, paintSymbols, spansOf, symbolRows } from "./paint.js";
import { Probe, shareRows } from "./probe.js";
import { anchorsOf, dotsWhereAlone, symbolSpans } from "./series.js";
import { duration } from "./time.js";

export const QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95];

const RIBBON_HEIGHT = 20;
const HEIGHT = 214;
const stack = new Stack(byId("forecast"));
let rowsAt;
const probe = new Probe(stack, (position) => rowsAt(position));

/** A step's time is a guess from the usual pace, unless the stream says how long a step is. */
const about = ({ continuous, settings }) => (continuous || settings.interval ? "" : "about ");

function fan(recent, forecast) {
  const [{ index, mean: past }] = recent.columns;
  const quantile = (level) => forecast.steps.map((step) => [step.quantiles[level]].flat()[index]);
  // The fan opens from the last value.
  const lead = past.map((value, offset) => (offset === past.length - 1 ? value : null));
  const ahead = QUANTILES.map((level) => [...lead, ...quantile(level)]);
  const edge = line({ width: 0 });
  return {
    options: {
      series: [
        line({ width: 1.25, points: dotsWhereAlone }),
        edge,
        edge,
        line({ stroke: tint("accent"), width: 2 }),
        edge,
        edge,
      ],
      bands: [
        { series: [6, 2], fill: tint("accent", 0.2) },
        { series: [5, 3], fill: tint("accent", 0.24) },
      ],
    },
    view: {
      data: [
        ahead[0].map((_, offset) => recent.start + offset),
        [...past, ...forecast.steps.map(() => null)],
        ...ahead,
      ],
      y: extent(past, ...ahead),
    },
  };
}

function chances(recent, forecast, spanAhead) {
  const ahead = forecast.steps.map((step) => spanAhead(step, Object.entries(step.probabilities)));
  const past = symbolSpans(recent);
  const { rows, spans } = symbolRows([...past, ...ahead]);
  const inFront = (plot) => {
    paintSymbols(plot, spans.slice(0, past.length), "ink");
    paintSymbols(plot, spans.slice(past.length), "accent", 0);
  };
  return { options: {}, view: { rows, inFront } };
}

function pastRows(recent, position, { clock }) {
  const time = recent.time[position];
  return [
    ...(time === null ? [] : [[clock.moment(time, { zoned: true })]]),
    [muted(`t = ${whole(recent.start + position)}`)],
    ...recent.columns.map(({ mean }) => [strong(exact(mean[position]))]),
    ...(recent.symbols ? shareRows(symbolSpans(recent)[position].shares, strong) : []),
  ];
}

function stepRows(step, column, stream) {
  const { clock } = stream;
  const time = clock.ahead(step);
  const rows = [
    ...(time === null ? [] : [[about(stream) + clock.moment(time, { zoned: true })]]),
    [muted(`${plural(step.h, "step")} ahead`)],
  ];
  if (!step.quantiles) return [...rows, ...shareRows(Object.entries(step.probabilities), strong)];
  const levels = QUANTILES.map((level) => [step.quantiles[level]].flat()[column]);
  const [lowest, low, median, high, highest] = levels.map((level) =>
    number(level, (levels[3] - levels[1]) / 100 || undefined),
  );
  return [
    ...rows,
    ["Median: ", strong(median)],
    [`50%: ${low} to ${high}`],
    [`90%: ${lowest} to ${highest}`],
  ];
}

/** `recent` is an unthinned overview of one column. `refusal` says why there is no forecast. */
export function showForecast({ recent, forecast, refusal }, stream) {
  byId("forecast").hidden = !forecast;
  if (!forecast) {
    byId("forecast-note").textContent = refusal;
    return;
  }
  const { clock, states } = stream;
  const spanAhead = ({ h }, shares) => ({
    from: recent.end + h - 1.5,
    to: recent.end + h - 0.5,
    shares,
  });
  const past = spansOf(recent, recent.state_counts);
  const ahead = forecast.steps.map((step) => {
    const known = Object.entries(step.state_probabilities).map(([label, p]) => [Number(label), p]);
    return spanAhead(step, [...known, [0, step.new_state_probability]]);
  });
  const { options, view } = (recent.symbols ? chances : fan)(recent, forecast, spanAhead);
  const shared = {
    x: [recent.start - 0.5, ahead.at(-1).to],
    gutter: gutterFor(view.rows ?? tickSamples(view.y)),
    anchors: [
      ...anchorsOf(recent),
      ...forecast.steps.map((step) => [forecast.t + step.h, clock.ahead(step)]),
    ].filter(([, time]) => time !== null),
    elapsed: clock.elapsed,
  };
  const height = Math.max(HEIGHT, 18 * (view.rows?.length ?? 0));
  stack.arrange([{ height: RIBBON_HEIGHT }, { ...options, height, xAxis: true }]);
  const spans = [...past, ...ahead];
  stack.charts[0].show({ ...shared, behind: (plot) => paintRibbon(plot, spans, 0) });
  stack.charts[1].show({ ...shared, ...view, behind: (plot) => paintShade(plot, past) });
  rowsAt = (position) => [
    ...(position < past.length
      ? pastRows(recent, position, stream)
      : stepRows(forecast.steps[position - past.length], recent.columns[0]?.index, stream)),
    ...shareRows(spans[position].shares, (label) => stateTag(label, states)),
  ];
  probe.show(spans);

  const last = forecast.steps.at(-1);
  const [steps, end] = [plural(last.h, "step"), clock.ahead(last)];
  const within =
    end === null ? steps : `${steps} (${about(stream)}${duration(end - clock.last)})`;
  const current = stream.state ? nameOf(stream.state, states) : "this state";
  byId("forecast-key").textContent = recent.symbols
    ? "stronger is likelier"
    : "median, 50% and 90%";
  byId("forecast-note").textContent =
    `Chance of leaving ${current} within ${within}: ${percent(last.switch_probability)}`;
}
