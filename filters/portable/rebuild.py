"""From a description to the engine's arrays: the evidence that would have led to such a model."""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.dynamics.chain import PRIOR_JUMPS
from sohmm.filters.emissions import counts
from sohmm.filters.emissions.layout import (
    CATEGORICAL,
    COUNTS,
    FAMILIES,
    REAL,
    Mixture,
    Space,
)
from sohmm.filters.inference.ladder import grain
from sohmm.filters.learning.gauge import LEAST_VARIANCE, choose_unit
from sohmm.filters.learning.maximisation import (
    FEWEST_OUTLIERS,
    HEAVIEST_TAIL,
    LEAST_RESET,
    LIGHTEST_TAIL,
)
from sohmm.filters.learning.model import Model, empty_model
from sohmm.filters.learning.trial import estimate_from_past
from sohmm.filters.portable.description import Description, ModelMode, as_generator
from sohmm.filters.portable.moments import to_moments
from sohmm.filters.portable.spread import covariance_of, in_units

# No move or value is quite impossible for a stream, which must go on whatever it is sent.
LEAST_CHANCE = 1e-12
# A state that is never left counts as having lasted this many observations so far.
LONGEST_STAY = 1e6


class Rebuilt(NamedTuple):
    model: Model
    space: Space
    unit: Floats


def rebuild(described: Description, spans: Ints, continuous: bool, lags_declared: bool) -> Rebuilt:
    """`spans` start with the description's own. All the evidence is in the model's past."""
    family, columns = FAMILIES[described.family], described.dimension
    owner = np.repeat(range(len(described.states)), [len(s.parts) for s in described.states])
    model, unit = empty_model(family, owner, columns, len(spans) - 1), unit_of(described)
    floor = np.full(columns, LEAST_VARIANCE)
    if described.resolution is not None:
        floor = np.maximum(floor, in_units(described.resolution, unit) ** 2 / (2 * math.pi))
    space = Space(family, floor, grain(family, floor), len(described.form.symbols), lags_declared)
    tail = 1 / (described.dof or math.inf)
    model.mixture.tail[0] = min(max(tail, LIGHTEST_TAIL), HEAVIEST_TAIL)

    evidence = np.array([max(state.evidence, 1.0) for state in described.states])
    model.past.level.mean[:] = in_units(described.locations(), unit)
    for index, mode in enumerate(described.modes):
        _add_evidence(model, index, mode, mode.weight * evidence[owner[index]], family, unit)
    rates, gap = _rates(described, continuous), described.typical_gap
    model.past.moves[:] = _moves(rates, evidence * gap, gap)
    model.past.outliers[:] = (described.outliers or 0.0) * evidence
    estimate_from_past(model, space, continuous, gap)
    if _drops_lags(model.mixture, described):
        estimate_from_past(model, space._replace(lags_declared=True), continuous, gap)
    model.rates[:] = rates
    _restate(model.mixture, described, family)
    return Rebuilt(model, space, unit)


def unit_of(described: Description) -> Floats:
    if described.family != "real":
        return np.ones(described.dimension)
    sizes = np.array([np.maximum(np.abs(mode.mean), mode.sd) for mode in described.modes])
    return np.array([choose_unit(column) for column in sizes.T])


def dispersion_of(mode: ModelMode) -> Floats:
    """Of counts, whose variance is mean + dispersion mean^2."""
    mean = np.maximum(mode.mean, LEAST_CHANCE)
    return np.asarray(np.maximum(mode.sd**2 - mean, 0.0) / mean**2)


def _add_evidence(
    model: Model, index: int, mode: ModelMode, count: float, family: int, unit: Floats
) -> None:
    past, level, lagged = model.past, model.past.level, model.past.lagged
    to_scale = 1 - 2 * model.mixture.tail[0] if family == REAL else 1.0
    level.count[index] = level.weight[index] = count
    if family != CATEGORICAL:
        level.scatter[index] = count * to_scale * covariance_of(mode.sd, mode.correlation, unit)
    past.resets[index] = 0.1 * count  # what EM starts from, should the past begin to help
    if mode.autoregression is not None:
        share, features = mode.autoregression.share, model.mixture.densities.coefficients.shape[2]
        mean, covariance = to_moments(mode.autoregression, features, unit)
        lagged.count[index] = lagged.weight[index] = share * count
        lagged.mean[index], lagged.scatter[index] = mean, share * count * to_scale * covariance
        past.resets[index] = (1 - share) * count


def _rates(described: Description, continuous: bool) -> Floats:
    least = LEAST_CHANCE / described.typical_gap
    rates = as_generator(np.maximum(described.generator(continuous), least))
    return rates if continuous else rates / np.maximum(-np.diag(rates), 1.0)[:, None]


def _moves(rates: Floats, times: Floats, gap: float) -> Floats:
    """Jumps and times from which, with its prior added, EM finds nearly these rates again."""
    leaving = np.maximum(-np.diag(rates), 1e-300)
    times = np.maximum(times, np.minimum(1 / leaving, LONGEST_STAY * gap))
    jumps = np.maximum(leaving * times - PRIOR_JUMPS, 0.0)
    return np.where(np.eye(len(rates)), times, rates * (jumps / leaving)[:, None])


def _drops_lags(mixture: Mixture, described: Description) -> bool:
    """Whether the M-step has judged some coefficient that was given not worth having."""
    kept = mixture.densities.coefficients[len(mixture.owner) :, :, : len(described.spans) - 1] != 0
    return any(
        mode.autoregression is not None and mode.autoregression.coefficients[~kept[index]].any()
        for index, mode in enumerate(described.modes)
    )


def _restate(mixture: Mixture, described: Description, family: int) -> None:
    """Put back the figures that were given, to which the M-step has added its priors."""
    densities, modes = mixture.densities, len(mixture.owner)
    mixture.weight[-1] = max(described.outliers or mixture.weight[-1], FEWEST_OUTLIERS)
    for index, mode in enumerate(described.modes):
        share, follower = 0.0, modes + index
        if mode.autoregression is not None and mixture.weight[follower] > 0:
            share, given = mode.autoregression.share, mode.autoregression.coefficients
            share = min(share, 1 - LEAST_RESET)
            densities.coefficients[follower, :, given.shape[1] :] = 0
            densities.coefficients[follower, :, : given.shape[1]][given == 0] = 0
        weight = (1 - mixture.weight[-1]) * mode.weight
        mixture.weight[[index, follower]] = weight * (1 - share), weight * share
        if family == COUNTS:
            densities.location[index] = np.maximum(mode.mean, LEAST_CHANCE)
            densities.scale[index] = np.maximum(dispersion_of(mode), counts.LEAST_DISPERSION)
            counts.set_peak(densities, index)
    if family == CATEGORICAL:
        known = densities.location[-1] > 0
        densities.location[:modes] = np.maximum(described.locations(), LEAST_CHANCE * known)
