"""An `anomaly` event is one for an episode, and only for what the stream does not always do."""

import numpy as np
import pytest
from pytest import approx

from sohmm import OnlineHMM
from sohmm.filters.anomalies import signals
from sohmm.filters.snapshots import parts
from tests.filters import streams
from tests.filters.streams import of_type

MONDAY = 1_799_625_600


def noise(length, seed=0):
    """Bounded, so that it sets no record of its own."""
    return np.random.default_rng(seed).normal(size=length).clip(-3, 3)


def anomalies(values, times=None, after=0, **settings):
    batch = OnlineHMM(**settings).update_many(values, times)
    return [event for event in of_type("anomaly", batch) if event.t >= after]


def told(values, times=None, after=0, **settings):
    return [event.t for event in anomalies(values, times, after, **settings)]


@pytest.mark.parametrize("at", [12, 40, 300, 5000])
@pytest.mark.parametrize("spike", [8, -8])
def test_a_plain_spike_is_told_at_once_at_any_age(at, spike):
    values = noise(at + 100)
    values[at] = spike
    (event,) = anomalies(values)
    assert (event.t, event.onset, event.after) == (at, at, spike)
    assert event.before == approx(0, abs=0.6)


def test_a_spike_in_one_of_many_columns_is_told_with_its_name():
    values = np.random.default_rng(0).normal(size=(300, 32))
    values[250, 7] = 8
    assert [(event.t, event.columns) for event in anomalies(values)] == [(250, ["7"])]


@pytest.mark.parametrize(
    ("kind", "spike"),
    [("scalar", 8.0), ("vector", [0.0, 13.0, 100.0]), ("counts", 23), ("categories", "panic")],
)
def test_a_rare_spike_is_told_again_long_after(kind, spike):
    stream = streams.stream(kind, "markov", [1] * 2600)
    stream.values[500] = stream.values[2500] = spike
    assert told(stream.values, after=100, **stream.settings) == [500, 2500]


def test_a_spike_that_keeps_coming_is_told_twice_and_a_far_larger_one_again():
    values = noise(4000)
    values[500::300] = 20
    values[3700] = 40
    assert told(values) == [500, 800, 3700]


def test_a_habit_is_forgotten_once_it_has_long_stopped():
    values = noise(10_100)
    values[[300, 600, 900, 10_000]] = 20
    assert told(values) == [300, 600, 10_000]


def test_spikes_at_random_times_and_of_random_sizes_seldom_page():
    counts = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        spikes = np.where(random.random(8000) < 0.01, random.uniform(3, 10, 8000), 1)
        counts.append(len(told(random.lognormal(4, 0.1, 8000) * spikes, after=2000)))
    assert np.mean(counts) <= 1.5  # of 60 spikes


@pytest.mark.parametrize("columns", [1, 16])
def test_normal_noise_seldom_pages(columns):
    runs = [np.random.default_rng(seed).normal(size=(4000, columns)) for seed in range(4)]
    assert sum(len(told(values)) for values in runs) <= 2


def test_a_ragged_burst_is_one_episode():
    values = noise(1000)
    values[[600, 601, 605, 620, 650]] = 12, 20, -15, 16, 22
    assert told(values) == [600]


def test_a_small_departure_does_not_hide_a_large_one():
    values = noise(1000)
    values[[600, 630]] = 8, 100
    assert told(values) == [600, 630]


def test_huge_spikes_do_not_hide_a_later_shift():
    values = noise(3000) + np.repeat([0, 2.5], [2500, 500])
    values[300::300] = 1e9
    (event,) = anomalies(values, after=700, n_states=1)
    assert 2500 <= event.t < 2530


def test_a_slow_climb_is_told_once_with_where_it_began():
    values = 30 + noise(5000) + np.r_[np.zeros(3000), np.linspace(0, 5, 2000)]
    (event,) = anomalies(values, columns=["heap"])
    assert 3000 < event.onset < event.t < 3800  # before the level has moved by two spreads
    assert event.text.startswith("heap drifted up to 31")
    assert event.before == approx(30, abs=0.2)


