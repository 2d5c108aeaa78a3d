"""Where a new regime may have begun: the latest rows are set against those before, on each rung."""

import math

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import Space
from sohmm.filters.inference.ladder import HOPS, RUNGS, SLOPE, block_count, feature_floor
from sohmm.filters.learning.gap import Comparison, Criterion, compare, confidence, smoothness
from sohmm.filters.learning.samples import (
    LEAST_BLOCKS,
    MOST_BLOCKS,
    Rows,
    Sample,
    find_visits,
    take_sample,
)
from sohmm.filters.numerics.compiled import allocating, allocating_kernel, inner

# An onset is sought among at least this many of a rung's latest blocks.
REACH = 32
# A break is looked into once its squared standard errors are this share of what a gap needs.
SCREEN = 0.9
# Rows on each side of an onset that show whether a step was sudden, and rows that it must last.
STEP_EDGE, STEP_ROWS = 3, 10


@allocating_kernel
def scan(
    rule: Criterion, rows: Rows, space: Space, states: int, since: int, proposed: int, least: int
) -> tuple[Ints, Floats]:
    """Return onsets, each with its gap from the state that now holds most of the rows after it.

    The latest `since` rows are new. `proposed` is the filter's own onset, or 0.
    """
    ladder, visits = rows.ladders[1], find_visits(rows)
    onsets, gaps, size = np.empty(2 * RUNGS + 1, np.int64), np.empty(2 * RUNGS + 1), 0
    for rung in range(RUNGS):
        hop, end = HOPS[rung], block_count(ladder.rows, rung)
        if end == block_count(ladder.rows - since, rung):
            continue
        back = max(REACH, min(2 * since // hop, MOST_BLOCKS))
        # A switch to a known state may hide what came later, so the current stay is scanned too.
        whole, own = max(end - 3 * back, 0), (visits[-1, 2] + hop - 1) // hop
        found = [proposed * (rung == 0), 0, 0]
        for place, low in ((1, whole), (2, own if own > whole else end)):
            if end - low > 2 * LEAST_BLOCKS:
                block = _best_break(rule, ladder.blocks[rung][low:end], space, rung, back)
                found[place] = (low + block) * hop if block else 0
        for place, onset in enumerate(found):
            if 0 < onset <= ladder.rows - least and onset not in found[:place]:
                gaps[size] = _gap_from(rule, rows, space, visits, states, onset, rung)
                onsets[size], size = onset, size + (gaps[size] > 0)
    return onsets[:size], gaps[:size]


@allocating
def _gap_from(
    rule: Criterion, rows: Rows, space: Space, visits: Ints, states: int, onset: int, rung: int
) -> float:
    edited, before, after = (
        np.empty((len(visits) + 1, 4), np.int64),
        np.zeros(states),
        np.zeros(states),
    )
    size = left = 0
    for visit in range(len(visits)):
        state, is_recent, start, end = visits[visit]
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
    for state in range(states):
        if after[state] and before[state] < LEAST_BLOCKS:  # That would only rename a young state.
            return 0.0
    edited[size, 0], edited[size, 1] = states, 1
    edited[size, 2], edited[size, 3] = onset, rows.ladders[1].rows
    new = take_sample(rows, edited[: size + 1], states, rung)
    old = take_sample(rows, edited[: size + 1], int(after.argmax()), rung)
    smooth = smoothness(rows.ladders[1], len(space.grain), rung)
    figures = compare(rule, space, rung, old, new, smooth)
    gap, values = float(figures.gap.max()), rows.ladders[1].blocks[0][: rows.ladders[1].rows]
    # A jump from some other state is only a switch, and says nothing of this one.
    if rung == 0 and left == after.argmax() and STEP_EDGE < onset <= len(values) - STEP_ROWS:
        gap = max(gap, _step_gap(rule, space, old, new, figures, values[onset - STEP_EDGE - 1 :]))
    return gap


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
def _best_break(rule: Criterion, blocks: Floats, space: Space, rung: int, back: int) -> int:
    """The block among the last `back` at which the mean changes most, or 0 if that is little."""
    (size, features), lines = blocks.shape, len(space.grain)
    strength, scale, line, clearest = np.zeros(size), np.zeros(size), np.empty(size), 0.0
    first = max(LEAST_BLOCKS + 1, size - back)
    needed = confidence(rule, rung, lines)
    for i in range(first, size - LEAST_BLOCKS + 1):
        scale[i] = size / (i * (size - i))
    for f in range(features):
        steps = total = squares = tail = most = turns = 0.0
        for i in range(size):
            value = blocks[i, f] - blocks[size - 1, f]
            line[i] = value if not math.isnan(value) else line[i - 1] if i else 0.0
            total += line[i]
        mean = total / size
        for i in range(1, size):
            squares += (line[i] - mean) ** 2
            steps += abs(line[i] - line[i - 1])
            turns += (line[i] - line[i - 1]) * (line[i - 1] - line[max(i - 2, 0)]) <= 0
        # Any cut of a trend is a shift of its level, which would hide where its slope changed.
        trend = max(1 - 3 * turns / size, 0.0) * (f < lines)
        noise = (0.9 * steps / size) ** 2 + (0.1 + trend) * squares / size
        noise += feature_floor(space, rung, f)
        for i in range(size - 1, first - 1, -1):
            tail += line[i] - mean
            shift = tail * tail * scale[i] / noise
            strength[i] += shift * shift  # The fourth power, so that the clearest features decide.
            most = max(most, shift)
        clearest = max(clearest, most / needed[int(f // lines > SLOPE)])
    return int(strength.argmax()) if clearest > SCREEN else 0
