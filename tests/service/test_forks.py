import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import pytest

from sohmm.service import forking
from sohmm.service.storage import drafts
from tests.service.running import Server
from tests.service.support import (
    LIVE,
    StreamClient,
    embedded,
    eventually,
    ok,
    problem,
    reference,
    regimes,
)
from tests.service.test_storage import rows

VALUES = regimes((0, 100, 20, 0, 40, 20), length=100)
TIMES = (1_798_761_600 + 60 * np.arange(len(VALUES))).tolist()  # from 2027-01-01 in UTC
UNOWNED = """
    SELECT COUNT(*) FROM
        (SELECT incarnation FROM sohmm_chunks UNION ALL SELECT incarnation FROM sohmm_events) parts
    WHERE incarnation NOT IN (SELECT incarnation FROM sohmm_streams)"""


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr(forking, "_PAGE", 149)  # which leaves four values for the stream's row
    monkeypatch.setattr(forking, "_EVENTS", 4)


@pytest.fixture
def halfway(monkeypatch):
    """Holds a fork after two pages. Waiting on it once meets the fork, and again lets it go."""
    barrier, learn = threading.Barrier(2, timeout=30), forking.Fork._learn

    def held(fork, stream, page):
        if page.start == 2 * forking._PAGE:
            barrier.wait()
            barrier.wait()
        return learn(fork, stream, page)

    monkeypatch.setattr(forking.Fork, "_learn", held)
    return barrier


def try_fork(stream, **body):
    return stream.http.post(f"{stream.path}/fork", json={"id": f"{stream.id}-2"} | body)


def fork(stream, **body):
    reply = try_fork(stream, **body)
    assert reply.status_code == 201, reply.text
    return StreamClient(stream.http, reply.json()["id"])


def is_clean(database):
    return rows(database, UNOWNED) == [(0,)] and not rows(database, "SELECT * FROM sohmm_cursors")


def test_a_plain_fork_repeats_its_source_and_goes_on_as_it_does(stream):
    stream.post(values=VALUES[:250], times=TIMES[:250], tags={"hall": "A"})
    stream.post(values=VALUES[250:], times=TIMES[250:], new_sequence=True)
    before = stream.get(), stream.history()
    twin = fork(stream, tags={"copy": "yes"})
    assert (stream.get(), stream.history()) == before
    history = twin.history()
    assert history | {"events": []} == before[1] | {"events": []}
    *learned, last = twin.get("events")["events"]
    assert [event["text"] for event in learned] == [event["text"] for event in before[1]["events"]]
    assert (last["type"], last["id"]) == ("stream_forked", twin.get()["last_event_id"])
    assert stream.id in last["text"] and last["tags"] == {"copy": "yes", "hall": "A"}
    one, other = (each.post(values=VALUES) for each in (stream, twin))
    assert [one[key] for key in LIVE] == [other[key] for key in LIVE]
    assert other["events"][0]["id"] == last["id"] + 1


@pytest.mark.parametrize("drop", [[100, 200], ["2027-01-01T01:40", "2027-01-01T03:20"]])
def test_without_a_bad_stretch_the_other_states_keep_their_labels_and_names(replicas, drop):
    stream = StreamClient(replicas[0])
    stream.post(values=VALUES, times=TIMES)
    ok(stream.http.patch(f"{stream.path}/states/3", json={"name": "busy"}))
    clean = fork(stream, drop=[drop]).on(replicas[1])
    states = clean.get("states")["states"]
    found = [(one["label"], one["name"], round(one["mean"])) for one in states]
    assert found == [(1, None, 0), (3, "busy", 20), (4, None, 40)]
    history, values = clean.history(), [*VALUES[:100], *[None] * 100, *VALUES[200:]]
    assert (history["value"], history["time"]) == (values, TIMES)
    labels = {1: 1, 2: 3, 3: 4, None: None}
    assert history["state"] == [labels[label] for label in reference(values, TIMES)["state"]]
    change = clean.get("events", type="state_changed")["events"][0]
    assert (change["state"], change["state_name"]) == (3, "busy") and "(busy)" in change["text"]
    assert (clean.get()["state"], clean.get()["state_name"]) == (3, "busy")
    assert clean.post(values=regimes([-50]))["state"][-1] == 5


