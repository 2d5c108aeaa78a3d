"""What the values themselves show: their size, their resolution and their bounds."""

import math
import sys
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.emissions.layout import Space
from sohmm.filters.forms.settings import Settings
from sohmm.filters.inference.effects import is_code
from sohmm.filters.inference.ladder import rounded_grain
from sohmm.filters.inference.window import FLOAT_NOISE, LARGEST, Window
from sohmm.filters.limits import MAX_SYMBOLS
from sohmm.filters.numerics.compiled import allocating_kernel, inner
from sohmm.filters.numerics.linear import ranked
from sohmm.filters.numerics.structs import struct

# The variance of a column that has never varied, in units of its own size.
LEAST_VARIANCE = 1e-28
# The resolution is the change that only this share of changes fall below. For rounded values that
# is their step; for others it is a small part of their noise, below which no detail matters.
FINE_SHARE = 0.05
# Values count as rounded if this share of them repeat the one before.
TIES = 0.15
# It is found from this many of the latest changes. Once there have been more it may only fall, so
# that a loud spell does not blur a quiet state.
SETTLED_CHANGES = 200
# It is believed once there have been many more changes than this.
FEW_CHANGES = 10.0
# A held column is believed to change by its usual amount after about this many changes.
HELD_CHANGES = 4.0
# The grain stays until it is out by this ratio.
GRAIN_SLACK = 3.0
# An extreme that this many values have equalled, such as 0 or 100 per cent, is taken as a bound.
BOUND_TIES = 10
# A column that has changed this often and never been negative is an amount.
AMOUNT_CHANGES = 50


@struct
class Gauge(NamedTuple):
    """A figure a column."""

    fine_change: Floats
    usual_change: Floats
    changes: Floats
    repeats: Floats
    low: Floats
    high: Floats
    at_low: Floats
    at_high: Floats

    def floor(self) -> Floats:
        return np.array([_floor(self, j) for j in range(len(self.changes))])

    def coarseness(self) -> Floats:
        return np.array([_coarseness(self, j) for j in range(len(self.changes))])

    def is_rounded(self) -> Flags:
        return (self.changes > FEW_CHANGES) & (self.repeats > TIES * (self.changes + self.repeats))

    def bounds(self, settings: Settings) -> tuple[Floats, Floats]:
        """What forecasts stay within: an extreme that recurs, and 0 if it was never passed."""
        varied, largest = self.changes > 0, sys.float_info.max
        # A logarithm has no floor, and a model does not say what values it has seen.
        is_known = settings.transform != "log" and settings.initial_model is None
        is_amount = (self.low >= 0) & (self.changes >= AMOUNT_CHANGES) & is_known
        low = np.where(is_amount, 0.0, -largest)
        low = np.where(varied & (self.at_low >= BOUND_TIES), self.low, low)
        return low, np.where(varied & (self.at_high >= BOUND_TIES), self.high, largest)


def empty_gauge(columns: int) -> Gauge:
    gauge = Gauge(*np.zeros((8, columns)))
    gauge.fine_change[:], gauge.low[:], gauge.high[:] = (
        LARGEST,
        sys.float_info.max,
        -sys.float_info.max,
    )
    return gauge


@inner
def _floor(gauge: Gauge, j: int) -> float:
    """The least variance: that at which a density matches certainty of one rounded value."""
    belief = (gauge.changes[j] / (gauge.changes[j] + FEW_CHANGES)) ** 2
    return float(max((gauge.fine_change[j] * belief) ** 2 / (2 * math.pi), LEAST_VARIANCE))


@inner
def _coarseness(gauge: Gauge, j: int) -> float:
    """The least variance of a regime. In a column that is mostly held, changes are noise."""
    held = gauge.repeats[j] / (gauge.repeats[j] + gauge.changes[j] + 1)
    belief = gauge.changes[j] / (gauge.changes[j] + HELD_CHANGES) * max(2 * held - 1, 0.0)
    return float(max(_floor(gauge, j), (0.5 * belief * gauge.usual_change[j]) ** 2))


@allocating_kernel
def measure(gauge: Gauge, window: Window, after: int, space: Space, constant: Flags) -> None:
    """Take in the rows whose index is above `after`, and set each column's floor and grain."""
    changes = np.empty(SETTLED_CHANGES)
    for j in range(len(window.unit)):
        before, size, later, is_new = gauge.changes[j], 0, math.nan, False
        for row in range(window.clock.size - 1, -1, -1):
            value = window.values[row, j]
            if math.isnan(value):
                continue
            change = abs(value - later)
            gauge.repeats[j] += is_new and change == 0
            if change > FLOAT_NOISE * abs(later):
                gauge.changes[j] += is_new
                if size < len(changes):
                    changes[size], size = change / window.unit[j], size + 1
            later, is_new = value, window.marks[row]["t"] > after
            if is_new:
                _widen(gauge, window, j, value)
            elif size == len(changes) or gauge.changes[j] == before:
                break
        if gauge.changes[j] > before:
            fine = min(ranked(changes[:size], int(FINE_SHARE * size)), LARGEST)
            is_settled = gauge.changes[j] > SETTLED_CHANGES
            gauge.fine_change[j] = min(gauge.fine_change[j], fine) if is_settled else fine
            gauge.usual_change[j] = min(ranked(changes[:size], size // 2), LARGEST)
        constant[j], space.floor[j] = gauge.changes[j] == 0, _floor(gauge, j)
        if not 1 / GRAIN_SLACK < _coarseness(gauge, j) / space.grain[j] < GRAIN_SLACK:
            space.grain[j] = rounded_grain(_coarseness(gauge, j))


@inner
def _widen(gauge: Gauge, window: Window, j: int, value: float) -> None:
    if not is_code(value):
        window.span[0, j] = min(window.span[0, j], value)
        window.span[1, j] = max(window.span[1, j], value)
    if value < gauge.low[j]:
        gauge.low[j], gauge.at_low[j] = value, 0
    if value > gauge.high[j]:
        gauge.high[j], gauge.at_high[j] = value, 0
    gauge.at_low[j] += value == gauge.low[j]
    gauge.at_high[j] += value == gauge.high[j]


def choose_unit(values: Floats) -> float:
    """The power of two nearest below the middle size of the values that are not zero."""
    sizes = np.sort(np.abs(values[np.abs(values) > 0]))
    return (
        math.ldexp(1.0, max(math.frexp(sizes[(len(sizes) - 1) // 2])[1] - 1, -1000))
        if len(sizes)
        else 1.0
    )


def backdate_other(codes: Floats) -> None:
    """The alphabet has just filled: count earlier new symbols as "other", at their recent rate.

    They are the same kind of thing, and the bucket would otherwise arrive as a new regime.
    """
    is_new = np.zeros(len(codes), bool)
    is_new[np.unique(codes, return_index=True)[1]] = True
    rate, owed = is_new[len(codes) // 2 :].mean(), 0.0
    for row in range(len(codes)):
        owed += rate
        if is_new[row] and owed >= 1:
            codes[row], owed = MAX_SYMBOLS - 1, owed - 1
