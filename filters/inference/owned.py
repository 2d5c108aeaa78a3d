"""The states that a particle owns: their running statistics and the densities these give."""

import math

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions import categorical, counts, real
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS, Densities
from sohmm.filters.inference.layout import Live
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined, kernel

# In place of a sum of squares: this column has been missing since the candidate began.
UNSEEN = -1e-300


@inlined
def set_density(
    live: Live, count: float, mean: Floats, squares: Floats, out: Densities, slot: int
) -> None:
    """Set a slot to the predictive density of a candidate.

    It learns each column's mean and spread, and borrows the stream's correlations.
    """
    space, mixture = live.space, live.mixture
    shared, background, columns = mixture.densities, len(mixture.weight) - 1, len(space.floor)
    if space.family == CATEGORICAL:
        categorical.set_probabilities(out, slot, count, mean, shared.location[background], 1.0)
    elif space.family == COUNTS:
        for j in range(columns):
            counts.set_column(
                out, slot, j, counts.PRIOR_EVENTS + count * mean[j], count, mixture.typical[j]
            )
        counts.set_peak(out, slot)
    else:
        dof = 1 / (mixture.tail[0] + 1 / (count + 0.5))
        log_peak = real.log_constant(dof, columns) + mixture.log_sharpness[0]
        for j in range(columns):
            own, typical = squares[j] / count, mixture.typical[j]
            variance = real.shrunk_variance(own, count, typical, space.floor[j]) * (1 + 1 / count)
            out.location[slot, j] = mean[j]
            if squares[j] == UNSEEN:
                out.location[slot, j] = shared.location[background, j]
                variance = shared.scale[background, j] ** 2
            out.scale[slot, j] = math.sqrt(variance)
            log_peak -= 0.5 * special.log(variance)
        out.dof[slot], out.log_peak[slot] = dof, log_peak


@inlined
def absorb(live: Live, side: int, particle: int, state: int) -> None:
    """Add the current row to an owned state. A missing coordinate changes nothing."""
    cloud, row = live.cloud, live.work.row
    cloud.count[side, particle, state] += 1
    count, mean = cloud.count[side, particle, state], cloud.mean[side, particle, state]
    if live.space.family == CATEGORICAL:
        symbol = min(int(row.values[0, 0]), live.space.symbols)
        for code in range(len(mean)):
            mean[code] += (1.0 * (code == symbol) - mean[code]) / count
        return
    squares = cloud.squares[side, particle, state]
    for j in range(len(mean)):
        step = row.values[j, 0] - mean[j]
        if count == 1 or squares[j] == UNSEEN:
            mean[j], squares[j] = row.values[j, 0], UNSEEN if row.missing[0, j] else 0.0
        elif not row.missing[0, j]:
            mean[j] += step / count
            squares[j] += step * step * (1 - 1 / count)


@kernel
def set_densities(live: Live, count: Floats, mean: Floats, squares: Floats, out: Densities) -> None:
    for slot in range(len(count)):
        set_density(live, count[slot], mean[slot], squares[slot], out, slot)
