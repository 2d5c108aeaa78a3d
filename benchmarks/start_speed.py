"""What it costs to begin: new streams, a first start, and the container's size. On Linux."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.comparison import Row
from benchmarks.http_client import latencies, request
from benchmarks.series import four_states
from benchmarks.usage import cpu_seconds, cpu_seconds_since_start
from tests.service.running import ColdServer, Server

# These rows have no peer. They stand beside what that release took on two AMD EPYC cores.
_RELEASE = "sohmm 0.1.0"
_STREAMS_SECONDS, _START_SECONDS, _IMAGE_MB = 95, 50, 700
_STREAMS, _STREAMS_AT_ONCE, _LENGTH = 10_000, 100, 20
_ROOT = Path(__file__).parents[1]


def new_streams() -> Iterator[Row]:
    rows = four_states(_STREAMS * _LENGTH).reshape(-1, _STREAMS_AT_ONCE, _LENGTH).tolist()
    bodies = [{f"s{n}-{k}": {"values": v} for k, v in enumerate(row)} for n, row in enumerate(rows)]
    with TemporaryDirectory() as folder, Server(Path(folder, "a.db")) as server:
        began = cpu_seconds(server)
        latencies(server.port, (request("/v1/observations", {"streams": one}) for one in bodies))
        taken = cpu_seconds(server) - began
        assert server.http.get("/v1/streams?limit=1").json()["total"] == _STREAMS
    work = f"HTTP, {_STREAMS:,} new streams of {_LENGTH} values, CPU time"
    yield Row(work, _RELEASE, taken, _STREAMS_SECONDS, "s", 1 / 6)


def first_result() -> Iterator[Row]:
    """The short batch is interpreted, and the long one waits for the compiler."""
    with (
        TemporaryDirectory() as folder,
        ColdServer(Path(folder, "a.db"), Path(folder, "kernels")) as server,
    ):
        for count in (200, 2000):
            values = four_states(count).tolist()
            latencies(
                server.port, [request(f"/v1/streams/s{count}/observations", {"values": values})]
            )
            work = f"a server's first result with no compiled kernels, {count:,} values, CPU time"
            yield Row(work, _RELEASE, cpu_seconds_since_start(server), _START_SECONDS, "s", 1 / 2)


def image() -> Iterator[Row]:
    """The folder that the Dockerfile copies onto its base, made by the same script."""
    with TemporaryDirectory() as name:
        source, target = Path(name, "source"), Path(name, "sohmm")
        source.mkdir()
        for line in (_ROOT / ".dockerignore").read_text().splitlines():
            if line.startswith("!"):
                (source / line[1:]).parent.mkdir(exist_ok=True)
                copy = shutil.copytree if (_ROOT / line[1:]).is_dir() else shutil.copy
                copy(_ROOT / line[1:], source / line[1:])
        variables = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
        subprocess.run(["docker/install", target], cwd=source, env=variables, check=True)
        size = sum(path.lstat().st_size for path in target.rglob("*")) / 10**6
    yield Row("the image, without its base", _RELEASE, size, _IMAGE_MB, "MB", 500 / _IMAGE_MB)
