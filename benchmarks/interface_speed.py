"""Each way in and out on a small and a large input, by CPU time. On Linux.

The values are plain noise, on which the engine is quickest, so that the interface's own cost shows.
"""

import io
import resource
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import orjson
import polars as pl

from benchmarks.report import figure
from benchmarks.series import four_states
from benchmarks.usage import cpu_seconds
from tests.connectors.peers import REMOTE_WRITE, Mock, packed
from tests.service.running import SOHMM, Server, clean_environment

HEADER = ["work", "values", "server, ms", "command, ms", "µs a value"]

_Case = tuple[str, int, Callable[[], object]]
_RANDOM = np.random.default_rng(0)
_FLEET, _SCRAPES = 500, 10
_SMALL, _LARGE = 200, 100_000
_STEP = 15


class _Prometheus(Mock):
    """Answers range queries. A query is the number of series that it gives."""

    def answer(self, _method: str, path: str, *_: object) -> tuple[int, bytes]:
        if not (query := dict(parse_qsl(urlsplit(path).query))):
            return 404, b""
        times = np.arange(float(query["start"]), float(query["end"]) + 1, _STEP).tolist()
        result = [
            {
                "metric": {"n": str(n)},
                "values": list(zip(times, map(str, _noise(len(times))), strict=True)),
            }
            for n in range(int(query["query"]))
        ]
        return 200, orjson.dumps({"status": "success", "data": {"result": result}})


def rows(database: str | None = None) -> Iterator[list[str]]:
    """Without `database`, on a new SQLite file. One process does all, so that none is starting."""
    with (
        TemporaryDirectory() as folder,
        Server(database or Path(folder, "a.db"), SOHMM_BATCH_PROCESSES=0) as server,
    ):
        for cases in (_posts, _protocols, _pulls, _reads, _files):
            for work, count, run in cases(server):
                before = cpu_seconds(server), _commands_seconds()
                run()
                taken = np.subtract((cpu_seconds(server), _commands_seconds()), before)
                each = figure(taken.sum() / count * 1e6)
                shown = [figure(seconds * 1000) if seconds else "" for seconds in taken]
                yield [work, f"{count:,}", *shown, each]


def _posts(server: Server) -> Iterator[_Case]:
    path = f"/v1/streams/{_name()}/observations"
    yield "one batch", _LARGE, _call(server, "POST", path, json={"values": _noise(_LARGE)})
    posts = [_call(server, "POST", path, json={"value": value}) for value in _noise(_SMALL)]
    yield "single posts, one at a time", _SMALL, partial(_each, posts)


def _protocols(server: Server) -> Iterator[_Case]:
    def remote_write(name: str, series: int, times: np.ndarray) -> Callable[[], object]:
        labels = ({"__name__": name, "job": "node", "n": str(n)} for n in range(series))
        body = packed(*((one, zip(times, _noise(len(times)), strict=True)) for one in labels))
        return _call(server, "POST", "/api/v1/write", content=body, headers=REMOTE_WRITE)

    def line_protocol(name: str, series: int, times: np.ndarray) -> Callable[[], object]:
        lines = (
            f"{name},job=node,n={n} level={value} {moment}\n"
            for moment in times.tolist()
            for n, value in enumerate(_noise(series))
        )
        return _call(server, "POST", "/api/v2/write?precision=s", content="".join(lines))

    for send in remote_write, line_protocol:
        title, name, times = send.__name__.replace("_", " "), _name(), _times(2 * _SCRAPES)
        for work, series, moments in [
            (f"the first {_SCRAPES} scrapes of {_FLEET} series", _FLEET, times[:_SCRAPES]),
            ("one sample a request", 1, times[_SCRAPES:]),
        ]:
            calls = [send(name, series, moment) for moment in moments[:, None]]
            yield f"{title}, {work}", series * _SCRAPES, partial(_each, calls)
        yield f"{title}, the past of 2 series", _LARGE, send(_name(), 2, _times(_LARGE // 2))


def _pulls(server: Server) -> Iterator[_Case]:
    with _Prometheus() as prometheus:
        for series, length in (1, _SMALL), (2, _LARGE // 2):
            words = ["pull", "--prometheus", prometheus.url, "--url", server.url, "--name", _name()]
            words += ["--query", series, "--step", _STEP, "--since", length * _STEP]
            yield f"`pull`, {series} series", series * length, partial(_command, *words)


def _reads(server: Server) -> Iterator[_Case]:
    for length in _SMALL, _LARGE:
        path = f"/v1/streams/{_name()}"
        body = {"values": four_states(length).tolist(), "times": _times(length).tolist()}
        _call(server, "POST", f"{path}/observations", json=body)()
        yield "`usage`, by the hour", length, _call(server, "GET", f"{path}/usage?every=1h")
        yield "`history`", length, _call(server, "GET", f"{path}/history?limit={length}")
        yield "`overview`", length, _call(server, "GET", f"{path}/overview")
        yield "a fork", length, _call(server, "POST", f"{path}/fork", json={"id": _name()})
    for count in 10, 2 * _FLEET:
        listing = _call(server, "GET", f"/v1/streams?sort=changed&tag=job=node&limit={count}")
        yield "streams by tag and latest change", count, listing


def _files(server: Server) -> Iterator[_Case]:
    for kind, write in ("Parquet", pl.DataFrame.write_parquet), ("Excel", pl.DataFrame.write_excel):
        for is_counted, length in (False, _SMALL), (True, _SMALL), (True, _LARGE):
            times, file = (_times(length) * 1000).astype("datetime64[ms]"), io.BytesIO()
            write(pl.DataFrame({"time": times, "value": _noise(length)}), file)
            upload = partial(_upload, server, file.getvalue(), length)
            if is_counted:
                yield f"a file, {kind}", length, upload
            else:
                upload()  # loads the readers


def _upload(server: Server, content: bytes, length: int) -> None:
    path = f"/v1/streams/{_name()}"
    reply = server.http.post(f"{path}/file", content=content)
    assert server.http.get(path).json().get("t") == length - 1, reply.text[-1000:]


def _call(server: Server, method: str, path: str, **options: object) -> Callable[[], object]:
    request = server.http.build_request(method, path, **options)
    return lambda: server.http.send(request).raise_for_status()


def _each(calls: list[Callable[[], object]]) -> None:
    for call in calls:
        call()


def _command(*words: object) -> None:
    subprocess.run([*SOHMM, *map(str, words), "--quiet"], env=clean_environment(), check=True)


def _commands_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _name() -> str:
    return f"bench_{uuid.uuid4().hex}"


def _noise(length: int) -> list[float]:
    return _RANDOM.normal(size=length).round(4).tolist()


def _times(length: int) -> np.ndarray:
    return int(time.time()) - _STEP * np.arange(length, 0, -1)