def test_settings_are_changed_kept_or_put_back(stream):
    ok(stream.http.put(stream.path, json={"seed": 7, "max_states": 9}))
    stream.post(values=VALUES)
    coarse = fork(stream, settings={"n_states": 2, "max_states": None}).get()
    assert [coarse["settings"][key] for key in ("seed", "max_states", "n_states")] == [7, 32, 2]
    assert coarse["state_count"] == 2


@pytest.mark.parametrize(
    "values",
    [
        [None] * 200 + [{"a": value, "b": 1.0} for value in VALUES[:200]],
        ["up"] * 50 + ["1.5"] * 350,
        [None] * 400,
        [1.0] * 50,
    ],
    ids=["late vectors", "symbols", "missing", "all dropped"],
)
def test_each_kind_of_value_is_forked(stream, values):
    stream.post(values=values[:50])
    stream.post(values=values[50:])
    twin = fork(stream, drop=[[0, 50]])
    old, new = stream.get("history"), twin.get("history")
    assert (new["value"][50:], new["columns"]) == (old["value"][50:], old["columns"])
    assert new["value"][0] in (None, [None, None])


def test_a_stream_from_a_snapshot_is_forked_from_the_history_that_it_has(stream):
    stream.post(values=VALUES)
    moved, snapshot = StreamClient(stream.http), stream.http.get(f"{stream.path}/snapshot").content
    ok(moved.http.put(f"{moved.path}/snapshot", content=snapshot))
    assert fork(moved, id=f"{moved.id}-empty").get()["t"] == -1
    moved.post(values=VALUES[400:])
    assert "from 600 to 800" in problem(try_fork(moved, drop=[[0, 10]]), 422)
    history = fork(moved, drop=[[600, 610]]).history()
    assert history["value"][9:11] == [None, VALUES[410]]
    assert (history["state"][50], history["state"][150]) == (4, 3)


def test_a_bad_fork_is_refused_by_name_and_leaves_nothing(database):
    with embedded(database, max_streams=2) as http:
        stream = StreamClient(http)
        stream.post(values=[*np.abs(VALUES), -1.0])
        for body, status, cause in [
            ({"id": stream.id}, 409, "exists"),
            ({"id": "a/b"}, 422, "a stream id is"),
            ({"settings": {"states": 2}}, 422, "states"),
            ({"settings": {"n_states": 0}}, 422, "n_states"),
            ({"settings": [2]}, 422, "settings"),
            ({"settings": {"transform": "log"}}, 422, "counted from t = 596"),
            ({"drop": [5, 9]}, 422, "drop.0"),
            ({"drop": [[0, 5], [9, 5]]}, 422, "drop[1] must end after"),
            ({"drop": [[0, 602]]}, 422, "from 0 to 601"),
            ({"drop": [[0, 1]] * 1001}, 422, "1000"),
            ({"drop": [["2027-01-01", "2027-01-02"]]}, 422, "no times"),
            ({"tags": {"a=b": "c"}}, 422, "tags"),
        ]:
            assert cause in problem(try_fork(stream, **body), status)
        assert "no stream" in problem(try_fork(StreamClient(http)), 404)
        assert ok(http.get("/v1/streams"))["total"] == 1
        fork(stream)
        assert "at most 2 streams" in problem(try_fork(stream, id="third"), 409)
    assert is_clean(database)


