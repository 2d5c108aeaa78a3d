"""One stream's filter, learner and registry, run in step with each other."""

import math

import numpy as np

from sohmm.filters import stream, textbook
from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import FAMILIES
from sohmm.filters.inputs import Form
from sohmm.filters.learning.learner import Learner
from sohmm.filters.learning.trial import Trial
from sohmm.filters.limits import ANOMALY_SCORE
from sohmm.filters.model import Model, empty_model
from sohmm.filters.particles import run
from sohmm.filters.particles.layout import Live, Records
from sohmm.filters.registry import Registry, inherit
from sohmm.filters.results import Event, EventType
from sohmm.filters.settings import Settings

# An event names at most this many columns, each having moved at least half as much as the first.
NAMED_COLUMNS = 3
NO_TRACE = np.zeros((0, 0))


class Engine:
    def __init__(
        self, settings: Settings, form: Form, model: Model | None = None, spans: Ints | None = None
    ) -> None:
        family, columns = FAMILIES[form.family or "real"], form.dimension or 1
        spans = stream.lag_spans(settings, family, columns) if spans is None else spans
        if model is None:
            owner = np.zeros(0 if settings.textbook else 1, np.int64)
            model = empty_model(family, owner, columns, len(spans) - 1)
        self.settings, self.form, self.registry = settings, form, Registry()
        self.learner = Learner(
            settings, stream.new_live(settings, family, columns, spans, model), model
        )
        self.pinned = False
        """While set, no label is issued, merged or retired."""
        self.tallied = -1
        """The last index whose label the registry has counted."""
        self.status, self.clock = self.live.status[0], self.live.window.clock[0]

    @property
    def live(self) -> Live:
        return self.learner.live

    @property
    def t(self) -> int:
        return int(self.clock["t"])

    def reshaped(self, form: Form) -> "Engine":
        """This stream, which has seen only missing values, ready for values of some form."""
        engine = Engine(self.settings, form)
        if self.settings.textbook:
            self.form = form
            return self
        engine.live.status[:], engine.live.window.clock[:] = (
            self.live.status,
            self.live.window.clock,
        )
        engine.registry, engine.pinned = self.registry, self.pinned
        engine.registry.revision += 1
        engine.publish_labels()
        return engine

    def review_is_near(self, values: int) -> bool:
        live, status = self.live, self.status
        if status["observed"] + values >= status["due"] or live.probabilities[-1] > 0.5:
            return True
        return bool(
            max(status["excess"], status["lack"]) + run.SHOCK > run.UNEASY
            or min(live.allowance.tolist()) < values
        )

    def model(self) -> Model:
        if self.settings.textbook:
            return textbook.summary(self.live, len(self.registry.labels))
        return self.learner.model

    def advance(
        self,
        values: Floats,
        times: Floats,
        restart: bool,
        results: Records,
        trace: Floats = NO_TRACE,
    ) -> list[Event]:
        """Take (n, d) values, fill in their results and return the events."""
        events: list[Event] = []
        first_t, start = self.t + 1, 0
        if not self.registry.labels and len(values) and not self.settings.textbook:
            self._add_label(0, times[0], events)
        while start < len(values):
            stop = run.run(self.live, values, times, start, restart, results, trace)
            if self.status["eventful"]:
                self._report(results[start:stop], times[start:stop], first_t + start, events)
            if stop == len(values):
                break
            self._review(times[stop], events)
            start = stop
        return events

    def _event(self, kind: EventType, t: int, onset: int, time: float, state: int) -> Event:
        return self.registry.event(
            kind, t, onset, None if math.isnan(time) else float(time), state or None
        )

    def _report(self, results: Records, times: Floats, first_t: int, events: list[Event]) -> None:
        self.status["eventful"] = 0
        index = np.flatnonzero((results["left"] > 0) | (results["anomaly_score"] >= ANOMALY_SCORE))
        fields = (
            results[name][index].tolist() for name in ("state", "left", "onset", "anomaly_score")
        )
        wide = len(self.live.constant) > 1
        for t, time, state, left, onset, score in zip(
            (first_t + index).tolist(), times[index].tolist(), *fields, strict=True
        ):
            if score >= ANOMALY_SCORE:
                events.append(self._event("anomaly", t, t, time, state))
                events[-1].score = score
                events[-1].columns = self._surprising_columns(t, state) if wide else None
            if left:
                events.append(self._event("state_changed", t, onset, time, state))
                events[-1].previous = left
                events[-1].columns = self._differing_columns(state, left) if wide else None

    def _surprising_columns(self, t: int, label: int) -> list[str]:
        """Those furthest from what the state expected, given its past if it follows it."""
        window, mixture, labels = self.live.window, self.live.mixture, self.registry.labels
        row = int(np.searchsorted(window.marks["t"][: self.clock["size"]], t))
        earlier = window.marks["label"][:row]
        label = int(earlier[earlier > 0][-1]) if earlier.any() else label
        state = labels.index(label) if label in labels else 0
        slot = int((mixture.weight[:-1] * (np.tile(mixture.owner, 2) == state)).argmax())
        densities = mixture.densities
        lagged = densities.coefficients[slot].sum(axis=1) * window.adjusted[max(row - 1, 0)]
        moved = np.abs(window.adjusted[row] - densities.location[slot] - lagged)
        spread = self.learner.model.spreads(self.live.space.family)[state]
        return self._named(
            moved / (densities.scale[slot] if self.form.family == "real" else spread)
        )

    def _differing_columns(self, label: int, other: int) -> list[str] | None:
        if len(self.live.constant) == 1 or not {label, other} <= set(self.registry.labels):
            return None
        pair = [self.registry.labels.index(label), self.registry.labels.index(other)]
        model = self.learner.model
        means, spreads = model.means()[pair], model.spreads(self.live.space.family)[pair]
        spreads += np.sqrt(self.live.space.floor)
        shift = np.abs(means[0] - means[1]) / np.hypot(*spreads)
        return self._named(shift + np.abs(np.log(spreads[0] / spreads[1])))

    def _named(self, moved: Floats) -> list[str]:
        order = np.argsort(-moved, kind="stable")[:NAMED_COLUMNS]
        names = self.form.columns or [str(column) for column in range(len(moved))]
        return [names[column] for column in order if moved[column] >= 0.5 * moved[order[0]]]

    def _add_label(self, onset: int, time: float, events: list[Event]) -> None:
        """Label the next state in order of appearance."""
        label = self.registry.issue(onset)
        self.registry.labels.append(label)
        events.append(self._event("state_born", onset, onset, time, label))
        self.registry.settle(onset)
        self.status["announced"] = self.status["announced"] or label
        self.publish_labels()

    def publish_labels(self, keep_allowance: bool = False) -> None:
        published = self.registry.published()
        self.live.labels[: len(published)] = published
        if not keep_allowance and not published.all():
            self.live.allowance[: len(published)][published == 0] = run.LEAST_SUPPORT - 1.5
        self.status["count"] = np.count_nonzero(published)

    def untallied(self) -> tuple[Ints, Ints]:
        """The labels and indices of the rows that the registry has yet to count."""
        marks = self.live.window.marks[: self.clock["size"]]
        marks = marks[np.searchsorted(marks["t"], self.tallied, "right") :]
        return marks["label"], marks["t"]

    def _review(self, time: float, events: list[Event]) -> None:
        learner, reason = self.learner, int(self.status["reason"])
        self.registry.tally(*self.untallied())
        self.tallied = self.t - 1
        if self.settings.textbook or not (self.status["learning"] or self.status["warming"]):
            if reason == run.CANDIDATE and not self.pinned:
                self._add_label(self.t, time, events)
            learner.skip_rows()
            return
        trial, first_event = learner.refit(reason), len(events)
        searched, restructured = learner.wants_search(reason), False
        if searched:
            entries = [self.registry.entries[label] for label in self.registry.labels]
            protected = np.array([entry.inherited or entry.retired for entry in entries])
            start, best = learner.restructure(trial, reason, protected)
            restructured = best is not start and self._relabel(trial, start, best, time, events)
            trial = best if restructured else trial
        revision = self.registry.revision
        if not self.pinned:
            kept = self._rotate(trial, time, events)
            restructured, trial = restructured or kept is not trial, kept
        learner.adopt(trial, reason, restructured, searched, len(events) > first_event)
        self.publish_labels()
        for event in events[first_event:]:
            if event.state and event.previous and event.type != "states_merged":
                event.columns = self._differing_columns(event.state, event.previous)
        if len(events) > first_event or revision != self.registry.revision:
            self.registry.settle(self.t)

    def _relabel(
        self, trial: Trial, start: Trial, best: Trial, time: float, events: list[Event]
    ) -> bool:
        """Carry the labels over to a new structure. Return False if that is not allowed."""
        registry, marks = self.registry, self.learner.marks
        published = marks["label"] > 0
        overlap = (trial.smoothed * (published + 1e-3)) @ best.smoothed.T
        overlap[start.anchored, best.anchored] += 1e9
        heirs, merges = inherit(overlap, registry.labels)
        if self.pinned and (merges or not all(heirs)):
            self.learner.restore_season()
            return False
        self.learner.carry_stays(start.anchored, best.anchored)
        for label, survivor in merges.items():
            registry.merge(label, survivor)
            marks["label"][marks["label"] == label] = survivor
            events.append(self._event("states_merged", self.t, self.t, time, survivor))
            events[-1].previous = label
            for name in ("announced", "leader"):
                self.status[name] = survivor if self.status[name] == label else self.status[name]
        path = best.smoothed.argmax(axis=0)
        fresh = [state for state, label in enumerate(heirs) if not label]
        for state in sorted(fresh, key=lambda state: (path == state).argmax()):
            heirs[state] = self._found(path == state, time, events)
        registry.labels = heirs
        return True

    def _found(self, rows: np.ndarray, time: float, events: list[Event]) -> int:
        """Issue a label for the state that holds these rows of the window."""
        registry, marks = self.registry, self.learner.marks
        onset = int(marks["t"][rows.argmax()])
        label = registry.issue(onset)
        entry, before = registry.entries[label], marks["label"][rows]
        entry.last_seen = int(marks["t"][rows].max(initial=onset))
        entry.seen = int((marks["t"][rows] <= self.tallied).sum())
        taken = np.bincount(before, minlength=2)
        for other in np.flatnonzero(taken[1:]) + 1:
            registry.entries[int(other)].seen = max(
                registry.entries[int(other)].seen - int(taken[other]), 0
            )
        marks["label"][rows] = label
        parent = int(taken[1:].argmax()) + 1
        events.append(self._event("state_born", self.t, onset, time, label))
        events[-1].previous = int(self.status["announced"])
        if taken[parent] > max(self.status["support"], len(before) / 2):
            events.append(self._event("state_split", self.t, onset, time, label))
            events[-1].previous = events[-2].previous = parent
        if rows[-1]:
            run_length = int(np.append(rows[::-1], False).argmin())
            self.status["leader"], self.status["leader_run"] = label, run_length - 1
            self.status["leader_onset"] = marks["t"][-run_length]
        return label

    def _rotate(self, trial: Trial, time: float, events: list[Event]) -> Trial:
        """Revive the current state if it was retired, and retire the stalest beyond the bound."""
        registry, entries = self.registry, self.registry.entries
        current = registry.labels[int(trial.smoothed[:, -1].argmax())]
        if entries[current].retired:
            entries[current].retired = False
            registry.revision += 1

        def staleness(label: int) -> tuple[bool, int]:
            return label == current, entries[label].last_seen or -1

        for label in sorted(registry.active, key=staleness)[: -self.settings.max_states]:
            entries[label].retired = True
            events.append(self._event("state_retired", self.t, self.t, time, label))
        retired = sorted(set(registry.labels) - set(registry.active), key=staleness)
        forgotten = retired[: -stream.ARCHIVE]
        if not forgotten:
            return trial
        kept = np.array([label not in forgotten for label in registry.labels])
        registry.labels = [label for label in registry.labels if label not in forgotten]
        self.learner.carry_stays(kept, np.ones(kept.sum(), bool))
        return trial.redraft([part for part in trial.parts if kept[part.source]], 2)

    def set_learning(self, learning: bool) -> None:
        if learning != bool(self.status["learning"]):
            self.registry.tally(*self.untallied())
            self.tallied = self.t
            self.status["learning"] = learning
            self.registry.revision += 1
            self.learner.close_window()
