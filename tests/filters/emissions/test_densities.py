"""Each family's densities and tail areas, against scipy."""

from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from sohmm.filters.emissions import counts, family, real
from sohmm.filters.emissions.layout import (
    COUNTS,
    REAL,
    Rows,
    Space,
    empty_densities,
    empty_scratch,
)

LOCATION, SCALE, DOF = np.array([1.0, -2.0, 30.0]), np.array([0.5, 2.0, 7.0]), 6.5
CORRELATION = np.array([[1.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 1.0]])
SHAPE = CORRELATION * np.outer(SCALE, SCALE)
# Every way in which some of three coordinates can be missing.
MISSING = np.array(list(product([False, True], repeat=3))[:-1])


def log_densities(kind, densities, values, missing):
    rows = Rows(np.ascontiguousarray(values.T), missing, missing.any(axis=1))
    space, (distance, out) = (
        Space(kind, *np.zeros((2, missing.shape[1])), 0, False),
        np.empty((2, 7)),
    )
    scratch, part = empty_scratch(kind, *rows.values.shape), slice(len(values))
    precision = densities.precision[0]
    family.log_densities(space, densities, 0, precision, rows, scratch, distance[part], out[part])
    return out[part]


def student(features=0):
    densities = empty_densities(REAL, 1, 3, features)
    densities.location[0], densities.scale[0], densities.dof[0] = LOCATION, SCALE, DOF
    densities.precision[0] = np.linalg.inv(CORRELATION)
    densities.log_peak[0] = stats.multivariate_t(LOCATION, SHAPE, DOF).logpdf(LOCATION)
    return densities


@pytest.mark.parametrize("dof", [0.5, 1.0, 2.5, 30.0, 500.0, 1e5])
@pytest.mark.parametrize("columns", [1, 2, 64])
def test_the_constant_of_students_t(dof, columns):
    centre = np.zeros(columns)
    expected = stats.multivariate_t(centre, df=dof).logpdf(centre)
    assert real.log_constant(dof, columns) == approx(expected, abs=1e-9)


def test_a_partly_missing_vector_has_the_marginal_density_of_the_rest():
    values = LOCATION + 2 * SCALE * np.random.default_rng(0).normal(size=MISSING.shape)
    expected = [
        stats.multivariate_t(LOCATION[has], SHAPE[has][:, has], DOF).logpdf(row[has])
        for row, has in zip(values, ~MISSING, strict=True)
    ]
    assert log_densities(REAL, student(), values, MISSING) == approx(expected, abs=1e-10)
    alone = [log_densities(REAL, student(), values[[t]], MISSING[[t]])[0] for t in range(7)]
    assert alone == approx(expected, abs=1e-10)


@pytest.mark.parametrize("columns", [2, 4, 5, 8, 11])
def test_a_vector_of_any_width_has_students_density(columns):
    random, densities = np.random.default_rng(columns), empty_densities(REAL, 1, columns, 0)
    shape = np.corrcoef(random.normal(size=(columns, 2 * columns)))
    law, values = stats.multivariate_t(shape=shape, df=DOF), random.normal(size=(7, columns))
    densities.dof[0], densities.precision[0] = DOF, np.linalg.inv(shape)
    densities.log_peak[0] = law.logpdf(np.zeros(columns))
    found = log_densities(REAL, densities, values, np.zeros((7, columns), bool))
    assert found == approx(law.logpdf(values), abs=1e-9)


def test_lags_move_each_column_by_its_own_past():
    random, densities = np.random.default_rng(0), student(features=2)
    densities.coefficients[0] = slopes = random.normal(size=(3, 2))
    now, *lags = random.normal(size=(3, 7, 3))
    residuals = now - slopes[:, 0] * lags[0] - slopes[:, 1] * lags[1]
    found = log_densities(REAL, densities, np.hstack([now, *lags]), np.zeros((7, 3), bool))
    assert found == approx(stats.multivariate_t(LOCATION, SHAPE, DOF).logpdf(residuals), abs=1e-10)


def test_counts_are_negative_binomial_in_the_columns_that_are_present():
    densities, mean, dispersion = empty_densities(COUNTS, 1, 3, 0), SCALE**3, np.array([2, 0.1, 1])
    densities.location[0], densities.scale[0] = mean, dispersion
    values = np.random.default_rng(0).poisson(3 * mean, MISSING.shape).astype(float)
    masses = stats.nbinom.logpmf(values, 1 / dispersion, 1 / (1 + mean * dispersion))
    found = log_densities(COUNTS, densities, values, MISSING)
    assert found == approx((masses * ~MISSING).sum(axis=1), abs=1e-10)


def test_the_least_dispersion_is_poisson():
    found = [counts.log_mass(float(value), 6.0, counts.LEAST_DISPERSION) for value in range(30)]
    assert found == approx(stats.poisson.logpmf(range(30), 6.0), abs=1e-4)


@pytest.mark.parametrize("dof", [1.0, 2.5, 5.0, 30.0, 500.0])
@pytest.mark.parametrize("columns", [1, 2, 32])
def test_tail_areas_of_students_t(dof, columns):
    for score in (0.5, 1, 2, 3, 4):
        distance = columns * stats.f.isf(10.0**-score, columns, dof)
        drop = 0.5 * (dof + columns) * np.log1p(distance / dof)
        assert -np.log10(real.tail_area(drop, dof, columns, columns)) == approx(score, rel=0.06)
