"""EM for the standard HMM, from one start to the optimum above it.

A point on the way is the vector of expected statistics, from which the parameters follow. Every
third step leaps along the last two (SQUAREM; Varadhan and Roland, 2008), and is undone if it loses.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS, REAL, Densities, Moments
from sohmm.filters.limits import MAX_SYMBOLS
from sohmm.filters.portable.description import MAX_COEFFICIENT
from sohmm.filters.portable.moments import own_lags, residual_map
from sohmm.filters.tools import kernels, standard
from sohmm.filters.tools.budget import Budget, pass_work
from sohmm.filters.tools.series import Series

# A climb is given up when this many more rounds, at the pace of the last, would not catch up.
PATIENCE = 100
# Rounds of weighted least squares for correlated columns that each follow their own past.
REWEIGHTINGS = 4


class Statistics(NamedTuple):
    """Views of one point, with counts as shares of their totals."""

    first: Floats  # (K,) states that sequences start in
    moves: Floats  # (K, K)
    share: Floats  # (K,) of the rows that are present
    mean: Floats  # (K, D) of values and lags, (K, d) of counts, or symbol frequencies
    covariance: Floats  # (K, D, D) for real values


class Spread(NamedTuple):
    sd: Floats  # (K, d)
    correlation: Floats  # (K, d, d)


class Parameters(NamedTuple):
    initial: Floats
    transitions: Floats
    densities: Densities
    noise: Spread | None


@dataclass
class Summit:
    point: Floats
    log_likelihood: float
    """Without the series' constant."""
    converged: bool
    starts: int = 1


class Climber:
    def __init__(self, series: Series, states: int, budget: Budget) -> None:
        self.series, self.states, self.budget = series, states, budget
        self.work, self.passes, self.spent = pass_work(series, states), 0, 0.0
        family, size = series.space.family, len(series.rows.values)
        side, width = size * (family == REAL), MAX_SYMBOLS if family == CATEGORICAL else size
        self._shapes = [(states, *rest) for rest in [(), (states,), (), (width,), (side, side)]]
        self._ends = np.cumsum([math.prod(shape) for shape in self._shapes]).tolist()
        self._logs, self._filtered, self._smoothed = np.empty((3, states, len(series)))
        self._firsts, self._slots = np.flatnonzero(series.kind == 0), np.arange(states)
        self.outset = -math.inf
        """The log likelihood at which the latest climb began."""
        self.observations = int(series.present.sum())
        signed = np.zeros(self._ends[-1])
        self.view(signed).mean[:] = family == REAL
        self.view(signed).covariance[:] = 1 - np.eye(side)
        self._positive = signed == 0

    def spend(self, work: float) -> None:
        self.budget.spend(work)
        self.spent += work

    def passes_until(self, spent: float) -> float:
        return (spent - self.spent) / self.work

    def view(self, point: Floats) -> Statistics:
        parts = zip([0, *self._ends], self._ends, self._shapes, strict=False)
        return Statistics(*[point[start:end].reshape(shape) for start, end, shape in parts])

    def point_from(self, shares: Floats, moves: Floats, known: Densities | None = None) -> Floats:
        """From each row's share in each state. `known` densities fill in missing coordinates."""
        series, point = self.series, np.empty(self._ends[-1])
        new, rows = self.view(point), series.rows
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
        new.share[:] /= max(self.observations, 1)
        return point

    def parameters(self, point: Floats) -> Parameters:
        """The M-step."""
        at, space = self.view(point), self.series.space
        chain = _probabilities(at.first), _probabilities(at.moves)
        if space.family == REAL:
            return Parameters(*chain, *_regression(at, space.floor))
        if space.family == COUNTS:
            return Parameters(*chain, standard.discrete(at.mean + kernels.LEAST_MOVE), None)
        chances = np.zeros(at.mean.shape)
        used = space.symbols + (space.symbols == MAX_SYMBOLS - 1)
        chances[:, :used] = _probabilities(at.mean[:, :used])
        return Parameters(*chain, standard.discrete(chances), None)

    def step(self, point: Floats, frees_first: bool) -> tuple[float, Floats]:
        """Return the log likelihood at a point, and the point that EM moves to."""
        self.spend(self.work)
        self.passes += 1
        initial, transitions, densities, _ = self.parameters(point)
        matrices, pairs = np.empty((2, 2, self.states, self.states))
        matrices[0], matrices[1] = initial, transitions
        self.series.log_densities(densities, self._slots, True, self._logs)
        log_likelihood = kernels.smooth(
            self._logs,
            self.series.kind,
            matrices,
            self._filtered,
            self._smoothed,
            pairs,
            np.empty((2, self.states)),
        )
        onward = self.point_from(self._smoothed, pairs[1] * transitions, densities)
        if frees_first:
            onward[: self.states] = self._smoothed[:, self._firsts].mean(axis=1)
        return log_likelihood, onward

    def climb(
        self,
        point: Floats,
        frees_first: bool,
        tolerance: float,
        passes: float,
        goal: float = -math.inf,
        hope: float = math.inf,
    ) -> Summit:
        """Stop once a round gains less than `tolerance`, or `goal` is out of reach.

        It is so from the outset if it lies more than `hope` above.
        """
        last, reach = self.passes + passes, 4.0
        height, ahead = self.step(point, frees_first)
        self.outset = height
        if frees_first and len(self._firsts) == 1:
            # One sequence is likeliest if it starts in one state for certain, which EM only nears.
            gains = ahead[: self.states] / _probabilities(point[: self.states])
            ahead[: self.states] = self._slots == gains.argmax()
        while self.passes + 2 <= last and height + hope >= goal:
            plain_height, further = self.step(ahead, frees_first)
            if plain_height - height < 0.1 * tolerance:
                return Summit(ahead, plain_height, True)
            change, bend = ahead - point, further - 2 * ahead + point
            ratio = math.sqrt(np.square(change).sum() / (np.square(bend).sum() + 1e-300))
            stride = min(max(ratio, 1.0), reach)
            leap = point + 2 * stride * change + stride**2 * bend
            leap = np.where(self._positive, np.maximum(leap, 0.1 * further), leap)
            leap_height, beyond = self.step(leap, frees_first)
            before, has_leapt = height, leap_height >= plain_height
            if has_leapt:
                point, height, ahead = leap, leap_height, beyond
                reach = min(4 * reach, 1e3) if stride == reach else reach
            else:
                point, height, ahead, reach = ahead, plain_height, further, max(stride / 4, 1.0)
            if has_leapt and height - before < tolerance:
                return Summit(point, height, True)
            if PATIENCE * (height - before) < goal - height:
                break
        return Summit(point, height, False)


