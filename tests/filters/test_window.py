"""The clock: `interval`, times that only annotate, and missing values."""

import numpy as np
import pytest
from pytest import approx

from sohmm import OnlineHMM
from tests.filters import streams
from tests.filters.streams import published

TRUTH = np.repeat([1, 2, 1, 2, 1, 2], 60)


@pytest.mark.parametrize("dynamics", ["markov", "semi_markov"])
@pytest.mark.parametrize("kind", streams.KINDS)
@pytest.mark.parametrize("longest", [20, 100])
def test_skipped_slots_pass_as_missing_values_would(kind, dynamics, longest):
    stream, random = streams.stream(kind, dynamics, TRUTH), np.random.default_rng(0)
    present = random.random(len(TRUTH)) > 0.1
    present[0], present[200 : 200 + longest] = True, False
    slots = np.flatnonzero(present)
    jittered = 1.8e9 + 300 * np.arange(len(TRUTH)) + random.uniform(-40, 40, len(TRUTH))
    explicit = stream.fresh(interval=300).update_many(
        [value if here else None for value, here in zip(stream.values, present, strict=True)],
        jittered,
    )
    skipping = stream.fresh(interval=300).update_many(
        [stream.values[t] for t in slots], jittered[slots]
    )
    assert skipping.t.tolist() == list(range(len(slots)))
    assert skipping.state.tolist() == explicit.state[slots].tolist()
    differences = np.abs(skipping.log_predictive - explicit.log_predictive[slots])
    # All but the last 64 slots of a gap are crossed in one move, which ignores a stay's age.
    assert np.nanmax(differences) < (1e-9 if longest < 64 else 0.1)


def test_a_gap_does_not_shift_a_season():
    slots = np.append(np.arange(480), np.arange(487, 600))
    cycle = 10 * np.sin(2 * np.pi * np.arange(700) / 24)
    values = cycle[slots] + np.random.default_rng(0).normal(0, 0.5, len(slots))
    hmm = OnlineHMM(interval=3600, period=24)
    batch = hmm.update_many(values, 3600.0 * slots)
    assert batch.anomaly_score[480:].max() < 4
    assert hmm.count == 1
    steps = hmm.forecast(24).steps
    assert [step.mean for step in steps] == approx(cycle[600:624], abs=0.6)
    assert steps[0].time == 3600 * 600


def test_a_gap_of_any_length_is_crossed():
    stream = streams.stream("scalar", "semi_markov", TRUTH)
    hmm = stream.fresh(interval=1e-6)
    hmm.update_many(stream.values, 1e-6 * np.arange(len(TRUTH)))
    assert hmm.update_many(stream.values, 1e9 + 1e-6 * np.arange(len(TRUTH))).state[-1] == 2


@pytest.mark.parametrize("dynamics", ["markov", "semi_markov"])
def test_without_an_interval_times_only_annotate(dynamics):
    stream = streams.stream("scalar", dynamics, TRUTH)
    shuffled = np.random.default_rng(0).choice([*stream.times[:50], None], len(TRUTH))
    timed, bare = (stream.fresh().update_many(stream.values, t) for t in (shuffled, None))
    assert published(timed)[0] == published(bare)[0]


@pytest.mark.parametrize("kind", streams.KINDS)
def test_leading_nulls_change_no_label(kind):
    stream = streams.stream(kind, "markov", TRUTH)
    late = stream.fresh()
    assert late.update_many([None] * 5000).state.tolist() == [1] * 5000
    after, plain = late.update_many(stream.values), stream.fresh().update_many(stream.values)
    confirmed = (after.state > 0) & (plain.state > 0)
    assert confirmed.mean() > 0.95
    assert after.state[confirmed].tolist() == plain.state[confirmed].tolist()
    # Only the draws for resampling differ, as they are keyed by the index.
    assert np.nanmean(np.abs(after.log_predictive - plain.log_predictive)) < 0.01
