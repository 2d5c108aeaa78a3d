"""The series that most timings use."""

import numpy as np

from sohmm.filters.arrays import Floats


def four_states(length: int, seed: int = 0) -> Floats:
    """Stays of 50 on average, in four states of which two overlap."""
    random = np.random.default_rng(seed)
    states = np.cumsum((random.random(length) < 0.02) * random.integers(1, 4, length)) % 4
    return random.normal(np.array([0, 2.5, 7, 12])[states])
