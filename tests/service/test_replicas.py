"""Several processes on one database."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import psycopg
import pytest

from sohmm import OnlineHMM
from sohmm.service.storage import reads
from sohmm.service.stream import Stream
from tests.service.running import Server
from tests.service.support import (
    SSE,
    StreamClient,
    embedded,
    eventually,
    joined,
    metric,
    ok,
    problem,
    reference,
    regimes,
    server_sent,
)

VALUES = regimes()


def both(replicas):
    stream = StreamClient(replicas[0])
    return stream, stream.on(replicas[1])


def test_each_replica_sees_the_others_writes(replicas):
    one, two = both(replicas)
    replies = []
    for start, (writer, reader) in zip(range(0, 300, 10), cycle([(one, two), (two, one)])):
        replies.append(writer.post(values=VALUES[start : start + 10]))
        assert reader.get("state-count")["t"] == start + 9
    assert joined(replies) == reference(VALUES)
    ok(one.http.patch(f"{one.path}/states/1", json={"name": "idle"}))
    assert two.get("states")["states"][0]["name"] == "idle"
    assert one.get("forecast") == two.get("forecast")


def test_a_stream_made_again_is_never_served_from_a_stale_cache(replicas):
    one, two = both(replicas)
    one.post(value=1.0)
    two.http.delete(two.path)
    two.post(value="a")
    assert one.post(value="b")["t"] == 1
    two.http.delete(two.path)
    problem(one.http.get(f"{one.path}/states"), 404)


@pytest.mark.parametrize("change", ["posted", "made again", "tagged"])
def test_a_replica_that_had_a_stream_to_itself_still_sees_a_change(replicas, change, monkeypatch):
    one, two = both(replicas)
    values, looks, head = regimes([0], 300), [], reads.head
    one.post(values=values[:280])
    monkeypatch.setattr(OnlineHMM, "is_quick", lambda *_: True)
    monkeypatch.setattr(reads, "head", lambda *given: looks.append(1) or head(*given))
    for value in values[280:]:
        one.post(value=value)
    assert len(looks) < 12  # it has stopped asking
    if change == "posted":
        two.post(value=0.5)
        assert one.post(value=0.25)["t"] == 301
        assert joined([one.history()]) == reference([*values, 0.5, 0.25])
    elif change == "made again":
        two.http.delete(two.path)
        two.post(value="a")
        assert one.post(value="b")["t"] == 1  # which the stream in its cache refuses
    else:
        ok(one.http.patch(one.path, json={"tags": {"job": "a"}}))
        ok(two.http.patch(two.path, json={"tags": {"job": "b"}}))
        one.post(values=[], tags={"job": "a"})  # which changes nothing in its cache
        assert two.get()["tags"] == {"job": "a"}


def test_racing_writers_store_each_value_once(replicas):
    writers = both(replicas) * 2
    with ThreadPoolExecutor(4) as pool:
        replies = list(
            pool.map(lambda to, value: to.post(value=value), cycle(writers), VALUES[::3])
        )
    history = writers[0].history()
    assert [history["value"][reply["t"]] for reply in replies] == VALUES[::3]
    replies.sort(key=lambda reply: reply["t"])
    assert joined(replies) == joined([history]) == reference(history["value"])


def test_the_loser_of_a_race_gets_the_winners_results(replicas, monkeypatch):
    def update_together(*arguments, **options):
        together.wait(20)
        return update(*arguments, **options)

    update, together = Stream.update, threading.Barrier(2)
    monkeypatch.setattr(Stream, "update", update_together)
    writers = both(replicas)
    for start in (0, 100):  # first a race to make the stream
        body = {"values": VALUES[start : start + 100], "expected_t": start}
        with ThreadPoolExecutor(2) as pool:
            first, second = (pool.submit(writer.post, **body) for writer in writers)
        assert first.result() == second.result()
    assert joined([writers[0].history()]) == reference(VALUES[:200])


def test_a_replica_delivers_anothers_events(replicas):
    one, two = both(replicas)
    one.post(value=VALUES[0])
    with (
        two.http.stream("GET", f"{two.path}/events?new_only=true", headers=SSE) as own,
        two.http.stream("GET", "/v1/events?new_only=true", headers=SSE) as every,
    ):
        ids = [event["id"] for event in one.post(values=VALUES[1:])["events"]]
        assert ids
        for response in (own, every):
            assert [event["id"] for _, event in islice(server_sent(response), len(ids))] == ids


def test_connections_that_the_database_dropped_are_replaced(postgres):
    with embedded(postgres) as http, psycopg.connect(postgres, autocommit=True) as admin:
        stream = StreamClient(http)
        stream.post(values=VALUES[:100])
        dropped = admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = 'sohmm'"
        ).fetchall()
        assert dropped
        stream.post(values=VALUES[100:])
        assert joined([stream.history()]) == reference(VALUES)


def test_workers_serve_as_one_and_end_with_their_supervisor(database):
    with Server(database, SOHMM_WORKERS=2) as server:
        server.http.headers["Connection"] = "close"  # so that requests reach either worker
        stream = StreamClient(server.http)
        replies = [stream.post(values=VALUES[start : start + 10]) for start in range(0, 300, 10)]
        assert joined(replies) == reference(VALUES)
        assert metric(server.http, "sohmm_observations_total") == 300
        server.kill()
        eventually(lambda: not is_listening(server.port))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
