"""Seasonal cycles: finding the period, and the profile that all states share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.inference.effects import put_back, relative, take_out
from sohmm.filters.learning.layout import Block
from sohmm.filters.learning.trial import Trial

# A period is believed after this many cycles and rows. Fewer are as often states taking turns.
LEAST_CYCLES, LEAST_ROWS = 3, 64
# The least autocorrelation at the period, above that at the troughs on the way to it.
LEAST_ECHO = 0.15
# A harmonic is kept if its power is this many times that of its neighbours in the spectrum.
HARMONIC_POWER = 7.0
# Nats by which the harmonics must stand out for the profile to be tried at all.
LEAST_PROMISE = 5.0
# Nats a row that a season must earn, besides the cost of its harmonics.
SEASON_GAIN = 0.02
# A profile may not multiply a state's variance by this.
BLUR = 1.3
# Values are clipped a little beyond the range that leaves out this share at each end.
SPIKES, MARGIN = 0.02, 0.2


@dataclass(frozen=True)
class Seasons:
    period: int | None
    set_season: Callable[[Floats], None]
    block: Callable[[], Block]
    """The window's rows, less the profile in force."""
    scale: Floats

    def review(self, trial: Trial, marks: Records, current: Floats) -> Trial:
        """Leave the best profile in force, and return the trial fitted with it.

        The profile comes from what the states' levels leave unexplained, so regimes that merely
        alternate on a timer stay regimes.
        """
        slots = marks["slot"]
        if self.period == 0 or len(slots) < (2 * self.period if self.period else LEAST_ROWS):
            return trial
        values = trial.block.rows.values[: current.shape[1]]
        if len(current) > 1:
            values = put_back(values.T, current[slots % len(current)], self.scale.T).T
        if self.period and len(current) == 1:  # Declared, so it needs no trial.
            whole, promise = _profile(_on_slots(values, slots), int(slots.max()), self.period)
            if promise >= LEAST_PROMISE:
                self.set_season(whole)
                return self._fitted(trial)
        level = trial.smoothed.T @ trial.model.figures.means
        series = _on_slots(relative(values.T - level, level, self.scale.T).T, slots)
        last = int(slots.max())
        period = self.period or _best_period(series, last, len(current))
        profile, promise = _profile(series, last, period) if period > 1 else (current, 0.0)
        if self.period is None and trial.model.states > 1:
            if self._blurs(current, values, slots, trial.path):
                self.set_season(np.zeros_like(current[:1]))
                return self._fitted(trial)
            promise *= not self._blurs(profile, values, slots, trial.path)
        if promise < LEAST_PROMISE and len(current) == 1:
            return trial
        rival = profile if promise >= LEAST_PROMISE else np.zeros_like(current[:1])
        least = -math.inf
        if len(rival) != len(current):
            least = self._fitted(trial).score - self._price(current, len(slots))
        self.set_season(rival)
        proposal = self._fitted(trial)
        if proposal.score - self._price(rival, len(slots)) > least:
            return proposal
        self.set_season(current)
        return trial

    def _blurs(self, profile: Floats, values: Floats, slots: Ints, path: Ints) -> bool:
        """Whether it widens a lasting state. It is then the rhythm of another, and no season."""
        if len(profile) == 1:
            return False
        adjusted = take_out(values.T, profile[slots % len(profile)], self.scale.T)
        lasting = (path == state for state in np.flatnonzero(np.bincount(path) > LEAST_ROWS))
        return any(
            adjusted[own].var(axis=0).sum() > BLUR * values.T[own].var(axis=0).sum()
            for own in lasting
        )

    def _fitted(self, trial: Trial) -> Trial:
        return trial.draft(trial.parts, self.block()).converge(2)

    def _price(self, profile: Floats, rows: int) -> float:
        if len(profile) == 1:
            return 0.0
        amplitudes = np.abs(np.fft.rfft(profile, axis=0))
        harmonics = np.count_nonzero(amplitudes > 1e-9 * amplitudes.max(axis=0))
        search = 0.0 if self.period else math.log(rows) + SEASON_GAIN * rows
        return float(harmonics * (math.log(rows) + 1) + search)


