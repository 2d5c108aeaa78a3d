"""The M-step: evidence from the rows' shares, and parameters from the evidence."""

import math

from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics.chain import (
    estimate_rates,
)
from sohmm.filters.emissions import family
from sohmm.filters.emissions.lags import LAG_REACH
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.emissions.moments import NEGLIGIBLE_SHARE, collect, heed_observed, pool
from sohmm.filters.learning.layout import Block, Fit
from sohmm.filters.numerics.compiled import inner
from sohmm.filters.numerics.linear import dot, plus, total_of

# The share of outliers: half of one in a prior of 100 values, never so small that a spike looks
# like a switch, nor so large that a regime can hide among them.
PRIOR_OUTLIERS, PRIOR_VALUES, FEWEST_OUTLIERS, MOST_OUTLIERS = 0.5, 100.0, 5e-5, 0.03
# Tail weight, 1 / dof: between all but normal and barely having a variance. It starts at
# PRIOR_TAIL, which counts as TAIL_WEIGHT observations.
LIGHTEST_TAIL, HEAVIEST_TAIL, PRIOR_TAIL, TAIL_WEIGHT = 0.002, 0.4, 0.05, 30.0
# Rows that a slot needs to show any.
SHAPELY = 8
# A mode that follows its past returns to its level with at least this chance, which is how it is
# entered and how it recovers from a spike among its lags.
LEAST_RESET = 0.002


@inner
def update(block: Block, fit: Fit, guessed: bool) -> float:
    """Take the M-step, and return what the parameters cost. Guessed shares have no densities."""
    gather(block, fit, guessed)
    return maximise(block, fit)


@inner
def gather(block: Block, fit: Fit, guessed: bool) -> None:
    """Set the total evidence from the rows' shares and the past."""
    mixture, posterior, total, past = fit.mixture, fit.posterior, fit.total, fit.past
    recency, smoothed, modes = posterior.lines[2], posterior.smoothed, len(mixture.owner)
    length = len(recency)
    for state in range(len(smoothed)):
        keep, outliers = 1.0, dot(posterior.share[2 * modes], smoothed[state], length)
        for t in range(length):
            recency[t] = 1.0
        for t in range(length - 1 if block.decay < 1 else -1, -1, -1):
            recency[t] = keep
            keep *= 1 - smoothed[state, t] * (1 - block.decay)
        total.outliers[state] = max(outliers, 0.0) + keep * past.outliers[state]
        for other in range(len(smoothed)):
            total.moves[state, other] = fit.moves[state, other] + keep * past.moves[state, other]
        for mode in range(modes):
            if mixture.owner[mode] == state:
                _gather_mode(block, fit, mode, guessed, keep)
    if block.space.family == REAL and not guessed:
        _estimate_tail(block, fit)


@inner
def _gather_mode(block: Block, fit: Fit, mode: int, guessed: bool, keep: float) -> None:
    space, rows, scratch, mixture = block.space, block.rows, block.scratch, fit.mixture
    densities, share, total = mixture.densities, fit.posterior.share, fit.total
    weights, trust, recency = fit.posterior.lines[0], fit.posterior.lines[1], fit.posterior.lines[2]
    smoothed, follower = fit.posterior.smoothed[mixture.owner[mode]], len(mixture.owner) + mode
    # Among many states, most have only their past.
    length = len(weights) if total_of(smoothed) > NEGLIGIBLE_SHARE else 0
    weights, trust = weights[:length], trust[:length]
    follows = mixture.weight[follower] > 0 and not guessed

    resets = dot(share[mode], recency, length)
    for t in range(length):
        weights[t] = (share[mode, t] + share[follower, t]) * recency[t]
    slot = -1 if guessed else mode
    _set_trust(block, fit, slot, trust)
    patchy = collect(space, rows, weights, trust, densities, slot, total.level, mode, scratch)
    heed_observed(rows, patchy, total.level, mode, scratch)
    if not follows:  # Should the past start to help, it begins with a tenth of resets.
        resets = 0.1 * total.level.count[mode]
    total.resets[mode] = resets + keep * fit.past.resets[mode]
    pool(total.level, mode, fit.past.level, mode, keep)

    columns, features = densities.coefficients.shape[1:]
    if features == 0:
        return
    if follows:
        slot = follower
        _set_trust(block, fit, slot, trust)
    elif guessed:  # A draft leaves the distances of the trial it came from in the last slot.
        _set_trust(block, fit, 2 * len(mixture.owner), trust)
    for t in range(1, length):
        weights[t] = share[follower, t] * recency[t] if follows else weights[t] * smoothed[t - 1]
    for t in range(min(1, length)):
        weights[t] = 0.0
    for j in range(columns):
        centre = total.level.mean[mode, j]
        variance = total.level.scatter[mode, j, j] / max(total.level.weight[mode], 1e-9)
        reach = LAG_REACH * math.sqrt(max(variance, max(mixture.typical[j], space.floor[j])))
        for feature in range(1, features + 1):
            lags = rows.values[feature * columns + j]
            for t in range(length):
                weights[t] = weights[t] if abs(lags[t] - centre) < reach else 0.0
    collect(space, rows, weights, trust, densities, slot, total.lagged, mode, scratch)
    pool(total.lagged, mode, fit.past.lagged, mode, keep)


