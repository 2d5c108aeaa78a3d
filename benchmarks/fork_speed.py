"""How long a fork of a million values takes, and how long it keeps single posts waiting.

Run from the repository's root: python -m benchmarks.fork_speed
"""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.report import figure, print_table
from benchmarks.series import four_states
from tests.service.running import Server

LENGTH, BATCH = 1_000_000, 50_000
PAUSE_SECONDS = 0.01


def beside(server: Server, name: str, work: Callable[[], object]) -> list[str]:
    """Post single values to another stream until the work is done."""
    waits, random, began = [], np.random.default_rng(0), time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not running.done():
            body, sent = {"value": random.normal()}, time.perf_counter()
            server.http.post("/v1/streams/other/observations", json=body).raise_for_status()
            waits.append(1000 * (time.perf_counter() - sent))
            time.sleep(PAUSE_SECONDS)
        running.result()
    seconds = time.perf_counter() - began
    return [name, figure(seconds), *map(figure, np.quantile(waits, [0.5, 0.99, 1]))]


def main() -> None:
    values = four_states(LENGTH)
    values[:200] += 100  # without these every label differs, so each chunk is written twice
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "sohmm.db")) as server:

        def post(route: str, **body: object) -> None:
            server.http.post(f"/v1/streams/{route}", json=body, timeout=None).raise_for_status()

        def fill() -> None:
            for start in range(0, LENGTH, BATCH):
                post("long/observations", values=values[start : start + BATCH].tolist())

        post("other/observations", values=np.random.default_rng(1).normal(size=2000).tolist())
        rows = [
            beside(server, "nothing", lambda: time.sleep(3)),
            beside(server, "posting the values", fill),
            beside(server, "forking them", lambda: post("long/fork", id="fork", drop=[[0, 200]])),
        ]
    header = ["beside", "seconds", "median wait, ms", "99th percentile", "longest"]
    print_table(f"A fork of {LENGTH:,} values", header, rows)


if __name__ == "__main__":
    main()
