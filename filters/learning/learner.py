"""A review: refit the window, perhaps search, fold the oldest rows away and refresh the filter."""

import math
from dataclasses import dataclass

import numpy as np

from sohmm.filters import stream
from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics.semi_markov import estimate_hazards
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.learning import season
from sohmm.filters.learning.em import FROM_PARAMETERS, FROM_SHARES, Block
from sohmm.filters.learning.gauge import choose_unit, empty_gauge, measure
from sohmm.filters.learning.search import Search
from sohmm.filters.learning.judge import Judge
from sohmm.filters.learning.stays import Stays
from sohmm.filters.learning.trial import Part, Trial, make_block, sub_block
from sohmm.filters.model import Model, copied, discount
from sohmm.filters.particles import run
from sohmm.filters.particles.layout import Live
from sohmm.filters.settings import Settings
from sohmm.filters.window import drop_oldest, readjust

WARM_UP = 4
MEMORY = 16384
WELL_SEEN = 100
GROWTH = 0.25
SEARCH_GROWTH = 0.15
LONGEST_SEARCH_GAP = 32768
SEASON_GAIN = 5.0
SUSPECT = 0.06
DOUBT = 3.0
SEASON_ROW = 0.02
CALM = 512
UNEASE_SPLIT = 0


@dataclass
class Schedule:
    lead: int = 0
    next_search: int = 0
    search_gap: int = 0
    calm_gap: int = 0
    first_age: int = 1
    searched: int = 0
    doubt: int = 0
    measured: int = 0
    min_duration: int = 1