def _on_slots(values: Floats, slots: Ints) -> Floats:
    """Place (d, T) values on their time slots, clipping spikes and bridging gaps."""
    ordered, spikes = np.sort(values, axis=1), int(SPIKES * values.shape[1])
    low, high = ordered[:, [spikes]], ordered[:, [-1 - spikes]]
    values = np.minimum(
        np.maximum(values, low - MARGIN * (high - low)), high + MARGIN * (high - low)
    )
    if slots[-1] - slots[0] == len(slots) - 1:
        return values
    order = np.argsort(slots, kind="stable")
    grid = np.arange(max(slots.min(), slots.max() - 2 * len(slots)), slots.max() + 1)
    return np.array([np.interp(grid, slots[order], line[order]) for line in values])


def _profile(series: Floats, last_slot: int, period: int) -> tuple[Floats, float]:
    """Return a (period, d) profile from the harmonics that stand out, and by how many nats.

    Over whole cycles each harmonic is one Fourier coefficient, and the coefficients around it
    show what noise, trends and changes of regime would have put there.
    """
    cycles = series.shape[1] // period
    if cycles < 2:
        return np.zeros((period, len(series))), 0.0
    recent = series[:, -cycles * period :]
    slope = (recent[:, -period:] - recent[:, :period]).sum(axis=1) / ((cycles - 1) * period**2)
    spectrum = np.fft.rfft(recent - recent[:, :1] - slope[:, None] * np.arange(recent.shape[1]))
    power = spectrum.real**2 + spectrum.imag**2
    order = np.arange(1, period // 2 + 1)
    offsets = np.array([offset for offset in range(-8, 9) if offset % cycles])
    around = np.abs(order[:, None] * cycles + offsets)
    around = np.maximum(np.minimum(around, recent.shape[1] - around), 1)
    floor = 1e-12 * power[:, 1:].max(axis=1, keepdims=True) + 1e-300
    ratio = power[:, order * cycles] / (power[:, around].sum(axis=2) / len(offsets) + floor)
    kept = np.zeros((len(series), len(order) + 1), complex)
    kept[:, 1:] = spectrum[:, order * cycles] * (ratio > HARMONIC_POWER) * ratio / (1 + ratio)
    profile = np.fft.irfft(kept, period)[:, (np.arange(period) - last_slot - 1) % period] / cycles
    # Higher harmonics count less, so that a multiple of the period does not tie with it.
    nats = np.maximum(len(offsets) * np.log1p(ratio / len(offsets)) - HARMONIC_POWER, 0.0)
    return np.ascontiguousarray(profile.T), float((nats / np.sqrt(order)).sum())


def _best_period(series: Floats, last_slot: int, current: int) -> int:
    """Of the present one and those that the series echoes at, or else 1."""
    periods, column = _periods(series)
    line = series[column : column + 1] if periods and current == 1 else series

    @cache
    def promise(period: int) -> float:
        return _profile(line, last_slot, period)[1] if period > 1 else 0.0

    if not periods:
        return current
    best = max(sorted({*periods, current}), key=promise)
    # The peak of an echo may be a step or so out, which its harmonics show.
    for _ in range(min(best // 40, 3)):
        best = max(best, best - 1, min(best + 1, series.shape[1] // LEAST_CYCLES), key=promise)
    return best


def _periods(series: Floats) -> tuple[set[int], int]:
    """The lag at which the series echoes itself most and its best divisor, and in which column."""
    length = series.shape[1]
    longest = length // LEAST_CYCLES
    if longest < 4:
        return set(), 0
    steps = np.arange(length) - (length - 1) / 2
    centred = series - series.sum(axis=1, keepdims=True) / length
    centred -= (centred * steps).sum(axis=1, keepdims=True) / (steps * steps).sum() * steps
    spectrum = np.fft.rfft(centred, 1 << math.ceil(math.log2(length + longest + 2)))
    echo = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[:, : longest + 2]
    echo *= length / (echo[:, :1] + 1e-200) / (length - np.arange(longest + 2))
    rises = np.minimum(echo, 1) - np.minimum.accumulate(echo, axis=1)
    rise = rises.max(axis=0)
    is_peak = (rise[1:-1] >= rise[:-2]) & (rise[1:-1] > rise[2:])
    heights = rise[1:-1] * is_peak
    best = int(heights.argmax()) + 1
    if heights[best - 1] < max(LEAST_ECHO, 6 / math.sqrt(length)):
        return set(), 0
    divisors = np.round(best / np.arange(1, 1 + max(best // 2, 1))).astype(np.int64)
    # A long period's peak is too broad and noisy to fall on the very lag.
    fitting = divisors[
        np.where(divisors < 60, heights[divisors - 1], rise[divisors]) > 0.7 * rise[best]
    ]
    return {best, int(fitting[-1])}, int(rises[:, best].argmax())
