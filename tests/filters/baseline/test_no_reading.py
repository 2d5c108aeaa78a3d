"""Numbers that stand for "no reading"."""

import numpy as np
import pytest
from pytest import approx

from sohmm import OnlineHMM


@pytest.mark.parametrize("code", [-9999, -999.25, 65535, float(np.float32(9.96921e36))])
def test_a_code_is_a_missing_value(code):
    random = np.random.default_rng(0)
    values = random.normal(np.repeat([20, 30, 20], 300))
    is_void = (random.random(900) < 0.1) & (np.arange(900) > 10)
    is_void[420:480] = True
    coded, blank = OnlineHMM(), OnlineHMM()
    batch = coded.update_many(np.where(is_void, code, values))
    assert (
        batch.state.tolist() == blank.update_many(np.where(is_void, np.nan, values)).state.tolist()
    )
    assert coded.states() == blank.states()
    assert coded.forecast(1).steps[0].mean == approx(20, abs=0.3)
    assert (batch.value[is_void] == code).all()


@pytest.mark.parametrize(
    "values",
    [
        np.tile(np.repeat([0.0, 65535], 40), 5),
        np.random.default_rng(0).normal(9999, 2, 400).round(),
        np.append(np.random.default_rng(0).uniform(40_000, 65_000, 300), [65535] * 50),
    ],
)
def test_the_same_number_is_a_reading_where_it_could_be_one(values):
    assert not np.isnan(OnlineHMM().update_many(values).log_predictive[10:]).any()
