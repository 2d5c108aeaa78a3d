"""The ladder: a stream summarised in blocks of 1, 4, 8, ... 256 rows.

At the right width a regime's blocks are nearly independent and normal, whatever goes on inside
them. A block is tapered by a Hann window and overlaps the next by half. For each column it has

    width 1    the level
    from 4     also the slope and the log spread
    from 8     also the skew, and for lags 1, 2, 4, ... the log size and the skew of the first and
               second differences, which tell rhythms and shapes apart

Level and slope leave the season out. The others do not, so a rhythm is the same regime whether or
not a season has been found in it. Features are laid out as (kind, column).
"""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS, REAL, Space
from sohmm.filters.inference.window import Window
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import allocating_kernel, inlined, inner
from sohmm.filters.numerics.linear import plus
from sohmm.filters.numerics.structs import struct

WIDTHS = np.array([1, 4, 8, 16, 32, 64, 128, 256])
HOPS = np.maximum(WIDTHS // 2, 1)
RUNGS, WIDEST = len(WIDTHS), int(WIDTHS[-1])
LEVEL, SLOPE, SPREAD, SKEW = range(4)
# Lags times columns, which bounds the work on wide vectors.
LAG_ROOM = 64
# Categories become this many indicator columns, shared in turn by the codes.
INDICATORS = 16
# No logarithm or skew is known more finely than this.
SHAPE_FLOOR = 0.01**2
# Nor an indicator or the root of a count than this.
DISCRETE_GRAIN = 0.01
# Hann windows that sum to one, end to end, for a block and for each of its differences.
_SIZES = sorted({int(w - lag) for w in WIDTHS for lag in (0, *2 ** np.arange(RUNGS)) if lag < w})
_TAPERS = np.concatenate([np.hanning(size + 2)[1:-1] * 2 / (size + 1) for size in _SIZES])
_TAPER_STARTS = np.zeros(WIDEST + 1, np.int64)
_TAPER_STARTS[_SIZES] = np.cumsum(_SIZES) - _SIZES


@struct
class Ladder(NamedTuple):
    """The blocks of some rows. Block b of rung r starts at row b * HOPS[r]."""

    blocks: tuple[Floats, ...]  # for each rung, (blocks, features)
    rows: int


@inlined
def kind_count(space: Space, rung: int) -> int:
    if rung == 0 or space.family == CATEGORICAL:
        return 1
    return 3 if rung == 1 else 4 + 4 * min(rung, max(LAG_ROOM // len(space.floor), 1))


@inlined
def block_count(rows: int, rung: int) -> int:
    return max(int((rows - WIDTHS[rung]) // HOPS[rung]) + 1, 0)


@inner
def rounded_grain(variance: float) -> float:
    """A power of four, so that it seldom changes, and blocks are seldom summarised again."""
    return math.ldexp(1.0, 2 * math.floor(math.log2(variance) / 2 + 0.5))


def grain(family: int, floor: Floats) -> Floats:
    """For each line, the variance below which differences mean nothing."""
    if family == REAL:
        return np.array([rounded_grain(variance) for variance in floor.tolist()])
    return np.full(INDICATORS if family == CATEGORICAL else len(floor), DISCRETE_GRAIN)


@inlined
def feature_floor(space: Space, rung: int, feature: int) -> float:
    kind, line = divmod(feature, len(space.grain))
    if kind > SLOPE:
        return SHAPE_FLOOR
    return float(space.grain[line] / (1 if kind == LEVEL else WIDTHS[rung] ** 2 / 4))


@inner
def read_line(window: Window, space: Space, line: int, first: int, size: int, out: Floats) -> None:
    """Write (3, size): a column less its season, the same with it, and 1 where it is present."""
    column, period = (0 if space.family == CATEGORICAL else line), len(window.season)
    for t in range(size):
        value = window.adjusted[first + t, column]
        if space.family == CATEGORICAL:
            value = 1.0 * (int(value) % INDICATORS == line)
        elif space.family == COUNTS:
            value = math.sqrt(max(value, 0.0) + 0.375)  # Anscombe: evens out Poisson noise.
        out[0, t] = out[1, t] = value
        if period > 1 and space.family == REAL:
            out[1, t] += window.season[window.marks[first + t]["slot"] % period, column]
        out[2, t] = 0.0 if math.isnan(window.values[first + t, column]) else 1.0


@inner
def summarise(space: Space, rung: int, line: int, rows: Floats, start: int, out: Floats) -> None:
    """Write one line's features of the block at `start`. They are NaN if it is mostly missing."""
    width, lines, kinds = WIDTHS[rung], len(space.grain), kind_count(space, rung)
    adjusted, plain, taper = rows[0, start:], rows[1, start:], _TAPERS[_TAPER_STARTS[width] :]
    is_present, level, centre, present = rows[2, start:], 0.0, 0.0, 0.0
    for t in range(width):
        level = plus(level, taper[t] * (adjusted[t] - adjusted[0]))
        centre = plus(centre, taper[t] * (plain[t] - plain[0]))
        present = plus(present, taper[t] * is_present[t])
    if present < 0.5:
        for kind in range(kinds):
            out[kind * lines + line] = math.nan
        return
    out[line] = adjusted[0] + level
    if kinds == 1:
        return
    slope = squares = signed = 0.0
    for t in range(width):
        apart = plain[t] - plain[0] - centre
        squares = plus(squares, taper[t] * apart * apart)
        signed = plus(signed, taper[t] * apart * abs(apart))
    taper, floor = _TAPERS[_TAPER_STARTS[width - 1] :], space.grain[line]
    for t in range(width - 1):
        slope = plus(slope, taper[t] * (adjusted[t + 1] - adjusted[t]))
    out[SLOPE * lines + line] = slope
    out[SPREAD * lines + line] = 0.5 * special.log(squares + floor)
    if kinds == SKEW:
        return
    out[SKEW * lines + line] = signed / (squares + floor)
    for pair in range((kinds - 4) // 2):
        lag, order = 1 << (pair // 2), 1 + pair % 2
        taper, sizes, squares, signed = _TAPERS[_TAPER_STARTS[width - order * lag] :], 0.0, 0.0, 0.0
        near, far = plain[lag:], plain[order * lag :]
        for t in range(width - order * lag):
            change = near[t] - plain[t] if order == 1 else (far[t] - near[t]) - (near[t] - plain[t])
            size = taper[t] * abs(change)
            sizes = plus(sizes, size)
            squares = plus(squares, size * abs(change))
            signed = plus(signed, size * change)
        out[(4 + 2 * pair) * lines + line] = 0.5 * special.log(sizes * sizes + floor)
        out[(5 + 2 * pair) * lines + line] = signed / (squares + floor)


@allocating_kernel
def _fill(window: Window, space: Space, first: int, done: int, used: Ints, ladder: Ladder) -> None:
    low = max(done - WIDEST, 0)
    rows = np.empty((3, ladder.rows - low))
    for line in range(len(space.grain)):
        read_line(window, space, line, first + low, ladder.rows - low, rows)
        for rung in range(RUNGS):
            blocks, end = ladder.blocks[rung], block_count(ladder.rows, rung) * used[rung]
            for block in range(block_count(done, rung), end):
                if rung:
                    summarise(space, rung, line, rows, block * HOPS[rung] - low, blocks[block])
                else:  # The same, and much sooner.
                    blocks[block, line] = rows[0, block - low] if rows[2, block - low] else math.nan


ALL_RUNGS = np.ones(RUNGS, np.int64)


def _widths(space: Space) -> list[int]:
    return [len(space.grain) * kind_count(space, rung) for rung in range(RUNGS)]


def climb(
    window: Window, space: Space, first: int, known: Ladder | None = None, used: Ints = ALL_RUNGS
) -> Ladder:
    """The ladder of the window's rows from `first` on. `known`, of the earliest, is used up."""
    rows, done = window.clock.size - first, known.rows if known else 0
    if known and rows == done:
        return known
    if known and rows <= len(known.blocks[0]):
        blocks = known.blocks
    else:
        room = rows + min(max(rows, 32), 2 * WIDEST) if rows else 0
        shapes = zip(HOPS.tolist(), used.tolist(), _widths(space), strict=True)
        blocks = tuple([np.empty((room // hop * is_used, width)) for hop, is_used, width in shapes])
        for new, old in zip(blocks, known.blocks if known and done else (), strict=False):
            new[: len(old)] = old
    ladder = Ladder(blocks, rows)
    if rows:
        _fill(window, space, first, done, used, ladder)
    return ladder


def without_oldest(ladder: Ladder, rows: int) -> Ladder:
    """`rows` is a multiple of the longest hop. The ladder is used up."""
    for blocks, hop in zip(ladder.blocks, HOPS.tolist(), strict=True):
        blocks[: len(blocks) - rows // hop] = blocks[rows // hop :]
    return Ladder(ladder.blocks, ladder.rows - rows)
