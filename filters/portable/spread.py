"""Spreads as standard deviations and correlations, which unlike covariances never overflow."""

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.inference.window import LARGEST


def spread_of(covariance: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """From (..., n, n) in multiples of `unit`. What does not vary is uncorrelated."""
    sd = np.sqrt(np.maximum(np.diagonal(covariance, axis1=-2, axis2=-1), 0.0))
    inverse = (sd > 0) / np.where(sd > 0, sd, 1.0)
    correlation = np.clip(covariance * inverse[..., :, None] * inverse[..., None, :], -1, 1)
    correlation = (correlation + correlation.swapaxes(-1, -2)) / 2
    return sd * unit, np.where(np.eye(sd.shape[-1]), 1.0, correlation)


def covariance_of(sd: Floats, correlation: Floats | None, unit: Floats) -> Floats:
    sd = in_units(sd, unit)
    correlation = np.eye(sd.shape[-1]) if correlation is None else correlation
    return np.asarray(correlation * sd[..., :, None] * sd[..., None, :])


def in_units(values: Floats, unit: Floats) -> Floats:
    """Held to a size whose square is finite, as a stream holds its own values."""
    with np.errstate(over="ignore"):
        return np.clip(values / unit, -LARGEST, LARGEST)
