import numpy as np
import pytest
from pytest import approx

from sohmm import OnlineHMM
from sohmm.filters.limits import MAX_SYMBOLS


def outlook(hmm):
    return hmm.forecast(1).steps[0].probabilities


def test_the_forecast_is_the_mass_that_scores_the_next_symbol():
    hmm = OnlineHMM()
    hmm.update_many(np.random.default_rng(0).choice(["a", "b", "c"], 2000, p=[0.7, 0.2, 0.1]))
    assert outlook(hmm) == approx({"a": 0.7, "b": 0.2, "c": 0.1, "(other)": 0}, abs=0.03)
    for symbol, chance in outlook(hmm).items():
        update = OnlineHMM.from_bytes(hmm.to_bytes()).update(symbol)
        assert np.exp(update.log_predictive) == approx(chance, abs=1e-4)


def test_an_unseen_symbol_is_surprising_and_then_known():
    hmm = OnlineHMM()
    hmm.update_many(np.random.default_rng(0).choice(["a", "b"], 2000))
    assert hmm.update("z").anomaly_score > 3
    assert outlook(hmm)["z"] > 0
    hmm.update_many(np.random.default_rng(1).choice(["a", "b"], 50))
    assert hmm.count == 1


def test_symbols_that_never_repeat_keep_the_model_small():
    hmm = OnlineHMM()
    hmm.update_many([f"request {n}" for n in range(5000)])
    assert outlook(hmm)["(other)"] > 0.95
    assert len(hmm.to_bytes()) < 250_000


def test_booleans_are_symbols():
    hmm = OnlineHMM()
    values = np.random.default_rng(0).random(600) < np.repeat([0.03, 0.97], 300)
    assert hmm.update_many(values).state[[299, 599]].tolist() == [1, 2]
    assert hmm.family == "categorical"
    assert outlook(hmm)["true"] > 0.9


@pytest.mark.parametrize("cycle", [["red", "green", "amber"], list("abcd"), list("abcdef")])
def test_a_strict_cycle_is_learned(cycle):
    batch = OnlineHMM().update_many(cycle * 300)
    assert batch.log_predictive[600:].mean() > -0.1


def test_symbols_past_the_cap_share_one_bucket():
    symbols = np.random.default_rng(0).integers(100, size=3000).astype(str).tolist()
    hmm = OnlineHMM()
    batch = hmm.update_many(symbols)
    assert batch.value == symbols
    assert list(outlook(hmm)) == [*list(dict.fromkeys(symbols))[: MAX_SYMBOLS - 1], "(other)"]
    assert outlook(hmm)["(other)"] == approx(0.37, abs=0.04)
    assert batch.state_count.max() == 1
