"""Real values and vectors: Student's t, with a floor on the variance for rounded values."""

import math

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import Densities, Mixture, Moments, Rows, Scratch, Space
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined, inner
from sohmm.filters.numerics.linear import cholesky, copy_square, invert_factored, plus

# A mode's variance leans on the typical one with the weight of this many observations...
PRIOR_WEIGHT = 2.0
# ...but the typical one counts for at most this multiple of its own, so idle states stay sharp.
PRIOR_REACH = 10.0
# A column keeps this share of its variance however well the others explain it.
COLLINEAR_FLOOR = 1e-3
# A column that keeps less than this share of its variance adds no direction of its own.
IDLE_SHARE = 0.02
# Nats for a mean or a scale that repeats the largest mode's.
SAME_COST = 0.5
# Tails heavier than Cauchy's, so that a spike of any size costs about the same.
BACKGROUND_DOF = 0.5
# With these degrees of freedom, which only the batch tools give, a density is exactly normal.
NORMAL_DOF = 1e280


@inlined
def log_densities(
    densities: Densities,
    slot: int,
    precision: Floats,
    rows: Rows,
    scratch: Scratch,
    distance: Floats,
    out: Floats,
) -> None:
    """Write each row's squared distance and log density under one slot."""
    columns, length = densities.scale.shape[1], len(out)
    residuals, values = scratch.columns, rows.values
    for j in range(columns):
        location, inverse_scale = densities.location[slot, j], 1 / densities.scale[slot, j]
        for t in range(length):
            residuals[j, t] = (values[j, t] - location) * inverse_scale
        for feature in range(densities.coefficients.shape[2]):
            slope = densities.coefficients[slot, j, feature] * inverse_scale
            if slope != 0:
                for t in range(length):
                    residuals[j, t] -= slope * values[(feature + 1) * columns + j, t]
    if columns == 1:
        for t in range(length):
            distance[t] = residuals[0, t] * residuals[0, t]
    else:
        _quadratic_forms(precision, residuals, distance)
    dof, log_peak = densities.dof[slot], densities.log_peak[slot]
    if dof == NORMAL_DOF:
        for t in range(length):
            out[t] = log_peak - 0.5 * distance[t]
    else:
        for t in range(length):
            out[t] = log_peak - 0.5 * (dof + columns) * special.log(1 + distance[t] / dof)
    patchy = 0
    for t in range(length if columns > 1 else 0):
        patchy += rows.partial[t]
    if patchy:
        _marginalise(densities, slot, precision, rows, scratch, distance, out)


@inner
def _quadratic_forms(precision: Floats, residuals: Floats, out: Floats) -> None:
    columns, length = len(precision), len(out)
    for t in range(length):
        out[t] = 0.0
    for i in range(columns):
        if length == 1:  # The filter's case, where a loop over rows would be all overhead.
            total = 0.0
            for j in range(columns):
                total = plus(total, precision[i, j] * residuals[j, 0])
            out[0] += total * residuals[i, 0]
            continue
        # Four terms a pass, as reading and writing the sums costs more than the arithmetic.
        for a in range(0, i + 1, 4):
            b, c, d, own = min(a + 1, i), min(a + 2, i), min(a + 3, i), residuals[i]
            of_a, of_b = _factor(precision, i, a), _factor(precision, i, a + 1)
            of_c, of_d = _factor(precision, i, a + 2), _factor(precision, i, a + 3)
            for t in range(length):
                first = of_a * residuals[a, t] + of_b * residuals[b, t]
                out[t] += own[t] * (first + (of_c * residuals[c, t] + of_d * residuals[d, t]))
    for t in range(length):
        out[t] = max(out[t], 0.0)


@inlined
def _factor(precision: Floats, i: int, j: int) -> float:
    """Of a product of two residuals, in a sum over the lower triangle."""
    return 0.0 if j > i else float(precision[i, j] * (2 if j < i else 1))


@inner
def _marginalise(
    densities: Densities,
    slot: int,
    precision: Floats,
    rows: Rows,
    scratch: Scratch,
    distance: Floats,
    out: Floats,
) -> None:
    """Redo the rows that lack some coordinates, as densities of the coordinates they have."""
    columns, dof = len(precision), densities.dof[slot]
    for t in range(len(out)):
        if not rows.partial[t]:
            continue
        log_volume = impute(precision, rows, t, scratch, t)
        observed, total = columns, 0.0
        for i in range(columns):
            if rows.missing[t, i]:
                observed -= 1
                log_volume -= math.log(densities.scale[slot, i])
            for j in range(columns):
                total += precision[i, j] * scratch.columns[i, t] * scratch.columns[j, t]
        distance[t] = max(total, 0.0)
        log_peak = densities.log_peak[slot] - log_constant(dof, columns) - log_volume
        log_kernel = 0.5 * (dof + observed) * math.log1p(distance[t] / dof)
        out[t] = log_peak + log_constant(dof, observed) - log_kernel
        # What the missing coordinates are expected to add.
        distance[t] += (columns - observed) * (dof + distance[t]) / (dof + observed)


