"""Reading textbook mode's particles as one model, for hindsight and descriptions."""

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.learning.model import Model, empty_model
from sohmm.filters.learning.stream import particles_of
from sohmm.filters.textbook.filter import Conjugate, set_densities


def summary(own: Conjugate, states: int) -> Model:
    """The first `states` states, each averaged over the particles that have seen it."""
    live, prior = own
    particles, cloud, side = particles_of(live), live.cloud, live.progress.side
    seen = particles["owned"][:, None] > np.arange(states)
    weights = particles["weight"][:, None] * seen + 1e-300
    weights /= weights.sum(axis=0)

    def averaged(array: Floats, known: np.ndarray) -> Floats:
        kept = np.where(known, array[side, : len(particles), :states, :states], 0.0)
        return np.ascontiguousarray(np.einsum("ik,ikj->kj", weights, kept))

    count = averaged(cloud.count[..., None], seen[:, :, None])[:, 0].copy()
    mean, squares = (averaged(array, seen[:, :, None]) for array in (cloud.mean, cloud.squares))
    moves = averaged(cloud.moves, seen[:, :, None] & seen[:, None, :])

    model = empty_model(live.space.family, np.arange(states), 1, 0)
    densities, level = model.mixture.densities, model.total.level
    set_densities(own, count, mean, squares, densities)
    model.mixture.weight[:states], model.mixture.tail[0] = 1.0, 0.0
    level.count[:] = level.weight[:] = np.maximum(count, 1e-3)
    level.mean[:] = densities.location[:states]
    if live.space.family == REAL:
        level.scatter[:, 0, 0] = level.weight * densities.scale[:states, 0] ** 2
    moves += prior.concentration + prior.stickiness * np.eye(states)
    model.rates[:] = moves / moves.sum(axis=1, keepdims=True) - np.eye(states)
    return model
