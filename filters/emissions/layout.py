"""The arrays that every family reads and writes.

A state emits from a mixture of one or more *modes*. A mode has two densities: its *level*, which
ignores the past, and for real values a *lagged* one, which regresses each column on its own past.
With M modes, slot m holds mode m's level, slot M + m its lagged density, and slot 2M the broad
*background* that explains outliers and the first value of an unseen state.

Shapes use d for columns, P for lag features and T for rows.
"""

from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints, ones
from sohmm.filters.limits import MAX_SYMBOLS
from sohmm.filters.numerics.compiled import inlined
from sohmm.filters.numerics.structs import struct

REAL, COUNTS, CATEGORICAL = range(3)
FAMILIES = {"real": REAL, "counts": COUNTS, "categorical": CATEGORICAL}


@struct
class Space(NamedTuple):
    """What all states know about the values."""

    family: int
    floor: Floats  # (d,) the least variance, from the resolution of the values
    grain: Floats  # (lines,) the same for the ladder
    symbols: int  # categories seen so far
    lags_declared: bool  # use every lag feature, whatever the evidence


@struct
class Rows(NamedTuple):
    """Observations, a column each, so that loops over time vectorise."""

    values: Floats  # (d + P d, T): the value, then each lag feature; gaps hold the last value seen
    missing: Flags  # (T, d)
    partial: Flags  # (T,) whether any coordinate is missing
    exposure: Floats = np.ones((0, 0))  # (d, T) for counts: `values` are counts over this


@struct
class Moments(NamedTuple):
    """Weighted sufficient statistics of each mode, kept centred so that offsets lose nothing."""

    count: Floats  # type: ignore[assignment]  # (M,) observations
    weight: Floats  # (M,) the same, with far values discounted as Student's t does
    mean: Floats  # (M, D); symbol frequencies for categories
    scatter: Floats  # (M, D, D); empty for categories


@struct
class Densities(NamedTuple):
    """Predictive densities, parameter uncertainty included, one a slot."""

    location: Floats  # (S, d) intercept, mean count, or (S, MAX_SYMBOLS) probabilities
    scale: Floats  # (S, d) Student's t scale, or a count's dispersion: var = mean + scale mean^2
    precision: Floats  # (S, d, d) inverse of the correlation matrix
    coefficients: Floats  # (S, d, P)
    dof: Floats  # (S,) tail weight
    log_peak: Floats  # (S,) the log density at its highest


@struct
class Mixture(NamedTuple):
    """The emissions of all states."""

    densities: Densities
    owner: Ints  # (M,) the state of each mode
    weight: Floats  # (2M + 1,) a slot's chance given its state; 0 where unused
    typical: Floats  # (d,) a typical mode's variance or dispersion: the prior for a new one
    log_sharpness: Floats  # (1,) what the background's correlations add to a log density
    idle: Ints  # (1,) columns that are constant or repeat others
    tail: Floats  # (1,) shared tail weight, 1 / dof


@struct
class Scratch(NamedTuple):
    """Working space, so that no kernel allocates."""

    columns: Floats  # (D + 2, T)
    picked: Ints  # (max(T, D),)
    vectors: Floats  # (3, D)
    squares: Floats  # (3, D, D)


def location_width(family: int, columns: int) -> int:
    return MAX_SYMBOLS if family == CATEGORICAL else columns


def empty_moments(family: int, modes: int, size: int) -> Moments:
    side = 0 if family == CATEGORICAL else size
    mean = np.zeros((modes, location_width(family, size)))
    return Moments(np.zeros(modes), np.zeros(modes), mean, np.zeros((modes, side, side)))


def empty_densities(family: int, slots: int, columns: int, features: int) -> Densities:
    return Densities(
        np.zeros((slots, location_width(family, columns))),
        ones(slots, columns),
        ones(slots, columns, columns),
        np.zeros((slots, columns, features)),
        ones(slots),
        np.zeros(slots),
    )


def empty_mixture(family: int, owner: Ints, columns: int, features: int) -> Mixture:
    slots = 2 * len(owner) + 1
    densities, idle = empty_densities(family, slots, columns, features), np.zeros(1, np.int64)
    return Mixture(densities, owner, np.zeros(slots), ones(columns), np.zeros(1), idle, np.zeros(1))


def empty_scratch(family: int, size: int, length: int) -> Scratch:
    side = location_width(family, size)
    index = np.zeros(max(length, size), np.int64)
    squares = np.zeros((3, size, size))
    return Scratch(np.empty((size + 2, length)), index, np.zeros((3, side)), squares)


@inlined
def owner_of(mixture: Mixture, slot: int) -> int:
    modes = len(mixture.owner)
    return int(mixture.owner[slot if slot < modes else slot - modes])
