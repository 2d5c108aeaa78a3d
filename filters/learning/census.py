"""How a fitted structure uses the rows: who stays how long, and how well states are told apart."""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters import special
from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.compiled import inner, kernel
from sohmm.filters.dynamics.chain import jumps_from
from sohmm.filters.learning.layout import Posterior

# Nats of memory that two states show by chance.
CHANCE_MEMORY = 1.5

STAYS = np.dtype(
    [
        ("occupancy", "f8"),  # expected rows
        ("rows", "f8"),  # rows where it is the likeliest state
        ("longest", "f8"),  # run of those
        ("typical", "f8"),  # the length of the run that its average row lies in
        ("visibility", "f8"),  # nats by which a visit stands out from the nearest other state
        ("memory", "f8"),  # from 0 to 1, how its sequel differs from that of any larger state
    ]
)


class Census(NamedTuple):
    path: Ints  # (T,) the likeliest state of each row
    states: np.ndarray  # (K,) of STAYS
    contrast: Floats  # (K, K) nats that one state's rows would lose under another


def take_census(posterior: Posterior, moves: Floats, all_moves: Floats, tick: float) -> Census:
    states, length = posterior.smoothed.shape
    census = Census(np.zeros(length, np.int64), np.zeros(states, STAYS), np.zeros((states, states)))
    _count(
        posterior.smoothed, posterior.weighed, posterior.lines[0], moves, all_moves, tick, census
    )
    return census


@kernel
def _count(
    smoothed: Floats,
    weighed: Floats,
    line: Floats,
    moves: Floats,
    all_moves: Floats,
    tick: float,
    census: Census,
) -> None:
    (states, length), path, contrast = smoothed.shape, census.path, census.contrast
    for t in range(length):
        line[t] = 0.0
    for k in range(states):
        occupancy = 0.0
        for t in range(length):
            occupancy += smoothed[k, t]
            path[t] = k if smoothed[k, t] > line[t] else path[t]
            line[t] = max(line[t], smoothed[k, t])
        census.states[k]["occupancy"] = occupancy
    start = 0
    for t in range(1, length + 1):
        if t == length or path[t] != path[start]:
            stays = census.states[path[start]]
            stays["rows"] += t - start
            stays["longest"] = max(stays["longest"], t - start)
            stays["typical"] += (t - start) ** 2
            start = t
    for other in range(states if states > 1 else 0):
        for t in range(length):
            line[t] = special.log(weighed[other, t])
        for k in range(states):
            total = 0.0
            for t in range(length):
                total += smoothed[k, t] * line[t]
            contrast[k, other] = total
    for k in range(states):
        stays, own, visits = census.states[k], contrast[k, k], 0.0
        stays["typical"] /= max(stays["rows"], 1.0)
        stays["visibility"] = stays["memory"] = math.inf
        for other in range(states):
            contrast[k, other] = own - contrast[k, other]
            if other != k:
                visits += moves[other, k]
                stays["visibility"] = min(stays["visibility"], contrast[k, other])
                if all_moves[other, other] > all_moves[k, k]:
                    stays["memory"] = min(stays["memory"], _memory(all_moves, tick, k, other))
        stays["visibility"] /= max(visits, 1.0)


@inner
def _memory(moves: Floats, tick: float, first: int, second: int) -> float:
    """The share of the doubt about which of two states came before that the next state settles."""
    total = -CHANCE_MEMORY
    sizes = moves[first, first] / tick + 1e-9, moves[second, second] / tick + 1e-9
    for to in range(len(moves)):
        counts = _onward(moves, tick, first, to), _onward(moves, tick, second, to)
        for side in range(2):
            pooled = (counts[0] + counts[1]) / (sizes[0] + sizes[1])
            total += counts[side] * math.log(counts[side] / sizes[side] / pooled)
    entropy = sizes[0] * math.log1p(sizes[1] / sizes[0])
    return float(total / (entropy + sizes[1] * math.log1p(sizes[0] / sizes[1])))


@inner
def _onward(moves: Floats, tick: float, origin: int, to: int) -> float:
    if to != origin:
        return float(moves[origin, to]) + 1e-9
    return max(float(moves[origin, origin]) / tick - jumps_from(moves, origin), 1e-9)
