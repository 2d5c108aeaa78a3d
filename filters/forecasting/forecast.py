"""Forecasts of values: means and quantiles of the mixtures that the outlook gives."""

import math
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np

from sohmm.filters import limits
from sohmm.filters.arrays import Floats
from sohmm.filters.baseline.cycle import usual_spacing
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS
from sohmm.filters.engine.engine import Engine
from sohmm.filters.errors import InputError, NotEnoughDataError
from sohmm.filters.forecasting.coming import Coming, what_is_coming
from sohmm.filters.forecasting.outlook import Mix, outlook, spread_evenly, staying, textbook_outlook
from sohmm.filters.forecasting.paths import NORMAL_GRID, PATHS, simulate_paths
from sohmm.filters.forecasting.quantiles import mixture_quantiles
from sohmm.filters.forms import checks
from sohmm.filters.forms.inputs import symbol_probabilities
from sohmm.filters.forms.results import Forecast, ForecastStep
from sohmm.filters.inference.effects import put_back
from sohmm.filters.inference.layout import Records
from sohmm.filters.labels.covering import by_label, moving_within
from sohmm.filters.learning.learner import WARM_UP
from sohmm.filters.learning.stream import particles_of

# In textbook mode, terms times quantiles times steps are thinned to about this many.
MOST_TERMS = 200_000
# Lags this many spreads from the current level are left out of a forecast.
REACH = 12.0


def forecast(
    engine: Engine,
    horizon: int,
    quantiles: Sequence[float],
    step: float | None,
    inputs: Mapping[str, Any] | None,
) -> Forecast:
    horizon = checks.whole_number("horizon", horizon, 1, limits.MAX_HORIZON)
    if not isinstance(quantiles, Sized) or len(quantiles) > limits.MAX_QUANTILES:
        raise InputError(f"quantiles must be a list of at most {limits.MAX_QUANTILES} levels")
    levels = [checks.number("each quantile", level, 1e-6, 1 - 1e-6) for level in quantiles]
    live, clock = engine.live, engine.clock
    if step is not None and not clock["continuous"]:
        raise InputError("step applies only to continuous dynamics")
    if engine.status["warming"] or not engine.registry.labels:
        needed = "a value" if engine.settings.textbook else f"{WARM_UP} values that are not missing"
        raise NotEnoughDataError(f"not enough data: a forecast needs {needed}")
    gap = 1.0
    if clock["continuous"]:
        gap = checks.number(
            "step", engine.status["tick"] if step is None else step, 1e-9, limits.MAX_SECONDS
        )
    spacing = gap if clock["continuous"] else engine.settings.interval
    spacing = spacing or usual_spacing(live.window.marks["time"][: clock["size"]])
    times = clock["time"] + spacing * np.arange(1, horizon + 1)
    coming = what_is_coming(engine, times, inputs)

    if engine.settings.textbook:
        chances, mixes = textbook_outlook(
            live, horizon, MOST_TERMS // (horizon * (len(levels) + 1))
        )
    else:
        chances, mixes = outlook(live, times, gap)
    labels, named = by_label(live.labels, chances.T)
    named, within = named.T, moving_within(live, horizon, gap)
    new = np.clip(1 - named.sum(axis=1), 0, 1)
    switched = np.clip(1 - staying(live, horizon, gap) - within, 0, 1)
    steps = [
        ForecastStep(h + 1, None, None, dict(zip(labels, row, strict=True)), unseen, switch)
        for h, (row, unseen, switch) in enumerate(
            zip(named.tolist(), new.tolist(), switched.tolist(), strict=True)
        )
    ]
    _add_values(engine, steps, mixes, levels, coming)
    for ahead, time in zip(steps, times.tolist(), strict=True):
        ahead.time = None if math.isnan(time) else time
    return Forecast(engine.t, steps)


