"""The label registry: permanent names for states, and the events that change what they cover."""

from dataclasses import dataclass, field

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.results import CountChange, Event, EventType

# Labels that no longer stand for a state, and changes of the count, are remembered this far back.
MOST_REMEMBERED = 1000


@dataclass
class Entry:
    name: str | None = None
    first_seen: int | None = None
    last_seen: int | None = None
    seen: int = 0
    merged_into: int | None = None
    retired: bool = False
    inherited: bool = False
    """Given by an initial model, and so never merged away."""


@dataclass
class Registry:
    labels: list[int] = field(default_factory=list)
    """The label of each state of the model, retired ones included."""
    entries: dict[int, Entry] = field(default_factory=dict)
    changes: list[CountChange] = field(default_factory=list)
    issued: int = 0
    events_issued: int = 0
    revision: int = 0

    @property
    def active(self) -> list[int]:
        return [label for label in self.labels if not self.entries[label].retired]

    def published(self) -> Ints:
        """Each state's label, or 0 while it is retired."""
        labels = [0 if self.entries[label].retired else label for label in self.labels]
        return np.array(labels, np.int64)

    def event(
        self, kind: EventType, t: int, onset: int, time: float | None, state: int | None
    ) -> Event:
        self.events_issued += 1
        return Event(self.events_issued, kind, t, onset, time, state)

    def issue(self, onset: int) -> int:
        self.issued += 1
        self.entries[self.issued] = Entry(first_seen=onset, last_seen=onset)
        return self.issued

    def merge(self, label: int, into: int) -> None:
        absorbed, survivor = self.entries[label], self.entries[into]
        absorbed.merged_into = into
        survivor.seen, absorbed.seen = survivor.seen + absorbed.seen, 0
        survivor.last_seen = max(survivor.last_seen or 0, absorbed.last_seen or 0)
        survivor.name = survivor.name or absorbed.name
        for entry in self.entries.values():
            if entry.merged_into == label:
                entry.merged_into = into

    def tally(self, labels: Ints, ts: Ints) -> None:
        """Count published labels, given in order of time."""
        for label in np.flatnonzero(np.bincount(labels)[1:]) + 1:
            entry, times = self.entries[int(label)], ts[labels == label]
            entry.seen += len(times)
            entry.last_seen = int(times[-1])
            if entry.first_seen is None:
                entry.first_seen = int(times[0])

    def settle(self, t: int) -> None:
        """Close a round of changes."""
        self.revision += 1
        count = len(self.active)
        if not self.changes or self.changes[-1].count != count:
            self.changes = [*self.changes[1 - MOST_REMEMBERED :], CountChange(t, count)]
        for label in [label for label in self.entries if label not in self.labels][
            :-MOST_REMEMBERED
        ]:
            del self.entries[label]


def inherit(overlap: Floats, labels: list[int]) -> tuple[list[int], dict[int, int]]:
    """Carry labels over a change of structure, given the (old, new) rows that states share.

    Return each new state's label, 0 for one that needs a fresh label, and the merges as
    {absorbed: survivor}. A label goes to the heir of most of its rows; of two, the older survives.
    """
    heirs, merges = [0] * overlap.shape[1], {}
    unplaced = set(range(len(labels)))
    for cell in np.argsort(-overlap, axis=None, kind="stable"):
        old, new = divmod(int(cell), overlap.shape[1])
        if old in unplaced and not heirs[new] and overlap[old, new] > 0.25 * overlap[old].max():
            heirs[new] = labels[old]
            unplaced.remove(old)
    for old in sorted(unplaced, key=labels.__getitem__):
        new = int(np.where(heirs, overlap[old], -1).argmax())
        heirs[new], absorbed = sorted((heirs[new], labels[old]))
        merges[absorbed] = heirs[new]
    return heirs, merges
