"""The service's speed beside a bare FastAPI echo and the engine.

Default settings, learning on, every reply durable. Client and server share the machine. Rates and
medians are the middle of three rounds, which alternate with the echo or the engine. Without a
`database`, each section runs on a new SQLite file.
"""

import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.comparison import Row
from benchmarks.engine_speed import LENGTH, bocpd_rate
from benchmarks.http_client import latencies, request, seconds_for
from benchmarks.report import usable_cores
from benchmarks.series import four_states
from benchmarks.timing import seconds
from sohmm import OnlineHMM
from sohmm.filters.arrays import Floats
from sohmm.filters.warm_up import warm_up
from tests.service.running import Server

BATCH = 2000
LARGE_BATCH = 100_000
CONNECTIONS = 32
_ROUNDS = 3
_BATCHES_OVER_BOCPD = 8
_VALUES = four_states(LENGTH)
_SETTLED = 2000  # values that a stream has had before single values are timed


def batches(database: str | None) -> Iterator[Row]:
    def engine_seconds() -> float:
        return seconds(OnlineHMM().update_many, _VALUES)

    warm_up()
    with _server(database) as port:
        taken = _medians(lambda: seconds_for(port, [_posts(_VALUES, BATCH)]), engine_seconds)
    ours, theirs = LENGTH / taken
    # A quicker engine does not raise the target beyond a multiple of BOCPD.
    target = min(0.4, _BATCHES_OVER_BOCPD * bocpd_rate(_VALUES) / theirs)
    yield Row(f"HTTP, batches of {BATCH:,}", "`update_many`", ours, theirs, "/s", target)


def single_values(database: str | None) -> Iterator[Row]:
    each = 300

    def queues() -> list[list[bytes]]:
        parts = np.array_split(_VALUES, CONNECTIONS)
        return [_settled_singles(port, part, each)[1] for part in parts]

    with _server(database) as port, _echo() as echo_port:
        for_echo = queues()
        taken = _medians(
            lambda: seconds_for(port, queues()), lambda: seconds_for(echo_port, for_echo)
        )
    work = f"HTTP, single values, {CONNECTIONS} connections and streams"
    yield Row(work, "echo", *(CONNECTIONS * each / taken), "/s", 0.55)


def one_client(database: str | None) -> Iterator[Row]:
    def singles() -> list[bytes]:
        return _settled_singles(port, _VALUES, 3000)[1]

    def spread(port: int, messages: Sequence[bytes]) -> Floats:
        return np.percentile(latencies(port, messages), [50, 99]) * 1000

    def beside_batches(size: int) -> Floats:
        queue, messages = _posts(_VALUES, size), singles()
        with ThreadPoolExecutor(1) as pool:
            load = pool.submit(latencies, port, takewhile(lambda _: messages, cycle(queue)))
            try:
                return spread(port, messages)
            finally:
                messages.clear()
                load.result()

    with _server(database) as port, _echo() as echo_port:
        path, for_echo = _settled_singles(port, _VALUES, 3000)
        echo, alone, forecast, learning, large = _medians(
            lambda: spread(echo_port, for_echo),
            lambda: spread(port, singles()),
            lambda: spread(port, [request(f"{path}/forecast")] * 1000),
            lambda: beside_batches(BATCH),
            lambda: beside_batches(LARGE_BATCH),
        )
    for work, ours, target in [
        ("one client, median", alone[0], 4),
        ("one client, 99th percentile", alone[1], 20),
        (f"one client, 99th percentile, beside batches of {BATCH:,}", learning[1], 20),
        (f"one client, 99th percentile, beside batches of {LARGE_BATCH:,}", large[1], 20),
        ("10-step forecast, median", forecast[0], 4),
    ]:
        yield Row(f"HTTP, {work}", "echo's median", ours, echo[0], "ms", target)


def cores(database: str | None) -> Iterator[Row]:
    """No row where a process cannot be held to chosen cores, or there is only one."""

    def rate(chosen: list[int]) -> float:
        def taken() -> float:
            return seconds_for(port, [_posts(part, BATCH) for _ in range(16)])

        part = _VALUES[: LENGTH // 4]
        with _server(database, ["taskset", "--cpu-list", ",".join(map(str, chosen))]) as port:
            return 16 * len(part) / _medians(taken)[0]

    if sys.platform == "linux" and len(usable := sorted(usable_cores())) > 1:
        rates = rate(usable[:2]), rate(usable[:1])
        yield Row("HTTP, batches to 16 streams, two cores", "one core", *rates, "/s", 1.6)


@contextmanager
def _server(database: str | None, prefix: Sequence[str] = ()) -> Iterator[int]:
    # Beside the checkout, because the system's temporary folder may not be on a disk.
    with (
        TemporaryDirectory(dir=".", prefix=".bench-") as folder,
        Server(database or Path(folder, "speed.db"), prefix=prefix) as server,
    ):
        yield server.port


def _posts(values: Floats, size: int) -> list[bytes]:
    path = f"{_new_path()}/observations"
    starts = range(0, len(values), size)
    return [request(path, {"values": values[at : at + size].tolist()}) for at in starts]


def _settled_singles(port: int, values: Floats, count: int) -> tuple[str, list[bytes]]:
    path = _new_path()
    latencies(port, [request(f"{path}/observations", {"values": values[:_SETTLED].tolist()})])
    rest = values[_SETTLED : _SETTLED + count].tolist()
    return path, [request(f"{path}/observations", {"value": value}) for value in rest]


def _new_path() -> str:
    return f"/v1/streams/bench-{uuid.uuid4().hex}"


def _medians(*measurements: Callable[[], float | Floats]) -> Floats:
    return np.median([[run() for run in measurements] for _ in range(_ROUNDS)], axis=0)


@contextmanager
def _echo() -> Iterator[int]:
    script = Path(__file__).with_name("http_echo.py")
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.terminate()
