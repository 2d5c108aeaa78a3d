"""Long batches: in slices, outside any transaction, and only while someone waits for them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from sohmm import OnlineHMM
from sohmm.service.storage import cursors
from sohmm.service.storage.schema import open_database
from sohmm.service.storage.tables import HISTORY
from sohmm.service.stream import Stream
from tests.service.running import Server
from tests.service.support import (
    StreamClient,
    embedded,
    eventually,
    joined,
    ok,
    problem,
    reference,
    regimes,
)
from tests.service.test_storage import rows

VALUES = regimes()


class Gate:
    """Holds each slice of a batch at the engine until it is let through. Single values pass."""

    def __init__(self, monkeypatch):
        self.arrived, self.passes = threading.Semaphore(0), threading.Semaphore(0)
        self.slices = 0
        update_many = OnlineHMM.update_many

        def held(engine, values, *arguments, **options):
            if len(values) > 1 and "detail" in options:  # and not a replay
                self.slices += 1
                self.arrived.release()
                assert self.passes.acquire(timeout=60)
            return update_many(engine, values, *arguments, **options)

        monkeypatch.setattr(OnlineHMM, "update_many", held)

    def await_slices(self, count=1):
        for _ in range(count):
            assert self.arrived.acquire(timeout=30)

    def open(self):
        self.passes.release(1000)


@pytest.fixture
def gate(monkeypatch):
    gate = Gate(monkeypatch)
    yield gate
    gate.open()


def test_a_batch_that_lost_a_race_holds_no_lock_and_does_not_lose_again(
    replicas, gate, monkeypatch
):
    monkeypatch.setattr(cursors, "_STREAM_LEASE_SECONDS", 0.8)
    backfill = StreamClient(replicas[0])
    rival = backfill.on(replicas[1])
    rival.post(value=0.5)
    with ThreadPoolExecutor(2) as pool:
        long = pool.submit(backfill.post, values=VALUES[:100])
        gate.await_slices()
        rival.post(value=0.6)
        gate.passes.release()
        gate.await_slices()  # its second try
        short = pool.submit(rival.post, value=0.7)
        for http in replicas:
            assert StreamClient(http).post(value=1)["t"] == 0
        time.sleep(1)  # longer than a lease that is not renewed
        assert not short.done()
        gate.open()
        assert (long.result()["t"][0], short.result()["t"], gate.slices) == (2, 102, 2)
    assert joined([rival.history()]) == reference([0.5, 0.6, *VALUES[:100], 0.7])


def test_the_lease_of_a_replica_that_died_runs_out(database):
    with embedded(database, workers=2) as http:
        stream = StreamClient(http)
        stream.post(value=1)
        with open_database(database, 2) as opened, opened.transaction(write=True) as connection:
            lease = [cursors.lease_name(stream.id), time.time() + 0.3]
            connection.execute("INSERT INTO sohmm_cursors VALUES (?, 0, 1, ?)", lease)
        assert stream.post(value=2)["t"] == 1
        assert time.time() > lease[1]
    assert rows(database, "SELECT * FROM sohmm_cursors") == []


def test_a_batch_whose_client_left_is_given_up_whole(stream, gate):
    stream.post(value=0.5)
    with pytest.raises(httpx.ReadTimeout):
        stream.http.post(f"{stream.path}/observations", json={"values": VALUES}, timeout=0.5)
    gate.await_slices()
    time.sleep(0.3)  # for the server to notice
    gate.open()
    assert (stream.post(value=0.6)["t"], gate.slices) == (1, 1)
    assert joined([stream.history()]) == reference([0.5, 0.6])


def test_long_batches_do_not_keep_another_large_post_waiting(tmp_path, gate, monkeypatch):
    monkeypatch.setattr("sohmm.service.app._LARGE_BODIES", 2)
    large = b'{"values": [1, 2]}' + b" " * 2**21
    with embedded(tmp_path / "a.db") as http, ThreadPoolExecutor(3) as pool:
        paths = [f"{StreamClient(http).path}/observations" for _ in range(3)]
        posts = [pool.submit(http.post, path, content=large) for path in paths]
        gate.await_slices(3)
        gate.open()
        assert [ok(post.result())["t"] for post in posts] == [[0, 1]] * 3


def test_a_refusal_late_in_a_long_batch_names_its_index_and_changes_nothing(stream):
    ok(stream.http.put(stream.path, json={"dynamics": "continuous"}))
    times = list(range(len(VALUES)))
    assert "299" in problem(stream.try_post(values=[*VALUES[:-1], "x"], times=times), 422)
    assert "299" in problem(stream.try_post(values=VALUES, times=[*times[:-1], 0]), 422)
    assert stream.post(values=VALUES, times=times) == reference(
        VALUES, times, dynamics="continuous"
    )


def test_a_stream_that_is_busy_holds_up_no_other_in_the_same_call(http, gate, monkeypatch):
    busy, free = StreamClient(http), StreamClient(http)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(busy.post, values=[1, 2])
        gate.await_slices()
        entries = {busy.id: {"value": 3}, free.id: {"value": 4}}
        both = pool.submit(http.post, "/v1/observations", json={"streams": entries})
        eventually(lambda: http.get(free.path).status_code == 200)
        gate.open()
        assert [one["t"] for one in ok(both.result())["streams"].values()] == [2, 0]


def test_a_fault_in_one_stream_spares_the_others_in_its_call(http, monkeypatch):
    def seal_or_fail(stream):
        return seal(stream) if stream.head.id == sound.id else 1 / 0

    faulty, sound, seal = StreamClient(http), StreamClient(http), Stream.seal
    monkeypatch.setattr(Stream, "seal", seal_or_fail)
    entries = {faulty.id: {"value": 1}, sound.id: {"value": 1}}
    reply = ok(http.post("/v1/observations", json={"streams": entries}))
    assert (reply["failed"], reply["streams"][faulty.id]["status"]) == ([faulty.id], 500)
    assert sound.get()["t"] == 0


def test_a_stop_gives_long_batches_up_with_a_503(tmp_path):
    values = np.random.default_rng(0).normal(size=200_000).round(2).tolist()
    with Server(tmp_path / "a.db") as server, ThreadPoolExecutor(3) as pool:
        stream = StreamClient(server.http)
        ok(server.http.put(stream.path, json={"textbook": {}, "particles": 4000}))
        posts = [pool.submit(stream.try_post, values=values) for _ in range(3)]

        def is_busy():
            try:
                return not server.http.get(stream.path, timeout=1)
            except httpx.ReadTimeout:
                return True

        eventually(is_busy)
        server.process.terminate()
        assert all("stopping" in problem(post.result(), 503) for post in posts)
        assert server.process.wait(10) == 0
        assert len(server.output.splitlines()) == 1
    for table in HISTORY:
        assert rows(str(tmp_path / "a.db"), f"SELECT COUNT(*) FROM {table}") == [(0,)]
