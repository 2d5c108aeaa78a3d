"""The standard HMM: one normal, Poisson or categorical density a state, and no prior.

Its densities are held as the engine holds its own. They come from a model's description, or from
expected statistics by maximum likelihood, which is the M-step.
"""

from typing import NamedTuple, cast

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS, REAL, Densities, Space
from sohmm.filters.emissions.real import NORMAL_DOF, log_constant
from sohmm.filters.forms.settings import FamilyName
from sohmm.filters.limits import MAX_SYMBOLS
from sohmm.filters.portable.description import MAX_COEFFICIENT, Description, ModelMode, ModelState
from sohmm.filters.portable.moments import own_lags, residual_map, to_autoregression
from sohmm.filters.portable.spread import in_units, spread_of
from sohmm.filters.tools.kernels import LEAST_MOVE
from sohmm.filters.tools.series import Series

# The least eigenvalue of a correlation matrix, so that collinear columns have a density.
LEAST_EIGENVALUE = 1e-7
# Rounds of weighted least squares for correlated columns that each follow their own past.
REWEIGHTINGS = 4


class Statistics(NamedTuple):
    """What an E-step expects, with counts as shares of their totals."""

    first: Floats  # (K,) states that sequences start in
    moves: Floats  # (K, K)
    share: Floats  # (K,) of the rows that are present
    mean: Floats  # (K, D) of values and lags, (K, d) of counts, or symbol frequencies
    covariance: Floats  # (K, D, D) for real values


def free_parameters(series: Series, states: int) -> int:
    columns = len(series.unit)
    emission = {
        REAL: columns * (1 + series.lag_features) + columns * (columns + 1) // 2,
        COUNTS: columns,
        CATEGORICAL: series.space.symbols - 1,
    }
    return states * states - 1 + states * emission[series.space.family]


def probabilities(counts: Floats) -> Floats:
    counts = counts + 1e-200
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True) + LEAST_MOVE)


def estimate(expected: Statistics, space: Space) -> Densities:
    if space.family == REAL:
        return _normal(*_regression(expected, space.floor))
    if space.family == COUNTS:
        return discrete(expected.mean + LEAST_MOVE)
    chances = np.zeros(expected.mean.shape)
    used = space.symbols + (space.symbols == MAX_SYMBOLS - 1)
    chances[:, :used] = probabilities(expected.mean[:, :used])
    return discrete(chances)


