"""Kill the service at random moments under concurrent writes: python -m benchmarks.http_crashes.

It fails unless nothing acknowledged is lost, no batch is half applied, no value is doubled, and
every reply and the stored history equal what an undisturbed engine gives. On PostgreSQL there are
two replicas, and two writers race on each stream.
"""

import argparse
import random
import shlex
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from tests.service.running import Server
from tests.service.support import StreamClient, joined, ok, reference

STREAMS = 6


class Script:
    """One stream's values, cut into the requests that every writer of it sends."""

    def __init__(self, seed: int) -> None:
        generator = np.random.default_rng(seed)
        sizes = generator.choice([1, 7, 60, 600], 50_000, p=[0.8, 0.14, 0.05, 0.01])
        self.cuts = [0, *np.cumsum(sizes).tolist()]
        # Levels keep appearing, so that some kills fall where the labels change.
        stays = np.arange(self.cuts[-1] // 100 + 1)
        levels = generator.integers(0, np.minimum(2 + stays // 30, 12)) * 6.0
        self.values = generator.normal(np.repeat(levels, 100)).tolist()
        self.id = StreamClient(None).id


def write(script: Script, servers: list[Server], done: threading.Event, seen: Counter) -> list:
    """Send the script's requests until told to stop, and return the replies."""
    replies, cuts = [], set(script.cuts)
    with httpx.Client(timeout=120, trust_env=False) as http:

        def call(method: str, route: str, **options: object) -> httpx.Response | None:
            url = f"{random.choice(servers).url}/v1/streams/{script.id}{route}"
            try:
                response = http.request(method, url, **options)
            except httpx.TransportError:
                response = None
            if response is not None and response.status_code != 503:
                return response
            time.sleep(0.05)
            return None

        for start, end in pairwise(script.cuts):
            body = {"values": script.values[start:end], "expected_t": start}
            while (response := call("POST", "/observations", json=body)) is None:
                while (found := call("GET", "")) is None:
                    pass
                stored = 0 if found.status_code == 404 else ok(found)["t"] + 1
                assert stored >= start, f"{script.id} lost values from {stored} to {start}"
                assert stored in cuts, f"{script.id} holds half a batch, up to {stored}"
                seen["were stored unanswered" if stored >= end else "were not stored"] += 1
            replies.append(ok(response))
            if done.is_set():
                break
    return replies


def run(database: str, kills: int, restart_command: str | None) -> None:
    scripts = [Script(seed) for seed in range(STREAMS)]
    done, seen, restarts = threading.Event(), Counter(), 0
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(database)) for _ in range(1 + ("://" in database))]
        pool = stack.enter_context(ThreadPoolExecutor(STREAMS * len(servers)))
        stack.callback(done.set)
        writers = [
            (script, pool.submit(write, script, servers, done, seen))
            for script in scripts * len(servers)
        ]
        for kill in range(kills):
            time.sleep(random.uniform(0, 0.8))
            victim = random.choice(servers)
            victim.kill()
            victim.start()
            if restart_command and kill % 4 == 0:
                subprocess.run(shlex.split(restart_command), check=True)
                restarts += 1
        done.set()
        answered = [(script, joined(writer.result())) for script, writer in writers]
        total = 0
        for script in scripts:
            history = StreamClient(servers[0].http, script.id).history()
            values = script.values[: len(history["t"])]
            assert history["value"] == values
            assert joined([history]) == reference(values)
            for replies in (replies for of, replies in answered if of is script):
                assert all(history[key][: len(replies[key])] == replies[key] for key in replies)
            total += len(values)
    print(f"{kills} kills, {restarts} restarts of the database, {total:,} values: all as expected.")
    print("Of the requests that failed:", ", ".join(f"{n} {what}" for what, n in seen.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--database", help="a scratch PostgreSQL database, in place of SQLite")
    parser.add_argument(
        "--restart", metavar="COMMAND", help="restarts it; run at every fourth kill"
    )
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        run(arguments.database or str(Path(folder, "a.db")), arguments.kills, arguments.restart)


if __name__ == "__main__":
    main()
