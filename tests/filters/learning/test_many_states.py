"""With many states, some are met only briefly, and none may grow to take in the others."""

import numpy as np
import pytest

from benchmarks.accuracy.scores import label_error
from benchmarks.wide_speed import CASES
from sohmm import OnlineHMM


@pytest.mark.parametrize("start", [0, 5000, 10_000, 30_000])
def test_thirty_two_levels_stay_apart(start):
    [case] = [case for case in CASES if case.name == "32 states"]
    values = case.draw(50_000)[0][start : start + 10_000]
    labels = OnlineHMM().update_many(values).state
    assert label_error(np.round(values / 8).astype(int)[7000:] + 1, labels[7000:]) < 0.05
