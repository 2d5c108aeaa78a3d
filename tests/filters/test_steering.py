"""Settings that ask for less, and states shared from a model."""

import numpy as np
import pytest

from sohmm import InputError, OnlineHMM
from tests.filters.streams import of_type, published


def levels(means, stay=120):
    return np.random.default_rng(0).normal(np.repeat(means, stay, axis=0))


def test_n_states_bounds_the_labels_and_every_value_gets_one():
    batch = OnlineHMM(n_states=2).update_many(levels([0, 50, 8, 70, -9, 44]))
    assert batch.state[119:360:120].tolist() == [1, 2, 1]
    assert 0 not in batch.state[130:]
    assert len(of_type("state_born", batch)) == 2


def test_under_n_states_every_level_gets_the_nearest_label():
    batch = OnlineHMM(n_states=2).update_many(levels([0, 50, 8, 70, -9, 44]))
    assert batch.state[119::120].tolist() == [1, 2, 1, 2, 1, 2]


@pytest.mark.parametrize("settings", [{"n_states": 2}, {"min_change": 20}])
def test_states_under_one_label_make_no_events_and_survive_a_snapshot(settings):
    values, hmm = levels([0, 50, 8, 0, 58, 50, 8]), OnlineHMM(**settings)
    first = hmm.update_many(values[:242])
    restored, revision = OnlineHMM.from_bytes(hmm.to_bytes()), hmm.revision
    rest = hmm.update_many(values[242:])
    assert published(restored.update_many(values[242:])) == published(rest)
    told = [(e.type, e.state) for e in first.events + rest.events if e.type != "anomaly"]
    assert told[3:] == [("state_changed", label) for label in (1, 2, 1)]
    assert hmm.revision > revision  # A replay would not find the states again.


def test_a_label_that_covers_two_levels_leaves_rhythm_to_be_learned():
    noise = np.random.default_rng(0).normal(size=1500)
    hmm = OnlineHMM(n_states=2)
    hmm.update_many(np.convolve(noise, 0.8 ** np.arange(30), "valid"))
    assert hmm.inferred()["ar_order"] > 0


def test_more_regimes_than_max_states_do_not_take_turns_to_retire():
    values, hmm = levels([0, 20, 40, 60, 80, 100] * 8, 50), OnlineHMM(max_states=4)
    batch = hmm.update_many(values)
    assert batch.state.max() <= 6
    assert batch.state_count.max() == 4
    assert max(event.t for event in of_type("state_retired", batch)) < 600
    assert 0 not in batch.state[900:]
    assert OnlineHMM.from_bytes(hmm.to_bytes()).states() == hmm.states()


def test_a_level_that_never_lasts_min_duration_gets_no_label_and_leaves_no_gaps():
    means = np.repeat(np.resize([0, 10, 30, 10], 60), np.resize([200, 30, 150, 30], 60))
    batch = OnlineHMM(min_duration=60).update_many(levels(means, 1))
    assert batch.state.max() == 2
    assert np.mean(batch.state == 0) < 0.03


def test_the_model_stays_bounded_however_many_regimes_share_a_label():
    hmm = OnlineHMM(n_states=2, max_states=2, ar_order=0)
    batch = hmm.update_many(levels([0, 1000, *range(30, 400, 15), 990], 30))
    assert batch.state[29::30].tolist() == [1, 2, *[1] * 25, 2]
    assert OnlineHMM.from_bytes(hmm.to_bytes()).count == 2


def test_with_a_model_its_own_count_means_these_states_only():
    first = OnlineHMM()
    first.update_many(levels([0, 50]))
    hmm = OnlineHMM(initial_model=first.model(), n_states=2)
    assert set(hmm.update_many(levels([50, 90])).state[3:]) == {2}
    with pytest.raises(InputError, match="n_states is 1"):
        OnlineHMM(initial_model=first.model(), n_states=1)


def test_min_change_leaves_smaller_differences_in_one_state():
    values = levels([0, 7, 50, 58, 0, 7, 58])
    assert OnlineHMM().update_many(values).state_count[-1] == 4
    batch = OnlineHMM(min_change=15).update_many(values)
    assert batch.state[119::120].tolist() == [1, 1, 2, 2, 1, 1, 2]


def test_min_change_may_be_given_by_column():
    values = levels([[0, 0], [9, 0], [0, 9]])
    batch = OnlineHMM(columns=["a", "b"], min_change={"a": 20}).update_many(values)
    assert batch.state[119::120].tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"min_change": [1, 2, 3]}, "min_change has 3 numbers"),
        ({"min_change": {"c": 1}, "columns": ["a", "b"]}, "unknown field 'c'"),
        ({"min_change": -1}, "min_change must be a number"),
        ({"n_states": 5, "max_states": 4}, "max_states is 4"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_by_name(settings, cause):
    with pytest.raises(InputError, match=cause):
        OnlineHMM(**settings).update_many(levels([[0, 0]]))
