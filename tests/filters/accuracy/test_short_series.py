"""A few hundred values at most: too few to recover from an early mistake."""

import numpy as np

from sohmm import OnlineHMM

SEEDS = range(10)


def test_blocks_are_numbered_by_first_appearance_despite_an_early_spike():
    orders = []
    for seed in SEEDS:
        values = np.random.default_rng(seed).normal(np.repeat([0, 10, 0, -10, 10], 50))
        values[3 + 2 * seed] = 60
        labels = OnlineHMM().update_many(values).state.reshape(5, 50)
        orders.append([int(np.bincount(block).argmax()) for block in labels])
    assert orders == [[1, 2, 1, 3, 2]] * len(SEEDS)
