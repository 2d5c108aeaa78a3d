// The series: a ribbon of states above a chart for each column, or one of symbols.

import { extent, gutterFor, line, Stack, tickSamples, tint } from "./chart.js";
import { byId, element, muted } from "./dom.js";
import { moment, number, percent, whole } from "./format.js";
import { stateTag } from "./labels.js";
import {
  OTHER,
  paintAnomalies,
  paintRibbon,
  paintShade,
  paintSymbols,
  spansOf,
  symbolRows,
} from "./paint.js";

const RIBBON_HEIGHT = 20;
const AXIS_HEIGHT = 38;
const ROW_HEIGHT = 30;
const MIN_DRAG = 6; // pixels; anything shorter is a click or a tap
const MAX_TOOLTIP_SHARES = 6;

export const steps = uPlot.paths.stepped({ align: 1 });

/** Whether a value has no neighbour to be joined to, so that only a dot can show it. */
const isAlone = (values, index) =>
  values[index] != null && values[index - 1] == null && values[index + 1] == null;

export const dotsWhereAlone = {
  show: false,
  size: 5,
  fill: tint("ink"),
  filter: (plot, series) => {
    const values = plot.data[series];
    return [...values.keys()].filter((index) => isAlone(values, index));
  },
};

/** An overview's symbol counts as spans keyed by symbol. */
export function symbolSpans(overview) {
  return spansOf(overview, overview.symbol_counts).map((span) => ({
    ...span,
    shares: span.shares.map(([code, share]) => [overview.symbols[code] ?? OTHER, share]),
  }));
}

function timeLookup({ start, end, width, time }) {
  if (time.every((one) => one === null)) return null;
  return (t) => (t < end ? time[Math.floor((t - start) / width)] : null);
}

export class Series {
  #stack = new Stack(byId("series"));
  #overview;
  #stateSpans;
  #names;
  #onSelect;

  /** `onSelect(centre, span)` is called when a stretch is dragged over. */
  constructor(onSelect) {
    this.#onSelect = onSelect;
  }

