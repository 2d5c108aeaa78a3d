"""The work of `sohmm demo`: the real service in this process, and a client in a thread."""

import signal
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.forms.words import counted
from sohmm.service.cli.client import Client, connect
from sohmm.service.cli.terminal import states_table
from sohmm.service.files.chunk import Chunk
from sohmm.service.options import Options
from sohmm.service.server import serve

_STREAM = "demo"
_REGIMES = {"A": (40.0, 2.0), "B": (65.0, 3.0), "C": (15.0, 1.5), "D": (100.0, 5.0)}  # mean, sd
_SCRIPT = "ABACBDAC"
_STAY = 90
_POST = 5  # values in a request
_PAUSE = 0.15  # between requests when watched: a new regime every few seconds
_PATIENCE = 60


def demonstrate(*, stay: bool) -> None:
    failures: list[Exception] = []
    with TemporaryDirectory(prefix="sohmm-demo-") as folder:
        database = Path(folder, "demo.db")
        options = Options(port=_free_port(), database=str(database))

        def visit() -> None:
            try:
                # The service makes its database once it holds the port, so no other will answer.
                while not database.exists():
                    time.sleep(0.02)
                with connect(f"{options.host}:{options.port}", retry_for=_PATIENCE) as client:
                    _present(client, stay)
            except Exception as failure:
                failures.append(failure)
            signal.raise_signal(signal.SIGTERM)

        Thread(target=visit, daemon=True).start()
        try:
            serve(options)
        except KeyboardInterrupt:
            return
        except SystemExit as ending:  # how the service leaves after SIGTERM
            if ending.code:
                raise
    if failures:
        raise failures[0]


def _free_port() -> int:
    with socket.socket() as probe:
        with suppress(OSError):
            probe.bind((Options.host, Options.port))
            return Options.port
        probe.bind((Options.host, 0))
        return int(probe.getsockname()[1])


def _present(client: Client, stay: bool) -> None:
    client.create(_STREAM, {})
    _say(f"\nDashboard: {client.link(_STREAM)}\n")
    _say(
        f"Posting a simulated stream that moves through {len(_REGIMES)} regimes, with no settings:"
    )
    random = np.random.default_rng(0)
    t = 0
    for values in _posts(_SCRIPT, random):
        reply = client.append(_STREAM, Chunk(values, None, None), t).json()
        births = {event["t"] for event in reply["events"] if event["type"] == "state_born"}
        for event in reply["events"]:
            is_echo = event["type"] == "state_changed" and event["t"] in births
            if event["type"] != "anomaly" and not is_echo:
                count = reply["state_count"][event["t"] - t]
                tally = f"{'#' * count} {counted(count, 'state')}"
                _say(f"  t = {event['t']:3}  {_news(event):20}{tally}")
        t += len(values)
        time.sleep(_PAUSE * stay)
    _conclude(client)
    if not stay:
        _say("\n`sohmm demo --stay` keeps the dashboard open; `sohmm serve` keeps your own data.")
        return
    _say(f"\nStill posting to {client.link(_STREAM)}\nCtrl-C stops the demo and deletes its data.")
    while True:
        for values in _posts(random.choice(list(_REGIMES)), random):
            client.append(_STREAM, Chunk(values, None, None), t)
            t += len(values)
            time.sleep(3 * _PAUSE)


def _posts(script: str, random: np.random.Generator) -> Iterator[Floats]:
    for regime in script:
        length = _STAY + int(random.integers(-20, 21))
        values = np.round(random.normal(*_REGIMES[regime], length), 2)
        yield from np.array_split(values, length // _POST)


def _news(event: dict[str, object]) -> str:
    wording = {"state_born": "state {state} is new", "state_changed": "back in state {state}"}
    kind = str(event["type"])
    return wording.get(kind, kind.replace("_", " ") + ": {state}").format(**event)


def _conclude(client: Client) -> None:
    path = f"/v1/streams/{_STREAM}"
    _say(f"\nFound {counted(client.get(f'{path}/state-count')['count'], 'state')}:")
    _say("\n".join(states_table(client.get(f"{path}/states")["states"], None)))
    step = client.get(f"{path}/forecast", horizon=1, quantiles="0.05,0.95")["steps"][0]
    low, high = step["quantiles"]["0.05"], step["quantiles"]["0.95"]
    _say(f"\nForecast of the next value: {step['mean']:.1f}, 90% within {low:.1f} to {high:.1f}.")


def _say(text: str) -> None:
    print(text, flush=True)
