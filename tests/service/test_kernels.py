"""A first start, with a compiler that takes as long as each test likes."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from sohmm.filters.engine.engine import Engine
from sohmm.filters.numerics.interpreted import STAND_IN, NotCompiledError
from sohmm.service import kernels
from tests.service.running import ColdServer
from tests.service.support import (
    StreamClient,
    embedded,
    eventually,
    joined,
    ok,
    reference,
    regimes,
)

VALUES = regimes([0], 2000)
WAITING = """
import os, pathlib, time
pathlib.Path({name!r}).write_text(str(os.getpid()))
while os.path.exists({name!r}):
    time.sleep(0.01)
"""


@pytest.fixture
def compiling(tmp_path, monkeypatch):
    """A file with the id of the process that compiles, which ends when the file is removed."""
    file = Path(tmp_path, "compiling")
    monkeypatch.setattr(kernels, "is_cached", lambda: False)
    monkeypatch.setattr(kernels, "CACHE_FOLDER", tmp_path)
    monkeypatch.setattr(kernels, "_COMPILING", WAITING.format(name=str(file)))
    yield file
    file.unlink(missing_ok=True)


def before_values(monkeypatch, call):
    advance = Engine.advance
    monkeypatch.setattr(Engine, "advance", lambda self, *rest: call(self) or advance(self, *rest))


def is_on_loop():
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def test_engines_keep_off_the_loop_until_every_kernel_is_loaded(tmp_path, compiling, monkeypatch):
    with embedded(tmp_path / "a.db") as http:
        eventually(compiling.exists)
        stream, rest, on_loop = StreamClient(http), iter(VALUES[600:]), []
        before_values(monkeypatch, lambda _: on_loop.append(is_on_loop()))
        replies = [stream.post(values=VALUES[:600])]
        replies += [stream.post(value=next(rest)) for _ in range(20)]
        assert len(on_loop) > 20 and not any(on_loop)
        compiling.unlink()
        eventually(lambda: replies.append(stream.post(value=next(rest))) or any(on_loop))
    assert joined(replies) == reference(VALUES[: 599 + len(replies)])


def test_a_stream_that_compiles_keeps_no_other_waiting(tmp_path, compiling, monkeypatch):
    has_begun, may_end = Event(), Event()

    def compile_for_textbook(engine):
        if engine.settings.textbook:
            has_begun.set()
            assert may_end.wait(60)

    with embedded(tmp_path / "a.db") as http, ThreadPoolExecutor(1) as pool:
        slow, other = StreamClient(http), StreamClient(http)
        ok(http.put(slow.path, json={"textbook": {}}))
        before_values(monkeypatch, compile_for_textbook)
        reply = pool.submit(slow.post, value=1.0)
        assert has_begun.wait(60)
        assert joined([other.post(values=VALUES[:300])]) == reference(VALUES[:300])
        assert other.post(value=0.5)["t"] == 300
        ok(http.get("/readyz"))
        assert not reply.done()
        may_end.set()
        assert reply.result()["t"] == 0


def test_small_requests_are_answered_before_anything_is_compiled(tmp_path):
    values = regimes([0, 9], 40)
    with ColdServer(tmp_path / "a.db", tmp_path / "kernels") as server:
        stream = StreamClient(server.http)
        replies = [stream.post(values=values[:-1]), stream.post(value=values[-1])]
        assert stream.get("state-count")["count"] == 2
        assert stream.get("forecast", horizon=1)["steps"][0]["mean"] == pytest.approx(9, abs=1)
        many = ok(server.http.post("/v1/observations", json={"streams": {"b": {"value": 1.0}}}))
        assert list(many["streams"]) == ["b"]
        assert server.http.get("/readyz").status_code == 503
    ours, expected = joined(replies), reference(values)
    assert ours["state"] == expected["state"]
    assert ours["log_predictive"] == pytest.approx(expected["log_predictive"])


def test_work_that_needs_the_compiler_after_all_is_done_once(tmp_path, compiling, monkeypatch):
    may_compile, advance, tries = Event(), Engine.advance, []

    def give_up_half_way(engine, *rest):
        events = advance(engine, *rest)
        tries.append(STAND_IN.get() is not None)
        if tries[-1] and engine.t > 20:
            may_compile.set()
            raise NotCompiledError
        return events

    monkeypatch.setattr(kernels, "_run_default_stream", lambda: may_compile.wait(60))
    monkeypatch.setattr(Engine, "advance", give_up_half_way)
    with embedded(tmp_path / "a.db", awaited="/healthz") as http:
        stream = StreamClient(http)
        stream.post(values=VALUES[:10])
        stream.post(values=VALUES[10:50])
        history = stream.history()
        assert tries[:2] == [True, True] and not any(tries[2:])
    assert history["state"] == reference(VALUES[:50])["state"]


def test_the_compiler_stops_with_the_server(tmp_path, compiling):
    with embedded(tmp_path / "a.db"):
        eventually(lambda: compiling.exists() and compiling.read_text())
    with pytest.raises(ProcessLookupError):
        eventually(lambda: os.kill(int(compiling.read_text()), 0))
