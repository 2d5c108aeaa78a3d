"""On true HMMs the engine comes close to the filter that is told the parameters."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.accuracy.chains import CHAINS
from benchmarks.accuracy.scores import label_error
from sohmm import OnlineHMM

SEEDS = range(3)


class Run(NamedTuple):
    is_counted: bool
    error: float
    extra_error: float
    regret: float


@cache
def run(name, seed):
    chain, hmm = CHAINS[name], OnlineHMM()
    values, truth = chain.draw(seed)
    batch = hmm.update_many(values)
    shortfall = chain.shortfall(values, truth, batch.state, batch.log_predictive)
    return Run(hmm.count == len(set(truth)), label_error(truth, batch.state), *shortfall)


def every_run():
    return [run(name, seed) for name in CHAINS for seed in SEEDS]


@pytest.mark.parametrize("name", CHAINS)
def test_the_states_of_a_chain_are_found(name):
    runs = [run(name, seed) for seed in SEEDS]
    assert sum(not one.is_counted for one in runs) <= 1, runs
    assert np.median([one.extra_error for one in runs]) <= 0.05, runs


def test_the_count_is_right_in_nineteen_runs_of_twenty():
    assert np.mean([one.is_counted for one in every_run()]) >= 0.95


def test_labels_are_nearly_as_good_as_the_true_models():
    assert np.mean([one.extra_error for one in every_run()]) <= 0.018


def test_late_predictions_are_nearly_as_good_as_the_true_models():
    assert np.mean([one.regret for one in every_run()]) <= 0.008


def test_three_separated_levels_over_fifty_seeds():
    runs = [run("three separated levels", seed) for seed in range(50)]
    assert np.mean([one.is_counted for one in runs]) >= 0.98
    assert np.mean([one.error for one in runs]) <= 0.05
