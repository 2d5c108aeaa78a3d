"""Between a mode's autoregression and the joint moments of its values and their lags.

Joint moments hold the d values, then each lag feature's d columns, as the engine's rows do.
"""

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.portable.description import MAX_COEFFICIENT, ModelAutoregression
from sohmm.filters.portable.spread import covariance_of, in_units, spread_of


def own_lags(columns: int, features: int) -> Ints:
    """(d, P) places of each column's own lags."""
    return np.arange(columns, (features + 1) * columns).reshape(features, columns).T


def residual_map(coefficients: Floats) -> Floats:
    """(..., d, D) weights that take a value and its lags to what the lags leave unexplained."""
    *batch, columns, _ = coefficients.shape
    weights = np.concatenate([np.ones((*batch, columns, 1)), -coefficients], axis=-1)
    spread = weights[..., None] * np.eye(columns)[:, None, :]
    return np.asarray(spread.reshape(*batch, columns, -1))


def to_autoregression(
    share: float, coefficients: Floats, mean: Floats, covariance: Floats, unit: Floats
) -> ModelAutoregression:
    """Describe coefficients that were fitted to joint moments, in multiples of `unit`."""
    lags, residual = own_lags(*coefficients.shape), residual_map(coefficients)
    kept = residual.shape[1]
    sd, correlation = spread_of(residual @ covariance[:kept, :kept] @ residual.T, unit)
    lag_sd, lag_correlation = spread_of(covariance[lags[..., None], lags[:, None]], unit[:, None])
    return ModelAutoregression(
        share=float(share),
        coefficients=np.clip(coefficients, -MAX_COEFFICIENT, MAX_COEFFICIENT),
        intercept=residual @ mean[:kept] * unit,
        sd=sd,
        correlation=correlation,
        lag_mean=mean[lags] * unit[:, None],
        lag_sd=lag_sd,
        lag_correlation=lag_correlation,
    )


def to_moments(lagged: ModelAutoregression, features: int, unit: Floats) -> tuple[Floats, Floats]:
    """Joint moments that give this regression. Further features are given no bearing on it."""
    columns, given = lagged.coefficients.shape
    lags = own_lags(columns, features)
    used, last = lags[:, :given], np.minimum(np.arange(features), given - 1)
    mean = np.zeros((features + 1) * columns)
    mean[:columns] = in_units(lagged.intercept, unit)
    mean[lags] = in_units(lagged.lag_mean, unit[:, None])[:, last]
    covariance = np.zeros((len(mean), len(mean)))
    covariance[:columns, :columns] = covariance_of(lagged.sd, lagged.correlation, unit)
    covariance[lags, lags] = in_units(lagged.lag_sd, unit[:, None])[:, last] ** 2
    among_lags = covariance_of(lagged.lag_sd, lagged.lag_correlation, unit[:, None])
    covariance[used[..., None], used[:, None]] = among_lags
    # So far the first block is the noise. A value is that plus its weighted lags.
    build = np.eye(len(mean))
    build[np.arange(columns)[:, None], used] = lagged.coefficients
    return build @ mean, build @ covariance @ build.T
