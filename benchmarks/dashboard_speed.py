"""Seconds from asking Chromium for a stream's page, or the list of streams, until it is drawn.

Run from the repository's root: python -m benchmarks.dashboard_speed [--all]
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from playwright.sync_api import Browser, sync_playwright

from tests.service.running import Server

REPEATS = 5
BATCH = 50_000
FLEET, FLEET_LENGTH, BUSY = 10_000, 200, 200
RANDOM = np.random.default_rng(0)

Emit = Callable[[NDArray[np.int64]], NDArray[Any]]


def scalars(states: NDArray[np.int64]) -> NDArray[Any]:
    return RANDOM.normal(6 * states)


def vectors(states: NDArray[np.int64]) -> NDArray[Any]:
    return RANDOM.normal(3 * states[:, None], size=(len(states), 8))


def categories(states: NDArray[np.int64]) -> NDArray[Any]:
    return np.array(list("abcdef"))[states + RANDOM.integers(0, 3, len(states))]


CASES: list[tuple[Emit, int]] = [
    (scalars, 1000),
    (scalars, 1_000_000),
]
SLOW_CASES: list[tuple[Emit, int]] = [
    (vectors, 1_000_000),
    (categories, 1_000_000),
    (scalars, 10_000_000),
]


def fill(server: Server, stream: str, emit: Emit, length: int) -> None:
    states = np.repeat(RANDOM.integers(0, 4, length // 200), 200)
    for start in range(0, length, BATCH):
        body = {"values": emit(states[start : start + BATCH]).tolist()}
        server.http.post(f"/v1/streams/{stream}/observations", json=body).raise_for_status()


def fill_fleet(server: Server) -> None:
    """Those that the first page shows change about every 40 values. The rest have one value."""
    times = (1.8e9 + 60 * np.arange(FLEET_LENGTH)).tolist()
    for first in range(0, FLEET, 100):
        streams = {}
        for number in range(first, first + 100):
            length = 1 if number % (FLEET // BUSY) else FLEET_LENGTH
            states = np.cumsum(RANDOM.random(length) < 1 / 40) % 2
            values, tags = scalars(2 * states).tolist(), {"rack": str(number % 40)}
            streams[f"host-{number}"] = {"values": values, "times": times[:length], "tags": tags}
        assert not server.http.post("/v1/observations", json={"streams": streams}).json()["failed"]


def visit_fleet(browser: Browser, address: str) -> float:
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        began = time.perf_counter()
        page.goto(address)
        page.wait_for_function("() => document.querySelector('#fleet-axis span')")
        return time.perf_counter() - began


def visit(browser: Browser, address: str) -> tuple[float, float]:
    """Time opening the page with nothing cached, and then switching to hindsight."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        began = time.perf_counter()
        page.goto(address)
        page.wait_for_function("() => document.querySelector('#events button')")
        opened = time.perf_counter()
        page.click("#hindsight")
        page.wait_for_function("() => document.querySelector('#hindsight').ariaPressed == 'true'")
        return opened - began, time.perf_counter() - opened


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="add vectors, categories and 10 million")
    cases = CASES + SLOW_CASES * parser.parse_args().all
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "sohmm.db")) as server,
        sync_playwright() as playwright,
    ):
        streams = {f"{length:,} {emit.__name__}": (emit, length) for emit, length in cases}
        for number, (emit, length) in enumerate(streams.values()):
            fill(server, f"long-{number}", emit, length)
        fill_fleet(server)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visits: dict[str, list[tuple[float, float]]] = {name: [] for name in streams}
        listings = []
        for _ in range(REPEATS):  # in rounds, so that a busy moment slows every page alike
            listings.append(visit_fleet(browser, server.url))
            for number, name in enumerate(streams):
                visits[name].append(visit(browser, f"{server.url}/#stream=long-{number}"))
    print("| page | opens in | hindsight in |\n| --- | --- | --- |")
    print(f"| the list of {FLEET:,} streams | {statistics.median(listings):.2f} s | |")
    for name, seconds in visits.items():
        opening, smoothing = map(statistics.median, zip(*seconds, strict=True))
        print(f"| {name} | {opening:.2f} s | {smoothing:.2f} s |")


if __name__ == "__main__":
    main()
