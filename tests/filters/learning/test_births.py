"""What a birth must answer to: the stream's own spikes, its steps and its trend."""

import numpy as np
import pytest

from benchmarks.accuracy.scores import label_error
from sohmm import OnlineHMM
from tests.faults import expect_fault


@pytest.mark.parametrize("seed", range(8))
def test_habitual_spikes_make_no_state(seed):
    random = np.random.default_rng(seed)
    values = random.normal(50, 4, 5000) + (random.random(5000) < 0.012) * random.uniform(
        80, 400, 5000
    )
    assert OnlineHMM().update_many(values).state_count.max() == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_step_keeps_two_wandering_levels_apart(seed):
    random, steps = np.random.default_rng(seed), np.arange(6000)
    truth = np.repeat(np.arange(40) % 2, random.integers(150, 450, 40))[:6000]
    values, hmm = random.normal(40 * truth + 6 * np.sin(steps / 170)), OnlineHMM(period=0)
    hmm.update_many(values)
    labels = hmm.hindsight(values).state
    assert not set(labels[truth == 0][::50]) & set(labels[truth == 1][::50])


@pytest.mark.parametrize("seed", range(3))
def test_a_turn_of_trend_is_named_within_forty_values(seed, request):
    expect_fault(request, seed != 1, "one far step afterwards gets the old label")
    values = np.random.default_rng(seed).normal(np.repeat([1.0, -1.5], 150), 0.7).cumsum()
    labels = OnlineHMM().update_many(values).state
    assert labels[:150].max() == 1
    assert (labels[190:] == 2).all()


@pytest.mark.parametrize("seed", range(6))
def test_the_broad_state_of_an_old_burst_does_not_hide_a_step(seed):
    random = np.random.default_rng(seed)
    values = random.normal(20, 2, 2600)
    values[900:960] += 120 * np.exp(-np.arange(60) / 20) * random.lognormal(0, 0.4, 60)
    values += np.convolve(random.normal(size=2699), 0.9 ** np.arange(100), "valid")
    values[2000:2400] += 30
    labels = OnlineHMM().update_many(values).state
    assert np.mean(labels[2030:2400] > 1) > 0.9
    assert np.mean(labels[2430:] == 1) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_staircase_of_low_steps_is_not_one_wandering_state(seed):
    truth = np.repeat(np.arange(12), 25)
    values, hmm = np.random.default_rng(seed).normal(4.0 * truth), OnlineHMM()
    hmm.update_many(values)
    assert label_error(truth + 1, hmm.hindsight(values).state) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_that_sticks_away_from_its_mean_gets_a_state_soon(seed):
    values = np.random.default_rng(seed).normal(size=1100)
    values[1000:] = 1.3
    labels = OnlineHMM().update_many(values).state
    assert set(labels[1015:]) == {2}
