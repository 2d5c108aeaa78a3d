"""The service's speed beside a bare FastAPI echo and the engine: python -m benchmarks.http_speed.

Default settings, learning on, every reply durable. Client and server share the machine. Rates and
medians are the middle of three rounds, which alternate with the echo or the engine.
"""

import argparse
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.comparison import Row, print_comparison
from benchmarks.http_client import latencies, request, seconds_for
from benchmarks.series import four_states
from sohmm import OnlineHMM
from sohmm.filters.arrays import Floats
from tests.service.running import Server

BATCH = 2000
LARGE_BATCH = 100_000
CONNECTIONS = 32
_ROUNDS = 3
_SETTLED = 2000  # values that a stream has had before single values are timed


def measure(values: Floats | None = None, database: str | None = None) -> list[Row]:
    """Time every row on 200,000 values. Without `database`, on a new SQLite file."""
    values = four_states(200_000) if values is None else values
    # Beside the checkout, because the system's temporary folder may not be on a disk.
    with TemporaryDirectory(dir=".", prefix=".bench-") as folder, _echo() as echo_port:
        location = database or Path(folder, "speed.db")
        with Server(location) as server:
            rows = [
                _batches(server.port, values),
                _single_values(server.port, echo_port, values),
                *_one_client(server.port, echo_port, values),
            ]
        return rows + _cores(location, values)


def _batches(port: int, values: Floats) -> Row:
    def engine_seconds() -> float:
        engine = OnlineHMM()
        began = time.perf_counter()
        engine.update_many(values)
        return time.perf_counter() - began

    OnlineHMM().update_many(values[:BATCH])
    ours, theirs = _medians(lambda: seconds_for(port, [_posts(values, BATCH)]), engine_seconds)
    rates = len(values) / ours, len(values) / theirs
    return Row(f"batches of {BATCH:,}", "update_many", *rates, "/s", 0.4)


def _single_values(port: int, echo_port: int, values: Floats) -> Row:
    each = 300

    def queues() -> list[list[bytes]]:
        parts = np.array_split(values, CONNECTIONS)
        return [_settled_singles(port, part, each)[1] for part in parts]

    for_echo = queues()
    ours, theirs = _medians(
        lambda: seconds_for(port, queues()), lambda: seconds_for(echo_port, for_echo)
    )
    rates = CONNECTIONS * each / ours, CONNECTIONS * each / theirs
    return Row(f"single values, {CONNECTIONS} connections and streams", "echo", *rates, "/s", 0.5)


def _one_client(port: int, echo_port: int, values: Floats) -> list[Row]:
    def singles() -> list[bytes]:
        return _settled_singles(port, values, 3000)[1]

    def spread(port: int, messages: Sequence[bytes]) -> Floats:
        return np.percentile(latencies(port, messages), [50, 99]) * 1000

    def beside_batches(size: int) -> Floats:
        queue, messages = _posts(values, size), singles()
        with ThreadPoolExecutor(1) as pool:
            load = pool.submit(latencies, port, takewhile(lambda _: messages, cycle(queue)))
            try:
                return spread(port, messages)
            finally:
                messages.clear()
                load.result()

    path, for_echo = _settled_singles(port, values, 3000)
    echo, alone, forecast, learning, large = _medians(
        lambda: spread(echo_port, for_echo),
        lambda: spread(port, singles()),
        lambda: spread(port, [request(f"{path}/forecast")] * 1000),
        lambda: beside_batches(BATCH),
        lambda: beside_batches(LARGE_BATCH),
    )
    tails = {
        "": alone,
        f", beside batches of {BATCH:,}": learning,
        f", beside batches of {LARGE_BATCH:,}": large,
    }
    return [
        Row("one client, median", "echo's median", alone[0], echo[0], "ms", 4),
        *(
            Row(f"one client, 99th percentile{load}", "echo's median", tail[1], echo[0], "ms", 20)
            for load, tail in tails.items()
        ),
        Row("10-step forecast, median", "echo's median", forecast[0], echo[0], "ms", 4),
    ]


def _cores(database: str | Path, values: Floats) -> list[Row]:
    """No rows where a process cannot be held to chosen cores, or there is only one."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if len(cores) < 2:
        return []

    def rate(count: int, workers: int) -> float:
        def seconds() -> float:
            return seconds_for(server.port, [_posts(part, BATCH) for _ in range(16)])

        part = values[: len(values) // 4]
        held = ["taskset", "--cpu-list", ",".join(map(str, cores[:count]))]
        with Server(database, prefix=held, SOHMM_WORKERS=workers) as server:
            return 16 * len(part) / _medians(seconds)[0]

    one = rate(1, 1)
    return [
        Row(
            "batches to 16 streams, two cores, one process", "one core", rate(2, 1), one, "/s", 1.6
        ),
        Row(
            "batches to 16 streams, two cores, --workers 2", "one core", rate(2, 2), one, "/s", 1.6
        ),
    ]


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", help="a scratch PostgreSQL database, in place of SQLite")
    print_comparison(measure(database=parser.parse_args().database))


if __name__ == "__main__":
    main()
