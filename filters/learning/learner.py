"""A review: refit the window, perhaps search, refresh the filter and fold the oldest rows away."""

import numpy as np

from sohmm.filters import stream
from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.dynamics.pooling import pool_rates
from sohmm.filters.dynamics.semi_markov import estimate_hazards
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.learning.em import FROM_PARAMETERS, FROM_SHARES
from sohmm.filters.learning.gauge import backdate_other, choose_unit, empty_gauge, measure
from sohmm.filters.learning.judge import Judge
from sohmm.filters.learning.layout import Block
from sohmm.filters.learning.schedule import Schedule
from sohmm.filters.learning.search import Search
from sohmm.filters.learning.season import Seasons
from sohmm.filters.learning.stays import Stays
from sohmm.filters.learning.trial import Part, Trial, make_block, sub_block
from sohmm.filters.limits import MAX_SYMBOLS
from sohmm.filters.model import Model, copied, discount
from sohmm.filters.particles import run
from sohmm.filters.particles.layout import Live, Records
from sohmm.filters.settings import Settings
from sohmm.filters.window import drop_oldest, readjust

# Values before the first model. Fewer cannot tell a first outlier from the rest.
WARM_UP = 4
# In the warm-up, a value this many median deviations out is an outlier.
WARM_UP_REACH = 10.0
# A state's evidence is capped at this many of its own observations, so that it can still move.
MEMORY = 16384
# A state with this many rows in the window is judged by those alone.
WELL_SEEN = 100
# EM looks again once a state has gained this share of its evidence; with more than a few
# states, proportionally more, as each look costs more and there are more to ask for one.
GROWTH, FEW_STATES = 0.3, 8
# Surprise that led nowhere is looked at again this many values later. The first look had few rows
# to go on, and autoregression may adapt before a second alarm.
SECOND_LOOK = 12
# A search divides or merges only states that gained this share of their rows since the last.
SUSPECT_SHARE = 0.08


