"""Expectation-maximisation on a window of rows, on top of the folded evidence of older ones.

It works on the standard, label-free likelihood. Labels are attached afterwards.
"""

import math
from typing import NamedTuple

from sohmm.filters import special
from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.compiled import inlined, inner, kernel
from sohmm.filters.dynamics.chain import (
    Chain,
    Timeline,
    count_moves,
    estimate_rates,
    transition_matrix,
)
from sohmm.filters.emissions import anchor, family
from sohmm.filters.emissions.layout import REAL, Mixture, Moments, Rows, Scratch, Space, owner_of
from sohmm.filters.emissions.moments import collect, heed_observed, pool
from sohmm.filters.smoothing import forward_backward

# The share of outliers: half of one in a prior of 100 values, never so small that a spike looks
# like a switch, nor so large that a regime can hide among them.
PRIOR_OUTLIERS, PRIOR_VALUES, FEWEST_OUTLIERS, MOST_OUTLIERS = 0.5, 100.0, 5e-5, 0.03
# Tail weight, 1 / dof: between all but normal and barely having a variance. It starts at
# PRIOR_TAIL, which counts as TAIL_WEIGHT observations.
LIGHTEST_TAIL, HEAVIEST_TAIL, PRIOR_TAIL, TAIL_WEIGHT = 0.002, 0.4, 0.05, 30.0
# A mode that follows its past returns to its level with at least this chance, which is how it is
# entered and how it recovers from a spike among its lags.
LEAST_RESET = 0.002
# Rows whose lags lie this many scales from a mode's level say nothing of its autoregression.
LAG_REACH = 6.0


class Evidence(NamedTuple):
    """Everything that some rows say about M modes and K states."""

    level: Moments
    lagged: Moments
    resets: Floats  # (M,) rows explained by a mode's level rather than by its past
    outliers: Floats  # (K,)
    moves: Floats  # (K, K)


class Block(NamedTuple):
    """The rows to fit and the rules to fit them by."""

    space: Space
    rows: Rows
    timeline: Timeline
    decay: float  # what a state's evidence keeps at each of its own observations
    scratch: Scratch


class Posterior(NamedTuple):
    """How the T rows divide among the S slots and K states."""

    share: Floats  # (S, T)
    distance: Floats  # (S, T) squared, in scales
    likelihoods: Floats  # (K, T)
    weighed: Floats  # (K, T) the same, tempered and anchored
    filtered: Floats  # (K, T)
    smoothed: Floats  # (K, T)
    lines: Floats  # (3, T) working space


class Fit(NamedTuple):
    mixture: Mixture
    chain: Chain
    past: Evidence
    total: Evidence  # the past and the window together
    moves: Floats  # (K, K) in the window alone
    posterior: Posterior
    dormant: Flags  # (K,) states known to have no rows in the window, whose densities are skipped


# EM stops once a pass gains less than TOLERANCE nats, which no decision turns on. All later passes
# together are expected to gain at most PROSPECT times the last.
TOLERANCE, PROSPECT = 0.4, 3.0
# Where `improve` starts: from parameters, from shares that the last E-step left, or from shares
# that were made up, with no densities behind them.
FROM_PARAMETERS, FROM_SHARES, FROM_GUESS = range(3)


@kernel
def improve(block: Block, fit: Fit, start: int, steps: int, target: float) -> tuple[float, float]:
    """Take up to `steps` half steps, E and M in turn, while they help and may reach the target.

    Returns the last E-step's log likelihood and the last M-step's cost of the parameters.
    """
    log_likelihood, cost, score = -math.inf, 0.0, -math.inf
    for step in range(steps):
        if (step % 2 == 0) == (start == FROM_PARAMETERS):
            log_likelihood = _expect(block, fit)
            previous, score = score, log_likelihood - cost
            progress = score - previous if step != 2 else math.inf  # The start had no cost.
            if progress < TOLERANCE or score + PROSPECT * progress < target:
                break
        else:
            _gather(block, fit, start == FROM_GUESS and step == 0)
            cost = _maximise(block, fit)
    return log_likelihood, cost


