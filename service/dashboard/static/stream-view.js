// One stream: loads what the address and the controls ask for, and hands it to the cards.

import { showActions } from "./actions.js";
import { address, amend, reload } from "./address.js";
import { call, identityOf, streamPath } from "./api.js";
import { Clock } from "./clock.js";
import { ranked, showColumnChoice, shownColumns } from "./columns.js";
import { showCorrections } from "./corrections.js";
import { countAnchors, showCount } from "./count.js";
import { dismiss } from "./dialog.js";
import { byId, keepChildren, onPress, setEnabled } from "./dom.js";
import { Events } from "./events.js";
import { QUANTILES, showForecast } from "./forecast.js";
import { whole } from "./format.js";
import { showHeading } from "./heading.js";
import { anchorsOf, Series } from "./series.js";
import { showStates, showTransitions } from "./states.js";
import { Viewport } from "./viewport.js";

const MAX_BUCKETS = 2000;
const CHART_MARGINS = 170; // pixels of the page beside the plot, at most
const PAST_PER_STEP = 2; // values shown before the forecast, for each step of it
const SPAN_AROUND_EVENT = 200; // or a quarter of a short stream
const MODES = {
  live: "each value has the label that it got on arrival. Grey is a regime not yet confirmed.",
  hindsight: "the past is labelled again with all that is known now, so these labels may change.",
};

const mode = () => (address().get("mode") === "hindsight" ? "hindsight" : "live");

/** The names of a stream's columns. A lone column from a file has its name in a tag. */
function columnsOf({ inferred, tags }) {
  const length = inferred.dimension ?? 1;
  const unnamed = (_, index) => (length > 1 ? `value_${index}` : (tags.column ?? ""));
  return inferred.columns ?? Array.from({ length }, unnamed);
}

export class StreamView {
  node = byId("stream");
  interval = 500;
  #series = new Series((centre, span) => this.#viewport.look(centre, span));
  #identity;
  #shownFor;
  #viewport;
  #clock;
  #events;
  #ranking;
  #overview;