def _add_values(
    engine: Engine, steps: list[ForecastStep], mixes: list[Mix], levels: list[float], coming: Coming
) -> None:
    live, window = engine.live, engine.live.window
    if live.space.family == CATEGORICAL:
        for ahead, row in zip(steps, mixes[0].weights @ mixes[0].location, strict=True):
            ahead.probabilities = symbol_probabilities(row, engine.form)
        return
    columns, modes = len(window.unit), len(live.mixture.owner)
    figures = np.empty((len(steps), 1 + len(levels), columns))  # the mean, then the quantiles
    follows = live.mixture.weight[modes:-1].any()
    for column in range(columns):
        if follows:
            figures[:, :, column] = _simulated(engine, mixes[0], column, np.array(levels))
        else:
            parts = [_exact(live.space.family, mix, column, np.array(levels)) for mix in mixes]
            figures[:, :, column] = np.concatenate(parts)
    figures = put_back(figures, coming.effects[:, None], window.scale.T)
    if live.space.family == COUNTS:
        figures[:, 1:] = figures[:, 1:].round()
    low, high = engine.learner.gauge.bounds(engine.settings)
    with np.errstate(over="ignore"):
        figures = np.minimum(np.maximum(figures * window.unit, low), high)
    gauge = engine.learner.gauge
    for column in np.flatnonzero(gauge.is_rounded()).tolist():
        seen = window.values[: engine.clock["size"], column]
        reach = 0.55 * gauge.fine_change[column] * window.unit[column]
        figures[:, 1:, column] = _snapped(figures[:, 1:, column], seen, reach)
    figures = engine.transform.widened(engine.transform.undo(figures), coming.inputs[:, None])
    for ahead, (mean, *values) in zip(
        steps, (figures if figures.shape[2] > 1 else figures[:, :, 0]).tolist(), strict=True
    ):
        ahead.mean, ahead.quantiles = mean, dict(zip(levels, values, strict=True))


def _snapped(quantiles: Floats, seen: Floats, reach: float) -> Floats:
    """A quantile of rounded values is one of them: the nearest seen, if within half a step."""
    seen = np.sort(seen[~np.isnan(seen)])
    if not len(seen):
        return quantiles
    nearest = seen[np.searchsorted(seen[:-1] / 2 + seen[1:] / 2, quantiles)]
    return np.where(np.abs(nearest / 2 - quantiles / 2) <= reach / 2, nearest, quantiles)


def _terms(mix: Mix, column: int) -> Floats:
    return np.array([mix.location[:, column], mix.scale[:, column], mix.dof])


def _exact(family: int, mix: Mix, column: int, levels: Floats) -> Floats:
    quantiles, ordinary = np.empty((len(mix.weights), len(levels))), mix.weights * mix.ordinary
    mixture_quantiles(family == COUNTS, mix.weights, _terms(mix, column), levels, quantiles)
    origin = mix.location[0, column]
    mean = origin + ordinary @ (mix.location[:, column] - origin) / ordinary.sum(axis=1)
    return np.column_stack([mean, quantiles])


def _simulated(engine: Engine, mix: Mix, column: int, levels: Floats) -> Floats:
    live, model = engine.live, engine.model()
    particles, window = particles_of(live), live.window
    starts: Records = particles.copy()
    owners = starts["owned"] > 0
    starts["state"][owners] = len(live.mixture.weight) + np.arange(owners.sum())
    starts = starts.take(spread_evenly(particles["weight"], PATHS))
    lags, size = window.spans[-1], window.clock["size"][0]
    values = np.empty((lags + len(mix.weights), PATHS))
    past = window.adjusted[np.maximum(np.arange(size - lags, size), 0), column]
    state = live.probabilities[:-1].argmax()
    # A spike, or a value from another level, says nothing of where this state goes next.
    centre, reach = (
        model.means()[state, column],
        REACH * model.spreads(live.space.family)[state, column],
    )
    is_plain = np.abs(past - centre) < reach
    if not is_plain.all() and is_plain.any():
        past = np.interp(np.arange(lags), np.flatnonzero(is_plain), past[is_plain])
    values[:lags] = past[:, None]
    key = int(live.rules["seed"][0] ^ (window.clock["t"][0] << 20))
    simulate_paths(live, starts, _terms(mix, column), column, NORMAL_GRID.copy(), key, values)
    future = values[lags:]
    future.sort(axis=1)
    position = np.clip(levels * PATHS - 0.5, 0, PATHS - 1.001)
    below, between = position.astype(np.int64), position % 1
    quantiles = future[:, below] + between * (future[:, below + 1] - future[:, below])
    return np.column_stack([future.mean(axis=1), quantiles])
