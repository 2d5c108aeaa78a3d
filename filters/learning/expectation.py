"""The E-step: how the rows divide among slots and states, and their log likelihood."""

from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics.chain import (
    count_moves,
    transition_matrix,
)
from sohmm.filters.emissions import family
from sohmm.filters.emissions.lags import is_astray, keeps_to_level
from sohmm.filters.emissions.layout import owner_of
from sohmm.filters.inference.smoothing import forward_backward
from sohmm.filters.learning.layout import Block, Fit
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inner
from sohmm.filters.numerics.linear import total_of

# A state that is less likely than this is as easily entered afresh.
NEGLIGIBLE = 1e-9


@inner
def smooth(block: Block, fit: Fit, weighed: Floats) -> float:
    """Divide the rows among the states by their (K, T) weights, and then among the slots."""
    mixture, chain, posterior, timeline = fit.mixture, fit.chain, fit.posterior, block.timeline
    share, likelihoods, smoothed = posterior.share, posterior.likelihoods, posterior.smoothed
    length, background = likelihoods.shape[1], len(share) - 1
    log_likelihood = forward_backward(
        weighed,
        timeline.kind,
        chain.matrices,
        posterior.filtered,
        smoothed,
        chain.pairs,
        chain.blocks[0],
        NEGLIGIBLE,
    )
    for t in range(length):
        share[background, t] = 1.0
    for slot in range(background):
        state, used = owner_of(mixture, slot), mixture.weight[slot] > 0
        own, rest = share[slot], share[background]
        for t in range(0 if used else length):
            own[t] = 0.0
        for t in range(length if used else 0):
            own[t] = own[t] / likelihoods[state, t] * smoothed[state, t]
            rest[t] -= own[t]
    count_moves(chain, timeline, fit.moves)
    return log_likelihood


@inner
def state_likelihoods(block: Block, fit: Fit) -> float:
    """Set each slot's weighted density and each state's sum of them, relative to a row's best."""
    mixture, posterior = fit.mixture, fit.posterior
    share, likelihoods, top = posterior.share, posterior.likelihoods, posterior.lines[0]
    densities, length, background = mixture.densities, len(top), len(share) - 1
    chain, timeline = fit.chain, block.timeline
    for kind in range(len(timeline.gaps)):
        gap, matrix = timeline.gaps[kind], chain.matrices[kind]
        transition_matrix(chain.rates, gap, timeline.continuous, chain.blocks, matrix)
    for t in range(length):
        top[t] = -1e300
    for slot in range(len(share)):
        if mixture.weight[slot] > 0:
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
            if keeps_to_level(block.space, len(likelihoods)):
                _use_level_where_astray(block, fit, slot)
            for t in range(length):
                top[t] = max(top[t], share[slot, t])
    for slot in range(background, -1, -1):
        weight = mixture.weight[slot]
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
    return total_of(top)


@inner
def _use_level_where_astray(block: Block, fit: Fit, slot: int) -> None:
    share, distance, modes = fit.posterior.share, fit.posterior.distance, len(fit.mixture.owner)
    for t in range(share.shape[1] if modes <= slot < 2 * modes else 0):
        if is_astray(fit.mixture.densities, slot - modes, slot, block.rows, t):
            share[slot, t], distance[slot, t] = share[slot - modes, t], distance[slot - modes, t]
