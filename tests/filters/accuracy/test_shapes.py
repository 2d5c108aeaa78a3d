"""Awkward series at default settings: noise is one state, and regimes show through it.

The aim is 95% of runs right. So a shape may miss on one seed, while all together must reach that.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.accuracy.scores import label_error
from benchmarks.accuracy.shapes import DAY, SHAPES, SLOPES
from sohmm import OnlineHMM
from tests.faults import expect_fault

SEEDS = range(3)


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


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_gets_its_count_and_its_labels(name, request):
    is_late = name == "change of autocorrelation"
    expect_fault(request, is_late, "two seeds name the second regime 180 values or more late")
    assert sum(not run.is_right for run in runs(name)) <= 1, counts_and_errors(name)


def test_nineteen_runs_in_twenty_are_right():
    missed = [name for name in SHAPES for run in runs(name) if not run.is_right]
    assert len(missed) <= 0.05 * len(SHAPES) * len(SEEDS), missed


@pytest.mark.parametrize(
    ("name", "period"),
    [("daily cycle", DAY), ("normal noise", 0), ("autocorrelated noise", 0), ("random walk", 0)],
)
def test_a_period_is_found_only_where_there_is_one(name, period):
    assert [run.hmm.inferred()["period"] for run in runs(name)] == [period] * len(SEEDS)


def test_each_slope_is_reported_as_its_states_drift():
    for run in runs("change of slope"):
        states = sorted(run.hmm.states().states, key=lambda state: -state.share)[:2]
        drifts = [state.drift for state in sorted(states, key=lambda state: state.label)]
        assert drifts == pytest.approx(SLOPES.tolist(), rel=0.1)
