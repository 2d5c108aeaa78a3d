"""Textbook mode against the standard HMM summed over all of its paths."""

import math
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

from sohmm import InputError, OnlineHMM
from tests.filters import naive

NORMAL = {"mean": 0.5, "weight": 0.2, "shape": 1.5, "rate": 0.8}
GAMMA = {"shape": 1.7, "rate": 0.4}
# values, K, concentration, stickiness, prior, restarts
CASES = {
    "two states": ([0.1, -0.3, 4.2, 3.9, 0.2, 4.4, 0.0, 0.3], 2, 1.0, 0.0, NORMAL, ()),
    "sticky": ([0.1, -0.3, 4.2, 3.9, -5.0, 0.2], 3, 0.5, 4.0, NORMAL, ()),
    "four states": ([0.0, 9.0, -9.0, 30.0, 9.1], 4, 0.7, 1.0, NORMAL, ()),
    "one state": ([0.0, 9.0, -9.0, 1.0], 1, 1.0, 2.0, NORMAL, ()),
    "missing": ([None, 0.4, None, 5.0, 5.2, None], 3, 1.0, 2.0, NORMAL, ()),
    "restarts": ([0.1, 0.0, 4.2, 3.9, 0.2, -6.0], 3, 0.5, 3.0, NORMAL, (2, 5)),
    "restart at a gap": ([0.1, 4.0, None, 3.9, 0.2], 3, 0.5, 3.0, NORMAL, (2,)),
    "spike": ([0.1, 0.2, 1e9, 0.0, 0.1], 3, 1.0, 5.0, NORMAL, ()),
    "counts": ([0, 1, 14, 11, 0, 40], 3, 1.0, 0.0, GAMMA, ()),
    "counts with everything": ([None, 2, 9, None, 12, 0], 3, 0.3, 2.5, GAMMA, (4,)),
}


def textbook(states, concentration, stickiness, prior, **settings):
    return OnlineHMM(
        family="real" if "mean" in prior else "counts",
        max_states=states,
        textbook={"concentration": concentration, "stickiness": stickiness, "prior": prior},
        **settings,
    )


@pytest.mark.parametrize("case", CASES)
def test_every_step_equals_the_sum_over_all_paths(case):
    values, *model, restarts = CASES[case]
    hmm, total = textbook(*model), 0.0
    for t, value in enumerate(values):
        update = hmm.update(value, new_sequence=t in restarts, detail=True)
        evidence, posterior = naive.textbook_posterior(values[: t + 1], *model, restarts)
        total += update.log_predictive or 0.0
        assert (update.log_predictive is None) == (value is None)
        assert total == approx(evidence, abs=1e-9)
        assert hmm.diagnostics().log_evidence == approx(evidence, abs=1e-9)
        assert hmm.state_count().posterior == approx(naive.marginal_of(max, posterior), abs=1e-9)

        now = naive.marginal_of(lambda path: path[-1], posterior)
        labelled = {label: now.pop(label) for label in range(1, update.state_count + 1)}
        assert update.detail.state_probabilities == approx(labelled, abs=1e-9)
        assert update.new_state_probability == approx(sum(now.values()), abs=1e-9)


def test_the_prior_is_that_of_the_relabelled_standard_hmm():
    """Path 1, 2, 1, 2 has chance 1/9. A flat prior on the ordered matrix itself would give 1/12.

    Each state's variance is all but known and tiny beside the spread of the means, so equal
    values pin the path, and the evidence is its prior times two known marginals.
    """
    prior = {"mean": 0.0, "weight": 1e-24, "shape": 50.0, "rate": 50.0}
    hmm = textbook(3, 1.0, 0.0, prior)
    hmm.update_many([-1e3, 1e3, -1e3, 1e3])
    marginal = naive.predictive([], prior).logpdf(1e3) + naive.predictive([1e3], prior).logpdf(1e3)
    assert math.exp(hmm.diagnostics().log_evidence - 2 * marginal) == approx(1 / 9, rel=1e-8)

    matrices = np.random.default_rng(0).dirichlet(np.ones(3), (20_000, 3))
    literal = np.mean([naive.ordered_path_chance((1, 2, 1, 2), matrix) for matrix in matrices])
    assert literal == approx(1 / 12, rel=0.03)


