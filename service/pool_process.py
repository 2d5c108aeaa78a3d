"""One process of the pool. It answers its server's pickled requests until the pipe closes."""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from sohmm.filters.online import OnlineHMM
from sohmm.filters.snapshots.parts import ENGINE
from sohmm.filters.warm_up import warm_up
from sohmm.service.feeding import Fed, Packed, Slice

_KEPT_BYTES = 48 * 2**20  # of engines: some fifty scalar streams
_YIELD_SECONDS = 0.001  # of work between offers of the core, each of which costs some microseconds

_kept: dict[int, tuple[OnlineHMM, int]] = {}  # with their sizes, the least recently used first


def _answer(
    source: int | bytes, key: int, values: Slice, gives_way: bool
) -> tuple[Packed, Fed] | None:
    """`source` is a snapshot or the key of a kept engine. On None the server finds another way."""
    try:
        engine = _kept.pop(source)[0] if isinstance(source, int) else OnlineHMM.from_bytes(source)
        with _yielding() if gives_way and sys.platform == "linux" else nullcontext():
            fed = values.feed(engine)
        packed = Packed.of(engine)
    except Exception:
        return None
    _kept[key] = engine, engine.nbytes
    while len(_kept) > 1 and sum(size for _, size in _kept.values()) > _KEPT_BYTES:
        del _kept[next(iter(_kept))]
    return packed, fed


@contextmanager
def _yielding() -> Iterator[None]:
    """Offer the core to others as work goes on, so that short requests come first.

    `nice` does not do that: Linux may still leave a thread that wakes on this core waiting for the
    next tick, which is up to 4 ms, or ten times what a short request takes.
    """

    def offer(*_: object) -> None:
        os.sched_yield()
        signal.setitimer(signal.ITIMER_REAL, _YIELD_SECONDS)  # from now, so that work goes on

    signal.signal(signal.SIGALRM, offer)
    offer()
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)


def main() -> None:
    warm_up()
    gc.freeze()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            request = pickle.load(sys.stdin.buffer)
            answer = _answer(*request) if request else ENGINE
            sys.stdout.buffer.write(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
            sys.stdout.buffer.flush()
    os._exit(0)  # or Python would complain of what it cannot flush


if __name__ == "__main__":
    main()
