"""One stream's filter, learner and registry, run in step with each other."""

from collections.abc import Sequence

import numpy as np

from sohmm.filters.anomalies.judge import Episode, Judge
from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.emissions.layout import FAMILIES
from sohmm.filters.engine import tallies
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.results import Event
from sohmm.filters.forms.settings import Settings
from sohmm.filters.forms.transform import Transform
from sohmm.filters.inference import run
from sohmm.filters.inference.alarms import ALARM, SHOCK
from sohmm.filters.inference.layout import Live, records_of
from sohmm.filters.inference.records import CANDIDATE, FINISHED, NOVELTY
from sohmm.filters.labels import events
from sohmm.filters.labels.covering import Covering
from sohmm.filters.labels.labelling import Labelling
from sohmm.filters.labels.registry import Registry
from sohmm.filters.learning import doubt, stream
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
        self.settings, self.form, self.registry = settings, form, Registry()
        self.transform = Transform.of(settings, form)
        family, columns = FAMILIES[form.family or "real"], len(self.transform.modelled)
        live, model = self._start(family, columns, model, spans)
        self.learner = Learner(settings, live, model, len(self.transform.inputs))
        self.judge = Judge(family, columns)
        self.pinned = False
        """While set, no label is issued, merged or retired."""
        self.tallied = -1
        """The last index whose label the registry has counted."""
        self.clock = self.live.window.clock

    def _start(
        self, family: int, columns: int, model: Model | None, spans: Ints | None
    ) -> tuple[Live, Model]:
        settings = self.settings
        spans = stream.lag_spans(settings, family, columns) if spans is None else spans
        model = model or empty_model(family, np.zeros(1, np.int64), columns, len(spans) - 1)
        return stream.new_live(settings, stream.adaptive_rules(settings), spans, model), model

    @property
    def live(self) -> Live:
        return self.learner.live

    @property
    def t(self) -> int:
        return self.clock.t

    @property
    def is_seasonal(self) -> bool:
        return len(self.live.window.season) > 1 or bool(self.learner.baseline.in_force)

    def reshaped(self, form: Form) -> "Engine":
        """This stream, which has seen only missing values, ready for values of some form."""
        if form.dimension == 1 and FAMILIES[form.family or "real"] == self.live.space.family:
            self.form = form  # It was made for just such values.
            self.registry.revision += 1
            return self
        engine = Engine(self.settings, form)
        for new, old in zip(records_of(engine.live), records_of(self.live), strict=True):
            new.as_array()[:] = old.as_array()
        engine.clock.as_array()[:] = self.clock.as_array()
        engine.registry, engine.pinned = self.registry, self.pinned
        engine.registry.revision += 1
        engine.publish_labels()
        return engine

    def review_is_near(self, values: int) -> bool:
        live = self.live
        if not (live.plan.learning or live.plan.warming):
            return False
        return bool(
            live.progress.observed + values >= min(live.plan.due, live.plan.scan)
            or self.clock.size + values >= self.clock.capacity - 1
            or live.probabilities[-1] > 0.5
            or max(live.alarms.excess, live.alarms.lack) + SHOCK > ALARM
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
        return self.learner.model

    def count_posterior(self) -> dict[int, float]:
        schedule, published = self.learner.schedule, self.live.published
        count, room = published.count, published.room
        if not count:
            return {0: 1.0}
        candidate = min(float(self.live.probabilities[-1]), 1.0) * room
        more = 1 - (1 - schedule.more) * (1 - schedule.onset_chance)
        return doubt.posterior(count, more * room, schedule.fewer, candidate)

    def advance(
        self,
        values: Floats,
        times: Floats,
        restart: bool,
        results: Records,
    ) -> list[Event]:
        """Take (n, d) values, fill in their results and return the events."""
        found = self._first_events(times[0]) if len(values) and not self.registry.labels else []
        first_t, start, is_reviewed = self.t + 1, 0, False
        learner, progress, published = self.learner, self.live.progress, self.live.published
        while start < len(values):
            learner.make_room(len(values) - start)
            stop = self._run(values, times, start, restart, results)
            episodes = self.judge.episodes(
                learner.live, learner.model, self.registry, results, first_t, stop, is_reviewed
            )
            if episodes or published.eventful:
                published.eventful, span = 0, slice(start, stop)
                live = events.from_results(
                    self.registry, results[span], times[span], first_t + start, episodes
                )
                found += self.narrated(live, episodes)
            if is_reviewed := progress.reason != FINISHED:
                found += self._review(times.item(stop))
            start = stop
        return found

    def _first_events(self, time: float) -> list[Event]:
        return [self._add_label(0, time)]

    def _run(
        self, values: Floats, times: Floats, start: int, restart: bool, results: Records
    ) -> int:
        """Effects are worked out only as far as the next scan, which may change them."""
        live, baseline = self.live, self.learner.baseline
        if not live.window.known.shape[1]:
            return run.run(live, values, times, start, restart, results, NO_TRACE)
        ahead = min(max(live.plan.scan - live.progress.observed, 64), stream.BLOCK) + 1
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
        self.live.published.announced = self.live.published.announced or label
        self.publish_labels()
        event = self.registry.event("state_born", t, t, time, label)
        event.novel = label > 1 or None
        return self.narrated([event])[0]

    def publish_labels(self) -> None:
        published = self.registry.published()
        self.live.labels[: len(published)] = published
        self.live.published.count = len(self.registry.active)
        self.live.published.room = self.registry.may_issue(self.settings.n_states)

    def narrated(self, found: list[Event], episodes: Sequence[Episode] = ()) -> list[Event]:
        if found:
            narrator = events.Narrator(
                self.live,
                self.learner.model,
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
        learner, reason = self.learner, self.live.progress.reason
        if not (learner.live.plan.learning or learner.live.plan.warming):
            self.tally(self.t - 1)
            learner.skip_rows()
            return []
        if not (review := Review(learner, reason, self._search)).scan():
            return []
        structure = review.run(may_move=not self.pinned)
        is_settled = self._is_settled(structure)
        if rows := learner.surplus():  # They leave the window in this review.
            self.tally(int(learner.marks["t"][rows - 1]))
        elif not is_settled:
            self.tally(self.tallied)
        # A candidate that EM has ruled on is spent, as is one whose units have changed.
        is_spent = review.reason == CANDIDATE or (reason == NOVELTY and self.form.family == "real")
        if is_settled and not review.drifted:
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
        means, covering = model.figures.means.copy(), Covering(model, self.registry.labels)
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
        if learning != bool(self.live.plan.learning):
            self.tally(self.t)
            self.learner.close_window()
            self.live.plan.learning = learning
            if learning and not self.live.plan.warming:  # A candidate's rows are gone.
                chances = self.live.probabilities[:-1] + 1e-12
                stream.reseed(
                    self.live, chances / chances.sum(), max(self.live.published.leader_run, 1)
                )
            self.registry.revision += 1
