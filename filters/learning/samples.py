"""What one state's blocks look like on one rung of the ladder."""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.inference.ladder import HOPS, SLOPE, WIDTHS, Ladder
from sohmm.filters.numerics.compiled import allocating, inlined, inner
from sohmm.filters.numerics.linear import dot, plus
from sohmm.filters.numerics.structs import struct

# A sample has at most about this many blocks, in runs of neighbours spread evenly over the state.
MOST_BLOCKS, RUN = 128, 16
LEAST_BLOCKS = 3
# Fences are set from this many of the blocks.
PILOT = 24
JITTER = 0.01 + 0.98 * (np.arange(PILOT) * (math.sqrt(5) - 1) / 2 % 1)
# Slow change is measured between this many consecutive batches of a sample.
BATCHES = 4
STRIDE = 16

Four = tuple[float, float, float, float]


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
    count, size = 2, 0
    for part in range(2):
        path = rows.paths[part]
        for t in range(1, len(path)):
            count += path[t] != path[t - 1]
    visits = np.empty((count, 4), np.int64)
    for part in range(2):
        path, start = rows.paths[part], 0
        while start < len(path):
            visits[size, 0], visits[size, 1], visits[size, 2] = path[start], part, start
            visits[size, 3] = start = _stay_end(path, start)
            size += 1
    return visits[:size]


@inner
def _stay_end(path: Ints, start: int) -> int:
    """Stays are mostly long, so rows are compared many at a time."""
    end = start + 1
    while end + STRIDE <= len(path):
        differing = 0
        for t in range(STRIDE):
            differing |= path[end + t] ^ path[start]
        if differing:
            break
        end += STRIDE
    while end < len(path) and path[end] == path[start]:
        end += 1
    return end


@allocating
def all_features(ladder: Ladder, rung: int) -> Ints:
    features = np.empty(ladder.blocks[rung].shape[1], np.int64)
    for f in range(len(features)):
        features[f] = f
    return features


@inner
def _inside(visits: Ints, visit: int, rung: int) -> tuple[int, int]:
    """The blocks that lie wholly within a visit. A hop is 2 ** rung, and division is slow."""
    first = (visits[visit, 2] + HOPS[rung] - 1) >> rung
    return first, max(((visits[visit, 3] - WIDTHS[rung]) >> rung) + 1, first)


@allocating
def take_sample(rows: Rows, visits: Ints, state: int, rung: int, features: Ints) -> Sample:
    """The sample is empty if most of the state's rows are in visits too brief for this rung."""
    total, stays, size = _count_blocks(visits, state, rung)
    residuals, follows = np.empty((len(features), size)), np.empty(size)
    figures, stay = np.zeros((5, len(features))), total / max(stays, 1)
    sample = Sample(residuals, figures[0], figures[1], figures[2], figures[3], figures[4], stay)
    if size:
        _fill_sample(rows, visits, state, rung, features, total, follows, sample)
    return sample


@inner
def _count_blocks(visits: Ints, state: int, rung: int) -> tuple[int, int, int]:
    """A state's blocks, the visits that have any, and how many blocks a sample takes."""
    total = stays = held = covered = size = 0
    for visit in range(len(visits)):
        if visits[visit, 0] == state:
            (first, end), length = _inside(visits, visit, rung), visits[visit, 3] - visits[visit, 2]
            total, stays, held = total + end - first, stays + (end > first), held + length
            covered += length * (end - first > 1 or rung == 0)
    total *= total >= LEAST_BLOCKS and 2 * covered >= held
    for start in range(0, total, RUN * _stride(total)):
        size += min(RUN, total - start)
    return total, stays, size


