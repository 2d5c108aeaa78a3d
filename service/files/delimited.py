"""Split delimited lines into a sheet."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter

import polars as pl

from sohmm.service.files.layout import Layout, split_rows
from sohmm.service.files.options import FileError, quoted
from sohmm.service.files.sheet import BLOCK_CELLS, ROW, Block, Sheet, make_block


def delimited_sheet(head: list[str], groups: Iterator[list[str]], layout: Layout) -> Sheet:
    header = layout.header or [""] * layout.width
    return Sheet(
        names=[name or str(place) for place, name in enumerate(header, 1)],
        blocks=_blocks(chain([head[layout.skipped_lines :]], groups), layout),
        separator=layout.separator,
        unnamed={place for place, name in enumerate(header) if not name},
    )


def _blocks(groups: Iterator[list[str]], layout: Layout) -> Iterator[Block]:
    arrived = 0

    def counted() -> Iterator[list[str]]:
        nonlocal arrived
        for group in groups:
            arrived += len(group)
            # In a single column, an empty cell in quotes is a missing value and not an empty row.
            if layout.width == 1 and '""' in "".join(group):
                group = ["NA\n" if line.strip() == '""' else line for line in group]
            if group and group[-1].strip() == "```":  # copied from a page, with its closing fence
                group[-1] = "\n"
            yield group

    reader = split_rows(chain.from_iterable(counted()), layout.separator, strict=True)
    first = layout.first_row
    while True:
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, 1))  # waits for the next group
            rows.extend(islice(reader, min(arrived - reader.line_num, BLOCK_CELLS // layout.width)))
        except csv.Error as error:
            raise FileError(
                f"row {first + len(rows)} has a quotation mark that is not closed, or a cell "
                f"that is too long ({error})"
            ) from None
        if not rows:
            return
        block = _block(rows, first, layout)
        first += len(rows)
        if len(block):
            yield block


def _block(rows: list[list[str]], first: int, layout: Layout) -> Block:
    numbers: range | list[int] = range(first, first + len(rows))
    if set(map(len, rows)) != {layout.width}:
        numbers = [number for number, row in enumerate(rows, first) if "".join(row).strip()]
        rows = [_fitted(rows[number - first], number, layout) for number in numbers]
    block = make_block(numbers, [list(map(itemgetter(c), rows)) for c in range(layout.width)])
    block = block.with_columns(pl.exclude(ROW).str.strip_chars())
    return block.filter(pl.any_horizontal(pl.exclude(ROW) != ""))


def _fitted(row: list[str], number: int, layout: Layout) -> list[str]:
    if len(row) < layout.needed or "".join(row[layout.width :]).strip():
        hint = "; put numbers with commas in quotes" * (layout.separator == ",")
        raise FileError(
            f"row {number} has {len(row)} cell{'s' * (len(row) > 1)} where the table has "
            f"{layout.width}: {quoted(layout.separator.join(row))}"
            f"{hint * (len(row) > layout.width)}"
        )
    return row + [""] * (layout.width - len(row))