@inner
def _expect(block: Block, fit: Fit) -> float:
    mixture, chain, posterior, timeline = fit.mixture, fit.chain, fit.posterior, block.timeline
    share, likelihoods, smoothed = posterior.share, posterior.likelihoods, posterior.smoothed
    log_scale = _state_likelihoods(block, fit)
    length = likelihoods.shape[1]
    for kind in range(len(timeline.gaps)):
        gap, matrix = timeline.gaps[kind], chain.matrices[kind]
        transition_matrix(chain.rates, gap, timeline.continuous, chain.blocks, matrix)

    background = len(share) - 1
    for slot in range(background):
        state = owner_of(mixture, slot)
        for t in range(length if _is_used(fit, slot) else 0):
            share[slot, t] /= likelihoods[state, t]
    weighed = posterior.weighed
    _weigh(block.rows, fit)
    log_likelihood = forward_backward(
        weighed,
        timeline.kind,
        chain.matrices,
        posterior.filtered,
        smoothed,
        chain.pairs,
        chain.blocks[0],
    )
    if mixture.anchor.dependence[0] > 0:
        log_likelihood = _predictive(posterior)
    for t in range(length):
        share[background, t] = 1.0
    for slot in range(background):
        state, is_used = owner_of(mixture, slot), _is_used(fit, slot)
        for t in range(length):
            share[slot, t] = share[slot, t] * smoothed[state, t] if is_used else 0.0
            share[background, t] -= share[slot, t]
    count_moves(chain, timeline, fit.moves)
    return log_scale + log_likelihood


@inlined
def _is_used(fit: Fit, slot: int) -> bool:
    if slot == len(fit.mixture.weight) - 1:
        return bool(fit.mixture.weight[slot] > 0)
    return bool(fit.mixture.weight[slot] > 0 and not fit.dormant[owner_of(fit.mixture, slot)])


@inner
def _weigh(rows: Rows, fit: Fit) -> None:
    posterior = fit.posterior
    rule, weighed, top = fit.mixture.anchor, posterior.weighed, posterior.lines[0]
    states, length = weighed.shape
    if rule.dependence[0] == 0 or states == 1:
        for k in range(states):
            for t in range(length):
                weighed[k, t] = posterior.likelihoods[k, t]
        return
    for t in range(length):
        top[t] = -1e300
    for k in range(states):
        if fit.dormant[k]:
            for t in range(length):
                weighed[k, t] = -1e300
            continue
        for t in range(length):
            weighed[k, t] = rule.temper[0] * special.log(posterior.likelihoods[k, t])
        for j in range(len(rule.weight)):
            weight, centre, spread = rule.weight[j], rule.centre[k, j], rule.spread[k, j]
            for t in range(length if weight > 0 else 0):
                weighed[k, t] += weight * anchor.log_fit(rows.values[j, t], centre, spread)
        for t in range(length):
            top[t] = max(top[t], weighed[k, t])
    for k in range(states):
        for t in range(length):
            weighed[k, t] = special.exp(weighed[k, t] - top[t]) + 1e-150


@inner
def _predictive(posterior: Posterior) -> float:
    """The log likelihood of the rows as the filter would have predicted them."""
    likelihoods, filtered, weighed = posterior.likelihoods, posterior.filtered, posterior.weighed
    density, total = posterior.lines[0], posterior.lines[1]
    for t in range(len(total)):
        density[t] = total[t] = 0.0
    for k in range(len(filtered)):
        for t in range(len(total)):
            ahead = filtered[k, t] / weighed[k, t]
            density[t] += ahead * likelihoods[k, t]
            total[t] += ahead
    log_likelihood = 0.0
    for t in range(len(total)):
        log_likelihood += special.log(density[t] / total[t])
    return log_likelihood


