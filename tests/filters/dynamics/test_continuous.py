import numpy as np
import pytest
from pytest import approx
from scipy.linalg import expm

from sohmm import InputError, OnlineHMM
from tests.filters import streams

YEAR = 365 * 86400.0


def jump_process(length, seed):
    """Mean stays of 60 s and 240 s, seen after log-normal gaps."""
    random = np.random.default_rng(seed)
    times = np.cumsum(random.lognormal(np.log(4.5), 1.2, length))
    jumps = np.cumsum(random.exponential(np.tile([60.0, 240.0], length)))
    return streams.emit("scalar", 1 + np.searchsorted(jumps, times) % 2, random), times


def trained(length=3000, seed=0):
    hmm = OnlineHMM(dynamics="continuous")
    hmm.update_many(*jump_process(length, seed))
    return hmm


def stays(hmm):
    return [state.expected_duration for state in hmm.states().states if not state.merged_into]


@pytest.mark.parametrize("seed", range(3))
def test_mean_stays_are_learned_in_seconds(seed):
    assert sorted(stays(trained(12_000, seed))) == approx([60, 240], rel=0.2)


def test_forecasts_follow_the_matrix_exponential_of_the_learned_rates():
    hmm = trained()
    first, second = 1 / np.array(stays(hmm))
    rates = np.array([[-first, first], [second, -second]])
    now = np.array([state.probability for state in hmm.states().states])
    for step in hmm.forecast(5, step=30).steps:
        assert step.time == hmm.last_time + 30 * step.h
        chances = list(step.state_probabilities.values())
        assert chances == approx(now @ expm(rates * 30 * step.h), abs=2e-3)
        stayed = now @ np.exp(rates.diagonal() * 30 * step.h)
        assert step.switch_probability == approx(1 - stayed, abs=2e-3)


def test_no_time_passes_between_equal_timestamps():
    hmm = trained()
    before = hmm.states().states[hmm.state - 1].probability
    assert hmm.update(None, hmm.last_time).probability == approx(before, abs=1e-12)
    assert hmm.update(streams.LEVELS[hmm.state - 1], hmm.last_time).probability > 0.999


def test_readings_that_come_in_pairs_give_the_same_stays():
    values, times = jump_process(3000, 0)
    twins = 12 * np.round(np.divide(values, 12)) + np.random.default_rng(1).normal(size=3000)
    hmm = OnlineHMM(dynamics="continuous")
    hmm.update_many(np.column_stack([values, twins]).ravel(), np.repeat(times, 2))
    assert stays(hmm) == approx(stays(trained()), rel=0.15)


def test_a_gap_of_a_year_forgets_the_state_and_spares_the_rates():
    hmm = trained()
    before, stationary = stays(hmm), hmm.diagnostics().stationary
    after = hmm.update(None, hmm.last_time + YEAR, detail=True)
    assert after.detail.state_probabilities == approx(stationary, abs=0.01)
    values, times = jump_process(3000, 1)
    hmm.update_many(values, times + hmm.last_time)
    assert stays(hmm) == approx(before, rel=0.25)


def test_the_unit_of_time_only_scales_the_stays():
    values, times = jump_process(3000, 0)
    hmm = OnlineHMM(dynamics="continuous")
    hmm.update_many(values, times / 1000)
    assert stays(hmm) == approx(np.divide(stays(trained()), 1000), rel=0.02)


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([10, 12, 11], "back at index 2"),
        ([9, 12, 13], "back at index 0"),
        ([10, None, 11], "index 1 has no time"),
        (None, "index 0 has no time"),
    ],
)
def test_time_may_not_go_back_or_be_missing(times, cause):
    hmm = OnlineHMM(dynamics="continuous")
    hmm.update(1.0, 10)
    saved = hmm.to_bytes()
    with pytest.raises(InputError, match=cause):
        hmm.update_many([1.0, 2.0, 3.0], times)
    with pytest.raises(InputError, match="back"):
        hmm.update(1.0, 9.5)
    assert hmm.to_bytes() == saved


def test_a_birth_that_spans_a_new_sequence_leaves_a_stream_that_can_be_saved():
    stream = streams.stream("vector", "continuous", np.repeat([1, 2], [60, 10]))
    hmm = stream.fresh()
    stream.feed(hmm, 0, 62)
    stream.feed(hmm, 62, new_sequence=True)
    assert 0 < hmm.states().stay.age <= stream.times[-1] - stream.times[59]
    assert OnlineHMM.from_bytes(hmm.to_bytes()).states() == hmm.states()