  constructor() {
    const buttons = {
      live: () => amend({ mode: null }),
      hindsight: () => amend({ mode: "hindsight" }),
      earlier: () => this.#viewport.pan(-0.5),
      later: () => this.#viewport.pan(0.5),
      "zoom-in": () => this.#viewport.zoom(0.5),
      "zoom-out": () => this.#viewport.zoom(2),
      "zoom-all": () => this.#viewport.zoom(Infinity),
    };
    for (const [id, act] of Object.entries(buttons)) onPress(byId(id), act);
    byId("series").ondblclick = buttons["zoom-all"];
    byId("horizon").onchange = byId("forecast-column").onchange = reload;
    addEventListener("reload", () => (this.#shownFor = null));
  }

  async refresh(signal) {
    const path = streamPath(address().get("stream"));
    const read = (route, query) => call(path + route, query, { signal });
    const summary = await read("");
    const situation = JSON.stringify([summary, byId("main").clientWidth]);
    if (situation === this.#shownFor && !this.node.hidden) return;
    if (identityOf(summary) !== this.#identity) this.#forget(identityOf(summary));

    const clock = this.#clock;
    const [table] = await Promise.all([read("/states"), clock.update(read, summary)]);
    const stream = {
      ...summary,
      family: summary.inferred.family,
      columns: columnsOf(summary),
      continuous: summary.settings.dynamics === "continuous",
      states: new Map(table.states.map((state) => [state.label, state])),
      clock,
    };
    const viewport = new Viewport(summary.first_t, summary.t + 1);
    const ranking = this.#rank(stream, table.states);
    const columns = shownColumns(stream.columns, ranking);
    const [overview, outlook, count, events] = await Promise.all([
      this.#readOverview(read, viewport, columns, summary.version),
      this.#readOutlook(read, stream, ranking[0]),
      read("/state-count"),
      clock
        .load(read, [viewport.start, viewport.end - 1])
        .then((period) => this.#events.load(read, period)),
    ]);
    clock.setPace(anchorsOf(outlook.recent), summary.settings.interval);
    await clock.load(read, [
      ...countAnchors(count),
      ...table.states.map((state) => state.first_seen ?? -1),
      ...events.events.map((event) => event.onset),
    ]);

    this.#viewport = viewport;
    this.node.hidden = false;
    showHeading(stream);
    showActions(stream);
    showCorrections(stream, viewport);
    showColumnChoice(stream.columns, ranking);
    this.#showControls(stream, outlook.recent.columns[0]?.index);
    this.#series.show(overview, stream, events.chosen);
    showForecast(outlook, stream);
    showCount(count, stream);
    showStates(table, stream, columns);
    showTransitions(table.transitions, stream);
    this.#events.show(events, stream, (event) => this.#lookAt(event));
    this.#shownFor = situation;
  }

  /** Drops all that was kept of another stream, or of an earlier one with the same id. */
  #forget(identity) {
    this.#identity = identity;
    dismiss();
    this.#clock = new Clock();
    this.#events = new Events();
    this.#ranking = this.#overview = null;
    for (const part of ["state-rows", "forecast-column", "naming-trouble", "transition-note"]) {
      byId(part).replaceChildren();
    }
  }

  /** Ranks the columns again only for a new state, so that charts do not swap as one reads. */
  #rank({ columns, states_born, settings }, states) {
    const key = JSON.stringify([columns, states_born]);
    if (key !== this.#ranking?.key) {
      this.#ranking = { key, order: ranked(columns, states, settings.inputs) };
    }
    return this.#ranking.order;
  }

  async #readOverview(read, { start, end }, column, version) {
    const buckets = Math.min(MAX_BUCKETS, Math.max(200, byId("main").clientWidth - CHART_MARGINS));
    const query = { start, end, buckets, column, smoothed: mode() === "hindsight" };
    // Live labels are never rewritten, so only hindsight changes with the stream.
    const key = JSON.stringify([query, query.smoothed && version]);
    if (key !== this.#overview?.key) {
      this.#overview = { key, reply: await read("/overview", query) };
    }
    return this.#overview.reply;
  }

  async #readOutlook(read, stream, bestColumn) {
    const horizon = Number(byId("horizon").value);
    const column = Number(byId("forecast-column").value || bestColumn);
    const outlook = await read("/forecast", { horizon, quantiles: QUANTILES.join() }).then(
      (forecast) => ({ forecast }),
      (error) =>
        [409, 422].includes(error.status) ? { refusal: error.message } : Promise.reject(error),
    );
    const [end, buckets] = [(outlook.forecast ?? stream).t + 1, PAST_PER_STEP * horizon];
    const start = Math.max(0, end - buckets);
    return { ...outlook, recent: await read("/overview", { start, end, buckets, column }) };
  }

  #showControls({ clock, columns }, forecastColumn) {
    const { first, length, start, end, span, canZoomIn } = this.#viewport;
    const times = [start, end - 1].map((t) => clock.at(t));
    byId("period").textContent = times.includes(null)
      ? ""
      : times.map((time) => clock.moment(time)).join(" to ");
    byId("range").textContent = span ? `t = ${whole(start)} to ${whole(end - 1)}` : "no values yet";
    for (const name of Object.keys(MODES)) byId(name).ariaPressed = String(name === mode());
    byId("mode-note").textContent = `${byId(mode()).textContent}: ${MODES[mode()]}`;
    setEnabled(byId("earlier"), start > first);
    setEnabled(byId("later"), end < length);
    setEnabled(byId("zoom-in"), canZoomIn);
    for (const id of ["zoom-out", "zoom-all"]) setEnabled(byId(id), span < length - first);

    const names = columns.length > 1 ? columns : [];
    const option = (name, index) => new Option(name, index, false, index === forecastColumn);
    keepChildren(byId("forecast-column"), names, option);
    byId("forecast-column").hidden = !names.length;
  }

  #lookAt({ id, onset, t }) {
    const { first, length } = this.#viewport;
    const margin = Math.min(SPAN_AROUND_EVENT, (length - first) / 4);
    amend({ ...this.#viewport.around((onset + t + 1) / 2, t - onset + margin), event: id });
    byId("series-card").scrollIntoView({ behavior: "smooth", block: "nearest" });
  }
}
