// The stretch of a stream that is in view. While it touches the end, it follows new values.

const MIN_SPAN = 10;

export class Viewport {
  /** The indices that the service has history for. */
  first = 0;
  length = 0;
  #span = Infinity;
  #end = Infinity;

  get end() {
    return Math.max(this.first, Math.min(this.#end, this.length));
  }

  get start() {
    return Math.max(this.first, this.end - this.#span);
  }

  get span() {
    return this.end - this.start;
  }

  get canZoomIn() {
    return this.span > MIN_SPAN;
  }

  /** Shows `span` values around `centre`, kept within the stream. */
  look(centre, span) {
    span = Math.max(MIN_SPAN, Math.round(span));
    const end = Math.max(this.first + span, Math.round(centre + span / 2));
    this.#span = span >= this.length - this.first ? Infinity : span;
    this.#end = end >= this.length ? Infinity : end;
  }

  zoom(factor) {
    const followsEnd = this.#end === Infinity;
    this.look(followsEnd ? this.length : this.start + this.span / 2, this.span * factor);
  }

  /** Moves by a share of the span. */
  pan(share) {
    this.look(this.start + this.span * (0.5 + share), this.span);
  }
}
