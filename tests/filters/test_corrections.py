"""Merging, teaching and forgetting, and what later learning makes of them."""

import json

import numpy as np
import pytest
from pytest import approx

from sohmm import InputError, NotEnoughDataError, OnlineHMM, score
from tests.filters import streams
from tests.filters.streams import of_type, published

pytestmark = pytest.mark.filterwarnings("error")


def levels(means, stay=120, seed=0, sd=1):
    return np.random.default_rng(seed).normal(np.repeat(means, stay, axis=0), sd)


def learned(means, **settings):
    hmm = OnlineHMM(**settings)
    hmm.update_many(levels(means))
    return hmm


def ends(hmm, means, stay=120):
    """The label at the end of each stay."""
    return hmm.update_many(levels(means, stay, seed=1)).state[stay - 1 :: stay].tolist()


def names(hmm):
    return {state.label: state.name for state in hmm.states().states}


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("dynamics", streams.DYNAMICS)
@pytest.mark.parametrize("kind", ["scalar", "partial", "counts", "categories"])
def test_each_correction_holds_across_a_snapshot(kind, dynamics, frozen):
    stream = streams.stream(kind, dynamics, np.repeat([1, 2, 1, 3, 3, 1, 2, 3], 60))
    hmm = stream.fresh()
    stream.feed(hmm, 0, 180)
    hmm.learning = not frozen
    corrections = [
        (
            lambda: hmm.teach(stream.values[180:240], "third", stream.times[180:240]),
            180,
            300,
            [3, 3],
        ),
        (lambda: hmm.merge_states(1, 3), 300, 420, [3, 2]),
        (lambda: hmm.forget_state(2), 420, 480, [3]),
    ]
    for correct, start, stop, labels in corrections:
        revision, issued = hmm.revision, hmm.events_issued
        events = correct().events
        assert hmm.revision > revision
        assert (
            [event.id for event in events] == list(range(issued + 1, hmm.events_issued + 1)) != []
        )
        assert streams.is_finite(streams.read_everything(hmm))
        restored = OnlineHMM.from_bytes(hmm.to_bytes())
        batch = stream.feed(hmm, start, stop)
        assert published(stream.feed(restored, start, stop)) == published(batch)
        assert batch.state[59::60].tolist() == labels
    assert names(hmm) == {1: None, 3: "third"}


def test_merged_states_are_one_in_every_answer():
    values, hmm = levels([0, 50, 25, 0, 50, 25, 0]), OnlineHMM()
    hmm.update_many(values)
    (event,) = hmm.merge_states(2, 1).events
    assert (event.type, event.state, event.previous) == ("states_merged", 1, 2)
    merged, absorbed, _ = (report := hmm.states()).states
    assert merged.mean == approx(20, abs=4)  # The latest stay has been learned only in part.
    assert (merged.sd, merged.share) == approx((24.5, 5 / 7), rel=0.03)
    assert (absorbed.merged_into, absorbed.mean, hmm.count) == (1, None, 2)
    assert merged.expected_duration > 200
    assert list(report.transitions) == list(hmm.diagnostics().stationary) == [1, 3]
    hindsight = hmm.hindsight(values)
    assert [segment.state for segment in hindsight.segments()] == [1, 3, 1, 3, 1]
    assert sum(hindsight.state_probabilities.values()) == approx(np.ones(len(values)))
    assert list(hmm.update(0.0, detail=True).detail.state_probabilities) == [1, 3]
    step = hmm.forecast(20).steps[-1]
    assert sum(step.state_probabilities.values()) + step.new_state_probability == approx(1)
    assert step.switch_probability == approx(1 - step.state_probabilities[1], abs=0.02)


def test_learning_neither_parts_merged_states_nor_lets_them_swallow_others():
    hmm = learned([0, 50, 25])
    hmm.merge_states(1, 2)
    batch = hmm.update_many(levels([0, 50] * 15 + [25, 12, 80], seed=1))
    assert set(batch.state[3:3600]) == {2}
    assert batch.state[3719::120].tolist() == [3, 4, 5]
    assert [e.state for e in of_type("state_changed", batch)] == [2, 3, 4, 5]


