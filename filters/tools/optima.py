"""Climbing from many starts, and counting those that differ only by labels as one optimum.

On a long series the starts climb a sample, and only the distinct optima go on to the whole.
"""

import math

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.portable.description import Description
from sohmm.filters.tools.alignment import is_relabelling
from sohmm.filters.tools.budget import Budget, guess_work, pass_work
from sohmm.filters.tools.climb import Climber, Summit
from sohmm.filters.tools.problem import Problem
from sohmm.filters.tools.starts import WIDTHS, Guesser, sample

# Nats that a round of EM must gain to go on: at the end, and before that.
FINE, COARSE = 1e-5, 1e-2
# Climbs that end within this many times their tolerance may be on the same optimum.
NEAR = 1000
# Passes a start: the fewest that a budget must cover, and the most on a sample and on the whole.
FEWEST_PASSES, SAMPLE_PASSES, MOST_PASSES = 40, 200, 2000
# Passes over a long series that a budget must cover, besides one for each start.
FEWEST_LAST_PASSES = 20
# On the whole series, a lesser optimum may gain this many times what the sample's best did.
HOPE = 20
FIRST_LOOK = 5  # passes
# Where a pass takes over a millisecond, a start that creeps this many nats behind is given up.
COSTLY_PASS, MARGIN = 1e6, 20.0
# Draws of a start that keeps ending with a state on too few values to have a variance.
DRAWS = 3


class Search:
    def __init__(self, problem: Problem, states: int, starts: int) -> None:
        self._problem, self.states, self._starts = problem, states, starts
        self._sample = sample(problem.series, problem.parameters(states))
        self._is_sampled = self._sample is not problem.series
        last_passes = (FEWEST_LAST_PASSES + starts) * self._is_sampled
        passes = FEWEST_PASSES * pass_work(self._sample, states)
        self._first_work = max(starts, len(WIDTHS)) * (passes + guess_work(self._sample, states))
        self.least_work = self._first_work + last_passes * pass_work(problem.series, states)
        self.cells = states * len(problem.series)

    def run(
        self, seed: int, budget: Budget, work: float, goal: float
    ) -> tuple[Climber, list[Summit]]:
        """Return the optima, best first, for at most `work`. Below `goal` they may be rough."""
        climber = Climber(self._sample, self.states, budget)
        summits = self._explore(climber, seed, work * self._first_work / self.least_work)
        if not self._is_sampled:
            return climber, summits
        work -= climber.spent
        whole, finished = Climber(self._problem.series, self.states, budget), []
        hope = math.inf
        for done, summit in enumerate(summits):
            spare = whole.passes_until(work) - (len(summits) - done)
            passes = min(1 + spare * (0.5 if done else 0.8), MOST_PASSES)
            finished.append(whole.climb(summit.point, True, self._fine, passes, goal, hope))
            if not done:
                hope = HOPE * (1 + finished[0].log_likelihood - whole.outset)
            finished[-1].starts, goal = summit.starts, max(goal, finished[-1].log_likelihood)
        return whole, self._distinct(whole, finished, self._fine)

    @property
    def _fine(self) -> float:
        """Passes over many rows cost more, and a hundred-millionth of a nat a row is nothing."""
        return FINE + 1e-8 * len(self._problem.series) * self._is_sampled

    def _explore(self, climber: Climber, seed: int, work: float) -> list[Summit]:
        guesser, summits, goal = Guesser(climber, seed), [], -math.inf
        most = SAMPLE_PASSES if self._is_sampled else MOST_PASSES
        for turn in range(self._starts):
            fair = min((work - climber.spent) / (self._starts - turn), most * climber.work)
            last = climber.spent + fair
            for draw in range(DRAWS):
                point = guesser.guess(turn, draw == 0 and turn % 3 != 2)
                if self._starts < len(WIDTHS) and turn == draw == 0:
                    point = _most_promising(climber, guesser, point)
                # Freed at once, the initial distribution would lock onto a guessed first state.
                summit = climber.climb(point, False, COARSE, 0.8 * climber.passes_until(last), goal)
                if not self._is_sampled:
                    passes = climber.passes_until(last)
                    summit = climber.climb(summit.point, True, self._fine, passes, goal)
                is_last = last - climber.spent < self._first_work / self._starts
                if is_last or not has_collapsed(climber, summit):
                    break
            summits.append(summit)
            if climber.work > COSTLY_PASS and not has_collapsed(climber, summit):
                goal = max(goal, summit.log_likelihood - MARGIN)
        return self._distinct(climber, summits, COARSE if self._is_sampled else self._fine)

    def _distinct(self, climber: Climber, summits: list[Summit], tolerance: float) -> list[Summit]:
        sound = [summit for summit in summits if not has_collapsed(climber, summit)] or summits
        kept: list[Summit] = []
        models: list[Description] = []
        for summit in sorted(sound, key=lambda summit: -summit.log_likelihood):
            model = self._problem.describe(climber, summit.point)
            for other, reference in zip(kept, models, strict=True):
                is_near = other.log_likelihood - summit.log_likelihood < NEAR * tolerance
                if is_near and is_relabelling(reference, model):
                    other.starts += summit.starts
                    break
            else:
                kept.append(summit)
                models.append(model)
        return kept


def _most_promising(climber: Climber, guesser: Guesser, point: Floats) -> Floats:
    """With too few starts to try every kind, the first is the best of them after a few passes."""
    points = [point, *(guesser.guess(turn, True) for turn in range(1, len(WIDTHS)))]
    summits = [climber.climb(point, False, COARSE, FIRST_LOOK) for point in points]
    return max(summits, key=lambda summit: summit.log_likelihood).point


def has_collapsed(climber: Climber, summit: Summit) -> bool:
    """Whether a normal state holds too few values to have a variance, which wins by a fluke."""
    fewest = float(np.min(climber.view(summit.point).share)) * climber.observations
    return climber.series.space.family == REAL and fewest < len(climber.series.rows.values) + 1.5
