"""Days and weeks, found unaided or declared."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from sohmm import InputError, OnlineHMM
from tests.filters.baseline.clocks import DAY, MONDAY, changes, clock, wave


@pytest.mark.parametrize(("seconds", "days"), [(3, 4), (60, 6), (420, 8), (3600, 20)])
def test_a_day_is_found_through_gaps_and_jitter(seconds, days):
    random, times = np.random.default_rng(seconds), clock(days, seconds)
    times += random.uniform(-0.15, 0.15, len(times)) * seconds
    times = times[(random.random(len(times)) > 0.1) & (np.abs(times - MONDAY - 1.4 * DAY) > 7000)]
    hmm = OnlineHMM()
    batch = hmm.update_many(random.normal(80 + 25 * wave(times), 2), times)
    assert hmm.inferred()["cycles"] == ["1d"]
    assert not changes(batch, 0.8 * len(times))
    [state] = [state for state in hmm.states().states if state.sd is not None]
    assert (state.mean, state.sd) == (approx(80, abs=1), approx(2, rel=0.25))
    steps = hmm.forecast(12).steps
    coming = np.array([step.time for step in steps])
    assert np.diff(coming) == approx(seconds, rel=0.02)
    assert [step.mean for step in steps] == approx(80 + 25 * wave(coming), abs=2.5)


def traffic(times, seed):
    weekend = (times - MONDAY) // DAY % 7 >= 5
    noise = np.random.default_rng(seed).lognormal(0, 0.05, len(times))
    return (900 + 600 * wave(times)) * np.where(weekend, 0.5, 1) * noise


@pytest.mark.parametrize("hour", [3, 15])
def test_a_rise_in_proportion_shows_by_night_as_by_day_and_lasts(hour):
    times = clock(45, 600)
    rise, hmm = int(np.searchsorted(times, MONDAY + 24 * DAY + hour * 3600)), OnlineHMM()
    values = traffic(times, hour) * np.where(np.arange(len(times)) >= rise, 1.4, 1)
    batch = hmm.update_many(values, times)
    assert hmm.inferred()["cycles"] == ["1d", "1w"]
    assert not changes(batch, 19 * 144, rise)
    assert rise <= changes(batch, rise)[0] < rise + 12
    labels = hmm.hindsight(values, times).state
    assert np.mean(labels[:rise] == 1) > 0.98 > 0.02 > np.mean(labels[rise:] == 1)
    assert np.mean(hmm.hindsight(values).state == labels) > 0.99


def test_scores_are_densities_of_the_values_as_sent():
    times = clock(28, 600)
    values = traffic(times, 0)
    batch = OnlineHMM().update_many(values, times)
    best = -np.log(values * 0.05 * np.sqrt(2 * np.pi * np.e))
    assert (best - batch.log_predictive)[-1000:].mean() == approx(0.05, abs=0.1)


@pytest.mark.parametrize("minutes", [1, 25])
def test_a_nightly_job_is_part_of_the_day(minutes):
    times = clock(9, 60)
    is_running = (times % DAY // 60 - 197) % 1440 < minutes
    values = np.random.default_rng(minutes).normal(8 + 50 * is_running)
    batch = OnlineHMM().update_many(values, times)
    assert not changes(batch, 6 * 1440)
    assert batch.anomaly_score[6 * 1440 :][is_running[6 * 1440 :]].max() < 4


@pytest.mark.parametrize("is_declared", [False, True])
@pytest.mark.parametrize(
    ("zone", "start"), [("America/Chicago", "2027-02-22"), ("Europe/Lisbon", "2027-10-11")]
)
def test_summer_time_is_no_regime(zone, start, is_declared):
    index = pd.date_range(start, periods=27 * 144, freq="10min", tz=zone)
    is_open = (index.hour >= 8) & (index.hour < 18)
    values = pd.Series(
        np.random.default_rng(0).normal(
            10 + 40 * is_open + 6 * np.cos(index.hour / 24 * 2 * np.pi), 2
        ),
        index,
    )
    batch = OnlineHMM(timezone=zone if is_declared else None).update_many(values)
    assert not changes(batch, 10 * 144)
    assert np.sum(batch.anomaly_score[10 * 144 :] > 6) <= (0 if is_declared else 6)


@pytest.mark.parametrize("slack", [0, 0.5])
def test_a_machine_with_a_timetable_keeps_its_states(slack):
    random, times = np.random.default_rng(0), clock(16, 120)
    hour, day = times % DAY / 3600, ((times - MONDAY) // DAY).astype(int)
    is_on = (hour > random.normal(7, slack, 16)[day]) & (hour < random.normal(17, slack, 16)[day])
    hmm = OnlineHMM()
    batch = hmm.update_many(random.normal(1 + 30 * is_on, 0.4), times)
    assert hmm.inferred()["cycles"] == []
    assert np.mean(batch.state == 1 + is_on) > 0.99


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["noise", "walk", "bursts"])
def test_no_season_is_seen_where_there_is_none(kind, seed):
    random, times = np.random.default_rng(seed), clock(16, 300)
    noise = random.normal(size=len(times))
    bursts = np.repeat(random.random(len(times) // 8) < 0.1, 8) * random.lognormal(3, 1, len(times))
    hmm = OnlineHMM()
    hmm.update_many({"noise": noise, "walk": noise.cumsum(), "bursts": bursts}[kind], times)
    assert hmm.inferred()["cycles"] == []


@pytest.mark.parametrize("by_clock", [False, True])
def test_counts_have_seasons(by_clock):
    times = clock(40, 3600)
    rate = (20 + 17 * wave(times)) * np.where(np.arange(len(times)) >= 800, 2, 1)
    hmm = OnlineHMM(family="counts")
    batch = hmm.update_many(np.random.default_rng(0).poisson(rate), times if by_clock else None)
    assert hmm.inferred()["period"] == 24
    assert not changes(batch, 400, 800)
    assert changes(batch, 800, 830)
    errors = [step.mean for step in hmm.forecast(24).steps] - rate[-24:]
    assert np.sqrt(np.mean(errors**2)) < 3  # The noise of one value is 6.


def test_a_declared_cycle_is_used_from_its_second_turn():
    times = clock(0.9, 60)
    pattern = 10 * np.sin(2 * np.pi * np.append(times, times[-1] + 60) / (8 * 3600))
    hmm = OnlineHMM(period="8h")
    hmm.update_many(np.random.default_rng(0).normal(pattern[:-1]), times)
    assert hmm.inferred()["cycles"] == ["8h"]
    assert hmm.forecast(1).steps[0].mean == approx(pattern[-1], abs=1)


def test_a_season_outlives_missing_and_wild_times():
    times = clock(14, 600)
    values, given = np.random.default_rng(0).normal(30 * wave(times)), times.copy()
    given[1200], given[1300], given[1500:1700] = 4e9, 0, np.nan
    assert not changes(OnlineHMM().update_many(values, given), 1400)


def test_results_do_not_depend_on_calls_or_snapshots_and_memory_is_bounded():
    times = clock(100, 900)
    values, hmm, parts, sizes = traffic(times, 1), OnlineHMM(timezone="Europe/Berlin"), [], []
    whole = OnlineHMM(timezone="Europe/Berlin").update_many(values, times)
    for span in np.split(np.arange(len(times)), np.cumsum(np.resize([1, 7, 431], 63))):
        parts.append(hmm.update_many(values[span], times[span]).log_predictive)
        sizes.append(len(data := hmm.to_bytes()))
        hmm = OnlineHMM.from_bytes(data)
    assert np.array_equal(np.concatenate(parts), whole.log_predictive, equal_nan=True)
    assert max(sizes[45:]) < 1.1 * max(sizes[:45])


def test_periods_compare_however_they_are_spelled():
    assert OnlineHMM(period=["168h", "1d", "24h"]).settings.period == ["1d", "1w"]
    assert OnlineHMM(period=["90m"]).settings == OnlineHMM(period="1h30m").settings
    assert OnlineHMM(period="24").settings.period == 24


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"period": "daily"}, "such as 90s"),
        ({"period": [24, 168]}, "durations"),
        ({"period": []}, "durations"),
        ({"period": "100w"}, "from 1s to 400d"),
        ({"period": "1d", "family": "categorical"}, "categorical"),
        ({"timezone": "Mars/Olympus"}, "IANA"),
    ],
)
def test_refusals_name_the_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        OnlineHMM(**settings)


@pytest.mark.parametrize("seed", range(2))
def test_a_counter_s_day_and_night_are_one_state(seed):
    times = clock(12, 300)
    total = np.random.default_rng(seed).poisson(300 * (50 + 40 * wave(times))).cumsum()
    hmm = OnlineHMM(transform="rate")
    assert not changes(hmm.update_many(total, times), 7 * 288)
    assert hmm.count == 1


def test_summer_time_is_followed_during_a_raised_state():
    index = pd.date_range("2027-02-22", periods=27 * 144, freq="10min", tz="America/Chicago")
    is_open, is_raised = (index.hour >= 8) & (index.hour < 18), np.arange(len(index)) >= 18 * 144
    day = 10 + 40 * is_open + 6 * np.cos(index.hour / 24 * 2 * np.pi)
    values = np.random.default_rng(0).normal(day + 25 * is_raised, 2)
    batch = OnlineHMM().update_many(pd.Series(values, index))
    assert changes(batch, 18 * 144, 18 * 144 + 20)
    assert not changes(batch, 19 * 144)