class Learner:
    def __init__(self, settings: Settings, live: Live, model: Model) -> None:
        self.settings, self.live, self.model = settings, live, model
        self.schedule = Schedule()
        columns = len(live.space.floor)
        self.gauge = empty_gauge(columns)
        self.past_stays = np.zeros((2, *live.hazards.shape))
        self._earlier_season = live.window.season
        live.status["warming"] = not settings.textbook
        live.status["due"] = 2**59 if settings.textbook else WARM_UP

    def block(self) -> Block:
        half_life = self.settings.half_life
        decay = 0.5 ** (1 / half_life) if half_life else 1.0
        return make_block(self.live.window, self.schedule.lead, self.live.space, decay)

    @property
    def marks(self) -> np.ndarray:
        return self.live.window.marks[self.schedule.lead : self.live.window.clock["size"][0]]

    def refit(self, reason: int) -> Trial:
        status = self.live.status[0]
        if status["warming"] or (
            status["observed"] <= 2 * WARM_UP and self.model.states == 1 and reason == run.NOVELTY
        ):
            status["warming"] = 0
            self._measure()
            block = self.block()
            trial = Trial(block, self.model)
            return trial.redraft([Part(self._inliers(block))], 1)
        if reason == run.NOVELTY and self.live.space.family == REAL:
            trial = Trial(self.block(), self.model).improve(FROM_PARAMETERS, 1)
            self._measure()
            return trial.redraft(trial.parts, 2, self.block())
        self._measure()
        return Trial(self.block(), self.model).improve(FROM_PARAMETERS, 2)

    def _inliers(self, block: Block) -> Floats:
        values = block.rows.values[: len(block.space.floor)]
        if block.space.family != REAL:
            return np.ones((1, values.shape[1]))
        apart = np.abs(values - np.median(values, axis=1, keepdims=True))
        reach = 10 * np.median(apart, axis=1, keepdims=True)
        inside = ((apart <= reach) | (reach == 0)).mean(axis=0, keepdims=True) > 0.7
        return 1.0 * inside if inside.sum() > 1 else np.ones(inside.shape)

    def _measure(self) -> None:
        """Learn the units and resolution of the values."""
        live, window = self.live, self.live.window
        values = window.values[: window.clock["size"][0]]
        if live.space.family == CATEGORICAL:
            self.live = live._replace(
                space=live.space._replace(symbols=max(live.space.symbols, int(values.max()) + 1))
            )
        if live.space.family != REAL:
            return
        if live.constant.any():
            for j in np.flatnonzero(live.constant & ~self.model.total.level.mean.any(axis=0)):
                window.unit[j] = choose_unit(values[:, j])
            readjust(window)
        measure(self.gauge, window, self.schedule.measured - 1)
        self.schedule.measured = int(window.clock["t"][0]) + 1
        live.constant[:], live.space.floor[:] = self.gauge.changes == 0, self.gauge.floor()

    def skip_rows(self) -> None:
        """Let the window's rows go unlearned, keeping those that lags reach."""
        size = int(self.live.window.clock["size"][0])
        self.schedule.lead = min(size, stream.SPANS[-1])
        drop_oldest(self.live.window, size - self.schedule.lead)

    def close_window(self) -> None:
        """On freezing or thawing: what has been learned becomes the past, and nothing else does."""
        if not self.live.status["warming"][0]:
            self.model.past = copied(self.model.total)
            self.skip_rows()

    def restore_season(self) -> None:
        self._set_season(self._earlier_season)

    def carry_stays(self, old: np.ndarray, new: np.ndarray) -> None:
        """Keep the folded stays of the states that a change of structure left alone."""
        stays = np.zeros((2, len(new), self.past_stays.shape[2]))
        stays[:, new] = self.past_stays[:, old]
        self.past_stays = stays

    def wants_search(self, reason: int) -> bool:
        return reason >= run.UNEASE or self.live.status["observed"][0] >= self.schedule.next_search

    def restructure(self, trial: Trial, reason: int, protected: np.ndarray) -> tuple[Trial, Trial]:
        observed = int(self.live.status["observed"][0])
        model, self._earlier_season = trial.model, self.live.window.season
        past = copied(model.past)
        older = model.by_state(past.level.count)
        discount(
            past,
            model.mixture.owner,
            1.0 * ((trial.occupancy < np.minimum(older, WELL_SEEN)) | protected),
        )
        start = Trial(
            trial.block, Model(copied(model.mixture), model.rates.copy(), past, copied(model.total))
        )
        start.improve(FROM_PARAMETERS, 5)
        judge = Judge(observed, self.settings.min_duration)
        scheduled = observed >= self.schedule.next_search
        best = self._reseason(start, judge) if scheduled else start
        onset = self._onset() if reason == run.CANDIDATE else None
        suspects = np.zeros(best.model.states, bool)
        if scheduled:
            recent = best.smoothed[:, -max(observed - self.schedule.searched, 1) :].sum(axis=1)
            suspects = recent > SUSPECT * best.occupancy
        if reason == run.UNEASE:
            suspects[best.census.path[-8:]] |= bool(UNEASE_SPLIT)
            status = self.live.status[0]
            since = status["excess_since" if status["excess"] > status["lack"] else "lack_since"]
            onset = max(len(self.marks) - (observed - int(since)), 1)
        return start, Search(judge, self.settings.max_states).run(best, suspects, onset)

    def _onset(self) -> int:
        particles = stream.particles_of(self.live)
        best = particles[(particles["weight"] * particles["owned"]).argmax()]
        return max(len(self.marks) - int(best["age"]), 0)

    def _reseason(self, trial: Trial, judge: Judge) -> Trial:
        window, declared = self.live.window, self.settings.period
        if (
            self.live.space.family != REAL
            or declared == 0
            or self.settings.dynamics == "continuous"
        ):
            return trial
        slots, columns = self.marks["slot"], len(window.unit)
        if len(slots) < (2 * declared if declared else 64):
            return trial
        current = len(window.season)
        values = trial.block.rows.values[:columns] + window.season[slots % current].T
        levels = trial.model.means().T @ trial.smoothed
        series = season.on_slots(values - levels, slots)
        periods = (
            [declared] if declared else sorted({*season.candidate_periods(series), current} - {1})
        )
        if not periods:
            return trial
        last = int(slots.max())
        found = [season.profile(series, last, period) for period in periods]
        shape, gain = max(found, key=lambda item: item[1])
        old = window.season
        if gain < SEASON_GAIN and current == 1:
            return trial
        options = [
            (shape if gain >= SEASON_GAIN or declared else np.zeros((1, columns)), trial.parts)
        ]
        if trial.model.states > 1 and current != len(shape) and gain >= SEASON_GAIN:
            whole, _ = season.profile(season.on_slots(values, slots), last, len(shape))
            free = trial.model.by_state(trial.model.past.level.count) == 0
            if free.sum() > 1:
                merged = Part(
                    sum(p.shares.sum(axis=0) for p in trial.parts if free[p.source])[None]
                )
                options.append((whole, [*(p for p in trial.parts if not free[p.source]), merged]))

        def price(shape):
            return (
                0.0
                if len(shape) == 1
                else 1.0
                * (
                    np.abs(np.fft.rfft(shape, axis=0))
                    > 1e-9 * np.abs(shape).max(initial=0) + 1e-300
                ).sum()
                * (math.log(len(slots)) + 1)
                + math.log(len(slots))
                + SEASON_ROW * len(slots)
            )

        best, best_shape, most = trial, old, -price(old)
        for shape, parts in options:
            self._set_season(shape)
            proposal = trial.redraft(parts, 4, self.block())
            score = judge.gain(trial, proposal) - price(shape)
            if score > most:
                best, best_shape, most = proposal, shape, score
        self._set_season(best_shape)
        return best

    def _set_season(self, shape: Floats) -> None:
        self.live = self.live._replace(window=self.live.window._replace(season=shape))
        readjust(self.live.window)

    def adopt(
        self, trial: Trial, reason: int, restructured: bool, searched: bool, changed: bool
    ) -> None:
        """Put the trial's model in the filter and plan the next review."""
        schedule, status = self.schedule, self.live.status[0]
        observed = int(status["observed"])
        self.model = trial.model
        self.live = live = stream.with_model(self.live, trial.model)
        stays = None
        if live.hazards.shape[1]:
            stays = Stays.draw(trial, self.marks, schedule.first_age, self.settings.seed + observed)
            live.hazards[:] = estimate_hazards(self.past_stays + stays.counts(), self.model.rates)
        if restructured or reason in (run.CANDIDATE, run.NOVELTY) or observed <= WARM_UP:
            stream.reseed(live, trial.smoothed[:, -1].copy(), int(stays.age[-1]) if stays else 1)
        else:
            particles = stream.particles_of(live)
            live.probabilities[:] = np.bincount(
                particles["state"], particles["weight"], trial.model.states + 1
            )
        if searched:
            if reason == run.CANDIDATE:
                schedule.doubt = schedule.doubt // 2 if changed else min(schedule.doubt + 1, 12)
            if reason == run.UNEASE or changed:
                status["excess"] = status["lack"] = 0
                status["excess_since"] = status["lack_since"] = observed
                schedule.calm_gap = 0 if changed else min(max(2 * schedule.calm_gap, 4), CALM)
                status["calm_until"] = observed + schedule.calm_gap
            if observed >= schedule.next_search:
                schedule.calm_gap //= 2
                schedule.searched, schedule.doubt = observed, schedule.doubt * 2 // 3
                schedule.search_gap = max(
                    2,
                    int(SEARCH_GROWTH * min(observed, stream.WINDOW)),
                    min(2 * schedule.search_gap, LONGEST_SEARCH_GAP)
                    if observed > stream.WINDOW and not changed
                    else 0,
                )
                schedule.next_search = observed + schedule.search_gap
            elif changed:
                schedule.search_gap = max(2, int(SEARCH_GROWTH * min(observed, stream.WINDOW)))
                schedule.next_search = min(schedule.next_search, observed + schedule.search_gap)
        live.allowance[:] = np.maximum(
            GROWTH * self.model.by_state(self.model.total.level.count), 1.5
        )
        status["birth"] = min(self.model.mixture.weight[-1] / 2, max(1e-5, 0.25 / (observed + 100)))
        status["birth"] *= math.exp(-DOUBT * schedule.doubt)
        status["tick"] = trial.block.timeline.tick
        self._fold(trial, stays)
        status["due"] = schedule.next_search

    def _fold(self, trial: Trial, stays: Stays | None) -> None:
        count = len(self.marks) - stream.window_length(self.settings)
        if count < min(stream.BLOCK, len(self.marks) - count) // 4:
            return
        if stays:
            self.past_stays += stays.counts(count + 1)
            self.schedule.first_age = int(stays.age[count])
        model = self.model
        old = Trial(
            sub_block(trial.block, np.arange(count)),
            Model(copied(model.mixture), model.rates.copy(), model.past, copied(model.past)),
        )
        for name in ("share", "distance", "smoothed"):
            getattr(old.fit.posterior, name)[:] = getattr(trial.fit.posterior, name)[:, :count]
        old.fit.moves[:] = trial.fit.moves * (old.occupancy / (trial.occupancy + 1e-9))[:, None]
        old.improve(FROM_SHARES, 1)
        model.past = old.model.total
        sizes = model.by_state(model.past.level.count)
        discount(
            model.past,
            model.mixture.owner,
            np.where(sizes < 0.5, 0.0, MEMORY / np.maximum(sizes, MEMORY)),
        )
        lead = min(stream.SPANS[-1], self.schedule.lead + count)
        drop_oldest(self.live.window, self.schedule.lead + count - lead)
        self.schedule.lead = lead