@inner
def impute(precision: Floats, rows: Rows, t: int, scratch: Scratch, place: int) -> float:
    """Give row t's missing standardised residuals, in column `place`, their conditional means.

    Leaves their conditional covariance in `scratch.squares[1]`, and returns half the log
    determinant of its inverse.
    """
    block, covariance = scratch.squares[0], scratch.squares[1]
    pull, floors = scratch.vectors[0], scratch.vectors[1]
    columns, size = len(precision), 0
    for i in range(columns):
        if rows.missing[t, i]:
            pull[size], floors[size], other = 0.0, 1e-9, 0
            for j in range(columns):
                if rows.missing[t, j]:
                    block[size, other] = precision[i, j]
                    other += 1
                else:
                    pull[size] -= precision[i, j] * scratch.columns[j, place]
            size += 1
    half_log_determinant = cholesky(block, size, floors)
    invert_factored(block, size, covariance)
    row = 0
    for i in range(columns):
        if rows.missing[t, i]:
            scratch.columns[i, place] = 0.0
            for other in range(size):
                scratch.columns[i, place] += covariance[row, other] * pull[other]
            row += 1
    return half_log_determinant


@inlined
def log_constant(dof: float, columns: int) -> float:
    """The log density at the centre of a standard multivariate t."""
    if dof == NORMAL_DOF:
        return -0.5 * columns * math.log(2 * math.pi)
    if columns == 1:
        # log(gamma(x + 1/2) / gamma(x) / sqrt(x)) by its asymptotic series, from x of 8 up.
        steps = 8 if dof < 16 else 0
        x, above, below = dof / 2 + steps, 1.0, 1.0
        for step in range(steps):
            above *= dof / 2 + step
            below *= dof / 2 + step + 0.5
        z = 1 / (x * x)
        series = (-1 / 8 + z * (1 / 192 + z * (-1 / 640 + z * (17 / 14336 - z * 31 / 18432)))) / x
        return series + 0.5 * special.log((above / below) ** 2 * x / (dof * math.pi))
    ratio = math.lgamma((dof + columns) / 2) - math.lgamma(dof / 2)
    return ratio - 0.5 * columns * math.log(dof * math.pi)


@inlined
def shrunk_variance(own: float, count: float, typical: float, floor: float) -> float:
    """A variance from few values, leaning on the typical one."""
    prior = min(typical, PRIOR_REACH * own) if count > 2.5 else typical
    return max((count * own + PRIOR_WEIGHT * prior) / (max(count - 1, 0.0) + PRIOR_WEIGHT), floor)


@inner
def set_spread(
    space: Space, mixture: Mixture, slot: int, count: float, typical: bool, scratch: Scratch
) -> float:
    """Finish a slot from the covariance in `scratch.squares[2]`; return its parameters' cost.

    Correlations lean on the pooled ones, which `set_background` left in `scratch.squares[1]`.
    """
    densities, columns = mixture.densities, len(space.floor)
    covariance, correlation, floors = scratch.squares[2], scratch.squares[0], scratch.vectors[0]
    log_volume = 0.0
    for i in range(columns):
        own = max(covariance[i, i], 0.0)
        prior = mixture.typical[i] if typical else own
        variance = shrunk_variance(own, count, prior, space.floor[i])
        densities.scale[slot, i] = math.sqrt(variance * (1 + 1 / max(count, 1.0)))
        log_volume += math.log(densities.scale[slot, i])
        floors[i] = max(COLLINEAR_FLOOR, space.floor[i] / variance)
    _correlate(covariance, 1.0, space, scratch.vectors[1], correlation)
    cost = _shrink(correlation, scratch.squares[1], columns, count)
    log_volume += cholesky(correlation, columns, floors)
    invert_factored(correlation, columns, densities.precision[slot])
    densities.dof[slot] = 1 / (mixture.tail[0] + 1 / (count + PRIOR_WEIGHT + 1))
    densities.log_peak[slot] = log_constant(densities.dof[slot], columns) - log_volume
    return cost


