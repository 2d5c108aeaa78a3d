"""Time whole commands, start-up included, on generated files: `python -m benchmarks.cli_speed`."""

import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.report import figure, megabytes, print_table
from tests.service.running import SOHMM, Server, clean_environment

# A child's peak memory starts from its parent's, so a small process stands between.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_QUICK_RUNS = 3

HEADER = ["command", "rows", "seconds", "peak memory, MB"]


@dataclass(frozen=True)
class Timing:
    work: str
    rows: int | None
    seconds: float
    peak_mb: float | None
    """Of the command, without the server."""


def rows() -> Iterator[list[str]]:
    for timing in measure():
        length = f"{timing.rows:,}" if timing.rows else ""
        peak = figure(timing.peak_mb) if timing.peak_mb else ""
        yield [timing.work, length, figure(timing.seconds), peak]


def measure(small: int = 200, large: int = 1_000_000) -> list[Timing]:
    """Quick commands report the median of three runs, long ones a single run."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        short, long = folder / "short.csv", folder / "long.csv"
        european, lines = folder / "european.csv", folder / "long.ndjson"
        _series(small).write_csv(short)
        series = _series(large)
        series.write_csv(long, datetime_format="%Y-%m-%d %H:%M:%S")
        series.write_ndjson(lines)
        style = {"separator": ";", "decimal_comma": True, "datetime_format": "%d/%m/%Y %H:%M"}
        series.reverse().write_csv(european, **style)
        _run("label", short)  # compiles the kernels if need be
        plot = ["--plot", folder / "plot.png"]
        timings = [
            _timed("--help", None, "--help", runs=_QUICK_RUNS),
            _timed("label", small, "label", short, runs=_QUICK_RUNS),
            _timed("label --plot", small, "label", short, *plot, runs=_QUICK_RUNS),
            _timed("label", large, "label", long),
            _timed("label --plot", large, "label", long, *plot),
            _timed("label, decimal commas, newest first", large, "label", european),
            _timed("label, NDJSON", large, "label", lines),
        ]
        start = time.perf_counter()
        with Server(folder / "sohmm.db") as server:
            timings.append(Timing("serve, until ready", None, time.perf_counter() - start, None))
            send = ["send", "--url", server.url]
            return [
                *timings,
                _timed("send", small, *send, short, "--append", runs=_QUICK_RUNS),
                _timed("send", large, *send, long),
                _timed("send again, nothing new", large, *send, long),
            ]


def _series(length: int) -> pl.DataFrame:
    """Four states, two of them overlapping, with stays of 100 on average."""
    random = np.random.default_rng(0)
    stay = np.cumsum(random.random(length) < 0.01)
    means = random.choice([10.0, 12.0, 18.0, 25.0], stay[-1] + 1)[stay]
    times = np.datetime64("2025-01-01", "ms") + np.arange(length) * 60_000
    return pl.DataFrame({"time": times, "value": random.normal(means, 1).round(4)})


def _timed(work: str, rows: int | None, *words: object, runs: int = 1) -> Timing:
    seconds, peaks = zip(*(_run(*words) for _ in range(runs)), strict=True)
    return Timing(work, rows, median(seconds), max(peaks))


def _run(*words: object) -> tuple[float, float]:
    command = [sys.executable, "-c", _WATCH, *SOHMM, *map(str, words)]
    done = subprocess.run(command, env=clean_environment(), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, megabytes(peak)


if __name__ == "__main__":
    print_table("Commands", HEADER, rows())
