"""Where the state will be. The filter itself, run on missing values, says so."""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.dynamics.semi_markov import age_bins
from sohmm.filters.emissions.layout import Densities, empty_densities
from sohmm.filters.inference import run
from sohmm.filters.inference.layout import RESULT, Live
from sohmm.filters.inference.owned import set_densities
from sohmm.filters.inference.step import CANDIDATE_LEAVING
from sohmm.filters.learning.model import copied
from sohmm.filters.learning.stream import particles_of

# The background's tails are made to absorb any spike, not to predict one.
FORECAST_BACKGROUND_DOF = 3.0


class Mix(NamedTuple):
    """The predictive mixtures of some steps, which share their J terms."""

    weights: Floats  # (steps, J)
    location: Floats  # (J, d)
    scale: Floats  # (J, d)
    dof: Floats  # (J,)
    ordinary: Floats  # (J,) 0 for the background, which the mean leaves out


def detached(live: Live) -> Live:
    """A filter that can run ahead without touching the stream."""
    plan = live.plan.copy()
    plan.learning = 0
    return live._replace(
        progress=live.progress.copy(),
        plan=plan,
        published=live.published.copy(),
        cloud=copied(live.cloud),
        probabilities=live.probabilities.copy(),
        window=live.window._replace(clock=live.window.clock.copy()),
    )


def blanks(live: Live, times: Floats) -> tuple[Floats, Floats, int, bool, Records, Floats]:
    """What a run on missing values takes. The last gets the chances of each state, and of none."""
    values = np.full((len(times), len(live.constant)), math.nan)
    chances = np.empty((len(times), len(live.probabilities)))
    return values, times, 0, False, np.empty(len(times), RESULT), chances


def owned(live: Live, index: Ints, own: Ints | int) -> tuple[Floats, Floats, Floats, Densities]:
    """The statistics of a state of each of some particles, and room for their densities."""
    cloud, where = live.cloud, (live.progress.side, index, own)
    densities = empty_densities(live.space.family, len(index), len(live.constant), 0)
    return cloud.count[where], cloud.mean[where], cloud.squares[where], densities


def outlook(live: Live, times: Floats, gap: float) -> tuple[Floats, list[Mix]]:
    mixture, particles, shared = live.mixture, particles_of(live), live.mixture.densities
    run.run(detached(live), *(arguments := blanks(live, times)))
    chances = arguments[-1]
    # The filter starts no candidate without a value, so the chance of an unseen state is added.
    elapsed = min(1.0, gap / live.plan.tick)
    lasting = (1 - CANDIDATE_LEAVING * elapsed) ** np.arange(len(times))
    unseen = np.cumsum(live.plan.birth * elapsed * lasting)
    chances *= 1 - unseen[:, None]

    index = np.flatnonzero(particles["owned"])
    count, mean, squares, own = owned(live, index, 0)
    set_densities(live, count, mean, squares, own)
    slots, owners = len(mixture.weight), np.concatenate([mixture.owner, mixture.owner])
    weights = np.empty((len(times), slots + len(index)))
    weights[:, : slots - 1] = chances[:, owners] * mixture.weight[:-1]
    weights[:, slots:] = (
        chances[:, -1:] * particles["weight"][index] / (particles["weight"][index].sum() + 1e-300)
    )
    weights[:, slots - 1] = unseen + mixture.weight[-1] * chances[:, :-1].sum(axis=1)
    dof, ordinary = np.concatenate([shared.dof, own.dof]), np.ones(weights.shape[1])
    dof[slots - 1], ordinary[slots - 1] = FORECAST_BACKGROUND_DOF, 0.0
    location, scale = (
        np.concatenate([shared.location, own.location]),
        np.concatenate([shared.scale, own.scale]),
    )
    return chances, [Mix(weights, location, scale, dof, ordinary)]


def spread_evenly(weights: Floats, count: int) -> np.ndarray:
    """Indices in proportion to the weights."""
    totals = np.cumsum(weights)
    return np.asarray(totals.searchsorted((np.arange(count) + 0.5) * (totals[-1] / count)))


def staying(live: Live, horizon: int, gap: float) -> Floats:
    """The chance of not having left the current state by each step."""
    particles, steps = particles_of(live), np.arange(horizon)
    states = particles["state"]
    elapsed, leaving = min(1.0, gap / live.plan.tick), live.rates.diagonal()
    once = np.exp(leaving * gap) if live.window.clock.continuous else 1 + leaving
    stays = np.append(once, 1 - CANDIDATE_LEAVING * elapsed)[states, None].repeat(horizon, axis=1)
    if live.hazards.shape[1] and len(live.rates) > 1:
        shared = particles["owned"] == 0
        bins = age_bins(particles["age"][shared, None] + steps)
        stays[shared] = 1 - live.hazards[states[shared, None], bins]
    stays *= 1 - live.plan.birth * elapsed
    return np.asarray(particles["weight"] @ np.cumprod(stays, axis=1))
