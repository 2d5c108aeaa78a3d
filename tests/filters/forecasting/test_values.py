"""Each step's spread, time and bounds, and what the stream's own past adds to the model."""

import numpy as np
import pytest
from pytest import approx

from benchmarks.accuracy.chains import CHAINS
from benchmarks.accuracy.forecasts import backtest
from benchmarks.accuracy.methods import Sohmm
from sohmm import OnlineHMM
from sohmm.filters.forecasting import blend, paths
from tests.filters.streams import is_finite

MONDAY = 1_799_625_600


def fed(values, times=None, **settings):
    hmm = OnlineHMM(**settings)
    hmm.update_many(values, times)
    return hmm


def quantiles(hmm, horizon, levels):
    return np.array([list(step.quantiles.values()) for step in hmm.forecast(horizon, levels).steps])


def fading_bursts(length=2000, seed=0):
    random = np.random.default_rng(seed)
    bursts = (random.random(length) < 0.01) * random.uniform(3, 10, length)
    level = 1 + np.convolve(bursts, 0.85 ** np.arange(60))[:length]
    return 20 * level * random.lognormal(0, 0.25, length)


@pytest.mark.parametrize(
    ("draw", "settings", "sd"),
    [
        (lambda random: random.normal(50, 3, 1500), {}, 3),
        (lambda random: random.normal(50, 3, (1500, 2)) * [1, 10], {}, [3, 30]),
        (lambda random: random.poisson(16, 1500), {"family": "counts"}, 4),
        (lambda random: random.lognormal(np.log(50), 0.1, 1500), {"transform": "log"}, 5),
        (lambda random: random.exponential(5, 1500), {}, 5),
        (lambda random: random.normal(0, 3, 300), {"textbook": {"stickiness": 50}}, 3),
    ],
)
def test_a_step_has_the_spread_of_the_values(draw, settings, sd):
    hmm = fed(draw(np.random.default_rng(0)), **settings)
    assert hmm.forecast(3).steps[-1].sd == approx(sd, rel=0.15)


def test_the_spread_of_a_walk_grows_with_the_root_of_the_step():
    steps = fed(np.random.default_rng(0).normal(size=1500).cumsum()).forecast(16).steps
    assert [steps[h - 1].sd for h in (1, 4, 16)] == approx([1, 2, 4], rel=0.2)


def test_categories_have_no_spread():
    assert fed(["a", "b"] * 20).forecast(1).steps[0].sd is None


def test_a_step_has_a_time_if_the_values_had():
    values, times = np.random.default_rng(0).normal(size=100), MONDAY + 60.0 * np.arange(100)
    times[50:] += 7200
    assert [step.time - times[-1] for step in fed(values, times).forecast(2).steps] == [60, 120]
    assert fed(values).forecast(1).steps[0].time is None


@pytest.mark.parametrize(
    ("draw", "low", "high"),
    [
        (lambda random: random.normal(80, 25, 600).clip(40, 100), 40, 100),
        (lambda random: 100 * random.beta(6, 1, 600), 0, 100),
        (lambda random: -random.exponential(1, 600), -np.inf, 0),
        (lambda random: (random.random(600) < 0.02) * random.exponential(1e8, 600), 0, np.inf),
        (lambda random: np.zeros(600), 0, np.inf),
    ],
)
def test_a_bound_that_was_always_kept_is_respected(draw, low, high):
    found = quantiles(fed(draw(np.random.default_rng(0))), 20, [0.0001, 0.5, 0.9999])
    assert low <= found.min() <= found.max() <= high


def test_a_ceiling_is_given_up_as_soon_as_it_is_passed():
    hmm = fed(np.random.default_rng(0).normal(90, 10, 600).clip(None, 100))
    hmm.learning = False
    hmm.update(101.0)
    assert quantiles(hmm, 1, [0.9999])[0, 0] > 100


