// Repeats a task while the page is visible.

// A slow task rests this many times as long as it took, so watching never hogs the service.
const REST = 4;
const MAX_BACKOFF = 10_000;

export class Poller {
  #task;
  #interval;
  #onSettled;
  #backoff = 0;
  #timer;
  #running;

  /** `task(signal)` runs every `interval` ms; `onSettled` gets its error, or null. */
  constructor(task, interval, onSettled) {
    this.#task = task;
    this.#interval = interval;
    this.#onSettled = onSettled;
    document.addEventListener("visibilitychange", () => document.hidden || this.now());
  }

  /** Abandons a run that is under way, and starts another. */
  async now() {
    clearTimeout(this.#timer);
    this.#running?.abort();
    this.#running = new AbortController();
    const { signal } = this.#running;
    const began = performance.now();
    const error = await this.#task(signal).then(
      () => null,
      (reason) => reason,
    );
    if (signal.aborted) return;
    this.#onSettled(error);
    if (error?.status === 401) return; // only another token can help
    this.#backoff = error ? Math.min(MAX_BACKOFF, 2 * this.#backoff || this.#interval) : 0;
    const rest = this.#backoff || REST * (performance.now() - began);
    this.#timer = setTimeout(() => document.hidden || this.now(), Math.max(this.#interval, rest));
  }
}
