import numpy as np
import pytest
from pytest import approx

from sohmm import InputError, OnlineHMM
from tests.filters.streams import of_type, published


def counter(seed=0):
    """At 5 and then 9 a second, read at uneven times, with a reset."""
    random = np.random.default_rng(seed)
    gaps = random.uniform(50, 70, 900)
    total = random.poisson(np.repeat([5, 9, 5], 300) * gaps).cumsum().astype(float)
    total[150:] -= total[149] + 100
    return total, 1.8e9 + gaps.cumsum()


def test_a_counter_is_modelled_by_its_rate_through_a_reset():
    hmm = OnlineHMM(transform="rate")
    batch = hmm.update_many(*counter())
    assert batch.value.tolist() == counter()[0].tolist()
    assert [state.mean for state in hmm.states().states] == approx([5, 9], rel=0.02)
    assert np.flatnonzero(np.isnan(batch.log_predictive))[-1] == 150
    assert [event.onset for event in of_type("state_changed", batch)] == [300, 600]
    assert [segment.start for segment in hmm.hindsight(*counter()).segments()] == [0, 300, 600]
    assert hmm.forecast(1).steps[0].quantiles[0.5] == approx(5, rel=0.03)


def test_a_rate_spans_calls_snapshots_and_missing_readings():
    (total, times), hmm, pieces = counter(), OnlineHMM(transform="rate"), []
    total[[20, 299, 400]] = np.nan
    for start in range(0, 900, 100):
        pieces.append(hmm.update_many(total[start : start + 100], times[start : start + 100]))
        hmm = OnlineHMM.from_bytes(hmm.to_bytes())
    assert published(*pieces) == published(OnlineHMM(transform="rate").update_many(total, times))
    assert hmm.count == 2


def test_with_no_times_a_rate_is_the_increase_a_step():
    hmm = OnlineHMM(transform="rate")
    hmm.update_many(np.random.default_rng(0).poisson(300, 200).cumsum())
    assert hmm.states().states[0].mean == approx(300, rel=0.02)


def test_a_logarithm_is_modelled_and_reported_in_the_values_own_units():
    values, hmm = np.random.default_rng(0).lognormal(3, 0.8, 2000), OnlineHMM(transform="log")
    batch = hmm.update_many(values)
    logs = OnlineHMM().update_many(np.log(values)).log_predictive
    assert batch.log_predictive == approx(logs - np.log(values), nan_ok=True)
    assert hmm.diagnostics().log_evidence == approx(np.nansum(batch.log_predictive))
    assert hmm.states().states[0].mean == approx(np.exp(3), rel=0.06)
    quantiles = list(hmm.forecast(1).steps[0].quantiles.values())
    assert quantiles == approx(np.exp(3 + 0.8 * np.array([-1.645, 0, 1.645])), rel=0.1)


def test_a_value_that_has_no_logarithm_is_refused_and_changes_nothing():
    hmm = OnlineHMM(transform="log")
    hmm.update(2.0)
    saved = hmm.to_bytes()
    with pytest.raises(InputError, match="index 1 is 0, but the log transform"):
        hmm.update_many([1.0, 0.0])
    with pytest.raises(InputError, match="log transform"):
        hmm.update(-1.0)
    assert hmm.to_bytes() == saved


@pytest.mark.parametrize(("least", "labels"), [(5, [1, 2, 3]), (60, [1, 1, 2]), (500, [1, 1, 1])])
def test_min_change_is_in_the_values_units_under_a_logarithm(least, labels):
    values = np.repeat([10, 50, 130], 200) * np.random.default_rng(0).lognormal(0, 0.05, 600)
    batch = OnlineHMM(transform="log", min_change=least).update_many(values)
    assert batch.state[199::200].tolist() == labels


def test_a_stretch_of_a_timed_counter_needs_its_times():
    (total, times), hmm = counter(), OnlineHMM(transform="rate")
    hmm.update_many(total, times)
    with pytest.raises(InputError, match="give the values' times"):
        hmm.hindsight(total)
    with pytest.raises(InputError, match="give the values' times"):
        hmm.teach(total[320:580], "busy")
    assert hmm.teach(total[320:580], "busy", times[320:580]).label == 2


@pytest.mark.parametrize("transform", ["rate", "log"])
def test_a_negative_code_for_no_reading_is_a_missing_value(transform):
    (coded, times), (holed, _) = counter(), counter()
    coded, holed = np.abs(coded) + 1, np.abs(holed) + 1
    coded[[100, 500, 501]], holed[[100, 500, 501]] = -9999, np.nan
    one, other = (OnlineHMM(transform=transform).update_many(x, times) for x in (coded, holed))
    assert np.array_equal(one.log_predictive, other.log_predictive, equal_nan=True)
    assert one.events == other.events
    assert one.value[100] == -9999