@pytest.mark.parametrize(("factor", "word"), [(0.0, "calm"), (1.9, "noisy")])
def test_a_change_of_noise_within_the_usual_range_is_told(factor, word):
    values = noise(3200)
    values[3000:] = (values[3000:] * factor).clip(-3, 3)
    event = anomalies(values, n_states=1)[0]
    assert 3000 < event.t < 3100
    assert f"unusually {word}" in event.text


def test_a_running_total_that_falls_to_zero_is_told():
    total = np.random.default_rng(0).normal(100, 10, 1200).cumsum()
    total[1000:] -= total[999]
    (event,) = anomalies(total, after=900)
    assert event.t == 1000
    assert (event.before, event.after) == approx((total[999], total[1000]), rel=0.01)


def test_a_gap_in_a_running_total_is_no_jump():
    total = np.random.default_rng(0).normal(100, 10, 1200).cumsum()
    total[1000:1050] = np.nan
    assert not any("jumped" in event.text for event in anomalies(total))


def test_a_return_to_a_known_state_is_no_anomaly():
    values = noise(3400) + np.repeat([0, 30, 0, 30], [2000, 100, 1200, 100])
    assert told(values) == [2000]


def test_nor_is_a_return_to_a_common_state_that_the_records_have_forgotten():
    levels = np.repeat([0, 30] * 6 + [0, 30], [100] * 12 + [9000, 100])
    assert told(noise(len(levels)) + levels) == [100]


def test_a_common_state_that_lasts_far_longer_than_ever_is_told():
    levels = np.repeat([0, 30] * 31, [200, 20] * 30 + [200, 200])
    (event,) = anomalies(noise(len(levels)) + levels, after=500)
    assert 6820 < event.t < 6900


def test_a_spike_between_two_known_levels_is_told():
    values = noise(2000) + np.repeat([0, 100, 200, 0, 200, 100, 0, 0], 250)
    values[1900] = 8
    assert told(values, after=600) == [1900]


def test_a_nightly_job_is_normal_at_night_and_not_at_noon():
    t, noon = np.arange(21 * 144), 20 * 144 + 72
    values = 12 + 60 * ((t % 144 == 18) | (t == noon)) + 1.5 * noise(len(t))
    assert told(values, MONDAY + 600.0 * t, after=7 * 144) == [noon]


def eventful():
    values = noise(3000) + np.r_[np.zeros(2400), np.linspace(0, 4, 600)]
    values[[300, 700, 1100, 1500, 1900]] = 9, 9, 9, 30, np.nan
    return values + 5 * np.sin(np.arange(3000) * np.pi / 12)


def test_episodes_do_not_depend_on_calls_or_on_snapshots():
    values, hmm, events = eventful(), OnlineHMM(), []
    for piece in np.split(values, [1, 2, 299, 300, 301, 720, 1501, 2500, 2600, 2601]):
        hmm = OnlineHMM.from_bytes(hmm.to_bytes())
        events += of_type("anomaly", hmm.update_many(piece))
    assert events == anomalies(values)
    assert len(events) >= 4


def test_a_snapshot_without_records_learns_them_from_its_values(monkeypatch):
    values, hmm = noise(2000), OnlineHMM()
    values[200::200] = 20
    values[1700] = 60
    hmm.update_many(values[:1500])
    header, arrays = parts.describe(hmm._engine)
    older = {name: array for name, array in arrays.items() if not name.startswith("records.")}
    assert len(older) < len(arrays)
    monkeypatch.setattr(parts, "describe", lambda _: (header, older))
    batch = OnlineHMM.from_bytes(hmm.to_bytes()).update_many(values[1500:])
    assert [event.t for event in of_type("anomaly", batch)] == [1700]


def test_the_running_median_is_exact():
    values, latest = np.random.default_rng(0).integers(20, size=300) * 1.0, np.zeros(signals.SPAN)
    found = [signals._median(latest, value, False) for value in values]
    windows = np.lib.stride_tricks.sliding_window_view(values, signals.SPAN)
    assert found[signals.SPAN - 1 :] == np.median(windows, axis=1).tolist()
