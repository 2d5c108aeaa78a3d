"""The service at and past its limits, on Linux: python -m benchmarks.http_limits [PART ...].

The server may allocate at most 2 GiB, and has a cache that 10,000 streams overflow. A wrong status
fails the run; times and memory are printed.
"""

import argparse
import io
import json
import os
import resource
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.http_client import latencies, request, seconds_for
from benchmarks.series import four_states
from benchmarks.usage import megabytes
from sohmm.service import limits
from tests.service.running import Server
from tests.service.support import StreamClient, ok, regimes

MEMORY_CAP = 2 * 2**30
_FULL = limits.MAX_BODY_BYTES - 100


@contextmanager
def timed(title: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    print(f"  {title:58}{(time.perf_counter() - began) * 1000:9,.0f} ms")


def refusals(server: Server) -> None:
    """Requests past each limit."""
    post = "POST", "/observations"
    cases = [
        ("a body of 200 MiB", *post, b" " * 200 * 2**20),
        ("8 million values", *post, b'{"values":[' + b"0," * (_FULL // 2) + b"0]}"),
        ("1.9 million values", *post, b'{"values":[' + b"0," * 1_900_000 + b"0]}"),
        ("5 million empty lists", *post, b'{"value":[' + b"[]," * (_FULL // 3) + b"[]]}"),
        ("a million unknown fields", *post, json.dumps(dict.fromkeys(range(10**6), 0)).encode()),
        ("a million coordinates", *post, b'{"value":[' + b"0," * 10**6 + b"0]}"),
        ("nesting a million deep", *post, b'{"value":' + b"[" * 10**6 + b"]" * 10**6 + b"}"),
        ("a symbol of 16 MiB", *post, b'{"value":"' + b"x" * _FULL + b'"}'),
        (
            "a CSV body of 8 million rows",
            "POST",
            "/observations?header=false",
            b"1\n" * (_FULL // 2),
        ),
        (
            "a CSV row of 8 million cells",
            "POST",
            "/observations?header=false",
            b"1," * (_FULL // 2),
        ),
        ("a billion particles", "PUT", "", b'{"particles": 1000000000}'),
        ("a billion states", "PUT", "", b'{"max_states": 1000000000}'),
        ("a horizon of a billion", "GET", "/forecast?horizon=1000000000", None),
        ("a page of a billion", "GET", "/history?limit=1000000000", None),
        ("a snapshot of 200 MiB", "PUT", "/snapshot", b"sohmm" * 40 * 2**20),
    ]
    for title, method, route, body in cases:
        path = StreamClient(server.http).path + route
        headers = {"Content-Type": "text/csv" if "CSV" in title else "application/json"}
        content = body and io.BytesIO(body)  # httpx is slow to send one long piece
        with timed(title):
            response = server.http.request(method, path, content=content, headers=headers)
        assert response.status_code in (413, 422), response.text


def largest(server: Server) -> None:
    """The largest requests allowed, and the longest that other callers wait meanwhile."""
    values = four_states(limits.MAX_BATCH)
    times = np.datetime_as_string(np.arange(len(values)).astype("datetime64[s]")).tolist()
    wide = np.random.default_rng(0).integers(0, 9, (2000, 64)).tolist()
    many = {f"s{n}": {"values": [n] * 25} for n in range(limits.MAX_STREAMS_PER_CALL)}
    long = "/v1/streams/long"
    cases = {
        "250,000 timed values": request(
            f"{long}/observations", {"values": values.tolist(), "times": times}
        ),
        "the same with detail": request(
            f"{long}/observations?detail=true", {"values": values.tolist()}
        ),
        "2,000 vectors of 64": request("/v1/streams/wide/observations", {"values": wide}),
        "10,000 streams in one call": request("/v1/observations", {"streams": many}),
        "a smoothed page of 100,000": request(f"{long}/history?limit=100000&smoothed=true"),
        "a forecast of 1,000 steps of 64 columns": request(
            "/v1/streams/wide/forecast?horizon=1000"
        ),
    }
    probes = [request("/healthz"), request("/v1/streams/other/observations", {"value": None})]
    latencies(server.port, probes)
    for title, message in cases.items():
        waits = [[0.0, 0.0]]
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(latencies, server.port, [message])
            while not running.done():
                waits.append(latencies(server.port, probes))
                time.sleep(0.005)
        health, update = np.max(waits, axis=0) * 1000
        print(
            f"  {title:42}{running.result()[0]:6.1f} s; "
            f"/healthz waited up to {health:4.0f} ms, another stream {update:4.0f} ms"
        )


def streams(server: Server) -> None:
    """10,000 streams of 20 values; the first, evicted by then, must continue unchanged."""
    values = four_states(400).tolist()
    count, at_once = 10_000, 100
    with timed(f"{count:,} streams"):
        for first in range(0, count, at_once):
            entries = {f"s{n}": {"values": values[:20]} for n in range(first, first + at_once)}
            latencies(server.port, [request("/v1/observations", {"streams": entries})])
    oldest, newest = (StreamClient(server.http, f"s{n}") for n in (0, count - 1))
    assert oldest.post(values=values[20:]) == newest.post(values=values[20:])
    for first in range(0, count, 2500):
        entries = {f"s{n}": {"value": 1.0} for n in range(first, first + 2500)}
        with timed(f"a value each to streams {first:,} to {first + 2499:,}"):
            assert not ok(server.http.post("/v1/observations", json={"streams": entries}))["failed"]
    for path in ("/v1/streams", "/metrics"):
        with timed(path):
            server.http.get(path).raise_for_status()
    assert megabytes(server) < 1000


def history(server: Server) -> None:
    """Reading a stream of a million values that came 20 at a time, and recovering it."""
    values, stream = four_states(10**6), StreamClient(server.http)
    posts = [
        request(
            f"{stream.path}/observations",
            {"values": row, "times": [60.0 * t for t in range(20 * n, 20 * n + 20)]},
        )
        for n, row in enumerate(values.reshape(-1, 20).tolist())
    ]
    seconds_for(server.port, [posts])
    server.kill()
    with timed("a start after kill -9, until ready"):
        server.start()
    for route in (
        "state-count",
        "overview",
        "history?start=500000",
        "history?start=500000&smoothed=true",
        "history?limit=100000",
        "history?limit=100000&format=csv",
        "history?since=30000000&until=30060000",
        "usage?every=8h",
        "usage?every=8h&since=30000000&until=30604800",
        "segments",
        "segments?limit=100000",
        "events?limit=100000",
        "snapshot",
    ):
        with timed(route):
            latencies(server.port, [request(f"{stream.path}/{route}")])
    with timed("the whole history as CSV"):
        table = server.http.get(f"{stream.path}/history?limit=all&format=csv").content
    assert table.count(b"\n") == len(values) + 1
    server.stop()
    print(
        f"  the file holds {Path(server.database).stat().st_size / len(values):.0f} bytes a value"
    )
    server.start()


def readers(server: Server) -> None:
    """100 event readers that never read, of a stream that has switched 20,000 times."""
    stream = StreamClient(server.http)
    switching = request(f"{stream.path}/observations", {"values": regimes([0, 20] * 500, 20)})
    latencies(server.port, [switching] * 20)
    before = megabytes(server, "VmRSS")
    message = request("/v1/events").replace(b"Host:", b"Accept: text/event-stream\r\nHost:")
    with ExitStack() as stack:
        for _ in range(100):
            reader = stack.enter_context(socket.socket())
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            reader.connect(("127.0.0.1", server.port))
            reader.sendall(message)
        worked = -1.0
        while worked < (worked := _cpu_seconds(server)) - 0.05:  # until every buffer is full
            time.sleep(2)
        print(f"  they hold {megabytes(server, 'VmRSS') - before} MB")


def race(server: Server) -> None:
    """A backfill of 60,000 vectors, while the other of two workers keeps posting to its stream."""
    rows = four_states(60_000)[:, None] + np.random.default_rng(0).normal(size=(60_000, 16))
    backfill = request("/v1/streams/raced/observations", {"values": rows.round(2).tolist()})
    rival = request("/v1/streams/raced/observations", {"value": [0] * 16})
    other = request("/v1/streams/other/observations", {"value": None})

    def meanwhile(message: bytes) -> float:
        waits = []
        while not running.done():
            waits += latencies(workers.port, [message])  # a new connection may reach either worker
            time.sleep(0.02)
        return max(waits)

    with Server(f"{server.database}2", SOHMM_WORKERS=2) as workers, ThreadPoolExecutor(8) as pool:
        for _ in range(20):  # both are ready after this
            latencies(workers.port, [other])
        running = pool.submit(latencies, workers.port, [backfill])
        waited, *_ = pool.map(meanwhile, [other, *[rival] * 6])
        print(f"  it took {running.result()[0]:.1f} s; another stream waited up to {waited:.2f} s")


def _cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


PARTS: dict[str, Callable[[Server], None]] = {
    part.__name__: part for part in (refusals, largest, streams, history, readers, race)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    for name in parser.parse_args().parts or PARTS:
        print(PARTS[name].__doc__)
        with (
            TemporaryDirectory() as folder,
            Server(Path(folder, "a.db"), SOHMM_CACHE_MB=512) as server,
        ):
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            PARTS[name](server)
            print(f"  peak memory {megabytes(server):,} MB")


if __name__ == "__main__":
    main()
