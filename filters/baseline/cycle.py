"""A cycle of the clock, such as the day: its recent history in bins, and the profile in force."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.forms.durations import DAY, WEEK
from sohmm.filters.inference.effects import combined
from sohmm.filters.numerics.compiled import allocating_kernel, kernel

# A day at a bin a minute, and half as many for a longer cycle. Wide vectors get fewer.
MOST_BINS, FEW_COLUMNS, FEWEST_BINS = 1440, 4, 168
# Jobs and shifts begin on round times, so bins do too.
ROUND_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400)
# Cycles remembered: the fewest, and the most while they fit in so many bins or in a week.
FEWEST_CYCLES, MOST_CYCLES, HISTORY_BINS = 4, 14, 4096
# The usual spacing, and where the clock now stands, are judged by this many of the latest times.
LATEST = 64


def usual_spacing(times: Floats) -> float:
    """Seconds between the latest values, through gaps and jitter; NaN if they do not advance."""
    steps = times[-LATEST:][1:] - times[-LATEST:][:-1]
    if not len(steps := np.sort(steps[steps > 0])):
        return math.nan
    middle = steps[len(steps) // 2]
    usual = steps[np.abs(steps - middle) <= middle / 2]
    return float(usual.sum()) / len(usual)


class Cycle(NamedTuple):
    """Bin i begins at `origin` plus i widths. There are no bins until times have been seen."""

    seconds: float
    origin: float
    first: int
    """The number of the history's first bin."""
    history: NDArray[np.float32]
    """(N, 2, d) each bin's mean value and mean level of the state, or NaN."""
    profile: Floats
    """(bins, d) the effect at the middle of each bin."""

    @classmethod
    def empty(cls, seconds: float, columns: int) -> "Cycle":
        return cls(seconds, 0.0, 0, np.zeros((0, 2, columns), np.float32), np.zeros((0, columns)))

    @property
    def width(self) -> float:
        return self.seconds / len(self.profile)

    @property
    def capacity(self) -> int:
        bins = max(len(self.profile), 1)
        cycles = max(HISTORY_BINS // bins, math.ceil(WEEK / self.seconds))
        return bins * min(max(cycles, FEWEST_CYCLES), MOST_CYCLES)

    def middles(self, first: int, count: int) -> Floats:
        return self.origin + (first + 0.5 + np.arange(count)) * self.width

    def add_to(self, effects: Floats, times: Floats, scale: Floats) -> None:
        """Combine (n, d) effects with this cycle's at some local times."""
        if len(self.profile):
            _add(self.profile, self.seconds, self.origin, times, scale, effects)

    def suited_to(self, times: Floats) -> "Cycle":
        """With bins for values at these times, unless those that it has are nearly as fine."""
        spacing, columns = usual_spacing(times), self.profile.shape[1]
        most = max(MOST_BINS * FEW_COLUMNS // max(columns, FEW_COLUMNS), FEWEST_BINS)
        least = max(0.9 * spacing, self.seconds / most * (1 + (self.seconds > DAY)))
        width = next((w for w in ROUND_SECONDS if least <= w < 3 * least), least / 0.9)
        if math.isnan(spacing) or (bins := round(self.seconds / width)) <= 2 * len(self.profile):
            return self
        step = min(self.seconds / bins, round(spacing) or spacing)
        turn = np.exp(2j * np.pi * (times[-LATEST:] % step) / step).sum()
        origin = step * (float(np.angle(turn)) / (2 * np.pi) - 0.5)
        new = Cycle(self.seconds, origin, 0, self.history[:0], np.zeros((bins, columns)))
        self.add_to(new.profile, new.middles(0, bins), np.zeros((columns, 2)))
        if len(self.history):
            new = new.with_rows(self.middles(self.first, len(self.history)), self.history)
        return new

    def with_rows(self, times: Floats, rows: NDArray[np.floating]) -> "Cycle":
        """Add (n, 2, d) rows. A few wild times are left out, and forget nothing."""
        index = np.floor((times - self.origin) / self.width).astype(np.int64)
        now = int(np.sort(index[-LATEST:])[min(len(index), LATEST) // 2])
        near = index[np.abs(index - now) < self.capacity]
        start, end = int(near.min()), int(near.max()) + 1
        first = max(min(start, self.first) if len(self.history) else start, end - self.capacity)
        history = np.full((end - first, *rows.shape[1:]), np.nan, np.float32)
        low, high = max(first, self.first), min(end, self.first + len(self.history))
        if low < high:
            history[low - first : high - first] = self.history[low - self.first : high - self.first]
        start = max(start, first)
        fresh, lines = (
            history[start - first :].reshape(end - start, -1),
            rows.reshape(len(rows), -1),
        )
        _add_rows(index - start, np.ascontiguousarray(lines, float), fresh)
        return self._replace(first=first, history=history)


@allocating_kernel
def _add_rows(places: Ints, rows: Floats, means: NDArray[np.float32]) -> None:
    """A bin that was begun earlier counts as one value. Rows outside the bins are left out."""
    for j in range(rows.shape[1]):
        sums, counts = np.zeros(len(means)), np.zeros(len(means))
        for i in range(len(rows)):
            if 0 <= places[i] < len(means) and not math.isnan(rows[i, j]):
                sums[places[i]] += rows[i, j]
                counts[places[i]] += 1
        for place in range(len(means)):
            if not math.isnan(means[place, j]):
                means[place, j] = (sums[place] + means[place, j]) / (counts[place] + 1)
            elif counts[place]:
                means[place, j] = sums[place] / counts[place]


@kernel
def _add(
    profile: Floats, seconds: float, origin: float, times: Floats, scale: Floats, effects: Floats
) -> None:
    """A bin slopes as the gentler of its sides does (minmod), so waves and edges both survive."""
    bins = len(profile)
    for i in range(len(times)):
        if math.isnan(times[i]):
            continue
        elapsed = times[i] - origin
        place = (elapsed - math.floor(elapsed / seconds) * seconds) * (bins / seconds)
        here = min(max(int(place), 0), bins - 1)
        for j in range(profile.shape[1]):
            before = profile[here, j] - profile[here - 1 if here else bins - 1, j]
            after = profile[here + 1 if here + 1 < bins else 0, j] - profile[here, j]
            slope = min(max(0.0, min(before, after)), max(before, after))
            effect = profile[here, j] + slope * (place - here - 0.5)
            effects[i, j] = combined(effects[i, j], effect, scale[j])
