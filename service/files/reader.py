"""The one way in for files, pipes and request bodies.

Bytes become lines, lines a sheet of text, and the sheet a table of observations. Polars is only
ever handed cells, never a path or a user's bytes, so no input can make it open anything.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO

from sohmm.service.files.delimited import delimited_sheet
from sohmm.service.files.layout import HEAD_LINES, NoRowsError, find_layout
from sohmm.service.files.lines import PIECE_SIZE, line_groups
from sohmm.service.files.ndjson import looks_like_json, ndjson_sheet
from sohmm.service.files.options import FileError, Format, ReadOptions
from sohmm.service.files.sheet import Sheet, Spool
from sohmm.service.files.table import Chunk, Table, joined

_SPOOL_IN_MEMORY = 32 * 2**20
_CELLS_PER_BYTE = 2  # no CSV has more than 1, but sparse JSON fields multiply out


def read_body(data: bytes, form: Format, options: ReadOptions, *, max_rows: int) -> Chunk:
    """Read a request body, wholly in memory."""
    sheet = _sheet(_pieces(io.BytesIO(data)), form, options, live=False)
    blocks, rows = [], 0
    for block in sheet.blocks:
        blocks.append(block)
        rows += len(block)
        if rows > max_rows:
            raise FileError(f"a batch holds at most {max_rows:,} rows; send it in parts")
        if rows * len(sheet.names) > max(PIECE_SIZE, _CELLS_PER_BYTE * len(data)):
            raise FileError("the rows leave out too many of the columns")
    return joined(list(Table(sheet, blocks, options).chunks()))


@contextmanager
def open_table(
    pieces: Iterable[bytes], form: Format | None, options: ReadOptions
) -> Iterator[Table]:
    """Read input that has an end. A long one is kept in a temporary file meanwhile."""
    sheet = _sheet(pieces, form, options, live=False)
    with SpooledTemporaryFile(_SPOOL_IN_MEMORY) as store:
        spool = Spool(store)
        for block in sheet.blocks:
            spool.append(block)
        yield Table(sheet, spool, options)


def follow_table(pieces: Iterable[bytes], options: ReadOptions) -> Table:
    """Read input that may never end, judging its layout by the first rows to arrive."""
    sheet = _sheet(pieces, None, options, live=True)
    first = next(sheet.blocks, None)
    return Table(sheet, [] if first is None else [first], options, live=True)


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, PIECE_SIZE), b"")


def _sheet(
    pieces: Iterable[bytes], form: Format | None, options: ReadOptions, *, live: bool
) -> Sheet:
    groups = line_groups(pieces, options)
    head: list[str] = []
    for group in chain(groups, [None]):
        head += group or []
        if group is not None and not live and len(head) < HEAD_LINES:
            continue
        if form == "ndjson" or looks_like_json(head):
            return ndjson_sheet(chain([head], groups))
        try:
            layout = find_layout(head[:HEAD_LINES], options, live=live and group is not None)
        except NoRowsError:
            if len(head) >= HEAD_LINES:
                raise FileError(f"no table begins in the first {HEAD_LINES} lines") from None
        else:
            return delimited_sheet(head, groups, layout)
    raise NoRowsError
