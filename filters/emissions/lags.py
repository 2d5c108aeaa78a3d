"""Autoregression: each column of a mode regresses on as much of its own past as pays.

A lag feature is the mean of a span of past values. By default spans double in length, so six
features reach 32 steps back; a declared `ar_order` uses single lags.
"""

import math

from sohmm.filters.emissions.layout import REAL, Densities, Moments, Rows, Scratch, Space
from sohmm.filters.numerics.compiled import inlined, inner
from sohmm.filters.numerics.linear import cholesky

# Nats, shared among the columns, for looking at the past at all. Without them, a level shift in
# a short series is explained away as autocorrelation.
ENTRY_COST = 5.0
# That is likeliest where the past explains little, so they rise with the share it leaves.
WEAK_ENTRY = 2.1
# Nats an observation, likewise: weaker dependence (correlation under 0.3) is left as noise.
LEAST_GAIN = 0.045
# Nats an observation for each further feature.
FEATURE_GAIN = 0.002
# Coefficients that sum to more than this make a state a random walk with a drift.
UNIT_ROOT = 0.98
# So do these, if the pull to the mean, times the rows, is what a walk shows by chance.
WALK_LIKE, WALK_PULL = 0.85, 10.0
# Rows whose lags lie this many scales from a mode's level say nothing of its autoregression.
LAG_REACH = 6.0
# With more states than this, it does not apply to them either. Fewer may be parts of one walk.
FEW_STATES = 2
# A mode whose values spread over this many of its steps is a walk or a trend, and may go anywhere.
ROAMING = 4.0


@inlined
def keeps_to_level(space: Space, states: int) -> bool:
    """Whether a mode follows its past only near its level, lest it follow into any other state."""
    return space.family == REAL and states > FEW_STATES and not space.lags_declared


@inlined
def is_astray(densities: Densities, mode: int, slot: int, rows: Rows, t: int) -> bool:
    """Whether the value before a row is out of a mode's reach in every column."""
    columns = densities.scale.shape[1]
    for j in range(columns):
        scale = densities.scale[mode, j]
        apart = abs(rows.values[columns + j, t] - densities.location[mode, j])
        if apart <= LAG_REACH * scale or scale > ROAMING * densities.scale[slot, j]:
            return False
    return True


@inner
def regress(
    space: Space,
    moments: Moments,
    mode: int,
    densities: Densities,
    slot: int,
    largest: int,
    scratch: Scratch,
) -> float:
    """Set a slot's coefficients and intercepts, and put its residual covariance in
    `scratch.squares[2]`. Return what the coefficients cost. If none pays, that is 0 and there
    is no covariance.
    """
    columns, features = densities.coefficients.shape[1:]
    coefficients, scatter = densities.coefficients[slot], moments.scatter[mode]
    cost, entry = 0.0, ENTRY_COST / columns + 0.3 * math.log(columns)  # Some column will seem to.
    for j in range(columns):
        is_usual = largest != slot and densities.coefficients[largest, j, 0] != 0
        cost += _regress_column(
            space,
            moments,
            mode,
            j,
            densities,
            slot,
            0.0 if is_usual else entry,
            scratch,
        )
        densities.location[slot, j] = moments.mean[mode, j]
        for a in range(features):
            lag_mean = moments.mean[mode, (a + 1) * columns + j]
            densities.location[slot, j] -= coefficients[j, a] * lag_mean
    for i in range(columns if cost else 0):
        for j in range(i + 1):
            total = 0.0
            for a in range(features + 1):
                left = -coefficients[i, a - 1] if a else 1.0
                for b in range(features + 1 if left else 0):
                    right = -coefficients[j, b - 1] if b else 1.0
                    total += left * right * scatter[a * columns + i, b * columns + j]
            scratch.squares[2, i, j] = total / max(moments.weight[mode], 1e-9)
    return cost


@inner
def _regress_column(
    space: Space,
    moments: Moments,
    mode: int,
    column: int,
    densities: Densities,
    slot: int,
    entry: float,
    scratch: Scratch,
) -> float:
    """One Cholesky factor, with the value last, gives the residual variance of every order."""
    columns, features = densities.coefficients.shape[1:]
    coefficients, count = densities.coefficients[slot, column], moments.count[mode]
    factor, floors, floor = scratch.squares[0], scratch.vectors[0], space.floor[column]
    for a in range(features):
        coefficients[a] = 0.0
    if count < 6:
        return 0.0
    for a in range(features + 1):
        row = (a + 1) % (features + 1) * columns + column
        for b in range(a + 1):
            other = (b + 1) % (features + 1) * columns + column
            factor[a, b] = moments.scatter[mode, row, other] / moments.weight[mode]
        factor[a, a] *= 1 + 1e-12
        floors[a] = max(0.1 * floor, 1e-12 * factor[a, a])
    variance = residual = max(factor[features, features], floor)
    cholesky(factor, features + 1, floors)

    order, cost, best = 0, 0.0, 0.0
    for a in range(min(features, int(count / 4))):
        residual = max(residual - factor[features, a] ** 2, max(floor, 1e-12 * variance))
        price = (a + 1) * (0.5 * math.log(count) + 0.5)
        hurdle = count * (LEAST_GAIN + a * FEATURE_GAIN)
        toll = entry * (1 + WEAK_ENTRY * residual / variance)
        gain = 0.5 * count * math.log(variance / residual) - price - max(toll, hurdle)
        if gain > best or space.lags_declared:
            order, cost, best = a + 1, price + toll, gain
    total = 0.0
    for a in range(order - 1, -1, -1):
        rest = factor[features, a]
        for b in range(a + 1, order):
            rest -= factor[b, a] * coefficients[b]
        coefficients[a] = rest / factor[a, a]
        total += coefficients[a]
    # No forecast may explode, and a walk must not be drawn back to where it happened to have been.
    if total > 1 or (
        total > WALK_LIKE and count * (1 - total) < WALK_PULL and not space.lags_declared
    ):
        coefficients[0] -= total - 1
    return cost
