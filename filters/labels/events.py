"""Events from live results, and the figures and the sentence that let each stand alone."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple, SupportsInt

import numpy as np

from sohmm.filters.anomalies import signals
from sohmm.filters.anomalies.judge import Episode
from sohmm.filters.anomalies.records import HIGH
from sohmm.filters.arrays import Floats, Records
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.forms.durations import to_zone
from sohmm.filters.forms.inputs import OTHER, Form
from sohmm.filters.forms.results import Event, figure
from sohmm.filters.forms.transform import Transform
from sohmm.filters.inference.effects import put_back
from sohmm.filters.inference.layout import Live
from sohmm.filters.inference.window import effect_on
from sohmm.filters.labels.covering import Covering
from sohmm.filters.labels.registry import Registry
from sohmm.filters.lazy import lazy
from sohmm.filters.learning.model import Model

# An event names at most this many columns, each having moved at least half as much as the first.
NAMED_COLUMNS = 3
# From this anomaly score, a value is told beside what the model expected, not what is usual.
UNEXPECTED = 3.0


def from_results(
    registry: Registry, results: Records, times: Floats, first_t: int, episodes: Sequence[Episode]
) -> list[Event]:
    """The anomalies and the changes of state among some results."""
    events, began = [], {episode.t: episode.onset for episode in episodes}
    is_eventful = results["left"] > 0
    is_eventful[[t - first_t for t in began]] = True
    index = np.flatnonzero(is_eventful)
    fields = (results[name][index].tolist() for name in ("state", "left", "onset", "anomaly_score"))
    for t, time, state, left, onset, score in zip(
        (first_t + index).tolist(), times[index].tolist(), *fields, strict=True
    ):
        if t in began:
            events.append(registry.event("anomaly", t, began[t], time, state))
            events[-1].score = score
        if left:
            events.append(registry.event("state_changed", t, onset, time, state, left))
    return events


class Change(NamedTuple):
    """What an event says besides when."""

    text: str
    before: Floats | None = None
    after: Floats | None = None
    columns: list[str] | None = None


class Narrator:
    """Completes events under one model."""

    def __init__(
        self,
        live: Live,
        model: Model,
        registry: Registry,
        form: Form,
        transform: Transform,
        inputs: Floats,
        episodes: Sequence[Episode],
        timezone: str | None,
    ) -> None:
        self._timezone = timezone
        self._live, self._model, self._registry = live, model, registry
        self._form, self._transform, self._inputs = transform.form(form), transform, inputs
        self._marks = live.window.marks[: live.window.clock.size]
        self._episodes = {episode.t: episode for episode in episodes}
        self._changes: dict[tuple[int | None, int | None], Change] = {}

    @lazy
    def _moments(self) -> tuple[Floats, Floats]:
        """Each state has those of its label."""
        labels, space = self._registry.labels, self._live.space
        means, spreads = self._model.figures.means, self._model.figures.spreads
        if len(set(labels)) < len(labels):
            covering = Covering(self._model, labels)
            means = covering.members.T @ covering.means()
            if space.family != CATEGORICAL:
                spreads = covering.members.T @ covering.spreads()
        return means, spreads + np.sqrt(space.floor)

    def complete(self, event: Event) -> None:
        """A `state_drifted` comes with its earlier level, in the window's units, as `before`."""
        row = int(self._marks["t"].searchsorted(event.onset))
        if event.onset == event.t:
            event.onset_time = event.time
        elif row < len(self._marks) and self._marks["t"][row] == event.onset:
            event.onset_time = None if math.isnan(time := self._marks["time"][row]) else float(time)
        event.state_name, event.previous_name = self._name(event.state), self._name(event.previous)
        text, before, after, columns = self._describe(event)
        if before is not None and after is not None:
            event.before, event.after = (
                figure(self._transform.widened(x, self._inputs)) for x in (before, after)
            )
        event.columns = columns and list(columns)
        time = event.onset_time
        when = f"index {event.onset}" if time is None else _clock(time, self._timezone)
        event.text = f"{text}{', a new state,' if event.novel else ''} at {when}"

    def _describe(self, event: Event) -> Change:
        state, previous = self._called(event.state), self._called(event.previous)
        if event.type == "states_merged":
            return Change(f"{previous} turned out to be {state}")
        if event.type == "state_retired":
            return Change(f"{state} was retired to make room")
        if event.type in ("state_taught", "state_forgotten"):
            return Change(f"{state} was {event.type.removeprefix('state_')}")
        if event.type == "stream_forked":
            return Change("the stream was forked")
        # Textbook mode shares no states, and figures of its particles would depend on the batch.
        if self._live.plan.warming or not self._model.states:
            return Change(
                "the values were unusual" if event.type == "anomaly" else f"{state} began"
            )
        if event.type == "anomaly":
            return self._anomaly(event, self._episodes[event.t])
        old, new = self._index(event.previous), self._index(event.state)
        if event.type == "state_drifted":
            change = self._levels(np.atleast_1d(event.before or 0.0), new, new, "", "")
            return change._replace(text=f"{change.text}, within {state},")
        if min(old, new) < 0:
            return Change(f"{state} began")
        if (key := (event.previous, event.state)) not in self._changes:
            start = self._moments[0][old]
            self._changes[key] = self._levels(start, old, new, f" ({previous})", f" ({state})")
        if event.type == "state_split" or event.novel is False:
            return self._changes[key]._replace(text=f"{state} was split from {previous}")
        return self._changes[key]

    def _levels(self, start: Floats, old: int, new: int, old_note: str, new_note: str) -> Change:
        """From a level with one state's spread to another state."""
        means, spreads = self._moments
        if self._live.space.family == CATEGORICAL:
            one, other = self._symbol(start.argmax()), self._symbol(means[new].argmax())
            went = f"from mostly {one}{old_note} to mostly {other}{new_note}"
            return Change(f"{self._subject(0)} went {went}")
        shift = np.abs(means[new] - start) / np.hypot(spreads[new], spreads[old])
        widening = np.log(spreads[new] / spreads[old])
        column, columns = self._columns(shift + np.abs(widening))
        before, after = self._in_units(np.array([start, means[new]]))
        if shift[column] > 0.5:
            verb = "rose" if after[column] > before[column] else "fell"
        elif abs(widening[column]) > 0.35:
            verb = f"grew {'noisier' if widening[column] > 0 else 'calmer'}, going"
        else:
            verb = "changed its pattern, going"
        one, other = _spelled(float(before[column]), float(after[column]), shift[column] > 0.5)
        went = f"from {one}{old_note} to {other}{new_note}"
        return Change(f"{self._subject(column)} {verb} {went}", before, after, columns)

    def _anomaly(self, event: Event, episode: Episode) -> Change:
        row, signal = int(self._marks["t"].searchsorted(event.t)), episode.signal
        is_sudden = signal in (signals.SURPRISE, signals.VALUE, signals.JUMP)
        if signal == signals.SURPRISE or (is_sudden and (event.score or 0.0) >= UNEXPECTED):
            return self._unexpected(row)
        if signal == signals.MISFIT:
            return Change("the values began to fit no known state")
        column, is_high = episode.column, episode.side == HIGH
        subject, columns = self._subject(column), self._named([column])
        if signal == signals.ROUGHNESS:
            text = f"{subject} grew unusually {'noisy' if is_high else 'calm'}"
            return Change(text, columns=columns)
        if signal == signals.JUMP:
            adjusted = self._live.window.adjusted
            before, after = (
                self._as_sent(adjusted[row - 1], row - 1),
                self._as_sent(adjusted[row], row),
            )
            one, other = _spelled(before[column], after[column])
            return Change(f"{subject} jumped from {one} to {other}", before, after, columns)
        before, after = self._as_sent(episode.usual, row), self._as_sent(episode.now, row)
        verb = "was" if is_sudden else f"drifted {'up' if is_high else 'down'} to"
        usual, now = _spelled(before[column], after[column])
        text = f"{subject} {verb} {now}, where about {usual} is usual,"
        return Change(text, before, after, columns)

    def _as_sent(self, adjusted: Floats, row: int) -> Floats:
        """With the known effects on a row put back."""
        window = self._live.window
        effects = np.array([effect_on(window, row, j) for j in range(len(adjusted))])
        return self._in_units(put_back(adjusted, effects, window.scale.T))

    def _unexpected(self, row: int) -> Change:
        """The value, beside what the state before it expected."""
        window, mixture, family = self._live.window, self._model.mixture, self._live.space.family
        if family == CATEGORICAL:
            return Change(f"{self._subject(0)} was unusual, {self._symbol(window.values[row, 0])},")
        earlier = self._marks["label"][:row]
        state = max(self._index(int(earlier[earlier > 0][-1]) if earlier.any() else 0), 0)
        if row and (last := self._marks["state"][row - 1]) in self._kin(state):
            state = int(last)
        slot = int((mixture.weight[:-1] * (np.tile(mixture.owner, 2) == state)).argmax())
        densities = mixture.densities
        lagged = densities.coefficients[slot].sum(axis=1) * window.adjusted[max(row - 1, 0)]
        expected = densities.location[slot] + lagged
        scale = densities.scale[slot] if family == REAL else self._moments[1][state]
        apart = np.abs(window.adjusted[row] - expected) / scale
        column, columns = self._columns(np.where(np.isnan(window.values[row]), 0.0, apart))
        before, after = self._as_sent(expected, row), self._as_sent(window.adjusted[row], row)
        usual, now = _spelled(before[column], after[column])
        text = f"was {now}, where about {usual} was expected,"
        return Change(f"{self._subject(column)} {text}", before, after, columns)

    def _name(self, label: int | None) -> str | None:
        entry = self._registry.entries.get(label or 0)
        return entry.name if entry else None

    def _called(self, label: int | None) -> str:
        return self._name(label) or f"state {label}"

    def _index(self, label: int | None) -> int:
        labels = self._registry.labels
        return labels.index(label) if label in labels else -1

    def _kin(self, state: int) -> list[int]:
        return self._registry.states_of(self._registry.labels[state])

    def _symbol(self, code: SupportsInt) -> str:
        symbols = self._form.symbols
        return symbols[int(code)] if int(code) < len(symbols) else OTHER

    @np.errstate(over="ignore")
    def _in_units(self, levels: Floats) -> Floats:
        return self._transform.undo(levels * self._live.window.unit)

    def _columns(self, moved: Floats) -> tuple[int, list[str] | None]:
        """The column that moved most, and for a vector the names of those that moved much."""
        if len(moved) == 1:
            return 0, None
        order = np.argsort(-moved, kind="stable")[:NAMED_COLUMNS].tolist()
        columns = [column for column in order if moved[column] >= 0.5 * moved[order[0]]]
        return order[0], self._named(columns)

    def _named(self, columns: list[int]) -> list[str] | None:
        names = self._form.columns
        named = [names[column] if names else str(column) for column in columns]
        return named if len(self._live.constant) > 1 else None

    def _subject(self, column: int) -> str:
        if self._form.columns:
            return self._form.columns[column]
        return f"column {column}" if (self._form.dimension or 1) > 1 else "the value"


def _spelled(one: float, other: float, are_apart: bool = True) -> tuple[str, str]:
    """With four digits, or as many as show the units and two digits of the difference."""
    size, gap = max(abs(one), abs(other)), abs(float(one) - float(other))
    digits = len(f"{size:.0f}") if size < 1e9 else 0
    if are_apart and 0 < gap < math.inf:
        digits = max(digits, math.floor(math.log10(size)) - math.floor(math.log10(gap)) + 2)

    def spelled(x: float) -> str:
        return f"{x:.{min(max(digits, 4), 15) if abs(x) >= min(size / 10, 1e4) else 4}g}"

    return spelled(one), spelled(other)


def _clock(time: float, timezone: str | None) -> str:
    try:
        moment = datetime.fromtimestamp(time, to_zone(timezone) if timezone else UTC)
        return f"{moment.isoformat(' ', 'seconds')[:19]} {moment.tzname()}"
    except (ValueError, OverflowError):  # before the year 1
        return f"{time:g} s"
