"""The effects of a model's inputs and seasons on one sequence, whose phase may be unknown."""

import math
from collections.abc import Callable

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.baseline.terms import Baseline
from sohmm.filters.errors import InputError
from sohmm.filters.forms.settings import Settings
from sohmm.filters.inference.effects import combined, take_out
from sohmm.filters.portable.description import Description
from sohmm.filters.portable.effects import response_of
from sohmm.filters.portable.spread import in_units
from sohmm.filters.tools.budget import Budget

# The most numbers in one round of a calendar whose phase is estimated.
LONGEST_ROUND = 2**20
# A period that is no whole number of steps drifts, so only this many rounds are folded together.
DRIFTING_ROUNDS = 4

Season = Callable[[Ints], Floats]
"""From steps to their (n, d) effects."""


class Effects:
    """`judge` gives the log likelihood of a sequence's values under some effects."""

    def __init__(
        self,
        model: Description,
        unit: Floats,
        budget: Budget,
        judge: Callable[[Floats, Floats], float],
    ) -> None:
        self._model, self._unit, self._budget, self._judge = model, unit, budget, judge
        self._scale = model.scale_in(unit)
        self._baseline = Baseline.empty(Settings(period=0), len(unit), len(model.input_names))
        self._baseline.response = response_of(model.inputs or [], unit)
        if model.calendar is not None:
            model.calendar.apply(self._baseline, unit)

    def on(self, values: Floats, inputs: Floats, times: Floats) -> Floats:
        model, given = self._model, self._baseline.completed(times, inputs)
        effects = self._baseline.response.effects(given[:, 1:])
        if model.calendar and not np.isnan(times).all():
            effects = combined(effects, self._calendar(given[:, 0]), self._scale.T)
        elif model.calendar:
            spacing, latest = model.calendar.spacing, model.calendar.latest or 0.0
            period = self._baseline.cycles[-1].seconds / spacing if spacing else math.inf
            if period * model.dimension > LONGEST_ROUND or model.dynamics == "continuous":
                raise InputError("times are needed to place the values in the model's calendar")
            effects = self._in_phase(
                lambda steps: self._calendar(latest + steps * spacing), period, 1, values, effects
            )
        if model.season:
            profile, phase = in_units(model.season.profile, self._unit), model.season.phase
            effects = self._in_phase(
                lambda steps: profile[steps % len(profile)], len(profile), phase, values, effects
            )
        return effects

    def _calendar(self, times: Floats) -> Floats:
        return self._baseline.effects(times, np.empty((len(times), 0)), self._scale)

    def _in_phase(
        self, season: Season, period: float, onward: int, values: Floats, known: Floats
    ) -> Floats:
        """Add a season to known effects. The values may be the stream's, its sequel, or neither."""
        steps, scale = np.arange(len(values)), self._scale.T
        self._budget.spend(200.0 * period * values.shape[1])
        folded = slice(math.ceil(DRIFTING_ROUNDS * period) if period % 1 else None)
        profile = season(np.arange(max(round(period), 1)))
        guess = _estimate_phase(profile, take_out(values, known, scale)[folded])
        phases = sorted({0, onward, guess - 1, guess, guess + 1})
        rivals: list[Floats] = [combined(known, season(phase + steps), scale) for phase in phases]
        return max(rivals, key=lambda effects: self._judge(values, effects))


def _estimate_phase(profile: Floats, values: Floats) -> int:
    """By least squares on clipped changes, in which a switch of state counts for little."""
    period, lag = len(profile), math.ceil(len(profile) / 8)
    size = np.maximum(profile.std(axis=0), 1e-30)
    shape, changes = np.roll(profile, -lag, axis=0) - profile, values[lag:] - values[:-lag]
    reach, phases = np.abs(shape).max(axis=0), np.arange(len(changes)) % period
    folded, counts = np.zeros((2, *profile.shape))
    np.add.at(folded, phases, np.nan_to_num(np.clip(changes, -2 * reach, 2 * reach)) / size)
    np.add.at(counts, phases, ~np.isnan(changes))

    def at_each_shift(weights: Floats, figures: Floats) -> Floats:
        product = np.fft.rfft(weights, axis=0).conj() * np.fft.rfft(figures, axis=0)
        return np.fft.irfft(product, period, axis=0)

    gain = 2 * at_each_shift(folded, shape / size) - at_each_shift(counts, (shape / size) ** 2)
    return int(gain.sum(axis=1).argmax())
