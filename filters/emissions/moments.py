"""Collecting and pooling the sufficient statistics of a mode."""

import math

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions import real
from sohmm.filters.emissions.layout import (
    CATEGORICAL,
    REAL,
    Densities,
    Moments,
    Rows,
    Scratch,
    Space,
)
from sohmm.filters.numerics.compiled import inner
from sohmm.filters.numerics.linear import dot, plus, total_of

# Rows that belong to a mode less than this are skipped, which is most of them.
NEGLIGIBLE_SHARE = 1e-3
# A column present in less than this share of the rows is estimated from those rows alone.
PATCHY_SHARE = 0.6


@inner
def collect(
    space: Space,
    rows: Rows,
    share: Floats,
    trust: Floats,
    densities: Densities,
    slot: int,
    moments: Moments,
    mode: int,
    scratch: Scratch,
) -> int:
    """Set a mode's moments from each row's share in it and the trust that its distance leaves.

    Missing coordinates take their expectation under `slot`, unless that is -1. If any are
    missing, returns how many rows are left gathered in the scratch, and otherwise 0.
    """
    size, index = moments.mean.shape[1], scratch.picked
    weights = scratch.columns[len(scratch.columns) - 1]
    used, count = 0, 0.0
    for t in range(len(share)):
        index[used] = t
        used += share[t] > NEGLIGIBLE_SHARE
    for n in range(used):
        weights[n] = share[index[n]] * trust[index[n]]
        count = plus(count, share[index[n]])
    weight = total_of(weights[:used])
    moments.count[mode], moments.weight[mode] = count, weight
    mean, scatter = moments.mean[mode], moments.scatter[mode]
    for i in range(size):
        mean[i] = 0.0
        for j in range(len(scatter)):
            scatter[i, j] = 0.0
    if not weight > 0:
        return 0
    if space.family == CATEGORICAL:
        for n in range(used):
            mean[int(rows.values[0, index[n]])] += weights[n] / weight
        return 0

    gathered, weighted = scratch.columns, scratch.columns[len(scratch.columns) - 2]
    for i in range(size):
        for n in range(used):
            gathered[i, n] = rows.values[i, np.uint64(index[n])]  # Spares a test of its sign.
    is_patchy = False
    for n in range(used if len(space.floor) > 1 else 0):
        if rows.partial[index[n]]:
            is_patchy = True
            if space.family == REAL and slot >= 0:
                _fill(densities, slot, rows, n, share[index[n]], scatter, scratch)
    for i in range(size):
        line, origin = gathered[i], gathered[i, 0]
        for n in range(used):
            line[n] -= origin
        shift = dot(weights, line, used) / weight
        mean[i] = origin + shift
        for n in range(used):
            line[n] -= shift
            weighted[n] = weights[n] * line[n]
        for j in range(i + 1):
            total = dot(weighted, gathered[j], used)
            scatter[i, j] = scatter[j, i] = scatter[i, j] + total
    return used if is_patchy else 0


@inner
def heed_observed(rows: Rows, used: int, moments: Moments, mode: int, scratch: Scratch) -> None:
    """Take a column's mean and variance from the rows that have it, where those are few.

    Filled-in values only repeat the last estimate, which would otherwise hardly ever move.
    """
    gathered, weights = scratch.columns, scratch.columns[len(scratch.columns) - 1]
    mean, scatter, weight = moments.mean[mode], moments.scatter[mode], moments.weight[mode]
    for i in range(len(mean) if used else 0):
        seen = first = second = 0.0
        for n in range(used):
            if not rows.missing[scratch.picked[n], i]:
                seen += weights[n]
                first += weights[n] * gathered[i, n]
                second += weights[n] * gathered[i, n] ** 2
        if 1.5 < seen < PATCHY_SHARE * weight:
            mean[i] += first / seen
            variance = max(second - first * first / seen, 0.0) / (seen - 1) * (1 + 4 / seen)
            shrink = min(1.0, math.sqrt(variance * weight / (scatter[i, i] + 1e-300)))
            for j in range(len(mean)):
                scatter[i, j] = scatter[j, i] = scatter[i, j] * shrink
            scatter[i, i] = variance * weight


@inner
def _fill(
    densities: Densities,
    slot: int,
    rows: Rows,
    place: int,
    share: float,
    scatter: Floats,
    scratch: Scratch,
) -> None:
    """Complete one gathered row, and add the doubt about what was filled in to the scatter."""
    columns, features = densities.coefficients.shape[1:]
    t, gathered, expected = scratch.picked[place], scratch.columns, scratch.vectors[2]
    scale = densities.scale[slot]
    for j in range(columns):
        expected[j] = densities.location[slot, j]
        for a in range(features):
            expected[j] += (
                densities.coefficients[slot, j, a] * rows.values[(a + 1) * columns + j, t]
            )
        gathered[j, place] = (gathered[j, place] - expected[j]) / scale[j]
    real.impute(densities.precision[slot], rows, t, scratch, place)
    row = 0
    for i in range(columns):
        filled = expected[i] + gathered[i, place] * scale[i]
        gathered[i, place] = filled if rows.missing[t, i] else rows.values[i, t]
        if rows.missing[t, i]:
            other = 0
            for j in range(i + 1):
                if rows.missing[t, j]:
                    scatter[i, j] += share * scratch.squares[1, row, other] * scale[i] * scale[j]
                    other += 1
            row += 1


@inner
def pool(moments: Moments, mode: int, past: Moments, source: int, keep: float) -> None:
    """Add the past moments of a mode, scaled by `keep`, to a mode's present ones."""
    added, present = keep * past.weight[source], moments.weight[mode]
    if not added > 0:
        return
    mean, scatter, earlier = moments.mean[mode], moments.scatter[mode], past.mean[source]
    between = present * added / (present + added)
    for i in range(len(scatter)):
        for j in range(len(scatter)):
            apart = (mean[i] - earlier[i]) * (mean[j] - earlier[j])
            scatter[i, j] += keep * past.scatter[source, i, j] + between * apart
    for i in range(len(mean)):
        mean[i] = earlier[i] + (mean[i] - earlier[i]) * present / (present + added)
    moments.count[mode] += keep * past.count[source]
    moments.weight[mode] += added
