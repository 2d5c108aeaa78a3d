"""With many states, some are met only briefly, and none may grow to take in the others."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.accuracy.chains import CHAINS
from benchmarks.accuracy.scores import label_error
from benchmarks.series import new_levels
from benchmarks.wide_speed import CASES
from sohmm import OnlineHMM
from sohmm.filters.inference.records import DUE
from sohmm.filters.learning import moves
from sohmm.filters.learning.structure import Structure
from tests.faults import expect_fault


@pytest.mark.parametrize("start", [0, 5000, 10_000, 30_000])
def test_thirty_two_levels_stay_apart(start):
    [case] = [case for case in CASES if case.name == "32 states"]
    values = case.draw(50_000)[0][start : start + 10_000]
    labels = OnlineHMM().update_many(values).state
    assert label_error(np.round(values / 8).astype(int)[7000:] + 1, labels[7000:]) < 0.05


def test_ever_new_levels_in_eight_columns_are_each_named_at_once():
    batch = OnlineHMM().update_many(new_levels(6000, 8))
    assert batch.state[10::50].tolist() == list(range(1, 121))


def strays(seed, columns, count):
    """Of stays at random levels, those with no label, or with one first used ten spreads away."""
    random = np.random.default_rng(seed)
    levels = random.normal(0, 10, (count, columns))
    labels = OnlineHMM().update_many(random.normal(levels.repeat(50, axis=0))).state[30::50]
    first = [labels.tolist().index(label) for label in labels]
    return np.count_nonzero((labels == 0) | (np.linalg.norm(levels - levels[first], axis=1) > 10))


@pytest.mark.parametrize("seed", [1, 18, 27, 34])
def test_no_state_takes_the_whole_window_once_there_are_over_fifty(seed):
    assert strays(seed, 8, 120) == 0


def test_a_near_state_seldom_stretches_over_a_new_level():
    assert sum(strays(seed, 4, 50) for seed in range(10)) <= 2


@pytest.mark.parametrize("seed", [7, 9, 12, 20, 21, 26, 27, 52])
def test_two_states_that_share_a_third_are_divided_anew_and_not_merged(seed, request):
    expect_fault(request, seed == 20, "it ends with three states, but withdraws a label on the way")
    hmm = OnlineHMM()
    batch = hmm.update_many(CHAINS["overlapping levels"].draw(seed)[0][:2000])
    assert (hmm.count, batch.state.max()) == (3, 3)


def test_a_state_that_has_lost_its_rows_never_merges_with_one_long_absent():
    hmm = OnlineHMM()
    hmm.update_many(np.random.default_rng(0).normal(np.repeat([0, 20], [200, 4000])))
    learner = hmm._engine.learner
    start = Structure.of(learner.refit(DUE, 0), learner.rows())
    assert set(start.trial.path) == {1}
    spent = moves.born(start, np.zeros(len(start.trial.path), bool), by_density=False)
    merged = hmm._engine._search().merger(replace(spent, origins=[(0,), (1,), (1,)]), None)
    assert merged.origins == [(0,), (1, 1)]


@pytest.mark.parametrize("states", [4, 7, 12])
def test_a_state_that_follows_its_past_does_not_follow_it_to_other_levels(states):
    """The levels are ten spreads apart. Swings of the noise still make some labels of their own."""
    live, hindsight = [], []
    for seed in range(12):
        random = np.random.default_rng(seed)
        truth = np.append(np.arange(states), random.integers(0, states, 2 * states)).repeat(60)
        noise = lfilter([1], [1, -0.85], random.normal(size=len(truth)))
        hmm, values = OnlineHMM(), 20 * random.permutation(states)[truth] + noise
        live.append(label_error(truth + 1, hmm.update_many(values).state))
        hindsight.append(label_error(truth + 1, hmm.hindsight(values).state))
    assert np.mean(live) < 0.3
    assert np.mean(hindsight) < 0.06


@pytest.mark.parametrize("seed", range(3))
def test_a_trend_among_other_states_is_still_followed_far_from_where_it_was_learned(seed):
    random = np.random.default_rng(seed)
    trend = random.normal(100 + np.arange(4500) / 2)
    hmm = OnlineHMM()
    hmm.update_many(np.append(random.normal(np.repeat([0, 30, 0, 30], 150)), trend[:1500]))
    hmm.learning = False
    assert hmm.count == 3
    assert np.mean(hmm.update_many(trend[4000:]).state == 3) > 0.9
