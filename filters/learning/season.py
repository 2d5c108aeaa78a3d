"""Seasons by the count of values: whether a profile that all states share is worth having."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.inference.effects import put_back, relative, take_out
from sohmm.filters.learning.layout import Block
from sohmm.filters.learning.periods import Harmonics, best_period
from sohmm.filters.learning.trial import Trial

# No period is sought in fewer rows, and a state with more is a lasting one.
LEAST_ROWS = 64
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
        last = int(slots.max())
        if self.period and len(current) == 1:  # Declared, so it needs no trial.
            whole = Harmonics(_on_slots(values, slots), self.period)
            if whole.promise >= LEAST_PROMISE:
                self.set_season(whole.profile(last))
                return self._fitted(trial)
        level = trial.smoothed.T @ trial.model.figures.means
        series = _on_slots(relative(values.T - level, level, self.scale.T).T, slots)
        best = Harmonics(series, self.period) if self.period else best_period(series, len(current))
        blank = np.zeros((1, len(series)))
        rival = best.profile(last) if best.promise >= LEAST_PROMISE else blank
        if self.period is None and trial.model.states > 1:
            if self._blurs(current, values, slots, trial.path):
                self.set_season(blank)
                return self._fitted(trial)
            rival = blank if self._blurs(rival, values, slots, trial.path) else rival
        if len(rival) == len(current) == 1:
            return trial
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
    low, high = ordered[:, spikes, None], ordered[:, -1 - spikes, None]
    margin = MARGIN * (high - low)
    values = np.minimum(np.maximum(values, low - margin, order="C"), high + margin)
    if slots[-1] - slots[0] == len(slots) - 1:
        return values
    order = np.argsort(slots, kind="stable")
    grid = np.arange(max(slots.min(), slots.max() - 2 * len(slots)), slots.max() + 1)
    return np.array([np.interp(grid, slots[order], line[order]) for line in values])
