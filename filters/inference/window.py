"""The recent observations that EM may revisit, and the clock that places them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sohmm.filters.arrays import Floats, Ints, ones
from sohmm.filters.dynamics.chain import RESTART
from sohmm.filters.emissions.layout import COUNTS, Rows
from sohmm.filters.inference.effects import combined, gain, is_no_reading, take_out
from sohmm.filters.numerics.compiled import inlined, inner, kernel
from sohmm.filters.numerics.structs import Record, record, struct

# In units of the stream's own size. Squares of ratios of such numbers stay finite.
LARGEST = 1e60
# A relative change below this is the rounding of floats.
FLOAT_NOISE = 1e-13

MARK = np.dtype(
    [("t", "i8"), ("slot", "i8"), ("time", "f8"), ("gap", "f8"), ("label", "i4"), ("state", "i4")]
)


@record
class Clock(Record):
    t: int  # index of the latest observation
    slot: int  # its place in the season: t, unless `interval` says otherwise
    time: float  # the latest time given
    origin: float  # the time of slot 0
    pending: float  # gap since the latest row, as missing values take none
    size: int  # rows in the window
    capacity: int  # the most that it may come to hold
    interval: float
    continuous: int


@struct
class Window(NamedTuple):
    clock: Clock
    marks: NDArray[np.void]  # (capacity,)
    values: Floats  # (capacity, d) as given, NaN where missing
    adjusted: Floats  # (capacity, d) scaled, less known effects, and with gaps filled
    known: Floats  # (capacity, d + q) the baseline's effects and the inputs; no columns if unused
    unit: Floats  # (d,) a power of two, so that scaling is exact
    scale: Floats  # (d, 2) on which effects act
    span: Floats  # (2, d) the least and the greatest reading
    season: Floats  # (period, d) effects by the count of values
    spans: Ints  # (P + 1,) feature p is the mean of lags spans[p] + 1 to spans[p + 1]


@inlined
def tick(window: Window, time: float, restart: bool) -> float:
    """Move the clock to the next observation and return the gap, in steps or seconds."""
    clock, gap = window.clock, 1.0
    slot = clock.slot + 1
    if clock.continuous:
        gap = time - clock.time
    elif clock.interval > 0 and not math.isnan(time):
        if math.isnan(clock.origin):
            clock.origin = time - slot * clock.interval
        slot = math.floor((time - clock.origin) / clock.interval + 0.5)
        gap = max(1.0, float(slot - clock.slot))
    if restart or math.isnan(gap) or clock.t < 0:
        gap = RESTART
    if not math.isnan(time):
        clock.time = time
    clock.t += 1
    clock.slot = slot
    clock.pending += gap
    return gap


@inlined
def append(window: Window, value: Floats, time: float) -> bool:
    """Add a row for the observation that the clock is at, unless all of it is missing."""
    clock, present = window.clock, False
    row, columns = clock.size, len(window.unit)
    for j in range(columns):
        is_void = is_no_reading(value[j], window.span[0, j], window.span[1, j])
        window.values[row, j] = math.nan if is_void else value[j]
        present |= not math.isnan(window.values[row, j])
    for j in range(columns, len(value)):
        window.known[row, j - columns] = value[j]
    if present:
        mark = window.marks[row]
        mark["t"], mark["slot"], mark["gap"] = clock.t, clock.slot, clock.pending
        mark["time"] = time
        mark["label"] = mark["state"] = 0
        clock.pending = 0.0
        clock.size += 1
        _adjust(window, row)
    return present


@inlined
def effect_on(window: Window, row: int, column: int) -> float:
    period = len(window.season)
    effect = window.season[window.marks[row]["slot"] % period if period > 1 else 0, column]
    if window.known.shape[1]:
        effect = combined(window.known[row, column], effect, window.scale[column])
    return float(effect)


@inlined
def _adjust(window: Window, row: int) -> None:
    for j in range(len(window.unit)):
        value = window.values[row, j]
        if math.isnan(value):
            window.adjusted[row, j] = window.adjusted[row - 1, j] if row else 0.0
        else:
            scaled = min(max(value / window.unit[j], -LARGEST), LARGEST)
            window.adjusted[row, j] = take_out(scaled, effect_on(window, row, j), window.scale[j])


@inlined
def fill_rows(window: Window, first: int, length: int, rows: Rows, with_lags: bool) -> None:
    """Lay out the window's rows from `first` on. Lags before the window repeat its first row."""
    columns, adjusted = len(window.unit), window.adjusted
    for t in range(length):
        rows.partial[t] = False
        for j in range(columns):
            rows.values[j, t] = adjusted[first + t, j]
            rows.missing[t, j] = math.isnan(window.values[first + t, j])
            rows.partial[t] |= rows.missing[t, j]
    for j in range(len(rows.exposure)):
        for t in range(length):
            rows.exposure[j, t] = gain(effect_on(window, first + t, j), window.scale[j])
    for feature in range(len(window.spans) - 1 if with_lags else 0):
        nearest, furthest = window.spans[feature] + 1, window.spans[feature + 1]
        for j in range(columns):
            means, share = rows.values[(feature + 1) * columns + j], 1 / (furthest - nearest + 1)
            for t in range(min(furthest, length)):
                total = 0.0
                for lag in range(nearest, furthest + 1):
                    total += share * adjusted[max(first + t - lag, 0), j]
                means[t] = total
            if length > furthest:
                _add_lags(rows.values[j], nearest, furthest, means[furthest:])


