"""Flatten JSON lines into a sheet. A line is an object of fields, or one bare value."""

import json
import re
from collections.abc import Iterator

from sohmm.filters.limits import MAX_COLUMNS
from sohmm.service.files.options import MAX_FILE_COLUMNS, FileError, quoted
from sohmm.service.files.sheet import Sheet

Steps = tuple[str, ...]  # from a line's object to one of its fields

OPENING = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*([{\["]|null|$|-?\d[-+.eE\d]*\s*[,\]]))')
_ONE_A_LINE = "write one JSON value a line, as `jq -c '.[]'` does for an array"
_MOST_BRACKETS = 1000  # bounds the depth to which DuckDB recurses
_LINES = """CREATE OR REPLACE TEMP TABLE lines AS
    SELECT $2 + n - 1 AS row, line, CASE WHEN starts_with(line, '{') THEN line
        WHEN json_valid(line) THEN '{"value":' || line || '}' ELSE '' END AS record
    FROM unnest(string_split($1, chr(10))) WITH ORDINALITY AS list(line, n) WHERE line <> ''"""
_ONE_OF_EACH_SHAPE = """SELECT min(row), arg_min(line, row), try(json_structure(record)) AS shape
    FROM lines GROUP BY shape, CASE WHEN contains(line, '[')
        THEN try(json_array_length(record, '/value')) END ORDER BY 1"""
_CELLS = "SELECT row {} FROM (SELECT row, json_extract_string(record, $1) AS x FROM lines)"


def fill(sheet: Sheet, blocks: Iterator[str]) -> Iterator[None]:
    """Add the lines, pausing after each block, and a column whenever a field is first met."""
    pointers, first, earlier = dict[Steps, str](), 1, None
    for block in blocks:
        lines = list(map(str.strip, block.split("\n")))
        for row, line in enumerate(lines, first) if max(map(len, lines)) > _MOST_BRACKETS else ():
            if line.count("[") + line.count("{") > _MOST_BRACKETS:
                raise FileError(f"row {row} holds too many lists and objects; {_ONE_A_LINE}")
        sheet.query(_LINES, "\n".join(lines), first)
        for row, line, structure in sheet.query(_ONE_OF_EACH_SHAPE):
            shape, fields = _fields(line if structure else "", row, line)
            if shape and shape != (earlier := earlier or shape):
                raise FileError(f"row {row} holds {shape}, but earlier rows hold {earlier}")
            for steps in (field for field in fields if field not in pointers):
                if (place := len(pointers)) == MAX_FILE_COLUMNS:
                    raise FileError(f"row {row} takes the fields past {MAX_FILE_COLUMNS:,}")
                escaped = (step.replace("~", "~0").replace("/", "~1") for step in steps)
                pointers[steps] = "/" + "/".join(escaped)
                sheet.vector += [place] * (is_in_vector := pointers[steps].startswith("/value/"))
                name = ".".join(steps[is_in_vector:])
                sheet.names.append("" if is_in_vector and shape != "an object" else name)
                if sheet.length:
                    sheet.query(f"ALTER TABLE cells ADD COLUMN c{place} TEXT")
        query = _CELLS.format("".join(f", x[{place + 1}]" for place in range(len(pointers))))
        sheet.insert(len(lines), query, list(pointers.values()) or ["/value"])
        first += len(lines) - 1
        yield


def _fields(text: str, row: int, line: str) -> tuple[str, list[Steps]]:
    """Return the shape of a line's value, and the steps to each of its fields."""
    try:
        record = parsed if isinstance(parsed := json.loads(text), dict) else {"value": parsed}
    except (ValueError, RecursionError):
        cause = f"row {row} is not a complete JSON value in valid Unicode: {quoted(line)}"
        raise FileError(f"{cause}; {_ONE_A_LINE}") from None
    shape = "" if (value := record.get("value")) is None else "a single value"
    if isinstance(value, list | dict):
        shape = "an object" if isinstance(value, dict) else f"a list of {len(value)}"
        items = record["value"] = value if isinstance(value, dict) else dict(enumerate(value))
        if len(items) > MAX_COLUMNS or any(isinstance(x, list | dict) for x in items.values()):
            raise FileError(f"row {row} is no vector of up to {MAX_COLUMNS} numbers; {_ONE_A_LINE}")
    fields = list[Steps]()
    for name, item in record.items():
        fields += [(name, str(key)) for key in item] if isinstance(item, dict) else [(name,)]
    return shape, fields
