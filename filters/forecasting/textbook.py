"""Where the state will be in textbook mode, whose particles go on learning as they run ahead."""

import math

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.forecasting.outlook import Mix, blanks, detached, owned, spread_evenly
from sohmm.filters.learning.stream import particles_of
from sohmm.filters.textbook.filter import Conjugate, run, set_densities

# Terms times quantiles times steps are thinned to about this many, and no step to fewer terms.
MOST_TERMS, FEWEST_TERMS = 200_000, 16


def outlook(own: Conjugate, horizon: int, quantiles: int) -> tuple[Floats, list[Mix]]:
    ahead, chances, mixes = own._replace(live=detached(own.live)), [], []
    most = max(MOST_TERMS // (horizon * (quantiles + 1)), FEWEST_TERMS)
    for _ in range(horizon):
        run(ahead, *(arguments := blanks(ahead.live, np.full(1, math.nan))))
        chances.append(arguments[-1])
        particles = particles_of(ahead.live)
        index, weights = np.arange(len(particles)), particles["weight"].copy()
        if len(index) > most:
            index, weights = spread_evenly(weights, most), np.full(most, 1 / most)
        count, mean, squares, each = owned(ahead.live, index, particles["state"][index])
        set_densities(ahead, count, mean, squares, each)
        mixes.append(Mix(weights[None], each.location, each.scale, each.dof, np.ones(len(index))))
    return np.concatenate(chances), mixes


def staying(own: Conjugate, horizon: int) -> Floats:
    """The chance of not having left the current state by each step."""
    (live, prior), particles, steps = own, particles_of(own.live), np.arange(horizon)
    states, favour = particles["state"], prior.concentration + prior.stickiness
    rows = live.cloud.moves[live.progress.side, np.arange(len(states)), states]
    rows = np.where(np.arange(rows.shape[1]) < particles["owned"][:, None], rows, 0.0)
    stayed = rows[np.arange(len(states)), states] + favour
    total = rows.sum(axis=1) + favour + (prior.states - 1) * prior.concentration
    stays = (stayed[:, None] + steps) / (total[:, None] + steps)
    return np.asarray(particles["weight"] @ np.cumprod(stays, axis=1))
