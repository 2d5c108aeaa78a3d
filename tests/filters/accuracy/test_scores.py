"""The scores themselves, on cases small enough to work out on paper."""

import numpy as np
import pytest

from benchmarks.accuracy.scores import cover, coverage, f1, label_error, nab, quantile_loss
from benchmarks.forward import forward


@pytest.mark.parametrize(
    ("labels", "error"),
    [([7, 7, 2, 2], 0), ([1, 1, 1, 1], 0.5), ([1, 1, 2, 3], 0.25), ([0, 0, 1, 1], 0.5)],
)
def test_label_error_allows_one_label_a_regime_and_never_none(labels, error):
    assert label_error(np.array([0, 0, 1, 1]), np.array(labels)) == error


def test_cover_weighs_marked_segments_by_length():
    assert cover([[40]], [40], 100) == 1
    assert cover([[40]], [50], 100) == pytest.approx(0.4 * 40 / 50 + 0.6 * 50 / 60)
    assert cover([[40], []], [], 100) == pytest.approx((0.4**2 + 0.6**2 + 1) / 2)


def test_f1_has_a_margin_and_uses_a_point_once():
    assert f1([[40]], [45]) == 1
    assert f1([[40]], [46]) == 0.5
    assert f1([[40, 42]], [41]) == pytest.approx(0.8)
    assert f1([[40], [70]], [40, 70]) == 1


@pytest.mark.parametrize(
    ("alarms", "found", "false", "raw"),
    [
        ([], 0, 0, -1),
        ([10, 400, 450], 1, 0, 1),  # The first is in the probation, and the last adds nothing.
        ([450], 1, 0, (2 / (1 + np.exp(-2.5)) - 1) / (2 / (1 + np.exp(-5)) - 1)),
        ([200, 400, 990], 1, 2, 0.78),
        ([400, 510], 1, 1, 1 + 0.11 * (2 / (1 + np.exp(5 / 9)) - 1)),
    ],
)
def test_nab_pays_for_an_early_alarm_and_charges_for_false_ones(alarms, found, false, raw):
    assert nab([[400, 499]], np.array(alarms, int), 1000) == pytest.approx((1, found, false, raw))


def test_quantiles_are_charged_by_side():
    outcomes, quantiles = np.array([10.0, 3.0]), np.array([[0.0, 4.0], [2.0, 5.0]])
    expected = (0.1 * 10 + 0.9 * 6 + 0.1 * 1 + 0.1 * 2) / 4
    assert quantile_loss(outcomes, quantiles, [0.1, 0.9]) == pytest.approx(expected)
    assert coverage(outcomes, quantiles) == 0.5


def test_the_reference_filter_sums_over_paths():
    densities, transitions = np.array([[0.2, 0.5], [0.9, 0.1]]), np.array([[0.8, 0.2], [0.3, 0.7]])
    paths = (transitions.mean(axis=0) * densities[0])[:, None] * transitions * densities[1]
    filtered, log_predictive = forward(np.log(densities), transitions, np.array([0.5, 0.5]))
    assert filtered[1] == pytest.approx(paths.sum(axis=0) / paths.sum())
    assert log_predictive.sum() == pytest.approx(np.log(paths.sum()))
