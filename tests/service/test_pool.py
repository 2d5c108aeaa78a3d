"""Long batches in other processes."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from sohmm import OnlineHMM
from sohmm.service import pool
from sohmm.service.feeding import Packed, Slice, unpacked
from sohmm.service.options import Options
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

VALUES = regimes(length=400)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    found = [int(child) for path in lists for child in path.read_text().split()]
    return [one for one in found if b"pool_process" in Path(f"/proc/{one}/cmdline").read_bytes()]


def test_a_stream_gives_the_same_results_wherever_its_batches_run(tmp_path, monkeypatch, caplog):
    def counted(values, engine):
        here.append(len(values.values))
        return feed(values, engine)

    def is_pooled():
        here.clear()
        return StreamClient(http).post(values=VALUES[:300]) and not here

    here, feed = [], Slice.feed
    monkeypatch.setattr(Slice, "feed", counted)
    monkeypatch.setattr(pool, "_START_SECONDS", 0)
    with embedded(tmp_path / "a.db", batch_processes=1) as http:
        eventually(is_pooled, 120)
        stream = StreamClient(http)
        replies = [stream.post(values=VALUES[:300]), stream.post(values=VALUES[300:600])]
        assert not here
        assert "299" in problem(stream.try_post(values=[*VALUES[:299], "x"]), 422)
        here.clear()
        # The process' own copy of the engine knows of neither change.
        ok(http.patch(f"{stream.path}/states/1", json={"name": "idle"}))
        replies += [stream.post(value=VALUES[600]), stream.post(values=VALUES[601:900])]
        assert (here, stream.get("states")["states"][0]["name"]) == ([1], "idle")
        [process] = children(os.getpid())
        os.kill(process, signal.SIGKILL)
        replies.append(stream.post(values=VALUES[900:]))
        assert sum(here) > 1 and "batch process ended" in caplog.text
        ours, expected = joined(replies), reference(VALUES)
        assert ours == joined([stream.history()])
        assert [event["t"] for event in ours["events"]] == [e["t"] for e in expected["events"]]
        assert ours | {"events": None} == expected | {"events": None}
    eventually(lambda: not children(os.getpid()))


def test_processes_start_under_load_and_end_with_a_killed_server(tmp_path):
    values = np.random.default_rng(0).normal(np.repeat([0, 9] * 20, 100)).tolist()

    def load():
        streams = [StreamClient(server.http) for _ in range(3)]
        replies = threads.map(lambda stream: stream.post(values=values), streams)
        assert all(joined([reply]) == expected for reply in replies)
        return len(children(server.process.pid)) == 2

    expected = reference(values)
    with (
        Server(tmp_path / "a.db", SOHMM_BATCH_PROCESSES=2) as server,
        ThreadPoolExecutor() as threads,
    ):
        assert not children(server.process.pid)
        eventually(load, 120)
        processes = children(server.process.pid)
        server.kill()
        eventually(lambda: not any(map(is_running, processes)), 60)
        assert len(server.output.splitlines()) == 1


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_packed_engine_answers_as_the_engine_does():
    engine = OnlineHMM(columns=["a"])
    engine.update_many(VALUES, range(len(VALUES)))
    engine.name_state(2, "busy")
    packed = Packed.of(engine)
    assert (packed.t, packed.last_time, packed.count, packed.columns) == (1999, 1999, 3, ["a"])
    assert packed.names == {1: None, 2: "busy", 3: None}
    assert unpacked(packed).states() == engine.states()


@pytest.mark.parametrize(
    ("cores", "options", "size"),
    [
        (1, {}, 0),
        (2, {}, 2),
        (64, {}, 4),
        (64, {"cache_mb": 200}, 0),
        (4, {"workers": 4}, 0),
        (4, {"workers": 2}, 2),
        (1, {"batch_processes": 3}, 3),
    ],
)
def test_the_pool_fits_the_cores_and_the_memory(cores, options, size, monkeypatch):
    monkeypatch.setattr(pool, "_usable_cores", lambda: cores)
    assert pool.size_for(Options(**options)) == size
