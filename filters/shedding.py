"""A stream in a tenth of its memory, for as long as only its filter runs.

Most of a stream is rows that only a review reads: the window, the archive, and the ladders built
on both. Without them it takes values with the same results, bit for bit, until a review or an event
falls due. Its owner must then throw it away, and go on from a snapshot and the values since.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from sohmm.filters.anomalies.judge import Episode
from sohmm.filters.engine.engine import Engine
from sohmm.filters.forms.results import Event
from sohmm.filters.inference.ladder import WIDEST
from sohmm.filters.inference.window import by_row
from sohmm.filters.learning.memory import Memory
from sohmm.filters.online import OnlineHMM
from sohmm.filters.textbook.engine import TextbookEngine

ROOM = 20
"""The values that a shed stream can take before its window has to grow."""


class ShedError(Exception):
    """A shed stream needs the rows that it gave up, and is of no further use."""


class _FilterOnly(Engine):
    def _review(self, time: float) -> NoReturn:
        raise ShedError

    def narrated(self, found: list[Event], episodes: Sequence[Episode] = ()) -> list[Event]:
        if found:
            raise ShedError
        return found


class _TextbookFilterOnly(_FilterOnly, TextbookEngine):
    pass


class Shed(OnlineHMM):
    """Only for taking values, and for forecasts, which may differ slightly from the whole one's."""

    def __init__(self, whole: OnlineHMM) -> None:
        """`whole` is used up."""
        engine = object.__new__(_TextbookFilterOnly if whole.settings.textbook else _FilterOnly)
        vars(engine).update(vars(whole._engine))
        self._adopt(engine)
        self.trim()
        engine.learner.memory = Memory(engine.live.window)
        baseline = engine.learner.baseline
        baseline.cycles = [c._replace(history=c.history[:0].copy()) for c in baseline.in_force]

    def trim(self) -> None:
        """Keep the rows that the filter's lags and blocks reach."""
        live, clock = self._engine.live, self._engine.clock
        size = clock.size
        kept = min(size, max(WIDEST, int(live.window.spans[-1])))
        # The window is then full, and calls a review, at the same value as the whole one.
        clock.size, clock.capacity = kept, clock.capacity - (size - kept)
        rows: dict[str, Any] = {}
        for name, old in by_row(live.window).items():
            rows[name] = np.zeros((kept + ROOM, *old.shape[1:]), old.dtype)
            rows[name][:kept] = old[size - kept : size]
        self._engine.learner.live = live._replace(window=live.window._replace(**rows))

    def to_bytes(self) -> NoReturn:
        raise ShedError


def drop_ladders(whole: OnlineHMM) -> None:
    """The stream stays whole, since its next review builds them again."""
    whole._engine.learner.memory.ladders = [None, None]
