"""A stretch that is given as an example of a state: the regimes in it, and which are known."""

import math

import numpy as np

from sohmm.filters import limits
from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.engine.engine import Engine
from sohmm.filters.engine.hindsight import Stretch, hindsight, window_of
from sohmm.filters.errors import InputError
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.settings import Settings
from sohmm.filters.inference.layout import RESULT
from sohmm.filters.inference.run import LEAST_SUPPORT
from sohmm.filters.learning import surgery
from sohmm.filters.learning.memory import ARCHIVED_ROWS, MOST_ARCHIVED
from sohmm.filters.learning.model import Model
from sohmm.filters.learning.trial import Part, Trial, make_block, sub_block

# A regime with less of the stretch than this is a neighbour that was caught at its edge, so long
# as the larger ones have the second share between them.
LEAST_SHARE, ENOUGH = 0.25, 0.6
# An example is a known state if within so many standard errors of it. In spreads, that tolerance
# is held between the other two figures.
ERRORS, LEAST_APART, MOST_APART = 3.5, 0.4, 2.0


class Examples:
    """Nothing changes in the stream until `add_new`."""

    def __init__(self, engine: Engine, stretch: Stretch) -> None:
        self._learner, self._window = engine.learner, window_of(engine, stretch)
        size, space = self._window.clock.size, engine.live.space
        if size < LEAST_SUPPORT:
            raise InputError(
                f"an example needs {LEAST_SUPPORT} values that are not missing, and this has {size}"
            )
        values = self._window.adjusted[:size]
        if space.family == CATEGORICAL:
            space = space._replace(symbols=max(space.symbols, int(values.max()) + 1))
        self._space, block = space, make_block(self._window, 0, space, 1.0)
        self._rows, is_ordinary = _regimes(engine.form, values)
        self._fits = []
        for rows in self._rows:
            draft = Trial(sub_block(block, rows), engine.learner.model).draft(
                [Part(is_ordinary[None, rows].astype(float))]
            )
            self._fits.append(draft.converge(4).maximise().model)
        known = engine.learner.model.states
        whole = surgery.assembled(engine.learner, space, np.ones(known, bool), self._fits)
        self.likenesses = [self._likeness(whole, known + k, known) for k in range(len(self._fits))]
        """For each regime, the state that it is, if any."""

    def _likeness(self, model: Model, example: int, known: int) -> int | None:
        means, sizes = model.figures.means, model.figures.sizes[:, None]
        if self._space.family == CATEGORICAL:
            overlap = np.sqrt(means * means[example]).sum(axis=1, keepdims=True)
            apart = np.sqrt(-8 * np.log(np.clip(overlap, 1e-300, 1)))
            sizes = sizes / math.sqrt(np.count_nonzero(means[example] > 0.01))
        else:
            spreads = model.figures.spreads + np.sqrt(self._space.floor)
            echoes = _echoes(model)
            level = np.abs(means - means[example]) / spreads
            width = np.abs(np.log(spreads / spreads[example]))
            apart = np.maximum.reduce([level, width, np.abs(echoes - echoes[example])])
            echo = np.clip(np.minimum(echoes, echoes[example]), 0, 0.99)
            sizes = sizes * (1 - echo) / (1 + echo)
        error = np.sqrt(1 / (sizes + 1e-9) + 1 / (sizes[example] + 1e-9))
        apart = (apart / np.clip(ERRORS * error, LEAST_APART, MOST_APART)).max(axis=1)[:known]
        return int(apart.argmin()) if apart.min() < 1 else None

    def add_new(self) -> int:
        """Make a state of each regime that is not one, and return how many."""
        learner, window = self._learner, self._window
        new = [k for k, state in enumerate(self.likenesses) if state is None]
        for state, k in enumerate(new, learner.model.states):
            rows = self._rows[k][: min(ARCHIVED_ROWS, MOST_ARCHIVED // len(window.unit))]
            window.marks["state"][rows] = state
            learner.memory.add(window, rows)
        if new:
            surgery.extend(learner, self._space, [self._fits[k] for k in new])
        return len(new)


def _regimes(form: Form, values: Floats) -> tuple[list[Ints], Flags]:
    """The rows of each main regime, as a fresh stream finds them, and which are no spikes."""
    settings = Settings(period=0 if form.family == "real" else None)
    engine = Engine(settings, Form(form.family, values.shape[1]))
    times, results = np.full(len(values), math.nan), np.empty(len(values), RESULT)
    engine.advance(values, times, False, results)
    path = hindsight(engine, Stretch(values, times, 0, np.zeros(len(values), bool))).state
    sizes = np.bincount(path)
    main = np.flatnonzero(sizes >= max(LEAST_SHARE * len(path), LEAST_SUPPORT))
    is_ordinary = ~(results["anomaly_score"] >= limits.ANOMALY_SCORE)
    if sizes[main].sum() < ENOUGH * len(path):
        return [np.arange(len(path))], is_ordinary
    return [np.flatnonzero(path == label) for label in main], is_ordinary


def _echoes(model: Model) -> Floats:
    """(K, d) each column's correlation with its previous value; 0 in a model with no lags."""
    scatter, columns = model.by_state(model.total.lagged.scatter), model.figures.means.shape[1]
    if not scatter.size:
        return np.zeros((model.states, columns))
    now, before = np.arange(columns), columns + np.arange(columns)
    spread = np.sqrt(np.abs(scatter[:, now, now])) * np.sqrt(np.abs(scatter[:, before, before]))
    return np.asarray(scatter[:, now, before] / (spread + 1e-300))
