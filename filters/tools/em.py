"""Baum-Welch for the standard HMM, from one start to a local optimum.

A *point* is one flat vector of expected statistics, from which the parameters follow. Every third
step extrapolates the last two (SQUAREM; Varadhan and Roland, 2008), and is undone if it loses.
"""

import math
from dataclasses import dataclass

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import COUNTS, REAL, Densities, Moments, location_width
from sohmm.filters.portable.description import Description
from sohmm.filters.tools import kernels, standard
from sohmm.filters.tools.budget import Budget, pass_work
from sohmm.filters.tools.series import Series
from sohmm.filters.tools.standard import Statistics, probabilities

# A run is given up when this many more rounds, at the pace of the last, would not catch up.
PATIENCE = 100


@dataclass
class Run:
    """Where EM ended."""

    point: Floats
    log_likelihood: float
    """Without the series' constant, as is the next."""
    began_at: float
    converged: bool
    starts: int = 1


class BaumWelch:
    def __init__(self, series: Series, states: int, budget: Budget) -> None:
        self.series, self.states, self._budget = series, states, budget
        self.pass_work, self.spent = pass_work(series, states), 0.0
        family, size = series.space.family, len(series.rows.values)
        side, width = size * (family == REAL), location_width(family, size)
        self._shapes = [(states, *rest) for rest in [(), (states,), (), (width,), (side, side)]]
        self._ends = np.cumsum([math.prod(shape) for shape in self._shapes]).tolist()
        self._logs, self._filtered, self._smoothed = np.empty((3, states, len(series)))
        self._firsts = np.flatnonzero(series.kind == 0)
        self._may_be_negative = np.zeros(self._ends[-1])
        self._view(self._may_be_negative).mean[:] = family == REAL
        self._view(self._may_be_negative).covariance[:] = 1 - np.eye(side)

    def spend(self, work: float) -> None:
        self._budget.spend(work)
        self.spent += work

    def passes_until(self, spent: float) -> float:
        return (spent - self.spent) / self.pass_work

    def describe(self, run: Run) -> Description:
        return standard.describe(self._view(run.point), self.series)

    def has_collapsed(self, run: Run) -> bool:
        """Whether a normal state holds too few values to have a variance, and wins by a fluke."""
        fewest = float(np.min(self._view(run.point).share)) * self.series.observations
        return self.series.space.family == REAL and fewest < len(self.series.rows.values) + 1.5

    def _view(self, point: Floats) -> Statistics:
        parts = zip([0, *self._ends], self._ends, self._shapes, strict=False)
        return Statistics(*[point[start:end].reshape(shape) for start, end, shape in parts])

    def point_from(self, shares: Floats, moves: Floats, known: Densities | None = None) -> Floats:
        """From each row's share in each state. `known` densities fill in missing coordinates."""
        series, point = self.series, np.empty(self._ends[-1])
        new, rows = self._view(point), series.rows
        new.first[:], new.moves[:] = 1 / self.states, moves / len(series)
        if series.space.family == COUNTS:
            observed = ~rows.missing.T
            exposure = np.einsum("kt,jt->kj", shares, observed) + 1e-300
            new.mean[:] = np.einsum("kt,jt->kj", shares, rows.values * observed) / exposure
            new.share[:] = np.einsum("kt,t->k", shares, series.present)
        else:
            densities = known or standard.discrete(new.mean)
            moments = Moments(new.share, np.empty(self.states), new.mean, new.covariance)
            kernels.gather(
                series.space,
                densities,
                known is not None,
                rows,
                series.present,
                shares,
                series.scratch,
                series.lines,
                moments,
            )
        new.share[:] /= max(series.observations, 1)
        return point

    def _step(self, point: Floats, frees_first: bool) -> tuple[float, Floats]:
        """Return the log likelihood at a point, and the point that EM moves to."""
        self.spend(self.pass_work)
        expected, work = self._view(point), np.empty((2, self.states))
        densities = standard.estimate(expected, self.series.space)
        matrices, pairs = np.empty((2, 2, self.states, self.states))
        matrices[0], matrices[1] = probabilities(expected.first), probabilities(expected.moves)
        self.series.log_densities(densities, 0, True, self._logs)
        log_likelihood = kernels.smooth(
            self._logs, self.series.kind, matrices, self._filtered, self._smoothed, pairs, work
        )
        onward = self.point_from(self._smoothed, pairs[1] * matrices[1], densities)
        if frees_first:
            onward[: self.states] = self._smoothed[:, self._firsts].mean(axis=1)
        return log_likelihood, onward

    def run(
        self,
        point: Floats,
        frees_first: bool,
        tolerance: float,
        passes: float,
        goal: float = -math.inf,
        most_gain: float = math.inf,
    ) -> Run:
        """Stop once a round gains less than `tolerance`, or `goal` is out of reach.

        The initial distribution stays uniform unless `frees_first`.
        """
        current, once = self._step(point, frees_first)
        began_at, longest = current, 4.0
        if frees_first and len(self._firsts) == 1:
            # One sequence is likeliest if it starts in one state for certain, which EM only nears.
            gains = once[: self.states] / probabilities(point[: self.states])
            once[: self.states] = np.arange(self.states) == gains.argmax()
        for _ in range(int((passes - 1) / 2) if current + most_gain >= goal else 0):
            plain, twice = self._step(once, frees_first)
            if plain - current < 0.1 * tolerance:
                return Run(once, plain, began_at, True)
            change, bend = once - point, twice - 2 * once + point
            ratio = math.sqrt(np.square(change).sum() / (np.square(bend).sum() + 1e-300))
            stride = min(max(ratio, 1.0), longest)
            leap = point + 2 * stride * change + stride**2 * bend
            leap = np.where(self._may_be_negative, leap, np.maximum(leap, 0.1 * twice))
            extrapolated, beyond = self._step(leap, frees_first)
            before, has_leapt = current, extrapolated >= plain
            if has_leapt:
                point, current, once = leap, extrapolated, beyond
                longest = min(4 * longest, 1e3) if stride == longest else longest
            else:
                point, current, once, longest = once, plain, twice, max(stride / 4, 1.0)
            if has_leapt and current - before < tolerance:
                return Run(point, current, began_at, True)
            if PATIENCE * (current - before) < goal - current:
                break
        return Run(point, current, began_at, False)
