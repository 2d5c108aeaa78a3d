"""What it costs to begin: new streams, a first start, and the container's size. On Linux."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.comparison import Row
from benchmarks.http_client import latencies, request
from benchmarks.series import four_states
from benchmarks.usage import cpu_seconds, cpu_seconds_since_start
from sohmm.filters.warm_up import warm_up
from tests.service.running import ColdServer, Server

# These rows have no peer, and stand beside the first release, which is run from the git history.
_RELEASE, _COMMIT, _IMAGE_MB = "sohmm 0.1.0", "e3fcac4", 700
_STREAMS, _STREAMS_AT_ONCE, _LENGTH = 10_000, 100, 20
_FIRST_BATCHES = 200, 2000  # one that is interpreted, and one that waits for the compiler
_ROOT = Path(__file__).parents[1]


def new_streams() -> Iterator[Row]:
    rows = four_states(_STREAMS * _LENGTH).reshape(-1, _STREAMS_AT_ONCE, _LENGTH).tolist()
    bodies = [{f"s{n}-{k}": {"values": v} for k, v in enumerate(row)} for n, row in enumerate(rows)]

    def seconds(**variables: object) -> float:
        with TemporaryDirectory() as folder, Server(Path(folder, "a.db"), **variables) as server:
            began = cpu_seconds(server)
            latencies(server.port, (request("/v1/observations", {"streams": b}) for b in bodies))
            taken = cpu_seconds(server) - began
            for name in min(bodies[0]), max(bodies[-1]):
                assert server.http.get(f"/v1/streams/{name}").json()["t"] == _LENGTH - 1
        return taken

    warm_up()
    with _release() as variables:
        work = f"HTTP, {_STREAMS:,} new streams of {_LENGTH} values, CPU time"
        yield Row(work, _RELEASE, seconds(), seconds(**variables), "s", 1 / 6)


def first_result() -> Iterator[Row]:
    def seconds(length: int, **variables: object) -> float:
        post = request("/v1/streams/first/observations", {"values": four_states(length).tolist()})
        with (
            TemporaryDirectory() as folder,
            ColdServer(Path(folder, "a.db"), Path(folder, "kernels"), **variables) as server,
        ):
            latencies(server.port, [post])
            return cpu_seconds_since_start(server)

    with _release() as variables:
        theirs = seconds(_FIRST_BATCHES[0], **variables)
    for length in _FIRST_BATCHES:
        work = f"a server's first result with no compiled kernels, {length:,} values, CPU time"
        yield Row(work, _RELEASE, seconds(length), theirs, "s", 1 / 2)


@contextmanager
def _release() -> Iterator[dict[str, object]]:
    """The environment variables under which a server is that release."""
    with TemporaryDirectory() as folder:
        for source, prefix in ("sohmm", ""), ("filters", "sohmm/"), ("service", "sohmm/"):
            archive = ["git", "archive", f"--prefix={prefix}", _COMMIT, source]
            packed = subprocess.check_output(archive, cwd=_ROOT)
            subprocess.run(["tar", "-x", "-C", folder], input=packed, check=True)
        yield {"PYTHONPATH": folder, "PYTHONSAFEPATH": 1}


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
