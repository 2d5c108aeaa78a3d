// One stream: loads what its controls ask for, and hands it to the cards.

import { call, streamPath } from "./api.js";
import { showCount } from "./count.js";
import { byId, element, keepChildren, muted } from "./dom.js";
import { showEvents } from "./events.js";
import { QUANTILES, showForecast } from "./forecast.js";
import { ago, moment, NONE, percent, whole } from "./format.js";
import { stateTag } from "./labels.js";
import { Series } from "./series.js";
import { showStates, showTransitions } from "./states.js";
import { Viewport } from "./viewport.js";

const COLUMNS_AT_FIRST = 4;
const EVENTS_SHOWN = 100;
const MAX_BUCKETS = 2000;
const CHART_MARGINS = 170; // pixels of the page beside the plot, at most
const PAST_PER_STEP = 2; // values shown before the forecast, for each step of it
const SPAN_AROUND_EVENT = 200;
const FAMILIES = { real: "real values", counts: "counts", categorical: "categories" };
const DYNAMICS = { semi_markov: "semi-Markov", continuous: "continuous time" };

/** What the cards need to know of a stream. A lone column may have no name. */
function shapeOf({ settings, inferred }) {
  const length = inferred.dimension ?? 1;
  const unnamed = Array.from({ length }, (_, index) => (length > 1 ? `value_${index}` : ""));
  return {
    family: inferred.family,
    columns: inferred.columns ?? unnamed,
    continuous: settings.dynamics === "continuous",
  };
}

function showSubtitle({ settings, inferred, learning, last_time, updated_at }) {
  const facts = [
    FAMILIES[inferred.family],
    DYNAMICS[settings.dynamics],
    inferred.ar_order && `AR(${inferred.ar_order})`,
    inferred.period && `period ${whole(inferred.period)}`,
    !learning && "learning frozen",
    last_time !== null && `up to ${moment(last_time)}`,
    `updated ${ago(updated_at)}`,
  ];
  byId("subtitle").textContent = facts.filter(Boolean).join(" · ");
}

export class StreamView {
  id = null;
  #series;
  #reload;
  #viewport;
  #columns;
  #smoothed = false;
  #shownFor;
  #overview;

