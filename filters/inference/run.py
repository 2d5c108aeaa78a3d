"""The loop over observations. It stops whenever the data call for a review by EM."""

import math
from typing import Any

from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics.chain import RESTART
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.inference.effects import gain
from sohmm.filters.inference.layout import Live, Records
from sohmm.filters.inference.step import step
from sohmm.filters.inference.window import FLOAT_NOISE, append, effect_on, fill_rows, tick
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined, kernel

# Why a run stopped, least urgent first.
FINISHED, SCAN, DUE, NOVELTY, CANDIDATE = range(5)

# A burst of three outliers is not a regime; a fourth like them is the first that can be.
LEAST_SUPPORT = 4
# The chance at which a candidate is put to EM, and at which a change is announced.
CONFIDENT = 0.9
# Nats that the values since a change must also hold for it, so that faint flicker is not told.
# They count double once it has held for the second figure.
CONVINCING, PERSISTENT = 12.0, 32
# A candidate that is merely the likeliest is put to EM at this multiple of the least support.
LINGERING = 2
# Any that has been confident calls a scan within this many values.
OVERDUE = 12
# A CUSUM grows by each anomaly score above ORDINARY, which averages 0.43 on data from the model.
# No score counts for more than SHOCK, so that it takes a run of surprises to reach ALARM.
ORDINARY, SHOCK, ALARM = 0.9, 3.0, 8.0
# Nats of distance from a level that are ordinary for values which wander: 2 standard deviations.
STRAYING = 2.0
# Skipped slots pass one by one, as missing values do, up to this many; the rest pass at once.
SINGLE_SKIPS = 256


@kernel
def run(
    live: Live,
    values: Floats,
    times: Floats,
    start: int,
    restart: bool,
    results: Records,
    trace: Floats,
) -> int:
    """Take observations from `start`; return the index at which `status.reason` stopped it.

    That observation is filtered but not published. Called again with it as `start`, after the
    review, the run publishes it and goes on. `restart` applies to the first observation.
    `trace`, unless it is empty, receives `probabilities` after each one.
    """
    status = live.status[0]
    for i in range(start, len(values)):
        if status["reason"] == FINISHED:
            _take(live, values[i], times[i], restart and i == 0, results, i)
            if status["reason"] != FINISHED:
                return i
        status["reason"] = FINISHED
        _publish(live, results, i)
        for state in range(trace.shape[1]):
            trace[i, state] = live.probabilities[state]
    return len(values)


@inlined
def _take(live: Live, value: Floats, time: float, restart: bool, results: Records, i: int) -> None:
    status, window, result = live.status[0], live.window, results[i]
    clock = window.clock[0]
    gap = tick(window, time, restart)
    observed = append(window, value, time)
    log_predictive = score = math.nan
    if observed:
        fill_rows(window, clock["size"] - 1, live.work.row, _follows_past(live))
    skipped = 0 if clock["continuous"] or gap == RESTART else int(gap) - 1
    while skipped >= 0 and not status["warming"]:
        if skipped == 0:
            last_gap = gap if clock["continuous"] or gap == RESTART else 1.0
        else:
            last_gap = float(max(skipped - SINGLE_SKIPS, 1))
        log_predictive, score = step(
            live, last_gap, observed and not skipped, clock["slot"] - skipped
        )
        skipped -= int(last_gap) if skipped else 1
    if observed:
        log_predictive -= _log_stretch(live, clock["size"] - 1)
    result["log_predictive"], result["anomaly_score"] = log_predictive, score
    if not math.isnan(score):
        status["log_evidence"] += log_predictive
        status["scored"] += 1
        status["above_1"] += score > 1
        status["above_2"] += score > 2
        status["above_3"] += score > 3
        _track_surprise(live, score)
    _set_probabilities(live)
    if observed:
        status["observed"] += 1
        status["alarm"] = _alarm_length(status)
        likeliest = 0
        for state in range(len(live.rates)):
            likeliest = (
                state if live.probabilities[state] > live.probabilities[likeliest] else likeliest
            )
        window.marks[clock["size"] - 1]["state"] = likeliest
    if live.rules[0]["textbook"] or observed:
        status["reason"] = _reason(live, window.values[max(clock["size"] - 1, 0)])


