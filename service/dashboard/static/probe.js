// Reading figures off a stack of charts, and choosing a stretch, by mouse, finger or keyboard.

import { element, muted } from "./dom.js";
import { percent } from "./format.js";

const MIN_DRAG = 6; // pixels; anything shorter is a click or a tap
const MAX_SHARES = 6;
const NEGLIGIBLE = 1e-4;
const OFFSET = 14; // pixels between the cursor and the tooltip
const LEAP = 10;

/** A tooltip's rows for the largest of some [key, share]. `name(key)` shows a key. */
export const shareRows = (shares, name) =>
  shares
    .toSorted((a, b) => b[1] - a[1])
    .filter(([, share], rank) => rank < 2 || share >= NEGLIGIBLE)
    .filter(([, share], rank) => rank < MAX_SHARES && share > 0)
    .map(([key, share]) => [name(key), share < 1 ? muted(` ${percent(share)}`) : ""]);

export class Probe {
  #cursor = element("div", { className: "cursor", hidden: true });
  #tooltip = element("div", { className: "tooltip", role: "status", hidden: true });
  #stack;
  #describe;
  #onSelect;
  #spans = [];
  #t = null;
  #dragStart = null;
  /** The end of a stretch that the keyboard has marked. */
  #marked = null;

  /**
   * `describe(position)` gives the tooltip's rows for one of the spans. With
   * `onSelect(centre, span)`, a stretch can be chosen.
   */
  constructor(stack, describe, onSelect) {
    this.#stack = stack;
    this.#describe = describe;
    this.#onSelect = onSelect;
    const box = stack.parent;
    box.append(this.#cursor, this.#tooltip);
    box.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.#dragStart = onSelect ? event.clientX : null;
      this.#marked = null;
      box.setPointerCapture(event.pointerId);
      box.onpointermove(event);
    };
    box.onpointermove = ({ clientX }) => {
      this.#point(this.#indexAt(clientX));
      if (this.#isDragged(clientX)) this.#cover(this.#indexAt(this.#dragStart), this.#t);
    };
    box.onpointerup = ({ clientX }) => {
      if (!this.#isDragged(clientX)) return;
      const [from, to] = [this.#dragStart, clientX].map((x) => this.#indexAt(x) + 0.5);
      this.#point(null);
      onSelect((from + to) / 2, Math.abs(to - from));
    };
    box.onlostpointercapture = () => (this.#dragStart = null);
    // A finger leaves as it lifts, so its tooltip stays until something else is touched.
    box.onpointerleave = ({ pointerType }) => pointerType === "touch" || this.#point(null);
    box.onpointercancel = box.onblur = () => this.#point(null);
    addEventListener("pointerdown", ({ target }) => box.contains(target) || this.#point(null));
    addEventListener("hashchange", () => this.#point(null));
    box.onkeydown = (event) => this.#press(event);
  }

  /** `spans` are what the charts now show. */
  show(spans) {
    this.#spans = spans;
    // uPlot sets its scales in a microtask.
    if (this.#dragStart === null) queueMicrotask(() => this.#point(this.#t));
  }

  get #plot() {
    return this.#stack.charts.at(-1).plot;
  }

  get #position() {
    const t = this.#t ?? NaN;
    return this.#spans.findIndex(({ from, to }) => from <= t && t <= to);
  }

  #isDragged(clientX) {
    return this.#dragStart !== null && Math.abs(clientX - this.#dragStart) >= MIN_DRAG;
  }

  #indexAt(clientX) {
    const { left, width } = this.#plot.over.getBoundingClientRect();
    return this.#plot.posToVal(Math.min(width - 0.01, Math.max(0, clientX - left)), "x");
  }

  #pixelOf(t) {
    return this.#plot.over.offsetLeft + this.#plot.valToPos(t, "x");
  }

  #cover(...ends) {
    const { min, max } = this.#plot.scales.x;
    const pixels = ends.map((t) => this.#pixelOf(Math.max(min, Math.min(max, t))));
    const [left, right] = pixels.sort((a, b) => a - b);
    const { over } = this.#plot;
    const top = this.#stack.parent.getBoundingClientRect().top;
    const height = over.getBoundingClientRect().bottom - top;
    this.#cursor.style.cssText = `left: ${left}px; width: ${right - left}px; height: ${height}px`;
  }

  #point(t) {
    this.#t = t;
    if (t === null) this.#marked = null;
    const position = this.#position;
    this.#tooltip.hidden = this.#cursor.hidden = position < 0;
    if (position < 0) return;
    const { from, to } = this.#spans[position];
    const centre = (from + to) / 2;
    this.#cover(this.#marked?.from ?? centre, centre);
    const hint = this.#marked ? [[muted("Enter marks the other end")]] : [];
    const rows = [...this.#describe(position), ...hint].map((row) => element("div", {}, ...row));
    this.#tooltip.replaceChildren(...rows);
    const [x, width] = [this.#pixelOf(centre), this.#tooltip.offsetWidth];
    const fits = x + OFFSET + width <= this.#stack.parent.clientWidth;
    const scrolledPast = Math.max(0, -this.#stack.parent.getBoundingClientRect().top);
    this.#tooltip.style.left = `${Math.max(0, fits ? x + OFFSET : x - OFFSET - width)}px`;
    this.#tooltip.style.top = `${scrolledPast + 2 * OFFSET}px`;
  }

  #mark(span) {
    if (!this.#marked) {
      this.#marked = span;
      return this.#point(this.#t);
    }
    const from = Math.min(this.#marked.from, span.from) + 0.5;
    const to = Math.max(this.#marked.to, span.to) + 0.5;
    this.#point(null);
    this.#onSelect((from + to) / 2, to - from);
  }

  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey || !this.#spans.length) return;
    const [here, last] = [this.#position, this.#spans.length - 1];
    const stride = event.shiftKey ? LEAP : 1;
    const left = here < 0 ? last : here - stride;
    const right = here < 0 ? 0 : here + stride;
    const target = { ArrowLeft: left, ArrowRight: right, Home: 0, End: last }[event.key];
    const factor = { "+": 0.5, "-": 2 }[event.key];
    if (target !== undefined) {
      const { from, to } = this.#spans[Math.max(0, Math.min(last, target))];
      this.#point((from + to) / 2);
    } else if (factor && here >= 0) {
      this.#onSelect?.(this.#t + 0.5, factor * (this.#spans[last].to - this.#spans[0].from));
    } else if (event.key === "Enter" && here >= 0 && this.#onSelect) this.#mark(this.#spans[here]);
    else if (event.key === "Escape") this.#point(null);
    else return;
    event.preventDefault();
  }
}
