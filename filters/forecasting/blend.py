"""A column's forecast: the model's, moved toward the analogues' as far as the model misfits.

Where the states leave only noise behind, as in a true HMM, the model is best and stands alone.
Figures are averaged level by level, which keeps quantiles in order and intervals sharp.
"""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.engine.engine import Engine
from sohmm.filters.forecasting.analogues import LAGS, Past, stages
from sohmm.filters.forecasting.modelled import MEAN, SD, modelled, summarised
from sohmm.filters.forecasting.outlook import Mix
from sohmm.filters.inference.effects import combined, gain, put_back
from sohmm.filters.inference.window import Window

# Analogues need this many rows, with the column present in this share of the steps that they span.
LEAST_ROWS, LEAST_PRESENT = 128, 0.5
# Their weight rises to the most as the worst sign of misfit goes between these standard errors.
MOST_WEIGHT, CHANCE, PLAIN = 0.75, 3.0, 4.5
# They count half in a state of which the window has this many rows.
FEW_ROWS = 32
# They are too few for rarer levels than this, beyond which the tails have the model's shape.
RAREST = 0.02
# Errors beyond this many spreads count as this in a sign of misfit.
CLIP = 3.0
# Seasons are left out if that brings the error at these steps below this share.
TRIAL_STEPS, BETTER = range(1, 11, 9), 0.9


class Rival(NamedTuple):
    """The past that analogues are drawn from, and the weight that they get."""

    past: Past
    weight: float
    is_adjusted: bool
    missed: int
    """Steps since the column last had a value."""


def blended(
    engine: Engine, mixes: list[Mix], column: int, levels: Floats, effects: Floats
) -> Floats:
    """Figures in the window's unit, with the (steps,) known effects put back."""
    rival, scale = _rival(engine, column), engine.live.window.scale[column]
    gains = gain(effects, scale)
    if rival is None:
        return _put_back(modelled(engine, mixes, column, levels, gains), effects, scale)
    inner = levels.clip(RAREST, 1 - RAREST)
    asked, where = np.unique(np.concatenate([levels, inner]), return_inverse=True)
    figures = _put_back(modelled(engine, mixes, column, asked, gains), effects, scale)
    own, anchors = (figures[:, [MEAN, SD, *(2 + half)]] for half in where.reshape(2, -1))
    past, weight, is_adjusted, missed = rival
    reach = len(past.values) // 4
    for steps in stages(range(missed + 1, min(missed + len(own), reach) + 1)):
        sample, ahead = past.sample(steps, past.predictions(steps)), np.array(steps) - missed - 1
        # One wild outcome would otherwise be all of the mean.
        sample = sample.clip(sample[:, [1]], sample[:, [-2]])
        theirs = _put_back(summarised(sample, inner), effects[ahead] * is_adjusted, scale)
        fading = np.minimum(2 - 2 * np.array(steps) / reach, 1.0)
        own[ahead] += weight * fading[:, None] * (theirs - anchors[ahead])
    return own


def _put_back(figures: Floats, effects: Floats, scale: Floats) -> Floats:
    restored: Floats = put_back(figures, effects[:, None], scale)
    restored[:, SD] = figures[:, SD] * gain(effects, scale)
    return restored


def _rival(engine: Engine, column: int) -> Rival | None:
    window, size = engine.live.window, engine.clock.size
    rows = np.flatnonzero(~np.isnan(window.values[:size, column]))
    if len(rows) < LEAST_ROWS or engine.settings.textbook or engine.clock.continuous:
        return None
    first, last = window.marks["t"][rows[[0, -1]]].tolist()
    if len(rows) < LEAST_PRESENT * (engine.t - first):
        return None
    past, states = Past.of(window.adjusted[rows, column]), window.marks["state"][rows]
    if (plain := _without_seasons(engine, column, rows, past)) is not None:
        return Rival(plain, 1.0, False, engine.t - last)
    is_real = engine.live.space.family == REAL
    if not is_real and _effects(window, column).any():
        return None  # A count's noise depends on its season, so other hours are no analogues.
    misfit = _misfit(_errors(engine, column)[rows], is_real)
    known = np.count_nonzero(states == states[-1])
    sureness = min(max((misfit - CHANCE) / (PLAIN - CHANCE), 0.0), 1.0)
    weight = float(MOST_WEIGHT * sureness * known / (known + FEW_ROWS))
    return Rival(past, weight, True, engine.t - last) if weight else None


