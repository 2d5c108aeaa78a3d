"""How each pair of states is told apart, and the evidence that this gives the filter.

A pair is compared on one rung of the ladder, along one direction, or else by its densities. No
evidence is counted twice, since no pair uses two rungs, but for a live value that has strayed.
A state's score is its log likelihood ratio against the states believed so far, which is plain
Bayes wherever all pairs use their densities.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.inference.ladder import HOPS, RUNGS, WIDTHS, Ladder
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined, kernel
from sohmm.filters.numerics.structs import struct

BY_DENSITY = -1
# A direction uses at most this many features.
TERMS = 16
# Student's t with these degrees of freedom, so that one odd block decides nothing.
DOF = 4.0
# The most that a single value counts, so that a switch takes several; a block counts more a rung.
MOST_NATS, MORE_NATS = 1.5, 0.7
# Live labels need not wait for a wide block. A value within this many spreads of one state, and the
# second figure further from the other, counts so many nats for each spread beyond, up to a limit.
# The log of a ratio of widths counts as spreads.
HOME, STRAY, STRAY_NATS, MOST_STRAY_NATS = 3.0, 2.0, 0.7, 1.2
# States believed less than this are no yardstick for the others.
LEAST_BELIEF, NEGLIGIBLE_BELIEF = 0.02, 1e-6

PARTING = np.dtype(
    [
        ("rung", "i8"),
        ("clarity", "f8"),  # the distance between the states in their own spread, less doubts
        ("terms", "i8"),
        ("feature", "i8", TERMS),
        ("weight", "f8", TERMS),
        ("middle", "f8", TERMS),
        ("reach", "f8", TERMS),  # a feature counts up to this far from the middle
        ("half", "f8"),  # along the direction, the earlier state is at -half and the later at half
        ("spread", "f8", 2),
        ("share", "f8"),  # of a block's evidence, which is less if blocks depend on each other
        ("line", "i8"),  # that in which single values differ most
        ("levels", "f8", 2),
        ("widths", "f8", 2),  # 0 if single values are not heeded
    ]
)


@struct
class Partings(NamedTuple):
    """Models share them, so they never change."""

    place: Ints  # (pairs,) in the table, or BY_DENSITY
    table: Records
    used: Ints  # (rungs,) 1 for those that some pair is parted on


@inlined
def pair_index(first: int, second: int) -> int:
    """Pairs are listed as (0, 1), (0, 2), (1, 2), (0, 3) and so on."""
    low, high = min(first, second), max(first, second)
    return high * (high - 1) // 2 + low


def empty_partings(states: int, parted: int) -> Partings:
    place = np.full(states * (states - 1) // 2, BY_DENSITY)
    return Partings(place, np.zeros(parted, PARTING), np.zeros(RUNGS, np.int64))


@cache
def by_density(states: int) -> Partings:
    return empty_partings(states, 0)


@inlined
def _log_ratio(table: Records, pair: int, features: Floats) -> float:
    """For the later state of a pair against the earlier."""
    parting, along = table[pair], 0.0
    for term in range(parting["terms"]):
        apart, reach = (
            features[parting["feature"][term]] - parting["middle"][term],
            parting["reach"][term],
        )
        if not math.isnan(apart):
            along += parting["weight"][term] * min(max(apart, -reach), reach)
    first = (along + parting["half"]) / parting["spread"][0]
    second = (along - parting["half"]) / parting["spread"][1]
    tails = 0.5 * (DOF + 1) * special.log((DOF + first * first) / (DOF + second * second))
    ratio = parting["share"] * (tails + special.log(parting["spread"][0] / parting["spread"][1]))
    most = MOST_NATS + MORE_NATS * parting["rung"]
    return float(min(max(ratio, -most), most))


@inlined
def _stray_ratio(table: Records, pair: int, values: Floats) -> float:
    """What a single value adds, if it is far beyond one state's range and within the other's."""
    parting = table[pair]
    levels, widths, value = parting["levels"], parting["widths"], values[parting["line"]]
    first, second = abs(value - levels[0]) / widths[0], abs(value - levels[1]) / widths[1]
    if not min(first, second) < HOME:
        return 0.0
    nearer = first - second + special.log(widths[0] / widths[1])
    excess = abs(nearer) - STRAY
    return math.copysign(min(max(excess, 0.0) * STRAY_NATS, MOST_STRAY_NATS), nearer)


@inlined
def reweigh(
    partings: Partings,
    belief: Floats,
    heed: Floats,
    features: Floats,
    likelihood: Floats,
    scores: Floats,
    is_live: bool,
) -> None:
    """Turn each state's likelihood into its weight for labelling, of which the largest is one.

    `features[r]` is a block of rung r, which counts `heed[r]` times: 0 if none is due.
    Live, `features[0]` is always the latest value.
    """
    states, top, are_logs = len(belief), -1e300, False
    most = 0.0
    for k in range(states):
        scores[k], most = 0.0, max(most, belief[k])
    least = min(LEAST_BELIEF, most / 2)  # Among many states, belief may be thin in all.
    for held in range(states):
        for k in range(states if belief[held] > least else 0):
            if k == held:
                continue
            pair, table = partings.place[pair_index(k, held)], partings.table
            if pair == BY_DENSITY:
                for state in range(0 if are_logs else states):
                    likelihood[state] = special.log(likelihood[state] + 1e-300)
                scores[k] += belief[held] * (likelihood[k] - likelihood[held])
                are_logs = True
            else:
                rung = table[pair]["rung"]
                ratio = heed[rung] * _log_ratio(table, pair, features[rung]) if heed[rung] else 0.0
                if is_live and rung and table[pair]["widths"][0]:
                    ratio += _stray_ratio(table, pair, features[0])
                scores[k] += belief[held] * (ratio if k > held else -ratio)
    for k in range(states):
        top = max(top, scores[k])
    for k in range(states):
        likelihood[k] = special.exp(scores[k] - top) + 1e-150 if scores[k] < top else 1.0


def reweigh_rows(
    partings: Partings, ladder: Ladder, kind: Ints, matrices: Floats, lines: tuple[Floats, Floats]
) -> None:
    """Weigh (K, T) likelihoods into the second of `lines`, each block counting at its middle."""
    work, used = np.zeros((4, len(lines[0]))), partings.used.nonzero()[0]
    heed, features = np.zeros(RUNGS), np.empty((RUNGS, ladder.blocks[-1].shape[1]))
    _reweigh_rows(partings, used, ladder, kind, matrices, *lines, work, heed, features)


@kernel
def _reweigh_rows(
    partings: Partings,
    used: Ints,
    ladder: Ladder,
    kind: Ints,
    matrices: Floats,
    likelihoods: Floats,
    weighed: Floats,
    work: Floats,
    heed: Floats,
    features: Floats,
) -> None:
    states, length = likelihoods.shape
    belief, after, line, scores = work[0], work[1], work[2], work[3]
    after[0] = 1.0
    for t in range(length):
        for rung in used:
            heed[rung], start = 0.0, t - WIDTHS[rung] // 2
            if 0 <= start <= length - WIDTHS[rung] and start & (HOPS[rung] - 1) == 0:
                heed[rung], block = 1.0, ladder.blocks[rung][start >> rung]
                for feature in range(len(block)):
                    features[rung, feature] = block[feature]
        total = 0.0
        for to in range(states):
            belief[to], line[to] = 0.0, likelihoods[to, t]
        for origin in range(states):
            onward = matrices[kind[t], origin]
            for to in range(states if after[origin] > NEGLIGIBLE_BELIEF else 0):
                belief[to] += after[origin] * onward[to]
        reweigh(partings, belief, heed, features, line, scores, False)
        for k in range(states):
            weighed[k, t], after[k] = line[k], belief[k] * line[k]
            total += after[k]
        for k in range(states):
            after[k] *= 1 / total
