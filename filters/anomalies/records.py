"""One signal's records, and the limits that they set on each side of it.

A *peak* is a value that the next few dozen do not pass, so an episode leaves one. The record is the
second highest peak in memory, since once is an accident and twice a habit, or the highest while it
is recent. A signal is unusual when it is well past the record and also far from its mean. The first
test excuses the spikes of a heavy tail, and the second the small records that any noise sets.
"""

import math
from typing import Any

import numpy as np

from sohmm.filters.arrays import Records
from sohmm.filters.numerics.compiled import inlined, inner

HIGH, LOW = 0, 1
# Values for which a peak is remembered: four weeks at five minutes.
MEMORY = 8192
# Values for which a single peak excuses its like.
RECENT = 128
# Values that must fail to pass a peak before it is over. It is less in a young stream.
QUIET = 64
# Peaks kept a side: the two that count, and two to follow them as they expire.
PEAKS = 4
# A signal is judged once it has this many values, and this many for each that it averages.
LEAST_VALUES, LEAST_WIDTHS = 16, 8
# A short past has not shown its extremes, so a margin grows by this many values over the count.
YOUTH, LEAP_YOUTH = 32.0, 256.0
# A young model is unsure, so a floor starts here and rises with the logarithm of the count.
FIRST_FLOOR = 3.0
# No value teaches the mean and the spread more than one this many spreads out would.
REACH = 8.0
# The mean absolute deviation of a normal law is 1 / 1.25 of its standard deviation.
NORMAL_SPREAD = 1.25
# Stands for no peak or no limit, as a snapshot holds no infinity.
NONE = 1e300

# The low side keeps the signal's negative, so that both sides look for maxima.
TRACK = np.dtype(
    [
        ("count", "f8"),
        ("value", "f8"),  # the signal now
        ("mean", "f8"),
        ("spread", "f8"),
        ("calm", "f8"),  # the latest index at which it was within two spreads of the mean
        ("limit", "f8", 2),
        ("out", "f8", 2),  # whether the limit has been passed on the way to `rising`
        ("rising", "f8", 2),  # the peak that is not yet over
        ("rising_at", "f8", 2),  # `count` when it was set
        ("peaks", "f8", (2, PEAKS)),  # highest first
        ("peaks_at", "f8", (2, PEAKS)),
    ]
)
RULE = np.dtype(
    [
        ("width", "f8"),  # values that the signal averages
        ("sides", "i8"),  # 1 if only high values are unusual
        ("margin", "f8"),  # past the record, as a share of its distance from the mean
        ("spreads", "f8"),  # from the mean
        ("leap", "f8"),  # a margin past the highest peak that is enough at any spread
        ("floor", "f8"),  # if above 0, a fixed limit that takes the place of `spreads` and `leap`
    ]
)


@inner
def forget(tracks: Records, index: int, rule: Any) -> None:
    track = tracks[index]
    track["count"] = track["value"] = track["mean"] = track["spread"] = track["calm"] = 0.0
    for side in range(2):
        track["limit"][side] = min(rule["floor"], FIRST_FLOOR) if rule["floor"] > 0 else NONE
        track["out"][side] = track["rising_at"][side] = 0.0
        track["rising"][side] = -NONE
        for rank in range(PEAKS):
            track["peaks"][side, rank], track["peaks_at"][side, rank] = -NONE, 0.0


@inlined
def follow(tracks: Records, index: int, rule: Any, value: float, t: int, least: float) -> int:
    """Take a value. Return the side whose limit it has newly passed, or -1.

    No limit is nearer to the mean than `least`.
    """
    track, crossed = tracks[index], -1
    track["count"] += 1
    count = track["count"]
    track["value"] += (value - track["value"]) / min(count, rule["width"])
    apart = track["value"] - track["mean"]
    if abs(apart) <= 2 * track["spread"]:
        track["calm"] = t
    elif count > LEAST_VALUES and track["spread"] > 0:
        apart = min(max(apart, -REACH * track["spread"]), REACH * track["spread"])
    share = 1 / min(count, MEMORY)
    track["mean"] += share * apart
    if count > 1:
        track["spread"] += share * (NORMAL_SPREAD * abs(apart) - track["spread"])
    for side in range(rule["sides"]):
        signed = -track["value"] if side == LOW else track["value"]
        if signed > track["limit"][side] and not track["out"][side]:
            track["out"][side], crossed = 1.0, side
        if signed > track["rising"][side]:
            track["rising"][side], track["rising_at"][side] = signed, count
        elif count - track["rising_at"][side] >= min(max(count / 8, 4), QUIET):
            _keep_peak(tracks, index, side)
            track["limit"][side] = _limit(tracks, index, side, rule, least)
    return crossed


@inner
def _keep_peak(tracks: Records, index: int, side: int) -> None:
    track, kept = tracks[index], 0
    peaks, at = track["peaks"][side], track["peaks_at"][side]
    for rank in range(PEAKS):
        peak, peaks[rank] = peaks[rank], -NONE
        if track["count"] - at[rank] <= MEMORY:
            peaks[kept], at[kept] = peak, at[rank]
            kept += 1
    peak, when = track["rising"][side], track["rising_at"][side]
    for rank in range(PEAKS):
        if peak > peaks[rank]:
            peak, peaks[rank] = peaks[rank], peak
            when, at[rank] = at[rank], when
    track["rising"][side], track["out"][side] = -NONE, 0.0


@inner
def _limit(tracks: Records, index: int, side: int, rule: Any, least: float) -> float:
    """It is set only when a peak is over, so that a slow climb cannot carry its own limit along."""
    track = tracks[index]
    count, mean = track["count"], -track["mean"] if side == LOW else track["mean"]
    highest, record = track["peaks"][side, 0], track["peaks"][side, 1]
    if record == -NONE or count - track["peaks_at"][side, 0] < RECENT:
        record = highest
    margin = rule["margin"] + min(YOUTH / count, 0.5)
    past_record = record + margin * max(record - mean, 0.0)
    if rule["floor"] > 0:
        return float(
            max(past_record, min(rule["floor"], max(1 + 2 * math.log10(count), FIRST_FLOOR)))
        )
    age = count / max(LEAST_VALUES, LEAST_WIDTHS * rule["width"])
    if age < 1:
        return NONE
    # A spread from few independent values may well be too small.
    far = rule["spreads"] * track["spread"] * (1 + 3 * rule["width"] / count)
    if age > 4 and count > LEAP_YOUTH:
        far = min(far, (1 + rule["leap"] + LEAP_YOUTH / count) * (highest - mean))
    return float(max(past_record, mean + max(far, least)))
