"""What the densities say of each pair of states, and how far they may be trusted."""

import math

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.dynamics.chain import UNTRAVELLED, jumps_from
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.inference.partings import pair_index
from sohmm.filters.learning import trust
from sohmm.filters.learning.description import Description, stay_starts
from sohmm.filters.learning.layout import Block, Fit, Posterior
from sohmm.filters.learning.trial import Trial
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import allocating, allocating_kernel, inner
from sohmm.filters.numerics.linear import dot, plus

# Nats of memory that two states show by chance.
CHANCE_MEMORY = 1.5
# Nats at which densities would switch state, and the share of rows that they may get wrong.
SWITCH, AGREEMENT = 6.0, 0.1
# A switch is a step if this share of the distance is made at once, within this many rows of it.
SUDDEN, NEAR = 0.6, 8

CONTRAST = np.dtype(
    [
        ("distance", "f8"),  # between their means, in their spread, in the clearest column
        ("step", "f8"),  # the jump at a switch, in usual changes, if that is most of the distance
        ("clarity", "f8"),  # nats by which one value tells the two apart
        ("visibility", "f8"),  # nats by which a visit to the fainter one does
        ("visits", "f8"),  # to the one that has had fewer
        ("memory", "f8"),  # from 0 to 1, how much their sequels differ
        ("misfit", "f8"),  # nats a value in the dependence and skew that they leave within them
        ("agrees", "?"),  # whether the densities alone would switch between them as often
        ("fits", "?"),  # and three findings of `trust`
        ("is_step", "?"),
        ("is_plain", "?"),
    ],
    align=True,
)


def contrast(trial: Trial, described: Description) -> Records:
    """A record for each pair."""
    out = np.zeros(len(trial.model.partings.place), CONTRAST)
    if len(out):
        _contrast(trial.block, trial.fit, trial.path, described, out)
    return out


@allocating_kernel
def _contrast(block: Block, fit: Fit, path: Ints, described: Description, out: Records) -> None:
    space, (states, length) = block.space, fit.posterior.likelihoods.shape
    columns = len(space.floor)
    grain, values = space.grain if space.family == REAL else space.floor, block.rows.values
    fits, logs, stays = np.empty((states, states)), np.empty((states, length)), stay_starts(path)
    sizes, misfits, counts = described.sizes, described.misfits, np.zeros(states)
    means, variances = described.means, described.variances
    onward, visits = np.empty((states, states)), np.empty(states)
    for mode in range(len(fit.mixture.owner)):
        counts[fit.mixture.owner[mode]] += fit.total.level.count[mode]
    for k in range(states):
        counts[k] += fit.total.outliers[k] + 1e-9
        for to in range(states):  # Where its rows led.
            onward[k, to] = fit.total.moves[k, to]
        onward[k, k] = counts[k] - jumps_from(fit.total.moves, k)
        visits[k] = max(jumps_from(fit.moves, k), 1.0)
    _set_fits(fit.posterior, sizes, logs, fits)
    doubts = _doubts_left(onward)
    for b in range(states):
        for a in range(b):
            pair, of_a, of_b = (
                out[pair_index(a, b)],
                fits[a, a] - fits[a, b],
                fits[b, b] - fits[b, a],
            )
            pair["visits"] = min(visits[a], visits[b])
            pair["clarity"] = (of_a / max(sizes[a], 1.0) + of_b / max(sizes[b], 1.0)) / 2
            # A state with no rows here is judged by the other's.
            of_a, of_b = of_a if sizes[a] else math.inf, of_b if sizes[b] else math.inf
            pair["visibility"] = min(of_a / visits[a], of_b / visits[b])
            pair["memory"] = 1 - doubts[pair_index(a, b)] / (_entropy(counts[a], counts[b]) + 1e-12)
            pair["misfit"] = (misfits[a] + misfits[b]) / max(sizes[a] + sizes[b], 1.0)
            clearest = 0
            for j in range(columns if sizes[a] and sizes[b] else 0):
                spread = math.sqrt((variances[a, j] + variances[b, j]) / 2 + grain[j])
                if abs(means[a, j] - means[b, j]) / spread > pair["distance"]:
                    pair["distance"], clearest = abs(means[a, j] - means[b, j]) / spread, j
            if sizes[a] and sizes[b]:
                apart = means[b, clearest] - means[a, clearest]
                pair["step"] = _step(values[clearest], path, stays, a, b, apart, grain[clearest])
            if space.family == CATEGORICAL:  # That of two normal laws as easily told apart.
                pair["distance"] = math.sqrt(2 * max(pair["clarity"], 0.0))
            pair["is_step"], pair["is_plain"] = (
                trust.is_step(pair),
                trust.is_plain(pair, pair["misfit"]),
            )
            pair["fits"] = trust.densities_fit(pair)
            # In a vector, one drifting column is enough to mislead the densities later. So is a
            # step between states that follow their past: either would soon forgive it.
            if columns == 1 and sizes[a] and sizes[b] and not pair["is_step"]:
                pair["agrees"] = _agrees(logs, path, stays, a, b)