@inlined
def _log_stretch(live: Live, row: int) -> float:
    """From the units that are modelled to those that were sent."""
    window, total = live.window, 0.0
    for j in range(len(window.unit) if live.space.family == REAL else 0):
        stretch = window.unit[j] * gain(effect_on(window, row, j), window.scale[j])
        if not math.isnan(window.values[row, j]):
            total += math.log(stretch) if stretch != 1 else 0.0
            total += window.values[row, j] if live.rules[0]["logged"] else 0.0
    return total


@inlined
def _track_surprise(live: Live, score: float) -> None:
    status = live.status[0]
    blandness = -special.log(1 + 1e-9 - special.exp(-score * math.log(10))) / math.log(10)
    strayed, is_held = _strayed(live)
    surprise, blandness = min(max(score, strayed), SHOCK), 0.0 if is_held else blandness
    status["excess"] = min(max(status["excess"] + surprise - ORDINARY, 0.0), 2 * ALARM)
    status["lack"] = min(max(status["lack"] + min(blandness, SHOCK / 2) - ORDINARY, 0.0), 2 * ALARM)
    if status["excess"] == 0:
        status["excess_since"] = status["observed"] + 1
    if status["lack"] == 0:
        status["lack_since"] = status["observed"] + 1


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
def _follows_past(live: Live) -> bool:
    modes, follows = len(live.mixture.owner), False
    for slot in range(modes, 2 * modes):
        follows |= live.mixture.weight[slot] > 0
    return follows


@inlined
def _set_probabilities(live: Live) -> None:
    status, probabilities = live.status[0], live.probabilities
    for state in range(len(probabilities)):
        probabilities[state] = 0.0
    for i in range(status["size"]):
        particle = live.cloud.particles[status["side"], i]
        probabilities[min(particle["state"], len(live.labels))] += particle["weight"]


@inlined
def _reason(live: Live, value: Floats) -> int:
    status, cloud = live.status[0], live.cloud
    is_full = live.window.clock[0]["size"] >= live.window.clock[0]["capacity"] - 1
    reason = DUE if is_full else FINISHED
    if status["observed"] >= status["due"] and (status["learning"] or status["warming"]):
        reason = DUE
    if not status["learning"] or status["warming"]:
        return reason
    support = lingering = 0.0  # for a state that has no label
    if live.rules[0]["textbook"]:
        for i in range(status["size"]):
            particle = cloud.particles[status["side"], i]
            support += particle["weight"] if particle["owned"] > status["count"] else 0.0
        return CANDIDATE if support > 0.5 else reason

    for state in range(len(live.labels)):
        live.allowance[state] -= live.probabilities[state]
        if live.allowance[state] < 0:
            reason = DUE
    if _is_novel(live, value):
        return NOVELTY
    for i in range(status["size"]):
        particle = cloud.particles[status["side"], i]
        count = cloud.count[status["side"], i, 0] if particle["owned"] else 0.0
        support += particle["weight"] * (count >= status["support"])
        lingering += particle["weight"] * (count >= LINGERING * status["support"])
    if support > CONFIDENT or lingering > 0.5:
        return CANDIDATE
    if live.probabilities[len(live.labels)] > CONFIDENT:
        # It may never gather support, if it is only one of the new values that take turns.
        status["scan"] = min(status["scan"], status["observed"] + OVERDUE)
        return DUE if is_full else FINISHED  # EM would absorb the candidate before its time.
    if max(status["excess"], status["lack"]) <= ALARM:
        status["calm_until"] = 0
    is_alarmed = status["alarm"] > 0 and status["observed"] >= status["calm_until"]
    return max(reason, SCAN if is_alarmed or status["observed"] >= status["scan"] else FINISHED)


@inlined
def _alarm_length(status: Any) -> int:
    """Of the present run of odd values if it is worth a look, or else 0. A lull can wait."""
    is_loud = status["excess"] > status["lack"]
    length = (
        int(status["observed"] - (status["excess_since"] if is_loud else status["lack_since"])) + 1
    )
    is_long = length >= status["patience"] * (1 if is_loud else 2)
    return length if is_long and max(status["excess"], status["lack"]) > ALARM else 0


