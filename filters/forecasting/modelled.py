"""What the model itself forecasts of a column, exactly or by simulation.

*Figures* are (steps, 2 + levels): the mean, the standard deviation, and then the quantiles.
"""

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import COUNTS
from sohmm.filters.engine.engine import Engine
from sohmm.filters.forecasting.outlook import Mix, spread_evenly
from sohmm.filters.forecasting.paths import NORMAL_GRID, PATHS, simulate_paths
from sohmm.filters.forecasting.quantiles import mixture_quantiles
from sohmm.filters.inference.layout import Records
from sohmm.filters.learning.stream import particles_of

MEAN, SD, QUANTILES = 0, 1, slice(2, None)
# Lags this many spreads from the current level are left out of a forecast.
REACH = 12.0
# Student's t has no variance at 2 degrees of freedom or fewer, so a term counts as having these.
LEAST_DOF = 2.5


def modelled(
    engine: Engine, mixes: list[Mix], column: int, levels: Floats, gains: Floats
) -> Floats:
    """Figures of the adjusted values. A count's noise depends on its season's (steps,) gains."""
    mixture, family = engine.live.mixture, engine.live.space.family
    if mixture.weight[len(mixture.owner) : -1].any():
        return _simulated(engine, mixes[0], column, levels, gains)
    if family != COUNTS or (gains == 1).all():
        return np.concatenate([_exact(family, mix, column, levels) for mix in mixes])
    by_step = [(mix, weights) for mix in mixes for weights in mix.weights]
    steps = (
        mix._replace(weights=weights[None], location=mix.location * gain)
        for (mix, weights), gain in zip(by_step, gains, strict=True)
    )
    return np.concatenate([_exact(family, step, column, levels) for step in steps]) / gains[:, None]


def summarised(samples: Floats, levels: Floats) -> Floats:
    """Figures of (steps, draws) samples, each in order."""
    draws = samples.shape[1]
    position = np.clip(levels * draws - 0.5, 0, draws - 1.001)
    below, between = position.astype(np.int64), position % 1
    quantiles = samples[:, below] + between * (samples[:, below + 1] - samples[:, below])
    return np.column_stack([samples.mean(axis=1), samples.std(axis=1), quantiles])


def _terms(mix: Mix, column: int) -> Floats:
    return np.array([mix.location[:, column], mix.scale[:, column], mix.dof])


def _exact(family: int, mix: Mix, column: int, levels: Floats) -> Floats:
    quantiles, ordinary = np.empty((len(mix.weights), len(levels))), mix.weights * mix.ordinary
    mixture_quantiles(family == COUNTS, mix.weights, _terms(mix, column), levels, quantiles)
    ordinary /= ordinary.sum(axis=1, keepdims=True)
    location, scale, dof = _terms(mix, column)
    mean = location[0] + ordinary @ (location - location[0])
    if family == COUNTS:
        within = location + scale * location**2
    else:
        within = scale**2 / (1 - 2 / np.maximum(dof, LEAST_DOF))
    variance = (ordinary * (within + (location - mean[:, None]) ** 2)).sum(axis=1)
    return np.column_stack([mean, np.sqrt(variance), quantiles])


def _simulated(engine: Engine, mix: Mix, column: int, levels: Floats, gains: Floats) -> Floats:
    live, model = engine.live, engine.model()
    particles, window = particles_of(live), live.window
    starts: Records = particles.copy()
    owners = starts["owned"] > 0
    starts["state"][owners] = len(live.mixture.weight) + np.arange(owners.sum())
    starts = starts.take(spread_evenly(particles["weight"], PATHS))
    lags, size = window.spans[-1], window.clock.size
    values = np.empty((lags + len(mix.weights), PATHS))
    past = window.adjusted[np.maximum(np.arange(size - lags, size), 0), column]
    state = live.probabilities[:-1].argmax()
    # A spike, or a value from another level, says nothing of where this state goes next.
    centre, reach = (
        model.figures.means[state, column],
        REACH * model.figures.spreads[state, column],
    )
    is_plain = np.abs(past - centre) < reach
    if not is_plain.all() and is_plain.any():
        past = np.interp(np.arange(lags), np.flatnonzero(is_plain), past[is_plain])
    values[:lags] = past[:, None]
    key = int(live.rules.seed ^ (window.clock.t << 20))
    simulate_paths(
        live, starts, _terms(mix, column), column, gains, NORMAL_GRID.copy(), key, values
    )
    future = values[lags:]
    future.sort(axis=1)
    return summarised(future, levels)
