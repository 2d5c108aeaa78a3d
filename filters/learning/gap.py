"""The criterion: two states are two regimes when there is a gap between them on some rung.

A feature's gap is the distance between two states' means, over the distance that one regime could
show. That has three parts, which add in squares:

    blur     the states' own spread, which counts less the more blocks a visit lasts
    wander   for level and slope, how far the means move within each state, so a ramp has no gap
    chance   the error of the means, by Student's t on the blocks that are really independent

Only chance falls as rows accumulate, so more of the same data never makes more states. A pair's
gap is the widest over all features and rungs, and 1 is enough.
"""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import Space
from sohmm.filters.inference.ladder import LEVEL, SLOPE, SPREAD, Ladder, block_count, feature_floor
from sohmm.filters.learning.samples import LEAST_BLOCKS, MOST_BLOCKS, Sample
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import allocating, inlined, inner
from sohmm.filters.numerics.structs import struct


@struct
class Criterion(NamedTuple):
    """The constants of the gap. They were fitted on the series that docs/accuracy.md lists."""

    blur: float = 24.0
    """Variances between states whose visits are brief..."""
    lasting: float = 2.0
    """...which means this many blocks. Longer visits need fewer in proportion."""
    wander: float = 66.0
    """Multiples of the variance between a state's quarters."""
    level_chance: float = 9.0
    slope_chance: float = 8.0
    shape_chance: float = 16.0
    """Squared standard errors, in blocks of 16, for a level, a slope and any other feature."""
    level_tilt: float = 0.32
    shape_tilt: float = 1.05
    """These fall as this power of the width, since wide blocks give fewer chances to be fooled."""
    single: float = 0.42
    """What single values need, as a share of what blocks of four do."""
    columns: float = 0.18
    """Each rises by this share for every e-fold more columns."""
    freedom: float = 0.1
    """Degrees of freedom for an independent block. Real data has far heavier tails than t."""
    smooth: float = 0.58
    """The least correlation of neighbouring blocks in a column whose level seldom turns."""
    pooling: float = 2.4
    """Blocks' worth of belief that the two states have the same spread."""
    slope: float = 3.4
    """The weight of a slope beside a level."""
    screen: float = 2.0
    """The share of the squared standard errors at which a break is looked into."""
    step: float = 3.0
    jump: float = 7.0
    """A sudden step needs only this many spreads, if it was this many of the usual changes."""
    switch: float = 0.6
    """The weight of such a step if it was made from another state."""
    held: float = 0.7
    """A young state that has more than this share of a new regime is left to take the rest."""
    vast: float = 7.0
    """Past this, no decision turns on how wide a gap is."""
    clear: float = 2.7
    nearly: float = 0.8
    """A pair is parted on the first rung with this clarity, or with this share of the best."""


CRITERION = Criterion()


class Comparison(NamedTuple):
    """Two samples, feature by feature."""

    gap: Floats
    error: Floats  # the variance of the difference between the means
    wander: Floats
    inflation: Floats  # of the variance of a mean, by dependence
    variances: Floats  # (2, F)


@allocating
def smoothness(ladder: Ladder, lines: int, rung: int) -> Floats:
    """How seldom each line's level turns: 0 for noise, 1 for a random walk, 4 for a curve.

    It takes no notice of states, so a wave cannot hide by being cut into flat pieces.
    The second row is for two rungs down, where there are blocks enough to know a walk.
    """
    out = np.empty((2, lines))
    _smoothness(ladder, rung, out[0])
    _smoothness(ladder, max(rung - 2, 0), out[1])
    return out


@inner
def _smoothness(ladder: Ladder, rung: int, out: Floats) -> None:
    blocks, end, lines = ladder.blocks[rung], block_count(ladder.rows, rung), len(out)
    for line in range(lines):
        seen = turns = 0
        level = change = math.nan
        for i in range(max(end - MOST_BLOCKS, 0), end):
            level, change, before = blocks[i, line], blocks[i, line] - level, change
            seen, turns = seen + (not math.isnan(change * before)), turns + (change * before <= 0)
        out[line] = max(4 - 6 * turns / max(seen, 1) - 1 / math.sqrt(seen + 1), 0.0)


@inlined
def confidence(rule: Criterion, rung: int, lines: int) -> tuple[float, float, float]:
    """The squared standard errors that a level, a slope and any other feature need."""
    width, choice = 2.0 ** (max(rung, 1) - 3), 1 + rule.columns * math.log(lines)
    level = rule.level_chance * width**-rule.level_tilt * (1.0 if rung else rule.single)
    shape = rule.shape_chance * width**-rule.shape_tilt
    return level * choice, rule.slope_chance * choice, shape * choice


@allocating
def compare(
    rule: Criterion, space: Space, rung: int, features: Ints, a: Sample, b: Sample, smooth: Floats
) -> Comparison:
    lines, figures = smooth.shape[1], np.zeros((6, len(a.centre)))
    out = Comparison(figures[0], figures[1], figures[2], figures[3], figures[4:])
    needed = confidence(rule, rung, lines)
    blur = rule.blur / max(min(a.stay, b.stay) / rule.lasting, 1.0)
    for f in range(len(a.centre)):
        na, nb, floor = a.seen[f], b.seen[f], feature_floor(space, rung, features[f])
        kind, line = divmod(features[f], lines)
        if min(na, nb) < LEAST_BLOCKS:
            continue
        pooled = (a.squares[f] + b.squares[f]) / (na + nb - 2) + floor
        fast = (a.fast[f] * (na - 1) + b.fast[f] * (nb - 1)) / (na + nb - 2) + floor
        glide = max(smooth[0, line], smooth[1, line] * (kind == LEVEL))
        correlation = min(max(1 - fast / pooled, rule.smooth * min(glide, 1.0)), 0.99)
        out.inflation[f] = inflation = (1 + correlation) / (1 - correlation)
        free_a, free_b = max((na - 1) / inflation, 1.0), max((nb - 1) / inflation, 1.0)
        own_a, own_b = a.squares[f] / (na - 1) + floor, b.squares[f] / (nb - 1) + floor
        out.variances[0, f] = va = own_a + (pooled - own_a) * rule.pooling / (free_a + rule.pooling)
        out.variances[1, f] = vb = own_b + (pooled - own_b) * rule.pooling / (free_b + rule.pooling)
        out.error[f], dof = va / free_a + vb / free_b, rule.freedom * (free_a + free_b)
        out.wander[f] = (na * a.slow[f] + nb * b.slow[f]) / (na + nb)
        chance = out.error[f] * dof * (special.exp(min(needed[min(kind, SPREAD)] / dof, 30.0)) - 1)
        ordinary = blur * (va + vb) / 2 + rule.wander * out.wander[f] + chance
        ordinary /= rule.slope if kind == SLOPE else 1.0
        out.gap[f] = abs(b.centre[f] - a.centre[f]) / math.sqrt(ordinary)
    return out