@pytest.mark.parametrize("prior", [NORMAL, GAMMA], ids=["real", "counts"])
def test_forecasts_equal_the_sum_over_all_futures(prior):
    values, model, levels = [1, 0, 9, 11], (3, 0.6, 2.0, prior), (0.03, 0.5, 0.9)
    hmm = textbook(*model)
    hmm.update_many(values)
    for step in hmm.forecast(3, levels).steps:
        padded = values + [None] * step.h
        _, posterior = naive.textbook_posterior(padded, *model)
        then = naive.marginal_of(lambda path: path[-1], posterior)
        labelled = {label: then.pop(label) for label in range(1, hmm.count + 1)}
        assert step.state_probabilities == approx(labelled, abs=1e-9)
        assert step.new_state_probability == approx(sum(then.values()), abs=1e-9)
        left = naive.marginal_of(lambda path: len(set(path[len(values) - 1 :])) > 1, posterior)
        assert step.switch_probability == approx(left[True], abs=1e-9)

        pasts = naive.marginal_of(lambda p, v=padded: naive.values_in(p[-1], p, v), posterior)
        laws = [(chance, naive.predictive(past, prior)) for past, chance in pasts.items()]
        assert step.mean == approx(sum(chance * law.mean() for chance, law in laws), abs=1e-9)
        for level, quantile in step.quantiles.items():
            below, reached = sum(c * law.cdf([quantile - 1, quantile]) for c, law in laws)
            if prior is GAMMA:
                assert below < level <= reached
            else:
                assert reached == approx(level, abs=1e-6)


def test_with_too_few_particles_the_evidence_is_unbiased():
    values, *model, _ = CASES["sticky"]
    exact, _ = naive.textbook_posterior(values, *model)
    ratios = []
    for seed in range(300):
        hmm = textbook(*model, particles=4, seed=seed)
        ratios.append(math.exp(hmm.update_many(values).log_predictive.sum() - exact))
    assert np.std(ratios) > 0.01
    assert np.mean(ratios) == approx(1, abs=3 * np.std(ratios) / math.sqrt(len(ratios)))


def test_a_long_stream_is_labelled_and_described():
    truth = np.tile(np.repeat([1, 2], 100), 18)
    values = 10.0 * truth + np.random.default_rng(0).normal(size=len(truth))
    prior = {"mean": 15.0, "weight": 0.01, "shape": 2.0, "rate": 2.0}
    hmm = textbook(2, 0.5, 20.0, prior, particles=32)
    assert np.mean(hmm.update_many(values).state == truth) > 0.99
    assert np.array_equal(hmm.hindsight(values).state, truth)
    described = hmm.states()
    assert [state.mean for state in described.states] == approx([10, 20], abs=0.1)
    assert [state.sd for state in described.states] == approx([1, 1], abs=0.1)
    assert [state.share for state in described.states] == approx([0.5, 0.5], abs=0.01)
    assert described.transitions[1][2] == approx(0.01, rel=0.1)


def test_it_cannot_be_frozen():
    hmm = OnlineHMM(textbook={})
    with pytest.raises(InputError, match="textbook"):
        hmm.learning = False
    assert hmm.learning


def test_tied_weights_do_not_stall_resampling():
    """In another process, since a kernel that loops for ever cannot be interrupted."""
    hmm = "OnlineHMM(textbook={'stickiness': 1e12}, max_states=2, particles=8)"
    script = f"from sohmm import OnlineHMM; print({hmm}.update_many([None] * 50).t[-1])"
    assert subprocess.check_output([sys.executable, "-c", script], timeout=90).strip() == b"49"
