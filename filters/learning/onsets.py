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
from sohmm.filters.numerics.linear import place_of_most, plus, total_of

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
        earlier = latest = 0
        for turn in range(int(rung > 0), 3):
            onset, low = proposed * (turn == 0), whole if turn == 1 else own if own > whole else end
            if turn and end - low > 2 * LEAST_BLOCKS:
                block = _best_break(rule, ladder.blocks[rung][low:end], space, rung, back)
                onset = (low + block) * hop if block else 0
            if 0 < onset <= ladder.rows - least and onset != earlier and onset != latest:
                gaps[size] = _gap_from(rule, rows, space, visits, states, onset, rung)
                onsets[size], size = onset, size + (gaps[size] > 0)
            earlier, latest = latest, onset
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
    old = take_sample(rows, edited[: size + 1], place_of_most(after), rung)
    smooth = smoothness(rows.ladders[1], len(space.grain), rung)
    figures = compare(rule, space, rung, old, new, smooth)
    gap, values = (
        figures.gap[place_of_most(figures.gap)],
        rows.ladders[1].blocks[0][: rows.ladders[1].rows],
    )
    # A jump from some other state is only a switch, and says nothing of this one.
    if rung == 0 and left == place_of_most(after) and STEP_EDGE < onset <= len(values) - STEP_ROWS:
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
        steps = squares = tail = most = turns = value = 0.0
        origin = blocks[size - 1, f]
        for i in range(size):
            line[i] = value = value if math.isnan(blocks[i, f] - origin) else blocks[i, f] - origin
        mean = total_of(line) / size
        for i in range(size - 2):
            before, change = line[i + 1] - line[i], line[i + 2] - line[i + 1]
            squares = plus(squares, (line[i + 1] - mean) ** 2)
            steps, turns = plus(steps, abs(change)), plus(turns, 1.0 * (change * before <= 0))
        # Any cut of a trend is a shift of its level, which would hide where its slope changed.
        trend = max(1 - 3 * (turns + 1) / size, 0.0) * (f < lines)
        noise = (0.9 * steps / (size - 1)) ** 2 + (0.1 + trend) * squares / size
        precision = 1 / (noise + feature_floor(space, rung, f))
        for i in range(size - 1, first - 1, -1):
            tail += line[i] - mean
            shift = tail * tail * scale[i] * precision
            strength[i] += shift * shift  # The fourth power, so that the clearest features decide.
            most = max(most, shift)
        clearest = max(clearest, most / needed[int(f // lines > SLOPE)])
    return place_of_most(strength) if clearest > SCREEN else 0
