"""The lines that a state is cut along, against NumPy."""

import numpy as np
from pytest import approx

from sohmm.filters.learning import cuts
from sohmm.filters.learning.likelihood import _ramp_gain


def test_the_main_direction_is_the_first_principal_component():
    random = np.random.default_rng(0)
    lines = random.normal(size=(5, 200)) + random.normal(size=(5, 1)) * random.normal(size=200) + 3
    centred = lines - lines.mean(axis=1, keepdims=True)
    expected, found = np.linalg.eigh(np.cov(lines))[1][:, -1] @ centred, cuts._principal(lines)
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
