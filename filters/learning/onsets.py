"""Where a new regime may have begun: the latest rows are set against those before, on each rung."""

import math

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.emissions.layout import Space
from sohmm.filters.inference.ladder import HOPS, RUNGS, SPREAD, block_count, feature_floor
from sohmm.filters.learning.gap import Comparison, Criterion, compare, confidence, smoothness
from sohmm.filters.learning.samples import (
    LEAST_BLOCKS,
    MOST_BLOCKS,
    Rows,
    Sample,
    all_features,
    find_visits,
    take_sample,
)
from sohmm.filters.numerics.compiled import allocating, allocating_kernel, inlined, inner
from sohmm.filters.numerics.linear import place_of_most, plus

# An onset is sought among at least this many of a rung's latest blocks.
REACH = 32
# Narrower rungs than this, of blocks of 8 or more, wait for a whole new block and not a half.
SLOW_RUNG = 6
# A break is looked into on this many features.
SAMPLED = 8
# Rows on each side of an onset that show whether a step was sudden, and rows that it must last.
STEP_EDGE, STEP_ROWS = 3, 10

BREAK, MOST_BREAKS = np.dtype([("gap", "f8"), ("onset", "i8")]), 2 * RUNGS + 1


@allocating_kernel
def scan(
    rule: Criterion,
    rows: Rows,
    space: Space,
    states: int,
    since: int,
    proposed: int,
    least: int,
    favour: float,
    breaks: Records,
) -> int:
    """Write onsets, each with its gap from the state that now holds most of the rows after it.

    The latest `since` rows are new. `proposed` is the filter's own onset, or 0. The gap of a
    sudden step is multiplied by `favour`. Returns how many there are.
    """
    ladder, visits, size = rows.ladders[1], find_visits(rows), 0
    for rung in range(RUNGS):
        hop, end = HOPS[rung], block_count(ladder.rows, rung)
        fresh = 2 if 1 < rung < SLOW_RUNG else 1
        if end // fresh == block_count(ladder.rows - since, rung) // fresh:
            continue
        back = max(REACH, min(2 * since // hop, MOST_BLOCKS))
        # A switch to a known state may hide what came later, so the current stay is scanned too.
        whole, own = max(end - 3 * back, 0), (visits[-1, 2] + hop - 1) // hop
        earlier, latest, every = 0, 0, all_features(ladder, rung)
        for turn in range(int(rung > 0), 3):
            onset, low = proposed * (turn == 0), whole if turn == 1 else own if own > whole else end
            features = every
            if turn and end - low > 2 * LEAST_BLOCKS:
                block, shifts = _best_break(rule, ladder.blocks[rung][low:end], space, rung, back)
                onset = (low + block) * hop if block else 0
                features = _clearest(shifts, rule.screen) if rung and block else features
            if 0 < onset <= ladder.rows - least and onset != earlier and onset != latest:
                gap = _gap_from(rule, rows, space, visits, states, onset, rung, features, favour)
                breaks[size]["gap"], breaks[size]["onset"] = gap, onset
                size += gap > 0
            earlier, latest = latest, onset
    return size


@allocating
def _gap_from(
    rule: Criterion,
    rows: Rows,
    space: Space,
    visits: Ints,
    states: int,
    onset: int,
    rung: int,
    features: Ints,
    favour: float,
) -> float:
    edited, before, after = (
        np.empty((len(visits) + 1, 4), np.int64),
        np.zeros(states),
        np.zeros(states),
    )
    size = left = 0
    for visit in range(len(visits)):
        state, is_recent = visits[visit, 0], visits[visit, 1]
        start, end = visits[visit, 2], visits[visit, 3]
        cut = min(max(onset, start), end) if is_recent else end
        before[state], after[state] = before[state] + cut - start, after[state] + end - cut
        edited[size, 0], edited[size, 1], edited[size, 2], edited[size, 3] = (
            state,
            is_recent,
            start,
            cut,
        )
        size += cut > start
        left = state if is_recent and start <= onset - STEP_EDGE < end else left
    young = 0
    for state in range(states):
        if after[state] and before[state] < LEAST_BLOCKS:
            # A birth would only rename a young state that has most of the new regime.
            if young or after[state] > rule.held * (rows.ladders[1].rows - onset):
                return 0.0
            young, after[state] = 1, 0.0
    edited[size, 0], edited[size, 1] = states, 1
    edited[size, 2], edited[size, 3] = onset, rows.ladders[1].rows
    new = take_sample(rows, edited[: size + 1], states, rung, features)
    old = take_sample(rows, edited[: size + 1], place_of_most(after), rung, features)
    smooth = smoothness(rows.ladders[1], len(space.grain), rung)
    figures = compare(rule, space, rung, features, old, new, smooth)
    gap, values = (
        figures.gap[place_of_most(figures.gap)],
        rows.ladders[1].blocks[0][: rows.ladders[1].rows],
    )
    if rung == 0 and STEP_EDGE < onset <= len(values) - STEP_ROWS:
        # A jump from some other state may be only a switch to this one, which has since wandered.
        favour *= 1.0 if left == place_of_most(after) else rule.switch
        gap = max(
            gap, favour * _step_gap(rule, space, old, new, figures, values[onset - STEP_EDGE - 1 :])
        )
    return float(gap)


@inner
def _step_gap(
    rule: Criterion, space: Space, old: Sample, new: Sample, figures: Comparison, values: Floats
) -> float:
    """Wander cannot explain a difference that was made at once. `values` start before the onset."""
    widest = 0.0
    for line in range(len(space.grain)):
        apart, jump = new.centre[line] - old.centre[line], 0.0
        for i in range(STEP_EDGE):  # The row on each side of the onset may be on its way.
            jump += (values[STEP_EDGE + 2 + i, line] - values[i, line]) / STEP_EDGE
        if figures.gap[line] > 0 and jump * apart > 0.6 * apart * apart:
            spread = math.sqrt((figures.variances[0, line] + figures.variances[1, line]) / 2)
            usual = math.sqrt(max(old.fast[line], new.fast[line]) + space.grain[line])
            widest = max(
                widest, min(abs(apart) / spread / rule.step, abs(jump) / usual / rule.jump)
            )
    return widest


@allocating
def _best_break(
    rule: Criterion, blocks: Floats, space: Space, rung: int, back: int
) -> tuple[int, Floats]:
    """The block among the last `back` at which the mean changes most, or 0 if that is little.

    With it, each feature's largest change, as a share of what a gap needs.
    """
    features, lines = blocks.shape[1], len(space.grain)
    work, needed = np.zeros((6 + len(blocks), features)), confidence(rule, rung, lines)
    # With few features, loops over them are mostly overhead unless their count is known.
    if features == 1:
        best = _strongest(1, blocks, space, rung, back, work)
    elif features == 3:
        best = _strongest(3, blocks, space, rung, back, work)
    else:
        best = _strongest(features, blocks, space, rung, back, work)
    shifts = work[0]
    for f in range(features):
        shifts[f] /= needed[min(f // lines, SPREAD)]
    return best * (shifts[place_of_most(shifts)] > rule.screen), shifts


@inlined
def _strongest(
    features: int, blocks: Floats, space: Space, rung: int, back: int, work: Floats
) -> int:
    """Leaves each feature's largest change, in squared standard errors, in the first line."""
    shifts, means, squares, steps, turns = work[0], work[1], work[2], work[3], work[4]
    tails, values, size, lines = work[5], work[6:], len(blocks), len(space.grain)
    # Features are the inner loop throughout, so that several are taken at once.
    for i in range(size):
        for f in range(features):
            value = blocks[i, f] - blocks[size - 1, f]
            values[i, f] = value = value if not math.isnan(value) else tails[f]
            tails[f] = value
            means[f] += value * (1 / size)
    for i in range(size - 2):
        first, second, third = values[i], values[i + 1], values[i + 2]
        for f in range(features):
            squares[f] += (second[f] - means[f]) ** 2
            steps[f] += abs(third[f] - second[f])
            turns[f] += (third[f] - second[f]) * (second[f] - first[f]) <= 0
    for f in range(features):
        # Any cut of a trend is a shift of its level, which would hide where its slope changed.
        trend = max(1 - 3 * (turns[f] + 1) / size, 0.0) * (f < lines)
        noise = (0.9 * steps[f] / (size - 1)) ** 2 + (0.1 + trend) * squares[f] / size
        squares[f], tails[f] = 1 / (noise + feature_floor(space, rung, f)), 0.0
    best, strongest = 0, 0.0
    for i in range(size - 1, max(LEAST_BLOCKS, size - back - 1), -1):
        strength, scale = 0.0, size / (i * (size - i)) * (i <= size - LEAST_BLOCKS)
        for f in range(features):
            tails[f] += values[i, f] - means[f]
            shift = tails[f] * tails[f] * scale * squares[f]
            # The fourth power, so that the clearest features decide.
            strength, shifts[f] = plus(strength, shift * shift), max(shifts[f], shift)
        best, strongest = (i, strength) if strength >= strongest else (best, strongest)
    return best


@allocating
def _clearest(shifts: Floats, least: float) -> Ints:
    """The features that changed most, which alone are worth a sample."""
    count = 0
    for f in range(len(shifts)):
        count += shifts[f] > least
    features = np.empty(min(count, SAMPLED), np.int64)
    for f in range(len(features)):
        features[f] = place_of_most(shifts)
        shifts[features[f]] = -1.0
    return features
