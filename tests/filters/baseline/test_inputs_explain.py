"""Columns that explain the others."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from sohmm import InputError, OnlineHMM

TRUTH = np.repeat([1, 1, 2, 1, 2], 650)
PLANTS = {
    "adds": lambda speed, noise: 0.02 * speed + 6 * TRUTH + 0.5 * noise,
    "multiplies": lambda speed, noise: (speed / 100) ** 3 * (3 + TRUTH) * np.exp(0.02 * noise),
}


def plant(kind, seed=0):
    random = np.random.default_rng(seed)
    speed = np.repeat(random.choice([600.0, 900, 1200, 1500], 50), 65)
    return pd.DataFrame(
        {"speed": speed, "power": PLANTS[kind](speed, random.normal(size=len(speed)))}
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", PLANTS)
def test_a_setpoint_is_no_regime(kind, seed):
    table, hmm = plant(kind, seed), OnlineHMM(inputs=["speed"])
    hmm.update_many(table)
    labels = hmm.hindsight(table).state
    assert hmm.count == 2
    assert np.mean((labels == 1) == (TRUTH == 1)) > 0.99


def test_the_weather_is_no_regime_though_it_acts_only_in_the_cold():
    random = np.random.default_rng(0)
    outside = 12 + 9 * np.sin(np.arange(len(TRUTH)) / 23) + random.normal(size=len(TRUTH))
    heat = random.normal(3 * np.maximum(14 - outside, 0) + 9 * TRUTH)
    batch = OnlineHMM(inputs="outside").update_many(
        pd.DataFrame({"heat": heat, "outside": outside})
    )
    assert np.mean((batch.state == 1) == (TRUTH == 1)) > 0.95


def test_a_forecast_takes_the_coming_inputs_or_holds_the_last():
    table, hmm = plant("adds"), OnlineHMM(inputs=["speed"])
    hmm.update_many(table)
    last = table["speed"].iloc[-1]
    assert hmm.forecast(2).steps[1].mean == approx([last, 0.02 * last + 12], abs=0.3)
    steps = hmm.forecast(2, inputs={"speed": [600, 1500]}).steps
    assert [step.mean for step in steps] == [
        approx([600, 24], abs=0.3),
        approx([1500, 42], abs=0.3),
    ]
    with pytest.raises(InputError, match="3 values, but the horizon is 2"):
        hmm.forecast(2, inputs={"speed": [1, 2, 3]})
    with pytest.raises(InputError, match="power"):
        hmm.forecast(2, inputs={"power": 1})


def test_a_missing_input_holds_however_the_values_are_split_or_saved():
    table = plant("adds")[:1200]
    table.loc[5::65, "speed"], table.loc[9::65, "speed"] = np.nan, -9999
    whole, hmm, parts = (
        OnlineHMM(inputs=["speed"]).update_many(table),
        OnlineHMM(inputs=["speed"]),
        [],
    )
    for start in range(0, len(table), 35):
        parts.append(hmm.update_many(table[start : start + 35]).log_predictive)
        hmm = OnlineHMM.from_bytes(hmm.to_bytes())
    assert np.array_equal(np.concatenate(parts), whole.log_predictive, equal_nan=True)
    assert whole.anomaly_score[600:].max() < 5


def test_inputs_are_not_transformed():
    table = plant("multiplies").assign(speed=lambda table: -table["speed"])[:1200]
    hmm = OnlineHMM(inputs=["speed"], transform="log")
    hmm.update_many(table)
    assert hmm.count == 1


@pytest.mark.parametrize(
    ("inputs", "values", "cause"),
    [
        (["rpm"], [{"speed": 1, "power": 2}], "'rpm', but the columns are"),
        (["speed"], [[1, 2]], "no names"),
        (["speed", "power"], [{"speed": 1, "power": 2}], "leave a column"),
    ],
)
def test_refusals_name_the_cause_and_change_nothing(inputs, values, cause):
    hmm = OnlineHMM(inputs=inputs)
    with pytest.raises(InputError, match=cause):
        hmm.update_many(values)
    assert (hmm.t, hmm.columns) == (-1, None)
