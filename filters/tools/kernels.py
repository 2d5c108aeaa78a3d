"""The engine's densities, forward-backward and moments, as the batch tools call them.

Shapes use K for states and T for rows. A row that is not `present` says nothing of its state.
"""

import math

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions import family
from sohmm.filters.emissions.layout import Densities, Moments, Rows, Scratch, Space
from sohmm.filters.emissions.moments import collect
from sohmm.filters.inference.smoothing import forward_backward
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inner, kernel

# `smooth` is exact to rounding, and cannot underflow, if no move is less likely than this.
LEAST_MOVE = 1e-60
# `collect` skips small shares, which maximum likelihood cannot do without, so they are enlarged.
_ENLARGED = 2.0**20


@kernel
def log_densities(
    space: Space,
    densities: Densities,
    first: int,
    is_poisson: bool,
    rows: Rows,
    present: Flags,
    scratch: Scratch,
    distance: Floats,
    out: Floats,
) -> None:
    """Write a line of `out` for each slot from the `first`. Poisson's leave out the factorials."""
    for line in range(len(out)):
        slot, logs = first + line, out[line]
        if is_poisson:
            _poisson(densities.location[slot], rows, logs)
        else:
            precision = densities.precision[slot]
            family.log_densities(space, densities, slot, precision, rows, scratch, distance, logs)
        for t in range(len(logs)):
            logs[t] = logs[t] if present[t] else 0.0


@inner
def _poisson(means: Floats, rows: Rows, out: Floats) -> None:
    for t in range(len(out)):
        out[t] = 0.0
    for j in range(len(means)):
        mean, log_mean = means[j], math.log(means[j])
        for t in range(len(out)):
            value = rows.values[j, t]
            log_mass = (value * log_mean if value > 0 else 0.0) - mean
            out[t] += 0.0 if rows.missing[t, j] else log_mass


@kernel
def smooth(
    logs: Floats,
    kind: Ints,
    matrices: Floats,
    filtered: Floats,
    smoothed: Floats,
    pairs: Floats,
    work: Floats,
) -> float:
    """`forward_backward` on (K, T) log likelihoods, which it overwrites."""
    top, log_scale = smoothed[0], 0.0
    for k in range(len(logs)):
        for t in range(len(top)):
            top[t] = max(top[t], logs[k, t]) if k else logs[k, t]
    for k in range(len(logs)):
        for t in range(len(top)):
            logs[k, t] = special.exp(max(logs[k, t] - top[t], -345.0))
    for t in range(len(top)):
        log_scale += top[t]
    return log_scale + forward_backward(logs, kind, matrices, filtered, smoothed, pairs, work, 0.0)


@kernel
def forward_in_logs(logs: Floats, kind: Ints, log_matrices: Floats, terms: Floats) -> None:
    """The forward pass in place, for moves or values that are impossible and so defeat scaling."""
    for t in range(len(kind)):
        for to in range(len(logs)):
            top, total = -math.inf, 0.0
            for origin in range(len(logs)):
                before = logs[origin, t - 1] if t else -math.log(len(logs))
                terms[origin] = before + log_matrices[kind[t], origin, to]
                top = max(top, terms[origin])
            for origin in range(len(logs) if top > -math.inf else 0):
                total += special.exp(terms[origin] - top)
            logs[to, t] += top + math.log(total)


@kernel
def gather(
    space: Space,
    densities: Densities,
    imputes: bool,
    rows: Rows,
    present: Flags,
    shares: Floats,
    scratch: Scratch,
    lines: Floats,
    moments: Moments,
) -> None:
    """Set each state's count and mean, and in place of its scatter the covariance."""
    share, trust = lines[0], lines[1]
    for t in range(len(trust)):
        trust[t] = 1.0
    for k in range(len(shares)):
        for t in range(len(share)):
            share[t] = _ENLARGED * shares[k, t] if present[t] else 0.0
        collect(space, rows, share, trust, densities, k if imputes else -1, moments, k, scratch)
        for i in range(moments.scatter.shape[1]):
            for j in range(moments.scatter.shape[1]):
                moments.scatter[k, i, j] /= max(moments.weight[k], 1e-9)
        moments.count[k] = moments.weight[k] / _ENLARGED