@inner
def _set_fits(posterior: Posterior, sizes: Floats, logs: Floats, fits: Floats) -> None:
    """Each state's log likelihood of each row, and its sum over the rows of each state."""
    states, length = logs.shape
    for k in range(states):
        for t in range(length):
            logs[k, t] = special.log(posterior.likelihoods[k, t])
    for own in range(states):
        rows = length if sizes[own] else 0
        for k in range(states):
            fits[own, k] = dot(posterior.smoothed[own], logs[k], rows)


@inner
def _step(
    line: Floats, path: Ints, starts: Ints, first: int, second: int, apart: float, grain: float
) -> float:
    """A row on each side of a switch may be on its way."""
    jumps = switches = changes = stays = 0.0
    for stay in range(len(starts) - 1):
        start, end = starts[stay], min(starts[stay + 1], len(path) - 1)
        if path[start] != first and path[start] != second:
            continue
        own = line[max(start, 1) : end]
        for t in range(len(own) - 1):
            changes = plus(changes, min(abs(own[t + 1] - own[t]), abs(apart)))
        stays += max(len(own) - 1, 0)
        if 2 <= start < end and path[start - 1] + path[start] == first + second:
            jump, toward = 0.0, (apart + 1e-300) * (1 if path[start] == second else -1)
            for near in range(max(start - NEAR, 2), min(start + NEAR, len(path) - 1)):
                jump = max(jump, (line[near + 1] - line[near - 2]) / toward)
            jumps, switches = jumps + min(jump, 1.0), switches + 1
    # The sharp edges of a waveform are no steps.
    if not jumps > SUDDEN * switches or stays < 4 * NEAR * switches:
        return 0.0
    return float(jumps / switches * abs(apart) / (changes / max(stays, 1.0) + math.sqrt(grain)))


@inner
def _agrees(logs: Floats, path: Ints, starts: Ints, first: int, second: int) -> bool:
    """By a CUSUM of their log likelihood ratio, over the rows of the two."""
    believed = last = -1
    rows = wrong = switches = doubled = 0
    against = 0.0
    for stay in range(len(starts) - 1):
        is_own = path[starts[stay]] == first or path[starts[stay]] == second
        for t in range(starts[stay], starts[stay + 1] * is_own):
            believed = path[t] if believed < 0 else believed
            other = first + second - believed
            against = max(against + logs[other, t] - logs[believed, t], 0.0)
            if against > SWITCH:
                believed, against, doubled = other, 0.0, doubled + 1
            rows, wrong = rows + 1, wrong + (believed != path[t])
            switches, last = switches + (last >= 0 and last != path[t]), path[t]
    return switches > 0 and doubled == switches and wrong < AGREEMENT * rows


@allocating
def _doubts_left(onward: Floats) -> Floats:
    """For each pair, nats of doubt about which came before, given the next state."""
    states = len(onward)
    left, origins = np.empty(states * (states - 1) // 2), np.empty(states, np.int64)
    for pair in range(len(left)):
        left[pair] = CHANCE_MEMORY
    for to in range(states):
        size = 0
        for b in range(states):
            if onward[b, to] > UNTRAVELLED:
                for a in origins[:size]:
                    left[pair_index(a, b)] += _entropy(onward[a, to], onward[b, to])
                origins[size], size = b, size + 1
    return left


@inner
def _entropy(one: float, other: float) -> float:
    return one * special.log(1 + other / one) + other * special.log(1 + one / other)
