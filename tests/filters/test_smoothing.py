import numpy as np
import pytest
from pytest import approx
from scipy.special import logsumexp

from sohmm.filters.inference.smoothing import forward_backward, sample_path
from tests.filters import naive


def problem(states, length):
    random = np.random.default_rng(states)
    kind = np.append(0, random.integers(1, 3, length - 1))
    return random.random((states, length)), kind, random.dirichlet(np.ones(states), (3, states))


def smooth(likelihoods, kind, matrices, least=0.0):
    filtered, smoothed = np.empty((2, *likelihoods.shape))
    pairs, work = np.empty(matrices.shape), np.empty((2, len(likelihoods)))
    evidence = forward_backward(likelihoods, kind, matrices, filtered, smoothed, pairs, work, least)
    return evidence, smoothed, pairs * matrices, filtered


@pytest.mark.parametrize(
    ("states", "length"), [(1, 4), (2, 1), (2, 8), (3, 6), (4, 5), (5, 4), (6, 4)]
)
@pytest.mark.parametrize("size", [1.0, 1e-35], ids=["plain", "rescaled"])
def test_it_equals_the_sum_over_all_paths(states, length, size):
    likelihoods, kind, matrices = problem(states, length)
    evidence, smoothed, moves, _ = smooth(size * likelihoods, kind, matrices)
    expected = naive.smooth_by_enumeration(likelihoods, kind, matrices)
    assert evidence == approx(expected[0] + length * np.log(size), abs=1e-10)
    assert smoothed == approx(expected[1], abs=1e-12)
    assert moves == approx(expected[2], abs=1e-12)


def test_a_long_chain_does_not_underflow():
    likelihoods, kind, matrices = problem(3, 500)
    likelihoods **= 20
    evidence, smoothed, moves, filtered = smooth(likelihoods, kind, matrices)
    forward = np.log(matrices[0, 0] * likelihoods[:, 0])
    for t in range(1, 500):
        forward = logsumexp(forward[:, None] + np.log(matrices[kind[t]] * likelihoods[:, t]), 0)
    assert evidence == approx(logsumexp(forward), abs=1e-8)
    assert smoothed.sum(axis=0) == approx(np.ones(500))
    assert smoothed[:, -1] == approx(filtered[:, -1] / filtered[:, -1].sum())
    assert moves.sum() == approx(499)


def test_sampled_paths_follow_the_posterior():
    likelihoods, kind, matrices = problem(3, 5)
    filtered, paths = smooth(likelihoods, kind, matrices)[3], np.zeros((10_000, 5), np.int64)
    for seed, path in enumerate(paths):
        sample_path(filtered, kind, matrices, seed, path)
    _, smoothed, expected = naive.smooth_by_enumeration(likelihoods, kind, matrices)
    moves = np.zeros(matrices.shape)
    np.add.at(moves, (kind[1:], paths[:, :-1], paths[:, 1:]), 1 / len(paths))
    assert (paths == np.arange(3)[:, None, None]).mean(axis=1) == approx(smoothed, abs=0.02)
    assert moves == approx(expected, abs=0.03)


def test_skipping_unlikely_states_changes_next_to_nothing():
    random, kind = np.random.default_rng(0), np.minimum(np.arange(120), 1)
    values = random.normal(np.repeat([0, 12, 3, 21], 30))
    likelihoods = np.exp(-0.5 * (values - 3 * np.arange(8)[:, None]) ** 2) + 1e-30
    matrices = np.array([np.full((8, 8), 1 / 8), 0.96 * np.eye(8) + 0.005])
    exact, rough = (smooth(likelihoods, kind, matrices, least) for least in (0.0, 1e-9))
    assert (rough[3] == 0).mean() > 0.4
    for one, other in zip(exact[:3], rough[:3], strict=True):
        assert other == approx(one, abs=1e-5)