  /** `reload()` asks for a refresh at once. */
  constructor(reload) {
    this.#reload = () => {
      this.#shownFor = null;
      reload();
    };
    const acting =
      (act) =>
      (...given) => {
        act(...given);
        this.#reload();
      };
    this.#series = new Series(acting((centre, span) => this.#viewport.look(centre, span)));
    const buttons = {
      live: () => (this.#smoothed = false),
      hindsight: () => (this.#smoothed = true),
      earlier: () => this.#viewport.pan(-0.5),
      later: () => this.#viewport.pan(0.5),
      "zoom-in": () => this.#viewport.zoom(0.5),
      "zoom-out": () => this.#viewport.zoom(2),
      "zoom-all": () => this.#viewport.zoom(Infinity),
    };
    for (const [id, act] of Object.entries(buttons)) byId(id).onclick = acting(act);
    byId("series").ondblclick = acting(buttons["zoom-all"]);
    byId("horizon").onchange = byId("forecast-column").onchange = this.#reload;
  }

  open(id) {
    if (id === this.id) return;
    this.id = id;
    this.clear();
  }

  /** Forgets what is shown, as when the stream has been deleted. */
  clear() {
    this.#viewport = new Viewport();
    this.#columns = [...Array(COLUMNS_AT_FIRST).keys()];
    this.#shownFor = this.#overview = null;
    for (const part of ["state-rows", "forecast-column", "naming-trouble"]) {
      byId(part).replaceChildren();
    }
    byId("stream").hidden = byId("tooltip").hidden = true;
  }

  async refresh(signal) {
    if (this.id === null) return;
    const read = (route, query) => call(streamPath(this.id) + route, query, { signal });
    const summary = await read("");
    showSubtitle(summary);
    const buckets = Math.min(MAX_BUCKETS, Math.max(200, byId("main").clientWidth - CHART_MARGINS));
    const situation = JSON.stringify([summary, buckets]);
    if (situation === this.#shownFor) return;

    const stream = shapeOf(summary);
    const columns = this.#columns.filter((index) => index < stream.columns.length);
    Object.assign(this.#viewport, { first: summary.first_t, length: summary.t + 1 });
    const firstEvent = Math.max(1, summary.last_event_id - EVENTS_SHOWN + 1);
    const [overview, outlook, count, states, { events }] = await Promise.all([
      this.#readOverview(read, columns, buckets, summary.t),
      this.#readOutlook(read, stream),
      read("/state-count"),
      read("/states"),
      read("/events", { start: firstEvent, limit: EVENTS_SHOWN }),
    ]);

    byId("stream").hidden = false;
    const names = new Map(states.states.map(({ label, name }) => [label, name]));
    this.#showHeader(summary, states.states, names);
    this.#showControls(stream, columns);
    this.#series.show(overview, stream, names);
    showForecast(outlook);
    showCount(count);
    showStates(states, stream, columns, (label, name) => this.#rename(summary.id, label, name));
    showTransitions(states.transitions);
    showEvents(events, summary.last_event_id, names, (event) => this.#lookAt(event));
    this.#shownFor = situation;
  }

  async #readOverview(read, column, buckets, t) {
    const { start, end } = this.#viewport;
    const query = { start, end, buckets, column, smoothed: this.#smoothed };
    // Live labels are never rewritten, so only hindsight changes with later values.
    const key = JSON.stringify([query, this.#smoothed && t]);
    if (key !== this.#overview?.key)
      this.#overview = { key, reply: await read("/overview", query) };
    return this.#overview.reply;
  }

  async #readOutlook(read, stream) {
    const horizon = Number(byId("horizon").value);
    const column = Math.min(Number(byId("forecast-column").value), stream.columns.length - 1);
    try {
      const forecast = await read("/forecast", { horizon, quantiles: QUANTILES.join() });
      const [end, buckets] = [forecast.t + 1, PAST_PER_STEP * horizon];
      const start = Math.max(0, end - buckets);
      return { forecast, recent: await read("/overview", { start, end, buckets, column }) };
    } catch (error) {
      if (error.status === 409 || error.status === 422) return { refusal: error.message };
      throw error;
    }
  }

  #showHeader({ id, t, state, state_count }, states, names) {
    const chance = states.find(({ label }) => label === state)?.probability;
    const now = [stateTag(state, names), " ", muted(chance === undefined ? "" : percent(chance))];
    byId("title").textContent = id;
    byId("state-now").replaceChildren(...(t < 0 ? [NONE] : now));
    byId("count-now").textContent = state_count;
    byId("length").textContent = whole(t + 1);
  }

  #showControls(stream, shown) {
    const { first, length, start, end, span, canZoomIn } = this.#viewport;
    byId("range").textContent = span ? `t = ${whole(start)} to ${whole(end - 1)}` : "no values yet";
    byId("live").ariaPressed = String(!this.#smoothed);
    byId("hindsight").ariaPressed = String(this.#smoothed);
    byId("earlier").disabled = start === first;
    byId("later").disabled = end === length;
    byId("zoom-in").disabled = !canZoomIn;
    byId("zoom-out").disabled = byId("zoom-all").disabled = span === length - first;

    const names = stream.columns.length > 1 ? stream.columns : [];
    keepChildren(byId("column-choice"), names, (name) => element("button", {}, name)).forEach(
      (button, index) => {
        button.ariaPressed = String(shown.includes(index));
        button.onclick = () => this.#toggleColumn(index, stream);
      },
    );
    keepChildren(byId("forecast-column"), names, (name, index) => new Option(name, index));
    byId("forecast-column").hidden = !names.length;
  }

  #toggleColumn(toggled, stream) {
    const isShown = (index) => this.#columns.includes(index) !== (index === toggled);
    const columns = [...stream.columns.keys()].filter(isShown);
    if (columns.length) this.#columns = columns;
    this.#reload();
  }

  #lookAt({ onset, t }) {
    this.#viewport.look((onset + t) / 2, t - onset + SPAN_AROUND_EVENT);
    byId("series-card").scrollIntoView({ behavior: "smooth", block: "nearest" });
    this.#reload();
  }

  async #rename(id, label, name) {
    const request = {
      method: "PATCH",
      body: JSON.stringify({ name }),
      headers: { "Content-Type": "application/json" },
    };
    const saving = call(`${streamPath(id)}/states/${label}`, {}, request);
    byId("naming-trouble").textContent = await saving.then(
      () => "",
      (error) => `The name was not saved: ${error.message}`,
    );
    this.#reload();
  }
}
