"""What a person may tell the model. Each checks all that it needs before it changes anything."""

from typing import Any

import numpy as np

from sohmm.filters.arrays import Flags
from sohmm.filters.engine import tallies
from sohmm.filters.engine.engine import Engine
from sohmm.filters.engine.examples import Examples
from sohmm.filters.engine.hindsight import Stretch
from sohmm.filters.errors import InputError, NotEnoughDataError, UnknownLabelError
from sohmm.filters.forms import checks
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.results import Correction
from sohmm.filters.labels.labelling import Labelling
from sohmm.filters.labels.registry import Entry
from sohmm.filters.learning import surgery


def name_state(engine: Engine, label: int, name: str | None) -> None:
    entry = _entry(engine, label)
    entry.name = None if name is None else checks.text("name", name)
    engine.registry.revision += 1


def merge(engine: Engine, label: int, into: int) -> Correction:
    absorbed, survivor = _standing(engine, label), _standing(engine, into)
    if absorbed is survivor:
        raise InputError(f"state {label} cannot be merged into itself")
    labelling = _begin(engine)
    labelling.merge(int(label), int(into))
    registry, survivor.kept = engine.registry, True
    registry.guests = [state for state in registry.guests if registry.labels[state] != into]
    return _finish(engine, labelling, int(into))


def forget(engine: Engine, label: int) -> Correction:
    _standing(engine, label)
    registry, label = engine.registry, int(label)
    if registry.active == [label]:
        raise InputError(f"state {label} cannot be forgotten: it is the only state")
    labelling = _begin(engine)
    for one, entry in registry.entries.items():
        entry.forgotten |= label in (one, entry.merged_into)
    announced = engine.live.published.announced
    labelling.relabel({label: 0})
    engine.live.published.announced = announced  # so that leaving it is still told as a change
    labelling.tell("state_forgotten", labelling.t, label)
    _drop(engine, np.equal(registry.labels, label))
    return _finish(engine, labelling, label)


def teach(engine: Engine, stretch: Stretch, form: Form, name: str) -> Correction:
    """Each regime in the stretch is a state that exists, which the name then covers, or is new."""
    _refuse_textbook(engine)
    if not checks.text("name", name).strip():
        raise InputError("name must not be empty")
    if engine.live.plan.warming:
        raise NotEnoughDataError("not enough data: a stream can be taught once it has warmed up")
    registry, entries, examples = (
        engine.registry,
        engine.registry.entries,
        Examples(engine, stretch),
    )
    known = [state for state in examples.likenesses if state is not None]
    named = [label for label in registry.labels if entries[label].name == name]
    has_room = bool(named) or registry.may_issue(engine.settings.n_states)
    guests = [state for state in known if state in registry.guests and has_room]
    labels = sorted({registry.labels[state] for state in known if state not in guests})
    for label in labels:
        if entries[label].name not in (None, name):
            raise InputError(
                f"these values are state {label}, which is named {entries[label].name!r}: "
                "rename that state, or merge it"
            )
    if not (labels or has_room):
        raise InputError(
            f"n_states is {engine.settings.n_states}, so no label is left for {name!r}"
        )

    labelling = _begin(engine)
    t, label = labelling.t, next(iter(named + labels), 0)
    if not label:
        label = registry.issue(None)
        labelling.tell("state_born", t, label).novel = False
    for other in labels:
        if other != label:
            labelling.merge(other, label)
    for state in known:
        registry.labels[state] = label
    registry.guests = [state for state in registry.guests if state not in known]
    registry.labels += [label] * examples.add_new()
    entries[label].name, entries[label].kept, entries[label].retired = name, True, False
    engine.form = form
    labelling.tell("state_taught", t, label)
    labelling.retire(label)
    path = np.append(engine.learner.marks["state"], registry.states_of(label))
    if (surplus := labelling.surplus(path)).any():
        _drop(engine, surplus)
    return _finish(engine, labelling, label)


def _entry(engine: Engine, label: Any) -> Entry:
    entry = engine.registry.entries.get(label) if checks.is_number(label) else None
    if entry is None or entry.forgotten:
        raise UnknownLabelError(f"there is no state {checks.brief(label)}")
    return entry


def _standing(engine: Engine, label: int) -> Entry:
    """The entry of a label that still stands for some state."""
    entry = _entry(engine, label)
    _refuse_textbook(engine)
    if entry.merged_into is not None:
        raise InputError(f"state {label} has been merged into state {entry.merged_into}")
    if label not in engine.registry.labels:
        raise InputError(f"state {label} has retired for good")
    return entry


def _refuse_textbook(engine: Engine) -> None:
    if engine.settings.textbook:
        raise InputError("states cannot be corrected in textbook mode")


def _begin(engine: Engine) -> Labelling:
    tallies.note_seen(engine.registry, engine.learner, engine.tallied)
    return Labelling(engine.registry, engine.learner, max(engine.t, 0), engine.clock.time)


def _drop(engine: Engine, states: Flags) -> None:
    surgery.excise(engine.learner, states)
    engine.registry.drop(states)


def _finish(engine: Engine, labelling: Labelling, label: int) -> Correction:
    engine.registry.settle(labelling.t)
    engine.publish_labels()
    return Correction(label, engine.narrated(labelling.events))
