"""The posterior of the count, checked on young streams from true HMMs."""

from functools import cache

import numpy as np
from pytest import approx

from benchmarks.accuracy.chains import CHAINS
from sohmm import OnlineHMM


@cache
def checks():
    """The chance of the likeliest count, and whether that many states had appeared."""
    found = []
    for chain in CHAINS.values():
        for seed in range(8):
            (values, truth), hmm = chain.draw(seed), OnlineHMM()
            for end in 30, 60, 120, 240, 400:
                hmm.update_many(values[hmm.t + 1 : end])
                posterior = hmm.state_count().posterior
                assert sum(posterior.values()) == approx(1)
                count = max(posterior, key=posterior.get)
                found.append((posterior[count], count == len(set(truth[:end]))))
    return np.array(found).T


def test_it_is_often_sure_and_then_seldom_wrong():
    chance, is_right = checks()
    assert np.mean(chance >= 0.95) > 0.3
    assert is_right[chance >= 0.95].mean() > 0.88


def test_where_it_is_unsure_it_is_often_wrong():
    chance, is_right = checks()
    assert is_right[chance < 0.8].mean() == approx(chance[chance < 0.8].mean(), abs=0.2)


def test_a_plain_birth_leaves_its_own_count_the_likeliest():
    hmm = OnlineHMM()
    hmm.update_many([5.1, 4.9, 5.0, 5.2, 4.8, 5.1, 5.0, 4.9, 20.3, 19.8, 20.1, 20.0, 19.9, 20.2])
    posterior = hmm.state_count().posterior
    assert max(posterior, key=posterior.get) == hmm.count == 2
