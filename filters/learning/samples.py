"""What one state's blocks look like on one rung of the ladder."""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.inference.ladder import HOPS, SLOPE, WIDTHS, Ladder
from sohmm.filters.numerics.compiled import allocating, inner
from sohmm.filters.numerics.linear import dot
from sohmm.filters.numerics.structs import struct

# A sample has at most about this many blocks, in runs of neighbours spread evenly over the state.
MOST_BLOCKS, RUN = 128, 16
LEAST_BLOCKS = 3
# Fences are set from this many of the blocks.
PILOT = 24
# Slow change is measured between this many consecutive batches of a sample.
BATCHES = 4


@struct
class Rows(NamedTuple):
    """The archive's rows and then the window's, each as a ladder and the state of every row."""

    ladders: tuple[Ladder, Ladder]
    paths: tuple[Ints, Ints]


class Sample(NamedTuple):
    """F features of n blocks, clipped so that spikes have little say."""

    residuals: Floats  # (F, n) 0 where a feature is missing
    seen: Floats  # (F,) blocks that have the feature
    centre: Floats
    squares: Floats  # about the centre
    fast: Floats  # the variance that neighbouring blocks show
    slow: Floats  # for level and slope, the variance between batches
    stay: float  # blocks in a visit


@allocating
def find_visits(rows: Rows) -> Ints:
    """(V, 4): each visit's state, whether it is in the window, its first row and its end."""
    visits, size = np.empty((len(rows.paths[0]) + len(rows.paths[1]), 4), np.int64), 0
    for part in range(2):
        path, start = rows.paths[part], 0
        for t in range(1, len(path) + 1):
            if t == len(path) or path[t] != path[start]:
                visits[size, 0], visits[size, 1] = path[start], part
                visits[size, 2], visits[size, 3] = start, t
                start, size = t, size + 1
    return visits[:size]


@inner
def _inside(visits: Ints, visit: int, rung: int) -> tuple[int, int]:
    """The blocks that lie wholly within a visit."""
    first = (visits[visit, 2] + HOPS[rung] - 1) // HOPS[rung]
    return first, max((visits[visit, 3] - WIDTHS[rung]) // HOPS[rung] + 1, first)


@allocating
def take_sample(rows: Rows, visits: Ints, state: int, rung: int) -> Sample:
    """The sample is empty if most of the state's rows are in visits too brief for this rung."""
    total = stays = held = covered = 0
    for visit in range(len(visits)):
        if visits[visit, 0] == state:
            (first, end), length = _inside(visits, visit, rung), visits[visit, 3] - visits[visit, 2]
            total, stays, held = total + end - first, stays + (end > first), held + length
            covered += length * (end - first > 1 or rung == 0)
    total *= total >= LEAST_BLOCKS and 2 * covered >= held
    stride, size = max((total + MOST_BLOCKS - 1) // MOST_BLOCKS, 1), 0
    for start in range(0, total, RUN * stride):
        size += min(RUN, total - start)
    features = rows.ladders[1].blocks[rung].shape[1]
    residuals, follows, figures = (
        np.empty((features, size)),
        np.empty(size),
        np.zeros((5, features)),
    )
    places, taken, left = np.empty((total, 2), np.int64), 0, total
    for visit in range(len(visits) if total else 0):
        if visits[visit, 0] == state:
            part, previous = visits[visit, 1], -2
            blocks = rows.ladders[part].blocks[rung]
            for block in range(*_inside(visits, visit, rung)):
                places[total - left, 0], places[total - left, 1], left = part, block, left - 1
                if (left // RUN) % stride == 0:
                    for feature in range(features):
                        residuals[feature, taken] = blocks[block, feature]
                    follows[taken], previous, taken = block == previous + 1, block, taken + 1
    seen, centre, squares, fast, slow = figures[0], figures[1], figures[2], figures[3], figures[4]
    sample = Sample(residuals, seen, centre, squares, fast, slow, total / max(stays, 1))
    pilot, sources = np.empty(PILOT), (rows.ladders[0].blocks[rung], rows.ladders[1].blocks[rung])
    for feature in range(features if size else 0):
        low, high = _fences(residuals[feature], pilot)
        _describe(sample, feature, follows, low, high)
        if feature < (SLOPE + 1) * rows.ladders[1].blocks[0].shape[1]:
            slow[feature] = _between_batches(sources, places, feature, low, high)
    return sample


@inner
def _between_batches(
    sources: tuple[Floats, Floats], places: Ints, feature: int, low: float, high: float
) -> float:
    """Over all the blocks, since thinning them would make a wave look like a drift."""
    batches, first, second, count = min(BATCHES, max(len(places) // 2, 2)), 0.0, 0.0, 1e-300
    for batch in range(batches):
        seen = total = 0.0
        for i in range(batch * len(places) // batches, (batch + 1) * len(places) // batches):
            value = sources[places[i, 0]][places[i, 1], feature]
            if not math.isnan(value):
                seen, total = seen + 1, total + (min(max(value, low), high) - low)
        first, second, count = first + total, second + total * total / max(seen, 1.0), count + seen
    return max(second / count - (first / count) ** 2, 0.0)


@inner
def _describe(sample: Sample, feature: int, follows: Floats, low: float, high: float) -> None:
    line, size = sample.residuals[feature], len(follows)
    seen = mean = neighbours = changes = 0.0
    for i in range(size):
        if not math.isnan(line[i]):
            line[i] = min(max(line[i], low), high) - low
            seen, mean = seen + 1, mean + line[i]
    mean /= max(seen, 1.0)
    for i in range(size):
        line[i] = 0.0 if math.isnan(line[i]) else line[i] - mean
    for i in range(1, size):
        neighbours += follows[i]
        changes += follows[i] * (line[i] - line[i - 1]) ** 2
    squares = dot(line, line, size)
    sample.seen[feature], sample.centre[feature] = seen, low + mean
    sample.squares[feature] = squares
    # Half a pair of neighbours is assumed independent, in case there are no others.
    variance = squares / max(seen - 1, 1.0)
    sample.fast[feature] = (changes * size / max(seen, 1.0) + variance) / (2 * neighbours + 1)


@inner
def _fences(line: Floats, pilot: Floats) -> tuple[float, float]:
    """The range of the middle three quarters, and as much again on each side."""
    size, picks = 0, min(len(line), PILOT)
    for pick in range(picks):
        value, place = line[(2 * pick + 1) * len(line) // (2 * picks)], size
        if not math.isnan(value):
            while place > 0 and pilot[place - 1] > value:
                pilot[place] = pilot[place - 1]
                place -= 1
            pilot[place], size = value, size + 1
    if size == 0:
        return 0.0, 0.0
    low, high = pilot[(size + 2) // 8], pilot[size - 1 - (size + 2) // 8]
    return 2 * low - high, 2 * high - low
