"""The values of a forecast, as the user gets them: in their units, and within their bounds."""

import sys

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS
from sohmm.filters.engine.engine import Engine
from sohmm.filters.forecasting.blend import blended
from sohmm.filters.forecasting.coming import Coming
from sohmm.filters.forecasting.modelled import MEAN, QUANTILES, SD
from sohmm.filters.forecasting.outlook import Mix
from sohmm.filters.forms.inputs import symbol_probabilities
from sohmm.filters.forms.results import ForecastStep

# Ends of common scales. One is a ceiling if the values have long come this near, as a share of
# their range, and have never passed it.
FULL_SCALES, PRESSED, LEAST_ROWS = (0.0, 1.0, 100.0), 0.05, 100


def add_values(
    engine: Engine, steps: list[ForecastStep], mixes: list[Mix], levels: list[float], coming: Coming
) -> None:
    live, window, gauge = engine.live, engine.live.window, engine.learner.gauge
    if live.space.family == CATEGORICAL:
        for ahead, row in zip(steps, mixes[0].weights @ mixes[0].location, strict=True):
            ahead.probabilities = symbol_probabilities(row, engine.form)
        return
    columns = [
        blended(engine, mixes, column, np.array(levels), coming.effects[:, column])
        for column in range(len(window.unit))
    ]
    seen, figures = window.values[: engine.clock.size], np.stack(columns, axis=2)
    if live.space.family == COUNTS:
        figures[:, QUANTILES] = figures[:, QUANTILES].round()
    low, high = _bounds(engine, seen)
    with np.errstate(over="ignore"):
        figures *= window.unit
        spread = np.minimum(figures[:, SD], high / 2 - low / 2)
        figures = np.minimum(np.maximum(figures, low), high)
        for column in np.flatnonzero(gauge.is_rounded()).tolist():
            reach = 0.55 * gauge.fine_change[column] * window.unit[column]
            quantiles = figures[:, QUANTILES, column]
            quantiles[:] = _snapped(quantiles, seen[:, column], reach)
        if engine.transform.kind == "log":  # Half of the span from one below to one above.
            above, below = (engine.transform.undo(figures[:, MEAN] + x) for x in (spread, -spread))
            spread = above / 2 - below / 2
    figures = engine.transform.widened(engine.transform.undo(figures), coming.inputs[:, None])
    figures[:, SD] = engine.transform.widened(spread, np.zeros_like(coming.inputs))
    for ahead, (mean, sd, *values) in zip(
        steps, (figures if figures.shape[2] > 1 else figures[:, :, 0]).tolist(), strict=True
    ):
        ahead.mean, ahead.sd, ahead.quantiles = mean, sd, dict(zip(levels, values, strict=True))


def _bounds(engine: Engine, seen: Floats) -> tuple[Floats, Floats]:
    """The floor and the ceiling that each column has always kept."""
    gauge, settings, largest = engine.learner.gauge, engine.settings, sys.float_info.max
    low, high = gauge.bounds(settings)
    if engine.live.space.family == COUNTS:
        return np.zeros_like(low), high
    # The gauge has not measured the rows since the last review.
    least = np.fmin(gauge.low, np.fmin.reduce(seen, initial=largest))
    most = np.fmax(gauge.high, np.fmax.reduce(seen, initial=-largest))
    low, high = np.where(least < low, -largest, low), np.where(most > high, largest, high)
    is_own = not (settings.textbook or settings.initial_model or settings.transform == "log")
    if len(seen) >= LEAST_ROWS and is_own:
        low = np.where(least >= 0, np.maximum(low, 0.0), low)
        earlier = np.fmax.reduce(seen[: len(seen) // 2])
        for end in FULL_SCALES:
            is_kept = (most <= end) & (least < most) & (earlier >= end - PRESSED * (end - least))
            high = np.where(is_kept, np.minimum(high, end), high)
    return low, high


def _snapped(quantiles: Floats, seen: Floats, reach: float) -> Floats:
    """A quantile of rounded values is one of them: the nearest seen, if within half a step."""
    seen = np.sort(seen[~np.isnan(seen)])
    if not len(seen):
        return quantiles
    nearest = seen[np.searchsorted(seen[:-1] / 2 + seen[1:] / 2, quantiles)]
    return np.where(np.abs(nearest / 2 - quantiles / 2) <= reach / 2, nearest, quantiles)