def _regression(expected: Statistics, floor: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each column on its own lags, by least squares weighted with the noise's precision.

    Returns intercepts, coefficients, and the noise's sds and correlations.
    """
    (states, size), columns, covariance = expected.mean.shape, len(floor), expected.covariance
    coefficients = np.zeros((states, columns, size // columns - 1))
    intercept, (sd, correlation) = expected.mean, _floored(covariance[:, :columns, :columns], floor)
    for _ in range(0 if size == columns else REWEIGHTINGS if columns > 1 else 1):
        lags = own_lags(columns, size // columns - 1).ravel()
        column_of, joint = lags % columns, covariance[:, lags]
        weights = np.linalg.inv(correlation) / sd[:, :, None] / sd[:, None, :]
        normal = weights[:, column_of][:, :, column_of] * joint[:, :, lags]
        # A lag that never varies, or repeats another, gets no more than its share.
        normal += np.eye(len(lags)) * (1e-12 * np.abs(normal) + 1e-100)
        pull = (weights[:, column_of] * joint[:, :, :columns]).sum(axis=2, keepdims=True)
        coefficients = np.linalg.solve(normal, pull).reshape(coefficients.shape)
        np.clip(coefficients, -MAX_COEFFICIENT, MAX_COEFFICIENT, out=coefficients)
        residual = residual_map(coefficients)
        intercept = np.einsum("kjd,kd->kj", residual, expected.mean)
        sd, correlation = _floored(residual @ covariance @ residual.swapaxes(1, 2), floor)
    return intercept, coefficients, sd, correlation


def _floored(covariance: Floats, floor: Floats) -> tuple[Floats, Floats]:
    """The spreads of (K, d, d) covariances, with each column's variance at least its floor."""
    if len(floor) == 1:
        return np.sqrt(np.maximum(covariance[:, 0], floor)), np.ones(covariance.shape)
    raised = np.where(np.eye(len(floor)), np.maximum(covariance, floor), covariance)
    sd, correlation = spread_of(raised, np.ones(1))
    return sd, _invertible(correlation)


def _invertible(correlation: Floats) -> Floats:
    """(K, d, d) correlations, drawn toward none just as far as is needed."""
    least = np.minimum(np.linalg.eigvalsh(correlation)[:, :1, None], LEAST_EIGENVALUE)
    pull = (LEAST_EIGENVALUE - least) / (1 - least)
    return np.asarray(correlation + pull * (np.eye(correlation.shape[1]) - correlation))


def _normal(intercept: Floats, coefficients: Floats, sd: Floats, correlation: Floats) -> Densities:
    states, columns = sd.shape
    log_peak, precision = log_constant(NORMAL_DOF, columns) - np.log(sd).sum(axis=1), correlation
    if columns > 1:
        log_peak -= 0.5 * np.linalg.slogdet(correlation).logabsdet
        precision = np.asarray(np.linalg.inv(correlation), float)
    arrays = map(np.ascontiguousarray, (intercept, sd, precision, coefficients))
    return Densities._make([*arrays, np.full(states, NORMAL_DOF), log_peak])


def discrete(location: Floats) -> Densities:
    """From each state's Poisson means, or its probabilities of symbols."""
    unread = np.ones((len(location), 1, 1))
    return Densities(np.ascontiguousarray(location), unread[0], unread, unread, *np.ones((2, 1)))


@np.errstate(over="ignore")
def describe(expected: Statistics, series: Series) -> Description:
    if series.space.family == REAL:
        modes = _normal_modes(expected, series)
    else:
        means = estimate(expected, series.space).location
        modes = [ModelMode(weight=1.0, mean=mean, sd=np.sqrt(mean)) for mean in means]
    evidence = np.maximum(expected.share * series.observations, 1.0).tolist()
    return Description(
        family=cast(FamilyName, series.form.family),
        columns=series.form.columns,
        dynamics="markov",
        lags=np.arange(series.lag_features) + 1 if series.lag_features else None,
        states=[
            ModelState.of([mode], series.form, label=k + 1, evidence=evidence[k])
            for k, mode in enumerate(modes)
        ],
        initial=probabilities(expected.first),
        transitions=probabilities(expected.moves),
    )


def _normal_modes(expected: Statistics, series: Series) -> list[ModelMode]:
    unit, floor, columns, modes = series.unit, series.space.floor, len(series.unit), []
    sd, correlation = _floored(expected.covariance[:, :columns, :columns], floor)
    _, coefficients, noise, noise_correlation = _regression(expected, floor)
    for k, mean in enumerate(expected.mean):
        level = mean[:columns] * unit
        modes.append(ModelMode(weight=1.0, mean=level, sd=sd[k] * unit, correlation=correlation[k]))
        if series.lag_features:
            lagged = to_autoregression(1.0, coefficients[k], mean, expected.covariance[k], unit)
            lagged.sd, lagged.correlation = noise[k] * unit, noise_correlation[k]
            modes[k].autoregression = lagged
    return modes


def is_standard(model: Description) -> bool:
    """Whether it has none of what a stream adds to the normal, Poisson or categorical HMM."""
    modes, is_rounded = model.modes, model.resolution is not None
    if model.dof or model.outliers or is_rounded or len(modes) > len(model.states):
        return False
    if model.family == "counts":  # A typed sd is rounded.
        is_plain = model.lags is None and not (model.season or model.calendar)
        return is_plain and all((mode.sd <= 1.01 * np.sqrt(mode.mean)).all() for mode in modes)
    return all(mode.autoregression is None or mode.autoregression.share == 1 for mode in modes)


def densities_of(model: Description, unit: Floats) -> Densities:
    location = in_units(model.locations(), unit)
    if model.family != "real":
        return discrete(location)
    coefficients = np.zeros((*location.shape, len(model.spans) - 1))
    for k, mode in enumerate(model.modes):
        if (lagged := mode.autoregression) is not None:
            location[k], coefficients[k] = in_units(lagged.intercept, unit), lagged.coefficients
    noises = [mode.autoregression or mode for mode in model.modes]
    sd = np.maximum(in_units(np.array([noise.sd for noise in noises]), unit), 1e-70)
    correlation = _invertible(np.array([noise.correlation for noise in noises]))
    return _normal(location, coefficients, sd, correlation)
