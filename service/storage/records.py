"""Runs of observations with their live results, and the packed form in which they are stored.

A record has a fixed size, so a million of them become arrays without a Python object each.
The layout is part of the database's format.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from sohmm.filters.arrays import Flags
from sohmm.filters.forms.results import Batch, Symbol, Update, Values

RESULTS = {
    "state": "<i4",
    "probability": "<f8",
    "state_count": "<i2",
    "new_state_probability": "<f8",
    "log_predictive": "<f8",
    "anomaly_score": "<f8",
}
_figures_of = attrgetter(*list(RESULTS)[1:])


@cache
def _layout(width: int) -> np.dtype[np.void]:
    value = np.dtype(("<f8", (width,) if width else ()))
    return np.dtype([("value", value), ("time", "<f8"), *RESULTS.items(), ("new_sequence", "?")])


class Chunk(NamedTuple):
    """Records as one database row. `width` is 0 for scalars and symbols."""

    start: int
    width: int
    records: bytes
    symbols: bytes | None
    details: bytes | None


@dataclass(slots=True)
class Records:
    """The observations from index `start`. `records[name]` is one field of them all."""

    start: int
    table: NDArray[np.void]
    symbols: list[Symbol | None] | None = None
    details: list[dict[str, Any] | None] | None = None
    """Kept for observations that were posted with `detail`, so that a retry can repeat it."""

    @classmethod
    def of_batch(cls, start: int, batch: Batch, new_sequence: bool) -> "Records":
        value = batch.value
        if isinstance(value, list):
            records = cls(start, np.zeros(len(value), _layout(0)), value)
            records.table["value"] = np.nan
        else:
            width = value.shape[1] if value.ndim > 1 else 0
            records = cls(start, np.zeros(len(value), _layout(width)))
            records.table["value"] = value
        for name in ("time", *RESULTS):
            records.table[name] = getattr(batch, name)
        if new_sequence:
            records.table["new_sequence"][0] = True
        if batch.detail is not None:
            records.details = [
                {"state_probabilities": one.state_probabilities, "mean": one.mean, "sd": one.sd}
                for one in batch.detail
            ]
        return records

    @classmethod
    def of_update(cls, update: Update, value: float, time: float, new_sequence: bool) -> "Records":
        figures = (math.nan if figure is None else figure for figure in _figures_of(update))
        row = (value, time, update.state or 0, *figures, new_sequence)
        return cls(update.t, np.array([row], _layout(0)))

    @classmethod
    def unpack(cls, chunk: Chunk) -> "Records":
        return cls(
            chunk.start,
            np.frombuffer(chunk.records, _layout(chunk.width)),
            orjson.loads(chunk.symbols) if chunk.symbols else None,
            orjson.loads(chunk.details) if chunk.details else None,
        )

    def pack(self) -> Chunk:
        return Chunk(
            self.start,
            self.width,
            self.table.tobytes(),
            orjson.dumps(self.symbols) if self.symbols else None,
            orjson.dumps(self.details, option=orjson.OPT_NON_STR_KEYS) if self.details else None,
        )

    @classmethod
    def join(cls, start: int, parts: Sequence["Records"]) -> "Records":
        """Join consecutive runs. Those from before the family was known are widened."""
        tables = [part.table for part in parts] or [np.empty(0, _layout(0))]
        if len({table.itemsize for table in tables}) > 1:
            width = max(part.width for part in parts)
            tables = [part._widened(width) for part in parts]
        packed = b"".join([table.tobytes() for table in tables])
        joined = cls(start, np.frombuffer(packed, tables[0].dtype))
        if any(part.symbols for part in parts):
            joined.symbols = [one for part in parts for one in part.symbols or [None] * len(part)]
        if any(part.details for part in parts):
            joined.details = [one for part in parts for one in part.details or [None] * len(part)]
        return joined

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.array(self.table[name])  # a copy is contiguous and writable, as kernels expect

    @property
    def end(self) -> int:
        return self.start + len(self.table)

    @property
    def width(self) -> int:
        return sum(self.table.dtype["value"].shape)

    @property
    def value(self) -> Values:
        return self["value"] if self.symbols is None else self.symbols

    @property
    def restarts(self) -> list[int]:
        """The indices at which a new recording began."""
        return [self.start + int(at) for at in np.flatnonzero(self.table["new_sequence"])]

    def time_range(self) -> tuple[float, float] | tuple[None, None]:
        times = self.table["time"]
        if len(times) == 1:
            earliest = latest = times.item()
        else:
            earliest, latest = (float(f.reduce(times, initial=np.nan)) for f in (np.fmin, np.fmax))
        return (None, None) if math.isnan(earliest) else (earliest, latest)

    def last_score(self) -> float | None:
        scores = self.table["anomaly_score"]
        if not math.isfinite(scores.item(-1)):
            scores = scores[np.isfinite(scores)]
        return scores.item(-1) if len(scores) else None

    def of_dimension(self, dimension: int) -> "Records":
        """Give missing values from before the stream's first vector its shape."""
        return replace(self, table=self._widened(dimension)) if dimension > 1 else self

    def between(self, start: int, end: int) -> "Records":
        start = max(start, self.start)
        if start == self.start and end >= self.end:
            return self
        cut = slice(start - self.start, max(end, start) - self.start)
        return Records(
            start,
            self.table[cut],
            self.symbols and self.symbols[cut],
            self.details and self.details[cut],
        )

    def only(self, rows: NDArray[np.int64]) -> "Records":
        """Keep some rows, whose indices `start` then no longer tells."""
        symbols = self.symbols and [self.symbols[row] for row in rows.tolist()]
        return Records(self.start, self.table[rows], symbols)

    def is_observed(self) -> Flags:
        """Which rows are not wholly missing."""
        if self.symbols is not None:
            return np.array([symbol is not None for symbol in self.symbols])
        return np.asarray(~np.isnan(self["value"].reshape(len(self), -1)).all(axis=1))

    def without_values(self, rows: Flags) -> "Records":
        """Make some rows' values missing."""
        table = self.table.copy()
        table["value"][rows] = np.nan
        pairs = zip(self.symbols or (), rows.tolist(), strict=False)
        symbols = self.symbols and [None if is_gone else symbol for symbol, is_gone in pairs]
        return Records(self.start, table, symbols)

    def sequences(self) -> Iterator["Records"]:
        """Cut before each new recording."""
        for start, end in pairwise(sorted({self.start, *self.restarts, self.end})):
            yield self.between(start, end)

    def _widened(self, width: int) -> NDArray[np.void]:
        if width == self.width:
            return self.table
        table = np.empty(len(self), _layout(width))
        table["value"] = np.nan
        for name in ("time", *RESULTS, "new_sequence"):
            table[name] = self.table[name]
        return table
