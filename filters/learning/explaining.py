"""Before values may make a state, the baseline gets its chance to explain them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.baseline import response
from sohmm.filters.baseline.calendar import INERTIA, Column
from sohmm.filters.baseline.cycle import Cycle, usual_spacing
from sohmm.filters.baseline.scales import misfit, spread_of
from sohmm.filters.baseline.terms import Baseline
from sohmm.filters.emissions.layout import COUNTS, REAL, Space
from sohmm.filters.forms.settings import Settings
from sohmm.filters.inference.effects import combined, take_out
from sohmm.filters.inference.window import LARGEST, Window
from sohmm.filters.lazy import lazy
from sohmm.filters.learning.memory import Memory
from sohmm.filters.learning.model import Model

# Seasons are fitted again once this share of the history is new: more if there is one state, and so
# none to be explained. Once found, that is also done when so many cycles and rows have both passed.
GROWTH, LONE_GROWTH, CYCLES_BETWEEN, ROWS_BETWEEN = 0.3, 0.5, 7, 1000
LEAST_ROWS = 48
TELLING_PART = 0.125
# Spreads within which two levels are barely apart.
ALIKE = 2.0
# Nats by which the values must follow a change of the clocks.
CLOCK_CHANGE = 10.0


class Stored(NamedTuple):
    """Rows of the archive and the window, in the window's units."""

    values: Floats
    times: Floats
    path: Ints
    """-1 for the rows that lead into the window."""
    effects: Floats
    inputs: Floats


class Revision(NamedTuple):
    effects: Floats
    """For every stored row."""
    scale: Floats
    is_large: bool
    """Whether evidence from before no longer describes the states."""


def _stored(window: Window, rows: slice) -> Stored:
    marks, columns = window.marks[rows], len(window.unit)
    with np.errstate(over="ignore"):
        values = np.minimum(np.maximum(window.values[rows] / window.unit, -LARGEST), LARGEST)
    known = window.known[rows] if window.known.shape[1] else np.zeros_like(values)
    return Stored(values, marks["time"], marks["state"], known[:, :columns], known[:, columns:])


