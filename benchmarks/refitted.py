"""The usual way to follow a stream with a batch library: refit hmmlearn every so often.

Each refit takes the latest values, standardised, and lets BIC choose the number of states. The
new states inherit the labels of the old ones that they overlap most. Between refits the
parameters stand still and a forward filter gives the live results.
"""

import logging
import warnings
from collections.abc import Sequence

import numpy as np
from hmmlearn.hmm import GaussianHMM
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr

from benchmarks.accuracy.scores import overlaps
from benchmarks.forward import forward
from sohmm.filters.arrays import Floats, Ints

EVERY = 250
WINDOW = 2000
_FIRST_FIT = 30  # the wait then doubles until it reaches EVERY
_MOST_STATES = 12
_ITERATIONS = 30
_TOLERANCE = 0.1  # nats; a state costs tens in BIC
_LEAST_CHANCE = 1e-9  # so that a move unseen in the window stays possible
_HALVINGS = 50

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


class Refitted:
    """Gaussian states with diagonal covariances. There are no labels before the first fit.

    BIC chooses among the numbers of states near the last one, or with `try_all` among them all.
    """

    def __init__(self, try_all: bool = False) -> None:
        self._try_all = try_all
        self._seen, self._next_fit = 0, _FIRST_FIT
        self._recent: list[Floats] = []
        self._labels = np.zeros(0, dtype=np.int64)
        self._issued = 0

    @property
    def count(self) -> int:
        return len(self._labels)

    def take(self, values: Floats, times: Floats | None = None) -> tuple[Ints, Floats]:
        """It has no use for times."""
        rows = values.reshape(len(values), -1)
        labels, log_predictive = np.zeros(len(rows), dtype=np.int64), np.full(len(rows), np.nan)
        start = 0
        while start < len(rows):
            if self._seen == self._next_fit:
                self._refit()
            piece = slice(start, start + self._next_fit - self._seen)
            if self.count:
                filtered, log_predictive[piece] = self._filter(rows[piece], self._belief)
                labels[piece], self._belief = self._labels[filtered.argmax(axis=1)], filtered[-1]
            self._recent.append(rows[piece])
            self._seen += len(rows[piece])
            start = piece.stop
        return labels, log_predictive

    def quantiles(self, horizon: int, levels: Sequence[float]) -> Floats:
        """Of the predictive mixture, by bisection."""
        powers = [np.linalg.matrix_power(self._transitions, h + 1) for h in range(horizon)]
        weights = (self._belief @ np.array(powers))[:, None]
        means, sds = self._means[:, 0], self._sds[:, 0]
        low, width = np.full((horizon, len(levels)), min(means - 9 * sds)), np.ptp(means)
        width += 18 * max(sds)
        for _ in range(_HALVINGS):
            width /= 2
            below = (weights * ndtr((low[..., None] + width - means) / sds)).sum(axis=-1)
            low += width * (below < levels)
        return low

    def hindsight(self, values: Floats) -> Ints:
        """The Viterbi path after one more refit."""
        self._refit()
        return self._labels[self._decode(values.reshape(len(values), -1))]

    def _filter(self, rows: Floats, before: Floats) -> tuple[Floats, Floats]:
        scores = (rows[:, None] - self._means) / self._sds
        log_densities = -(scores**2 / 2 + np.log(self._sds * np.sqrt(2 * np.pi))).sum(axis=2)
        return forward(log_densities, self._transitions, before)

    def _decode(self, rows: Floats) -> Ints:
        return self._model.predict((rows - self._centre) / self._scale)

    def _refit(self) -> None:
        rows = np.concatenate(self._recent)[-WINDOW:]
        self._recent, self._next_fit = [rows], self._seen + min(self._seen, EVERY)
        old = self._labels[self._decode(rows)] if self.count else np.zeros(len(rows), np.int64)
        self._centre, spread = rows.mean(axis=0), rows.std(axis=0)
        self._scale = np.where(spread > 0, spread, 1.0)
        counts = (1, _MOST_STATES) if self._try_all else (max(self.count - 1, 1), self.count + 1)
        self._model = model = _choose((rows - self._centre) / self._scale, *counts)
        self._means = self._centre + self._scale * model.means_
        self._sds = self._scale * np.sqrt(model.covars_.diagonal(axis1=1, axis2=2))
        self._transitions = model.transmat_
        self._belief = self._filter(rows, model.startprob_)[0][-1]
        self._inherit_labels(self._decode(rows), old)

    def _inherit_labels(self, states: Ints, old: Ints) -> None:
        self._labels = np.zeros(self._model.n_components, dtype=np.int64)
        shared = overlaps(states, old)[:, 1:]
        for state, column in zip(*linear_sum_assignment(shared, maximize=True), strict=True):
            self._labels[state] = column + 1 if shared[state, column] else 0
        for state in np.flatnonzero(self._labels == 0):
            self._labels[state] = self._issued = self._issued + 1


def _choose(rows: Floats, fewest: int, most: int) -> GaussianHMM:
    """Try these numbers of states, and more for as long as BIC keeps falling."""
    best, lowest = None, np.inf
    for states in range(fewest, _MOST_STATES + 1):
        model, bic = _fit(rows, states)
        if bic < lowest:
            best, lowest = model, bic
        elif states >= most:
            break
    return best or _fit(rows, 1)[0]


def _fit(rows: Floats, states: int) -> tuple[GaussianHMM, float]:
    """A model and its BIC, which is infinite if the fit broke down."""
    model = GaussianHMM(
        states,
        n_iter=_ITERATIONS,
        tol=_TOLERANCE,
        params="tmc",
        init_params="mc",
        transmat_prior=1 + _LEAST_CHANCE * len(rows),
        implementation="scaling",
        random_state=0,
    )
    model.startprob_ = np.full(states, 1 / states)
    # hmmlearn's own random transitions often leave EM in a poor optimum.
    model.transmat_ = np.full((states, states), 1 / states)
    # k-means warns of repeated values, and EM of states left empty.
    with warnings.catch_warnings(action="ignore"):
        try:
            model.fit(rows)
            model.implementation = "log"  # a later value may be far from every state
            return model, model.bic(rows)
        except ValueError:
            return model, np.inf
