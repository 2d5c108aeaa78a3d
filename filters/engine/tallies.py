"""The window's rows as the registry counts them.

A row is counted only as it is about to leave the window, by its state in hindsight. So a state
that is found late gets its rows, and a flicker of the live label is no visit.
"""

import numpy as np

from sohmm.filters.arrays import Ints, Records
from sohmm.filters.labels import ledger
from sohmm.filters.labels.registry import Registry
from sohmm.filters.learning.learner import Learner
from sohmm.filters.numerics.compiled import kernel


def tally(registry: Registry, learner: Learner, after: int, upto: int) -> None:
    """Count the rows whose indices are above `after` and no higher than `upto`."""
    clock = learner.live.window.clock
    marks = learner.live.window.marks[: clock.size]
    first, end = marks["t"].searchsorted([after, upto], "right").tolist()
    if first >= end:
        return
    labels = marks["label"].astype(np.int64)
    if learner.live.plan.learning and learner.model.states:
        # The latest rows have no label while they may be a regime that is yet to be confirmed.
        stop = end if labels[-1] else np.flatnonzero(labels).max(initial=-1) + 1
        known = slice(max(learner.schedule.lead, first), stop)
        labels[known] = np.array(registry.labels).take(marks["state"][known])
    # What a usual step is shows in the rows around these.
    low = max(min(first, end - ledger.MANY_STEPS), 0)
    around = marks[low : max(end, low + ledger.MANY_STEPS) + 1]
    registry.tally(ledger.stays_of(around, bool(clock.continuous), first - low, labels[first:end]))


def note_seen(registry: Registry, learner: Learner, after: int) -> None:
    """Bring each label's first and last index up to date with what has been published."""
    marks = learner.live.window.marks[: learner.live.window.clock.size]
    spans = np.empty((len(registry.labels), 2), np.int64)
    _set_spans(marks, after, np.array(registry.labels, np.int64), spans)
    for label, (first, last) in zip(registry.labels, spans.tolist(), strict=True):
        if last >= 0:
            entry = registry.entries[label]
            entry.first_seen = first if entry.first_seen is None else entry.first_seen
            entry.last_seen = last


@kernel
def _set_spans(marks: Records, after: int, labels: Ints, spans: Ints) -> None:
    """The first and the last index above `after` that has each label, or -1."""
    for k in range(len(labels)):
        spans[k, 0] = spans[k, 1] = -1
    start = len(marks) - 1
    while start >= 0 and marks[start]["t"] > after:
        last, label = marks[start]["t"], marks[start]["label"]
        while start >= 0 and marks[start]["t"] > after and marks[start]["label"] == label:
            start -= 1
        for k in range(len(labels)):
            if labels[k] == label:
                spans[k, 0], spans[k, 1] = marks[start + 1]["t"], max(spans[k, 1], last)
