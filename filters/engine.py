"""One stream's filter, learner and registry, run in step with each other."""

import numpy as np

from sohmm.filters import events, stream, textbook
from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import FAMILIES
from sohmm.filters.inputs import Form
from sohmm.filters.labelling import Labelling
from sohmm.filters.learning.learner import Learner
from sohmm.filters.learning.trial import Trial
from sohmm.filters.model import Model, empty_model
from sohmm.filters.particles import run
from sohmm.filters.particles.layout import Live, Records
from sohmm.filters.registry import Registry
from sohmm.filters.results import Event
from sohmm.filters.settings import Settings

NO_TRACE = np.zeros((0, 0))


class Engine:
    """Runs the filter until it stops, reviews, publishes the labels, and runs it again."""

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
        if self.settings.textbook:
            self.form = form
            return self
        engine = Engine(self.settings, form)
        engine.live.status[:] = self.live.status
        engine.live.window.clock[:] = self.live.window.clock
        engine.registry, engine.pinned = self.registry, self.pinned
        engine.registry.revision += 1
        engine.publish_labels()
        return engine

    def review_is_near(self, values: int) -> bool:
        live, status = self.live, self.status
        if not (status["learning"] or status["warming"]):
            return False
        return bool(
            status["observed"] + values >= status["due"]
            or self.clock["size"] + values >= len(live.window.marks) - 1
            or live.probabilities[-1] > 0.5
            or max(status["excess"], status["lack"]) + run.SHOCK > run.UNEASY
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
        found: list[Event] = []
        first_t, start = self.t + 1, 0
        if not self.registry.labels and len(values) and not self.settings.textbook:
            found.append(self._add_label(0, times[0]))
        while start < len(values):
            stop = run.run(self.live, values, times, start, restart, results, trace)
            if self.status["eventful"]:
                self.status["eventful"], span = 0, slice(start, stop)
                live = events.from_results(
                    self.registry, results[span], times[span], first_t + start
                )
                found += self._with_columns(live)
            if stop < len(values):
                found += self._review(float(times[stop]))
            start = stop
        return found

    def _add_label(self, t: int, time: float) -> Event:
        """Label the next state in order of appearance."""
        label = self.registry.issue(t)
        self.registry.labels.append(label)
        self.registry.settle(t)
        self.status["announced"] = self.status["announced"] or label
        self.publish_labels()
        return self.registry.event("state_born", t, t, time, label)

    def publish_labels(self) -> None:
        published = self.registry.published()
        self.live.labels[: len(published)] = published
        self.status["count"] = np.count_nonzero(published)

    def untallied(self) -> tuple[Ints, Ints]:
        """The labels and indices of the rows that the registry has yet to count."""
        marks = self.live.window.marks[: self.clock["size"]]
        marks = marks[np.searchsorted(marks["t"], self.tallied, "right") :]
        return marks["label"], marks["t"]

    def _with_columns(self, found: list[Event]) -> list[Event]:
        if found and len(self.live.constant) > 1 and not self.status["warming"]:
            events.name_columns(found, self.learner, self.registry.labels, self.form.columns)
        return found

    def _review(self, time: float) -> list[Event]:
        learner, registry, reason = self.learner, self.registry, int(self.status["reason"])
        registry.tally(*self.untallied())
        self.tallied = self.t - 1
        if self.settings.textbook or not (self.status["learning"] or self.status["warming"]):
            learner.skip_rows()
            is_born = reason == run.CANDIDATE and not self.pinned
            return [self._add_label(self.t, time)] if is_born else []

        labelling, active = Labelling(registry, learner, self.t, time), registry.active
        trial = refitted = learner.refit(reason)
        if learner.wants_search(reason):
            trial = self._search(refitted, reason, labelling)
            learner.plan(reason, bool(labelling.events))
        if not self.pinned:
            trial = labelling.rotate(trial, self.settings.max_states)
        # A candidate that EM has ruled on is spent, as is one whose units have changed.
        is_spent = reason == run.CANDIDATE or (reason == run.NOVELTY and self.form.family == "real")
        learner.adopt(trial, trial is not refitted or is_spent)
        self.publish_labels()
        # A retired state that comes back calls a review as soon as a candidate would.
        self.live.allowance[self.live.labels == 0] = run.LEAST_SUPPORT - 1.5
        if labelling.events or set(active) != set(registry.active):
            registry.settle(self.t)
        return self._with_columns(labelling.events)

    def _search(self, trial: Trial, reason: int, labelling: Labelling) -> Trial:
        entries = [self.registry.entries[label] for label in self.registry.labels]
        protected = np.array([entry.inherited or entry.retired for entry in entries])
        season = self.live.window.season
        start, best = self.learner.restructure(trial, reason, protected)
        if best is start:
            return trial
        if labelling.carry(trial, start, best, self.pinned):
            return best
        self.learner.set_season(season)
        return trial

    def set_learning(self, learning: bool) -> None:
        if learning != bool(self.status["learning"]):
            self.registry.tally(*self.untallied())
            self.tallied = self.t
            self.status["learning"] = learning
            self.registry.revision += 1
            self.learner.close_window()
