"""EM from many starts, counting those that end alike but for their labels as one optimum.

On a long series the starts run on a sample, and only the distinct optima go on to the whole.
"""

import math

from sohmm.filters.portable.description import Description
from sohmm.filters.tools.alignment import is_relabelling
from sohmm.filters.tools.budget import Budget, guess_work, pass_work
from sohmm.filters.tools.em import BaumWelch, Run
from sohmm.filters.tools.series import Series
from sohmm.filters.tools.standard import free_parameters
from sohmm.filters.tools.starts import WIDTHS, Guesser, sample

# Nats that a round of EM must gain to go on: at the end, and before that.
FINE, COARSE = 1e-5, 1e-2
# Runs that end within this many times their tolerance may be on the same optimum.
NEAR = 1000
# Passes a start: the fewest that a budget must cover, and the most on a sample and on the whole.
FEWEST_PASSES, SAMPLE_PASSES, MOST_PASSES = 40, 200, 2000
# Passes over a long series that a budget must cover, besides one for each start.
FEWEST_LAST_PASSES = 20
# On the whole series, a lesser optimum may gain this many times what the sample's best did.
CATCH_UP = 20
# With too few starts to try every kind, the first is the best of them after this many passes.
FIRST_LOOK = 5
# Where a pass takes over a millisecond, a start that creeps this many nats behind is given up.
COSTLY_PASS, MARGIN = 1e6, 20.0
# Draws of a start that keeps ending with a state on too few values to have a variance.
DRAWS = 3


class Search:
    def __init__(self, series: Series, states: int, starts: int) -> None:
        self._series, self.states, self._starts = series, states, starts
        self._sample = sample(series, free_parameters(series, states))
        self._is_sampled = self._sample is not series
        # Passes over many rows cost more, and a hundred-millionth of a nat a row is nothing.
        self._tolerance = FINE + 1e-8 * len(series) * self._is_sampled
        last_passes = (FEWEST_LAST_PASSES + starts) * self._is_sampled
        passes = FEWEST_PASSES * pass_work(self._sample, states)
        self._first_work = max(starts, len(WIDTHS)) * (passes + guess_work(self._sample, states))
        self.least_work = self._first_work + last_passes * pass_work(series, states)
        self.cells = states * len(series)

    def run(
        self, seed: int, budget: Budget, work: float, goal: float
    ) -> tuple[BaumWelch, list[Run]]:
        """Return the optima, best first, for at most `work`. Below `goal` they may be rough."""
        em = BaumWelch(self._sample, self.states, budget)
        runs = self._explore(em, seed, work * self._first_work / self.least_work)
        if not self._is_sampled:
            return em, _distinct(em, runs, self._tolerance)
        runs, work = _distinct(em, runs, COARSE), work - em.spent
        em, most_gain = BaumWelch(self._series, self.states, budget), math.inf
        for done, rough in enumerate(runs):
            spare = em.passes_until(work) - (len(runs) - done)
            passes = min(1 + spare * (0.5 if done else 0.8), MOST_PASSES)
            runs[done] = em.run(rough.point, True, self._tolerance, passes, goal, most_gain)
            runs[done].starts, goal = rough.starts, max(goal, runs[done].log_likelihood)
            most_gain = CATCH_UP * (1 + runs[0].log_likelihood - runs[0].began_at)
        return em, _distinct(em, runs, self._tolerance)

    def _explore(self, em: BaumWelch, seed: int, work: float) -> list[Run]:
        guesser, runs, goal = Guesser(em, seed), [], -math.inf
        most = SAMPLE_PASSES if self._is_sampled else MOST_PASSES
        for turn in range(self._starts):
            last = em.spent + min((work - em.spent) / (self._starts - turn), most * em.pass_work)
            for draw in range(DRAWS):
                point = guesser.guess(turn, draw == 0 and turn % 3 != 2)
                if self._starts < len(WIDTHS) and turn == draw == 0:
                    points = [point, *(guesser.guess(kind, True) for kind in range(1, len(WIDTHS)))]
                    looks = [em.run(point, False, COARSE, FIRST_LOOK) for point in points]
                    point = max(looks, key=lambda look: look.log_likelihood).point
                # Freed at once, the initial distribution would lock onto a guessed first state.
                run = em.run(point, False, COARSE, 0.8 * em.passes_until(last), goal)
                if not self._is_sampled:
                    run = em.run(run.point, True, self._tolerance, em.passes_until(last), goal)
                if last - em.spent < self._first_work / self._starts or not em.has_collapsed(run):
                    break
            runs.append(run)
            if em.pass_work > COSTLY_PASS and not em.has_collapsed(run):
                goal = max(goal, run.log_likelihood - MARGIN)
        return runs


def _distinct(em: BaumWelch, runs: list[Run], tolerance: float) -> list[Run]:
    sound = [run for run in runs if not em.has_collapsed(run)] or runs
    kept: list[tuple[Run, Description]] = []
    for run in sorted(sound, key=lambda run: -run.log_likelihood):
        model = em.describe(run)
        for better, reference in kept:
            is_near = better.log_likelihood - run.log_likelihood < NEAR * tolerance
            if is_near and is_relabelling(reference, model):
                better.starts += run.starts
                break
        else:
            kept.append((run, model))
    return [run for run, _ in kept]
