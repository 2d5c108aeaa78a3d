"""Shares, visits and stays are those that happened."""

import numpy as np
import pytest
from pytest import approx

from sohmm import OnlineHMM

HOUR = 3600


def noisy(means):
    return np.random.default_rng(0).normal(means)


def figures(hmm, name):
    return [getattr(state, name) for state in hmm.states().states if not state.merged_into]


@pytest.mark.parametrize("dynamics", ["markov", "continuous"])
def test_a_meter_that_reports_seldom_when_idle_is_measured_by_time(dynamics):
    is_busy = np.tile(np.repeat([0, 1], [21, 60]), 50)
    times = np.append(0, np.cumsum(np.where(is_busy, 30, HOUR)))[:-1]
    hmm = OnlineHMM(dynamics=dynamics, period=None if dynamics == "continuous" else 0)
    hmm.update_many(noisy(30 * is_busy), times)
    assert figures(hmm, "share") == approx([21 / 21.5, 0.5 / 21.5], abs=0.002)
    assert figures(hmm, "expected_seconds") == approx([21 * HOUR, HOUR / 2], rel=0.05)
    assert figures(hmm, "visits") == [50, 50]
    stays = [21 * HOUR, HOUR / 2] if dynamics == "continuous" else [21, 60]
    assert figures(hmm, "expected_duration") == approx(stays, rel=0.2)
    assert hmm.states().stay.seconds == approx(59 * 30, abs=60)


def test_such_a_meter_uses_up_no_label():
    is_busy = np.repeat([0, 1], [21, 60])
    times = np.append(0, np.cumsum(np.where(is_busy, 30, HOUR)))[:-1]
    assert OnlineHMM(dynamics="continuous").update_many(noisy(30 * is_busy), times).state[-1] == 2


def test_a_state_seen_once_briefly_has_that_stay():
    hmm = OnlineHMM()
    hmm.update_many(noisy(np.repeat([0, 10, 0, 10, 40, 0], [90, 100, 110, 80, 5, 20])))
    assert figures(hmm, "expected_duration") == approx([100, 90, 5], abs=1)
    assert figures(hmm, "visits") == [3, 2, 1]
    assert figures(hmm, "expected_seconds") == [None] * 3


def test_an_outage_and_a_new_recording_belong_to_no_state():
    times, hmm = 60.0 * np.arange(400), OnlineHMM()
    times[100:] += 1000 * HOUR
    values = noisy(np.repeat([0, 10], 200))
    hmm.update_many(values[:300], times[:300])
    hmm.update_many(values[300:], times[:100], new_sequence=True)
    assert figures(hmm, "expected_seconds") == approx([12_000, 12_000], rel=0.01)


@pytest.mark.parametrize("frozen", [False, True])
def test_counts_outlast_the_window_a_snapshot_and_a_merger(frozen):
    values, hmm = noisy(np.tile(np.repeat([0, 20, 0, 20, 50], 53), 30)), OnlineHMM(period=0)
    hmm.update_many(values[:1000])
    hmm.learning = not frozen
    hmm.update_many(values[1000:])
    hmm = OnlineHMM.from_bytes(hmm.to_bytes())
    assert figures(hmm, "visits") == [60, 60, 30]
    hmm.merge_states(2, 1)
    assert figures(hmm, "visits") == [30, 30]
    assert figures(hmm, "expected_duration") == approx([212, 53], abs=1)


def test_a_seasonal_state_says_that_its_sd_leaves_the_season_out():
    hmm, plain = OnlineHMM(), OnlineHMM()
    hmm.update_many(noisy(10 * np.sin(np.arange(600) * np.pi / 12)))
    plain.update_many(noisy(np.zeros(100)))
    assert figures(hmm, "sd") == approx([1], abs=0.2)
    assert figures(hmm, "seasonal") + figures(plain, "seasonal") == [True, False]
