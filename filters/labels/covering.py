"""A label may cover several of the model's states, and is reported as their mixture.

Their densities are never pooled: one state that held two far levels would learn to follow its
past, and would then fit any level at all. Shapes use K for states and L for labels.
"""

from collections.abc import Sequence

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.dynamics.chain import step_matrix
from sohmm.filters.emissions.layout import CATEGORICAL, Space
from sohmm.filters.inference.layout import Live
from sohmm.filters.learning.model import Model

_LARGEST_LOG = 600.0


class Covering:
    def __init__(self, model: Model, labels: Sequence[int] | Ints) -> None:
        """`labels` has each state's. States whose label is 0 are left out."""
        self._model, labels = model, np.asarray(labels)
        self.labels: list[int] = sorted(set(labels.tolist()) - {0})
        self.members: Floats = (np.array(self.labels)[:, None] == labels) * 1.0
        """(L, K) 1 where the label covers the state."""
        sizes = self.members * (model.figures.sizes + 1e-9)
        self.weights: Floats = sizes / sizes.sum(axis=1, keepdims=True)
        """(L, K) each state's share of its label's evidence."""

    def means(self) -> Floats:
        return self.weights @ self._model.figures.means

    def spreads(self) -> Floats:
        between = (self._model.figures.means - self.members.T @ self.means()) ** 2
        return np.sqrt(self.weights @ (self._model.figures.spreads**2 + between))

    def moves(self, matrix: Floats) -> Floats:
        """(L, L) from (K, K) chances or rates."""
        return self.weights @ matrix @ self.members.T


def by_label(labels: Ints, chances: Floats) -> tuple[list[int], Floats]:
    """Sum the first axis of `chances` over the states of each label but 0."""
    distinct = sorted(set(labels.tolist()) - {0})
    sums = (np.array(distinct)[:, None] == labels) @ chances[: len(labels)]
    return distinct, np.minimum(sums, 1.0)


def moving_within(live: Live, horizon: int, gap: float) -> Floats:
    """The chance, by each step, of having left the current state but not its label."""
    chances, same = np.zeros(horizon), live.labels[:, None] == live.labels
    if np.count_nonzero(live.labels) == live.published.count:
        return chances
    once = step_matrix(live.rates, gap, bool(live.window.clock.continuous)) * same
    in_label = in_state = live.probabilities[:-1] * (live.labels > 0)
    for step in range(horizon):
        in_label, in_state = in_label @ once, in_state * once.diagonal()
        chances[step] = in_label.sum() - in_state.sum()
    return chances


def differences(
    model: Model,
    space: Space,
    state: int,
    least: Floats | None = None,
    log_unit: Floats | None = None,
) -> Floats:
    """(K,) from a state to each: the largest change in any column's level or spread.

    It is in multiples of `least`, or where that is not given, of the narrowest spread. A model of
    logarithms gives their `log_unit`, since `least` is a difference between the values themselves.
    """
    means = model.figures.means
    if space.family == CATEGORICAL:
        return np.asarray(1 - np.sqrt(means * means[state]).sum(axis=1))
    spreads = model.figures.spreads
    scale = spreads.min(axis=0) + np.sqrt(space.floor)
    if least is not None:
        scale = np.where(least > 0, least, scale)
        if log_unit is not None:
            low, mid, high = (
                np.exp(np.minimum((means + side * spreads) * log_unit, _LARGEST_LOG)) / log_unit
                for side in (-1, 0, 1)
            )
            means, spreads = np.where(least > 0, [mid, (high - low) / 2], [means, spreads])
    apart = np.maximum(np.abs(means - means[state]), np.abs(spreads - spreads[state]))
    return np.asarray((apart / scale).max(axis=1))
