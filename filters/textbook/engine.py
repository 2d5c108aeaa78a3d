"""A stream in textbook mode: the engine's labels and events around the exact filter."""

import math
from typing import Self

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.engine.engine import NO_TRACE, Engine
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.results import Event
from sohmm.filters.forms.settings import Settings
from sohmm.filters.inference.layout import Live
from sohmm.filters.inference.records import CANDIDATE, Rules
from sohmm.filters.learning import stream
from sohmm.filters.learning.model import Model, empty_model
from sohmm.filters.textbook.filter import Conjugate, Prior, run
from sohmm.filters.textbook.summary import summary

# Particles carry K x K counts each; by default they hold about this many in all.
MOST_COUNTS, MOST_PARTICLES = 2**19, 2048


class TextbookEngine(Engine):
    """The learner only keeps its window. No state is shared, so its model is empty."""

    def _start(
        self, family: int, columns: int, model: Model | None, spans: Ints | None
    ) -> tuple[Live, Model]:
        settings, states = self.settings, self.settings.max_states
        given = settings.textbook or {}
        self.prior = Prior(states, given["concentration"], given["stickiness"], **given["prior"])
        model = model or empty_model(family, np.zeros(0, np.int64), columns, 0)
        rules = Rules(
            owner_budget=settings.particles or min(MOST_PARTICLES, MOST_COUNTS // states**2)
        )
        live = stream.new_live(settings, rules, np.zeros(1, np.int64), model, states)
        live.window.span[:] = ((-math.inf,), (math.inf,))  # Every number is a reading.
        live.plan.warming = 0
        return live, model

    @property
    def conjugate(self) -> Conjugate:
        return Conjugate(self.live, self.prior)

    def reshaped(self, form: Form) -> Self:
        self.form = form
        return self

    def review_is_near(self, values: int) -> bool:
        """Its first step may have to compile."""
        return True

    def model(self) -> Model:
        return summary(self.conjugate, len(self.registry.labels))

    def count_posterior(self) -> dict[int, float]:
        particles = stream.particles_of(self.live)
        chances = np.bincount(particles["owned"], particles["weight"])
        return {int(count): float(chances[count]) for count in np.flatnonzero(chances)}

    def _first_events(self, time: float) -> list[Event]:
        return []

    def _run(
        self, values: Floats, times: Floats, start: int, restart: bool, results: Records
    ) -> int:
        return run(self.conjugate, values, times, start, restart, results, NO_TRACE)

    def _review(self, time: float) -> list[Event]:
        self.tally(self.t - 1)
        is_born = self.live.progress.reason == CANDIDATE and not self.pinned
        found = [self._add_label(self.t, time)] if is_born else []
        self.learner.skip_rows()
        return found


def engine_for(settings: Settings) -> type[Engine]:
    return TextbookEngine if settings.textbook else Engine
