from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

from sohmm import OnlineHMM
from tests.filters import streams
from tests.filters.streams import of_type

COLUMNS = ["cpu", "disk", "fan", "heat", "load"]


@pytest.mark.parametrize("burst", [1, 2, 3])
@pytest.mark.parametrize(
    ("kind", "spike"), [("scalar", 50.0), ("vector", [0.0, 50.0, 100.0]), ("counts", 500)]
)
def test_a_short_burst_is_one_anomaly_and_no_state(kind, spike, burst):
    stream = streams.stream(kind, "markov", [1] * 400)
    stream.values[300 : 300 + burst] = [spike] * burst
    batch = stream.feed(stream.fresh())
    assert [(e.t, e.score) for e in of_type("anomaly", batch)] == [(300, batch.anomaly_score[300])]
    assert [event.type for event in batch.events if event.type != "anomaly"] == ["state_born"]
    assert set(batch.state[301 + burst :]) == {1}


def test_a_birth_says_when_the_regime_began_and_what_it_followed():
    stream = streams.stream("scalar", "markov", np.repeat([1, 2, 3], 80))
    batch = stream.feed(stream.fresh())
    births = of_type("state_born", batch)
    assert [(e.state, e.previous, e.onset) for e in births] == [
        (1, None, 0),
        (2, 1, 80),
        (3, 2, 160),
    ]
    assert set(batch.state[81 : births[1].t]) == {0}
    assert batch.state[births[1].t] == 2


def test_changes_do_not_flicker_when_labels_do():
    truth = np.tile(np.repeat([0, 1], 150), 12)
    batch = OnlineHMM().update_many(np.random.default_rng(0).normal(1.5 * truth))
    changes = [event for event in of_type("state_changed", batch) if event.t >= 900]
    assert np.count_nonzero(np.diff(batch.state[899:])) > 1.5 * len(changes)
    assert len(changes) == approx(18, abs=2)
    assert all(later.previous == earlier.state for earlier, later in pairwise(changes))
    assert np.median([abs((event.onset + 75) % 150 - 75) for event in changes]) <= 5


@pytest.mark.parametrize("family", ["real", "counts"])
@pytest.mark.parametrize("columns", [COLUMNS, None])
def test_events_name_the_columns_that_moved(family, columns):
    means = np.full((300, 5), 100.0) * [1, 50, 1, 1, 2]
    means[100:200, 3] += 150
    means[100:200, 0] += 90
    means[260, 2] += 200
    random = np.random.default_rng(0)
    values = random.poisson(means) if family == "counts" else random.normal(means, means[0] ** 0.5)
    batch = OnlineHMM(family=family, columns=columns).update_many(values)
    names = columns or ["0", "1", "2", "3", "4"]
    for event in of_type("state_born", batch)[1:] + of_type("state_changed", batch):
        assert event.columns == [names[3], names[0]]
    assert len(of_type("state_changed", batch)) == 2
    anomalies = {event.t: event.columns for event in of_type("anomaly", batch)}
    assert (anomalies[100], anomalies[260]) == ([names[3], names[0]], [names[2]])


def test_the_count_changes_only_with_an_event():
    """Faint regimes, so that states are split and merged as well as born."""
    effects, seen = {"state_born": 1, "states_merged": -1, "state_retired": -1}, set()
    for seed in range(8):
        random = np.random.default_rng(seed)
        hmm = OnlineHMM()
        batch = hmm.update_many(random.normal(1.3 * streams.markov_path(1500, [25] * 4, random)))
        changes = np.zeros(len(batch), int)
        for event in batch.events:
            changes[event.t] += effects.get(event.type, 0)
            seen.add(event.type)
        assert changes.cumsum().tolist() == batch.state_count.tolist()
        born = [event.state for event in of_type("state_born", batch)]
        assert born == list(range(1, len(born) + 1))
        for merge in of_type("states_merged", batch):
            assert merge.state < merge.previous
            assert merge.previous not in batch.state[merge.t :]
            assert hmm.states().states[merge.previous - 1].merged_into in hmm.states().transitions
        assert sum(state.share for state in hmm.states().states) == approx(1)
    assert {"state_split", "states_merged"} <= seen


def test_an_event_can_be_read_alone():
    values = np.random.default_rng(0).normal(np.repeat([30, 45, 30], 80), 0.01)
    times, hmm = 1_799_625_600 + 60.0 * np.arange(240), OnlineHMM(columns=["cpu"])
    hmm.update_many(values[:80], times[:80])
    hmm.name_state(1, "idle")
    batch = hmm.update_many(values[80:], times[80:])
    born, (_, back) = of_type("state_born", batch)[0], of_type("state_changed", batch)
    assert born.text.startswith("cpu rose from 30 (idle) to 45")
    assert born.text.endswith("(state 2), a new state, at 2027-01-11 01:20:00 UTC")
    assert (born.novel, born.onset_time, born.previous_name) == (True, times[80], "idle")
    assert (born.before, born.after) == approx((30, 45), abs=0.02)
    assert back.text.startswith("cpu fell from 45 (state 2) to 30 (idle)")
    assert (back.novel, back.onset_time, back.state_name) == (None, times[160], "idle")


def test_a_split_and_the_first_state_are_not_novel():
    random = np.random.default_rng(0)
    batch = OnlineHMM().update_many(random.normal(5.0 * (np.arange(200) % 3)))
    assert len(of_type("state_split", batch)) == 2
    assert not any(event.novel for event in batch.events)


def test_the_first_stay_in_a_new_state_is_timed_from_its_onset():
    hmm = OnlineHMM()
    hmm.update_many(np.random.default_rng(0).normal(np.repeat([0, 50], 80)), 60.0 * np.arange(160))
    assert hmm.states().stay.seconds == 79 * 60


@pytest.mark.parametrize(
    ("levels", "sd", "went"),
    [
        ((101_325, 101_340), 0.1, "from 101325 (state 1) to 101340 (state 2)"),
        ((50.001, 50.004), 1e-5, "from 50.001 (state 1) to 50.004 (state 2)"),
        ((12.5, 250_000), 1e-3, "from 12.5 (state 1) to 250000 (state 2)"),
    ],
)
def test_a_sentence_has_the_digits_that_tell_its_levels_apart(levels, sd, went):
    batch = OnlineHMM().update_many(np.random.default_rng(0).normal(np.repeat(levels, 100), sd))
    assert went in of_type("state_born", batch)[1].text


def test_a_sentence_tells_the_time_by_the_streams_clock():
    [event] = OnlineHMM(timezone="Europe/Berlin").update(1.0, "2027-07-01T04:05Z").events
    assert event.text.endswith("at 2027-07-01 06:05:00 CEST")
