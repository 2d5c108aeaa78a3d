"""How far labels, change points, alarms and quantiles are from the truth."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sohmm.filters.arrays import Floats, Ints

_MARGIN = 5  # observations by which a change point may be off
# NAB's standard profile. Its scaled sigmoid, 2 / (1 + exp(5 y)) - 1, is -tanh(2.5 y).
_FALSE_ALARM, _STEEPNESS, _PROBATION, _LONGEST_PROBATION = 0.11, 2.5, 0.15, 750


def overlaps(first: Ints, second: Ints) -> Ints:
    """How many observations have each pair of labels."""
    rows, columns = first.max() + 1, second.max() + 1
    return np.bincount(first * columns + second, minlength=rows * columns).reshape(rows, columns)


def label_error(truth: Ints, labels: Ints) -> float:
    """The share of wrong labels when each regime keeps one label throughout. 0 means no label."""
    agreed = overlaps(truth, labels)[:, 1:]
    rows, columns = linear_sum_assignment(agreed, maximize=True)
    return 1 - int(agreed[rows, columns].sum()) / len(truth)


def cover(marked: Sequence[Sequence[int]], found: Sequence[int], length: int) -> float:
    """Each marked segment's best intersection over union, by length, averaged over annotators."""

    def numbered(points: Sequence[int]) -> Ints:
        return np.searchsorted(sorted(set(points) - {0}), np.arange(length), side="right")

    total = 0.0
    for points in marked:
        shared = overlaps(numbered(points), numbered(found))
        sizes = shared.sum(axis=1)
        unions = sizes[:, None] + shared.sum(axis=0) - shared
        total += sizes @ (shared / unions).max(axis=1) / length
    return total / len(marked)


def f1(marked: Sequence[Sequence[int]], found: Sequence[int]) -> float:
    """Precision is against all annotators' points together, and recall is their mean.

    The start of the series counts as a change point for everyone.
    """
    ours, everyone = {0, *found}, [{0, *points} for points in marked]
    precision = _hits(set().union(*everyone), ours) / len(ours)
    recall = sum(_hits(points, ours) / len(points) for points in everyone) / len(everyone)
    return 2 / (1 / precision + 1 / recall)


def _hits(marked: set[int], found: set[int]) -> int:
    """From left to right, each marked point claims the nearest found one that is still free."""
    free = sorted(found)
    for point in sorted(marked):
        distances = [abs(point - other) for other in free]
        if distances and min(distances) <= _MARGIN:
            del free[distances.index(min(distances))]
    return len(found) - len(free)


def nab(
    incidents: Sequence[Sequence[int]], alarms: Ints, length: int
) -> tuple[int, int, int, float]:
    """Incidents, those found, false alarms and the raw score, by Lavin and Ahmad (2015).

    An incident is a window, both ends included. Its first alarm earns up to 1, less the later it
    comes, and none costs 1. A false alarm costs 0.11, less just after a window. Nothing counts
    during a probation at the start.
    """
    probation = min(int(_PROBATION * length), _LONGEST_PROBATION)
    alarms = np.unique(alarms[alarms >= probation])
    costs, earned = np.ones(len(alarms)), []
    is_false = np.ones(len(alarms), bool)
    for first, last in sorted(window for window in incidents if window[1] >= probation):
        is_inside, is_after = (alarms >= first) & (alarms <= last), alarms > last
        is_false &= ~is_inside
        costs[is_after] = np.tanh(_STEEPNESS * (alarms[is_after] - last) / max(last - first, 1))
        left = (last + 1 - alarms[is_inside][:1]) / (last + 1 - first)
        earned.append(np.tanh(_STEEPNESS * left[0]) / np.tanh(_STEEPNESS) if len(left) else -1.0)
    raw = sum(earned) - _FALSE_ALARM * costs[is_false].sum()
    return len(earned), sum(points > 0 for points in earned), int(is_false.sum()), float(raw)


def quantile_loss(outcomes: Floats, quantiles: Floats, levels: Sequence[float]) -> float:
    """The mean pinball loss. `quantiles` has one more axis than `outcomes`, for the levels."""
    errors = outcomes[..., None] - quantiles
    return float(np.mean(errors * (np.array(levels) - (errors < 0))))


def coverage(outcomes: Floats, quantiles: Floats) -> float:
    """The share of outcomes from the lowest quantile to the highest."""
    return float(np.mean((outcomes >= quantiles[..., 0]) & (outcomes <= quantiles[..., -1])))
