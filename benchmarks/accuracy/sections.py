"""The tables of the accuracy benchmark: which series each has, and how a method is scored."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import events, scores
from benchmarks.accuracy.chains import CHAINS
from benchmarks.accuracy.forecasts import backtest
from benchmarks.accuracy.methods import Method
from benchmarks.accuracy.shapes import SHAPES
from sohmm.filters.arrays import Floats

Trial = Callable[[Method], tuple[float, ...]]
"""Feeds one series to an empty method, and returns a figure for each of its section's scores."""

_LONGEST_METRIC = 4000


@dataclass(frozen=True)
class Section:
    title: str
    scores: dict[str, int]
    """The name of each, and its decimal places."""
    trials: dict[str, list[Trial]]
    """A row's figures are the means over its trials."""
    has_peer: bool = True
    verdict: Callable[[Floats], str] | None = None
    """A last row, from the means of its rows."""


def attempt(trial: Trial, method: type[Method]) -> tuple[float, ...]:
    """On one thread, because every core has a worker of its own."""
    with threadpool_limits(1):
        return trial(method())


def simulated(seeds: range) -> Section:
    trials = {name: [partial(_chain, name, seed) for seed in seeds] for name in CHAINS}
    names = {"right count": 2, "extra label error": 3, "late regret": 3}
    return Section("Simulated HMMs", names, trials)


def _chain(name: str, seed: int, method: Method) -> tuple[float, ...]:
    values, truth = CHAINS[name].draw(seed)
    shortfall = CHAINS[name].shortfall(values, truth, *method.take(values))
    return method.count == len(set(truth)), *shortfall


def shapes(seeds: range) -> Section:
    """Those made of numbers, since the peer is Gaussian."""
    numeric = [name for name, shape in SHAPES.items() if shape.draw(0).dtype == float]
    trials = {name: [partial(_shape, name, seed) for seed in seeds] for name in numeric}
    return Section("Awkward shapes", {"right": 2, "right count": 2, "label error": 3}, trials)


def _shape(name: str, seed: int, method: Method) -> tuple[float, ...]:
    shape = SHAPES[name]
    labels, _ = method.take(shape.draw(seed))
    is_counted = method.count == len(set(shape.truth))
    return shape.is_right(labels, method.count), is_counted, scores.label_error(shape.truth, labels)


def changepoints(folder: Path) -> Section:
    annotations = json.loads((folder / "annotations.json").read_text())
    trials: dict[str, list[Trial]] = {
        name: [partial(_changes, _values(folder / f"{name}.csv"), marked)]
        for name, marked in annotations.items()
    }
    return Section("Change points", {"cover": 3, "F1": 3}, trials)


def _changes(values: Floats, marked: list[list[int]], method: Method) -> tuple[float, ...]:
    method.take(values)
    found = (np.flatnonzero(np.diff(method.hindsight(values))) + 1).tolist()
    return scores.cover(marked, found, len(values)), scores.f1(marked, found)


def regimes(folder: Path, starts: Sequence[int] = (3, 7, 16)) -> Section:
    trials: dict[str, list[Trial]] = {}
    for path in sorted(folder.rglob("*.csv*")):
        table = _read(path)
        columns = table.drop("time", "label", strict=False).cast(pl.Float64)
        values = columns.to_numpy(order="c").squeeze()  # Gaps stay, and fail only the peer.
        truth = table["label"].to_list()
        name = path.relative_to(folder).parts[0].split(".csv")[0]  # A subfolder is one row.
        trials.setdefault(name, []).append(partial(_labelled, values, truth, starts))
    figures = {"live": 2, "hindsight": 2, "started later": 2, "states": 1, "true states": 1}
    return Section("Recorded regimes", figures, trials)


def _labelled(
    values: Floats, truth: list[object], starts: Sequence[int], method: Method
) -> tuple[float, ...]:
    live, hindsight = method.take(values)[0], method.hindsight(values)
    agreements = []
    for start in starts:
        later = type(method)()
        later.take(values[start:])
        agreements.append(adjusted_rand_score(hindsight[start:], later.hindsight(values[start:])))
    right = [adjusted_rand_score(truth, labels) for labels in (live, hindsight)]
    return *right, fmean(agreements or [1.0]), method.count, len(set(truth))


def metrics(folder: Path) -> Section:
    trials: dict[str, list[Trial]] = {}
    for path in sorted(folder.glob("*.csv")):
        values, times = _values(path)[:_LONGEST_METRIC], _times(path)
        trials[path.stem] = [partial(backtest, values=values, times=times)]
    return Section("Forecasts", {"loss ratio": 2, "90% coverage": 2}, trials)


def quiet(seeds: range) -> Section:
    """The shapes that have one regime, where every event after the warm-up is a false one."""
    steady = [name for name, shape in SHAPES.items() if len(set(shape.truth)) == 1]
    trials: dict[str, list[Trial]] = {
        name: [partial(events.in_steady, SHAPES[name].draw(seed)) for seed in seeds]
        for name in steady
    }
    figures = {"regime events per 1,000": 2, "anomalies per 1,000": 2}
    return Section("Events in steady series", figures, trials, has_peer=False)


def alerts(folder: Path) -> Section:
    trials: dict[str, list[Trial]] = {
        path.stem: [partial(events.false_changes, _values(path), _times(path), marks)]
        for path, marks in _marked(folder)
        if "changes" in marks
    }
    return Section("False events", {"regime events per 1,000": 2}, trials, has_peer=False)


def anomalies(folder: Path) -> Section:
    trials: dict[str, list[Trial]] = {
        path.stem: [partial(events.incidents, _values(path), _times(path), marks["incidents"])]
        for path, marks in _marked(folder)
    }
    figures = {"incidents": 1, "found": 1, "false alarms": 1, "raw score": 2}
    return Section("Anomalies", figures, trials, has_peer=False, verdict=events.verdict)


def _marked(folder: Path) -> list[tuple[Path, events.Marks]]:
    marks = json.loads((folder / "marks.json").read_text())
    return [(folder / f"{name}.csv", marks[name]) for name in sorted(marks)]


def _times(path: Path) -> Floats | None:
    table = _read(path)
    if "timestamp" not in table:
        return None
    return table["timestamp"].str.to_datetime().dt.epoch("s").cast(pl.Float64).to_numpy()


def _read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema_length=None)


def _values(path: Path) -> Floats:
    values = _read(path)["value"].cast(pl.Float64, strict=False).to_numpy(writable=True)
    if not np.isfinite(values).all():
        raise ValueError(f"{path} has a value that is missing or no number; hmmlearn takes neither")
    return values


GENERATED = {section.__name__: section for section in (simulated, shapes, quiet)}
PUBLIC = {section.__name__: section for section in (changepoints, regimes, metrics)}
MARKED = {section.__name__: section for section in (alerts, anomalies)}
"""Sections on the folder of metrics that also need its marks.json."""
