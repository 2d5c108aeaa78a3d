"""Choosing a column's seasons by the clock, and the scale on which they act.

Profiles come from each cycle's history, less either a slow level or the levels of the states. They
are then judged on the rows that the states rest on, each row by the cycles other than its own. A
profile is taken if it tightens the states, or foretells a brief one such as a nightly job. States
that fill much of the day are a machine's timetable, and give way only in a stream that has a season
anyway, as a weekend does.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.baseline.cycle import Cycle
from sohmm.filters.baseline.profile import Profile, common_profile, least_turns, slow_level
from sohmm.filters.baseline.scales import cost_of, other_scales, spread_of
from sohmm.filters.inference.effects import gain, relative, take_out

# Nats a row by which what is in force must be beaten, so that seasons do not come and go.
INERTIA = 0.03
# Nats that a season must gain to be taken unasked.
LEAST_GAIN = 20.0
# And that another scale must gain besides, or chance would choose one in a stream's first rows.
RESCALING_GAIN = 3.0
# A state with this share of the rows is part of a timetable, which is worth so many nats a row.
WIDE, TIMETABLE = 0.08, 0.15
# What it costs to tell states apart: a share of their entropy, and nats a switch, up to nats a row.
ENTROPY_SHARE, SWITCH_COST, MOST_LABEL_COST = 0.3, 10.0, 0.4
# States within this many spreads are at one level, and beyond this many plainly apart.
SAME_LEVEL, FAR_APART = 1.5, 4.0
# Turns of the shortest cycle before states may be absorbed: over fewer, anything can be punctual.
PUNCTUAL = 4
LEAST_BINS = 4


class Choice(NamedTuple):
    """For one column."""

    profiles: list[Floats]
    effects: Floats
    """On each row."""
    scale: Floats
    cost: float
    """Nats."""


@dataclass
class Column:
    """Values are in the window's units, less what inputs explain."""

    cycles: list[Cycle]
    """With this column's history alone, up to the latest row."""
    datum: float
    """What the histories are measured from."""
    values: Floats
    times: Floats
    path: Ints
    least_noise: float
    is_declared: bool
    may_absorb: bool
    """Whether states may give way to a season that predicts them."""

    def judged(self, profiles: list[Floats], effects: Floats, scale: Floats) -> Choice:
        adjusted, figures = (
            take_out(self.values, effects, scale),
            np.empty((self.path.max() + 1, 2)),
        )
        for state in range(len(figures)):
            rows = adjusted[self.path == state]
            level = np.partition(rows, len(rows) // 2)[len(rows) // 2]
            figures[state] = level, spread_of(rows - level, self.least_noise)
        # States at one level share a spread, or a quiet night would hide that the scale is wrong.
        levels, residuals = (
            _levels(figures, SAME_LEVEL)[self.path],
            adjusted - figures[self.path, 0],
        )
        cost = float(np.log(gain(effects, scale)).sum())
        for level in range(levels.max() + 1):
            cost += cost_of(residuals[levels == level], self.least_noise)
        if len(figures) > 1:
            cost += self._label_cost(figures, levels)
        return Choice(profiles, effects, scale, cost)

    def _label_cost(self, figures: Floats, levels: Ints) -> float:
        """Of saying at which level each row is. `figures` holds each state's level and spread."""
        shortest = self.cycles[0]
        sizes, wide = np.bincount(levels), figures[np.bincount(self.path) > WIDE * len(levels)]
        is_seasonal = self.is_declared or any(cycle.profile.any() for cycle in self.cycles)
        # Pieces of a wave lie side by side, and a machine's states far apart.
        is_timetable = len(wide) > 1 and _levels(wide, FAR_APART).max() == len(wide) - 1
        if is_timetable and not (is_seasonal and self.may_absorb):
            return -TIMETABLE * len(levels)
        if not self.may_absorb or len(shortest.history) < PUNCTUAL * len(shortest.profile):
            return 0.0
        entropy = float(sizes @ np.log(len(levels) / sizes))
        cost = ENTROPY_SHARE * entropy + SWITCH_COST * np.count_nonzero(levels[1:] != levels[:-1])
        return min(cost, MOST_LABEL_COST * len(levels))

    def choose(self, current: Choice, may_rescale: bool) -> Choice:
        """Return `current` itself if nothing is better."""
        margin = INERTIA * len(self.values)
        blank = [np.zeros_like(profile) for profile in current.profiles]
        is_in_force = any(profile.any() for profile in current.profiles)

        def priced(choice: Choice) -> float:
            pairs = zip(choice.profiles, current.profiles, strict=True)
            added = [new for new, old in pairs if new.any() and not old.any()]
            # Dependent rows can favour a broad profile by chance, and hardly a narrow one.
            price = sum(LEAST_GAIN + margin * np.abs(p).mean() ** 2 / (p * p).mean() for p in added)
            rescaling = (margin + RESCALING_GAIN) * (choice.scale[0] != current.scale[0])
            return float(choice.cost + price * (not self.is_declared) + rescaling)

        best = min(self._choices(current.scale), key=priced, default=None)
        if best is not None and may_rescale and best.cost < current.cost + margin:
            level = float(take_out(self.values, best.effects, best.scale).mean())
            scales = other_scales(self.values, level, best.scale)
            for scale in scales:  # Another scale is worth a fit if these effects nearly suit it.
                if self.judged(best.profiles, best.effects, scale).cost < best.cost + margin:
                    best = min([best, *self._choices(scale)], key=priced)
        options = [(current.cost - margin * is_in_force, current)]
        if best is not None:
            options.append((priced(best) - 2 * margin * (is_in_force or self.is_declared), best))
        if is_in_force and not self.is_declared:
            none = self.judged(blank, np.zeros(len(self.values)), current.scale)
            options.append((none.cost, none))
        return min(options, key=lambda option: option[0])[1]

    def _choices(self, scale: Floats) -> list[Choice]:
        choices = []
        for by_state in (
            (False, True)
            if np.sort(np.bincount(self.path))[:-1].sum() > WIDE * len(self.path)
            else (False,)
        ):
            profiles = [np.zeros(len(cycle.profile)) for cycle in self.cycles]
            effects, fitted = np.zeros((len(self.values), 1)), list[Cycle]()
            for place, cycle in enumerate(self.cycles):
                if found := self._fit(cycle, fitted, scale, by_state):
                    fitted.append(cycle._replace(profile=found.common[:, None]))
                    profiles[place] = found.common
                    _held_out(cycle, found).add_to(effects, self.times, scale[None])
                    choices.append(self.judged(list(profiles), effects[:, 0].copy(), scale))
        return choices

    def _fit(
        self, cycle: Cycle, shorter: list[Cycle], scale: Floats, by_state: bool
    ) -> Profile | None:
        """Backfit the profile and the level, each without the other."""
        bins = len(cycle.profile)
        if bins < LEAST_BINS or len(cycle.history) < least_turns(self.is_declared) * bins:
            return None
        before, size = cycle.first % bins, len(cycle.history)
        lines = np.full((2, math.ceil((before + size) / bins) * bins), np.nan)
        lines[:, before : before + size] = cycle.history[:, :, 0].T.astype(float) + self.datum
        values, base, found = lines[0], lines[1] if by_state else 0.0, None
        if np.isnan(values - base).all():
            return None
        for other in shorter:
            values = take_out(values, _mean_effect(other, cycle, len(values), scale), scale)
        adjusted = take_out(values.reshape(-1, bins), cycle.profile[:, 0], scale).ravel()
        for _ in range(1 if cycle.profile.any() else 2):
            level = base + slow_level(adjusted - base, bins)
            residuals = relative(values - level, level, scale).reshape(-1, bins)
            if not (found := common_profile(residuals, scale, self.least_noise, self.is_declared)):
                return None
            adjusted = take_out(values.reshape(-1, bins), found.common, scale).ravel()
        return found


def _held_out(cycle: Cycle, found: Profile) -> Cycle:
    """A longer cycle that gives each stretch of the history the others' profile."""
    start = cycle.origin + cycle.first // len(cycle.profile) * cycle.seconds
    seconds = cycle.seconds * len(found.held_out)
    return cycle._replace(seconds=seconds, origin=start, profile=found.held_out.reshape(-1, 1))


def _mean_effect(fine: Cycle, coarse: Cycle, count: int, scale: Floats) -> Floats:
    """Over each bin of the coarse cycle, from the start of its history's first cycle."""
    points = min(math.ceil(coarse.width / fine.width), 16)
    middles = coarse.middles(coarse.first - coarse.first % len(coarse.profile), count)
    times = middles[:, None] + coarse.width * ((np.arange(points) + 0.5) / points - 0.5)
    effects = np.zeros((times.size, 1))
    fine.add_to(effects, times.ravel(), scale[None])
    return np.asarray(effects.reshape(count, points) @ np.full(points, 1 / points))


def _levels(figures: Floats, apart: float) -> Ints:
    """Number the distinct levels of states, given each one's level and spread."""
    order = np.argsort(figures[:, 0])
    levels, spreads = figures[order].T
    is_apart = levels[1:] - levels[:-1] > apart * np.maximum(spreads[1:], spreads[:-1])
    numbers = np.zeros(len(order), np.int64)
    numbers[order[1:]] = is_apart.cumsum()
    return numbers
