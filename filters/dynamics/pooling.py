"""Letting states share what their rates have in common.

Each state's own counts pin its rates loosely. Where the evidence is that states last about equally
long, or are left for every other state alike, predictions lean that much harder on the pool.
"""

import math

from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics.chain import DESTINATION_WEIGHT, PRIOR_JUMPS, UNTRAVELLED, jumps_from
from sohmm.filters.numerics.compiled import inner, kernel

# The prior jumps, in all and to each destination, that stand for "alike".
ALIKE_JUMPS, ALIKE_DESTINATION = 20.0, 8.0


@kernel
def pool_rates(moves: Floats, rates: Floats) -> None:
    """Move rates estimated state by state toward pooled ones, as far as those are likely."""
    states, all_jumps, all_time = len(moves), 0.0, 0.0
    for k in range(states):
        all_jumps += jumps_from(moves, k)
        all_time += moves[k, k]
    if all_jumps < states or not all_time > 0:
        return
    pooled, for_stays, for_destinations = all_jumps / all_time, 0.0, 0.0
    for k in range(states):
        for_stays += _stay_evidence(moves, k, ALIKE_JUMPS, pooled)
        for_stays -= _stay_evidence(moves, k, 2 * PRIOR_JUMPS, pooled)
        for_destinations += _destination_evidence(moves, k, ALIKE_DESTINATION)
        for_destinations -= _destination_evidence(moves, k, DESTINATION_WEIGHT)
    alike_stays = 1 / (1 + math.exp(-max(for_stays, -50.0)))
    alike_destinations = 1 / (1 + math.exp(-max(for_destinations, -50.0)))
    for k in range(states):
        jumps, own = jumps_from(moves, k), -rates[k, k]
        shared = (jumps + ALIKE_JUMPS) / (moves[k, k] + ALIKE_JUMPS / pooled)
        rates[k, k] = -(own + alike_stays * (shared - own))
        for to in range(states):
            if to != k:
                even = (moves[k, to] + ALIKE_DESTINATION) / (
                    jumps + ALIKE_DESTINATION * (states - 1)
                )
                chance = rates[k, to] / own
                rates[k, to] = -rates[k, k] * (chance + alike_destinations * (even - chance))


@inner
def _stay_evidence(moves: Floats, state: int, weight: float, pooled: float) -> float:
    """Of a state's jumps in its time, under a Gamma prior around the pooled rate."""
    jumps, time = jumps_from(moves, state), weight / pooled
    gammas = math.lgamma(weight + jumps) - math.lgamma(weight)
    return (
        gammas + weight * math.log(time) - (weight + jumps) * math.log(time + moves[state, state])
    )


@inner
def _destination_evidence(moves: Floats, state: int, weight: float) -> float:
    total = weight * (len(moves) - 1)
    evidence = math.lgamma(total) - math.lgamma(total + jumps_from(moves, state))
    for to in range(len(moves)):
        if to != state and moves[state, to] > UNTRAVELLED:
            evidence += math.lgamma(weight + moves[state, to]) - math.lgamma(weight)
    return evidence
