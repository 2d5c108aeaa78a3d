"""A model as EM last left it, and what its states look like."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.lags import UNIT_ROOT
from sohmm.filters.emissions.layout import (
    CATEGORICAL,
    REAL,
    Mixture,
    Moments,
    empty_mixture,
    empty_moments,
)
from sohmm.filters.inference.partings import Partings, by_density
from sohmm.filters.learning.layout import Evidence
from sohmm.filters.learning.maximisation import PRIOR_TAIL
from sohmm.filters.numerics.compiled import kernel
from sohmm.filters.numerics.linear import total_of
from sohmm.filters.numerics.structs import struct

Arrays = TypeVar("Arrays", bound=tuple[Any, ...])


@struct
class Figures(NamedTuple):
    """What the K states look like."""

    sizes: Floats  # (K,) values that each rests on
    is_white: Flags  # (K,) whether it ignores its past
    means: Floats  # (K, d) in the window's units, or (K, symbols) probabilities
    spreads: Floats  # (K, d) standard deviations, which categories lack
    persistence: Floats  # (K, d) the sum of the autoregression's coefficients: 1 for a random walk


@dataclass
class Model:
    family: int
    mixture: Mixture
    rates: Floats
    past: Evidence
    """What the rows that have left the window said. Models may share it, so it is only replaced."""
    total: Evidence
    partings: Partings
    _figures: Figures | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.states = len(self.rates)

    def copy(self) -> "Model":
        return Model(
            self.family,
            copied(self.mixture),
            self.rates.copy(),
            copied(self.past),
            copied(self.total),
            self.partings,
        )

    def by_state(self, per_mode: Floats) -> Floats:
        """Sum an array over the modes of each state."""
        if len(per_mode) == self.states:
            return per_mode.copy()
        firsts = self.mixture.owner.searchsorted(np.arange(self.states))
        return np.add.reduceat(per_mode, firsts)

    @property
    def figures(self) -> Figures:
        """Not to be written to."""
        if self._figures is None:
            states, densities = self.states, self.mixture.densities
            self._figures = Figures(
                np.zeros(states),
                np.empty(states, bool),
                np.zeros((states, densities.location.shape[1])),
                np.zeros((states, densities.scale.shape[1])),
                np.zeros((states, densities.scale.shape[1])),
            )
            _set_figures(self.mixture, self.total.level, self.family, self._figures)
        return self._figures

    def note_refit(self) -> None:
        self._figures = None

    def mode_weights(self) -> Floats:
        """Each mode's chance given its state, outliers aside."""
        modes = len(self.mixture.owner)
        weights = self.mixture.weight[:modes] + self.mixture.weight[modes:-1]
        return weights / self.by_state(weights)[self.mixture.owner]

    def drifts(self, spans: Ints) -> Floats:
        """(K, d) slope a step of the states and columns that have a unit root, else NaN."""
        is_walk = self.figures.persistence > UNIT_ROOT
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
def _set_figures(mixture: Mixture, level: Moments, family: int, out: Figures) -> None:
    """Mix each state's modes."""
    owner, densities, weight, first = mixture.owner, mixture.densities, mixture.weight, 0
    for state in range(len(out.sizes)):
        end, whole, following = first, 0.0, 0.0
        while end < len(owner) and owner[end] == state:
            out.sizes[state] += level.count[end]
            whole += weight[end] + weight[len(owner) + end]
            end, following = end + 1, following + weight[len(owner) + end]
        out.is_white[state] = following == 0
        for mode in range(first, end):
            share = (weight[mode] + weight[len(owner) + mode]) / whole
            for j in range(out.means.shape[1]):
                out.means[state, j] += share * densities.location[mode, j]
        for j in range(out.spreads.shape[1] if family != CATEGORICAL else 0):
            variance = 0.0
            for mode in range(first, end):
                follower, location = len(owner) + mode, densities.location[mode, j]
                within = location + densities.scale[mode, j] * location**2
                if family == REAL:
                    within = level.scatter[mode, j, j] / max(level.weight[mode], 1e-9)
                    within /= 1 - 2 * mixture.tail[0]
                between = (location - out.means[state, j]) ** 2
                variance += (weight[mode] + weight[follower]) / whole * (within + between)
                pull = total_of(densities.coefficients[follower, j])
                out.persistence[state, j] += weight[follower] * pull / (following + 1e-300)
            out.spreads[state, j] = math.sqrt(variance)
        first = end


def empty_evidence(family: int, modes: int, states: int, columns: int, features: int) -> Evidence:
    level = empty_moments(family, modes, columns)
    lagged = empty_moments(REAL, modes, columns * (features + 1) if features else 0)
    return Evidence(level, lagged, np.zeros(modes), np.zeros(states), np.zeros((states, states)))


def empty_model(
    family: int, owner: Ints, columns: int, features: int, past: Evidence | None = None
) -> Model:
    states = int(owner[-1]) + 1 if len(owner) else 0
    mixture = empty_mixture(family, owner, columns, features)
    mixture.tail[0] = PRIOR_TAIL
    sizes = family, len(owner), states, columns, features
    past, total = past or empty_evidence(*sizes), empty_evidence(*sizes)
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
