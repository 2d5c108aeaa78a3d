"""Learned lengths of stay: a chance of leaving for each state and each bin of age."""

import math

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.numerics.compiled import inlined

# Bins grow by this ratio, which resolves a stay to about a tenth of its length.
BIN_RATIO = 1.1
BINS = 96  # The last bin starts near age 33,000 and has no end.
# Candidate weights, in stays, of the belief that age does not matter. Evidence picks one a state.
_PRIOR_STAYS = np.array([0.02, 0.1, 0.5, 2.0, 8.0, 32.0, 1e3])


def _bin_starts() -> Ints:
    starts = [1]
    while len(starts) < BINS:
        starts.append(max(starts[-1] + 1, round(starts[-1] * BIN_RATIO)))
    return np.array(starts)


BIN_STARTS = _bin_starts()


@inlined
def age_bin(age: int) -> int:
    low, high = 0, BINS
    while high - low > 1:
        middle = (low + high) // 2
        if BIN_STARTS[middle] <= age:
            low = middle
        else:
            high = middle
    return low


def age_bins(ages: Ints) -> Ints:
    return np.searchsorted(BIN_STARTS, ages, "right") - 1


def ages(path: Ints, slots: Ints, restarts: Flags, first_age: int) -> Ints:
    """Return each row's age, from 1 at the first row of a stay."""
    begins = restarts | (np.diff(path, prepend=path[0]) != 0)
    starts = np.append(slots[0] - first_age + 1, slots[begins])
    return np.asarray(np.maximum(slots - starts[np.cumsum(begins)] + 1, 1))


def count_stays(path: Ints, age: Ints, usable: Flags, states: int) -> Floats:
    """Return (2, K, BINS): the steps taken from each state and age, and those that left."""
    cell = (path * BINS + age_bins(age))[:-1]
    taken = np.bincount(cell, usable[1:], states * BINS)
    left = np.bincount(cell, usable[1:] & (path[1:] != path[:-1]), states * BINS)
    return np.stack([taken, left]).reshape(2, states, BINS).astype(float)


def _log_beta(a: Floats, b: Floats) -> Floats:
    log_gamma = np.frompyfunc(math.lgamma, 1, 1)
    return np.asarray(log_gamma(a) + log_gamma(b) - log_gamma(a + b), float)


def estimate_hazards(stays: Floats, rates: Floats) -> Floats:
    """Return (K, BINS) chances of leaving, each shrunk toward the state's overall one."""
    taken, left = stays
    overall = np.clip(-np.diag(rates), 1e-9, 1 - 1e-6)[:, None]
    leave = _PRIOR_STAYS[:, None, None] * np.ones_like(overall)
    remain = leave * (1 - overall) / overall
    evidence = (_log_beta(leave + left, remain + taken - left) - _log_beta(leave, remain)).sum(
        axis=2
    )
    evidence[-1] += math.log(len(_PRIOR_STAYS))  # Half the prior is on plain Markov.
    belief = np.exp(evidence - evidence.max(axis=0))
    belief /= belief.sum(axis=0)
    hazards: Floats = (belief[:, :, None] * (leave + left) / (leave + remain + taken)).sum(axis=0)
    return hazards


def expected_remaining(hazards: Floats, age: int) -> float:
    """Return how many more observations a stay of this age is expected to last."""
    first = age_bin(age)
    widths = np.append(np.diff(np.maximum(BIN_STARTS[first:], age)), math.inf)
    remain = np.clip(1 - hazards[first:], 1e-12, 1 - 1e-12)
    reached = np.cumprod(np.append(1.0, remain[:-1] ** widths[:-1]))
    return float(reached @ (remain * (1 - remain**widths) / (1 - remain)))
