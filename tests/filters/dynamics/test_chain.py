"""Transition matrices and expected jumps, against scipy's matrix exponential."""

import numpy as np
import pytest
from pytest import approx
from scipy.linalg import expm, null_space

from sohmm.filters.dynamics.chain import (
    RESTART,
    Timeline,
    count_moves,
    empty_chain,
    estimate_rates,
    step_matrix,
)
from sohmm.filters.inference.smoothing import forward_backward
from tests.filters import naive

RATES = np.array([[-0.3, 0.1, 0.2], [0.001, -0.004, 0.003], [0.5, 0.2, -0.7]])
LIKELIHOODS = np.random.default_rng(0).random((3, 6))


def reference(rates, gap, continuous):
    if gap == RESTART:
        return np.full(rates.shape, 1 / len(rates))
    return expm(rates * gap) if continuous else np.linalg.matrix_power(np.eye(3) + rates, int(gap))


@pytest.mark.parametrize("gap", [0.0, 1e-9, 0.3, 1.0, 17.0, 4000.0, RESTART])
def test_a_gap_in_seconds_is_the_matrix_exponential(gap):
    assert step_matrix(RATES, gap, True) == approx(reference(RATES, gap, True), abs=1e-11)


@pytest.mark.parametrize("gap", [1, 2, 3, 64, 1001, RESTART])
def test_a_gap_in_steps_is_the_matrix_power(gap):
    assert step_matrix(RATES, gap, False) == approx(reference(RATES, gap, False), abs=1e-12)


@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize("gap", [3.2e7, 1e11])
def test_a_year_or_more_forgets_the_state(gap, continuous):
    stationary = null_space(RATES.T)[:, 0]
    expected = np.tile(stationary / stationary.sum(), (3, 1))
    assert step_matrix(RATES, gap, continuous) == approx(expected, abs=1e-7)


def smooth(gaps, continuous):
    chain, kind = empty_chain(RATES, len(gaps)), np.arange(len(gaps))
    chain.matrices[:] = [step_matrix(RATES, gap, continuous) for gap in gaps]
    filtered, smoothed, moves = *np.empty((2, 3, len(gaps))), np.empty((3, 3))
    evidence = forward_backward(
        LIKELIHOODS, kind, chain.matrices, filtered, smoothed, chain.pairs, chain.blocks[0], 0.0
    )
    count_moves(chain, Timeline(kind, np.array(gaps), continuous, 1.0), moves)
    return evidence, smoothed, moves


def enumerated(rates, gaps, continuous):
    matrices = np.array([reference(rates, gap, continuous) for gap in gaps])
    return naive.smooth_by_enumeration(LIKELIHOODS, np.arange(len(gaps)), matrices)


def test_the_known_parameter_filter_in_continuous_time():
    gaps = [RESTART, 0.4, 0.0, 12.0, RESTART, 2.5]
    evidence, smoothed, _ = smooth(gaps, True)
    expected = enumerated(RATES, gaps, True)
    assert evidence == approx(expected[0], abs=1e-10)
    assert smoothed == approx(expected[1], abs=1e-10)


@pytest.mark.parametrize(
    ("gaps", "continuous"),
    [([RESTART, 0.4, 0.0, 12.0, RESTART, 2.5], True), ([RESTART, 1, 5, 2, RESTART, 1], False)],
)
def test_expected_jumps_and_times_are_the_gradient_of_the_likelihood(gaps, continuous):
    """A rate's derivative is the expected jumps over the rate, or on the diagonal the time."""
    gradient = np.empty((3, 3))
    for cell in np.ndindex(3, 3):
        nudge = np.zeros((3, 3))
        nudge[cell] = 1e-6
        higher, lower = (enumerated(RATES + n, gaps, continuous)[0] for n in (nudge, -nudge))
        gradient[cell] = (higher - lower) / 2e-6
    expected = gradient * (np.eye(3) + RATES)
    np.fill_diagonal(expected, gradient.diagonal() if continuous else expected.sum(axis=1))
    moves = smooth(gaps, continuous)[2]
    assert moves == approx(expected, abs=1e-6)
    assert moves.trace() == approx(sum(gap for gap in gaps if gap != RESTART))


def test_rates_are_jumps_over_time_once_there_are_many():
    time, rates = np.array([[1e6], [3e7], [2e5]]), np.empty((3, 3))
    estimate_rates(np.where(np.eye(3), time, time * RATES), 1.0, rates)
    assert rates == approx(RATES, rel=1e-3)
