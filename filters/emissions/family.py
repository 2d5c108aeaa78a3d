"""The three things that inference asks of a family: densities, estimates and tail areas."""

import math

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions import categorical, counts, lags, real
from sohmm.filters.emissions.layout import (
    CATEGORICAL,
    COUNTS,
    REAL,
    Densities,
    Mixture,
    Moments,
    Rows,
    Scratch,
    Space,
)
from sohmm.filters.numerics.compiled import inlined, inner


@inlined
def log_densities(
    space: Space,
    densities: Densities,
    slot: int,
    precision: Floats,
    rows: Rows,
    scratch: Scratch,
    distance: Floats,
    out: Floats,
) -> None:
    """Write the log density of each row under one slot. Only real values have a distance."""
    if space.family == REAL:
        real.log_densities(densities, slot, precision, rows, scratch, distance, out)
    elif space.family == COUNTS:
        counts.log_densities(densities, slot, rows, out)
    else:
        categorical.log_densities(densities, slot, space.symbols, rows, out)


@inner
def estimate_background(space: Space, mixture: Mixture, level: Moments, scratch: Scratch) -> float:
    """Set the background and the prior for a mode's spread, and return what they cost."""
    densities, modes = mixture.densities, len(mixture.owner)
    slot = 2 * modes
    if space.family == CATEGORICAL:
        categorical.set_background(densities, slot, space.symbols)
        return 0.0
    total = 1e-9
    for mode in range(modes):
        total += level.count[mode]
    for j in range(len(space.floor)):
        mean = variance = dispersion = 0.0
        for mode in range(modes):
            mean += level.count[mode] / total * (level.mean[mode, j] - level.mean[0, j])
        mean += level.mean[0, j]
        for mode in range(modes):
            own = level.scatter[mode, j, j] / max(level.weight[mode], 1e-9)
            variance += level.count[mode] / total * (own + (level.mean[mode, j] - mean) ** 2)
            if space.family == COUNTS:
                excess = counts.excess_dispersion(level.mean[mode, j], own, level.count[mode])
                dispersion += level.count[mode] / (total + counts.PRIOR_WEIGHT) * excess
        if space.family == COUNTS:
            mixture.typical[j] = min(dispersion, counts.BACKGROUND_DISPERSION)
            densities.location[slot, j] = 3 * (1 + mean + math.sqrt(variance))
            densities.scale[slot, j] = counts.BACKGROUND_DISPERSION
        else:
            densities.location[slot, j] = mean
            densities.scale[slot, j] = 2 * math.sqrt(max(variance, space.floor[j]))
    if space.family == COUNTS:
        counts.set_peak(densities, slot)
        return 0.0
    return real.set_background(space, mixture, level, scratch)


@inner
def estimate_level(
    space: Space, mixture: Mixture, level: Moments, mode: int, largest: int, scratch: Scratch
) -> float:
    """Set a mode's level density and return what its parameters cost, in nats.

    The largest mode comes first, as the others are priced by how they differ from it.
    """
    densities, background = mixture.densities, 2 * len(mixture.owner)
    count, weight = max(level.count[mode], 1e-3), max(level.weight[mode], 1e-9)
    if space.family == CATEGORICAL:
        prior = densities.location[background]
        return categorical.estimate(densities, mode, count, level.mean[mode], prior)
    columns, cost = len(space.floor), 0.0
    if space.family == COUNTS:
        for j in range(columns):
            mean = level.mean[mode, j]
            own = counts.excess_dispersion(mean, level.scatter[mode, j, j] / weight, count)
            pull = counts.PRIOR_WEIGHT / (count + counts.PRIOR_WEIGHT)
            dispersion = own + pull * (mixture.typical[j] - own)
            events = max(count * mean, 0.0) + counts.PRIOR_EVENTS
            counts.set_column(densities, mode, j, events, count, dispersion)
            cost += 0.5 * math.log(1 + count) * (2 if own > 0 else 1)
        counts.set_peak(densities, mode)
        return cost
    for i in range(columns):
        densities.location[mode, i] = level.mean[mode, i]
        for j in range(i + 1):
            scratch.squares[2, i, j] = level.scatter[mode, i, j] / weight
    cost = real.set_spread(space, mixture, mode, count, True, scratch)
    return cost + real.level_cost(densities, mode, largest, background, count)


@inner
def estimate_lagged(
    space: Space,
    mixture: Mixture,
    lagged: Moments,
    mode: int,
    largest: int,
    scratch: Scratch,
) -> float:
    """Set a mode's lagged density and return what it costs, or 0 if the past does not help."""
    if mixture.densities.coefficients.shape[2] == 0:
        return 0.0
    slot = len(mixture.owner) + mode
    cost = lags.regress(
        space, lagged, mode, mixture.densities, slot, len(mixture.owner) + largest, scratch
    )
    if cost > 0 and space.family == REAL:
        real.set_spread(space, mixture, slot, lagged.count[mode], False, scratch)
    for j in range(len(space.floor) if cost > 0 and space.family == COUNTS else 0):
        mean, count = max(lagged.mean[mode, j], counts.LEAST_MEAN), lagged.count[mode]
        dispersion = counts.excess_dispersion(mean, scratch.squares[2, j, j], count)
        mixture.densities.scale[slot, j] = dispersion + (1 / mean + dispersion) / count
    return cost


@inner
def partial_peak(
    space: Space, densities: Densities, slot: int, row: Rows, distance: float, log_density: float
) -> tuple[float, float]:
    """A slot's `log_peak` and `dof` over the coordinates that a single row has."""
    if space.family == COUNTS:
        log_peak = dof = 0.0
        for j in range(len(space.floor)):
            if not row.missing[0, j]:
                mean = counts.beside_mean(densities, slot, row, j, 0)[1]
                column_peak, column_dof = counts.column_peak(mean, densities.scale[slot, j])
                log_peak, dof = log_peak + column_peak, dof + column_dof
        return log_peak, dof
    dof, observed = densities.dof[slot], 0
    for j in range(len(space.floor)):
        observed += not row.missing[0, j]
    base = (dof + distance) * (dof + observed) / (dof + len(space.floor)) / dof
    return log_density + 0.5 * (dof + observed) * math.log(base), dof


@inlined
def tail_area(family: int, drop: float, dof: float, columns: int, rank: int) -> float:
    """The chance that a density's own values fall at least `drop` nats below its peak."""
    if family == REAL:
        return real.tail_area(drop, dof, columns, rank)
    return counts.tail_area(drop, dof)
