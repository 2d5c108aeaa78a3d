"""A table of text in DuckDB, before any cell is understood. Every format is read into one.

The table `cells` has each row's number in the file, and columns c0, c1, ... by position. So a
name from a file never appears in a query, and other text only as a parameter or a `literal`.
"""

import re
import sys
from dataclasses import dataclass, field
from typing import Any

import duckdb
import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.service.files import cells
from sohmm.service.files.options import FileError, ReadOptions, quoted

LEAST_SAMPLE, _SAMPLE, _SAMPLE_CELLS = 20, 200, 20_000
_MOST_SPARSE = 128  # columns that are looked at beyond the sample; bounds the work
_FEW_ROWS = 1000  # on which optimising a query takes longer than running it
_PLAIN = re.compile(r"-?\d{1,20}([.,]\d*)?([eE][-+]?\d\d?)?")


def literal(*texts: str) -> str:
    return ", ".join("'" + text.replace("'", "''").replace("\0", "") + "'" for text in texts)


def connect(folder: str = "") -> duckdb.DuckDBPyConnection:
    config = {"temp_directory": folder, "memory_limit": "256MB" if folder else "1GB"}
    unwanted = dict.fromkeys(("autoload_known_extensions", "python_enable_replacements"), "false")
    macro = f"CREATE MACRO present(x) AS lower(x) NOT IN ({literal(*cells.MISSING)})"
    return duckdb.connect(config={**config, **unwanted, "threads": 1}).execute(macro)


@dataclass
class Sheet:
    database: duckdb.DuckDBPyConnection
    options: ReadOptions
    most_cells: int = sys.maxsize
    most_rows: int = sys.maxsize
    length: int = 0
    names: list[str] = field(default_factory=list)  # empty where a column has none
    units: dict[int, str] = field(default_factory=dict)  # from further rows of the header
    vector: list[int] = field(default_factory=list)  # columns that the file groups into a value
    preamble: str = ""
    separator: str = ""  # none in a format whose cells have types
    second_header: int = 0

    def __post_init__(self) -> None:
        # DuckDB would draw its bar on standard output, among the results.
        self.query("SET enable_progress_bar = false; PRAGMA disable_optimizer")

    def query(self, query: str, *parameters: object, arrays: bool = False) -> Any:
        try:
            result = self.database.execute(query, parameters)
            return result.fetchnumpy() if arrays else result.fetchall()
        except RuntimeError as error:  # which is how DuckDB reports Ctrl-C
            raise (KeyboardInterrupt if str(error) == "Query interrupted" else error) from None

    def insert(self, rows: int, query: str, *parameters: object) -> None:
        """Add at most this many rows, unless they would fill memory."""
        if (self.length + rows) * len(self.names) > self.most_cells:
            cause = "the rows leave out too many of the columns, or unpack to too many cells"
            raise FileError(f"{cause} for a request; use `sohmm send`")
        columns = "".join(f", c{place}" for place in range(len(self.names)))
        # A new table, since one that a pipe has emptied keeps its size.
        into = "INSERT INTO cells" if self.length else "CREATE OR REPLACE TEMP TABLE cells AS"
        [(added,)] = self.query(f"{into} FROM ({query}) _(row{columns})", *parameters)
        self.length += added
        if self.length > self.most_rows:
            raise FileError(f"a batch holds at most {self.most_rows:,} rows; send it in parts")
        if self.length > _FEW_ROWS:
            self.query("PRAGMA enable_optimizer")

    def drop(self, condition: str, *parameters: object) -> None:
        self.length -= self.query(f"DELETE FROM cells WHERE {condition}", *parameters)[0][0]

    def columns(self) -> list["Column"]:
        """Judge each column by an even sample of its cells."""
        size = max(LEAST_SAMPLE, min(_SAMPLE, _SAMPLE_CELLS // max(1, len(self.names))))
        is_drawn = f"(row_number() OVER () - 1) % {1 + self.length // size} = 0"
        _, *drawn = zip(*self.query(f"FROM cells QUALIFY {is_drawn}"), strict=True)
        samples = [[x for x in texts if (x or "").lower() not in cells.MISSING] for texts in drawn]
        sparse = [c for c, sample in enumerate(samples) if 10 * len(sample) < size <= self.length]
        for c in sparse[:_MOST_SPARSE]:
            found = self.query(f"SELECT c{c} FROM cells WHERE present(c{c}) LIMIT {size}")
            samples[c] = [cell for (cell,) in found]
        return [Column(self, place, sample) for place, sample in enumerate(samples)]

    def preview(self) -> dict[str, Any] | None:
        rows = self.query("FROM cells LIMIT 5") if self.length else []
        names = [name[:60] or str(place) for place, name in enumerate(self.names[:20], 1)]
        brief = [[(cell or "")[:60] for cell in row[1:21]] for row in rows]
        return {"columns": names, "rows": brief} if rows else None


class Column:
    """One of a sheet's columns. Its `cell` is SQL, which may draw on other columns too."""

    def __init__(self, sheet: Sheet, place: int, sample: list[str], cell: str = "") -> None:
        self.sheet, self.place, self.sample, self.cell = sheet, place, sample, cell or f"c{place}"
        number = sheet.vector.index(place) if place in sheet.vector else place
        self.title = sheet.names[place] or str(number + 1)
        self.name = cells.folded(sheet.names[place])
        self.kind = cells.commonest(map(cells.kind_of, sample))

    def __str__(self) -> str:
        return self.title

    def is_all(self, pattern: str) -> bool:
        return bool(self.sample) and all(map(re.compile(pattern, re.I).fullmatch, self.sample))

    def steps(self) -> Floats:
        return np.diff([float(x.replace(",", ".")) for x in self.sample if _PLAIN.fullmatch(x)])

    def array(self, expression: str) -> Any:
        return self.sheet.query(f"SELECT {expression} AS x FROM cells", arrays=True)["x"]

    def floats(self, reading: str) -> Floats:
        """Return numbers: NaN where a cell is missing, and infinity where `reading` fails."""
        other = f"(CASE WHEN present({self.cell}) THEN 'inf' ELSE 'NaN' END)::DOUBLE"
        return np.asarray(self.array(f"coalesce({reading}, {other})"))

    def codes(self) -> tuple[list[str], Ints]:
        """Return the distinct texts in order of appearance, and each row's index among them."""
        index: dict[str, int] = {}
        codes = [index.setdefault(x, len(index)) for x in self.array(f"coalesce({self.cell}, '')")]
        return list(index), np.array(codes, np.int64)

    def first(self, where: str | Flags) -> Any:
        """Return the number and the text of the first row that meets a condition, or is flagged."""
        rows = f"WHERE {where}" if isinstance(where, str) else f"OFFSET {where.argmax()}"
        query = f"SELECT row, coalesce({self.cell}, '') FROM cells {rows} LIMIT 1"
        found = self.sheet.query(query) if isinstance(where, str) or where.any() else []
        return found[0] if found else None

    def at(self, row: int, cell: str) -> str:
        name = quoted(self.title) if self.name else self.title
        return f"row {row}, column {name}: {quoted(cell)}"

    def refuse(self, where: str | Flags, cause: str) -> None:
        if found := self.first(where):
            raise FileError(f"{self.at(*found)} {cause}")
