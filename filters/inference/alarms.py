"""Runs of values that surprise the model too much or too little, and so call for a scan."""

import math

from sohmm.filters.emissions.layout import REAL
from sohmm.filters.inference.layout import Live
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined

# A CUSUM grows by each anomaly score above ORDINARY, which averages 0.43 on data from the model.
# No score counts for more than SHOCK, so that it takes a run of surprises to reach ALARM.
ORDINARY, SHOCK, ALARM = 0.9, 3.0, 8.0
# Nats of distance from a level that are ordinary for values which wander: 2 standard deviations.
STRAYING = 2.0


@inlined
def track_surprise(live: Live, score: float) -> None:
    alarms = live.alarms
    blandness = -special.log(1 + 1e-9 - special.exp(-score * math.log(10))) / math.log(10)
    strayed, is_held = _strayed(live)
    blandness = 0.0 if is_held else SHOCK if _is_repeat(live) else blandness
    surprise = min(max(score, strayed), SHOCK)
    alarms.excess = min(max(alarms.excess + surprise - ORDINARY, 0.0), 2 * ALARM)
    alarms.lack = min(max(alarms.lack + min(blandness, SHOCK / 2) - ORDINARY, 0.0), 2 * ALARM)
    if alarms.excess == 0:
        alarms.excess_since = live.progress.observed + 1
    if alarms.lack == 0:
        alarms.lack_since = live.progress.observed + 1


@inlined
def is_alarmed(live: Live) -> bool:
    """Whether an alarm calls a scan now."""
    if max(live.alarms.excess, live.alarms.lack) <= ALARM:
        live.alarms.calm_until = 0
    return live.alarms.length > 0 and live.progress.observed >= live.alarms.calm_until


@inlined
def alarm_length(live: Live) -> int:
    """Of the present run of odd values if it is worth a look, or else 0. A lull can wait."""
    alarms = live.alarms
    is_loud = alarms.excess > alarms.lack
    length = live.progress.observed - (alarms.excess_since if is_loud else alarms.lack_since) + 1
    is_long = length >= live.plan.patience * (1 if is_loud else 2)
    return length if is_long and max(alarms.excess, alarms.lack) > ALARM else 0


@inlined
def _strayed(live: Live) -> tuple[float, bool]:
    """A rough score of the distance from the state's level, which autoregression soon forgives;
    and whether the state is as quiet as values can be, so that none can be too bland for it.
    """
    mixture, modes, columns = live.mixture, len(live.mixture.owner), len(live.constant)
    if live.space.family != REAL or modes == 0:
        return 0.0, False
    main, most, furthest, is_held = 0, 0.0, 0.0, True
    for mode in range(modes):
        weight = mixture.weight[mode] + mixture.weight[modes + mode]
        if weight * live.probabilities[mixture.owner[mode]] > most:
            main, most = mode, weight * live.probabilities[mixture.owner[mode]]
    for j in range(columns):
        apart = live.work.row.values[j, 0] - mixture.densities.location[main, j]
        furthest = max(furthest, abs(apart) / mixture.densities.scale[main, j])
        is_held &= mixture.densities.scale[main, j] ** 2 < 2 * live.space.floor[j]
    return (0.5 * furthest * furthest - STRAYING - math.log(columns)) / math.log(10), is_held


@inlined
def _is_repeat(live: Live) -> bool:
    """Whether real values are exactly the last ones, as a stuck sensor's are."""
    values, size = live.window.values, live.window.clock.size
    is_same = live.space.family == REAL and size > 1
    for j in range(len(live.constant) * is_same):
        is_same &= values[size - 1, j] == values[size - 2, j]
    return bool(is_same)