@inlined
def _is_novel(live: Live, value: Floats) -> bool:
    """Whether this is a new symbol, or the first change in a column, which reveals its scale."""
    if live.space.family == CATEGORICAL:
        return bool(value[0] >= live.space.symbols)
    novel, previous = False, max(live.window.clock[0]["size"] - 2, 0)
    for j in range(len(value) if live.space.family == REAL else 0):
        if live.constant[j] and not math.isnan(value[j]):
            before = live.window.values[previous, j]
            if math.isnan(before):
                before = live.window.adjusted[previous, j] * live.window.unit[j]
            novel |= abs(value[j] - before) > FLOAT_NOISE * abs(value[j])
    return novel


@inlined
def _likeliest_label(live: Live) -> tuple[int, float, float]:
    """Return it with its chance, summed over its states, and the chance of having no label."""
    states, probabilities = len(live.labels), live.probabilities
    label, best, unconfirmed, host = 0, 0.0, probabilities[states], 0
    if unconfirmed > 0 and not live.status[0]["room"]:
        host = label = _nearest_label(live)
        best, unconfirmed = unconfirmed, 0.0
    for state in range(states):
        own = live.labels[state]
        if not own:
            unconfirmed += probabilities[state]
        # The likeliest label has a state above this chance, so most sums can be skipped.
        elif probabilities[state] * states * (states + 1) > 0.5 or own == host:
            total = probabilities[states] * (own == host)
            for other in range(states):
                total += probabilities[other] * (live.labels[other] == own)
            if total > best:
                label, best = own, total
    return (0, unconfirmed, unconfirmed) if unconfirmed > best else (label, best, unconfirmed)


@inlined
def _nearest_label(live: Live) -> int:
    """The label whose level is nearest to that of the likeliest candidate."""
    cloud, side, mixture = live.cloud, live.status[0]["side"], live.mixture
    candidate, most, label, least = 0, 0.0, 0, math.inf
    for i in range(live.status[0]["size"]):
        if cloud.particles[side, i]["owned"] and cloud.particles[side, i]["weight"] > most:
            candidate, most = i, cloud.particles[side, i]["weight"]
    for mode in range(len(mixture.owner)):
        distance = 0.0
        for j in range(cloud.mean.shape[3]):
            apart = cloud.mean[side, candidate, 0, j] - mixture.densities.location[mode, j]
            is_real = live.space.family == REAL
            distance += apart**2 / (mixture.typical[j] + live.space.floor[j] if is_real else 1.0)
        if distance <= least:
            label, least = live.labels[mixture.owner[mode]], distance
    return label


@inlined
def _publish(live: Live, results: Records, i: int) -> None:
    """Write the live label, and announce a change once it has held and is all but certain."""
    status, clock, result = live.status[0], live.window.clock[0], results[i]
    label, best, unconfirmed = _likeliest_label(live)
    result["state"], result["probability"] = label, min(best, 1.0)
    result["state_count"], result["new_state_probability"] = status["count"], min(unconfirmed, 1.0)
    if clock["size"] and live.window.marks[clock["size"] - 1]["t"] == clock["t"]:
        live.window.marks[clock["size"] - 1]["label"] = label

    if label != status["leader"]:
        status["leader"], status["leader_onset"], status["leader_run"] = label, clock["t"], 0
        status["leader_time"], status["told"] = clock["time"], 0.0
    status["leader_run"] += not math.isnan(result["anomaly_score"])
    result["left"], result["onset"] = 0, status["leader_onset"]
    if label and label != status["announced"] and not math.isnan(result["anomaly_score"]):
        own = other = 1e-150
        for state in range(len(live.rates)):
            own += live.work.likelihood[state] * (live.labels[state] == label)
            other += live.work.likelihood[state] * (live.labels[state] == status["announced"])
        status["told"] += special.log(own / other)
    lasting = status["leader_run"] >= status["hold"] and (
        status["told"] * (1 + status["leader_run"] / PERSISTENT) >= CONVINCING
        or live.rules[0]["textbook"]
    )
    if label and label != status["announced"] and best > CONFIDENT and lasting:
        result["left"], status["announced"] = status["announced"], label
    if result["left"]:
        status["eventful"] = 1
