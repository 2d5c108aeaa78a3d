"""A review: refit the window, perhaps search, refresh the filter and fold the oldest rows away."""

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Records
from sohmm.filters.baseline.terms import Baseline
from sohmm.filters.dynamics.pooling import pool_rates
from sohmm.filters.dynamics.semi_markov import estimate_hazards
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS, REAL
from sohmm.filters.forms.settings import Settings
from sohmm.filters.inference.ladder import WIDEST
from sohmm.filters.inference.layout import Live
from sohmm.filters.inference.records import CANDIDATE, NOVELTY
from sohmm.filters.inference.window import drop_oldest, grown, keep_rows, readjust
from sohmm.filters.learning import stream
from sohmm.filters.learning.explaining import Explainer
from sohmm.filters.learning.gauge import backdate_other, choose_unit, empty_gauge, measure
from sohmm.filters.learning.inliers import inliers
from sohmm.filters.learning.layout import Block
from sohmm.filters.learning.memory import Memory
from sohmm.filters.learning.model import Model, copied, discount
from sohmm.filters.learning.reference import References
from sohmm.filters.learning.samples import Rows
from sohmm.filters.learning.schedule import Schedule
from sohmm.filters.learning.season import Seasons
from sohmm.filters.learning.stays import Stays
from sohmm.filters.learning.structure import Structure
from sohmm.filters.learning.trial import Part, Trial, make_block, sub_block
from sohmm.filters.learning.trust import PLAIN
from sohmm.filters.limits import MAX_SYMBOLS

# A state's evidence is capped at this many of its own observations, so that it can still move.
MOST_EVIDENCE = 16384
# EM looks again once a state has gained this share of its evidence; with more than a few
# states, much more, as each look costs more and there are more to ask for one.
GROWTH, LEAST_GROWTH, FEW_STATES = 0.3, 5.5, 8
# States that are plain noise need few rows revisited once they have stood for this many values.
SETTLED, FEWEST_ROWS = 12_000, 512
# Many of them can afford no more rows than make this product, down to one block of the ladder.
MOST_CELLS = 8 * stream.WINDOW


