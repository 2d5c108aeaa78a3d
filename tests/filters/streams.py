"""Seeded streams of every kind, and ways to compare what the engine makes of them."""

import math
from dataclasses import astuple, is_dataclass
from typing import NamedTuple

import numpy as np

from sohmm import NotEnoughDataError, OnlineHMM

KINDS = ("scalar", "vector", "partial", "counts", "categories")
DYNAMICS = ("markov", "semi_markov", "continuous")
FIGURES = (
    "t", "state", "probability", "state_count", "new_state_probability", "log_predictive",
    "anomaly_score",
)  # fmt: skip
LEVELS = np.array([0.0, 12.0, -12.0])
CENTRES = np.array([[0.0, 5.0, 100.0], [12.0, -7.0, 100.0], [-12.0, 5.0, 112.0]])
MIXING = np.array([[1.0, 0.6, 0.0], [0.0, 0.8, 0.3], [0.0, 0.0, 0.95]])
RATES = np.array([5.0, 60.0, 200.0])
SYMBOLS = np.array([["idle", "poll"], ["read", "write"], ["retry", "fail"]])


class Stream(NamedTuple):
    settings: dict
    values: list
    times: list
    truth: np.ndarray

    def fresh(self, **settings):
        return OnlineHMM(**self.settings | settings)

    def feed(self, hmm, start=0, stop=None, **options):
        return hmm.update_many(self.values[start:stop], self.times[start:stop], **options)


def emit(kind, truth, random):
    """Values of clearly separate regimes, numbered from 1."""
    index = np.asarray(truth) - 1
    if kind == "scalar":
        return random.normal(LEVELS[index]).tolist()
    if kind == "counts":
        return random.poisson(RATES[index]).tolist()
    if kind == "categories":
        return SYMBOLS[index, random.integers(2, size=len(index))].tolist()
    rows = CENTRES[index] + random.normal(size=(len(index), 3)) @ MIXING
    gaps = random.random(rows.shape) < (0.15 if kind == "partial" else 0)
    return np.where(gaps, None, rows).tolist()


def stream(kind, dynamics, truth, seed=0):
    random = np.random.default_rng(seed)
    values, gaps = emit(kind, truth, random), random.lognormal(1.0, 0.7, len(truth))
    settings = {"dynamics": dynamics, "family": "counts" if kind == "counts" else None}
    return Stream(settings, values, (1.8e9 + gaps.cumsum()).tolist(), np.asarray(truth))


def markov_path(length, stays, random):
    """States from 1, with these mean stays."""
    path, state = [], 0
    while len(path) < length:
        path += [state + 1] * random.geometric(1 / stays[state])
        state = (state + random.integers(1, len(stays))) % len(stays)
    return np.array(path[:length])


def published(*batches):
    """Every live figure as exact text, and the events, however they were split."""
    rows = [
        " ".join(float(figure).hex() for figure in row)
        for batch in batches
        for row in zip(*(getattr(batch, name) for name in FIGURES), strict=True)
    ]
    return rows, [event for batch in batches for event in batch.events]


def of_type(kind, batch):
    return [event for event in batch.events if event.type == kind]


def read_everything(hmm):
    try:
        forecast = hmm.forecast(3)
    except NotEnoughDataError:
        forecast = None
    return hmm.state_count(), hmm.states(), hmm.diagnostics(), hmm.inferred(), forecast


def is_finite(reply):
    """Whether a reply is fit for strict JSON."""
    if is_dataclass(reply):
        return is_finite(astuple(reply))
    if isinstance(reply, dict):
        return is_finite(list(reply.values()))
    if isinstance(reply, list | tuple):
        return all(map(is_finite, reply))
    return math.isfinite(reply) if isinstance(reply, float) else type(reply) in _PLAIN


_PLAIN = (int, bool, str, type(None))
