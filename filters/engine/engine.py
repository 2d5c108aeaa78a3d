"""One stream's filter, learner and registry, run in step with each other."""

from collections.abc import Sequence

import numpy as np

from sohmm.filters.anomalies.judge import Episode, Judge
from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.emissions.layout import FAMILIES
from sohmm.filters.engine import tallies, textbook
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.results import Event
from sohmm.filters.forms.settings import Settings
from sohmm.filters.forms.transform import Transform
from sohmm.filters.inference import run
from sohmm.filters.inference.layout import Live
from sohmm.filters.labels import events
from sohmm.filters.labels.covering import Covering
from sohmm.filters.labels.labelling import Labelling
from sohmm.filters.labels.registry import Registry
from sohmm.filters.learning import stream
from sohmm.filters.learning.learner import Learner
from sohmm.filters.learning.model import Model, empty_model
from sohmm.filters.learning.review import Review
from sohmm.filters.learning.search import Search
from sohmm.filters.learning.structure import Structure

NO_TRACE = np.zeros((0, 0))
# Bytes of Python objects and small arrays, which a count of the large arrays leaves out.
OVERHEAD = 40_000


class Engine:
    """Runs the filter until it stops, reviews, publishes the labels, and runs it again."""

    def __init__(
        self, settings: Settings, form: Form, model: Model | None = None, spans: Ints | None = None
    ) -> None:
        self.transform = Transform.of(settings, form)
        family, columns = FAMILIES[form.family or "real"], len(self.transform.modelled)
        spans = stream.lag_spans(settings, family, columns) if spans is None else spans
        if model is None:
            owner = np.zeros(0 if settings.textbook else 1, np.int64)
            model = empty_model(family, owner, columns, len(spans) - 1)
        self.settings, self.form, self.registry = settings, form, Registry()
        live = stream.new_live(settings, family, columns, spans, model)
        self.learner = Learner(settings, live, model, len(self.transform.inputs))
        self.judge = Judge(family, columns)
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

    @property
    def is_seasonal(self) -> bool:
        return len(self.live.window.season) > 1 or bool(self.learner.baseline.in_force)

    def reshaped(self, form: Form) -> "Engine":
        """This stream, which has seen only missing values, ready for values of some form."""
        if self.settings.textbook:
            self.form = form
            return self
        if form.dimension == 1 and FAMILIES[form.family or "real"] == self.live.space.family:
            self.form = form  # It was made for just such values.
            self.registry.revision += 1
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
            status["observed"] + values >= min(status["due"], status["scan"])
            or self.clock["size"] + values >= self.clock["capacity"] - 1
            or live.probabilities[-1] > 0.5
            or max(status["excess"], status["lack"]) + run.SHOCK > run.ALARM
            or min(live.allowance.tolist()) < values
        )

    def footprint(self) -> int:
        def size(item: object) -> int:
            return sum(map(size, item)) if isinstance(item, tuple) else getattr(item, "nbytes", 0)

        model, memory = self.learner.model, self.learner.memory
        return OVERHEAD + size(
            (
                self.live,
                self.judge.tracks,
                model.past,
                model.total,
                memory.archive,
                *memory.ladders,
                *self.learner.baseline.cycles,
            )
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
    ) -> list[Event]:
        """Take (n, d) values, fill in their results and return the events."""
        found: list[Event] = []
        first_t, start, is_reviewed = self.t + 1, 0, False
        if not self.registry.labels and len(values) and not self.settings.textbook:
            found.append(self._add_label(0, times[0]))
        while start < len(values):
            self.learner.make_room(len(values) - start)
            stop = self._run(values, times, start, restart, results)
            episodes = self.judge.episodes(
                self.live, self.learner.model, self.registry, results, first_t, stop, is_reviewed
            )
            if episodes or self.status["eventful"]:
                self.status["eventful"], span = 0, slice(start, stop)
                live = events.from_results(
                    self.registry, results[span], times[span], first_t + start, episodes
                )
                found += self.narrated(live, episodes)
            if is_reviewed := bool(self.status["reason"] != run.FINISHED):
                found += self._review(float(times[stop]))
            start = stop
        return found

    def _run(
        self, values: Floats, times: Floats, start: int, restart: bool, results: Records
    ) -> int:
        """Effects are worked out only as far as the next scan, which may change them."""
        live, baseline = self.live, self.learner.baseline
        if not live.window.known.shape[1]:
            return run.run(live, values, times, start, restart, results, NO_TRACE)
        ahead = min(max(int(self.status["scan"] - self.status["observed"]), 64), stream.BLOCK) + 1
        span = slice(start, start + ahead)
        given = baseline.completed(times[span], values[span, len(live.constant) :])
        rows, restart = (
            baseline.beside(values[span], given, live.window.scale),
            restart and not start,
        )
        taken = run.run(live, rows, times[span], 0, restart, results[span], NO_TRACE)
        if taken:
            baseline.latest[:] = given[taken - 1]
        return start + taken

    def _add_label(self, t: int, time: float) -> Event:
        """Label the next state in order of appearance."""
        label = self.registry.issue(t)
        self.registry.labels.append(label)
        self.registry.settle(t)
        self.status["announced"] = self.status["announced"] or label
        self.publish_labels()
        event = self.registry.event("state_born", t, t, time, label)
        event.novel = label > 1 or None
        return self.narrated([event])[0]

    def publish_labels(self) -> None:
        published = self.registry.published()
        self.live.labels[: len(published)] = published
        self.status["count"] = len(self.registry.active)
        self.status["room"] = self.registry.may_issue(self.settings.n_states)

    def narrated(self, found: list[Event], episodes: Sequence[Episode] = ()) -> list[Event]:
        if found:
            narrator = events.Narrator(
                self.live,
                self.model(),
                self.registry,
                self.form,
                self.transform,
                self.learner.baseline.response.reference,
                episodes,
                self.settings.timezone,
            )
            for event in found:
                narrator.complete(event)
        return found

    def tally(self, upto: int) -> None:
        """Count the rows up to this index, for good."""
        tallies.note_seen(self.registry, self.learner, self.tallied)
        tallies.tally(self.registry, self.learner, self.tallied, upto)
        self.tallied = max(self.tallied, upto)

    def _tally_oldest(self, structure: Structure) -> None:
        """Count the rows that leave the window in this review."""
        if rows := self.learner.surplus():
            self.tally(int(self.learner.marks["t"][rows - 1]))
        elif not self._is_settled(structure):
            self.tally(self.tallied)

    def _is_settled(self, structure: Structure) -> bool:
        """Whether every state stays as it was, under an active label of its own."""
        registry = self.registry
        is_whole = not registry.guests and 0 not in self.live.labels.tolist()
        return is_whole and structure.origins == [(k,) for k in range(len(registry.labels))]

    def _search(self) -> Search:
        settings, registry = self.settings, self.registry
        holds, given = registry.holds(settings.n_states), np.array(registry.levels)
        return Search(
            holds,
            registry.labels,
            given,
            self.learner.support,
            settings.min_duration or 1,
            bool(self.transform.inputs),
        )

    def _review(self, time: float) -> list[Event]:
        learner, reason = self.learner, int(self.status["reason"])
        if self.settings.textbook or not (self.status["learning"] or self.status["warming"]):
            self.tally(self.t - 1)
            is_born = reason == run.CANDIDATE and not self.pinned
            found = [self._add_label(self.t, time)] if is_born else []
            learner.skip_rows()
            return found
        if not (review := Review(learner, reason, self._search)).scan():
            return []
        structure = review.run(may_move=not self.pinned)
        self._tally_oldest(structure)
        # A candidate that EM has ruled on is spent, as is one whose units have changed.
        is_spent = review.reason == run.CANDIDATE or (
            reason == run.NOVELTY and self.form.family == "real"
        )
        if self._is_settled(structure) and not review.drifted:
            learner.adopt(structure, is_spent)
            return []
        least = self.settings.least_changes(self.form.columns, self.form.dimension or 1)
        modelled, unit = self.transform.modelled, self.live.window.unit
        min_change = None if least is None else np.array(least)[modelled] / unit
        labelling = Labelling(self.registry, learner, self.t, time, min_change)
        for state, before in review.drifted.items():
            if state not in self.registry.guests:
                event = labelling.tell("state_drifted", self.t, self.registry.labels[state])
                event.before = self._level_before(structure.trial.model, state, before).tolist()
        return self.publish(structure, labelling, is_spent)

    def _level_before(self, model: Model, state: int, level: Floats) -> Floats:
        """That of a state's label, had the state stayed at this level."""
        means, covering = model.means(), Covering(model, self.registry.labels)
        means[state] = level
        return np.asarray(covering.weights[covering.members[:, state].argmax()] @ means)

    def publish(self, structure: Structure, labelling: Labelling, reseed: bool) -> list[Event]:
        """Label the states of a structure and put it in the filter."""
        registry, published = self.registry, self.registry.published().tolist()
        unchanged = [(state,) for state in range(len(registry.labels))]
        labelling.carry(structure)
        if not self.pinned:
            path = structure.trial.path
            labelling.place(structure)
            labelling.revive(structure.trial.model, int(path[-1]))
            labelling.retire(registry.labels[path[-1]])
            if (surplus := labelling.surplus(path)).any():
                structure = self.learner.without(structure, surplus)
                registry.drop(surplus)
        self.learner.adopt(structure, reseed or structure.origins != unchanged)
        self.publish_labels()
        # A retired state that comes back calls a review as soon as a candidate would.
        self.live.allowance[self.live.labels == 0] = run.LEAST_SUPPORT - 1.5
        is_same = structure.origins == unchanged and registry.published().tolist() == published
        if labelling.events or not is_same:
            registry.settle(self.t)
        return self.narrated(labelling.events)

    def set_learning(self, learning: bool) -> None:
        if learning != bool(self.status["learning"]):
            self.tally(self.t)
            self.learner.close_window()
            self.status["learning"] = learning
            if learning and not self.status["warming"]:  # A candidate's rows are gone.
                chances = self.live.probabilities[:-1] + 1e-12
                stream.reseed(
                    self.live, chances / chances.sum(), max(int(self.status["leader_run"]), 1)
                )
            self.registry.revision += 1
