"""Forecasts ten steps ahead use what a series shows, and know how sure they may be."""

from functools import cache

import numpy as np
import pytest

from benchmarks.accuracy.forecasts import backtest
from benchmarks.accuracy.methods import Sohmm
from benchmarks.accuracy.shapes import SHAPES

SEEDS = range(2)
NAMES = ["daily cycle", "trend", "random walk", "skewed noise"]


@cache
def scores(name):
    """The loss over the best simple rule's, and the coverage of the 90% interval."""
    return np.mean([backtest(Sohmm(), SHAPES[name].draw(seed)) for seed in SEEDS], axis=0)


@pytest.mark.parametrize("name", ["daily cycle", "trend"])
def test_a_season_or_a_trend_is_followed(name):
    assert scores(name)[0] <= 0.85


@pytest.mark.parametrize("name", NAMES)
def test_no_interval_is_far_too_narrow_or_too_wide(name):
    # The steps of one forecast miss together, so a single shape's figure is loose.
    assert 0.83 <= scores(name)[1] <= 0.97


def test_ninety_percent_intervals_cover_about_that():
    assert 0.87 <= np.mean([scores(name)[1] for name in NAMES]) <= 0.94