@inner
def level_cost(
    densities: Densities, slot: int, largest: int, background: int, count: float
) -> float:
    """What a mode's means and scales cost. In a vector, most columns of a new regime are as they
    were, so one that is like the largest mode's costs only what it gained by being fitted apart.
    """
    columns, cost = densities.scale.shape[1], 0.0
    for j in range(columns):
        scale, usual = densities.scale[slot, j], densities.scale[largest, j]
        # A mean is worth more the more sharply it is pinned within the stream's range.
        sharpness = min(0.5 * densities.scale[background, j] / scale, 1e6)
        of_mean = 0.5 + 0.5 * math.log(1 + count * sharpness**2)
        of_scale = 0.3 + 0.5 * math.log(1 + count)
        if slot != largest and columns > 1:
            shift = (densities.location[slot, j] - densities.location[largest, j]) / min(
                scale, usual
            )
            ratio, choice = min(max(scale / usual, 1e-6), 1e6), 0.5 * math.log(columns)
            of_mean = min(of_mean + choice, SAME_COST + 0.5 * count * min(shift * shift, 1e6))
            of_scale = min(
                of_scale + choice, SAME_COST + count * (0.5 * (ratio**2 - 1) - math.log(ratio))
            )
        cost += of_mean + of_scale
    return cost


@inner
def _correlate(scatter: Floats, weight: float, space: Space, inverses: Floats, out: Floats) -> None:
    """Write the correlations below the diagonal."""
    for i in range(len(space.floor) if len(space.floor) > 1 else 0):
        inverses[i] = 1 / math.sqrt(max(scatter[i, i], space.floor[i] * weight))
        for j in range(i):
            out[i, j] = scatter[i, j] * inverses[i] * inverses[j]


@inner
def _shrink(correlation: Floats, target: Floats, columns: int, count: float) -> float:
    """Pull correlations toward a target by the share of their distance that is noise.

    Returns what the rest costs: the Occam factor of a normal prior of the implied width.
    """
    noise, apart = 0.0, 1e-300
    for i in range(columns):
        correlation[i, i] = 1.0
        for j in range(i):
            noise += (1 - 0.9 * (0.5 * (correlation[i, j] + target[i, j])) ** 2) ** 2
            apart += (correlation[i, j] - target[i, j]) ** 2
    pairs = columns * (columns - 1) / 2
    noise *= (1 + 2 / math.sqrt(max(pairs, 1.0))) / max(count - 2, 1e-3)
    kept = min(max(1 - noise / apart, 0.0), max(count, 0.0) / (abs(count) + 0.5 * columns))
    for i in range(columns):
        for j in range(i):
            correlation[i, j] = target[i, j] + kept * (correlation[i, j] - target[i, j])
    return 0.5 * pairs * (kept - math.log(1 - kept))


@inner
def set_background(space: Space, mixture: Mixture, level: Moments, scratch: Scratch) -> float:
    """Set the typical variances and the pooled correlations; return what the latter cost."""
    densities, columns, modes = mixture.densities, len(space.floor), len(level.count)
    pooled, correlation, floors = scratch.squares[1], scratch.squares[0], scratch.vectors[0]
    total, log_volume, slot = 1e-9, 0.0, 2 * modes
    for mode in range(modes):
        total += level.count[mode]
    for i in range(columns):
        mixture.typical[i] = 0.0
        for j in range(i):
            pooled[i, j] = 0.0
    for mode in range(modes):
        share, weight = level.count[mode] / total, max(level.weight[mode], 1e-9)
        _correlate(level.scatter[mode], weight, space, floors, correlation)
        for i in range(columns):
            variance = max(level.scatter[mode, i, i] / weight, space.floor[i])
            mixture.typical[i] += share * math.log(variance)
            for j in range(i):
                pooled[i, j] += share * correlation[i, j]
    for i in range(columns):
        mixture.typical[i], floors[i] = math.exp(mixture.typical[i]), COLLINEAR_FLOOR
        log_volume += math.log(densities.scale[slot, i])
        for j in range(i):
            correlation[i, j] = 0.0
    cost = _shrink(pooled, correlation, columns, total - modes + 1)
    copy_square(pooled, columns, correlation)
    mixture.log_sharpness[0] = -cholesky(correlation, columns, floors)
    mixture.idle[0] = 0
    for i in range(columns):
        is_constant = mixture.typical[i] < 1.01 * space.floor[i]
        mixture.idle[0] += is_constant or correlation[i, i] ** 2 < IDLE_SHARE
    invert_factored(correlation, columns, densities.precision[slot])
    densities.dof[slot] = BACKGROUND_DOF
    log_peak = log_constant(BACKGROUND_DOF, columns) + mixture.log_sharpness[0]
    densities.log_peak[slot] = log_peak - log_volume
    return cost


@inlined
def tail_area(drop: float, dof: float, columns: int, rank: int) -> float:
    """The chance of a log density at least `drop` below the peak, if `rank` directions vary."""
    log_base = 2 * drop / (dof + columns)
    if rank == 1 and dof > 4:
        # Wallace's normalising transform: within a few per cent, at a tenth of the cost.
        return 2 * special.normal_tail(math.sqrt((dof - 0.5) * log_base))
    inside = math.exp(-log_base)
    return special.incomplete_beta(dof / 2, rank / 2, inside, 1 - inside)