def test_a_climb_is_not_stopped_at_a_round_number():
    values = np.linspace(0, 99, 300) + np.random.default_rng(0).normal(0, 0.1, 300)
    assert fed(values).forecast(20).steps[-1].mean == approx(105.6, abs=1)


@pytest.mark.parametrize("name", list(CHAINS))
def test_the_model_stands_alone_on_a_true_hmm(name, monkeypatch):
    hmm = fed(CHAINS[name].draw(0)[0])
    found = hmm.forecast(5)
    monkeypatch.setattr(blend, "MOST_WEIGHT", 0.0)
    assert found == hmm.forecast(5)


def test_bursts_that_fade_are_forecast_better_than_by_the_model_alone(monkeypatch):
    loss, coverage = backtest(Sohmm(), fading_bursts())
    monkeypatch.setattr(blend, "MOST_WEIGHT", 0.0)
    assert loss < 0.97 * backtest(Sohmm(), fading_bursts())[0]
    assert 0.85 < coverage < 0.95


def test_a_season_that_misleads_is_left_out():
    """A job that has stopped coming is still in the profile."""
    t = np.arange(1200)
    values = np.random.default_rng(0).normal(10, 1, 1200) + 50 * ((t % 24 == 3) & (t < 600))
    hmm = fed(values[:600])
    hmm.learning = False
    hmm.update_many(values[600:])
    assert hmm.inferred()["period"] == 24
    assert quantiles(hmm, 24, [0.5]) == approx(10, abs=1)


def test_a_step_does_not_depend_on_what_else_is_asked_and_reading_changes_nothing():
    hmm, levels = fed(fading_bursts(), ar_order=0), [0.001, 0.01, 0.05, 0.5, 0.95, 0.99, 0.999]
    saved, far = hmm.to_bytes(), quantiles(hmm, 1000, levels)
    assert (np.diff(far) >= 0).all()
    assert quantiles(hmm, 20, [0.95, 0.001]) == approx(far[:20, [4, 0]], rel=1e-3)
    assert hmm.forecast(1, []).steps[0].quantiles == {}
    assert hmm.to_bytes() == saved


def test_missing_values_at_the_end_count_as_steps():
    hmm = fed(fading_bursts(), ar_order=0)
    later = quantiles(hmm, 8, [0.25, 0.75])[5:]
    hmm.update_many([None] * 5)
    assert quantiles(hmm, 3, [0.25, 0.75]) == approx(later, rel=0.01)


@pytest.mark.parametrize("wild", [1e12, 1e300, -1e300])
def test_a_wild_value_ruins_no_figure(wild):
    values = fading_bursts(800)
    values[700] = wild
    forecast = fed(values).forecast(10)
    assert is_finite(forecast)
    assert all(10 < step.mean < 100 and step.sd < 100 for step in forecast.steps)


def test_skewed_counts_are_forecast_as_counts():
    found = quantiles(fed(fading_bursts().round() // 10, family="counts"), 5, [0.01, 0.5, 0.99])
    assert (found == found.round()).all()
    assert found.min() >= 0


def test_a_count_in_a_deep_trough_of_its_season_keeps_its_own_noise():
    t = np.arange(24 * 60 + 1)
    rate = 52 - 50 * np.cos(2 * np.pi * t / 24)
    hmm = fed(np.random.default_rng(0).poisson(rate), MONDAY + 3600.0 * t, family="counts")
    steps = hmm.forecast(24).steps
    assert [steps[23].sd, steps[11].sd] == approx([2**0.5, 102**0.5], rel=0.25)


@pytest.mark.parametrize(("mean", "dispersion"), [(0.3, 1e-13), (4, 0.5), (19, 3), (300, 0.02)])
def test_simulated_counts_have_the_negative_binomial_law(mean, dispersion):
    found = np.array([paths._count_at(z, mean, dispersion) for z in paths.NORMAL_GRID])
    assert (found.mean(), found.var()) == approx((mean, mean + dispersion * mean**2), rel=0.03)