@dataclass
class Explainer:
    """Each method changes the baseline, and returns a revision if stored rows should follow."""

    baseline: Baseline
    window: Window
    memory: Memory
    lead: int
    model: Model
    space: Space
    settings: Settings

    @property
    def least_noise(self) -> Floats:
        return np.sqrt(self.space.floor + (0.25 if self.space.family == COUNTS else 0.0))

    @property
    def is_inherited(self) -> bool:
        """Whether a model gave the terms and the states, of which stored rows show only a part."""
        return self.settings.initial_model is not None

    @lazy
    def _rows(self) -> Stored:
        recent = _stored(self.window, slice(self.window.clock.size))
        recent = recent._replace(
            path=np.where(np.arange(len(recent.path)) < self.lead, -1, recent.path)
        )
        parts = zip(_stored(self.memory.archive, slice(None)), recent, strict=True)
        return Stored._make(np.concatenate(part) for part in parts)

    def _without_inputs(self, rows: Stored) -> Floats:
        if not rows.inputs.shape[1]:
            return rows.values
        effects = self.baseline.response.effects(rows.inputs)
        return np.asarray(take_out(rows.values, effects, self.window.scale.T))

    def cycles_with(self, count: int) -> list[Cycle]:
        """The cycles, with this many of the window's oldest rows in their histories."""
        baseline, part = self.baseline, slice(self.lead, self.lead + count)
        is_timed = ~np.isnan(self.window.marks["time"][part])
        if not baseline.cycles or is_timed.sum() < 2:
            return baseline.cycles
        rows = _stored(self.window, part)
        pairs = np.stack(
            [self._without_inputs(rows), self.model.figures.means.take(rows.path, 0)], 1
        )
        pairs = pairs.compress(is_timed, 0)
        baseline.datum[:] = np.where(np.isnan(baseline.datum), pairs[0, 1], baseline.datum)
        pairs, times = (
            np.clip(pairs - baseline.datum, -1e30, 1e30),
            baseline.zone.local(rows.times[is_timed]),
        )
        baseline.cycles = [cycle.suited_to(times) for cycle in baseline.cycles]
        return [c.with_rows(times, pairs) if len(c.profile) else c for c in baseline.cycles]

    def by_inputs(self) -> Revision | None:
        baseline, rows, scale = self.baseline, self._rows, self.window.scale
        is_young = not (len(self.memory.archive.marks) or self.is_inherited)
        # States that are barely apart may be errors of the response, so they count as one.
        means, spreads = self.model.figures.means, self._spreads()
        first_alike = (np.abs(means[:, None] - means) < ALIKE * spreads).all(axis=2).argmax(axis=1)
        sample = response.Rows(rows.values, rows.inputs, np.append(first_alike, -1)[rows.path])
        found = response.refit(baseline.response, sample, scale, self.least_noise, is_young)
        if found is None:
            return None
        before = take_out(rows.values, rows.effects, scale.T)
        baseline.response, scale = found
        effects = baseline.effects(rows.times, rows.inputs, scale)
        moved = np.nan_to_num(take_out(rows.values, effects, scale.T) - before).std(axis=0)
        shifted = np.abs(np.nan_to_num(effects - rows.effects).mean(axis=0))
        return Revision(
            effects, scale, bool((moved + shifted > self._spreads().min(axis=0) / 2).any())
        )

    def _spreads(self) -> Floats:
        return self.model.figures.spreads + self.least_noise

    def by_summer_time(self) -> Revision | None:
        """Whether the values have followed a change of the clocks that the zone did not make."""
        baseline, now = self.baseline, self.window.clock.time
        if math.isnan(now) or not baseline.in_force or not (rivals := baseline.zone.rivals(now)):
            return None
        rows, own, best, most = self._rows, baseline.zone, None, CLOCK_CHANGE
        for zone in rivals:
            moved = np.abs(zone.local(rows.times) - own.local(rows.times)) > 1
            moved[: len(self.memory.archive.marks)] = False
            baseline.zone, effects = zone, rows.effects.copy()
            effects[moved] = baseline.effects(
                rows.times[moved], rows.inputs[moved], self.window.scale
            )
            saved = self._misfit(rows.effects, moved) - self._misfit(effects, moved)
            if saved > most:
                best, most = (zone, effects), saved
        baseline.zone = best[0] if best else own
        return Revision(best[1], self.window.scale, False) if best else None

    def _misfit(self, effects: Floats, moved: np.ndarray) -> float:
        """Nats for some rows in their own state or the main one, discounted for dependence."""
        rows = self._rows
        main = np.bincount(rows.path[len(self.memory.archive.marks) + self.lead :]).argmax()
        adjusted = take_out(rows.values, effects, self.window.scale.T)
        states = np.stack(np.broadcast_arrays(main, np.maximum(rows.path[moved], 0)))
        apart = np.nan_to_num(adjusted[moved] - self.model.figures.means[states])
        apart = np.abs(apart / self._spreads()[states]).min(axis=0)
        usual = np.nan_to_num(np.diff(adjusted[rows.path == main], axis=0)) / self._spreads()[main]
        steps = np.array([spread_of(np.append(line, 0.0), 0.1) for line in usual.T])
        return float(misfit(apart).sum(axis=0) @ np.minimum(steps / math.sqrt(2), 1.0))

    def _age(self) -> float:
        """Seconds that the history and the window span; NaN without times."""
        if math.isnan(now := self.window.clock.time):
            return now
        longest = self.baseline.cycles[-1]
        began = longest.origin + longest.first * longest.width if len(longest.history) else math.inf
        return float(now - min(began, self.window.marks["time"][self.lead]))

    def doubts_season(self) -> bool:
        """Whether a cycle may pass for a change: it is yet to be fitted, or its fit has errors."""
        baseline = self.baseline
        if not baseline.cycles or math.isfinite(baseline.fitted):
            return bool(baseline.in_force)
        return TELLING_PART < self._age() / baseline.cycles[0].seconds < 1 / TELLING_PART

    def is_calendar_due(self) -> bool:
        baseline, is_declared = self.baseline, self.settings.period is not None
        if not baseline.cycles or math.isnan(age := self._age()):
            return False
        since = abs(self.window.clock.time - baseline.fitted)
        turns = (1.3, 2, 3) if is_declared else (2, 3)
        firsts = [cycle.seconds * turn for cycle in baseline.cycles for turn in turns]
        if not age >= firsts[0] or self.window.clock.size < LEAST_ROWS * (not is_declared):
            return False
        if self.is_inherited and any(age < 2 * cycle.seconds for cycle in baseline.in_force):
            return False
        wait = min((CYCLES_BETWEEN * c.seconds for c in baseline.in_force), default=math.inf)
        growth = GROWTH if self.model.states > 1 else LONE_GROWTH
        wait = max(wait, ROWS_BETWEEN * baseline.spacing)
        return since >= min(growth * age, wait) or any(age - since < f <= age for f in firsts)

    def by_calendar(self, may_absorb: bool) -> Revision | None:
        baseline, window, rows = self.baseline, self.window, self._rows
        baseline.fitted, size = window.clock.time, window.clock.size
        if not math.isnan(spacing := usual_spacing(window.marks["time"][:size])):
            baseline.spacing = spacing
        cycles, values = self.cycles_with(size - self.lead), self._without_inputs(rows)
        local, effects = baseline.zone.local(rows.times), rows.effects.copy()
        of_inputs = baseline.response.effects(rows.inputs)
        profiles, is_revised = [cycle.profile.copy() for cycle in cycles], False
        scales = window.scale.copy()
        for j, scale in enumerate(scales):
            if (kept := ~np.isnan(values[:, j] + local) & (rows.path >= 0)).sum() < 2:
                continue
            own = [
                c._replace(
                    history=c.history[:, :, j : j + 1], profile=c.profile[:, j : j + 1].copy()
                )
                for c in cycles
            ]
            path = (np.bincount(rows.path[kept]) > 0).cumsum()[rows.path[kept]] - 1
            column = Column(
                own, baseline.datum[j], values[kept, j], local[kept], path,
                float(self.least_noise[j]), self.settings.period is not None, may_absorb,
            )  # fmt: skip
            seasonal = take_out(effects[kept, j], of_inputs[kept, j], (1.0, scale[1]))
            current = column.judged([p[:, j].copy() for p in profiles], seasonal, scale.copy())
            chosen = column.choose(current, self.space.family == REAL and not of_inputs[:, j].any())
            is_same_kind = chosen.scale[0] == scale[0] and all(
                a.any() == b.any() for a, b in zip(chosen.profiles, current.profiles, strict=True)
            )
            for profile, new in zip(profiles, chosen.profiles, strict=True):
                profile[:, j] = new
            if not is_same_kind or chosen.cost < current.cost - 3 * INERTIA * len(path):
                scale[:], is_revised = chosen.scale, True
                effects[kept, j] = combined(of_inputs[kept, j], chosen.effects, scale)
        baseline.cycles = [
            c._replace(profile=p) for c, p in zip(baseline.cycles, profiles, strict=True)
        ]
        if not is_revised:
            return None
        lead = rows.path < 0
        effects[lead] = baseline.effects(rows.times[lead], rows.inputs[lead], scales)
        return Revision(effects, scales, True)