class Learner:
    """Owns the model, and the filter's arrays, whose shapes follow it."""

    def __init__(self, settings: Settings, live: Live, model: Model) -> None:
        self.settings, self.live, self.model = settings, live, model
        self.schedule, self.gauge = Schedule(), empty_gauge(len(live.constant))
        self.past_stays = np.zeros((2, *live.hazards.shape))
        self.status = live.status[0]
        self.status["warming"] = not settings.textbook
        self.status["due"] = 2**59 if settings.textbook else WARM_UP

    @property
    def marks(self) -> Records:
        """Of the rows that EM sees."""
        return self.live.window.marks[self.schedule.lead : self.live.window.clock["size"][0]]

    @property
    def judge(self) -> Judge:
        observed, settings = int(self.status["observed"]), self.settings
        return Judge(observed, settings.min_duration, settings.half_life is not None)

    def block(self) -> Block:
        decay = 0.5 ** (1 / self.settings.half_life) if self.settings.half_life else 1.0
        return make_block(self.live.window, self.schedule.lead, self.live.space, decay)

    def set_season(self, profile: Floats) -> None:
        """Take another profile out of the window's values."""
        if profile is not self.live.window.season:
            self.live = self.live._replace(window=self.live.window._replace(season=profile))
            readjust(self.live.window)

    def refit(self, reason: int) -> Trial:
        """One step of EM, or a fresh start if the values' scale has only now come to light."""
        is_rescaled = reason == run.NOVELTY and self.live.space.family == REAL
        is_young = self.status["observed"] <= 2 * WARM_UP and self.model.states == 1
        if self.status["warming"] or (is_rescaled and is_young):
            self.status["warming"] = 0
            self._measure()
            block = self.block()
            return Trial(block, self.model).redraft([Part(_inliers(block))], 1)
        if is_rescaled:
            trial = Trial(self.block(), self.model).improve(FROM_PARAMETERS, 1)
            self._measure()
            return trial.redraft(trial.parts, 2, self.block())
        self._measure()
        return Trial(self.block(), self.model).improve(FROM_PARAMETERS, 2)

    def _measure(self) -> None:
        """Learn the alphabet's size, or the units and resolution of real values."""
        live, window = self.live, self.live.window
        values = window.values[: window.clock["size"][0]]
        if live.space.family == CATEGORICAL:
            symbols = max(live.space.symbols, int(values[self.schedule.lead :].max()) + 1)
            self.live = live._replace(space=live.space._replace(symbols=symbols))
            if live.space.symbols < symbols == MAX_SYMBOLS:
                backdate_other(values[:, 0])
                readjust(window)
        if live.space.family != REAL:
            return
        if live.constant.any():
            for j in np.flatnonzero(live.constant & ~self.model.total.level.mean.any(axis=0)):
                window.unit[j] = choose_unit(values[:, j])
            readjust(window)
        measure(self.gauge, window, self.schedule.measured - 1)
        self.schedule.measured = int(window.clock["t"][0]) + 1
        live.constant[:], live.space.floor[:] = self.gauge.changes == 0, self.gauge.floor()

    def wants_search(self, reason: int) -> bool:
        is_due = self.status["observed"] >= self.schedule.next_search
        return bool(
            reason >= run.UNEASE or (is_due and self.live.probabilities[-1] <= run.CONFIDENT)
        )

    def restructure(self, trial: Trial, reason: int, protected: Flags) -> tuple[Trial, Trial]:
        """Return where the search started and the best that it found, which may be the same.

        States that the window shows well drop their past for it, so that they and their rivals
        are judged on the same evidence.
        """
        model, observed = trial.model.copy(), int(self.status["observed"])
        older = model.by_state(model.past.level.count)
        kept = (trial.occupancy < np.minimum(older, WELL_SEEN)) | protected
        discount(model.past, model.mixture.owner, kept.astype(float))
        best = start = Trial(trial.block, model)
        start.fit.dormant[:] = kept & (trial.occupancy < 0.01)
        start.improve(FROM_PARAMETERS, 5)
        suspects = np.zeros(model.states, bool)
        if observed >= self.schedule.next_search:
            if self.live.space.family == REAL and self.settings.dynamics != "continuous":
                seasons = Seasons(self.judge, self.settings.period, self.set_season, self.block)
                best = seasons.review(start, self.marks["slot"], self.live.window.season)
            recent = best.smoothed[:, -max(observed - self.schedule.searched, 1) :].sum(axis=1)
            suspects = recent > SUSPECT_SHARE * best.occupancy
        search = Search(self.judge, self.settings.max_states)
        return start, search.run(best, suspects, self._onset(reason))

    def _onset(self, reason: int) -> int | None:
        """The row where the candidate, or the run of odd values, that called this review began."""
        status = self.status
        if reason == run.CANDIDATE:
            particles = stream.particles_of(self.live)
            best = particles[(particles["weight"] * particles["owned"]).argmax()]
            slots = self.marks["slot"]
            return max(len(slots) - int((slots[-best["age"] :] > slots[-1] - best["age"]).sum()), 0)
        if reason == run.UNEASE:
            since = status["excess_since" if status["excess"] > status["lack"] else "lack_since"]
            return max(len(self.marks) - int(status["observed"] - since), 1)
        return None

    def plan(self, reason: int, changed: bool) -> None:
        """Take note of a search, and of whether it changed the labels."""
        status, observed = self.status, int(self.status["observed"])
        is_first_alarm = reason == run.UNEASE and not self.schedule.calm_gap
        self.schedule.record_search(observed, reason, changed)
        status["due"] = self.schedule.next_search
        if is_first_alarm and not changed and status["excess"] > status["lack"]:
            status["excess"] = run.UNEASY + run.ORDINARY * (SECOND_LOOK + 1)
            status["calm_until"] = observed + SECOND_LOOK
        elif reason == run.UNEASE or changed:
            status["excess"] = status["lack"] = 0
            status["excess_since"] = status["lack_since"] = observed
            status["calm_until"] = observed + self.schedule.calm_gap

    def adopt(self, trial: Trial, reseed: bool) -> None:
        """Put the trial's model in the filter, whose particles go on unless `reseed` is set."""
        observed, stays = int(self.status["observed"]), None
        self.model = model = trial.model
        pool_rates(model.total.moves, model.rates)
        self.live = live = stream.with_model(self.live, model)
        if live.hazards.shape[1]:
            seed = self.settings.seed + observed
            stays = Stays.draw(trial, self.marks, self.schedule.first_age, seed)
            live.hazards[:] = estimate_hazards(self.past_stays + stays.counts(), model.rates)
        if reseed:
            stream.reseed(live, trial.smoothed[:, -1].copy(), int(stays.age[-1]) if stays else 1)
        growth = GROWTH * max(1.0, model.states / FEW_STATES)
        live.allowance[:] = np.maximum(growth * model.by_state(model.total.level.count), 1.5)
        self.status["birth"] = self.schedule.birth_chance(observed, model.mixture.weight[-1])
        self.status["tick"] = trial.block.timeline.tick
        length = stream.window_length(self.settings)
        if (surplus := len(self.marks) - length) >= min(stream.BLOCK, length) // 4:
            self._fold(trial, stays, surplus)

    def _fold(self, trial: Trial, stays: Stays | None, rows: int) -> None:
        """Add the oldest rows to the past. Each state forgets only as it is itself observed."""
        model, owner = self.model, self.model.mixture.owner
        scratch = Model(copied(model.mixture), model.rates.copy(), model.past, copied(model.past))
        old = Trial(sub_block(trial.block, np.arange(rows)), scratch)
        for name in ("share", "distance", "smoothed"):
            getattr(old.fit.posterior, name)[:] = getattr(trial.fit.posterior, name)[:, :rows]
        part = old.smoothed.sum(axis=1) / (trial.smoothed.sum(axis=1) + 1e-9)
        old.fit.moves[:] = trial.fit.moves * part[:, None]
        model.past = old.improve(FROM_SHARES, 1).model.total
        sizes = model.by_state(model.past.level.count)
        discount(model.past, owner, np.where(sizes < 0.5, 0.0, MEMORY / np.maximum(sizes, MEMORY)))
        if stays:
            self.past_stays += stays.counts(rows + 1)
            self.schedule.first_age = int(stays.age[rows])
        self._drop_rows(self.schedule.lead + rows)

    def _drop_rows(self, rows: int) -> None:
        self.schedule.lead = min(rows, stream.SPANS[-1])
        drop_oldest(self.live.window, rows - self.schedule.lead)

    def skip_rows(self) -> None:
        """Let the window's rows go unlearned, keeping those that lags reach."""
        self._drop_rows(int(self.live.window.clock["size"][0]))

    def close_window(self) -> None:
        """On freezing or thawing: what was learned becomes the past, and nothing else does."""
        if not self.status["warming"]:
            self.model.past = copied(self.model.total)
            self.skip_rows()

    def carry_stays(self, old: Flags, new: Flags) -> None:
        """Keep the folded stays of the states that a change of structure left alone."""
        stays = np.zeros((2, len(new), self.past_stays.shape[2]))
        stays[:, new] = self.past_stays[:, old]
        self.past_stays = stays


def _inliers(block: Block) -> Floats:
    """A (1, T) share that leaves out rows which are far from the median in many columns."""
    values = np.sort(block.rows.values[: len(block.space.floor)], axis=1)
    middle = slice((values.shape[1] - 1) // 2, (values.shape[1] + 1) // 2)
    apart = np.abs(block.rows.values[: len(values)] - values[:, middle])
    reach = WARM_UP_REACH * np.sort(apart, axis=1)[:, values.shape[1] // 2, None]
    inside = ((apart <= reach) | (reach == 0)).mean(axis=0, keepdims=True) > 0.7
    return np.where(inside | (inside.sum() < 2) | (block.space.family != REAL), 1.0, 0.0)