def _errors(engine: Engine, column: int) -> Floats:
    """How far each row lay from what its state's heaviest density expected, in its spreads."""
    live, mixture = engine.live, engine.live.mixture
    size, spans = engine.clock.size, live.window.spans.tolist()
    owned = np.tile(mixture.owner, 2) == np.arange(len(live.rates))[:, None]
    slots = (owned * mixture.weight[:-1]).argmax(axis=1)
    states, values = live.window.marks["state"][:size], live.window.adjusted[:size, column]
    location, scale = (
        x[slots, column] for x in (mixture.densities.location, mixture.densities.scale)
    )
    errors = values - location[states]
    padded = np.concatenate([np.full(spans[-1], values[0]), values[:-1]])
    for feature, slopes in enumerate(mixture.densities.coefficients[slots, column].T):
        if slopes.any():
            nearest, furthest = spans[feature], spans[feature + 1]
            sums = np.convolve(padded, np.ones(furthest - nearest), "valid")
            errors -= slopes[states] / (furthest - nearest) * sums[spans[-1] - furthest :][:size]
    spread = scale[states]
    if live.space.family != REAL:
        expected = np.maximum(values - errors, 0.0)
        spread = np.sqrt(expected + spread * expected**2)
    return np.asarray(errors / (spread + 1e-150)).clip(-CLIP, CLIP)


def _effects(window: Window, column: int) -> Floats:
    """Those taken out of each row."""
    size = window.clock.size
    effects: Floats = window.season[window.marks["slot"][:size] % len(window.season), column]
    if window.known.shape[1]:
        effects = combined(window.known[:size, column], effects, window.scale[column])
    return effects


def _misfit(errors: Floats, is_symmetric: bool) -> float:
    """The plainest sign that errors are not noise, in standard errors.

    The signs are an echo at a short lag, a level or a spread that wanders, and skew.
    """
    cubes = errors * errors * errors
    skews = np.sign(errors).mean(), cubes.mean() / (cubes.std() + 1e-150)
    signs = [abs(skew) * is_symmetric for skew in skews]
    for series, lags in (errors, range(1, LAGS + 1)), (np.abs(errors), ()):
        centred = series - series.mean()
        centred /= math.sqrt(centred @ centred) + 1e-150
        signs += [abs(centred[lag:] @ centred[:-lag]) for lag in lags]
        totals = centred.cumsum()
        lately = totals[2 * LAGS : -1] - totals[: -1 - 2 * LAGS]
        signs.append(centred[2 * LAGS + 1 :] @ lately / (math.sqrt(lately @ lately) + 1e-150))
    return float(max(signs) * math.sqrt(len(errors)))


def _without_seasons(engine: Engine, column: int, rows: Ints, past: Past) -> Past | None:
    """The values as they came, if they were easier to forecast, as when a daily job has moved."""
    window, scale = engine.live.window, engine.live.window.scale[column]
    effects = _effects(window, column)[rows]
    if engine.settings.period or engine.settings.inputs or not effects.any():
        return None
    values = put_back(window.adjusted[rows, column], effects, scale)

    def error(tried: Past, known: Floats) -> float:
        """Over the later half of the rows."""
        guesses = tried.predictions(TRIAL_STEPS).clip(tried.values.min(), tried.values.max())
        total, half = 0.0, len(rows) // 2
        for step, guess in zip(TRIAL_STEPS, tried.restored(guesses), strict=True):
            expected = put_back(guess[half - step : -step], known[half:], scale)
            total += np.abs(expected - values[half:]).sum()
        return total

    plain = Past.of(values)
    return plain if error(plain, np.zeros_like(effects)) < BETTER * error(past, effects) else None
