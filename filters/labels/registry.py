"""The label registry: permanent names for states, and the events that change what they cover."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from sohmm.filters.arrays import Flags, Ints
from sohmm.filters.forms.results import CountChange, Event, EventType
from sohmm.filters.labels.ledger import Ledger, Stay
from sohmm.filters.learning.search import FREE, GIVEN, NAMED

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
    """Given by an initial model."""
    kept: bool = False
    """Found by an earlier engine, or merged or taught by the user, so not to be judged again."""
    forgotten: bool = False
    returns: int = 0
    """Times that it has come back from retirement."""

    @property
    def is_chosen(self) -> bool:
        """Whether someone relies on this very label."""
        return self.name is not None or self.inherited or self.kept

    @property
    def hold(self) -> int:
        if self.name is not None:
            return NAMED
        return GIVEN if self.is_chosen or self.retired else FREE


@dataclass
class Registry:
    labels: list[int] = field(default_factory=list)
    """The label of each state of the model, retired ones included. States may share one."""
    guests: list[int] = field(default_factory=list)
    """The states that have their label only because it was the nearest."""
    levels: list[list[float]] = field(default_factory=list)
    """Of the states of an initial model, which come first, as given and in the window's units."""
    entries: dict[int, Entry] = field(default_factory=dict)
    changes: list[CountChange] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)
    issued: int = 0
    events_issued: int = 0
    revision: int = 0

    @property
    def active(self) -> list[int]:
        labels, entries = dict.fromkeys(self.labels), self.entries
        return [label for label in labels if label and not entries[label].retired]

    def published(self) -> Ints:
        """Each state's label, or 0 while it is retired."""
        entries = self.entries
        return np.array([k if k and not entries[k].retired else 0 for k in self.labels], np.int64)

    def states_of(self, label: int) -> list[int]:
        return [state for state, own in enumerate(self.labels) if own == label]

    def may_issue(self, n_states: int | None) -> bool:
        return n_states is None or len(self.entries) < n_states

    def holds(self, n_states: int | None) -> list[int]:
        """How firmly each state is held. Once no label is left, a merger would waste one."""
        least = FREE if self.may_issue(n_states) else GIVEN
        return [
            FREE if state in self.guests else max(self.entries[label].hold, least)
            for state, label in enumerate(self.labels)
        ]

    def drop(self, states: Flags) -> None:
        """Follow the model, which has lost these states."""
        kept = np.flatnonzero(~states).tolist()
        self.labels = [self.labels[state] for state in kept]
        self.levels = [self.levels[state] for state in kept if state < len(self.levels)]
        self.guests = [place for place, state in enumerate(kept) if state in self.guests]

    def event(
        self, kind: EventType, t: int, onset: int, time: float, state: int, left: int | None = None
    ) -> Event:
        self.events_issued += 1
        known_time = None if math.isnan(time) else float(time)
        return Event(self.events_issued, kind, t, onset, known_time, state or None, left)

    def issue(self, onset: int | None) -> int:
        self.issued += 1
        self.entries[self.issued] = Entry(first_seen=onset, last_seen=onset)
        return self.issued

    def merge(self, label: int, into: int) -> None:
        absorbed, survivor = self.entries[label], self.entries[into]
        absorbed.merged_into = into
        survivor.seen, absorbed.seen = survivor.seen + absorbed.seen, 0
        survivor.last_seen = max(survivor.last_seen or 0, absorbed.last_seen or 0)
        survivor.retired &= absorbed.retired
        self.labels = [into if own == label else own for own in self.labels]
        for entry in self.entries.values():
            if entry.merged_into == label:
                entry.merged_into = into

    def tally(self, stays: list[Stay]) -> None:
        for label, rows, *_ in stays:
            if label in self.labels:
                self.entries[label].seen += rows
        self.ledger.count(stays)

    def copy(self) -> "Registry":
        """One that can tally without changing this."""
        entries = {label: replace(entry) for label, entry in self.entries.items()}
        return replace(self, entries=entries, ledger=self.ledger.copy())

    def settle(self, t: int) -> None:
        """Close a round of changes."""
        self.revision += 1
        count = len(self.active)
        if not self.changes or self.changes[-1].count != count:
            self.changes = [*self.changes[1 - MOST_REMEMBERED :], CountChange(t, count)]
        standing = set(self.labels)
        for label in [label for label in self.entries if label not in standing][:-MOST_REMEMBERED]:
            del self.entries[label]
            self.ledger.relabel({label: 0})
