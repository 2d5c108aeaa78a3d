import numpy as np
import pytest
from pytest import approx
from scipy import stats

from sohmm import OnlineHMM


@pytest.mark.parametrize(
    "law",
    [stats.poisson(0.05), stats.poisson(12), stats.nbinom(3, 0.1), stats.poisson(1e9)],
    ids=["rare", "poisson", "overdispersed", "huge"],
)
def test_one_law_is_one_state_with_that_law(law):
    values, hmm = law.rvs(4000, random_state=0), OnlineHMM(family="counts")
    batch = hmm.update_many(values)
    assert hmm.count == 1
    assert np.mean((law.logpmf(values) - batch.log_predictive)[1000:]) < 0.01
    state, step = hmm.states().states[0], hmm.forecast(1, (0.1, 0.5, 0.9)).steps[0]
    assert (state.mean, state.sd) == approx((law.mean(), law.std()), abs=0.1 * law.std())
    assert list(step.quantiles.values()) == approx(law.ppf([0.1, 0.5, 0.9]), abs=0.2 * law.std())


def test_the_masses_of_all_counts_sum_to_one():
    hmm = OnlineHMM(family="counts")
    hmm.update_many(np.random.default_rng(0).poisson(np.tile(np.repeat([2, 20], 100), 5)))
    saved = hmm.to_bytes()
    masses = np.exp([OnlineHMM.from_bytes(saved).update(n).log_predictive for n in range(100)])
    assert masses.sum() == approx(1, abs=1e-3)
    step = hmm.forecast(1).steps[0]
    assert list(step.quantiles.values()) == masses.cumsum().searchsorted([0.05, 0.5, 0.95]).tolist()
