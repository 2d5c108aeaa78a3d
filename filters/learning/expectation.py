"""The E-step: how the rows divide among slots and states, and their log likelihood."""

from sohmm.filters import special
from sohmm.filters.compiled import inner
from sohmm.filters.dynamics.chain import (
    count_moves,
    transition_matrix,
)
from sohmm.filters.emissions import anchor, family
from sohmm.filters.emissions.layout import Rows, owner_of
from sohmm.filters.learning.layout import Block, Fit, Posterior, is_used
from sohmm.filters.smoothing import forward_backward


@inner
def expect(block: Block, fit: Fit) -> float:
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
        for t in range(length if is_used(fit, slot) else 0):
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
        state, used = owner_of(mixture, slot), is_used(fit, slot)
        for t in range(length):
            share[slot, t] = share[slot, t] * smoothed[state, t] if used else 0.0
            share[background, t] -= share[slot, t]
    count_moves(chain, timeline, fit.moves)
    return log_scale + log_likelihood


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
        if is_used(fit, slot):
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
        weight = mixture.weight[slot] if is_used(fit, slot) else 0.0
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
