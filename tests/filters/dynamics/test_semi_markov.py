import numpy as np
import pytest
from pytest import approx

from sohmm import OnlineHMM
from sohmm.filters.dynamics.semi_markov import BIN_STARTS, BINS, age_bin, expected_remaining
from tests.filters import streams


def regular(length, random):
    """Two states that take turns, each lasting 18 to 22 steps."""
    stays = random.integers(18, 23, length // 18)
    return np.repeat(1 + np.arange(len(stays)) % 2, stays)[:length]


def gain_over_markov(values):
    semi, plain = (OnlineHMM(dynamics=d).update_many(values) for d in ("semi_markov", "markov"))
    return np.nanmean(semi.log_predictive - plain.log_predictive)


@pytest.mark.parametrize("seed", range(3))
def test_regular_stays_are_predicted_better(seed):
    random = np.random.default_rng(seed)
    assert gain_over_markov(streams.emit("scalar", regular(4000, random), random)) >= 0.08


@pytest.mark.parametrize("seed", range(3))
def test_markov_data_lose_next_to_nothing(seed):
    random = np.random.default_rng(seed)
    truth = streams.markov_path(4000, (20, 20), random)
    assert gain_over_markov(streams.emit("scalar", truth, random)) >= -0.01


@pytest.mark.parametrize("kind", streams.KINDS)
def test_the_age_of_a_stay_shapes_the_outlook(kind):
    random, hmm = np.random.default_rng(0), streams.stream(kind, "semi_markov", [1]).fresh()
    truth = regular(1500, random)
    truth = truth[: np.flatnonzero(np.diff(truth) == -1)[-1] + 1]
    hmm.update_many(streams.emit(kind, np.append(truth, [1] * 8), random))
    stay, steps = hmm.states().stay, hmm.forecast(16).steps
    assert (stay.state, stay.age) == (1, approx(8, abs=0.1))
    assert stay.expected_remaining == approx(12, abs=1)
    assert steps[8].switch_probability < 0.1
    assert steps[15].switch_probability > 0.9
    assert steps[15].state_probabilities[2] > 0.9


def test_ages_fall_in_their_bins():
    ages = np.concatenate([BIN_STARTS, BIN_STARTS[1:] - 1, [10**9]])
    assert [age_bin(age) for age in ages] == [(age >= BIN_STARTS).sum() - 1 for age in ages]


@pytest.mark.parametrize("age", [1, 7, 23, 500, 50_000])
def test_the_time_left_is_the_sum_of_the_chances_of_lasting(age):
    hazards = np.random.default_rng(0).uniform(0.01, 0.1, BINS)
    lasting = np.cumprod([1 - hazards[age_bin(age + step)] for step in range(3000)])
    assert expected_remaining(hazards, age) == approx(lasting.sum())
