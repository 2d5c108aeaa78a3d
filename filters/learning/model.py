"""A model as EM last left it, and what its states look like."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints, Records
from sohmm.filters.emissions.lags import UNIT_ROOT
from sohmm.filters.emissions.layout import (
    CATEGORICAL,
    REAL,
    Mixture,
    Moments,
    empty_mixture,
    empty_moments,
)
from sohmm.filters.inference.partings import by_density
from sohmm.filters.learning.layout import Evidence
from sohmm.filters.learning.maximisation import PRIOR_TAIL
from sohmm.filters.numerics.compiled import kernel

Arrays = TypeVar("Arrays", bound=tuple[Any, ...])


@dataclass
class Model:
    family: int
    mixture: Mixture
    rates: Floats
    past: Evidence
    """What the rows that have left the window said."""
    total: Evidence
    partings: Records

    @property
    def states(self) -> int:
        return len(self.rates)

    def copy(self) -> "Model":
        return Model(
            self.family,
            copied(self.mixture),
            self.rates.copy(),
            copied(self.past),
            copied(self.total),
            self.partings.copy(),
        )

    def by_state(self, per_mode: Floats) -> Floats:
        """Sum an array over the modes of each state."""
        if len(per_mode) == self.states:
            return per_mode.copy()
        firsts = self.mixture.owner.searchsorted(np.arange(self.states))
        return np.add.reduceat(per_mode, firsts)

    def is_white(self) -> Flags:
        """Whether each state ignores its past."""
        return np.equal(self.by_state(self.mixture.weight[len(self.mixture.owner) : -1]), 0)

    def mode_weights(self) -> Floats:
        """Each mode's chance given its state, outliers aside."""
        modes = len(self.mixture.owner)
        weights = self.mixture.weight[:modes] + self.mixture.weight[modes:-1]
        return weights / self.by_state(weights)[self.mixture.owner]

    def means(self) -> Floats:
        """(K, d) in the window's units, or (K, symbols) probabilities."""
        return np.asarray(self._moments(CATEGORICAL)[0])

    def spreads(self, family: int) -> Floats:
        """(K, d) standard deviations of each state's values."""
        return np.asarray(self._moments(family)[1])

    def _moments(self, family: int) -> Floats:
        moments = np.zeros((2, self.states, self.mixture.densities.location.shape[1]))
        _set_moments(self.mixture, self.total.level, family, moments)
        return moments

    def persistence(self) -> Floats:
        """(K, d) the sum of the autoregression's coefficients, which is 1 for a random walk."""
        modes = len(self.mixture.owner)
        follows = self.mixture.weight[modes:-1, None]
        sums = self.mixture.densities.coefficients[modes:-1].sum(axis=2)
        return self.by_state(follows * sums) / (self.by_state(follows) + 1e-300)

    def drifts(self, spans: Ints) -> Floats:
        """(K, d) slope a step of the states and columns that have a unit root, else NaN."""
        is_walk = self.persistence() > UNIT_ROOT
        columns = is_walk.shape[1]
        if not is_walk.any():
            return np.full(is_walk.shape, np.nan)
        means = self.total.lagged.mean
        steps = (means[:, :columns] - means[:, columns : 2 * columns]) / ((spans[1] + 1) / 2)
        return np.where(is_walk, self.by_state(self.mode_weights()[:, None] * steps), np.nan)

    def lag_features(self) -> int:
        """How many lag features any mode uses."""
        modes = len(self.mixture.owner)
        active = self.mixture.densities.coefficients[modes:-1][self.mixture.weight[modes:-1] > 0]
        return int(np.max(np.nonzero(active)[2], initial=-1)) + 1


@kernel
def _set_moments(mixture: Mixture, level: Moments, family: int, out: Floats) -> None:
    """Mix each state's modes. Categories have no spreads."""
    owner, densities, first = mixture.owner, mixture.densities, 0
    for state in range(out.shape[1]):
        end, whole = first, 0.0
        while end < len(owner) and owner[end] == state:
            end, whole = end + 1, whole + mixture.weight[end] + mixture.weight[len(owner) + end]
        for j in range(out.shape[2]):
            mean = variance = 0.0
            for mode in range(first, end):
                share = (mixture.weight[mode] + mixture.weight[len(owner) + mode]) / whole
                mean += share * densities.location[mode, j]
            for mode in range(first, end if family != CATEGORICAL else 0):
                share = (mixture.weight[mode] + mixture.weight[len(owner) + mode]) / whole
                location = densities.location[mode, j]
                within = location + densities.scale[mode, j] * location**2
                if family == REAL:
                    within = level.scatter[mode, j, j] / max(level.weight[mode], 1e-9)
                    within /= 1 - 2 * mixture.tail[0]
                variance += share * (within + (location - mean) ** 2)
            out[0, state, j], out[1, state, j] = mean, math.sqrt(variance)
        first = end


def empty_evidence(family: int, modes: int, states: int, columns: int, features: int) -> Evidence:
    level = empty_moments(family, modes, columns)
    lagged = empty_moments(REAL, modes, columns * (features + 1) if features else 0)
    return Evidence(level, lagged, np.zeros(modes), np.zeros(states), np.zeros((states, states)))


def empty_model(family: int, owner: Ints, columns: int, features: int) -> Model:
    states = int(owner[-1]) + 1 if len(owner) else 0
    mixture = empty_mixture(family, owner, columns, features)
    mixture.tail[0] = PRIOR_TAIL
    sizes = family, len(owner), states, columns, features
    past, total = empty_evidence(*sizes), empty_evidence(*sizes)
    return Model(family, mixture, np.zeros((states, states)), past, total, by_density(states))


def copied(arrays: Arrays) -> Arrays:
    """A deep copy of a named tuple of arrays."""
    return type(arrays)(*[copied(a) if isinstance(a, tuple) else a.copy() for a in arrays])


def discount(evidence: Evidence, owner: Ints, keep: Floats) -> None:
    """Scale each state's evidence by its entry in `keep`, in place."""
    by_mode = keep[owner]
    for moments in (evidence.level, evidence.lagged):
        moments.count[:] *= by_mode
        moments.weight[:] *= by_mode
        moments.scatter[:] *= by_mode[:, None, None]
    evidence.resets[:] *= by_mode
    evidence.outliers[:] *= keep
    evidence.moves[:] *= keep[:, None]
