"""The adaptive filter's loop, and the reasons for which it stops and calls a review."""

import math

from sohmm.filters.arrays import Floats, Records
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.inference.alarms import alarm_length, is_alarmed
from sohmm.filters.inference.layout import Live
from sohmm.filters.inference.loop import is_full, make_loop
from sohmm.filters.inference.publishing import CONFIDENT
from sohmm.filters.inference.records import CANDIDATE, DUE, FINISHED, NOVELTY, SCAN
from sohmm.filters.inference.step import step
from sohmm.filters.inference.window import FLOAT_NOISE
from sohmm.filters.numerics.compiled import inlined, kernel

# A burst of three outliers is not a regime; a fourth like them is the first that can be.
LEAST_SUPPORT = 4
# A candidate that is merely the likeliest is put to EM at this multiple of the least support.
LINGERING = 2
# Any that has been confident calls a scan within this many values.
OVERDUE = 12


@inlined
def _reason(live: Live, is_observed: bool) -> int:
    if not is_observed:
        return FINISHED
    plan, progress, cloud = live.plan, live.progress, live.cloud
    live.alarms.length, reason = alarm_length(live), DUE if is_full(live) else FINISHED
    if progress.observed >= plan.due and (plan.learning or plan.warming):
        reason = DUE
    if not plan.learning or plan.warming:
        return reason
    for state in range(len(live.labels)):
        live.allowance[state] -= live.probabilities[state]
        if live.allowance[state] < 0:
            reason = DUE
    if _is_novel(live, live.window.values[live.window.clock.size - 1]):
        return NOVELTY
    support = lingering = 0.0  # for a state that has no label
    for i in range(progress.size):
        particle = cloud.particles[progress.side, i]
        count = cloud.count[progress.side, i, 0] if particle["owned"] else 0.0
        support += particle["weight"] * (count >= live.rules.support)
        lingering += particle["weight"] * (count >= LINGERING * live.rules.support)
    if support > CONFIDENT or lingering > 0.5:
        return CANDIDATE
    if live.probabilities[len(live.labels)] > CONFIDENT:
        # It may never gather support, if it is only one of the new values that take turns.
        plan.scan = min(plan.scan, progress.observed + OVERDUE)
        return DUE if is_full(live) else FINISHED  # EM would absorb the candidate before its time.
    return max(reason, SCAN if is_alarmed(live) or progress.observed >= plan.scan else FINISHED)


@inlined
def _is_novel(live: Live, value: Floats) -> bool:
    """Whether this is a new symbol, or the first change in a column, which reveals its scale."""
    if live.space.family == CATEGORICAL:
        return bool(value[0] >= live.space.symbols)
    novel, previous = False, max(live.window.clock.size - 2, 0)
    for j in range(len(value) if live.space.family == REAL else 0):
        if live.constant[j] and not math.isnan(value[j]):
            before = live.window.values[previous, j]
            if math.isnan(before):
                before = live.window.adjusted[previous, j] * live.window.unit[j]
            novel |= abs(value[j] - before) > FLOAT_NOISE * abs(value[j])
    return novel


_loop = make_loop(step, _reason)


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
    return _loop(live, live, values, times, start, restart, results, trace)
