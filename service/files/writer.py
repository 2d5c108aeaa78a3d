"""Results as CSV that is safe to open in a spreadsheet."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from sohmm.filters.results import Batch, Detail, symbol_text

_FIGURES = (
    "state",
    "probability",
    "state_count",
    "new_state_probability",
    "log_predictive",
    "anomaly_score",
)
_DETAIL = ("mean", "sd", "state_probabilities")
# Spreadsheets in many countries also start a new cell after a semicolon or a tab.
_FORMULA = r'(^|[;\t\r\n])([\p{Zs}"]*[-=+@\u{ff0d}\u{ff1d}\u{ff0b}\u{ff20}])'


def results_csv(
    batch: Batch,
    *,
    header: bool = True,
    extra: Mapping[str, NDArray[Any]] = MappingProxyType({}),
    calendar: bool = True,
) -> bytes:
    """Return a row an observation. Times are ISO 8601, or plain seconds if not `calendar`."""
    time = pl.Series("time", batch.time, nan_to_null=True)
    if calendar:
        micros = pl.Series("time", np.round(batch.time * 1e6), nan_to_null=True).cast(pl.Int64)
        time = micros.cast(pl.Datetime("us"))
    figures = {name: getattr(batch, name) for name in _FIGURES} | dict(extra)
    results = [pl.Series(name, array, nan_to_null=True) for name, array in figures.items()]
    results[0] = results[0].replace(0, None)
    taken = {"t", "time", *figures, *(_DETAIL if batch.detail is not None else ())}
    values = _value_columns(batch, taken)
    if batch.detail is not None:
        results += _detail_columns(batch.detail, [column.name for column in values], taken)
    frame = pl.DataFrame([pl.Series("t", batch.t), time, *values, *results])
    return frame.write_csv(include_header=header, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ").encode()


def _value_columns(batch: Batch, taken: set[str]) -> list[pl.Series]:
    if isinstance(batch.value, list):
        words = [None if s is None else symbol_text(s) for s in batch.value]
        return [_defused(pl.Series("value", words, pl.String))]
    numbers = batch.value if batch.value.ndim == 2 else batch.value[:, None]
    width = max(numbers.shape[1], len(batch.columns or ()))
    if width == 1:
        return [pl.Series("value", numbers[:, 0], nan_to_null=True)]
    numbers = np.broadcast_to(numbers, (len(numbers), width))  # rows from before the first value
    names = batch.columns or [f"value_{place}" for place in range(width)]
    columns = []
    for place, name in enumerate(_defused(pl.Series(names))):
        columns.append(pl.Series(_unique(name, taken), numbers[:, place], nan_to_null=True))
    return columns


def _detail_columns(details: list[Detail], names: list[str], taken: set[str]) -> list[pl.Series]:
    """States are born as the rows go by, so their probabilities share one cell, as JSON."""
    columns = []
    for figure in ("mean", "sd"):
        figures = [getattr(detail, figure) for detail in details]
        if len(names) == 1:
            columns.append(pl.Series(figure, figures, pl.Float64))
            continue
        for place, name in enumerate(names):
            own = [None if vector is None else vector[place] for vector in figures]
            columns.append(pl.Series(_unique(f"{figure}_{name}", taken), own, pl.Float64))
    chances = [orjson.dumps(d.state_probabilities, option=orjson.OPT_NON_STR_KEYS) for d in details]
    return [*columns, pl.Series("state_probabilities", chances, pl.Binary).cast(pl.String)]


def _unique(name: str, taken: set[str]) -> str:
    while name in taken:
        name = f"value_{name}"
    taken.add(name)
    return name


def _defused(text: pl.Series) -> pl.Series:
    return text.str.replace_all(_FORMULA, "${1}'${2}")