@inner
def _add_lags(line: Floats, nearest: int, furthest: int, means: Floats) -> None:
    """For the rows whose lags are all in the line itself."""
    share = 1 / (furthest - nearest + 1)
    for lag in range(nearest, furthest + 1):
        earlier = line[furthest - lag :]
        for t in range(len(means)):
            means[t] = share * earlier[t] + (means[t] if lag > nearest else 0.0)


@kernel
def lay_out(window: Window, first: int, rows: Rows) -> None:
    fill_rows(window, first, len(rows.partial), rows, True)


@kernel
def refill(window: Window) -> None:
    """Adjust every row but the first, which says what gaps at the start are filled with."""
    for row in range(1, window.clock.size):
        _adjust(window, row)


@kernel
def readjust(window: Window) -> None:
    """Redo every row for a new unit or season. A column's leading gaps take its first value."""
    size = window.clock.size
    for row in range(size):
        _adjust(window, row)
    for j in range(len(window.unit)):
        first = 0
        while first < size and math.isnan(window.values[first, j]):
            first += 1
        for row in range(first if first < size else 0):
            window.adjusted[row, j] = window.adjusted[first, j]


@kernel
def load(window: Window, values: Floats, times: Floats, restarts: NDArray[np.bool_]) -> None:
    """Append observations without filtering them."""
    for i in range(len(values)):
        tick(window, times[i], restarts[i])
        append(window, values[i], times[i])


def empty_window(capacity: int, columns: int, spans: Ints) -> Window:
    """It has no room for rows until it is grown."""
    clock = Clock(t=-1, slot=-1, time=math.nan, origin=math.nan, capacity=capacity)
    values, adjusted, season = (
        np.zeros((1, columns)),
        np.zeros((1, columns)),
        np.zeros((1, columns)),
    )
    unit, scale = ones(columns), np.array([[1.0, 0.0]] * columns)
    span = np.array([[math.inf] * columns, [-math.inf] * columns])
    marks, known = np.zeros(1, MARK), np.zeros((1, 0))
    return Window(clock, marks, values, adjusted, known, unit, scale, span, season, spans)


def grown(window: Window, rows: int) -> Window:
    """With room for this many more rows, up to its capacity."""
    size, capacity = window.clock.size, window.clock.capacity
    if len(window.marks) > min(size + rows, capacity - 1):
        return window
    room = min(max(2 * len(window.marks), size + rows + 1, 64), capacity)
    arrays: dict[str, Any] = {}
    for name, old in by_row(window).items():
        arrays[name] = np.zeros((room, *old.shape[1:]), old.dtype)
        arrays[name][:size] = old[:size]
    return window._replace(**arrays)


def by_row(window: Window) -> dict[str, Any]:
    return {name: getattr(window, name) for name in ("marks", "values", "adjusted", "known")}


def empty_rows(window: Window, length: int, family: int) -> Rows:
    columns = len(window.unit)
    values = np.zeros((len(window.spans) * columns, length))
    exposure = ones(columns * (family == COUNTS), length)
    return Rows(values, np.zeros((length, columns), bool), np.zeros(length, bool), exposure)


def drop_oldest(window: Window, count: int) -> None:
    size = window.clock.size
    for array in by_row(window).values():
        words = array.view(np.int64).ravel()  # Overlapping records would move field by field.
        width = len(words) // len(array)
        words[: (size - count) * width] = words[count * width : size * width]
    window.clock.size = size - count


def keep_rows(window: Window, first: int, index: Ints) -> None:
    """Of the rows from `first` on, keep those at `index`. No move is learned across a hole."""
    for array in by_row(window).values():
        array[first : first + len(index)] = array[first + index]
    window.marks["gap"][first + np.flatnonzero(np.diff(index, prepend=-1) > 1)] = RESTART
    window.clock.size = first + len(index)
    refill(window)
