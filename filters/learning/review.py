"""What happens when the filter stops: a cheap scan, and if need be EM and a search."""

import math
from collections.abc import Callable

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.inference.publishing import CONFIDENT
from sohmm.filters.inference.records import CANDIDATE, DUE, NOVELTY, SCAN
from sohmm.filters.lazy import lazy
from sohmm.filters.learning import doubt, fleet, gap, moves, revising, staircase, stream
from sohmm.filters.learning.explaining import Revision
from sohmm.filters.learning.learner import Learner
from sohmm.filters.learning.reference import LEAST_ROWS, SETTLED
from sohmm.filters.learning.schedule import LONGEST_ALARM, MOST_CUTS
from sohmm.filters.learning.search import FREE, Search
from sohmm.filters.learning.structure import Structure
from sohmm.filters.learning.watch import Watch, is_one_stay, onset_rule

# A run of odd values is looked into each time that it has grown by this share.
ALARM_GROWTH = 0.8
# A search divides only states that gained this share of their rows since the last.
SUSPECT_SHARE = 0.08
# A state that keeps this much of its last value can follow a slide without any surprise.
SLIDING = 0.95
# Nats a row of misfit at which a change of states counts as churn.
UNSOUND = 0.5
# The share of a whole drift that a birth can come of.
PRESSED = 0.3


