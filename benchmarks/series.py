"""The series that most timings use."""

from pathlib import Path

import numpy as np
import polars as pl

from sohmm.filters.arrays import Floats


def four_states(length: int, seed: int = 0) -> Floats:
    """Stays of 50 on average, in four states of which two overlap."""
    random = np.random.default_rng(seed)
    states = np.cumsum((random.random(length) < 0.02) * random.integers(1, 4, length)) % 4
    return random.normal(np.array([0, 2.5, 7, 12])[states])


def new_levels(length: int, columns: int) -> Floats:
    """A level never seen before every 50 rows, which keeps the search at its busiest."""
    random = np.random.default_rng(0)
    return random.normal(random.normal(0, 10, (length // 50, columns)).repeat(50, axis=0))


def staircase(length: int) -> Floats:
    return np.random.default_rng(0).normal(10.0 * (np.arange(length) // 50))


def rhythms(length: int) -> Floats:
    """Three waves of one level and size, each twice."""
    speeds = np.repeat([0.15, 0.4, 0.8, 0.4, 0.15, 0.8], length // 6)
    return np.random.default_rng(0).normal(np.sin(np.cumsum(speeds)), 0.1)


def recorded(folder: Path) -> list[Floats]:
    """The numbers of each CSV file below a folder, without its times and labels."""
    paths = sorted(folder.rglob("*.csv*"))
    if not paths:
        raise FileNotFoundError(f"{folder} has no CSV file")
    tables = (pl.read_csv(path, infer_schema_length=None) for path in paths)
    others = ("time", "timestamp", "label")
    numbers = (table.drop(others, strict=False).cast(pl.Float64) for table in tables)
    return [table.to_numpy(order="c", writable=True).squeeze() for table in numbers]
