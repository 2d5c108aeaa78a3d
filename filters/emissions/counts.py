"""Counts: a negative binomial for each column, which covers both overdispersion and doubt."""

import math

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import Densities, Rows
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined, inner

# Jeffreys' prior: half an event before any is seen.
PRIOR_EVENTS = 0.5
# A mode's dispersion leans on the typical one with the weight of this many observations.
PRIOR_WEIGHT = 10.0
# Below this the law is Poisson's for every purpose.
LEAST_DISPERSION = 1e-13
BACKGROUND_DISPERSION = 5.0
# What is expected where a regression on the past would give less than nothing.
LEAST_MEAN = 0.1


@inner
def log_mass(value: float, mean: float, dispersion: float) -> float:
    size = 1 / dispersion
    if size > 1e5:  # By Stirling's series, as the two huge log gammas would cancel.
        ways = (value + size - 0.5) * math.log1p(value / size) + value * (math.log(size) - 1)
    else:
        ways = math.lgamma(value + size) - math.lgamma(size)
    ways -= math.lgamma(value + 1)
    return ways - size * math.log1p(mean / size) - value * math.log1p(size / mean)


@inner
def log_densities(densities: Densities, slot: int, rows: Rows, out: Floats) -> None:
    for t in range(len(out)):
        out[t] = 0.0
    for j in range(densities.scale.shape[1]):
        for t in range(len(out)):
            if not rows.missing[t, j]:
                count, mean = beside_mean(densities, slot, rows, j, t)
                out[t] += log_mass(count, mean, densities.scale[slot, j])


@inlined
def beside_mean(
    densities: Densities, slot: int, rows: Rows, column: int, t: int
) -> tuple[float, float]:
    """A row's count, and what a slot expects of it from its past and its exposure."""
    _, columns, features = densities.coefficients.shape
    mean, exposure = densities.location[slot, column], 1.0
    if len(rows.exposure):
        exposure = rows.exposure[column, t]
    for feature in range(features):
        slope = densities.coefficients[slot, column, feature]
        if slope != 0:
            mean += slope * rows.values[(feature + 1) * columns + column, t]
    return rows.values[column, t] * exposure, (mean if mean > 0 else LEAST_MEAN) * exposure


@inner
def excess_dispersion(mean: float, variance: float, count: float) -> float:
    """The dispersion that the moments show beyond a standard error of Poisson noise."""
    excess = variance - mean * (1 + math.sqrt(2 / max(count, 1.0)))
    return max(excess, 0.0) / max(mean * mean, 1e-12)


@inner
def set_column(
    densities: Densities, slot: int, column: int, events: float, exposure: float, dispersion: float
) -> None:
    """The predictive law of a rate whose posterior is Gamma(events, exposure)."""
    densities.location[slot, column] = events / exposure
    doubt = 1 / events + dispersion / exposure
    densities.scale[slot, column] = max(dispersion + doubt, LEAST_DISPERSION)


@inner
def column_peak(mean: float, dispersion: float) -> tuple[float, float]:
    """The highest log mass, and the degrees of the chi-square that the fall from it follows.

    Those are one for a bell-shaped law and two for a geometric one.
    """
    likeliest = np.floor(max(mean * (1 - dispersion), 0.0))
    return log_mass(likeliest, mean, dispersion), 1 + min(dispersion, 1.0)


@inner
def set_peak(densities: Densities, slot: int) -> None:
    densities.log_peak[slot] = densities.dof[slot] = 0.0
    for j in range(densities.scale.shape[1]):
        log_peak, dof = column_peak(densities.location[slot, j], densities.scale[slot, j])
        densities.log_peak[slot] += log_peak
        densities.dof[slot] += dof


@inner
def tail_area(drop: float, dof: float) -> float:
    return special.chi_square_tail(2 * drop, dof)
