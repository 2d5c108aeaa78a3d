"""A labelled series thinned to what a picture can show, in bounded memory, keeping every spike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sohmm.filters.forms.results import Batch, Symbol

MOST_PANELS = 12
_MOST_BUCKETS = 4096  # about two to a pixel

# How each figure of a bucket comes from its rows. None takes the first row's.
_COMBINE = {
    "t": None,
    "time": None,
    "state": None,
    "count": np.maximum,
    "low": np.fmin,
    "high": np.fmax,
    "tally": np.add,
    "anomaly": np.fmax,
}


class Sketch:
    """Rows fall into buckets, whose width doubles whenever there are too many."""

    def __init__(self) -> None:
        self.width = 1
        self.length = 0
        self.symbols: dict[Symbol, int] = {}
        """The row of `tally` for each symbol. Those met last share one."""
        self.labels: set[int] = set()
        self.buckets: dict[str, NDArray[np.float64]] = {}

    def add(self, batch: Batch) -> None:
        rows: dict[str, NDArray[Any]] = {"t": batch.t, "time": batch.time, "state": batch.state}
        rows["count"] = batch.state_count
        rows["anomaly"] = np.isin(batch.t, [e.t for e in batch.events if e.type == "anomaly"])
        if isinstance(batch.value, list):
            codes = np.array([self._code(symbol) for symbol in batch.value])
            rows["tally"] = codes[:, None] == np.arange(MOST_PANELS)
        else:
            rows["low"] = rows["high"] = batch.value.reshape(len(batch), -1)[:, :MOST_PANELS]
        self.labels.update(np.unique(batch.state).tolist())
        self.length += len(batch)
        while self.length > self.width * _MOST_BUCKETS:
            self.width *= 2
        for name, figures in rows.items():
            self.buckets[name] = np.concatenate(
                [self.buckets.get(name, figures[:0]), figures], dtype=float
            )
        starts = np.flatnonzero(np.diff(self.buckets["t"] // self.width, prepend=-1))
        for name, figures in self.buckets.items():
            combine = _COMBINE[name]
            self.buckets[name] = combine.reduceat(figures, starts) if combine else figures[starts]

    def _code(self, symbol: Symbol | None) -> int:
        if symbol is None:
            return -1
        if len(self.symbols) <= MOST_PANELS:
            self.symbols.setdefault(symbol, min(len(self.symbols), MOST_PANELS - 1))
        return self.symbols.get(symbol, MOST_PANELS - 1)
