"""The lines that a state is cut along, against NumPy."""

import numpy as np
from pytest import approx

from sohmm.filters.learning import clusters
from sohmm.filters.learning.likelihood import _ramp_gain
from sohmm.filters.learning.lines import main_direction


def test_the_main_direction_is_the_first_principal_component():
    random = np.random.default_rng(0)
    lines = random.normal(size=(5, 200)) + random.normal(size=(5, 1)) * random.normal(size=200) + 3
    centred = lines - lines.mean(axis=1, keepdims=True)
    expected, found = np.linalg.eigh(np.cov(lines))[1][:, -1] @ centred, main_direction(lines)
    assert found * np.sign(found @ expected) == approx(expected, abs=1e-6)


def test_a_ramp_gains_what_a_line_explains_beyond_the_previous_value():
    steps = np.arange(300.0)
    values = np.random.default_rng(0).normal(steps / 100)
    apart = values - values.mean()
    by_line, by_previous = (
        np.corrcoef(steps, values)[0, 1],
        apart[1:] @ apart[:-1] / (apart @ apart),
    )
    expected = 150 * np.log((1 - by_previous**2) / (1 - by_line**2))
    assert _ramp_gain(values[None]) == approx(expected, abs=0.01)


def test_the_best_edge_is_that_of_two_means_by_enumeration():
    for seed in range(5):
        line = np.random.default_rng(seed).exponential(size=60).round(1)
        values, limits = clusters.histogram(line), np.unique(line)[1:]
        within = [sum(line[m].var() * m.sum() for m in (line < x, line >= x)) for x in limits]
        gain, edge = clusters.best_edge(values, 0, len(values.counts) - 1)
        assert ((values.bins >= edge) == (line >= limits[np.argmin(within)])).all()
        assert gain == approx(60 * line.var() - min(within))


def test_plain_levels_are_each_a_cluster_in_order():
    random = np.random.default_rng(0)
    truth, found = random.integers(0, 5, 300), np.empty(300, np.int64)
    assert clusters.set_clusters(clusters.histogram(random.normal(12.0 * truth)), found)[1] == 5
    assert (found == truth).all()
