"""Models that carry a calendar, inputs, or the season and the past of counts."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from sohmm import InputError, OnlineHMM, align, score
from tests.filters.baseline.clocks import DAY, MONDAY, clock, wave
from tests.tools.series import typed

KINDS = ["day", "week in proportion", "counts by the day", "counts by the step", "inputs", "log"]


def metric(kind, length=9000):
    """Values, their times, and the settings that a copy needs too."""
    random, times = np.random.default_rng(0), clock(100, 900)[:length]
    noise, high = random.normal(size=length), np.arange(length) % 1531 > 1100
    match kind:
        case "day":
            return 80 + 25 * wave(times) + 2 * noise + 20 * high, times, {}
        case "week in proportion":
            weekend = (times - MONDAY) // DAY % 7 >= 5
            usual = (900 + 600 * wave(times)) * np.where(weekend, 0.5, 1)
            return usual * np.exp(0.05 * noise), times, {}
        case "counts by the day":
            return random.poisson(50 + 35 * wave(times)), times, {"family": "counts"}
        case "counts by the step":
            means = 40 + 30 * np.sin(np.arange(length) * 2 * np.pi / 12)
            return random.poisson(means), np.full(length, np.nan), {"family": "counts"}
        case "inputs":
            speed = np.repeat(random.choice([600.0, 900, 1200, 1500], length // 60), 60)
            power = (speed / 100) ** 3 * (4 + high) * np.exp(0.02 * noise)
            return np.column_stack([speed, power]), times, {}
    return np.exp(3 + 0.1 * noise + high), times, {"transform": "log"}


@cache
def trained(kind):
    values, times, settings = metric(kind)
    own = {"columns": ["speed", "power"], "inputs": ["speed"]} if kind == "inputs" else {}
    source = OnlineHMM(**settings, **own)
    source.update_many(values[:5000], times[:5000])
    model = json.loads(json.dumps(source.model(), allow_nan=False))
    source.learning = False
    return model, source.update_many(values[5000:], times[5000:]), settings


@pytest.mark.parametrize(
    ("kind", "field"),
    [*zip(KINDS, ["calendar", "scale", "calendar", "season", "inputs", "transform"], strict=True)],
)
def test_a_frozen_copy_and_the_score_predict_as_the_source_does(kind, field):
    model, expected, settings = trained(kind)
    assert field in model
    copy = OnlineHMM(initial_model=model, **settings)
    copy.learning = False
    found = copy.update_many(expected.value, expected.time)
    assert (found.state == expected.state).mean() > 0.99
    assert np.abs(found.log_predictive - expected.log_predictive)[40:].mean() < 0.01
    scored = [score(model, expected.value[:end], times=expected.time[:end]) for end in (40, 500)]
    assert scored[1] - scored[0] == approx(expected.log_predictive[40:500].sum(), abs=3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_learning_copy_keeps_the_effects_through_a_snapshot(kind):
    model, expected, settings = trained(kind)
    copy = OnlineHMM(initial_model=model, **settings)
    restored = OnlineHMM.from_bytes(copy.to_bytes())
    assert len(copy.forecast(3).steps) == 3
    found = copy.update_many(expected.value, expected.time)
    again = restored.update_many(expected.value[:600], expected.time[:600])
    np.testing.assert_array_equal(again.log_predictive, found.log_predictive[:600])
    assert (found.state == expected.state).mean() > 0.98
    assert (found.log_predictive - expected.log_predictive).mean() > -0.05
    assert copy.count == len(model["states"])
    assert align(model, copy.model()).mapping == {s["label"]: s["label"] for s in model["states"]}


def test_a_given_week_is_not_dropped_before_the_first_weekend():
    values, times, _ = metric("week in proportion")
    hmm, fortnight = (
        OnlineHMM(initial_model=trained("week in proportion")[0]),
        slice(56 * 96, 70 * 96),
    )
    assert (hmm.update_many(values[fortnight], times[fortnight]).state == 1).mean() > 0.99


def test_a_machine_with_another_response_at_other_speeds_keeps_the_labels():
    """Until the response is fitted again, the difference may pass for a local state."""
    model, _, _ = trained("inputs")
    random, level = np.random.default_rng(1), np.repeat([4, 5, 4], [900, 300, 300])
    speed = np.repeat(random.choice([1350.0, 1500], 25), 60)
    power = (
        (speed / 100) ** 3 * (speed / 1500) ** 0.6 * level * random.lognormal(0, 0.02, len(speed))
    )
    batch = OnlineHMM(initial_model=model).update_many(
        pd.DataFrame({"power": power, "speed": speed})
    )
    low, high = (state["label"] for state in model["states"])
    assert (batch.state == np.where(level == 4, low, high))[600:].mean() > 0.98


@pytest.mark.parametrize("kind", ["day", "week in proportion"])
def test_without_times_a_copy_goes_on_and_the_score_finds_the_phase(kind):
    model, expected, _ = trained(kind)
    untimed = OnlineHMM(initial_model=model).update_many(expected.value[:200])
    assert (untimed.log_predictive - expected.log_predictive[:200]).mean() > -0.1
    values, times = expected.value[333:2000], expected.time[333:2000]
    timed = score(model, pd.Series(values, pd.to_datetime(times, unit="s")))
    assert timed == score(model, values, times=times) == approx(score(model, values))


HOURS = {"seconds": DAY, "profile": np.repeat([0.0, 10.0], 12).tolist()}


def test_a_typed_calendar_and_input_are_scored_exactly():
    line = {"name": "load", "low": 0, "high": 10, "effects": [0, 5]}
    model = typed([20.0], [2.0]) | {"columns": ["heat", "load"], "inputs": [line]}
    model |= {"calendar": {"cycles": [HOURS]}, "scale": {"added": 0, "slope": 0.05}}
    rows, times = [[25, 4], [50, 20], [33, None]], MONDAY + 3600 * np.array([3, 15, 5])
    gains = (1 + 0.05 * np.array([2, 10, 10])) * np.array([1, 1.5, 1])
    expected = stats.norm(20 * gains, 2 * gains).logpdf([25, 50, 33]).sum()
    assert score(model, rows, times=times) == approx(expected)
    with pytest.raises(InputError, match="times are needed"):
        score(model, rows)
    with pytest.raises(InputError, match="coordinates"):
        score(model, [25.0], times=times[:1])


@pytest.mark.parametrize(
    ("learned", "declared", "level"),
    [
        ("Europe/Berlin", None, 10),
        ("Europe/Berlin", "America/Chicago", 0),
        ("UTC", "Asia/Tokyo", 10),
    ],
)
def test_a_calendar_in_a_declared_zone_moves_with_the_stream(learned, declared, level):
    model = typed([0.0]) | {"calendar": {"cycles": [HOURS], "timezone": learned}}
    hmm = OnlineHMM(initial_model=model, timezone=declared)
    assert hmm.update(float(level), MONDAY + 16 * 3600).log_predictive > -2


@pytest.mark.parametrize(
    ("kind", "settings", "named"),
    [
        ("day", {"period": 0}, "initial_model.calendar has a cycle of 1d, but period is 0"),
        ("day", {"inputs": ["speed"]}, r"initial_model.inputs are \[\]"),
        ("inputs", {"inputs": ["power"]}, "initial_model.inputs are"),
        ("log", {}, "initial_model.transform is log"),
    ],
)
def test_settings_that_contradict_the_effects_are_refused(kind, settings, named):
    with pytest.raises(InputError, match=named):
        OnlineHMM(initial_model=trained(kind)[0], **settings)


def test_counts_may_follow_their_past():
    random, counts = np.random.default_rng(0), [50]
    while len(counts) < 600:
        counts.append(random.poisson(10 + 0.8 * counts[-1]))
    model = typed([50.0], [11.8], family="counts") | {"lags": [1]}
    model["states"][0] |= {"autoregression": {"coefficients": [0.8], "intercept": 10}}
    model["states"][0]["evidence"] = 5000
    exact = stats.poisson(10 + 0.8 * np.array(counts[:-1])).logpmf(counts[1:]).sum()
    assert score(model, counts) == approx(exact, abs=3)
    hmm = OnlineHMM(initial_model=model)
    assert hmm.update_many(counts).log_predictive[1:].sum() == approx(exact, abs=5)
    learned = OnlineHMM.from_bytes(hmm.to_bytes()).model()
    assert learned["states"][0]["autoregression"]["coefficients"] == approx([0.8], abs=0.03)
    assert score(learned, counts) == approx(exact, abs=5)
