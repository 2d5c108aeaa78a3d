"""Like machines, whose sensors differ by up to a tenth, started from one model."""

import numpy as np
import pytest

from sohmm import OnlineHMM, fit
from tests.faults import known_fault

# Off, idle, running and a fault, by column: means, then standard deviations.
KINDS = {
    "power": ([[0.2], [4], [20], [27]], [[0.03], [0.15], [0.5], [0.5]]),
    "noisy": ([[10], [30], [60], [95]], [[0.5], [1.5], [3], [3]]),
    "vector": (
        [[0.2, 230, 20], [4, 229, 35], [20, 226, 70], [20, 226, 95]],
        [[0.02, 0.2, 0.3], [0.1, 0.2, 0.5], [0.3, 0.2, 1], [0.3, 0.2, 1]],
    ),
}


def machine(kind, states, random, differs=0.1):
    means, sds = np.array(KINDS[kind], float)
    truth = np.repeat(states, random.integers(40, 120, len(states)))
    gain = 1 + differs * np.clip(random.uniform(-1.5, 1.5, means.shape[1]), -1, 1)
    return gain * random.normal(means[truth], sds[truth]), truth


def shared_model(kind, source, random):
    cycle = [0, 1, 2, 1] * 6
    if source == "fit to several":
        return fit(sequences=[machine(kind, cycle, random)[0] for _ in range(5)], n_states=3).model
    values = machine(kind, cycle, random, 0)[0]
    if source == "fit":
        return fit(values, 3).model
    hmm = OnlineHMM()
    hmm.update_many(values)
    for label, name in enumerate(["off", "idle", "running"], 1):
        hmm.name_state(label, name)
    return hmm.model()


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        *((kind, source) for kind in ("power", "vector") for source in ("stream", "fit")),
        ("noisy", "fit to several"),
        pytest.param(
            "vector",
            "fit to several",
            marks=known_fault("fit parts the machines by a column that says nothing of the states"),
        ),
    ],
)
def test_twenty_machines_share_labels_and_a_fault_is_local(kind, source):
    random = np.random.default_rng(0)
    model, right = shared_model(kind, source, random), []
    for first in range(20):
        values, truth = machine(kind, [*np.roll([0, 1, 2, 1] * 3, first), 3], random)
        hmm = OnlineHMM(initial_model=model)
        state = hmm.update_many(values).state
        right.append(np.mean((state == truth + 1)[truth < 3]))
        assert hmm.states().states[hmm.state - 1].local
    assert np.mean(right) > 0.95


def test_a_fault_is_not_taken_for_a_state_that_has_yet_to_be_seen():
    """It is within a tenth of that state, but the first has shown that this sensor reads true."""
    random, first = np.random.default_rng(0), OnlineHMM()
    first.update_many(random.normal(np.repeat([100, 115], 200), 0.2))
    hmm = OnlineHMM(initial_model=first.model())
    hmm.update_many(random.normal(100, 0.2, 100))
    hmm = OnlineHMM.from_bytes(hmm.to_bytes())
    state = hmm.update_many(random.normal(np.repeat([125, 115], 100), 0.2)).state
    assert state[[99, 199]].tolist() == [3, 2]


def test_a_state_that_is_only_a_little_off_moves_to_this_machine():
    random, first = np.random.default_rng(0), OnlineHMM()
    first.update_many(random.normal(np.repeat([20, 60], 1000)))
    hmm = OnlineHMM(initial_model=first.model())
    hmm.update_many(random.normal(21.6, 1, 300))
    assert (hmm.count, hmm.states().states[0].mean) == pytest.approx((2, 21.6), abs=0.2)
