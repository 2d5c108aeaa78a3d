import numpy as np
from pytest import approx

from sohmm.filters.numerics.linear import cholesky, invert_factored, ranked


def test_the_leading_block_is_factored_and_inverted():
    covariance = np.cov(np.random.default_rng(0).normal(size=(6, 10)))
    factor, inverse, block = covariance.copy(), np.zeros((6, 6)), covariance[:4, :4]
    assert 2 * cholesky(factor, 4, np.zeros(6)) == approx(np.linalg.slogdet(block)[1])
    assert np.tril(factor[:4, :4]) == approx(np.linalg.cholesky(block))
    invert_factored(factor, 4, inverse)
    assert inverse[:4, :4] == approx(np.linalg.inv(block))


def test_a_collinear_column_keeps_its_floor():
    factor = np.ones((2, 2))
    cholesky(factor, 2, np.full(2, 0.01))
    assert np.tril(factor) == approx(np.array([[1.0, 0.0], [1.0, 0.1]]))


def test_a_ranked_value_is_that_of_sorting_with_or_without_ties():
    random = np.random.default_rng(0)
    for size in range(1, 40):
        line = random.normal(size=size).round(size % 3)
        assert [ranked(line.copy(), rank) for rank in range(size)] == sorted(line)