class Learner:
    """Owns the model, and the filter's arrays, whose shapes follow it."""

    def __init__(self, settings: Settings, live: Live, model: Model, inputs: int) -> None:
        columns = len(live.constant)
        if inputs:
            live = live._replace(window=live.window._replace(known=np.zeros((1, columns + inputs))))
        self.settings, self.live, self.model = settings, live, model
        self.baseline = Baseline.empty(settings, columns, inputs)
        if live.space.family == CATEGORICAL:
            self.baseline.cycles = []
        self.schedule, self.gauge = Schedule(), empty_gauge(len(live.constant))
        self.past_stays = np.zeros((2, *live.hazards.shape))
        self.memory = Memory(live.window)

    @property
    def marks(self) -> Records:
        """Of the rows that EM sees."""
        return self.live.window.marks[self.schedule.lead : self.live.window.clock.size]

    @property
    def support(self) -> int:
        """Rows that a new state needs."""
        return max(
            self.schedule.support(self.live.progress.observed), self.settings.min_duration or 0
        )

    def surplus(self) -> int:
        """Rows that leave the window in this review. The fewer stay, the less often it fills."""
        if (rows := self.live.window.clock.size - self.schedule.lead) <= WIDEST:
            return 0
        kept = stream.window_length(self.settings)
        if kept == stream.WINDOW and len(self.live.window.season) == 1:
            is_quiet = self.live.progress.observed - self.schedule.changed > SETTLED
            white = int(np.count_nonzero(self.model.figures.is_white))
            kept = FEWEST_ROWS if is_quiet and white == self.model.states else kept
            kept = min(kept, max(MOST_CELLS // max(white, 1) // WIDEST, 1) * WIDEST)
        # Whole blocks of every rung, so that the ladder need only be shifted.
        return (rows - kept) // WIDEST * WIDEST * (rows > kept)

    def block(self) -> Block:
        decay = 0.5 ** (1 / self.settings.half_life) if self.settings.half_life else 1.0
        return make_block(self.live.window, self.schedule.lead, self.live.space, decay)

    def rows(self) -> Rows:
        return self.memory.rows(self.live.window, self.live.space, self.schedule.lead)

    def references(self, structure: Structure) -> References:
        recent = self.live.window.adjusted[self.schedule.lead :][: len(structure.trial.path)]
        values = np.concatenate([self.memory.archive.adjusted, recent])
        return References(values, np.concatenate(structure.rows.paths), self.live.space)

    def make_room(self, rows: int) -> None:
        """The window starts small, as most streams are young."""
        if (window := grown(self.live.window, rows)) is not self.live.window:
            self.live = self.live._replace(window=window)

    def set_season(self, profile: Floats) -> None:
        """Take another profile out of the window's values."""
        if profile is not self.live.window.season:
            self.live = self.live._replace(window=self.live.window._replace(season=profile))
            readjust(self.live.window)

    def refit(self, reason: int, proposed: int) -> Trial:
        """One step of EM, or a fresh start if the values' scale has only now come to light.

        A candidate's rows begin at `proposed`.
        """
        is_rescaled = reason == NOVELTY and self.live.space.family == REAL
        is_young = self.live.progress.observed <= 2 * stream.WARM_UP and self.model.states == 1
        if self.live.plan.warming or (is_rescaled and is_young):
            self.live.plan.warming = 0
            self.measure()
            block = self.block()
            return Trial(block, self.model).draft([Part(inliers(block))]).expect()
        if is_rescaled:
            trial = Trial(self.block(), self.model).expect(self.rows().ladders[1])
            self.measure()
            return self._redrawn(trial.draft(trial.parts, self.block()), trial)
        self.measure()
        rows = self.rows()
        trial = Trial(self.block(), self.model).expect(rows.ladders[1])
        # Among many states one is always near enough to stretch over them, and then hide them.
        if reason == CANDIDATE and self.model.states > FEW_STATES:
            latest = np.arange(len(trial.path)) >= proposed
            if Structure.of(trial, rows).distances(latest).min() > PLAIN:
                trial.withhold(proposed)
        return trial.maximise()

    def _redrawn(self, trial: Trial, like: Trial) -> Trial:
        """A pass of EM for the same states on values that were adjusted anew."""
        trial.model.partings = like.model.partings
        return trial.expect(self.rows().ladders[1]).maximise()

    def with_season(self, trial: Trial) -> Trial:
        window, family = self.live.window, self.live.space.family
        if family == CATEGORICAL or self.settings.dynamics == "continuous":
            return trial
        self.centre_counts()
        seasons = Seasons(self.settings.counted_period, self.set_season, self.block, window.scale)
        other = seasons.review(trial, self.marks, window.season)
        if other is trial or not len(trial.model.partings.table):
            return trial if other is trial else self._redrawn(other, trial)
        # The profile has moved the features that tell the states apart, and densities cannot.
        rows = self.rows()
        rows = rows._replace(paths=(rows.paths[0], trial.path))
        return Structure.parted(trial.draft(trial.parts, self.block()), rows).trial

    def centre_counts(self) -> None:
        """Effects on counts multiply, and are measured at the mean when the first one is found."""
        window = self.live.window
        if self.live.space.family == COUNTS and not (window.known.any() or window.season.any()):
            mean = window.adjusted[: window.clock.size].mean(axis=0)
            window.scale[:, 1] = 2.0 ** -np.round(np.log2(mean + 0.01))

    def explainer(self) -> Explainer:
        live, lead = self.live, self.schedule.lead
        return Explainer(
            self.baseline, live.window, self.memory, lead, self.model, live.space, self.settings
        )

    def set_effects(self, effects: Floats) -> None:
        """Of the baseline on the archive's rows and then the window's."""
        window, archived = self.live.window, self.memory.archive.known
        if not window.known.shape[1]:
            window = window._replace(known=np.zeros_like(window.values))
            archived = np.zeros_like(self.memory.archive.values)
            self.live, self.baseline.latest[0] = (
                self.live._replace(window=window),
                window.clock.time,
            )
        rows, columns = len(archived), effects.shape[1]
        archived[:, :columns], window.known[: len(effects) - rows, :columns] = (
            effects[:rows],
            effects[rows:],
        )
        readjust(window)
        self.memory.revise(archived)

    def measure(self) -> None:
        """Learn the alphabet's size, or the units and resolution of real values."""
        live, window = self.live, self.live.window
        values = window.values[: window.clock.size]
        if live.space.family == CATEGORICAL and len(values) > self.schedule.lead:
            symbols = max(live.space.symbols, int(values[self.schedule.lead :].max()) + 1)
            self.live = live._replace(space=live.space._replace(symbols=symbols))
            if live.space.symbols < symbols == MAX_SYMBOLS:
                backdate_other(values[:, 0])
                readjust(window)
                self.memory.forget_window()
        if live.space.family != REAL:
            return
        if True in live.constant.tolist():
            for j in np.flatnonzero(live.constant & ~self.model.total.level.mean.any(axis=0)):
                window.unit[j] = choose_unit(values[:, j])
            before = window.adjusted[0].tobytes()
            readjust(window)  # A column that has come late gives its first value to the gaps.
            if window.adjusted[0].tobytes() != before:
                self.memory.forget_window()
        measure(self.gauge, window, self.schedule.measured - 1, live.space, live.constant)
        self.schedule.measured = window.clock.t + 1

    def refuse(self, state: int) -> None:
        """Drop the candidate for the state that it left, and make the next need more."""
        self.schedule.note_refusal()
        self._set_birth()
        self._put_in(state, 1)

    def _set_birth(self) -> None:
        observed = self.live.progress.observed
        self.live.plan.birth = self.schedule.birth_chance(observed, self.model.mixture.weight[-1])

    def _put_in(self, state: int, age: int) -> None:
        stream.reseed(self.live, np.where(np.arange(self.model.states) == state, 1.0, 0.0), age)

    def return_to(self, state: int, row: int) -> None:
        """The rows from this one on are a known state's, which the filter has yet to see."""
        marks, live = self.marks, self.live
        marks["state"][row:], length = state, len(marks) - row
        self._put_in(state, length)
        live.plan.turned = live.progress.observed - length
        if (label := self.live.labels[state]) and label != live.published.leader:
            stream.lead(self.live, label, marks[row:])

    def without(self, structure: Structure, dropped: Flags) -> Structure:
        """Some states go, with their evidence and their rows. At least one row must stay."""
        trial, index = structure.trial, np.flatnonzero(~dropped[structure.trial.path])
        if len(index) < len(self.marks):
            keep_rows(self.live.window, self.schedule.lead, index)
            self.memory.forget_window()
        kept = np.flatnonzero(~dropped).tolist()
        parts = [Part(trial.parts[state].shares[:, index], (state,)) for state in kept]
        new, places = (
            trial.draft(parts, self.block(), index),
            np.append(np.cumsum(~dropped) - 1, -1),
        )
        places[:-1][dropped] = -1
        rows = self.rows()._replace(
            paths=(places[structure.rows.paths[0]], places[trial.path[index]])
        )
        return Structure.parted(new, rows, [structure.origins[state] for state in kept])

    def adopt(self, structure: Structure, reseed: bool) -> None:
        """Put the model in the filter, whose particles go on unless `reseed` is set."""
        trial, observed, stays = structure.trial, self.live.progress.observed, None
        surplus = self.surplus()
        self.model = model = trial.model
        model.partings = structure.partings
        marked = self.live.window.marks["state"]
        marked[: self.schedule.lead] = 0  # Theirs may be gone.
        marked[self.schedule.lead :][: len(trial.path)] = trial.path
        self.memory.assign(structure.rows.paths[0])
        if model.states > 1:
            pool_rates(model.total.moves, model.rates)
        chances = self.live.probabilities
        self.live = live = stream.with_model(self.live, model)
        before, self.past_stays = self.past_stays, np.zeros((2, *live.hazards.shape))
        if live.hazards.shape[1]:
            for state, origin in enumerate(structure.origins):
                self.past_stays[:, state] = before[:, list(origin)].sum(axis=1)
            seed = self.settings.seed + observed
            stays = Stays.draw(trial, self.marks, self.schedule.first_age, seed)
            live.hazards[:] = estimate_hazards(self.past_stays + stays.counts(), model.rates)
        if reseed:
            stream.reseed(live, trial.smoothed[:, -1].copy(), int(stays.age[-1]) if stays else 1)
        elif live.probabilities is not chances:
            live.probabilities[:] = chances
        crowding = max(model.states / FEW_STATES, 1.0) ** 1.5
        growth = GROWTH * max(self.schedule.slowness, crowding)
        live.allowance[:] = np.maximum(growth * model.figures.sizes, LEAST_GROWTH * crowding)
        self._set_birth()
        self.live.plan.tick = trial.block.timeline.tick
        if surplus > 0:
            self._remember(surplus)
            self._fold(trial, stays, surplus)

    def _remember(self, rows: int) -> None:
        """The window's oldest rows are about to leave it."""
        self.baseline.cycles = self.explainer().cycles_with(rows)
        self.memory.take_oldest(self.live.window, self.schedule.lead, rows)

    def _fold(self, trial: Trial, stays: Stays | None, rows: int) -> None:
        """Add the oldest rows to the past. Each state forgets only as it is itself observed."""
        model, owner = self.model, self.model.mixture.owner
        scratch = Model(
            model.family,
            copied(model.mixture),
            model.rates.copy(),
            model.past,
            copied(model.past),
            model.partings,
        )
        old = Trial(sub_block(trial.block, np.arange(rows)), scratch)
        for name in ("share", "distance", "smoothed"):
            getattr(old.fit.posterior, name)[:] = getattr(trial.fit.posterior, name)[:, :rows]
        part = old.smoothed.sum(axis=1) / (trial.smoothed.sum(axis=1) + 1e-9)
        old.fit.moves[:] = trial.fit.moves * part[:, None]
        model.past = old.maximise().model.total
        sizes = model.by_state(model.past.level.count)
        keep = np.where(sizes < 0.5, 0.0, MOST_EVIDENCE / np.maximum(sizes, MOST_EVIDENCE))
        discount(model.past, owner, keep)
        if stays:
            self.past_stays += stays.counts(rows + 1)
            self.schedule.first_age = int(stays.age[rows])
        self._drop_rows(self.schedule.lead + rows)

    def _drop_rows(self, rows: int) -> None:
        self.schedule.lead = min(rows, WIDEST)
        drop_oldest(self.live.window, rows - self.schedule.lead)

    def skip_rows(self) -> None:
        """Let the window's rows go unlearned, keeping those that lags and blocks reach."""
        self._drop_rows(self.live.window.clock.size)
        self.memory.forget_window()

    def close_window(self) -> None:
        """On freezing or thawing: what was learned becomes the past, and nothing else does."""
        if not self.live.plan.warming:
            if self.live.plan.learning and len(self.marks) and self.model.states:
                self._remember(len(self.marks))
            self.model.past = copied(self.model.total)
            self.skip_rows()