@inlined
def _stride(total: int) -> int:
    return max((total + MOST_BLOCKS - 1) // MOST_BLOCKS, 1)


@inner
def _fill_sample(
    rows: Rows,
    visits: Ints,
    state: int,
    rung: int,
    features: Ints,
    total: int,
    follows: Floats,
    sample: Sample,
) -> None:
    taken, left, stride = 0, total, _stride(total)
    for visit in range(len(visits)):
        if visits[visit, 0] == state:
            blocks, previous = rows.ladders[visits[visit, 1]].blocks[rung], -2
            start, end = _inside(visits, visit, rung)
            while start < end:
                run = min((left - 1) % RUN + 1, end - start)
                is_taken = (left - 1) // RUN % stride == 0
                for block in range(start, start + run * is_taken):
                    for f in range(len(features)):
                        sample.residuals[f, taken] = blocks[block, features[f]]
                    follows[taken], previous, taken = block == previous + 1, block, taken + 1
                start, left = start + run, left - run
    for f in range(len(features)):
        low, high = _fences(sample.residuals[f])
        _describe(sample, f, follows, low, high)
        if features[f] < (SLOPE + 1) * rows.ladders[1].blocks[0].shape[1]:
            slow = _between_batches(rows, visits, state, rung, total, features[f], low, high)
            sample.slow[f] = slow


@inner
def _between_batches(
    rows: Rows,
    visits: Ints,
    state: int,
    rung: int,
    size: int,
    feature: int,
    low: float,
    high: float,
) -> float:
    """Over all `size` blocks, since thinning them would make a wave look like a drift."""
    batches, first, second, count = min(BATCHES, max(size // 2, 2)), 0.0, 0.0, 1e-300
    batch, done, seen, total = 1, 0, 0.0, 0.0
    for visit in range(len(visits)):
        start, end = _inside(visits, visit, rung) if visits[visit, 0] == state else (0, 0)
        while start < end:
            run = min(batch * size // batches - done, end - start)
            blocks = rows.ladders[visits[visit, 1]].blocks[rung][start:]
            for i in range(run):
                value = blocks[i, feature]
                seen = plus(seen, 1.0 - math.isnan(value))
                total = plus(total, min(value, high) - low if value > low else 0.0)
            start, done = start + run, done + run
            if done == batch * size // batches:
                first, second = first + total, second + total * total / max(seen, 1.0)
                count, batch, seen, total = count + seen, batch + 1, 0.0, 0.0
    return max(second / count - (first / count) ** 2, 0.0)


@inner
def _describe(sample: Sample, feature: int, follows: Floats, low: float, high: float) -> None:
    line, size = sample.residuals[feature], len(follows)
    seen = mean = neighbours = changes = 0.0
    for i in range(size):
        seen = plus(seen, 1.0 - math.isnan(line[i]))
        mean = plus(mean, min(line[i], high) - low if line[i] > low else 0.0)
    mean /= max(seen, 1.0)
    for i in range(size):
        line[i] = 0.0 if math.isnan(line[i]) else min(max(line[i], low), high) - low - mean
    for i in range(size - 1):
        neighbours = plus(neighbours, follows[i + 1])
        changes = plus(changes, follows[i + 1] * (line[i + 1] - line[i]) ** 2)
    squares = dot(line, line, size)
    sample.seen[feature], sample.centre[feature] = seen, low + mean
    sample.squares[feature] = squares
    # Half a pair of neighbours is assumed independent, in case there are no others.
    variance = squares / max(seen - 1, 1.0)
    sample.fast[feature] = (changes * size / max(seen, 1.0) + variance) / (2 * neighbours + 1)


@inner
def _fences(line: Floats) -> tuple[float, float]:
    """The range of the middle three quarters, and as much again on each side."""
    size, picks = 0, min(len(line), PILOT)
    lows = highs = (math.inf, math.inf, math.inf, math.inf)
    for pick in range(picks):
        # Unevenly, or a rhythm could show the same phase to every pick.
        place = (pick + JITTER[pick]) * len(line) * (1 / picks)
        value = line[int(place)]
        if not math.isnan(value):
            lows, highs, size = _least(lows, value), _least(highs, -value), size + 1
    if size == 0:
        return 0.0, 0.0
    low, high = lows[(size + 2) // 8], -highs[(size + 2) // 8]
    return 2 * low - high, 2 * high - low


@inlined
def _least(four: Four, value: float) -> Four:
    """The least of five values, of which four are in order."""
    a, b, c, d = four
    return min(a, value), min(b, max(a, value)), min(c, max(b, value)), min(d, max(c, value))
