"""What the densities say of each pair of states, and how far they may be trusted."""

import math

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.dynamics.chain import jumps_from
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.learning.trial import Trial
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import allocating, allocating_kernel, inner
from sohmm.filters.numerics.linear import dot

# Nats of memory that two states show by chance.
CHANCE_MEMORY = 1.5
# Dependence is sought up to this lag, in values clipped at this many mean deviations.
LAGS, CLIP = 16, 4.0
# Nats at which densities would switch state, and the share of rows that they may get wrong.
SWITCH, AGREEMENT = 6.0, 0.1
# A switch is a step if this share of the distance is made at once, within this many rows of it.
SUDDEN, NEAR = 0.6, 8

CONTRAST = np.dtype(
    [
        ("distance", "f8"),  # between their means, in their spread, in the clearest column
        (
            "step",
            "f8",
        ),  # the jump at a switch, in usual changes, if that makes most of the distance
        ("clarity", "f8"),  # nats by which one value tells the two apart
        ("visibility", "f8"),  # nats by which a visit to the fainter one does
        ("memory", "f8"),  # from 0 to 1, how much their sequels differ
        ("agrees", "?"),  # whether the densities alone would switch between them as often
        ("misfit", "f8"),  # nats a value in the dependence and skew that they leave within them
    ]
)


def contrast(trial: Trial) -> tuple[Records, Floats]:
    """A record for each pair, and each state's nats of misfit."""
    space, fit = trial.block.space, trial.fit
    return _contrast(
        trial.block.rows.values[: len(space.floor)],
        space.floor if space.family != REAL else space.grain,
        space.family,
        fit.posterior.likelihoods,
        trial.smoothed,
        trial.path,
        fit.moves,
        fit.total.moves,
        trial.model.by_state(fit.total.level.count) + fit.total.outliers + 1e-9,
    )


