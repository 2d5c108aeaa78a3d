"""Snapshots as format 1 wrote them. They must open for ever, so never write these files again."""

from pathlib import Path

import pytest

from sohmm import OnlineHMM

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("scalar", 0.1, 20.1),
        ("vector-semi-markov", {"a": 0.1, "b": 0.1}, {"a": 20.1, "b": None}),
        ("counts-continuous", 3, 80),
        ("categories", "idle", "busy"),
        ("textbook", 0.1, 20.1),
    ],
)
def test_a_stored_stream_opens_whole_and_keeps_its_labels(name, low, high):
    hmm = OnlineHMM.from_bytes((STORED / f"{name}.v1").read_bytes())
    assert (hmm.t, hmm.last_time, hmm.state, hmm.count) == (59, 59.0, 2, 2)
    assert [state.name for state in hmm.states().states] == [None, "second"]
    batch = hmm.update_many([low] * 3 + [high] * 3, list(range(60, 66)))
    assert batch.state[[2, 5]].tolist() == [1, 2]
    assert hmm.forecast(1).steps[0].state_probabilities[2] > 0.5
