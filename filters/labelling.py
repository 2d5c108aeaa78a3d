"""Keeping labels on their regimes while the model's states are born, split, merged and retired."""

from dataclasses import dataclass, field

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.learning.learner import Learner
from sohmm.filters.learning.trial import Trial
from sohmm.filters.registry import Registry
from sohmm.filters.results import Event, EventType
from sohmm.filters.stream import ARCHIVE

# A label passes only to a state that holds at least this share of what its main heir does.
LEAST_INHERITANCE = 0.25


def inherit(overlap: Floats, labels: list[int]) -> tuple[list[int], dict[int, int]]:
    """Carry labels over a change of structure, given the (old, new) rows that states share.

    Return each new state's label, 0 for one that needs a fresh label, and the merges as
    {absorbed: survivor}. A label goes to the heir of most of its rows; of two, the older survives.
    """
    heirs, merges = [0] * overlap.shape[1], {}
    unplaced, least = set(range(len(labels))), LEAST_INHERITANCE * overlap.max(axis=1)
    for cell in np.argsort(-overlap, axis=None, kind="stable").tolist():
        old, new = divmod(cell, overlap.shape[1])
        if old in unplaced and not heirs[new] and overlap[old, new] > least[old]:
            heirs[new] = labels[old]
            unplaced.remove(old)
    for old in sorted(unplaced, key=labels.__getitem__):
        new = int(np.where(heirs, overlap[old], -1).argmax())
        heirs[new], absorbed = sorted((heirs[new], labels[old]))
        merges[absorbed] = heirs[new]
    return heirs, merges


@dataclass
class Labelling:
    """The changes to the registry in one review."""

    registry: Registry
    learner: Learner
    t: int
    time: float
    events: list[Event] = field(default_factory=list)

    def _tell(self, kind: EventType, onset: int, state: int, previous: int | None = None) -> None:
        self.events.append(self.registry.event(kind, self.t, onset, self.time, state, previous))

    def carry(self, trial: Trial, start: Trial, best: Trial, pinned: bool) -> bool:
        """Move the labels to the structure that a search found, unless pinned labels forbid it."""
        registry, marks, status = self.registry, self.learner.marks, self.learner.status
        # A label stands for the rows it was published on, and for those it gets in hindsight.
        published = marks["label"] == np.array(registry.labels)[:, None]
        overlap = (published + trial.smoothed) @ best.smoothed.T
        overlap[start.anchored, best.anchored] += 1e9
        heirs, merges = inherit(overlap, registry.labels)
        if pinned and (merges or not all(heirs)):
            return False
        self.learner.carry_stays(start.anchored, best.anchored)
        window_labels = self.learner.live.window.marks["label"]
        for label, survivor in merges.items():
            registry.merge(label, survivor)
            window_labels[window_labels == label] = survivor
            self._tell("states_merged", self.t, survivor, label)
            for name in ("announced", "leader"):
                status[name] = survivor if status[name] == label else status[name]
        path = best.census.path
        fresh = [state for state, label in enumerate(heirs) if not label]
        for state in sorted(fresh, key=lambda state: int((path == state).argmax())):
            heirs[state] = self._found(path == state)
        registry.labels = heirs
        return True

    def _found(self, rows: Flags) -> int:
        """Issue a label for the state that holds these rows of the window."""
        registry, marks, status = self.registry, self.learner.marks, self.learner.status
        onset, taken = int(marks["t"][rows.argmax()]), marks["label"][rows]
        label = registry.issue(onset)
        registry.transfer(taken[marks["t"][rows] < self.t], label)
        registry.entries[label].last_seen = int(marks["t"][rows].max(initial=onset))
        marks["label"][rows] = label
        earlier, sizes = np.unique(np.append(taken[taken > 0], 0), return_counts=True)
        if sizes.max() > max(status["support"], len(taken) / 2):
            self._tell("state_born", onset, label, int(earlier[sizes.argmax()]))
            self._tell("state_split", onset, label, int(earlier[sizes.argmax()]))
        else:
            self._tell("state_born", onset, label, int(status["announced"]) or None)
        if rows[-1]:
            length = int(np.append(rows[::-1], False).argmin())
            status["leader"], status["leader_run"] = label, length - 1
            status["leader_onset"] = marks["t"][-length]
            gaps = marks["gap"][len(marks) - length + 1 :]
            status["leader_time"] = self.time - gaps[np.isfinite(gaps)].sum()
        return label

    def rotate(self, trial: Trial, max_states: int) -> Trial:
        """Revive the current state if it was retired, and retire the stalest beyond the bound."""
        registry, entries = self.registry, self.registry.entries
        current = registry.labels[int(trial.smoothed[:, -1].argmax())]
        entries[current].retired = False
        if len(registry.labels) <= max_states:
            return trial

        def freshness(label: int) -> tuple[bool, int]:
            return label == current, entries[label].last_seen or -1

        for label in sorted(registry.active, key=freshness)[:-max_states]:
            entries[label].retired = True
            self._tell("state_retired", self.t, label)
        forgotten = sorted(set(registry.labels) - set(registry.active), key=freshness)[:-ARCHIVE]
        if not forgotten:
            return trial
        kept = np.array([label not in forgotten for label in registry.labels])
        registry.labels = [label for label in registry.labels if label not in forgotten]
        self.learner.carry_stays(kept, np.ones(kept.sum(), bool))
        return trial.redraft([part for part in trial.parts if kept[part.source]], 2)
