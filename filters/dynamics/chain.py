"""What all dynamics share: rates of moving between states, and their estimate.

`moves[k, l]` counts jumps from k to l, and `moves[k, k]` the time spent in k. `rates` is the
generator: jumps per unit of time off the diagonal, and minus their sum on it. A unit is a step,
or a second under continuous dynamics.
"""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.dynamics import continuous, markov
from sohmm.filters.numerics.compiled import inner, kernel
from sohmm.filters.numerics.linear import copy_square, multiply
from sohmm.filters.numerics.structs import struct

# The gap before the first value of a sequence: long enough to forget the state.
RESTART = math.inf
# Prior jumps to each other state, given that there is a jump.
DESTINATION_WEIGHT = 0.7
# A state's rate of leaving leans on the pooled one with the weight of this many jumps...
PRIOR_JUMPS = 0.5
# ...seen over at most this many steps, so that a brief state in a quiet stream stays brief.
PRIOR_STEPS = 10.0
# A gap counts for at most this many typical ones.
LONG_GAP = 100.0
# Among many states, nearly all pairs have had fewer moves than this, which cost nothing.
UNTRAVELLED = 1e-6


@struct
class Timeline(NamedTuple):
    """The gaps before each of T rows. Rows with like gaps share one of G transition matrices."""

    kind: Ints  # (T,) index into gaps
    gaps: Floats  # (G,)
    continuous: bool
    tick: float  # a typical gap


@struct
class Chain(NamedTuple):
    rates: Floats  # (K, K)
    matrices: Floats  # (G, K, K) transition probabilities over each gap
    pairs: Floats  # (G, K, K) the likelihood's gradient in those probabilities
    blocks: Floats  # (4, 2K, 2K) working space


def empty_chain(rates: Floats, gaps: int) -> Chain:
    shape, side = (gaps, *rates.shape), 2 * len(rates)
    return Chain(rates, np.zeros(shape), np.zeros(shape), np.empty((4, side, side)))


@inner
def jumps_from(moves: Floats, state: int) -> float:
    total = 0.0
    for to in range(len(moves)):
        total += moves[state, to] if to != state else 0.0
    return total


@inner
def estimate_rates(moves: Floats, tick: float, rates: Floats) -> float:
    """Set the rates from counted moves and return what they cost, in nats."""
    states, all_jumps, all_time = len(moves), PRIOR_JUMPS, PRIOR_STEPS * tick
    for k in range(states):
        all_jumps += jumps_from(moves, k)
        all_time += moves[k, k]
    prior_time = min(PRIOR_JUMPS * all_time / all_jumps, PRIOR_STEPS * tick)
    prior_total, cost = DESTINATION_WEIGHT * (states - 1), 0.0
    rates[0, 0] = 0.0
    for k in range(states if states > 1 else 0):
        jumps = jumps_from(moves, k)
        leaving = (jumps + PRIOR_JUMPS) / (moves[k, k] + prior_time + PRIOR_JUMPS * tick)
        cost += 0.5 * math.log(1 + jumps)
        cost += math.lgamma(jumps + prior_total) - math.lgamma(prior_total)
        for other in range(states):
            if other != k:
                chance = (moves[k, other] + DESTINATION_WEIGHT) / (jumps + prior_total)
                rates[k, other] = leaving * chance
                if moves[k, other] > UNTRAVELLED:
                    cost += moves[k, other] * math.log(chance) + math.lgamma(DESTINATION_WEIGHT)
                    cost -= math.lgamma(moves[k, other] + DESTINATION_WEIGHT)
        rates[k, k] = -leaving
    return cost


@inner
def transition_matrix(
    rates: Floats, gap: float, is_continuous: bool, blocks: Floats, out: Floats
) -> None:
    """Write the probabilities of moving over one gap."""
    states = len(rates)
    if gap == RESTART:
        for k in range(states):
            for other in range(states):
                out[k, other] = 1 / states
        return
    copy_square(rates, states, blocks[0])
    _evolve(blocks, states, states, gap, is_continuous)
    copy_square(blocks[1], states, out)


def step_matrix(rates: Floats, gap: float, is_continuous: bool) -> Floats:
    """Return the probabilities of moving over one gap."""
    matrix = np.empty(rates.shape)
    _step_matrix(rates, float(gap), is_continuous, np.empty((4, *rates.shape)), matrix)
    return matrix


@kernel
def _step_matrix(
    rates: Floats, gap: float, is_continuous: bool, blocks: Floats, out: Floats
) -> None:
    transition_matrix(rates, gap, is_continuous, blocks, out)


@inner
def count_moves(chain: Chain, timeline: Timeline, moves: Floats) -> None:
    """Set `moves` to the jumps and times expected within the gaps, given the data.

    Evolving [[R', W], [0, R']] over a gap leaves in its corner the integral, over the moment of a
    jump, of the chance of getting there and on from there (Van Loan, 1978).
    """
    states, blocks = len(moves), chain.blocks
    for k in range(states):
        for other in range(states):
            moves[k, other] = 0.0
    for kind in range(len(timeline.gaps)):
        gap = timeline.gaps[kind]
        if gap == RESTART or gap == 0:
            continue
        corner, offset = chain.pairs[kind], 0
        if timeline.continuous or gap != 1:
            for k in range(states):
                for other in range(states):
                    blocks[0, k, other] = chain.rates[other, k]
                    blocks[0, states + k, states + other] = chain.rates[other, k]
                    blocks[0, k, states + other] = corner[k, other]
                    blocks[0, states + k, other] = 0.0
            _evolve(blocks, 2 * states, states, gap, timeline.continuous)
            corner, offset = blocks[1], states
        # What happens deep inside a long gap only echoes the present rates, so it counts little.
        heed = min(1.0, LONG_GAP * timeline.tick / gap)
        for k in range(states):
            for other in range(states):
                expected = heed * corner[k, offset + other] * chain.rates[k, other]
                moves[k, other] += expected if other != k else heed * corner[k, offset + k]
                if not timeline.continuous:  # A step is spent in k even if it ends in a jump.
                    moves[k, k] += expected


@inner
def _evolve(blocks: Floats, size: int, states: int, gap: float, is_continuous: bool) -> None:
    """Turn the generator in blocks[0] into the matrix for a gap, in blocks[1]."""
    fastest = 1e-300
    for k in range(states):
        fastest = max(fastest, -blocks[0, k, k])
    if not is_continuous:
        markov.power(blocks, size, int(min(gap, markov.MIXED_STEPS)))
        return
    for _ in range(continuous.short_exponential(blocks, size, gap, fastest)):
        multiply(blocks[1], blocks[1], size, blocks[2])
        copy_square(blocks[2], size, blocks[1])
