from collections import Counter
from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from sohmm import InputError, exact_filter, simulate
from tests.filters import naive

TRANSITIONS = np.array([[0.5, 0.1, 0.4], [0.3, 0.45, 0.25], [0.2, 0.2, 0.6]])
MEANS, SDS = np.array([0.0, 2.0, -3.0]), np.array([1.0, 0.5, 2.0])


def test_paths_are_drawn_with_their_own_chances():
    draws = 3000
    seen = Counter(tuple(simulate(TRANSITIONS, MEANS, SDS, 4, seed)[1]) for seed in range(draws))
    chances = {p: naive.ordered_path_chance(p, TRANSITIONS) for p in product((1, 2, 3), repeat=4)}
    possible = [path for path, chance in chances.items() if chance]
    assert set(seen) == set(possible)
    fit = stats.chisquare([seen[p] for p in possible], [draws * chances[p] for p in possible])
    assert fit.pvalue > 0.01


def test_values_follow_their_states_and_the_seed():
    values, states = simulate(TRANSITIONS, MEANS, SDS, 5000, seed=1)
    assert stats.kstest((values - MEANS[states - 1]) / SDS[states - 1], "norm").pvalue > 0.01
    assert np.array_equal(values, simulate(TRANSITIONS, MEANS, SDS, 5000, seed=1)[0])


@pytest.mark.parametrize("values", [[0.2, 1.9, -4.0, 2.2, 0.1], [np.nan, 2.0, np.nan, -1.0, 9.0]])
def test_the_exact_filter_equals_the_sum_over_ordered_paths(values):
    filtered = exact_filter(values, TRANSITIONS, MEANS, SDS)
    densities = np.nan_to_num(stats.norm.pdf(np.array(values)[:, None], MEANS, SDS), nan=1.0)
    for t in range(len(values)):
        joint = np.zeros((3, 3))
        for path in product((1, 2, 3), repeat=t + 1):
            likelihood = densities[range(t + 1), np.array(path) - 1].prod()
            chance = naive.ordered_path_chance(path, TRANSITIONS)
            joint[path[-1] - 1, max(path) - 1] += chance * likelihood
        evidence = joint.sum()
        assert filtered.joint[t] == approx(joint / evidence, abs=1e-12)
        assert filtered.state_probabilities[t] == approx(joint.sum(axis=1) / evidence, abs=1e-12)
        assert filtered.count_probabilities[t] == approx(joint.sum(axis=0) / evidence, abs=1e-12)
    assert filtered.log_likelihood == approx(np.log(evidence), abs=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spike", [1e4, 1e300])
def test_a_value_that_no_state_explains_goes_to_the_widest(spike):
    filtered = exact_filter([0.0, 2.0, spike, 0.0], TRANSITIONS, MEANS, SDS)
    assert filtered.state_probabilities[2] == approx([0, 0, 1])
    assert filtered.joint.sum(axis=(1, 2)) == approx(np.ones(4))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"transitions": [[1.0]]}, "square matrix"),
        ({"transitions": [[1.0], [0.5, 0.5]]}, "transitions"),
        ({"transitions": TRANSITIONS / 2}, "sum to 1"),
        ({"means": [0, np.nan, 1]}, "means"),
        ({"means": ["a", "b", "c"]}, "means"),
        ({"sds": 0}, "sds"),
        ({"sds": [1, 2]}, "sds"),
        ({"length": -1}, "length"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_parameters_are_refused_by_name(change, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**{"transitions": TRANSITIONS, "means": MEANS, "sds": 1, "length": 5} | change)


@pytest.mark.parametrize("values", [[[1.0, 2.0]], [1.0, np.inf], ["a"], 3.0])
def test_the_exact_filter_takes_only_a_list_of_numbers(values):
    with pytest.raises(InputError, match="values"):
        exact_filter(values, TRANSITIONS, MEANS, SDS)
