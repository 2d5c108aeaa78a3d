"""From the states' probabilities to a live label, and to a change that is worth announcing."""

import math

from sohmm.filters.arrays import Records
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.inference.layout import Live
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined

# The chance at which a candidate is put to EM, and at which a change is announced.
CONFIDENT = 0.9
# The evidence for a change counts double once it has held for this many values.
PERSISTENT = 32


@inlined
def publish(live: Live, results: Records, i: int) -> None:
    """Write the live label, and announce a change once it has held and is all but certain."""
    published, clock, result = live.published, live.window.clock, results[i]
    label, best, unconfirmed = _likeliest_label(live)
    result["state"], result["probability"] = label, min(best, 1.0)
    result["state_count"], result["new_state_probability"] = published.count, min(unconfirmed, 1.0)
    if clock.size and live.window.marks[clock.size - 1]["t"] == clock.t:
        live.window.marks[clock.size - 1]["label"] = label

    if label != published.leader:
        published.leader, published.leader_onset, published.leader_run = label, clock.t, 0
        published.leader_time, published.told = clock.time, 0.0
    published.leader_run += not math.isnan(result["anomaly_score"])
    result["left"], result["onset"] = 0, published.leader_onset
    if label and label != published.announced and not math.isnan(result["anomaly_score"]):
        own = other = 1e-150
        for state in range(len(live.rates)):
            own += live.work.likelihood[state] * (live.labels[state] == label)
            other += live.work.likelihood[state] * (live.labels[state] == published.announced)
        published.told += special.log(own / other)
    lasting = published.leader_run >= live.rules.hold and (
        published.told * (1 + published.leader_run / PERSISTENT) >= live.rules.convincing
    )
    if label and label != published.announced and best > CONFIDENT and lasting:
        result["left"], published.announced = published.announced, label
    if result["left"]:
        published.eventful = 1


@inlined
def _likeliest_label(live: Live) -> tuple[int, float, float]:
    """Return it with its chance, summed over its states, and the chance of having no label."""
    states, probabilities = len(live.labels), live.probabilities
    label, best, unconfirmed, host = 0, 0.0, probabilities[states], 0
    if unconfirmed > 0 and not live.published.room:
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
    cloud, side, mixture = live.cloud, live.progress.side, live.mixture
    candidate, most, label, least = 0, 0.0, 0, math.inf
    for i in range(live.progress.size):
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