def _probabilities(counts: Floats) -> Floats:
    counts = counts + 1e-200
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True) + kernels.LEAST_MOVE)


def floored(covariance: Floats, floor: Floats) -> Spread:
    """(K, d, d) covariances, raised to the least variance of each column and made invertible."""
    sd = np.sqrt(np.maximum(covariance.diagonal(axis1=1, axis2=2), floor))
    if len(floor) == 1:
        return Spread(sd, np.ones(covariance.shape))
    correlation = (covariance + covariance.swapaxes(1, 2)) / (2 * sd[:, :, None] * sd[:, None, :])
    correlation = np.where(np.eye(len(floor)), 1.0, np.clip(correlation, -1, 1))
    return Spread(sd, standard.invertible(correlation))


def _regression(at: Statistics, floor: Floats) -> tuple[Densities, Spread]:
    """Each column on its own lags, by least squares weighted with the noise's precision."""
    (states, size), columns = at.mean.shape, len(floor)
    coefficients = np.zeros((states, columns, size // columns - 1))
    intercept, noise = at.mean, floored(at.covariance[:, :columns, :columns], floor)
    for _ in range(0 if size == columns else REWEIGHTINGS if columns > 1 else 1):
        lags = own_lags(columns, size // columns - 1).ravel()
        owner, joint = lags % columns, at.covariance[:, lags]
        weights = np.linalg.inv(noise.correlation) / noise.sd[:, :, None] / noise.sd[:, None, :]
        normal = weights[:, owner][:, :, owner] * joint[:, :, lags]
        # A lag that never varies, or repeats another, gets no more than its share.
        normal += np.eye(len(lags)) * (1e-12 * np.abs(normal) + 1e-100)
        pull = (weights[:, owner] * joint[:, :, :columns]).sum(axis=2, keepdims=True)
        coefficients = np.linalg.solve(normal, pull).reshape(coefficients.shape)
        np.clip(coefficients, -MAX_COEFFICIENT, MAX_COEFFICIENT, out=coefficients)
        residual = residual_map(coefficients)
        intercept = np.einsum("kjd,kd->kj", residual, at.mean)
        noise = floored(residual @ at.covariance @ residual.swapaxes(1, 2), floor)
    return standard.normal(intercept, coefficients, noise.sd, noise.correlation), noise
