"""Keeping labels on their regimes while the model's states are born, split, merged and retired.

Asking for fewer labels does not make the model pool its states. One that is denied a label of its
own by `n_states`, `min_change`, `min_duration` or `max_states` is a *guest* of the nearest.
"""

from dataclasses import dataclass, field

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.forms.results import Event, EventType
from sohmm.filters.labels.covering import differences
from sohmm.filters.labels.registry import Registry
from sohmm.filters.learning.learner import Learner
from sohmm.filters.learning.model import Model
from sohmm.filters.learning.search import FREE
from sohmm.filters.learning.stream import WINDOW, lead
from sohmm.filters.learning.structure import Structure
from sohmm.filters.limits import KEPT_RETIRED, RETIRED

# A stay has lasted `min_duration` if it shows this share of it, as its edges are in doubt.
LASTING = 0.75


@dataclass
class Labelling:
    """The changes to the registry in one review or correction."""

    registry: Registry
    learner: Learner
    t: int
    time: float
    min_change: Floats | None = None
    """In the window's units."""
    events: list[Event] = field(default_factory=list)

    def tell(self, kind: EventType, onset: int, state: int, previous: int | None = None) -> Event:
        self.events.append(self.registry.event(kind, self.t, onset, self.time, state, previous))
        return self.events[-1]

    def carry(self, structure: Structure) -> None:
        """Give each state the senior label of those that it continues, and a new state 0."""
        registry, entries = self.registry, self.registry.entries
        labels, guests, absorbed = [], [], dict[int, int]()
        for state, origin in enumerate(structure.origins):
            if len(origin) == 1 and origin[0] not in registry.guests:
                labels.append(registry.labels[origin[0]])
                continue
            own = {registry.labels[k] for k in origin if k not in registry.guests}
            ranked = sorted(own, key=lambda label: (not entries[label].is_chosen, label))
            labels.append(ranked[0] if own else registry.labels[origin[0]] if origin else 0)
            absorbed |= dict.fromkeys(ranked[1:], labels[-1])
            guests += [] if own else [state]
        registry.labels, registry.guests = labels, guests
        for label, survivor in absorbed.items():
            self.merge(label, survivor)

    def merge(self, label: int, survivor: int) -> None:
        self.registry.merge(label, survivor)
        self.relabel({label: survivor})
        self.tell("states_merged", self.t, survivor, label)

    def relabel(self, labels: dict[int, int]) -> None:
        """Change the labels of what has been published and counted."""
        self.registry.ledger.relabel(labels)
        published, marked = self.learner.live.published, self.learner.live.window.marks["label"]
        before = marked.copy()
        for old, new in labels.items():
            marked[before == old] = new
        published.announced = labels.get(published.announced, published.announced)
        published.leader = labels.get(published.leader, published.leader)

    def place(self, structure: Structure) -> None:
        """Label the new states, and the current one if it is a guest and need be so no longer."""
        registry, model, path = self.registry, structure.trial.model, structure.trial.path
        waiting = [k for k in registry.guests if not registry.labels[k] or k == path[-1]]
        for state in sorted(waiting, key=lambda state: int((path == state).argmax())):
            if host := self._host(model, state, path == state):
                registry.labels[state] = registry.labels[state] or host
            else:
                registry.labels[state] = self._found(path == state)
                registry.guests.remove(state)

    def _host(self, model: Model, state: int, rows: Flags) -> int:
        """The label whose guest a state must be, or 0 if it may have its own."""
        registry, settings = self.registry, self.learner.settings
        if self.min_change is not None:
            live = self.learner.live
            log_unit = live.window.unit if settings.transform == "log" else None
            apart = differences(model, live.space, state, self.min_change, log_unit)
            apart[registry.guests] = np.inf
            if apart.min() < 1:
                return registry.labels[int(apart.argmin())]
        if settings.min_duration:
            edges = np.flatnonzero(np.diff(rows, prepend=False, append=False))
            if (edges[1::2] - edges[::2]).max(initial=1) < LASTING * settings.min_duration:
                return self._nearest(model, state)
        # Only values that are new are worth a retirement.
        is_new = not registry.labels[state]
        fits = self._can_retire() if is_new else len(registry.active) < settings.max_states
        return 0 if fits and registry.may_issue(settings.n_states) else self._nearest(model, state)

    def _nearest(self, model: Model, state: int) -> int:
        registry = self.registry
        apart = differences(model, self.learner.live.space, state)
        apart[registry.guests] = apart[registry.published() == 0] = np.inf
        return registry.labels[int(apart.argmin())]

    def _found(self, rows: Flags) -> int:
        """Issue a label for the state that holds these rows of the window."""
        registry, marks, live = self.registry, self.learner.marks, self.learner.live
        onset, taken = int(marks["t"][rows.argmax()]), marks["label"][rows]
        label = registry.issue(onset)
        registry.entries[label].last_seen = int(marks["t"][rows].max(initial=onset))
        marks["label"][rows] = label
        length = int(np.append(rows[::-1], False).argmin())
        # Values that came before the present stay have been seen, and only the label is new.
        if 2 * length >= len(taken):
            left = marks["label"][: len(marks) - length]
            previous = live.published.announced or (int(left[left > 0][-1]) if left.any() else None)
            onset = registry.entries[label].first_seen = int(marks["t"][-max(length, 1)])
            self.tell("state_born", onset, label, previous).novel = True
        else:
            divided = int(np.bincount(taken, taken > 0).argmax()) or None
            self.tell("state_born", onset, label, divided).novel = False
            self.tell("state_split", onset, label, divided)
        if length:
            lead(live, label, marks[-length:])
        return label

    def _is_needed(self, label: int) -> bool:
        """Whether a label that came back from retirement has been seen too lately to go again."""
        entry = self.registry.entries[label]
        absence = self.t - (entry.last_seen or 0)
        return entry.returns > 0 and absence.bit_length() < WINDOW.bit_length() + entry.returns

    def _can_retire(self) -> bool:
        """Whether one more label can be active, if need be in the place of another."""
        return sum(map(self._is_needed, self.registry.active)) < self.learner.settings.max_states

    def revive(self, model: Model, state: int) -> None:
        """A retired label comes back, unless labels would then only take turns to retire."""
        registry = self.registry
        if not (entry := registry.entries[label := registry.labels[state]]).retired:
            return
        if self._can_retire() or entry.is_chosen:
            entry.retired, entry.returns = False, entry.returns + 1
            return
        host, states = self._nearest(model, state), registry.states_of(label)
        registry.guests = sorted({*registry.guests, *states})
        for one in states:
            registry.labels[one] = host

    def retire(self, current: int) -> None:
        """Retire the stalest labels beyond the bound."""
        entries = self.registry.entries

        def freshness(label: int) -> tuple[bool, bool, int]:
            return label == current, self._is_needed(label), entries[label].last_seen or -1

        most = self.learner.settings.max_states
        for label in sorted(self.registry.active, key=freshness)[:-most]:
            entries[label].retired = True
            self.tell("state_retired", self.t, label)

    def surplus(self, path: Ints) -> Flags:
        """The states that the model has no room for: stale guests and retired ones go first."""
        registry, most = self.registry, self.learner.settings.max_states + RETIRED
        labels, is_retired = np.array(registry.labels), registry.published() == 0
        dropped, latest = np.zeros(len(labels), bool), np.full(len(labels), -1)
        if len(labels) <= most and is_retired.sum() <= RETIRED:
            return dropped
        most -= (RETIRED - KEPT_RETIRED) * (is_retired.sum() > KEPT_RETIRED)
        np.maximum.at(latest, path, np.arange(len(path)))
        is_own = ~np.isin(np.arange(len(labels)), registry.guests)

        def worth(state: int) -> tuple[int, ...]:
            entry = registry.entries[labels[state]]
            hold = entry.hold if is_own[state] and (entry.is_chosen or not entry.retired) else -1
            return state == path[-1], hold >= FREE, hold, latest[state], entry.last_seen or -1

        for state in sorted(range(len(labels)), key=worth):
            is_full, kin = (~dropped).sum() > most, labels == labels[state]
            if is_retired[state]:
                dropped[kin] |= is_full or len(set(labels[is_retired & ~dropped])) > KEPT_RETIRED
            elif is_full:
                dropped[state] = not is_own[state] or (kin & is_own & ~dropped).sum() > 1
        return dropped
