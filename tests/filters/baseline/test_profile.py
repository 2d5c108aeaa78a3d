"""The pieces of a season, against direct calculations."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from sohmm.filters.baseline.cycle import Cycle
from sohmm.filters.baseline.profile import common_profile, slow_level
from sohmm.filters.baseline.zones import Zone
from sohmm.filters.inference.effects import combined, put_back, take_out


def test_bins_hold_the_means_of_their_rows():
    random = np.random.default_rng(0)
    times, rows = np.sort(random.uniform(0, 3 * 86_400, 9000)), random.normal(size=(9000, 2, 3))
    cycle = Cycle.empty(86_400, 3).suited_to(times).with_rows(times, rows)
    bins = ((times - cycle.origin) // cycle.width).astype(int) - cycle.first
    means = pd.DataFrame(rows.reshape(9000, 6)).groupby(bins).mean().reindex(range(bins[-1] + 1))
    assert cycle.history.reshape(-1, 6) == approx(means.to_numpy(), abs=1e-6, nan_ok=True)


def test_a_profile_beats_the_mean_cycle_and_keeps_a_spike_but_no_incident():
    truth = 5 * np.sin(np.arange(288) / 288 * 2 * np.pi) + 40 * (np.arange(288) == 100)
    cycles = np.random.default_rng(0).normal(truth, 1, (5, 288))
    plain = np.std(cycles.mean(axis=0) - truth)
    cycles[2, 200:210] += 80
    found = common_profile(cycles, (1.0, 0.0), 0.0, False)
    assert np.std(found.common - truth) < 0.7 * plain
    assert np.std((cycles - found.held_out)[[0, 1, 3, 4]]) == approx(1.05, abs=0.07)


@pytest.mark.parametrize("scale", [(1.0, 0.0), (0.5, 0.01), (0.0, 0.02)])
def test_effects_come_out_in_turn_and_go_back(scale):
    values, first, second = np.random.default_rng(0).uniform(-20, 40, (3, 50))
    both = combined(first, second, scale)
    assert take_out(take_out(values, first, scale), second, scale) == approx(
        take_out(values, both, scale)
    )
    assert put_back(take_out(values, both, scale), both, scale) == approx(values)


def test_local_time_is_that_of_pandas():
    index = pd.date_range(
        "2026-01-01", "2028-01-01", freq="317min", tz="Australia/Lord_Howe", unit="s"
    )
    local = Zone("Australia/Lord_Howe").local(index.asi8.astype(float))
    assert local.tolist() == index.tz_localize(None).asi8.tolist()


def test_the_slow_level_is_a_running_median_of_hourly_means():
    line = np.random.default_rng(0).normal(np.repeat([0, 5], 3 * 96))
    hours = pd.Series(line.reshape(-1, 4).mean(axis=1))
    medians = hours.rolling(24, center=True).median().bfill().ffill()
    assert slow_level(line, 96) == approx(medians.to_numpy().repeat(4))
