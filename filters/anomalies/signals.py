"""The signals that are watched, and the loop that finds where an episode begins.

Each column gives its value, its jump from the last, its level at two time scales and its roughness.
The stream as a whole gives the anomaly score and its average. The slow signals are fed running
medians, so they answer to what lasts, and never to spikes that happen to come close together.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from sohmm.filters.anomalies.records import (
    HIGH,
    LEAST_VALUES,
    LOW,
    NONE,
    QUIET,
    RULE,
    follow,
    forget,
)
from sohmm.filters.arrays import Floats, Records
from sohmm.filters.inference.window import Window
from sohmm.filters.numerics.compiled import inlined, inner, kernel
from sohmm.filters.numerics.structs import struct

# A stream's tracks are the first two of these, and then the others for each column.
SURPRISE, MISFIT, VALUE, JUMP, LEVEL, SLOW_LEVEL, ROUGHNESS = range(7)
PER_COLUMN = 5
# Values in a running median.
SPAN = 9
# A departure must pass the record by this share, and be this many spreads from the mean.
MARGIN, SPREADS = 0.15, 5.0
# In a wave or other bounded signal, where five spreads are out of reach, this margin is enough.
LEAP = 0.5
# Any value within the records may follow any other, so a jump must be twice the usual largest.
JUMP_MARGIN = 1.0
# A like spike's score moves by this share as the model learns.
SCORE_MARGIN = 0.7
# A value this many times as far out as the limit, and as its episode so far, begins another.
WORSE = 2.0
# The least anomaly score of an event. A symbol can be no rarer than its stream is long.
LEAST_SCORE, LEAST_SYMBOL_SCORE = 5.0, 2.5
# Higher scores count as this in their average, which must rise by at least the second figure.
MOST_SCORE, LEAST_MISFIT = 10.0, 0.25
# Scores that an old stream needs before they are judged.
CATCH_UP = 512
# Differences below this share of a value are the rounding of floats.
ROUNDING = 1e-12

PROGRESS = np.dtype(
    [
        ("t", "i8"),  # the latest index that has been judged
        ("calm", "i8"),  # values since any signal last passed its limit
        ("states", "i8"),  # the count of states at `t`
        ("told", "i8"),  # the index, the track and the side at which the latest episode began
        ("track", "i8"),
        ("side", "i8"),
    ]
)
COLUMN = np.dtype([("t", "f8"), ("values", "f8", SPAN), ("changes", "f8", SPAN)])


@struct
class Books(NamedTuple):
    progress: Records  # (1,)
    rules: Records  # (signals,)
    tracks: Records
    columns: Records


@cache
def make_rules(columns: int, is_categorical: bool) -> Records:
    """A rule for each signal. Many columns have many chances, so each must show more."""
    rules, chances = np.zeros(VALUE + PER_COLUMN, RULE), math.log(columns)
    rules["width"] = 1, 64, 1, 1, 16, 64, 16
    rules["sides"] = 1, 1, 2, 1, 2, 2, 2
    rules["margin"], rules["spreads"], rules["leap"] = MARGIN, SPREADS, LEAP
    rules["floor"][SURPRISE] = LEAST_SYMBOL_SCORE if is_categorical else LEAST_SCORE
    rules["margin"][SURPRISE] = SCORE_MARGIN
    rules["margin"][VALUE:] *= 1 + chances
    rules["leap"][VALUE:] *= 1 + chances
    rules["spreads"][VALUE:] = math.sqrt(SPREADS**2 + 2 * chances)
    rules["margin"][JUMP] += JUMP_MARGIN
    rules["spreads"][JUMP] *= 1 + JUMP_MARGIN
    return rules


@kernel
def next_episode(
    books: Books,
    window: Window,
    results: Records,
    first_t: int,
    stop: int,
    is_reviewed: bool,
) -> int:
    """Judge the window's rows up to `results[stop]`. Return the first to begin an episode, or -1.

    `results[0]` is of index `first_t`. Earlier rows that were never judged are only learned from.
    The last of `columns` holds the anomaly scores, and categories have no other.
    """
    now, rules, tracks, columns = books.progress[0], books.rules, books.tracks, books.columns
    marks, values, adjusted = window.marks, window.values, window.adjusted
    first = size = window.clock.size
    while first > 0 and marks[first - 1]["t"] > now["t"]:
        first -= 1
    is_new = now["t"] < 0
    for j in range(len(columns) - 1 if is_reviewed and not is_new else 0):
        is_young = tracks[PER_COLUMN * j + VALUE]["count"] < LEAST_VALUES  # Its unit is unsettled.
        if is_young or _is_stale(tracks, columns, j, values, adjusted, first):
            _forget(tracks, rules, 0, SURPRISE, SURPRISE if is_young else VALUE)
            _forget(tracks, rules, j, VALUE, len(rules))
            for row in range(first):
                if not math.isnan(values[row, j]):
                    _take(now, rules, tracks, columns, j, adjusted[row, j], marks[row])
    for j in range(len(columns) if is_new else 0):
        _forget(tracks, rules, 0, SURPRISE, VALUE)
        _forget(tracks, rules, j, VALUE, len(rules) if j < len(columns) - 1 else VALUE)
    for row in range(first, size):
        t, found = marks[row]["t"], -1
        if t - first_t >= stop:
            break
        for j in range(len(columns) - 1):
            if not math.isnan(values[row, j]):
                found = _first(
                    found, _take(now, rules, tracks, columns, j, adjusted[row, j], marks[row])
                )
        if t >= first_t:
            found = _first(found, _take_score(now, rules, tracks, columns, results[t - first_t], t))
        is_episode = found >= 0 and now["calm"] >= QUIET and t >= first_t
        now["t"], now["calm"] = t, min(now["calm"] + 1, QUIET) if found == -1 else 0
        if is_episode:
            now["told"], now["track"], now["side"] = t, found // 2, found % 2
            return row
    return -1


# What `_take` returns is 2 * track + side for a new departure, or else one of these.
NOTHING, GOING_ON = -1, -2


@inlined
def _first(found: int, other: int) -> int:
    return other if found == NOTHING or (found == GOING_ON and other >= 0) else found


@inlined
def _take(
    now: np.void,
    rules: Records,
    tracks: Records,
    columns: Records,
    j: int,
    value: float,
    mark: np.void,
) -> int:
    column, base, found = columns[j], PER_COLUMN * j, NOTHING
    own = tracks[base + VALUE]
    is_first, least = own["count"] == 0, ROUNDING * abs(own["mean"])
    change = 0.0 if is_first else abs(value - column["values"][0])
    # A jump is spread over the values that were missing, and there is none into a new recording.
    jump = 0.0 if math.isinf(mark["gap"]) else change / max(mark["t"] - column["t"], 1.0)
    column["t"], way = mark["t"], HIGH if value > own["mean"] else LOW
    reach = max(own["limit"][way], own["rising"][way]) + own["mean"] * (1 if way == LOW else -1)
    if abs(value - own["mean"]) > WORSE * reach + least and mark["t"] > now["told"] + SPAN:
        now["calm"], found = QUIET, 2 * (base + VALUE) + way
    level = _median(column["values"], value, is_first)
    roughness = _median(column["changes"], change, own["count"] <= 1)
    for signal in range(VALUE, VALUE + PER_COLUMN):
        given = value if signal == VALUE else jump if signal == JUMP else level
        # However sure, a slow shift within the noise of single values is not worth an event.
        near = least + (own["spread"] if signal in (LEVEL, SLOW_LEVEL) else 0.0)
        if signal == ROUGHNESS:
            given, near = roughness, least + 0.5 * tracks[base + JUMP]["mean"]
        side = follow(tracks, base + signal, rules[signal], given, mark["t"], near)
        if side >= 0:
            is_told = _is_told(tracks, base, signal, side, now["told"])
            found = _first(found, GOING_ON if is_told else 2 * (base + signal) + side)
    return found


@inner
def _is_told(tracks: Records, base: int, signal: int, side: int, told: int) -> bool:
    """A long climb passes each scale's limit, and again as they rise, but is one episode."""
    if signal in (JUMP, ROUGHNESS):
        return False
    slow = tracks[base + SLOW_LEVEL]
    out = tracks[base + VALUE]["out"][side] + tracks[base + LEVEL]["out"][side] + slow["out"][side]
    return bool(out > 1 or (signal != VALUE and slow["calm"] < told + QUIET))