def test_a_merger_travels_with_the_model():
    hmm = learned([0, 50, 100, 150, 25])
    for label in 2, 3, 4:
        hmm.merge_states(label, 1)
    model = json.loads(json.dumps(hmm.model()))
    assert [state["label"] for state in model["states"]] == [1, 5]
    assert np.isfinite(score(model, levels([0, 150])))
    assert ends(OnlineHMM(initial_model=model), [150, 25, 0, 100, 75]) == [1, 5, 1, 1, 6]


def test_a_name_does_not_jump_in_a_merger():
    hmm = learned([0, 20])
    hmm.name_state(2, "late summer")
    hmm.merge_states(2, 1)
    assert names(hmm) == {1: None, 2: "late summer"}


def test_a_stretch_of_a_known_state_names_it_whatever_its_edges_catch():
    hmm, values = learned([0, 20, 40]), levels([0, 20, 40])
    taught = hmm.teach(values[110:250], "idle")
    assert (taught.label, [event.type for event in taught.events]) == (2, ["state_taught"])
    assert "idle was taught" in taught.events[0].text
    assert names(hmm) == {1: None, 2: "idle", 3: None}
    assert [event.type for event in hmm.teach(values[240:], "idle").events] == [
        "states_merged",
        "state_taught",
    ]
    assert ends(hmm, [0, 40, 20]) == [1, 2, 2]


def test_a_stretch_of_two_regimes_is_one_state_that_takes_in_no_third():
    hmm = learned([0])
    assert hmm.teach(levels([30, 60, 30, 60], 50), "batch").label == 2
    assert ends(hmm, [60, 0, 30, 45, 60]) == [2, 1, 2, 3, 2]


def test_a_faint_state_that_was_taught_is_recognised_and_never_merged_away():
    hmm = learned([0] * 5)
    example = levels([0.8], 300, seed=2)
    example[100] = 1e6
    assert hmm.teach(example, "warm").label == 2
    assert not of_type("states_merged", hmm.update_many(levels([0] * 40, seed=3)))
    state = hmm.update_many(levels([0.8, 0, 0.8, 0], 300, seed=4)).state
    assert np.mean(state == np.repeat([2, 1, 2, 1], 300)) > 0.85
    assert names(hmm) == {1: None, 2: "warm"}


def test_a_seasonal_stream_is_taught_in_phase():
    values = 10 * np.sin(np.arange(1200) * np.pi / 12) + levels([0], 1200)
    hmm = OnlineHMM(period=24)
    hmm.update_many(values[:1000])
    with pytest.raises(InputError, match="give start"):
        hmm.teach(values[1005:1100], "raised")
    label = hmm.teach(values[1005:1100] + 30, "raised", start=1005).label
    state = hmm.states().states[-1]
    assert (state.mean, state.sd) == approx((30, 1), abs=0.5)
    assert set(hmm.update_many(values[1000:] + 30).state[5:]) == {label}


def test_a_forgotten_state_takes_its_evidence_and_its_label_with_it():
    hmm = learned([0, 20, 9999, 0, 20, 0])
    (event,) = hmm.forget_state(3).events
    assert (event.type, event.state) == ("state_forgotten", 3)
    assert [state.share for state in hmm.states().states] == approx([0.6, 0.4], abs=0.02)
    assert hmm.forecast(300, [0.99]).steps[-1].quantiles[0.99] < 100
    assert not of_type("state_born", hmm.update_many(levels([20, 0] * 10, seed=2)))
    assert ends(hmm, [9999]) == [4]
    with pytest.raises(KeyError, match="no state 3"):
        hmm.name_state(3, "gone")


def test_a_state_that_fills_the_window_can_be_forgotten():
    hmm = learned([0, 20] + [500] * 30)
    hmm.forget_state(3)
    assert hmm.state is None
    assert ends(OnlineHMM.from_bytes(hmm.to_bytes()), [20, 0, 500]) == [2, 1, 4]


def test_states_that_differ_in_rhythm_are_still_told_apart_after_a_correction():
    phase = np.cumsum(2 * np.pi / np.repeat([40, 12] * 3, 400))
    values, hmm = np.sin(phase) + levels([0], 2400, sd=0.1), OnlineHMM(period=0)
    hmm.update_many(values[:1600])
    hmm.teach(levels([50]), "fault")
    restored, batch = OnlineHMM.from_bytes(hmm.to_bytes()), hmm.update_many(values[1600:])
    assert published(restored.update_many(values[1600:])) == published(batch)
    assert batch.state[[399, 799]].tolist() == [1, 2]


