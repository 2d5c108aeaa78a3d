"""What each state's own rows look like, whatever its density says."""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.learning.trial import Trial
from sohmm.filters.numerics.compiled import allocating, allocating_kernel, inner
from sohmm.filters.numerics.linear import dot, plus
from sohmm.filters.numerics.structs import struct

# Dependence is sought up to this lag, in values clipped at this many mean deviations.
LAGS, CLIP = 16, 4.0


@struct
class Description(NamedTuple):
    sizes: Floats  # (K,) rows in the path
    misfits: Floats  # (K,) nats of dependence and skew among them
    means: Floats  # (K, d)
    variances: Floats  # (K, d) infinite for too few rows


def describe(trial: Trial) -> Description:
    space, states = trial.block.space, trial.model.states
    shape = states, len(space.floor)
    out = Description(np.zeros(states), np.zeros(states), np.empty(shape), np.empty(shape))
    _describe_states(trial.block.rows.values, trial.path, space.family == REAL, out)
    return out


@allocating_kernel
def _describe_states(values: Floats, path: Ints, is_symmetric: bool, out: Description) -> None:
    line, stays = np.empty(len(path)), stay_starts(path)
    for stay in range(len(stays) - 1):
        out.sizes[path[stays[stay]]] += stays[stay + 1] - stays[stay]
    for k in range(len(out.sizes)):
        for j in range(out.means.shape[1]):
            size = _gather(values[j], path, stays, k, line) if out.sizes[k] else 0
            out.means[k, j], out.variances[k, j], misfit = _describe(line, size, is_symmetric)
            out.misfits[k] += size * misfit


@inner
def _gather(values: Floats, path: Ints, stays: Ints, state: int, out: Floats) -> int:
    size = 0
    for stay in range(len(stays) - 1):
        if path[stays[stay]] == state:
            own, rest = values[stays[stay] : stays[stay + 1]], out[size:]
            for t in range(len(own)):
                rest[t] = own[t]
            size += len(own)
    return size


@allocating
def stay_starts(path: Ints) -> Ints:
    """The first row of each, and then the end."""
    starts, size = np.empty(len(path) + 1, np.int64), 0
    for t in range(len(path) + 1):
        if t == 0 or t == len(path) or path[t] != path[t - 1]:
            starts[size], size = t, size + 1
    return starts[:size]


@inner
def _describe(line: Floats, size: int, is_symmetric: bool) -> tuple[float, float, float]:
    """A portmanteau of autocorrelations, and the skew, less what chance gives. Spoils the line."""
    reach, centre = math.inf, 0.0
    if size < 4:
        return 0.0, math.inf, 0.0
    for _ in range(3):
        origin, mean, deviation = line[0], 0.0, 0.0
        for i in range(size):
            line[i] = min(max(line[i], -reach), reach)
            mean = plus(mean, line[i] - origin)
        for i in range(size):
            line[i] = line[i] - origin - mean / size
            deviation = plus(deviation, abs(line[i]))
        centre, reach = centre + origin + mean / size, CLIP * deviation / size
    squares, cubes = dot(line, line, size) + 1e-300, 0.0
    for i in range(size):
        cubes = plus(cubes, line[i] * line[i] * line[i])
    misfit = is_symmetric * ((cubes / squares) ** 2 * size / squares - 6 / size) / 12
    for lag in range(1, min(LAGS, size // 4) + 1):
        misfit += 0.5 * ((dot(line, line[lag:], size - lag) / squares + 1 / size) ** 2 - 1 / size)
    return centre, squares / (size - 1), float(misfit)