@inner
def _state_likelihoods(block: Block, fit: Fit) -> float:
    """Set each slot's weighted density and each state's sum of them, relative to a row's best."""
    mixture, posterior = fit.mixture, fit.posterior
    share, likelihoods, top = posterior.share, posterior.likelihoods, posterior.lines[0]
    densities, length, background = mixture.densities, len(top), len(share) - 1
    for t in range(length):
        top[t] = -1e300
    for slot in range(len(share)):
        if _is_used(fit, slot):
            precision, distance = densities.precision[slot], posterior.distance[slot]
            family.log_densities(
                block.space,
                densities,
                slot,
                precision,
                block.rows,
                block.scratch,
                distance,
                share[slot],
            )
            for t in range(length):
                top[t] = max(top[t], share[slot, t])
    for slot in range(background, -1, -1):
        weight = mixture.weight[slot] if _is_used(fit, slot) else 0.0
        for t in range(length if weight > 0 else 0):
            share[slot, t] = weight * special.exp(share[slot, t] - top[t])
        if slot == background:
            for k in range(len(likelihoods)):
                for t in range(length):
                    likelihoods[k, t] = share[slot, t] + 1e-150
        elif weight > 0:
            state = owner_of(mixture, slot)
            for t in range(length):
                likelihoods[state, t] += share[slot, t]
    log_scale = 0.0
    for t in range(length):
        log_scale += top[t]
    return log_scale


@inner
def _gather(block: Block, fit: Fit, guessed: bool) -> None:
    """Set the total evidence from the rows' shares and the past."""
    mixture, posterior, total, past = fit.mixture, fit.posterior, fit.total, fit.past
    recency, smoothed, modes = posterior.lines[2], posterior.smoothed, len(mixture.owner)
    length = len(recency)
    for state in range(len(smoothed)):
        keep, outliers = 1.0, 0.0
        for t in range(length):
            recency[t] = 1.0
            outliers += posterior.share[2 * modes, t] * smoothed[state, t]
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
    follower, length = (
        len(mixture.owner) + mode,
        0 if fit.dormant[mixture.owner[mode]] else len(weights),
    )
    weights, trust = weights[:length], trust[:length]
    follows = mixture.weight[follower] > 0 and not guessed

    resets = 0.0
    for t in range(length):
        weights[t] = (share[mode, t] + share[follower, t]) * recency[t]
        resets += share[mode, t] * recency[t]
    slot = -1 if guessed else mode
    _set_trust(block, fit, slot, trust)
    patchy = collect(space, rows, weights, trust, densities, slot, total.level, mode, scratch)
    heed_observed(rows, patchy, total.level, mode, scratch)
    if not follows:  # Should the past start to help, it begins with a tenth of resets.
        resets = 0.1 * total.level.count[mode]
    total.resets[mode] = resets + keep * fit.past.resets[mode]
    pool(total.level, fit.past.level, mode, keep)

    columns, features = densities.coefficients.shape[1:]
    if features == 0:
        return
    if follows:
        slot = follower
        _set_trust(block, fit, slot, trust)
    elif guessed:  # A draft leaves the distances of the trial it came from in the last slot.
        _set_trust(block, fit, 2 * len(mixture.owner), trust)
    smoothed = fit.posterior.smoothed[mixture.owner[mode]]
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
    pool(total.lagged, fit.past.lagged, mode, keep)


@inner
def _set_trust(block: Block, fit: Fit, slot: int, trust: Floats) -> None:
    """Student's t is a normal whose precision varies: this is each row's expected precision."""
    if slot < 0 or block.space.family != REAL:
        for t in range(len(trust)):
            trust[t] = 1.0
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
        if not _is_used(fit, slot):
            continue
        size = first = second = 0.0
        for t in range(posterior.share.shape[1]):
            share = 0.0 if block.rows.partial[t] else posterior.share[slot, t]
            distance = posterior.distance[slot, t]
            part = distance / (dof + distance)
            size += share
            first += share * part
            second += share * part * part
        # A mode held up by the variance floor has no shape to speak of.
        if size > 8 and first > 0.5 * size * columns / (dof + columns):
            count += size
            variation = second * size / (first * first) - 1
            ratio += size * variation * columns * (dof + columns + 2) / (2 * dof)
    if count > 0:
        offset = 1 / (columns + 2)
        target = (mixture.tail[0] + offset) * ratio / count - offset
        target += (PRIOR_TAIL - target) * TAIL_WEIGHT / (count + TAIL_WEIGHT)
        mixture.tail[0] = min(max(target, LIGHTEST_TAIL), HEAVIEST_TAIL)


@inner
def _maximise(block: Block, fit: Fit) -> float:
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
        mixture.cost[mode] = level_cost + lagged_cost
        cost += mixture.cost[mode]
    if space.family == REAL:
        anchor.estimate(space, mixture, counts, scratch)
    return cost
