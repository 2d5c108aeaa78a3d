"""Giving a freshly learned model the labels and names of another that saw the same rows."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.engine.engine import Engine
from sohmm.filters.errors import InputError
from sohmm.filters.forms.results import Event
from sohmm.filters.labels.labelling import Labelling
from sohmm.filters.labels.registry import Registry

# Two states match if each has more than the first share of its rows in the other. A name, or a
# person's merger, is taken over only by a state that has the second share of its rows there.
MATCHING, WITHIN = 0.5, 0.75


@dataclass
class Relabelling:
    """Brings results from before the change of labels up to date."""

    labels: dict[int, int]
    """From each former label to its new one."""
    names: dict[int, str]
    """By new label."""
    events: list[Event]
    """The `stream_forked` that marks the change."""

    def states(self, labels: Ints) -> Ints:
        return _mapped(self.labels, labels)

    def event(self, event: Event) -> Event:
        def called(match: re.Match[str]) -> str:
            if (old := int(match[1])) not in (event.state, event.previous):
                return match[0]
            return self.names.get(new := self.labels.get(old, old)) or f"state {new}"

        state, previous = (self.labels.get(k or 0, k) for k in (event.state, event.previous))
        return replace(
            event,
            state=state,
            previous=previous,
            state_name=self.names.get(state or 0),
            previous_name=self.names.get(previous or 0),
            text=event.text and re.sub(r"\bstate (\d+)\b", called, event.text),
        )


def keep_labels(engine: Engine, source: Registry, own: Any, theirs: Any) -> Relabelling:
    registry = engine.registry
    own, theirs = _heirs(registry, "own", own), _heirs(source, "theirs", theirs)
    if len(own) != len(theirs):
        raise InputError(f"own has {len(own)} labels, but theirs has {len(theirs)}")
    matches = _matches(registry, source, own, theirs)
    labels = {label: label for label in registry.entries}
    if not engine.settings.textbook:  # There a label is a place in the order of appearance.
        fresh = enumerate((k for k in sorted(labels) if k not in matches), source.issued + 1)
        labels = {old: new for new, old in fresh} | matches
        _renumber(engine, labels)
        registry.issued = max(registry.issued, source.issued, *labels.values(), 0)
    names: dict[int, str] = {}
    for old, match in matches.items():
        entry, model = registry.entries[labels[old]], source.entries[match]
        entry.name, entry.kept = model.name, entry.kept or model.kept
        names |= {labels[old]: model.name} if model.name else {}
    registry.settle(engine.t)
    engine.publish_labels()
    t, time = max(engine.t, 0), engine.clock.time
    event = registry.event("stream_forked", t, t, time, engine.live.published.leader)
    return Relabelling(labels, names, engine.narrated([event]))


def _mapped(mapping: dict[int, int], labels: Ints) -> Ints:
    distinct, places = np.unique(labels, return_inverse=True)
    return np.array([mapping.get(k, 0) for k in distinct.tolist()], np.int64)[places]


def _heirs(registry: Registry, field: str, labels: Any) -> Ints:
    """Each row's label as it is now, after any merger, or 0."""
    labels = np.asarray(labels)
    if labels.ndim != 1 or (len(labels) and labels.dtype.kind not in "iu"):
        raise InputError(f"{field} must be a list of labels")
    entries = registry.entries.items()
    return _mapped({k: one.merged_into or k for k, one in entries if not one.forgotten}, labels)


def _matches(registry: Registry, source: Registry, own: Ints, theirs: Ints) -> dict[int, int]:
    both = (own > 0) & (theirs > 0)
    (ours, rows), (others, columns) = (
        np.unique(k[both], return_inverse=True) for k in (own, theirs)
    )
    shared: Floats = np.zeros((len(ours), len(others)))
    np.add.at(shared, (rows, columns), 1)
    matches = {}
    for label, counts in zip(ours.tolist(), shared, strict=True):
        best = int(counts.argmax())
        entry, inside = source.entries[others[best]], counts[best] / np.sum(own == label)
        is_most = counts[best] > MATCHING * shared[:, best].sum()
        is_same = is_most and inside > (MATCHING if entry.name is None else WITHIN)
        is_merged = entry.kept and len(source.states_of(others[best])) > 1 and inside > WITHIN
        if label in registry.labels and (is_same or is_merged):
            matches[label] = int(others[best])
    return matches


def _renumber(engine: Engine, labels: dict[int, int]) -> None:
    registry, firsts = engine.registry, dict[int, int]()
    for old, new in sorted(labels.items()):
        if firsts.setdefault(new, old) != old:
            registry.merge(old, firsts[new])
    registry.entries = {new: registry.entries[old] for new, old in sorted(firsts.items())}
    for entry in registry.entries.values():
        entry.merged_into = labels.get(entry.merged_into or 0)
    registry.labels = [labels[label] for label in registry.labels]
    Labelling(registry, engine.learner, engine.t, np.nan).relabel(labels)
