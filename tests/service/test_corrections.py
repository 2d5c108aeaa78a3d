"""Merging, teaching and forgetting over HTTP. Forks have a file of their own."""

import numpy as np
import pytest

from sohmm import OnlineHMM
from tests.service.running import Server
from tests.service.support import LIVE, StreamClient, ok, problem, regimes

VALUES = regimes((0, 20, 0, 40, 0), length=100)
TIMES = (1_798_761_600 + 60 * np.arange(len(VALUES))).tolist()  # from 2027-01-01 in UTC
LATER = regimes((40, 20, 0), length=50, seed=1)

# Each with its request, the same in Python, and the type of its last event.
CORRECTIONS = {
    "merge": (
        ("POST", "states/3/merge", {"into": 2}),
        lambda model: model.merge_states(3, 2),
        "states_merged",
    ),
    "teach": (
        ("POST", "states", {"name": "busy", "start": 110, "end": 190}),
        lambda model: model.teach(VALUES[110:190], "busy", TIMES[110:190], start=110),
        "state_taught",
    ),
    "forget": (
        ("DELETE", "states/3", None),
        lambda model: model.forget_state(3),
        "state_forgotten",
    ),
}


def ask(stream, method, route, body=None):
    return stream.http.request(method, f"{stream.path}/{route}", json=body)


def published(stream):
    history = stream.history()
    return {key: history[key] for key in (*LIVE, "value", "time")}


def later_labels(correct):
    """What Python gives the later values after a correction."""
    model = OnlineHMM()
    model.update_many(VALUES, TIMES)
    correct(model)
    return [label or None for label in model.update_many(LATER).state.tolist()]


def test_each_correction_and_a_fork_survive_kill_9(tmp_path):
    with Server(tmp_path / "a.db") as server:
        before = {}
        for name, (request, _, _) in CORRECTIONS.items():
            stream = StreamClient(server.http, name)
            stream.post(values=VALUES, times=TIMES)
            ok(ask(stream, *request))
            ok(ask(stream, "POST", "fork", {"id": f"{name}-fork", "drop": [[0, 100]]}))
            for one in (stream, StreamClient(server.http, f"{name}-fork")):
                before[one.id] = one.get("states"), one.get("events"), one.history()
        server.kill()
        server.start()
        for stream_id, answers in before.items():
            stream = StreamClient(server.http, stream_id)
            assert (stream.get("states"), stream.get("events"), stream.history()) == answers
        for name, (_, correct, _) in CORRECTIONS.items():
            labels = StreamClient(server.http, name).post(values=LATER)["state"]
            assert labels == later_labels(correct)
            assert (labels[25] == 3) == (name == "teach")
        assert StreamClient(server.http, "teach").get("history")["state_name"][-75] == "busy"


@pytest.mark.parametrize("name", CORRECTIONS)
def test_a_correction_is_an_event_that_replicas_and_snapshots_follow(replicas, name):
    request, correct, kind = CORRECTIONS[name]
    one = StreamClient(replicas[0])
    two, copy = one.on(replicas[1]), StreamClient(replicas[1])
    one.post(values=VALUES, times=TIMES, tags={"hall": "A"})
    rows, last, uncorrected = published(two), two.get()["last_event_id"], two.get("states")
    reply = ok(ask(one, *request))
    assert reply["events"] == two.get("events", start=last + 1)["events"]
    assert (reply["events"][-1]["type"], reply["events"][-1]["state"]) == (kind, reply["label"])
    assert one.get("states") == two.get("states") != uncorrected
    assert published(two) == rows
    ok(copy.http.put(f"{copy.path}/snapshot", content=two.http.get(f"{two.path}/snapshot").content))
    assert two.post(values=LATER)["state"] == later_labels(correct)
    assert copy.post(values=LATER)["state"] == later_labels(correct)


def test_hindsight_and_usage_follow_a_merge_and_a_forgotten_label_leaves_them(stream):
    stream.post(values=VALUES, times=TIMES)
    ok(ask(stream, "PATCH", "states/2", {"name": "busy"}))
    ok(ask(stream, "POST", "states/3/merge", {"into": 2}))
    names = [one["state_name"] for one in stream.get("segments")["segments"]]
    assert names == [None, "busy", None, "busy", None]
    assert stream.get("usage")["intervals"][0]["states"]["2"] == {"seconds": 12_000, "visits": 2}
    ok(ask(stream, "DELETE", "states/2"))
    history = stream.get("history", smoothed=True)
    assert (history["state"][350], set(history["smoothed_state"])) == (3, {1})
    assert stream.get()["state_count"] == 1


def test_a_stretch_is_taught_by_its_times_even_if_one_of_its_values_came_late(stream):
    stream.post(values=[*VALUES, 20.0], times=[*TIMES, TIMES[150]])
    ok(ask(stream, "PATCH", "states/1", {"name": "idle"}))
    hour = {"start": "2027-01-01T02:00Z", "end": "2027-01-01T04:00+01:00"}
    assert ok(ask(stream, "POST", "states", {"name": "busy", **hour}))["label"] == 2
    assert [one["name"] for one in stream.get("states")["states"]] == ["idle", "busy", None]


def test_a_bad_correction_is_refused_by_name_and_changes_nothing(stream):
    stream.post(values=[*VALUES, *[None] * 20], times=TIMES + TIMES[-1:] * 20)
    ok(ask(stream, "POST", "states/3/merge", {"into": 2}))
    ok(ask(stream, "PATCH", "states/1", {"name": "idle"}))
    before = stream.get(), stream.http.get(f"{stream.path}/snapshot").content
    lesson = {"name": "busy", "start": 0, "end": 50}
    for method, route, body, status, cause in [
        ("POST", "states/9/merge", {"into": 1}, 404, "no state 9"),
        ("POST", "states/1/merge", {"into": 9}, 404, "no state 9"),
        ("POST", "states/1/merge", {"into": 1}, 422, "itself"),
        ("POST", "states/3/merge", {"into": 1}, 422, "merged into state 2"),
        ("POST", "states/1/merge", {"into": "2"}, 422, "into"),
        ("POST", "states/1/merge", {}, 422, "into"),
        ("DELETE", "states/0", None, 404, "no state 0"),
        ("POST", "states", lesson, 422, "'idle'"),
        ("POST", "states", lesson | {"name": " "}, 422, "name"),
        ("POST", "states", lesson | {"end": 0}, 422, "must end after"),
        ("POST", "states", lesson | {"end": 521}, 422, "from 0 to 520"),
        ("POST", "states", lesson | {"start": -1}, 422, "from 0 to 520"),
        ("POST", "states", lesson | {"start": 0.5}, 422, "start"),
        ("POST", "states", lesson | {"start": 500, "end": 520}, 422, "values"),
        ("POST", "states", lesson | {"end": "2027-01-02"}, 422, "two indices or with two times"),
        ("POST", "states", lesson | {"start": "noon", "end": "2027-01-02"}, 422, "'noon'"),
        ("POST", "states", lesson | {"start": "2026-01-01", "end": "2026-01-02"}, 422, "empty"),
    ]:
        assert cause in problem(ask(stream, method, route, body), status)
    assert (stream.get(), stream.http.get(f"{stream.path}/snapshot").content) == before
    for request, _, _ in CORRECTIONS.values():
        assert "no stream" in problem(ask(StreamClient(stream.http), *request), 404)
