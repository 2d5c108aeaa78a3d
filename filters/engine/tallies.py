"""The window's rows as the registry counts them.

A row is counted only as it is about to leave the window, by its state in hindsight. So a state
that is found late gets its rows, and a flicker of the live label is no visit.
"""

import numpy as np

from sohmm.filters.labels import ledger
from sohmm.filters.labels.registry import Registry
from sohmm.filters.learning.learner import Learner


def tally(registry: Registry, learner: Learner, after: int, upto: int) -> None:
    """Count the rows whose indices are above `after` and no higher than `upto`."""
    clock = learner.live.window.clock
    marks = learner.live.window.marks[: clock.size]
    first, end = np.searchsorted(marks["t"], [after, upto], "right")
    if first >= end:
        return
    labels = marks["label"].astype(np.int64)
    if learner.live.plan.learning and learner.model.states:
        # The latest rows have no label while they may be a regime that is yet to be confirmed.
        known = slice(learner.schedule.lead, np.flatnonzero(labels).max(initial=-1) + 1)
        labels[known] = np.take(registry.labels, marks["state"][known])
    # What a usual step is shows in the rows around these.
    low = max(min(first, end - ledger.MANY_STEPS), 0)
    lengths = ledger.lengths(
        marks[low : max(end, low + ledger.MANY_STEPS) + 1], bool(clock.continuous)
    )
    registry.tally(ledger.Rows(labels[first:end], lengths[first - low : end - low]))


def note_seen(registry: Registry, learner: Learner, after: int) -> None:
    """Bring each label's first and last index up to date with what has been published."""
    marks = learner.live.window.marks[: learner.live.window.clock.size]
    marks = marks[np.searchsorted(marks["t"], after, "right") :]
    labels, times = marks["label"], marks["t"]
    starts = np.append(0, (labels[1:] != labels[:-1]).nonzero()[0] + 1)[: len(labels)]
    firsts, lasts = times[starts].tolist(), np.append(times[starts[1:] - 1], times[-1:]).tolist()
    for label, first, last in zip(labels[starts].tolist(), firsts, lasts, strict=True):
        if label in registry.labels:
            entry = registry.entries[label]
            entry.first_seen = first if entry.first_seen is None else entry.first_seen
            entry.last_seen = last