@allocating_kernel
def _contrast(
    values: Floats,
    grain: Floats,
    family: int,
    likelihoods: Floats,
    smoothed: Floats,
    path: Ints,
    moves: Floats,
    all_moves: Floats,
    counts: Floats,
) -> tuple[Records, Floats]:
    states, length = likelihoods.shape
    out, line = np.zeros(states * (states - 1) // 2, CONTRAST), np.empty(length)
    fits, sizes, misfits = np.empty((states, states)), np.zeros(states), np.zeros(states)
    logs = np.empty((states, length))
    means, variances = np.empty((states, len(values))), np.empty((states, len(values)))
    for k in range(states):
        for t in range(length):
            logs[k, t] = special.log(likelihoods[k, t])
        for own in range(states):
            fits[own, k] = dot(smoothed[own], logs[k], length)
        for j, column in enumerate(values):
            size = 0
            for t in range(length):
                line[size], size = column[t], size + (path[t] == k)
            sizes[k] = size
            means[k, j], variances[k, j], misfit = _describe(line[:size], family == REAL)
            misfits[k] += size * misfit
    pair = 0
    for b in range(states):
        for a in range(b):
            of_a, of_b = fits[a, a] - fits[a, b], fits[b, b] - fits[b, a]
            visits = max(jumps_from(moves, a), 1.0), max(jumps_from(moves, b), 1.0)
            out[pair]["clarity"] = (of_a / max(sizes[a], 1.0) + of_b / max(sizes[b], 1.0)) / 2
            # A state with no rows here is judged by the other's.
            of_a, of_b = of_a if sizes[a] else math.inf, of_b if sizes[b] else math.inf
            out[pair]["visibility"] = min(of_a / visits[0], of_b / visits[1])
            out[pair]["memory"] = _memory(all_moves, counts, a, b)
            out[pair]["misfit"] = (misfits[a] + misfits[b]) / max(sizes[a] + sizes[b], 1.0)
            clearest = 0
            for j in range(len(values)):
                spread = math.sqrt((variances[a, j] + variances[b, j]) / 2 + grain[j])
                if abs(means[a, j] - means[b, j]) / spread > out[pair]["distance"]:
                    out[pair]["distance"], clearest = abs(means[a, j] - means[b, j]) / spread, j
            apart = means[b, clearest] - means[a, clearest]
            out[pair]["step"] = _step(values[clearest], path, a, b, apart, grain[clearest])
            if family == CATEGORICAL:  # That of two normal laws as easily told apart.
                out[pair]["distance"] = math.sqrt(2 * max(out[pair]["clarity"], 0.0))
            out[pair]["agrees"] = _agrees(logs, path, a, b)
            pair += 1
    return out, misfits


@inner
def _step(line: Floats, path: Ints, first: int, second: int, apart: float, grain: float) -> float:
    """A row on each side of a switch may be on its way."""
    jumps = switches = changes = stays = 0.0
    for t in range(2, len(path) - 1):
        if path[t] == first or path[t] == second:
            if path[t - 1] == path[t]:
                changes, stays = changes + min(abs(line[t] - line[t - 1]), abs(apart)), stays + 1
            elif path[t - 1] + path[t] == first + second:
                jump, toward = 0.0, (apart + 1e-300) * (1 if path[t] == second else -1)
                for near in range(max(t - NEAR, 2), min(t + NEAR, len(path) - 1)):
                    jump = max(jump, (line[near + 1] - line[near - 2]) / toward)
                jumps, switches = jumps + min(jump, 1.0), switches + 1
    # The sharp edges of a waveform are no steps.
    if not jumps > SUDDEN * switches or stays < 4 * NEAR * switches:
        return 0.0
    return float(jumps / switches * abs(apart) / (changes / max(stays, 1.0) + math.sqrt(grain)))


@inner
def _agrees(logs: Floats, path: Ints, first: int, second: int) -> bool:
    """By a CUSUM of their log likelihood ratio, over the rows of the two."""
    believed = last = -1
    rows = wrong = switches = doubled = 0
    against = 0.0
    for t in range(len(path)):
        if path[t] == first or path[t] == second:
            believed = path[t] if believed < 0 else believed
            other = first + second - believed
            against = max(against + logs[other, t] - logs[believed, t], 0.0)
            if against > SWITCH:
                believed, against, doubled = other, 0.0, doubled + 1
            rows, wrong = rows + 1, wrong + (believed != path[t])
            switches, last = switches + (last >= 0 and last != path[t]), path[t]
    return switches > 0 and doubled == switches and wrong < AGREEMENT * rows


@allocating
def _describe(line: Floats, is_symmetric: bool) -> tuple[float, float, float]:
    """A portmanteau of autocorrelations, and the skew, less what chance gives. Spoils the line."""
    size, reach, centre = len(line), math.inf, 0.0
    if size < 4:
        return 0.0, math.inf, 0.0
    for _ in range(3):
        origin, mean, deviation = line[0], 0.0, 0.0
        for i in range(size):
            line[i] = min(max(line[i], -reach), reach)
            mean += line[i] - origin
        for i in range(size):
            line[i] = line[i] - origin - mean / size
            deviation += abs(line[i])
        centre, reach = centre + origin + mean / size, CLIP * deviation / size
    squares, cubes = dot(line, line, size) + 1e-300, 0.0
    for i in range(size):
        cubes += line[i] * line[i] * line[i]
    misfit = is_symmetric * ((cubes / squares) ** 2 * size / squares - 6 / size) / 12
    for lag in range(1, min(LAGS, size // 4) + 1):
        misfit += 0.5 * ((dot(line, line[lag:], size - lag) / squares + 1 / size) ** 2 - 1 / size)
    return centre, squares / (size - 1), float(misfit)


@inner
def _memory(moves: Floats, counts: Floats, first: int, second: int) -> float:
    """The share of the doubt about which of two states came before that the next state settles."""
    total = -CHANCE_MEMORY
    sizes = counts[first], counts[second]
    for to in range(len(moves)):
        onward = _onward(moves, counts, first, to), _onward(moves, counts, second, to)
        for side in range(2):
            pooled = (onward[0] + onward[1]) / (sizes[0] + sizes[1])
            total += onward[side] * math.log(onward[side] / sizes[side] / pooled)
    entropy = sizes[0] * math.log1p(sizes[1] / sizes[0])
    return float(total / (entropy + sizes[1] * math.log1p(sizes[0] / sizes[1])))


@inner
def _onward(moves: Floats, counts: Floats, origin: int, to: int) -> float:
    if to != origin:
        return float(moves[origin, to]) + 1e-9
    return max(float(counts[origin]) - jumps_from(moves, origin), 1e-9)