@inlined
def _take_score(
    now: np.void, rules: Records, tracks: Records, columns: Records, result: np.void, t: int
) -> int:
    score, found = result["anomaly_score"], NOTHING
    if result["state_count"] > now["states"]:  # A new state explains the latest surprise.
        tracks[SURPRISE]["rising"][HIGH] = -NONE
    now["states"] = result["state_count"]
    if math.isnan(score):
        return found
    scores = columns[len(columns) - 1]["values"]
    usual = _median(scores, min(score, MOST_SCORE), tracks[MISFIT]["count"] == 0)
    for signal in range(VALUE):
        if follow(tracks, signal, rules[signal], usual if signal else score, t, LEAST_MISFIT) >= 0:
            found = _first(found, 2 * signal)
    # The window holds no scores, so after the records were learned again from it these lag behind.
    learned = tracks[VALUE]["count"] - QUIET if len(columns) > 1 else 0.0
    return NOTHING if tracks[SURPRISE]["count"] < min(learned, CATCH_UP) else found


@inlined
def _median(latest: Floats, value: float, is_first: bool) -> float:
    """Add a value to the latest nine, newest first, and return their median."""
    for lag in range(SPAN - 1, 0, -1):
        latest[lag] = value if is_first else latest[lag - 1]
    latest[0] = value
    # Of three sorted triples: the middle of the highest low, the middle middle and the lowest high.
    low_a, middle_a, high_a = _sorted(latest[0], latest[1], latest[2])
    low_b, middle_b, high_b = _sorted(latest[3], latest[4], latest[5])
    low_c, middle_c, high_c = _sorted(latest[6], latest[7], latest[8])
    middle = _sorted(middle_a, middle_b, middle_c)[1]
    return _sorted(max(low_a, low_b, low_c), middle, min(high_a, high_b, high_c))[1]


@inlined
def _sorted(a: float, b: float, c: float) -> tuple[float, float, float]:
    low, high = min(a, b), max(a, b)
    return min(low, c), max(low, min(high, c)), max(high, c)


@inner
def _forget(tracks: Records, rules: Records, j: int, first: int, stop: int) -> None:
    for signal in range(first, stop):
        forget(tracks, PER_COLUMN * j + signal, rules[signal])


@inner
def _is_stale(
    tracks: Records, columns: Records, j: int, values: Floats, adjusted: Floats, rows: int
) -> bool:
    """Whether a review has moved the latest value or an extreme, as by taking out a season."""
    track, present, latest = tracks[PER_COLUMN * j + VALUE], 0, 0.0
    high = low = -NONE
    for row in range(rows):
        if not math.isnan(values[row, j]):
            present, latest = present + 1, adjusted[row, j]
            high, low = max(high, latest), max(low, -latest)
    is_stale = present > 0 and abs(latest - columns[j]["values"][0]) > 0.5 * track["spread"]
    for side in range(2):
        if track["count"] - track["peaks_at"][side, 0] < present:
            fall = track["peaks"][side, 0] - (low if side == LOW else high)
            is_stale |= fall > 2 * track["spread"]
    return bool(is_stale)