def test_a_fork_under_way_is_unseen_and_holds_up_nothing(database, halfway):
    with embedded(database) as http, ThreadPoolExecutor(1) as pool:
        stream = StreamClient(http)
        stream.post(values=VALUES)
        making = pool.submit(fork, stream)
        halfway.wait()
        assert rows(database, UNOWNED) == [(2,)]
        assert stream.post(value=20.0)["t"] == len(VALUES)
        assert [one["id"] for one in ok(http.get("/v1/streams"))["streams"]] == [stream.id]
        assert {event["stream"] for event in ok(http.get("/v1/events"))["events"]} == {stream.id}
        halfway.wait()
        assert making.result().history()["value"] == VALUES
        for order in ("oldest", "newest"):
            told = ok(http.get("/v1/events", params={"order": order}))["events"]
            assert [one["type"] for one in told if one["stream"] != stream.id] == ["stream_forked"]
    assert is_clean(database)


@pytest.mark.parametrize("mishap", ["id taken", "source deleted", "client left", "swept"])
def test_a_fork_that_cannot_end_is_removed(database, halfway, monkeypatch, mishap):
    if mishap == "swept":
        monkeypatch.setattr(drafts, "_LEASE_SECONDS", 0.5)
        monkeypatch.setattr(forking, "_SWEEP_SECONDS", 0.05)
    with embedded(database) as http, ThreadPoolExecutor(1) as pool:
        stream, rival = StreamClient(http), StreamClient(http)
        stream.post(values=VALUES)
        patience = 0.6 if mishap == "client left" else 60
        making = pool.submit(
            http.post, f"{stream.path}/fork", json={"id": rival.id}, timeout=patience
        )
        halfway.wait()
        if mishap == "id taken":
            rival.post(value=1.0)
        elif mishap == "source deleted":
            http.delete(stream.path).raise_for_status()
        elif mishap == "client left":
            assert isinstance(making.exception(), httpx.ReadTimeout)
            stream.get()  # by when the server has noticed
        else:
            eventually(lambda: is_clean(database))
        halfway.wait()
        if mishap != "client left":
            problem(making.result(), 503 if mishap == "swept" else 409)
        eventually(lambda: is_clean(database))
        assert http.get(rival.path).json().get("t") == (0 if mishap == "id taken" else None)


def test_a_fork_that_was_killed_is_removed_at_the_next_start(tmp_path):
    database = str(tmp_path / "a.db")
    with Server(database) as server, ThreadPoolExecutor(1) as pool:
        stream = StreamClient(server.http)
        stream.post(values=[None] * 4096 + regimes([0], length=30_000))
        slow = {"textbook": {}, "particles": 200}
        making = pool.submit(try_fork, stream, settings=slow)
        eventually(lambda: rows(database, UNOWNED) != [(0,)], seconds=60)
        server.kill()
        with suppress(httpx.TransportError):
            making.result()
    assert not is_clean(database)
    with embedded(database) as http:
        eventually(lambda: is_clean(database))
        assert ok(http.get("/v1/streams"))["total"] == 1


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_forgotten_state_takes_no_other_states_name(stream, is_merged):
    stream.post(values=regimes((0, 20, 0, 60, 0), length=100))
    ok(stream.http.patch(f"{stream.path}/states/2", json={"name": "busy"}))
    if is_merged:
        ok(stream.http.post(f"{stream.path}/states/3/merge", json={"into": 2}))
    ok(stream.http.delete(f"{stream.path}/states/1"))
    states = ok(stream.http.get(f"{fork(stream).path}/states"))["states"]
    found = {one["label"]: (one["name"], round(one["mean"], -1)) for one in states}
    others = {2: ("busy", 40)} if is_merged else {2: ("busy", 20), 3: (None, 60)}
    assert found == others | {4: (None, 0)}


def test_a_state_that_was_forgotten_and_came_again_keeps_its_later_label(stream):
    stream.post(values=regimes((0, 20, 0, 20), length=100))
    ok(stream.http.delete(f"{stream.path}/states/1"))
    stream.post(values=regimes((0,), length=100))
    states = ok(stream.http.get(f"{fork(stream).path}/states"))["states"]
    assert {one["label"]: round(one["mean"], -1) for one in states} == {2: 20, 3: 0}
