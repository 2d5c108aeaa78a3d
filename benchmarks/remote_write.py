"""A fleet by remote write, on Linux: python -m benchmarks.remote_write [--series N] [--scrapes N].

The server has one core and default settings. Scrapes dated 15 seconds apart are sent with no pause,
so it keeps up with a real Prometheus if a scrape takes it less than 15 seconds. With fewer than
10,000 series the cache is cut in proportion. With --age the streams begin as copies of 50 that have
had that many values, and with --data those are recorded metrics.
"""

import argparse
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.report import figure, hardware, print_table, usable_cores
from benchmarks.series import recorded
from benchmarks.usage import bytes_written, cpu_seconds, megabytes
from sohmm import OnlineHMM
from sohmm.service.connectors.series import prometheus_id
from sohmm.service.options import Options
from tests.connectors.peers import write
from tests.service.running import Server
from tests.service.support import metric

_INTERVAL, _FLEET, _ORIGINALS = 15, 10_000, 50
_PER_REQUEST, _SHARDS = 2000, 2
_NAMES = ["heat_celsius", "queue_length", "wait_seconds", "sent_bytes_total", "build_info"]


def scrapes(count: int) -> Iterator[np.ndarray]:
    """A fifth each of levels that switch, counts, wandering latencies, counters and constants."""
    random = np.random.default_rng(0)
    level, wander, total = np.zeros((3, count))
    while True:
        level = np.where(random.random(count) < 0.005, random.integers(3, size=count), level)
        wander = 0.9 * wander + random.normal(0, 0.1, count)
        total = total + random.gamma(9, 100, count).round()
        heat = 40 + 8 * level + random.normal(size=count)
        kinds = [heat, random.poisson(4, count), 0.2 * np.exp(wander), total, np.ones(count)]
        yield np.choose(np.arange(count) % len(kinds), kinds)


def used(server: Server) -> np.ndarray:
    """Seconds of CPU and of the clock, and bytes that were sent to the disk."""
    return np.array([cpu_seconds(server), time.perf_counter(), bytes_written(server)])


def _labels(count: int, names: list[str]) -> list[dict[str, str]]:
    return [
        {"__name__": names[n % len(names)], "instance": f"web-{n // 50}:9100", "job": "node"}
        | {"device": f"unit{n % 50}"}
        for n in range(count)
    ]


def _aged(server: Server, labels: list[dict[str, str]], past: np.ndarray, end: float) -> None:
    """Make each stream from the snapshot of one that has had a column of `past`."""
    times = end - _INTERVAL * np.arange(len(past), 0, -1)
    for first, values in enumerate(past.T[: len(labels)]):
        hmm = OnlineHMM(transform="rate" if labels[first]["__name__"].endswith("_total") else None)
        hmm.update_many(values, times)
        snapshot = hmm.to_bytes()
        for one in labels[first :: past.shape[1]]:
            path = f"/v1/streams/{prometheus_id(one)}/snapshot"
            server.http.put(path, content=snapshot).raise_for_status()


def measure(
    server: Server, count: int, rounds: int, age: int = 0, data: Path | None = None
) -> Iterator[list[str]]:
    labels = _labels(count, ["recorded"] if data else _NAMES)
    start, costs, first = int(time.time()) - rounds * _INTERVAL, [], 0
    if data:
        whole = [one for one in recorded(data / "metrics") if len(one) >= age + rounds]
        readings = iter(np.transpose([one[: age + rounds] for one in whole]))
    else:
        readings = scrapes(_ORIGINALS if age else count)
    yield ["none", "", "", "", "", figure(megabytes(server, "VmRSS"))]
    if age:
        _aged(server, labels, np.array(list(islice(readings, age))), start)
    with ThreadPoolExecutor(_SHARDS) as shards:
        for scrape, values in enumerate(islice(readings, rounds)):
            moment, values = start + scrape * _INTERVAL, np.resize(values, count)
            series = [(one, [(moment, v)]) for one, v in zip(labels, values.tolist(), strict=True)]
            parts = [series[n : n + _PER_REQUEST] for n in range(0, count, _PER_REQUEST)]
            before = used(server)
            for reply in shards.map(lambda part: write(server.http, *part), parts):
                reply.raise_for_status()
            costs.append(used(server) - before)
            if scrape + 1 in (1, 10, 40, 120, 240, 480, 960, rounds):
                yield _row(f"{first + 1} to {scrape + 1}", costs[first:], count, server)
                first = scrape + 1
    yield _row("all", costs, count, server)
    stored = metric(server.http, 'sohmm_samples_total{outcome="stored",protocol="remote_write"}')
    assert stored == count * rounds, f"{stored} samples were stored"


def _row(title: str, costs: list[np.ndarray], count: int, server: Server) -> list[str]:
    cpu, clock, written = np.transpose(costs)
    figures = [cpu.mean(), cpu.max(), clock.mean(), written.mean() / count, megabytes(server)]
    return [title, *map(figure, figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=_FLEET)
    parser.add_argument("--scrapes", type=int, default=240)
    parser.add_argument("--age", type=int, default=0, help="values that each stream has had")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="holds metrics/*.csv")
    parser.add_argument("--cache-mb", type=int, help="in place of the default")
    parser.add_argument("--folder", help="for the database: on a disk, not in memory")
    arguments = parser.parse_args()
    one_core = ["taskset", "--cpu-list", str(max(usable_cores()))]
    cache = arguments.cache_mb or Options.cache_mb * min(arguments.series, _FLEET) // _FLEET
    with (
        TemporaryDirectory(dir=arguments.folder) as folder,
        Server(Path(folder, "a.db"), prefix=one_core, SOHMM_CACHE_MB=cache) as server,
    ):
        print_table(
            f"{arguments.series:,} series, on {hardware()}",
            ["scrapes", "CPU s a scrape", "at worst", "clock s", "bytes a sample", "peak MB"],
            measure(server, arguments.series, arguments.scrapes, arguments.age, arguments.data),
        )


if __name__ == "__main__":
    main()