  show(overview, stream, names) {
    this.#overview = overview;
    this.#names = names;
    this.#stateSpans = spansOf(overview, overview.state_counts);
    const lanes = overview.symbols ? [this.#symbolLane()] : this.#columnLanes(stream);
    const last = lanes.at(-1).options;
    Object.assign(last, { xAxis: true, height: last.height + AXIS_HEIGHT });
    lanes.unshift({
      options: { height: RIBBON_HEIGHT },
      view: { behind: (plot) => paintRibbon(plot, this.#stateSpans) },
    });
    if (this.#stack.arrange(lanes.map(({ options }) => ({ ...options, sync: "series" })))) {
      for (const { plot } of this.#stack.charts) this.#listen(plot);
    }
    const shared = {
      x: [overview.start - 0.5, Math.max(overview.end, overview.start + 1) - 0.5],
      gutter: gutterFor(
        lanes.flatMap(({ view }) => view.rows ?? (view.y ? tickSamples(view.y) : [])),
      ),
      timeAt: timeLookup(overview),
      behind: (plot) => paintShade(plot, this.#stateSpans),
    };
    lanes.forEach(({ view }, index) => this.#stack.charts[index].show({ ...shared, ...view }));
    const labels = new Set(overview.state_counts.flatMap(Object.keys).map(Number));
    const inOrder = [...labels].sort((a, b) => (a || Infinity) - (b || Infinity));
    byId("legend").replaceChildren(...inOrder.map((label) => stateTag(label, names)));
  }

  #columnLanes(stream) {
    const { columns, anomalies, width } = this.#overview;
    const centres = this.#stateSpans.map(({ from, to }) => (from + to) / 2);
    const edge = line({ stroke: tint("ink", 0.4), points: dotsWhereAlone });
    const counts = stream.family === "counts";
    const asSteps = counts && width === 1;
    const options = {
      height: Math.max(100, Math.round(290 / columns.length ** 0.7)),
      wholeY: counts,
      series: [line({ points: dotsWhereAlone })],
      ...(width > 1 && {
        series: [line(), edge, edge],
        bands: [{ series: [2, 3], fill: tint("ink", 0.25) }],
      }),
      ...(asSteps && { series: [line({ paths: steps, fill: tint("ink", 0.2) })] }),
    };
    return columns.map(({ index, low, mean, high }, position) => {
      const y = extent(low, high, counts ? [0] : []);
      const edges = [...this.#stateSpans.map(({ from }) => from), this.#overview.end - 0.5];
      return {
        options: { ...options, caption: stream.columns[index] },
        view: {
          data: asSteps
            ? [edges, [...mean, mean.at(-1)]]
            : [centres, mean, ...(width > 1 ? [high, low] : [])],
          y: counts ? [0, y[1]] : y,
          inFront: (plot) =>
            paintAnomalies(
              plot,
              anomalies.map(({ t, values }) => [t, values[position]]),
            ),
        },
      };
    });
  }

  #symbolLane() {
    const { rows, rowOf, spans } = symbolRows(symbolSpans(this.#overview));
    const rings = this.#overview.anomalies.map(({ t, symbol }) => [t, rowOf(symbol) + 0.5]);
    return {
      options: { height: ROW_HEIGHT * Math.max(4, rows.length) },
      view: {
        rows,
        inFront: (plot) => {
          paintSymbols(plot, spans, "ink");
          paintAnomalies(plot, rings);
        },
      },
    };
  }

  // uPlot's own selection knows only the mouse; pointer events serve fingers too.
  #listen(plot) {
    const { over } = plot;
    const position = (event) =>
      Math.min(over.clientWidth, Math.max(0, event.clientX - over.getBoundingClientRect().left));
    const select = (left, width) => {
      for (const chart of this.#stack.charts) {
        chart.plot.setSelect({ left, width, top: 0, height: chart.plot.over.clientHeight }, false);
      }
    };
    let anchor = null;
    over.onpointerdown = (event) => {
      if (event.button !== 0) return;
      anchor = position(event);
      over.setPointerCapture(event.pointerId);
      over.onpointermove(event);
    };
    over.onpointermove = (event) => {
      const here = position(event);
      if (anchor !== null) select(Math.min(anchor, here), Math.abs(here - anchor));
      this.#showTooltip(plot.posToVal(here, "x"), event);
    };
    over.onpointerup = (event) => {
      if (anchor === null || Math.abs(position(event) - anchor) < MIN_DRAG) return;
      const [from, to] = [anchor, position(event)].map((x) => plot.posToVal(x, "x") + 0.5);
      this.#onSelect((from + to) / 2, Math.abs(to - from));
    };
    over.onlostpointercapture = () => {
      anchor = null;
      select(0, 0);
    };
    over.onpointerleave = () => (byId("tooltip").hidden = true);
  }

  #showTooltip(t, { clientX, clientY }) {
    const bucket = this.#stateSpans.findIndex(({ to }) => t <= to);
    const tooltip = byId("tooltip");
    tooltip.hidden = bucket < 0;
    if (bucket < 0) return;
    tooltip.replaceChildren(...this.#describe(bucket).map((row) => element("div", {}, ...row)));
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const left = clientX + width + 30 < innerWidth ? clientX + 14 : clientX - width - 14;
    tooltip.style.left = `${Math.max(4, left)}px`;
    tooltip.style.top = `${Math.max(4, clientY - height - 14)}px`;
  }

  #describe(bucket) {
    const { columns, symbols, anomalies, time, width } = this.#overview;
    const { from, to, shares } = this.#stateSpans[bucket];
    const sharesOf = (all, name) =>
      all
        .toSorted((a, b) => b[1] - a[1])
        .slice(0, MAX_TOOLTIP_SHARES)
        .map(([key, share]) => [name(key), share < 1 ? muted(` ${percent(share)}`) : ""]);
    const valueOf = ({ low, high }, position) => {
      const { box, plot } = this.#stack.charts[position + 1];
      const step = (plot.scales.y.max - plot.scales.y.min) / 1000;
      const ends = new Set([low[bucket], high[bucket]].map((end) => number(end, step)));
      const caption = box.querySelector(".caption")?.textContent;
      return [caption ? `${caption}: ` : "", element("strong", {}, [...ends].join(" to "))];
    };
    const symbolOf = (symbol) => element("strong", {}, symbol);
    return [
      [muted(`t = ${whole(from + 0.5)}${width > 1 ? ` to ${whole(to - 0.5)}` : ""}`)],
      ...(time[bucket] === null ? [] : [[muted(moment(time[bucket]))]]),
      ...columns.map(valueOf),
      ...(symbols ? sharesOf(symbolSpans(this.#overview)[bucket].shares, symbolOf) : []),
      ...sharesOf(shares, (label) => stateTag(label, this.#names)),
      ...anomalies
        .filter(({ t }) => from < t && t < to)
        .map(({ t, score }) => [`Anomaly at t = ${whole(t)}, score ${number(score)}`]),
    ];
  }
}
