"""The engine on recorded series and on its worst cases, by CPU time on one core."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.comparison import Row
from benchmarks.engine_speed import bocpd_rate
from benchmarks.series import new_levels, recorded, rhythms, staircase
from benchmarks.timing import one_core, seconds
from sohmm import OnlineHMM
from sohmm.filters.arrays import Floats

_VECTORS = ("rooms", "mocap", "skab", "activity")
_WORST_LENGTH, _RHYTHM_LENGTH = 10_000, 12_000
# claspy needs an older numba and NumPy, so `make bench` gives it an environment of its own.
_CLASPY = Path(__file__).parents[1] / ".venv" / "claspy" / "bin" / "python"


def metrics(data: Path) -> Iterator[Row]:
    yield _means("recorded metrics", recorded(data / "metrics"), 8)


def vectors(data: Path) -> Iterator[Row]:
    series = [one for name in _VECTORS for one in recorded(data / "regimes" / name)]
    yield _means("recorded vectors", series, 2)


def worst() -> Iterator[Row]:
    cases = {
        "8 columns with a new level every 50 rows": new_levels(_WORST_LENGTH, 8),
        "a scalar staircase": staircase(_WORST_LENGTH),
    }
    for name, values in cases.items():
        with one_core():
            costs = 1e6 / _rate(values), 1e6 / _peer_rate(values)
        yield Row(f"`update_many`, {name}, each row", "BOCPD", *costs, "µs", 2)


def rhythm() -> Iterator[Row]:
    values = rhythms(_RHYTHM_LENGTH)
    with one_core():
        script = Path(__file__).with_name("class_peer.py")
        command = [_CLASPY, "-P", "-W", "ignore::RuntimeWarning", script]  # it divides 0 by 0
        answer = subprocess.check_output(command, input=values.tobytes())
        hmm, (taken, changes) = OnlineHMM(), json.loads(answer)
        ours = len(values) / seconds(hmm.update_many, values, clock=time.process_time)
    work = f"`update_many`, {len(values):,} values, {hmm.count} of 3 rhythms found"
    yield Row(work, f"ClaSS, {changes} of 5 changes found", ours, len(values) / taken, "/s", None)


def _means(name: str, series: list[Floats], target: float) -> Row:
    with one_core():
        ours, theirs = (geometric_mean(map(rate, series)) for rate in (_rate, _peer_rate))
    work = f"`update_many`, {len(series)} {name}, geometric mean"
    return Row(work, "BOCPD", ours, theirs, "/s", target)


def _rate(values: Floats) -> float:
    return len(values) / seconds(OnlineHMM().update_many, values, clock=time.process_time)


def _peer_rate(values: Floats) -> float:
    """BOCPD takes no vectors and no gaps, so it gets what the first column has."""
    column = values.reshape(len(values), -1)[:, 0]
    return bocpd_rate(column[np.isfinite(column)], rounds=1)
