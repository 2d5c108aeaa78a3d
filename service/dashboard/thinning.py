"""Reduces a stretch of a stream to as many buckets as a chart has pixels.

Sampling would lose spikes and brief regimes. Instead each bucket keeps its extremes, its worst
anomaly, and a count of every state and symbol in it. History arrives in pages and is folded in,
so memory does not grow with the stretch.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.forms.results import Symbol, Values
from sohmm.filters.limits import MAX_SYMBOLS

_MISSING = -1


@dataclass(slots=True)
class Envelope:
    """One column's least, mean and greatest value in each bucket; null where all are missing."""

    index: int
    low: list[float | None]
    mean: list[float | None]
    high: list[float | None]


@dataclass(slots=True)
class Anomaly:
    t: int
    score: float
    values: list[float | None]
    """In the order of the overview's `columns`."""
    symbol: str | None


@dataclass(slots=True)
class Overview:
    """Bucket i holds the `width` observations from `start + i * width`, as far as `end`."""

    start: int
    end: int
    width: int
    time: list[float | None]
    """Of each bucket's first observation."""
    columns: list[Envelope]
    symbols: list[str | None] | None
    """For categories. If there are too many to name, a last null stands for the rest."""
    symbol_counts: list[dict[int, int]] | None
    """For each bucket, how often each index into `symbols` occurs."""
    state_counts: list[dict[int, int]]
    """For each bucket, how often each label occurs; 0 is a regime not yet confirmed."""
    anomalies: list[Anomaly]
    """Of each bucket's `anomaly` events, the one with the highest score."""


class Thinner:
    """Builds the overview of `start` to `end`. `columns` is None for categories."""

    def __init__(self, start: int, end: int, buckets: int, columns: Sequence[int] | None) -> None:
        self._start, self._end = start, end
        self._width = max(1, -((start - end) // buckets))
        size = -((start - end) // self._width)
        self._categorical = columns is None
        self._columns = list(columns or ())
        shape = (size, len(self._columns))
        self._time = np.full(size, np.nan)
        self._low = np.full(shape, np.nan)
        self._high = np.full(shape, np.nan)
        self._scaled_sum = np.zeros(shape)
        self._present = np.zeros(shape, np.int64)
        self._codes: dict[str | None, int] = {}
        self._symbol_counts = [Counter[int]() for _ in range(size)]
        self._state_counts = [Counter[int]() for _ in range(size)]
        self._anomalies: dict[int, Anomaly] = {}

    def add(self, first: int, values: Values, time: Floats, state: Ints, score: Floats) -> None:
        """Fold in the page of history from index `first`. `score` is NaN but at anomalies."""
        offsets = np.arange(len(state)) + (first - self._start)
        bucket = offsets // self._width
        opening = np.arange(-offsets[0] % self._width, len(state), self._width)
        self._time[bucket[opening]] = time[opening]
        _tally(self._state_counts, bucket, state)
        numbers = self._chosen_columns(values)
        self._add_numbers(bucket, numbers)
        codes = self._encode(values)
        _tally(self._symbol_counts, bucket[codes != _MISSING], codes[codes != _MISSING])

        names = list(self._codes)
        for row in _worst_of_each(bucket, score):
            known = self._anomalies.get(bucket[row])
            if known is None or score[row] > known.score:
                symbol = None if codes[row] == _MISSING else names[codes[row]]
                self._anomalies[bucket[row]] = Anomaly(
                    first + row, float(score[row]), _nullable(numbers[row]), symbol
                )

    def overview(self) -> Overview:
        with np.errstate(invalid="ignore", over="ignore"):
            mean = np.clip(self._scaled_sum / self._present * self._width, self._low, self._high)
        return Overview(
            start=self._start,
            end=self._end,
            width=self._width,
            time=_nullable(self._time),
            columns=[
                Envelope(index, *(_nullable(part[:, at]) for part in (self._low, mean, self._high)))
                for at, index in enumerate(self._columns)
            ],
            symbols=list(self._codes) if self._categorical else None,
            symbol_counts=list(map(dict, self._symbol_counts)) if self._categorical else None,
            state_counts=list(map(dict, self._state_counts)),
            anomalies=list(self._anomalies.values()),
        )

    def _chosen_columns(self, values: Values) -> Floats:
        if isinstance(values, list) or values.size // len(values) <= max(self._columns, default=0):
            # Symbols, or nulls from before the stream's shape was known.
            return np.full((len(values), len(self._columns)), np.nan)
        return values.reshape(len(values), -1)[:, self._columns]

    def _add_numbers(self, bucket: Ints, numbers: Floats) -> None:
        edges = np.flatnonzero(np.diff(bucket, prepend=-1))
        rows = bucket[edges]
        present = ~np.isnan(numbers)
        self._low[rows] = np.fmin(self._low[rows], np.fmin.reduceat(numbers, edges))
        self._high[rows] = np.fmax(self._high[rows], np.fmax.reduceat(numbers, edges))
        self._present[rows] += np.add.reduceat(present, edges, dtype=np.int64)
        # Divided before it is summed, so that the largest floats do not overflow.
        shares = np.where(present, numbers / self._width, 0.0)
        self._scaled_sum[rows] += np.add.reduceat(shares, edges)

    def _encode(self, values: Values) -> Ints:
        if not isinstance(values, list):
            return np.full(len(values), _MISSING)
        codes = {symbol: self._code_of(symbol) for symbol in dict.fromkeys(values)}
        return np.fromiter(map(codes.__getitem__, values), np.int64, len(values))

    def _code_of(self, symbol: Symbol | None) -> int:
        if symbol is None:
            return _MISSING
        name = symbol if isinstance(symbol, str) else json.dumps(symbol)
        has_room = name in self._codes or len(self._codes) < MAX_SYMBOLS - 1
        return self._codes.setdefault(name if has_room else None, len(self._codes))


def _tally(counts: list[Counter[int]], bucket: Ints, keys: Ints) -> None:
    base = int(keys.max(initial=0)) + 1
    pairs, sizes = np.unique(bucket * base + keys, return_counts=True)
    for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
        counts[pair // base][pair % base] += size


def _worst_of_each(bucket: Ints, score: Floats) -> list[int]:
    """Return the row of each bucket's highest score, if it has any."""
    rows = np.flatnonzero(~np.isnan(score))
    rows = rows[np.argsort(-score[rows], kind="stable")]
    _, firsts = np.unique(bucket[rows], return_index=True)
    return [int(row) for row in rows[firsts]]


def _nullable(numbers: Floats) -> list[float | None]:
    return [None if number != number else number for number in numbers.tolist()]
