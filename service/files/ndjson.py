"""Flatten JSON lines into a sheet. A line is an object of fields, or one bare value."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sohmm.filters.limits import MAX_COLUMNS
from sohmm.service.files.options import MAX_FILE_COLUMNS, FileError, quoted
from sohmm.service.files.sheet import BLOCK_CELLS, Block, Sheet, make_block

_OPENING = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*([{\["]|null|$|-?\d[-+.eE\d]*\s*[,\]]))')
# Numbers stay text, so that both formats share one conversion and its checks.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
_FLAT = {str, type(None)}
_ONE_A_LINE = "write one JSON value a line, as `jq -c '.[]'` does for an array"


def looks_like_json(lines: list[str]) -> bool:
    return bool(_OPENING.match(next((line for line in lines if line.strip()), "")))


def ndjson_sheet(groups: Iterator[list[str]]) -> Sheet:
    sheet = Sheet(names=[], blocks=iter(()), separator=None)
    sheet.blocks = _Flattener(sheet).blocks(groups)
    return sheet


class _Flattener:
    """Adds a column to the sheet whenever a field is first met."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._fields: dict[str, None] = {}
        self._coordinates: set[str] = set()
        self._shape: str | None = None

    def blocks(self, groups: Iterator[list[str]]) -> Iterator[Block]:
        first = 1
        for lines in groups:
            numbers = [number for number, line in enumerate(lines, first) if not line.isspace()]
            records = [self._record(lines[number - first], number) for number in numbers]
            first += len(lines)
            size = BLOCK_CELLS // max(1, len(self._fields))
            for start in range(0, len(records), size):
                yield self._block(numbers[start : start + size], records[start : start + size])

    def _block(self, numbers: list[int], records: list[dict[str, Any]]) -> Block:
        try:
            "".join(self._fields).encode()
            return make_block(numbers, [[r.get(name) for r in records] for name in self._fields])
        except UnicodeError:
            span = f"rows {numbers[0]} to {numbers[-1]}"
            raise FileError(f"{span} hold an escape that is not valid Unicode") from None

    def _record(self, line: str, number: int) -> dict[str, Any]:
        try:
            parsed = _decode(line)
        except (ValueError, RecursionError):
            cause = f"row {number} is not a complete JSON value: {quoted(line.strip())}"
            raise FileError(f"{cause}; {_ONE_A_LINE}") from None
        record = parsed if isinstance(parsed, dict) else {"value": parsed}
        if not _FLAT.issuperset(map(type, record.values())):
            record = self._flattened(record, number)
        elif self._shape != "a single value" and record.get("value") is not None:
            self._keep_shape("a single value", number)
        if not record.keys() <= self._fields.keys():
            self._add_fields(record, number)
        return record

    def _flattened(self, record: dict[str, Any], number: int) -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for name, item in record.items():
            if name == "value" and isinstance(item, list | dict):
                flat |= self._vector(item, number)
            elif isinstance(item, dict):
                flat |= {f"{name}.{key}": _text(inner) for key, inner in item.items()}
            else:
                flat[name] = _text(item)
        return flat

    def _vector(self, item: list[Any] | dict[str, Any], number: int) -> dict[str, Any]:
        named = item if isinstance(item, dict) else {str(p): x for p, x in enumerate(item, 1)}
        if len(named) > MAX_COLUMNS or any(isinstance(x, list | dict) for x in named.values()):
            raise FileError(
                f"row {number} is not a vector of up to {MAX_COLUMNS} numbers; {_ONE_A_LINE}"
            )
        self._keep_shape("an object" if named is item else f"a list of {len(item)}", number)
        self._coordinates.update(named)
        return {name: _text(coordinate) for name, coordinate in named.items()}

    def _keep_shape(self, shape: str, number: int) -> None:
        if self._shape not in (None, shape):
            raise FileError(f"row {number} holds {shape}, but earlier rows hold {self._shape}")
        self._shape = shape

    def _add_fields(self, record: dict[str, Any], number: int) -> None:
        for name in record:
            if name not in self._fields:
                place = len(self._fields)
                if place == MAX_FILE_COLUMNS:
                    raise FileError(f"row {number} takes the fields past {MAX_FILE_COLUMNS:,}")
                self._fields[name] = None
                self._sheet.names.append(name)
                if name in self._coordinates:
                    self._sheet.vector.append(place)
                    if self._shape != "an object":
                        self._sheet.unnamed.add(place)


def _text(item: Any) -> str | None:
    if item is None or isinstance(item, str):
        return item
    if isinstance(item, bool):
        return str(item).lower()
    return "[...]" if isinstance(item, list) else "{...}"