class Review:
    def __init__(self, learner: Learner, reason: int, search: Callable[[], Search]) -> None:
        self.learner, self.reason, self._search = learner, reason, search
        self.revision: Revision | None = None
        self.observed, self.onset, self.proposed = learner.live.progress.observed, 0, 0
        self.is_record = False
        """Whether an alarm has outlasted those that lately led nowhere."""
        self.drifted: dict[int, Floats] = {}
        """States whose reference was renewed, each with its mean before."""

    @lazy
    def search(self) -> Search:
        return self._search()

    def scan(self) -> bool:
        """Look for an onset, and return whether there is any need for EM."""
        learner, live, schedule = self.learner, self.learner.live, self.learner.schedule
        plan, observed = live.plan, self.observed
        self.proposed, wait = self._proposed(), schedule.scan_gap(observed)
        if plan.warming or self.reason == NOVELTY:
            plan.scan = observed + wait
            return True
        rows, since, model = learner.rows(), schedule.note_scan(observed), learner.model
        recent = live.window.adjusted[schedule.lead : live.window.clock.size]
        watch = Watch(
            rows, recent.T, model, live.space, schedule.caution(observed), schedule.salience
        )
        is_white = model.figures.is_white.item(rows.paths[1][-1])
        is_even = is_white or bool(live.window.known.shape[1] and learner.baseline.in_force)
        rule = onset_rule(gap.CRITERION, learner.settings.half_life is not None, is_even)
        found = watch.onset(rule, since, self.proposed, learner.support)
        plan.scan, plan.patience = observed + min(wait, watch.again), schedule.scan_patience
        schedule.onset_chance = doubt.chance_of_onset(watch.nearest)
        if found and found.state is not None:
            learner.return_to(found.state, found.row)
            self._calm()
            self.proposed, self.reason = 0, min(self.reason, DUE)
        elif found:
            self.onset = found.row
        elif self.reason == CANDIDATE and self._is_dismissed(watch):
            learner.refuse(int(rows.paths[1][self.proposed - 1]))
            self.proposed, self.reason = 0, SCAN
        elif self.reason != CANDIDATE and not is_white and schedule.roughness > 0.5:
            self.proposed = 0  # Plain pieces would be no match for its autoregression.
        if not math.isnan(live.window.clock.time) and learner.explainer().is_calendar_due():
            self.revision = revising.by_calendar(learner, self.search.holds)
        is_odd = is_white and self.is_record and is_one_stay(rows.paths[1], self.proposed)
        is_odd = is_odd and watch.may_be_state(self.proposed, learner.support)
        return bool(self.reason != SCAN or self.onset or is_odd or self.revision)

    def run(self, may_move: bool) -> Structure:
        """Return the states as they now are. They may not move while labels are being replayed."""
        learner, live, schedule = self.learner, self.learner.live, self.learner.schedule
        observed, search, revision = self.observed, self.search, self.revision
        search.margin = schedule.margin(observed, learner.explainer().doubts_season())
        trial = learner.refit(self.reason, self.proposed)
        # EM would absorb a candidate that is still gathering support.
        is_calm = self.reason == CANDIDATE or learner.live.probabilities[-1] <= CONFIDENT
        is_due = observed >= schedule.next_search and is_calm and not self.onset
        if revision:  # A season by the count of values may have stood in for the calendar's.
            learner.set_season(np.zeros_like(learner.live.window.season[:1]))
        elif self.onset or self.proposed or is_due:
            revision = revising.by_other_terms(learner)
        if revision:
            start = revising.revised(learner, trial, revision)
            self._calm()
            structure, is_due, search.retried = None, True, start.gaps
        else:
            is_declared = learner.settings.counted_period is not None
            if is_due and (is_declared or schedule.is_season_due(observed)):
                trial = learner.with_season(trial)
            start = Structure.of(trial, learner.rows())
            structure = self._born(start)
        if structure is None:
            structure = self._searched(start) if is_due else self._slid(start) or start
            if is_due:
                schedule.plan_search(observed, structure.states, search.best_surplus)
        if not may_move and (structure.origins != start.origins or self.drifted):
            structure, self.drifted = start, {}
        if structure.origins != start.origins:
            is_unsound = structure.states < start.states or structure.misfit > UNSOUND
            merged = max(start.states - structure.states, 0) * (not revision)
            schedule.note_change(observed, structure.states, is_unsound, merged)
            live.plan.patience = schedule.scan_patience
            self._calm()
        # What has just earned a state is no sign of another.
        surplus = -np.inf if structure.states > start.states else search.best_surplus
        schedule.more, schedule.fewer = doubt.weigh(structure, observed, surplus)
        schedule.salience = structure.salience
        live.plan.due = max(schedule.next_search, observed + 1)
        return structure

    def _is_dismissed(self, watch: Watch) -> bool:
        """Whether the candidate can be no state yet, and nothing else calls for EM."""
        clock = self.learner.live.window.clock
        is_idle = clock.size < clock.capacity - 2 and self.learner.settings.initial_model is None
        return bool(is_idle) and not watch.may_be_state(self.proposed, self.learner.support)

    def _proposed(self) -> int:
        """The row where the candidate, or a run of odd values, began; 0 if there is neither."""
        live = self.learner.live
        if self.reason == CANDIDATE:
            particles, slots = stream.particles_of(live), self.learner.marks["slot"]
            age = particles[(particles["weight"] * particles["owned"]).argmax()]["age"]
            return max(len(slots) - int((slots[-age:] > slots[-1] - age).sum()), 0)
        if not (length := live.alarms.length):
            return 0
        if length > LONGEST_ALARM:
            self._calm()
            return 0
        if self.observed >= live.alarms.calm_until:
            live.alarms.calm_until = self.observed + max(int(ALARM_GROWTH * length), 2)
            self.is_record = self.learner.schedule.note_alarm(length)
        return max(live.window.clock.size - self.learner.schedule.lead - length, 1)

    def _calm(self) -> None:
        self.learner.live.alarms.clear(self.observed)

    def _born(self, start: Structure) -> Structure | None:
        born, proposed = self.search.birth(start, self.onset) if self.onset else None, self.proposed
        if born is None and (is_one_stay(start.trial.path, proposed) or self.reason == CANDIDATE):
            born = self.search.candidate(start, proposed)
            if born is None and self.reason == CANDIDATE:
                self.learner.schedule.note_refusal()
        if born and (drifted := self._drifted(start, is_pressed=True)):
            return drifted
        state = int(start.trial.path[-1])
        if born is None and self.search.holds[state] == FREE:
            born = staircase.dealt(start, state, self.search.support)
        if born and born.states > start.states:  # No label for what the next search would merge.
            merged = self.search.merger(born, self.learner.references)
            born = None if merged and merged.is_new.sum() < born.is_new.sum() else born
        return born or fleet.calibrated(start, self.search.given)

    def _searched(self, start: Structure) -> Structure:
        learner, search, structure = self.learner, self.search, start
        schedule, observed = learner.schedule, self.observed
        if drifted := self._drifted(start):
            return drifted
        # Symbols have no autoregression, so only states can explain their misfit.
        search.cuts = MOST_CUTS if learner.live.space.family == CATEGORICAL else schedule.cuts
        suspects = _suspects(start.trial.smoothed, observed - schedule.divided)
        if suspects and schedule.is_division_due(observed, start.misfit):
            with_modes = schedule.are_modes_due(observed)
            for state in suspects:
                if structure.states == start.states:
                    structure = search.division(structure, state, with_modes) or structure
            schedule.plan_division(
                observed,
                structure.states,
                search.best_surplus,
                start.misfit,
                structure.states > start.states,
            )
        if structure.states > start.states and (drifted := self._drifted(start, is_pressed=True)):
            return drifted
        while 1 < structure.states <= start.states:
            if not (merged := search.merger(structure, learner.references)):
                break
            structure = merged
            # What has merged in error would swallow its neighbours, and new states have no retrial.
            if search.retried is None or structure.is_new.any():
                break
        return structure

    def _slid(self, start: Structure) -> Structure | None:
        """Searches can be far apart, so a state that may be sliding is checked at each fold."""
        persistence = start.trial.model.figures.persistence[start.trial.path[-1]]
        may_slide = self.learner.surplus() and persistence.min() > SLIDING
        return self._drifted(start) if may_slide else None

    def _drifted(self, structure: Structure, is_pressed: bool = False) -> Structure | None:
        """A state that has moved gets a new label.

        Its reference is renewed instead if a half-life asks for that, if all the states have moved
        together, or if most of its columns have stayed. `is_pressed` asks only whether they have
        moved together, by the little that is about to make a new state.
        """
        if sum(map(len, structure.rows.paths)) < 2 * SETTLED or structure.sizes.max() < 2 * SETTLED:
            return None
        references, path = self.learner.references(structure), structure.trial.path
        present = np.flatnonzero(np.bincount(path) >= LEAST_ROWS)
        drifts = np.array([references.drift(state) for state in present.tolist()])
        drifts /= PRESSED if is_pressed else 1.0
        if not len(present) or np.abs(drifts).max() < 1:
            return None
        most, column = np.unravel_index(np.abs(drifts).argmax(), drifts.shape)
        along = drifts[:, column] * np.sign(drifts[most, column])
        together = len(present) > 1 and along.min() > 0.5
        if is_pressed and not together:
            return None
        is_local = 2 * np.count_nonzero(np.abs(drifts[most]) > 0.5) < drifts.shape[1]
        if not (together or is_local or self.learner.settings.half_life):
            return self.search.departure(structure, references.latest(int(present[most])))
        for state in (present if together else present[[most]]).tolist():
            self.drifted[state] = references.level(state)
        return moves.rebased(
            structure, list(self.drifted), keeps_evidence=bool(self.learner.settings.half_life)
        )


def _suspects(smoothed: Floats, fresh: int) -> list[int]:
    if len(smoothed) == 1:
        return [0] if fresh > SUSPECT_SHARE * smoothed.shape[1] else []
    recent = smoothed[:, -max(fresh, 1) :].sum(axis=1)
    return list(np.flatnonzero(recent > SUSPECT_SHARE * smoothed.sum(axis=1)).tolist())
