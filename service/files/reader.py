"""The one way in for files, pipes and request bodies.

Bytes are unpacked and become lines, lines a sheet of text, and the sheet a table of observations.
DuckDB is never handed a path, so no input can make it open anything.
"""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import chain
from tempfile import TemporaryDirectory
from typing import IO

import duckdb

from sohmm.service.files import containers, delimited, keys, ndjson
from sohmm.service.files.chunk import Chunk
from sohmm.service.files.layout import find_table
from sohmm.service.files.options import MAX_FILE_COLUMNS, FileError, ReadOptions
from sohmm.service.files.sheet import Sheet, connect
from sohmm.service.files.table import Table

MAX_UNPACKED_BODY = 64 * 2**20
_CELL_BYTES = 4  # what a cell counts for when unpacked, however little it takes in the file
_HEAD_LINES, _HEAD_LENGTH = 5300, 2**22  # comments and all
_shared = cache(connect)  # which takes longer than reading a small body; cursors share no tables


def read_body(data: bytes, options: ReadOptions, *, max_rows: int) -> Chunk:
    """Read a request body, wholly in memory. It must hold one series."""
    most_cells = MAX_UNPACKED_BODY // _CELL_BYTES
    if not data.startswith(containers.BINARY):
        most_cells = min(most_cells, max(containers.PIECE_SIZE, 2 * len(data)))
    sheet = Sheet(_shared().cursor(), options, most_cells, max_rows)
    with _reading(sheet, io.BytesIO(data), MAX_UNPACKED_BODY) as table:
        if len(parts := dict(table.parts)) > 1:
            raise keys.which_series([",".join(key) for key in parts], options)
        return parts.popitem()[1]


def read_table(file: IO[bytes], options: ReadOptions, *, most_bytes: int = sys.maxsize) -> Table:
    """Read a whole, seekable file. Text that outgrows memory goes to disk meanwhile."""
    with ExitStack() as stack:
        folder = ""
        with suppress(OSError):  # as in a read-only container
            folder = stack.enter_context(TemporaryDirectory(prefix="sohmm-"))
        sheet = Sheet(connect(folder), options, most_bytes // _CELL_BYTES)
        return stack.enter_context(_reading(sheet, file, most_bytes))


def follow_table(pieces: Iterable[bytes], options: ReadOptions) -> Table:
    """Read text that may never end, judging its layout by the first rows to arrive."""
    sheet = Sheet(connect(), options)
    more = (None for _ in _text(sheet, iter(pieces), live=True) if sheet.length)
    next(more, None)
    return Table(sheet, more)


@contextmanager
def _reading(sheet: Sheet, file: IO[bytes], most_bytes: int) -> Iterator[Table]:
    with sheet.database:
        try:
            pieces = containers.unpacked(file, sheet.options, most_bytes)
            if (first := next(pieces, b"")).startswith(containers.PARQUET):
                _parquet(sheet, b"".join([first, *pieces]))
            else:
                list(_text(sheet, chain([first], pieces), live=False))
            yield Table(sheet)
        except FileError as error:
            error.preview = sheet.preview()
            raise
        except duckdb.OutOfMemoryException:
            raise FileError("the table is too large to read at once; split it") from None


def _parquet(sheet: Sheet, content: bytes) -> None:
    try:
        sheet.query("SET TimeZone = 'UTC'; PRAGMA enable_optimizer")
        table = sheet.database.read_parquet(io.BytesIO(content))
        if len(table.columns) > MAX_FILE_COLUMNS:
            raise FileError(f"the table has more than {MAX_FILE_COLUMNS:,} columns")
        sheet.names = ["index" if name == "__index_level_0__" else name for name in table.columns]
        rows = min(length := len(table), sheet.most_rows + 1)
        sheet.database.register("parquet", table if rows == length else table.limit(rows))
        sheet.insert(rows, "SELECT row_number() OVER (), COLUMNS(*)::TEXT FROM parquet")
    except duckdb.Error as error:
        raise FileError(f"the Parquet file cannot be read: {str(error).splitlines()[0]}") from None


def _text(sheet: Sheet, pieces: Iterator[bytes], live: bool) -> Iterator[None]:
    """Return steps that fill the sheet, a block of lines at a time."""
    blocks, head = containers.blocks(pieces, sheet.options), ""
    for block in chain(blocks, [""]):
        head += block
        if head.strip() and (sheet.options.form == "ndjson" or ndjson.OPENING.match(head)):
            return ndjson.fill(sheet, chain([head], blocks))
        *lines, _ = whole = head.split("\n", _HEAD_LINES)
        is_full = len(lines) == _HEAD_LINES or len(head) > _HEAD_LENGTH
        is_due = live or is_full or not block
        if found := is_due and find_table(sheet, lines, live and bool(block)):
            first, typed = found
            body = chain(["\n".join(whole[first.line :])], blocks)
            return delimited.fill(sheet, body, first.number, typed, live)
        if is_full:
            raise FileError(f"no table begins in the first {len(lines):,} lines")
    return iter(())
