"""How far labels, change points and quantiles are from the truth."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sohmm.filters.arrays import Floats, Ints

_MARGIN = 5  # observations by which a change point may be off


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


def quantile_loss(outcomes: Floats, quantiles: Floats, levels: Sequence[float]) -> float:
    """The mean pinball loss. `quantiles` has one more axis than `outcomes`, for the levels."""
    errors = outcomes[..., None] - quantiles
    return float(np.mean(errors * (np.array(levels) - (errors < 0))))


def coverage(outcomes: Floats, quantiles: Floats) -> float:
    """The share of outcomes from the lowest quantile to the highest."""
    return float(np.mean((outcomes >= quantiles[..., 0]) & (outcomes <= quantiles[..., -1])))
