"""Labels over a stream's life: birth, absence, retirement and revival."""

import numpy as np
import pytest
from pytest import approx

from sohmm import OnlineHMM
from tests.faults import expect_fault
from tests.filters import streams
from tests.filters.streams import of_type, published


def levels(means, stay=60, seed=0):
    return np.random.default_rng(seed).normal(np.repeat(means, stay))


@pytest.mark.parametrize("spike_at", [0, 2, 7, 20])
def test_an_early_spike_takes_no_label(spike_at):
    values = levels([0, 10, 0, -10, 10])
    values[spike_at] = 40
    batch = OnlineHMM().update_many(values)
    assert batch.state[59::60].tolist() == [1, 2, 1, 3, 2]
    assert batch.state_count.max() == 3


@pytest.mark.parametrize("kind", ["scalar", "vector", "counts", "categories"])
def test_a_clear_regime_is_confirmed_within_five_observations(kind):
    delays = []
    for seed in range(5):
        stream = streams.stream(kind, "markov", np.repeat([1, 2, 3], 100), seed)
        births = of_type("state_born", stream.feed(stream.fresh()))
        delays += [event.t % 100 + 1 for event in births if event.t >= 100]
    assert len(delays) == 10
    assert max(delays) <= 5


@pytest.mark.parametrize("kind", streams.KINDS)
def test_noise_uses_up_no_label(kind):
    """A false state is merged away soon, but its number is gone and someone was told of it."""
    false_starts = 0
    for seed in range(40):
        stream = streams.stream(kind, "markov", [1] * 60, seed)
        false_starts += stream.feed(stream.fresh()).state_count.max() > 1
    assert false_starts <= 1


@pytest.mark.parametrize("kind", ["scalar", "counts", "categories"])
def test_after_a_long_quiet_old_and_new_regimes_are_both_recognised(kind):
    quiet = 150_000
    stream = streams.stream(
        kind, "markov", np.repeat([1, 2, 1, 3, 1, 2], [80, 80, quiet, 40, 40, 40])
    )
    hmm = stream.fresh()
    stream.feed(hmm, 0, 10_000)
    size, memory = len(hmm.to_bytes()), hmm.nbytes
    assert not of_type("state_born", stream.feed(hmm, 10_000, 160 + quiet))
    assert len(hmm.to_bytes()) < 1.5 * size
    assert hmm.nbytes < 1.1 * memory
    after = stream.feed(hmm, 160 + quiet)
    assert after.state[[9, 39, 49, 79, 89, 119]].tolist() == [3, 3, 1, 1, 2, 2]
    assert hmm.count == 3


@pytest.mark.parametrize("kind", ["scalar", "counts", "categories"])
def test_a_quiet_streams_snapshot_is_small(kind, request):
    expect_fault(request, kind == "scalar", "its window is then nearly full, which makes 211 kB")
    stream = streams.stream(kind, "markov", np.repeat([1, 2, 1], [80, 80, 9840]))
    hmm = stream.fresh()
    stream.feed(hmm)
    assert len(hmm.to_bytes()) < 200_000


@pytest.mark.parametrize("dynamics", streams.DYNAMICS)
def test_at_the_bound_the_stalest_retires_and_returns_with_its_label(dynamics):
    values, hmm = levels([0, 20, 0, 40, 60, 20]), OnlineHMM(max_states=3, dynamics=dynamics)
    times = np.arange(len(values))
    first = hmm.update_many(values[:300], times[:300])
    assert [event.state for event in of_type("state_retired", first)] == [2]
    assert [state.retired for state in hmm.states().states] == [False, True, False, False]
    assert list(hmm.states().transitions) == [1, 3, 4]
    assert list(hmm.forecast(1).steps[0].state_probabilities) == [1, 3, 4]

    restored = OnlineHMM.from_bytes(hmm.to_bytes())
    second = hmm.update_many(values[300:], times[300:])
    assert set(second.state[5:]) == {2}
    assert [event.state for event in of_type("state_retired", second)] == [1]
    assert not of_type("state_born", second)
    assert max(*first.state_count, *second.state_count) == hmm.count == 3
    assert published(restored.update_many(values[300:], times[300:])) == published(second)


