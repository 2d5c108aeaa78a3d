"""The ladder's features against a naive twin, and the evidence that partings give."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax

from sohmm.filters.emissions.layout import REAL, Space
from sohmm.filters.inference import ladder, partings
from sohmm.filters.inference.window import empty_window, grown, load

GRAIN = 1e-4


def window_of(values):
    window = grown(empty_window(len(values) + 1, values.shape[1], np.zeros(1, int)), len(values))
    load(window, values, np.full(len(values), np.nan), np.zeros(len(values), bool))
    return window


def space_of(values):
    return Space(REAL, *np.full((2, values.shape[1]), GRAIN), 0, False)


def tapered(line):
    return np.average(line, weights=np.hanning(len(line) + 2)[1:-1])


def naive_features(block):
    def skew(line):
        return tapered(line * np.abs(line)) / (tapered(line**2) + GRAIN)

    centred = block - tapered(block)
    features = [tapered(block), tapered(np.diff(block))]
    features += [np.log(tapered(centred**2) + GRAIN) / 2, skew(centred)]
    for lag in 2 ** np.arange(int(np.log2(len(block))) - 1):
        first = block[lag:] - block[:-lag]
        for changes in first, first[lag:] - first[:-lag]:
            features += [np.log(tapered(np.abs(changes)) ** 2 + GRAIN) / 2, skew(changes)]
    return features


@pytest.mark.parametrize("rung", range(2, ladder.RUNGS))
def test_features_are_those_of_a_naive_twin(rung):
    values = np.random.default_rng(rung).gamma(2, size=(700, 2)).cumsum(axis=0) % 9
    blocks = ladder.climb(window_of(values), space_of(values), 0).blocks[rung]
    for block in 0, ladder.block_count(700, rung) - 1:
        rows = values[block * ladder.HOPS[rung] :][: ladder.WIDTHS[rung]]
        expected = np.array([naive_features(column) for column in rows.T]).T.ravel()
        assert blocks[block] == approx(expected, abs=1e-9)


def test_a_ladder_that_grew_and_was_shifted_equals_one_made_at_once():
    values, built = np.random.default_rng(0).normal(size=(1500, 2)), None
    values[300:340, 1] = np.nan
    for end in 5, 6, 130, 700, 1100:
        built = ladder.climb(window_of(values[:end]), space_of(values), 0, built)
    built = ladder.without_oldest(built, 256)
    built = ladder.climb(window_of(values), space_of(values), 256, built)
    whole = ladder.climb(window_of(values), space_of(values), 256)
    for rung in range(ladder.RUNGS):
        count = ladder.block_count(whole.rows, rung)
        np.testing.assert_array_equal(built.blocks[rung][:count], whole.blocks[rung][:count])
    assert np.isnan(whole.blocks[2][12, 1::2]).all()


def test_where_every_pair_uses_its_densities_the_rule_is_bayes():
    random = np.random.default_rng(0)
    likelihood, belief = random.random(5), softmax(random.normal(size=5) / 3)
    weights, unused = likelihood.copy(), np.zeros((ladder.RUNGS, 1))
    partings.reweigh(
        partings.by_density(5), belief, unused[:, 0], unused, weights, np.empty(5), True
    )
    assert weights == approx(likelihood / likelihood.max())
