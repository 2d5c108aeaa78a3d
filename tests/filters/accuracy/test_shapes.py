"""Awkward series at default settings: noise is one state, and regimes show through it.

The aim is 95% of runs right, so a shape may miss on one seed.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.accuracy.scores import label_error
from benchmarks.accuracy.shapes import DAY, SHAPES
from sohmm import OnlineHMM

SEEDS = range(3)
NAMES = [
    "normal noise",
    "heavy-tailed noise",
    "skewed noise",
    "autocorrelated noise",
    "spikes",
    "bursts of outliers",
    "rounded noise",
    "constant",
    "random walk",
    "trend",
    "daily cycle",
    "noise in 12 columns",
    "levels",
    "levels, tiny units",
    "levels, huge offset",
    "levels, heavy tails",
    "levels, spikes",
    "levels, rounded",
    "levels, orders of magnitude apart",
    "levels, one of exact zeros",
    "levels, daily cycle",
    "change of autocorrelation",
    "flat line",
]


class Run(NamedTuple):
    hmm: OnlineHMM
    labels: np.ndarray
    is_right: bool


@cache
def runs(name):
    shape, done = SHAPES[name], []
    for seed in SEEDS:
        hmm = OnlineHMM()
        labels = hmm.update_many(shape.draw(seed)).state
        done.append(Run(hmm, labels, shape.is_right(labels, hmm.count)))
    return done


def counts_and_errors(name):
    truth = SHAPES[name].truth
    return [(run.hmm.count, round(label_error(truth, run.labels), 3)) for run in runs(name)]


@pytest.mark.parametrize("name", NAMES)
def test_a_shape_gets_its_count_and_its_labels(name):
    assert sum(not run.is_right for run in runs(name)) <= 1, counts_and_errors(name)


@pytest.mark.parametrize(
    ("name", "period"),
    [("daily cycle", DAY), ("normal noise", 0), ("autocorrelated noise", 0), ("random walk", 0)],
)
def test_a_period_is_found_only_where_there_is_one(name, period):
    assert [run.hmm.inferred()["period"] for run in runs(name)] == [period] * len(SEEDS)
