"""A table of text, before any cell is understood. Both formats are read into one."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

import polars as pl

from sohmm.service.files.options import FileError, quoted

Block = pl.DataFrame
"""Some rows: their numbers in the file under ROW, and text columns named by position."""
ROW = "row"
BLOCK_CELLS = 1_000_000  # bounds a block whose rows are mostly empty, and so short in the file


@dataclass
class Sheet:
    names: list[str]
    """As in the file; a column without one is known by its position, from 1."""
    blocks: Iterator[Block]
    separator: str | None
    """None for NDJSON."""
    unnamed: set[int] = field(default_factory=set)
    vector: list[int] = field(default_factory=list)
    """Columns that the file itself groups into one value."""

    def place(self, block: Block, offset: int, column: int) -> str:
        name = column + 1 if column in self.unnamed else quoted(self.names[column])
        return f"row {block[ROW][offset]}, column {name}"

    def refuse(self, block: Block, faults: pl.Series, column: int, cause: str) -> None:
        """Raise for the first of the faulty cells, if there is one."""
        if faults.any():
            offset = int(faults.arg_true()[0])
            cell = quoted(text_of(block, column)[offset])
            raise FileError(f"{self.place(block, offset, column)}: {cell} {cause}")


def make_block(rows: Sequence[int], columns: Sequence[Sequence[str | None]]) -> Block:
    cells = [pl.Series(str(place), column, pl.String) for place, column in enumerate(columns)]
    numbers = (
        pl.int_range(rows.start, rows.stop, eager=True)
        if isinstance(rows, range)
        else pl.Series(rows, dtype=pl.Int64)
    )
    return pl.DataFrame([numbers.alias(ROW), *cells])


def text_of(block: Block, column: int) -> pl.Series:
    """An NDJSON field that first appears in a later block is missing from this one."""
    text = block.get_column(str(column), default=None)
    return pl.repeat(None, len(block), dtype=pl.String, eager=True) if text is None else text


class Spool(Sequence[Block]):
    """Blocks kept in a file, so that any length can be checked whole and read in either order."""

    def __init__(self, store: IO[bytes]) -> None:
        self._store = store
        self._ends = [0]

    def append(self, block: Block) -> None:
        self._store.seek(self._ends[-1])
        self._store.write(block.write_ipc(None, compression="lz4").getbuffer())
        self._ends.append(self._store.tell())

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> Block:  # type: ignore[override]
        index = range(len(self))[index]
        self._store.seek(self._ends[index])
        return pl.read_ipc(io.BytesIO(self._store.read(self._ends[index + 1] - self._ends[index])))
