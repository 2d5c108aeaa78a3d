"""Results as CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from sohmm.filters.arrays import Floats
from sohmm.filters.forms.results import Batch, symbol_text
from sohmm.filters.forms.words import FIGURES, value_names

Column = NDArray[Any] | Sequence[str | bool | None]
Columns = Mapping[str, Column]

_DETAIL = ("mean", "sd", "state_probabilities")
# Spreadsheets in many countries also start a new cell after a semicolon or a tab.
_FORMULA = re.compile(r'(^|[;\t\r\n])((?:[^\S\t\r\n]|")*[-=+@\uff0d\uff1d\uff0b\uff20])')
_AS_UTC = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z
_YEAR_1 = -62_135_596_800


def results_csv(
    batch: Batch, *, header: bool = True, extra: Columns | None = None, calendar: bool = True
) -> bytes:
    """Return a row an observation. Times are ISO 8601, or plain seconds if not `calendar`."""
    figures = {name: _cells(getattr(batch, name)) for name in ("state", *FIGURES)}
    figures["state"] = [b"" if cell == b"0" else cell for cell in figures["state"]]
    figures |= {name: _cells(column) for name, column in (extra or {}).items()}
    taken = {"t", "time", *figures, *(_DETAIL if batch.detail is not None else ())}
    values = _values(batch, taken)
    columns = {"t": _cells(batch.t), "time": (_times if calendar else _cells)(batch.time)}
    columns |= values | figures
    if batch.detail is not None:
        for figure in ("mean", "sd"):
            own = [getattr(detail, figure) for detail in batch.detail]
            rows = [np.broadcast_to(np.array(row, float), len(values)) for row in own]
            for name, column in zip(values, np.reshape(rows, (-1, len(values))).T, strict=True):
                title = _unique(f"{figure}_{name}", taken) if len(values) > 1 else figure
                columns[title] = _cells(column)
        # States are born as the rows go by, so their probabilities share one cell, as JSON.
        chances = (detail.state_probabilities for detail in batch.detail)
        texts = (orjson.dumps(row, option=orjson.OPT_NON_STR_KEYS).decode() for row in chances)
        columns["state_probabilities"] = list(map(_quoted, texts))
    lines = [b",".join(map(_quoted, columns))] * header
    return b"\n".join([*lines, *map(b",".join, zip(*columns.values(), strict=True)), b""])


def defused(text: str) -> str:
    return _FORMULA.sub(r"\1'\2", text)


def _values(batch: Batch, taken: set[str]) -> dict[str, list[bytes]]:
    value: Any = batch.value
    lines = list(value.T) if getattr(value, "ndim", 1) == 2 else [value]
    if not lines[1:]:  # rows from before the first vector are as wide as the rest
        lines *= len(batch.columns or lines)
    names = value_names(batch.columns if lines[1:] else None, len(lines))
    return {_unique(defused(x), taken): _cells(line) for x, line in zip(names, lines, strict=True)}


def _cells(column: Column) -> list[bytes]:
    """orjson writes the shortest digits that read back exactly, for a whole array at once."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiuM":
        text = orjson.dumps(np.ascontiguousarray(column), option=_AS_UTC)[1:-1]
        if column.dtype.kind == "M":
            text = text.replace(b"000Z", b"Z").replace(b'"', b"")
        return text.replace(b"null", b"").split(b",")[: len(column)]
    cells = {s: b"" if s is None else _quoted(defused(symbol_text(s))) for s in set(column)}
    return [cells[symbol] for symbol in column]


def _times(seconds: Floats) -> list[bytes]:
    is_dated = seconds >= _YEAR_1
    micros = np.round(np.where(is_dated, seconds, 0) * 1e6).astype(np.int64)
    cells = np.array(_cells(micros.view("datetime64[us]")), object)
    cells[~is_dated] = _cells(seconds[~is_dated])
    return list(cells)


def _quoted(text: str) -> bytes:
    is_plain = text and not re.search(r'[",\r\n]', text)
    return (text if is_plain else '"' + text.replace('"', '""') + '"').encode()


def _unique(name: str, taken: set[str]) -> str:
    while name in taken:
        name = f"value_{name}"
    taken.add(name)
    return name