@inner
def _set_trust(block: Block, fit: Fit, slot: int, trust: Floats) -> None:
    """Each row's precision: what Student's t expects of it, or a single count's exposure."""
    if slot < 0 or block.space.family != REAL:
        for t in range(len(trust)):
            trust[t] = block.rows.exposure[0, t] if len(block.rows.exposure) == 1 else 1.0
        return
    dof, distance = 1 / fit.mixture.tail[0], fit.posterior.distance[slot]
    for t in range(len(trust)):
        trust[t] = (dof + len(block.space.floor)) / (dof + distance[t])


@inner
def _estimate_tail(block: Block, fit: Fit) -> None:
    """Move the tail weight until q / (dof + q) varies as much as its Beta law says it should."""
    mixture, posterior = fit.mixture, fit.posterior
    columns, dof = max(len(block.space.floor) - mixture.idle[0], 1), 1 / mixture.tail[0]
    count = ratio = 0.0
    for slot in range(len(mixture.weight) - 1):
        if mixture.weight[slot] == 0 or total_of(posterior.share[slot]) < SHAPELY:
            continue
        size = first = second = 0.0
        for t in range(posterior.share.shape[1]):
            share = 0.0 if block.rows.partial[t] else posterior.share[slot, t]
            distance = posterior.distance[slot, t]
            part = distance / (dof + distance)
            size, first = plus(size, share), plus(first, share * part)
            second = plus(second, share * part * part)
        # A mode held up by the variance floor has no shape to speak of.
        if size > SHAPELY and first > 0.5 * size * columns / (dof + columns):
            count += size
            variation = second * size / (first * first) - 1
            ratio += size * variation * columns * (dof + columns + 2) / (2 * dof)
    if count > 0:
        offset = 1 / (columns + 2)
        target = (mixture.tail[0] + offset) * ratio / count - offset
        target += (PRIOR_TAIL - target) * TAIL_WEIGHT / (count + TAIL_WEIGHT)
        mixture.tail[0] = min(max(target, LIGHTEST_TAIL), HEAVIEST_TAIL)


@inner
def maximise(block: Block, fit: Fit) -> float:
    space, scratch, mixture, total = block.space, block.scratch, fit.mixture, fit.total
    modes, counts = len(mixture.owner), total.level.count
    outliers, values = PRIOR_OUTLIERS, PRIOR_VALUES
    for state in range(len(total.outliers)):
        outliers += total.outliers[state]
    largest = 0
    for mode in range(modes):
        values += counts[mode]
        largest = mode if counts[mode] > counts[largest] else largest
    outlier_rate = min(max(outliers / (values + outliers), FEWEST_OUTLIERS), MOST_OUTLIERS)
    mixture.weight[2 * modes] = outlier_rate

    cost = family.estimate_background(space, mixture, total.level, scratch)
    cost += estimate_rates(total.moves, block.timeline.tick, fit.chain.rates)
    for turn in range(modes):
        mode, siblings = (largest + turn) % modes, 0.0
        for other in range(modes):
            siblings += counts[other] + 0.5 if mixture.owner[other] == mixture.owner[mode] else 0.0
        weight = (1 - outlier_rate) * (counts[mode] + 0.5) / siblings
        level_cost = family.estimate_level(space, mixture, total.level, mode, largest, scratch)
        lagged_cost = family.estimate_lagged(space, mixture, total.lagged, mode, largest, scratch)
        reset = min(max((total.resets[mode] + 0.1) / (counts[mode] + 1), LEAST_RESET), 0.9)
        mixture.weight[mode] = weight * reset if lagged_cost else weight
        mixture.weight[modes + mode] = weight - mixture.weight[mode]
        cost += level_cost + lagged_cost
    return cost
