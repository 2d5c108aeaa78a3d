"""Hindsight dates a switch by its jump, where there is one."""

import numpy as np
import pytest

from sohmm import OnlineHMM


@pytest.mark.parametrize("seed", range(3))
def test_steps_between_wandering_levels_are_dated_to_the_row(seed):
    random, truth = np.random.default_rng(seed), np.repeat([0, 1, 0, 1, 0, 1], 300)
    values = 30 * truth + np.convolve(random.normal(size=1899), 0.9 ** np.arange(100), "valid")
    hmm = OnlineHMM()
    hmm.update_many(values)
    assert np.flatnonzero(np.diff(hmm.hindsight(values).state)).tolist() == [*range(299, 1500, 300)]
