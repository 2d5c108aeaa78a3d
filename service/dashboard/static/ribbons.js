// The recent states of many streams on one time axis, so that those that changed together line up.

import { call, now } from "./api.js";
import { byId, element } from "./dom.js";
import { plural } from "./format.js";
import { knownStates, nameOf } from "./labels.js";
import { paintRibbon } from "./paint.js";
import { median, timeTicks } from "./ticks.js";
import { areElapsed, DAY, moment } from "./time.js";

const CHANGES_IN_VIEW = 30; // of a typical stream, unless the user chooses the period
const ANCHORS = 200;
const TICK_WIDTH = 48; // pixels; a label nearer the edge would be cut

/** Stays end where the next begins. `place(stay)` gives one's start on the axis. */
function spansOf(stays, place, end) {
  return stays
    .map((stay, index) => ({
      from: place(stay),
      to: index + 1 < stays.length ? place(stays[index + 1]) : end,
      shares: [[stay.state, 1]],
      stay,
    }))
    .filter(({ from, to }) => from < to);
}

function paint(canvas, size, spans, [low, high]) {
  const [width, height] = size.map((length) => Math.round(length * devicePixelRatio));
  Object.assign(canvas, { width, height });
  const valToPos = (x) => Math.max(0, (width * (x - low)) / (high - low));
  const plot = { ctx: canvas.getContext("2d"), bbox: { top: 0, height }, valToPos };
  paintRibbon(
    plot,
    spans.filter(({ to }) => to > low),
  );
}

function showAxis(period, width) {
  const [since, until] = period ?? [0, 0];
  const anchors = Array.from({ length: period ? ANCHORS + 1 : 0 }, (_, index) => [
    index,
    since + ((until - since) * index) / ANCHORS,
  ]);
  const fits = ({ t }) => width * (1 - t / ANCHORS) >= TICK_WIDTH;
  const shown = timeTicks(anchors, width / ANCHORS).filter(fits);
  const ticks = shown.map(({ t, label }) => {
    const tick = element("span", {}, label);
    tick.style.left = `${(100 * t) / ANCHORS}%`;
    return tick;
  });
  byId("fleet-axis").replaceChildren(...ticks);
}

export class Ribbons {
  #known = new Map();

  /** Asks only about the streams that have had an event since they were last asked about. */
  async load(streams, signal) {
    const keyOf = ({ created_at, last_event_id, first_t }) =>
      String([created_at, last_event_id, first_t]);
    const outdated = streams.filter((one) => this.#known.get(one.id)?.key !== keyOf(one));
    const stream = outdated.map(({ id }) => id);
    const reply = stream.length ? await call("v1/stays", { stream }, { signal }) : { streams: {} };
    const fresh = new Map(Object.entries(reply.streams));
    this.#known = new Map(
      streams.map((one) => [
        one.id,
        stream.includes(one.id)
          ? { key: keyOf(one), stays: fresh.get(one.id) ?? [] }
          : this.#known.get(one.id),
      ]),
    );
  }

  /** When the present stay began, if that was seen and has a date. */
  since(stream) {
    const stays = this.#datedStays(stream);
    return stays.length > 1 && stays.at(-1).state === stream.state ? stays.at(-1).time : null;
  }

  /** `length` is the period in seconds, or null to have one chosen. */
  show(streams, ribbons, length) {
    const dated = new Map(streams.map((stream) => [stream, this.#datedStays(stream)]));
    const period = this.#choosePeriod(dated, length);
    const layouts = streams.map((stream) => this.#layOut(stream, dated.get(stream), period));
    layouts.forEach(({ note, isApart }, index) => {
      ribbons[index].lastChild.textContent = note;
      ribbons[index].classList.toggle("apart", isApart);
    });
    // All are measured before any is painted, or the page would be laid out again for each.
    const sizes = ribbons.map(({ firstChild }) => [
      firstChild.clientWidth,
      firstChild.clientHeight,
    ]);
    showAxis(period, byId("fleet-axis").clientWidth);
    layouts.forEach(({ spans, range, note, isApart }, index) => {
      const ribbon = ribbons[index];
      paint(ribbon.firstChild, sizes[index], spans, range);
      const describe = ({ stay }) => {
        const name = nameOf(stay.state, knownStates(streams[index]));
        return isApart ? name : `${name} from ${moment(stay.time, { zoned: true })}`;
      };
      ribbon.ariaLabel = spans.length ? describe(spans.at(-1)) : note || "No values";
      ribbon.onpointermove = ({ offsetX }) => {
        const x = range[0] + ((range[1] - range[0]) * offsetX) / sizes[index][0];
        const span = spans.find(({ from, to }) => from <= x && x < to);
        ribbon.title = span ? describe(span) : "";
      };
    });
  }

  /** None, if the stream's times are not dates. */
  #datedStays({ id, last_time }) {
    const stays = this.#known.get(id).stays.filter(({ time }) => time !== null);
    return stays.length && last_time !== null && !areElapsed(stays[0].time, last_time) ? stays : [];
  }

  /** Neither a clock that is wrong nor a crowd of old files may squash the streams of today. */
  #choosePeriod(dated, length) {
    const spans = [...dated]
      .filter(([, stays]) => stays.length)
      .map(([stream, stays]) => [(stays.at(-CHANGES_IN_VIEW) ?? stays[0]).time, stream.last_time]);
    if (!spans.length) return null;
    const ends = spans.map(([, end]) => end);
    const past = ends.filter((end) => end <= now() + DAY); // local times pass for UTC
    const until = Math.max(...(past.length ? past : ends));
    const current = spans.filter(
      ([start, end]) => end <= until && until - end <= Math.abs(end - start),
    );
    return [
      until - (length || Math.max(until - median(current.map(([start]) => start)), 1)),
      until,
    ];
  }

  #layOut({ id, t, first_t, last_time }, dated, period) {
    if (dated.length && last_time > period[0] && last_time <= period[1]) {
      const isCut = dated[0].t > first_t && dated[0].time > period[0];
      const spans = spansOf(dated, (stay) => stay.time, last_time);
      const note = isCut ? "earlier changes are not shown" : "";
      return { spans, range: period, note, isApart: false };
    }
    const stays = this.#known.get(id).stays.slice(-CHANGES_IN_VIEW);
    const range = [stays[0]?.t ?? 0, t + 1];
    const why = dated.length ? `ends ${moment(Math.floor(last_time))}` : "no dates";
    const note = stays.length ? `${why} · its last ${plural(t + 1 - range[0], "value")}` : "";
    return { spans: spansOf(stays, (stay) => stay.t, t + 1), range, note, isApart: true };
  }
}
