"""The service at and past its limits, on Linux: python -m benchmarks.http_limits [PART ...].

The server may allocate at most 2 GiB. A wrong status fails the run; times and memory are printed.
"""

import argparse
import io
import json
import re
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.http_client import latencies, request, seconds_for
from benchmarks.series import four_states
from sohmm.service import limits
from tests.service.running import Server
from tests.service.support import StreamClient, ok

MEMORY_CAP = 2 * 2**30
_FULL = limits.MAX_BODY_BYTES - 100


def peak_megabytes(server: Server) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 // 10**6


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
    assert peak_megabytes(server) < 1000


def history(server: Server) -> None:
    """Reading a stream of a million values that came 20 at a time, and recovering it."""
    values, stream = four_states(10**6), StreamClient(server.http)
    posts = [
        request(f"{stream.path}/observations", {"values": row})
        for row in values.reshape(-1, 20).tolist()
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
        "segments",
        "segments?limit=100000",
        "events?limit=100000",
        "snapshot",
    ):
        with timed(route):
            latencies(server.port, [request(f"{stream.path}/{route}")])
    server.stop()
    print(
        f"  the file holds {Path(server.database).stat().st_size / len(values):.0f} bytes a value"
    )
    server.start()


PARTS: dict[str, Callable[[Server], None]] = {
    part.__name__: part for part in (refusals, largest, streams, history)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    for name in parser.parse_args().parts or PARTS:
        print(PARTS[name].__doc__)
        with TemporaryDirectory() as folder, Server(Path(folder, "a.db")) as server:
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            PARTS[name](server)
            print(f"  peak memory {peak_megabytes(server):,} MB")


if __name__ == "__main__":
    main()