def test_labels_are_never_reused_however_many_regimes_pass():
    means = 30.0 * np.random.default_rng(0).permutation(24)
    values, hmm = levels(means, 40), OnlineHMM(max_states=2, ar_order=0)
    batch = hmm.update_many(values)
    assert batch.state[39::40].tolist() == list(range(1, 25))
    assert batch.state_count.max() == 2
    assert OnlineHMM.from_bytes(hmm.to_bytes()).states() == hmm.states()


def test_one_state_at_a_time():
    batch = OnlineHMM(max_states=1).update_many(levels([0, 20, 0]))
    assert batch.state[59::60].tolist() == [1, 2, 1]
    assert set(batch.state_count) == {1}


def test_min_duration_ignores_shorter_stays():
    truth = np.repeat([1, 2, 1, 2, 1, 3, 1, 2, 1], [200, 8, 150, 8, 150, 120, 100, 8, 60])
    values = streams.emit("scalar", truth, np.random.default_rng(0))
    assert OnlineHMM().update_many(values).state_count[-1] == 3
    hmm = OnlineHMM(min_duration=30)
    batch = hmm.update_many(values)
    assert batch.state_count.max() == 2
    assert [event.onset for event in of_type("state_changed", batch)] == approx([516, 636], abs=3)
    segments = hmm.hindsight(values).segments()
    assert [(s.start, s.state) for s in segments] == [(0, 1), (516, 2), (636, 1)]
    assert hmm.inferred()["min_duration"] == 30


@pytest.mark.parametrize("half_life", [50, 400])
def test_with_a_half_life_a_state_follows_its_drift(half_life):
    """Exponential weights trail a steady drift by its slope times their mean age."""
    truth, slope = np.tile(np.repeat([0, 1], 100), 40), 0.25 / half_life
    drift = slope * np.cumsum(truth == 0)
    values = np.random.default_rng(0).normal(np.where(truth, -30, drift))
    hmm = OnlineHMM(half_life=half_life)
    batch = hmm.update_many(values)
    assert batch.state_count.max() == 2
    assert np.mean(batch.state == truth + 1) > 0.98
    assert hmm.states().states[0].mean == approx(
        drift[-1] - slope * half_life / np.log(2), abs=0.35
    )


def test_a_half_life_keeps_a_slow_drift_in_one_state():
    hmm = OnlineHMM(half_life=100)
    hmm.update_many(np.random.default_rng(0).normal(0.002 * np.arange(6000)))
    assert hmm.count == 1
    assert hmm.states().states[0].mean == approx(11.7, abs=0.4)


def test_a_step_without_noise_is_a_regime():
    batch = OnlineHMM().update_many([5.0] * 300 + [7.0] * 100 + [5.0] * 50)
    assert batch.state[[299, 399, 449]].tolist() == [1, 2, 1]


def test_a_name_stays_with_its_label():
    hmm = OnlineHMM()
    hmm.update_many(levels([0, 20]))
    revision = hmm.revision
    hmm.name_state(2, "<b>busy</b> é")
    assert hmm.revision > revision
    hmm = OnlineHMM.from_bytes(hmm.to_bytes())
    hmm.update_many(levels([-20, 20]))
    assert [state.name for state in hmm.states().states] == [None, "<b>busy</b> é", None]
    hmm.name_state(2, None)
    assert hmm.states().states[1].name is None
    with pytest.raises(KeyError):
        hmm.name_state(4, "unseen")


@pytest.mark.parametrize("min_duration", [30, 100])
def test_a_regime_that_has_yet_to_last_has_no_label_rather_than_a_wrong_one(min_duration):
    truth = np.repeat([1, 2, 1, 3], 200)
    values = np.random.default_rng(0).normal(np.repeat([0, 10, 0, -10], 200))
    state = OnlineHMM(min_duration=min_duration).update_many(values).state
    assert ((state != truth) & (state != 0)).sum() <= 6
    assert (state[200 + min_duration + 5 : 400] == 2).all()
