"""A label keeps its meaning, and regimes are those that a person would mark."""

import numpy as np
import pytest
from pytest import approx

from sohmm import OnlineHMM
from tests.faults import expect_fault
from tests.filters.streams import of_type

pytestmark = pytest.mark.parametrize("seed", range(2))


def noisy(level, seed, sd=1.0):
    return np.random.default_rng(seed).normal(level, sd)


def test_a_state_does_not_slide_and_a_return_gets_the_old_label(seed, request):
    expect_fault(request, seed == 1, "the first label is still given over 6 spreads from its level")
    level = np.concatenate([[50] * 2500, np.linspace(50, 35, 12_000), [35] * 1500, [50] * 1000])
    values, hmm = noisy(level, seed), OnlineHMM()
    live = hmm.update_many(values).state
    assert level[live == 1].min() > 50 - 6
    assert set(live[-980:]) == {1}
    assert hmm.states().states[0].mean == approx(50, abs=1.5)
    hindsight = hmm.hindsight(values).state
    assert np.mean(hindsight[:2500] == 1) > 0.99
    assert np.count_nonzero(level[hindsight == 1] < 50 - 6) <= 1  # the row before the return


def test_states_that_move_together_keep_their_labels_and_say_so(seed):
    truth = np.arange(20_000) // 80 % 2
    batch = OnlineHMM().update_many(noisy(25 * truth + np.linspace(0, 7, len(truth)), seed))
    assert np.mean(batch.state == truth + 1) > 0.98
    drifts = of_type("state_drifted", batch)
    assert {event.state for event in drifts} == {1, 2}
    assert all(2 < event.after - event.before < 5.5 for event in drifts)


def test_under_a_half_life_a_drift_is_told_and_keeps_its_label(seed):
    batch = OnlineHMM(half_life=200).update_many(noisy(np.arange(9000) / 1000, seed))
    assert batch.state_count.max() == 1
    assert of_type("state_drifted", batch)


def test_one_slow_column_among_many_is_no_new_state(seed, request):
    expect_fault(request, seed == 0, "the start of the drift is taken for a change")
    level = np.zeros((12_000, 6))
    level[2000:, 2] = np.linspace(0, 15, 10_000)
    batch = OnlineHMM().update_many(noisy(level, seed))
    assert batch.state_count.max() == 1
    assert {tuple(event.columns) for event in of_type("state_drifted", batch)} == {("2",)}


def test_a_frozen_model_labels_what_is_near_a_state_and_nothing_else(seed):
    hmm = OnlineHMM()
    hmm.update_many(noisy(np.repeat([100, 80, 100], 400), seed, 2))
    hmm.learning = False
    for level, sd in (80, 0.5), (78, 2):
        assert np.mean(hmm.update_many(noisy([level] * 300, seed, sd)).state == 2) > 0.97
    assert set(hmm.update_many(noisy([130] * 50, seed, 2)).state[5:]) == {0}


@pytest.mark.parametrize("periods", [(25, 8), (16, 50)])
def test_regimes_may_differ_in_rhythm_alone(seed, periods):
    truth = np.repeat([0, 1, 0, 1], 600)
    values = noisy(np.sin(np.cumsum(2 * np.pi / np.take(periods, truth))), seed, 0.15)
    hmm = OnlineHMM()
    live = hmm.update_many(values).state
    assert np.mean((live == truth + 1)[np.arange(len(truth)) % 600 > 200]) > 0.95
    assert np.mean(hmm.hindsight(values).state == truth + 1) > 0.95


def test_a_trend_that_turns_is_two_regimes(seed):
    values = noisy(np.repeat([1.0, -1.5], 150), seed, 0.6).cumsum()
    live = OnlineHMM().update_many(values).state
    assert set(live[:150]) - {0} == {1}
    assert np.mean(live[180:] == 2) > 0.9
