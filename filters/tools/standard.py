"""The densities of the standard HMM: normal, Poisson or categorical, one a state."""

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import Densities
from sohmm.filters.emissions.real import log_constant
from sohmm.filters.portable.description import Description, ModelAutoregression, ModelMode
from sohmm.filters.portable.spread import in_units

# The least eigenvalue of a correlation matrix, so that collinear columns have a density.
LEAST_EIGENVALUE = 1e-7


def invertible(correlation: Floats) -> Floats:
    """(K, d, d) correlations, drawn toward none just as far as is needed."""
    if correlation.shape[1] == 1:
        return correlation
    least = np.minimum(np.linalg.eigvalsh(correlation)[:, :1, None], LEAST_EIGENVALUE)
    pull = (LEAST_EIGENVALUE - least) / (1 - least)
    return np.asarray(correlation + pull * (np.eye(correlation.shape[1]) - correlation))


def normal(intercept: Floats, coefficients: Floats, sd: Floats, correlation: Floats) -> Densities:
    """In the form of Student's t with one degree of freedom, from which the kernel takes them."""
    states, columns = sd.shape
    log_peak, precision = log_constant(1.0, columns) - np.log(sd).sum(axis=1), correlation
    if columns > 1:
        log_peak -= 0.5 * np.linalg.slogdet(correlation).logabsdet
        precision = np.asarray(np.linalg.inv(correlation), float)
    arrays = map(np.ascontiguousarray, (intercept, sd, precision, coefficients))
    return Densities._make([*arrays, np.ones(states), log_peak])


def discrete(location: Floats) -> Densities:
    """From each state's Poisson means, or its probabilities of symbols."""
    unread = np.ones((len(location), 1, 1))
    return Densities(np.ascontiguousarray(location), unread[0], unread, unread, *np.ones((2, 1)))


def is_standard(model: Description) -> bool:
    """Whether it has none of what a stream adds to the normal, Poisson or categorical HMM."""
    modes = model.modes
    if (
        model.dof
        or model.outliers
        or model.resolution is not None
        or len(modes) > len(model.states)
    ):
        return False
    if model.family == "counts":  # A typed sd is rounded.
        return all((mode.sd <= 1.01 * np.sqrt(mode.mean)).all() for mode in modes)
    return all(mode.autoregression is None or mode.autoregression.share == 1 for mode in modes)


def densities_of(model: Description, unit: Floats) -> Densities:
    location = in_units(model.locations(), unit)
    if model.family != "real":
        return discrete(location)
    coefficients = np.zeros((*location.shape, len(model.spans) - 1))
    spreads: list[ModelMode | ModelAutoregression] = [*model.modes]
    for k, mode in enumerate(model.modes):
        if (lagged := mode.autoregression) is not None:
            location[k], coefficients[k] = in_units(lagged.intercept, unit), lagged.coefficients
            spreads[k] = lagged
    sd = np.maximum(in_units(np.array([spread.sd for spread in spreads]), unit), 1e-70)
    correlation = invertible(np.array([spread.correlation for spread in spreads]))
    return normal(location, coefficients, sd, correlation)