def test_leaving_a_forgotten_state_is_a_change():
    hmm = learned([0, 20, 40])
    hmm.forget_state(3)
    (change,) = of_type("state_changed", hmm.update_many(levels([20])))
    assert (change.previous, change.state) == (3, 2)


def test_a_given_model_can_be_corrected_before_its_first_value():
    hmm = OnlineHMM(initial_model=learned([0, 20, 40]).model())
    hmm.forget_state(1)
    hmm.merge_states(2, 3)
    hmm.teach(levels([70]), "fault")
    assert ends(OnlineHMM.from_bytes(hmm.to_bytes()), [20, 70, 40]) == [3, 4, 3]


def test_teaching_at_the_bound_retires_the_stalest():
    hmm = learned([0, 20], max_states=2)
    events = hmm.teach(levels([50]), "fault").events
    assert [(event.type, event.state) for event in events] == [
        ("state_born", 3),
        ("state_taught", 3),
        ("state_retired", 1),
    ]


@pytest.mark.parametrize(
    ("call", "arguments", "cause"),
    [
        ("merge_states", (1, 9), "no state 9"),
        ("merge_states", ("1", 2), "no state '1'"),
        ("merge_states", (1, 1), "into itself"),
        ("merge_states", (3, 1), "merged into state 2"),
        ("forget_state", (True,), "no state True"),
        ("forget_state", (3,), "merged into state 2"),
        ("teach", (levels([0]), " "), "name must not be empty"),
        ("teach", (levels([0]), None), "name must be text"),
        ("teach", ([1.0, None, 2.0], "few"), "needs 4 values"),
        ("teach", (["a"] * 9, "words"), "takes numbers"),
        ("teach", (levels([0], seed=5), "off"), "state 1, which is named 'idle'"),
        ("teach", (levels([90]), "fault"), "n_states is 3"),
    ],
)
def test_a_bad_request_is_refused_by_name_and_changes_nothing(call, arguments, cause):
    hmm = learned([0, 20, 40], n_states=3)
    hmm.name_state(1, "idle")
    hmm.merge_states(3, 2)
    before = hmm.to_bytes()
    with pytest.raises(InputError, match=cause):
        getattr(hmm, call)(*arguments)
    assert hmm.to_bytes() == before


def test_some_streams_cannot_be_corrected():
    with pytest.raises(InputError, match="the only state"):
        learned([0]).forget_state(1)
    with pytest.raises(InputError, match="textbook"):
        learned([0, 20], textbook={}, particles=16).merge_states(2, 1)
    young = OnlineHMM()
    young.update(1.0)
    with pytest.raises(NotEnoughDataError):
        young.teach(levels([0]), "idle")


def test_a_fresh_model_keeps_the_labels_names_and_mergers_of_matching_states():
    values, source, fork = levels([999, 0, 20, 40, 60, 20]), OnlineHMM(), OnlineHMM()
    source.update_many(values)
    source.name_state(1, "broken")
    source.name_state(3, "idle")
    source.merge_states(4, 5)
    values[:120] = np.nan
    batch = fork.update_many(np.append(values, levels([80])))
    own, theirs = (hmm.hindsight(values).state[120:] for hmm in (fork, source))
    relabelling = fork.keep_labels(source, own, theirs)
    assert relabelling.states(batch.state)[239::120].tolist() == [2, 3, 5, 5, 3, 6]
    assert [(event.type, event.state) for event in relabelling.events] == [("stream_forked", 6)]
    event = relabelling.event(of_type("state_changed", batch)[0])
    assert (event.previous, event.state, event.state_name) == (2, 3, "idle")
    assert "(state 2)" in event.text and "(idle)" in event.text
    fork = OnlineHMM.from_bytes(fork.to_bytes())
    assert names(fork) == {2: None, 3: "idle", 5: None, 6: None}
    assert ends(fork, [40, 0, 60, -30]) == [5, 2, 5, 7]


def test_a_coarser_state_does_not_take_the_name_of_a_part():
    values, source, fork = levels([0, 8, 0, 8, 0, 60]), OnlineHMM(), OnlineHMM(min_change=20)
    theirs, own = (hmm.update_many(values).state for hmm in (source, fork))
    source.name_state(1, "off")
    source.name_state(3, "on")
    fork.keep_labels(source, own, theirs)
    assert names(fork) == {3: "on", 4: None}
