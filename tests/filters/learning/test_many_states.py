"""With many states, some are met only briefly, and none may grow to take in the others."""

import numpy as np
import pytest

from benchmarks.accuracy.chains import CHAINS
from benchmarks.accuracy.scores import label_error
from benchmarks.series import new_levels
from benchmarks.wide_speed import CASES
from sohmm import OnlineHMM
from tests.faults import expect_fault


@pytest.mark.parametrize("start", [0, 5000, 10_000, 30_000])
def test_thirty_two_levels_stay_apart(start):
    [case] = [case for case in CASES if case.name == "32 states"]
    values = case.draw(50_000)[0][start : start + 10_000]
    labels = OnlineHMM().update_many(values).state
    assert label_error(np.round(values / 8).astype(int)[7000:] + 1, labels[7000:]) < 0.05


def test_ever_new_levels_in_eight_columns_are_each_named_at_once():
    batch = OnlineHMM().update_many(new_levels(6000, 8))
    assert batch.state[10::50].tolist() == list(range(1, 121))


@pytest.mark.parametrize("seed", [7, 9, 12, 20, 26, 27])
def test_two_states_that_share_a_third_are_divided_anew_and_not_merged(seed, request):
    expect_fault(request, seed == 20, "it ends with three states, but withdraws a label on the way")
    hmm = OnlineHMM()
    batch = hmm.update_many(CHAINS["overlapping levels"].draw(seed)[0][:2000])
    assert (hmm.count, batch.state.max()) == (3, 3)
