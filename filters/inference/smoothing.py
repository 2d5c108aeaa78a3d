"""Forward-backward for a standard HMM. It sees likelihoods and knows nothing of emissions."""

import math

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.numerics.compiled import inlined, inner, kernel
from sohmm.filters.numerics.linear import plus
from sohmm.filters.numerics.special import log, uniform


@inner
def forward_backward(
    likelihoods: Floats,
    kind: Ints,
    matrices: Floats,
    filtered: Floats,
    smoothed: Floats,
    pairs: Floats,
    work: Floats,
    least: float,
) -> float:
    """Return the log likelihood of T rows under K states.

    `likelihoods`, `filtered` and `smoothed` are (K, T); `filtered` is left unnormalised. Row t is
    reached by `matrices[kind[t]]`, and the first row from state 0, so its matrix holds the initial
    distribution. `pairs` times `matrices` is the expected number of moves of each kind.
    `work` is at least (2, K). Among many states, one whose chance is below `least` may be skipped.
    """
    states = len(likelihoods)
    for index in range(len(pairs)):
        for origin in range(states):
            for to in range(states):
                pairs[index, origin, to] = 0.0
    if states == 1:
        return _alone(likelihoods[0], kind, filtered[0], smoothed[0], pairs)
    # With the size known the compiler unrolls the loops over states, which doubles the speed.
    if states == 2:
        return _sweep(2, likelihoods, kind, matrices, filtered, smoothed, pairs, work, 0.0)
    if states == 3:
        return _sweep(3, likelihoods, kind, matrices, filtered, smoothed, pairs, work, 0.0)
    if states == 4:
        return _sweep(4, likelihoods, kind, matrices, filtered, smoothed, pairs, work, 0.0)
    return _sweep(states, likelihoods, kind, matrices, filtered, smoothed, pairs, work, least)


@inner
def _alone(
    likelihoods: Floats, kind: Ints, filtered: Floats, smoothed: Floats, pairs: Floats
) -> float:
    total = 0.0
    for t in range(len(kind)):
        filtered[t] = smoothed[t] = 1.0
        total = plus(total, log(likelihoods[t]))
    for index in range(len(pairs)):
        steps = 0
        for t in range(1, len(kind)):
            steps += kind[t] == index
        pairs[index, 0, 0] = steps
    return total


@inlined
def _sweep(
    states: int,
    likelihoods: Floats,
    kind: Ints,
    matrices: Floats,
    filtered: Floats,
    smoothed: Floats,
    pairs: Floats,
    work: Floats,
    least: float,
) -> float:
    length, log_scale, total = len(kind), 0.0, 1.0
    ahead, ratio, earlier = work[0], work[0], work[1]
    for t in range(length):
        # Rescaling only when needed keeps a division off the chain from one step to the next.
        matrix, rescale = matrices[kind[t]], 1.0
        if total < 1e-50:
            log_scale += math.log(total)
            rescale = 1 / total
        for to in range(states):
            ahead[to] = 0.0 if t else matrix[0, to]
        for origin in range(states if t else 0):
            before = filtered[origin, t - 1]
            if least and before < least * total:
                filtered[origin, t - 1] = 0.0
                continue
            for to in range(states):
                ahead[to] += before * matrix[origin, to]
        total = 0.0
        for to in range(states):
            smoothed[to, t] = ahead[to]
            filtered[to, t] = ahead[to] * (likelihoods[to, t] * rescale)
            total += filtered[to, t]

    # `smoothed` holds the predictions until this pass replaces them; `ratio` is new over old.
    for k in range(states if length else 0):
        back = filtered[k, length - 1] / total
        ratio[k], smoothed[k, length - 1] = back / max(smoothed[k, length - 1], 1e-300), back
    for t in range(length - 1, 0, -1):
        matrix, pair = matrices[kind[t]], pairs[kind[t]]
        for origin in range(states):
            before, back = filtered[origin, t - 1], 0.0
            if least and before == 0:
                earlier[origin] = smoothed[origin, t - 1] = 0.0
                continue
            for to in range(states):
                back = plus(back, matrix[origin, to] * ratio[to])
                pair[origin, to] += before * ratio[to]
            earlier[origin] = back * (before / max(smoothed[origin, t - 1], 1e-300))
            smoothed[origin, t - 1] = back * before
        for k in range(states):
            ratio[k] = earlier[k]
    return log_scale + math.log(total)


@kernel
def sample_path(filtered: Floats, kind: Ints, matrices: Floats, seed: int, path: Ints) -> None:
    """Draw one state sequence from the posterior, backwards."""
    states, length = filtered.shape
    for t in range(length - 1, -1, -1):
        total = 0.0
        for k in range(states):
            onward = matrices[kind[t + 1], k, path[t + 1]] if t + 1 < length else 1.0
            total += filtered[k, t] * onward
            if uniform(seed, t * states + k) * total <= filtered[k, t] * onward:
                path[t] = k
