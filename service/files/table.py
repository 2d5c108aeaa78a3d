"""A sheet understood: its chosen columns as checked observations, oldest first."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sohmm.filters.arrays import Floats
from sohmm.filters.limits import MAX_TEXT_LENGTH
from sohmm.filters.results import Values
from sohmm.service.files import cells
from sohmm.service.files.columns import Columns
from sohmm.service.files.layout import NoRowsError
from sohmm.service.files.numbers import Numbers, is_missing
from sohmm.service.files.options import FileError, ReadOptions, listed
from sohmm.service.files.sheet import ROW, Block, Sheet, text_of
from sohmm.service.files.times import Times

_SUMMARY_WORD = r"(?i)^(grand )?(totals?|sum|summe|gesamt|average|mean):?$"
_MOST_SUMMARY_ROWS = 3


@dataclass(frozen=True)
class Chunk:
    """Consecutive observations."""

    values: Values
    times: Floats | None
    columns: list[str] | None
    """Names of a vector's coordinates; None for a scalar or without a header."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, part: slice) -> "Chunk":
        times = None if self.times is None else self.times[part]
        return Chunk(self.values[part], times, self.columns)


def joined(chunks: Sequence[Chunk]) -> Chunk:
    first = chunks[0]
    times = [chunk.times for chunk in chunks if chunk.times is not None]
    values: Values
    if isinstance(first.values, list):
        values = [symbol for chunk in chunks for symbol in chunk.values]
    else:
        values = np.concatenate([np.asarray(chunk.values) for chunk in chunks])
    return Chunk(values, np.concatenate(times) if times else None, first.columns)


class Table:
    """Making one checks every row, so that a fault stops the work before any of it is done.

    A live table has only its first rows, and checks the others as they come.
    """

    def __init__(
        self, sheet: Sheet, blocks: Sequence[Block], options: ReadOptions, *, live: bool = False
    ) -> None:
        if not len(blocks):
            raise NoRowsError
        self.live = live
        self._sheet, self._blocks, self._options = sheet, blocks, options
        self._choice = choice = Columns(sheet, blocks, options).choose()
        self._numbers = Numbers(sheet, options)
        self._times = None
        if choice.time is not None:
            self._times = Times(sheet, choice.time, choice, self._numbers, options)
        elif options.forward_time:
            raise FileError("continuous dynamics need a time column, and none was found")
        self._end = None if live else self._summary_start(blocks[-1])
        self._observe(self._data())
        self.length, self.newest_first = self._check()
        if live and self.newest_first and self.length > 2:
            raise FileError("the rows run newest first, which a pipe cannot undo; name the file")
        self.newest_first &= not live
        if options.forward_time:
            self._check_forward()

    @property
    def names(self) -> list[str]:
        return [self._sheet.names[column] for column in self._choice.values]

    @property
    def columns(self) -> list[str] | None:
        values = self._choice.values
        return self.names if len(values) > 1 and not self._sheet.unnamed >= set(values) else None

    @property
    def time_name(self) -> str | None:
        return None if self._choice.time is None else self._sheet.names[self._choice.time]

    @property
    def is_calendar(self) -> bool:
        return self._times is not None and self._times.is_calendar

    @property
    def is_categorical(self) -> bool:
        return self._choice.categorical

    def each_column(self) -> Iterator["Table"]:
        for column in self._choice.values:
            table = copy(self)
            table._choice = replace(self._choice, values=[column])
            yield table

    def chunks(self, start: int = 0) -> Iterator[Chunk]:
        """Yield the observations from index `start`. A live table goes on until its pipe closes."""
        step = -1 if self.newest_first else 1
        for block in self._data(step):
            if start < len(block):
                yield self._convert(block)[::step][start:]
            start = max(0, start - len(block))
        known = len(self._sheet.names)
        for block in self._sheet.blocks if self.live else ():
            self._observe(iter([block]))
            chunk = self._convert(block)
            self._refuse_new_fields(block, known)
            yield chunk

    def _data(self, step: int = 1) -> Iterator[Block]:
        for index in range(len(self._blocks))[::step]:
            block = self._blocks[index]
            block = block if self._end is None else block.filter(pl.col(ROW) < self._end)
            if len(block):
                yield block

    def _summary_start(self, last: Block) -> int | None:
        """Return the first of the rows of totals that end a table, if it has any."""
        tail = last.tail(_MOST_SUMMARY_ROWS + 1)
        others = [c for c in range(len(self._sheet.names)) if c not in self._choice.values]
        if self._sheet.separator is None or not others:
            return None
        marked = pl.any_horizontal(pl.col(map(str, others)).str.contains(_SUMMARY_WORD))
        is_summary = tail.select(marked).to_series()
        if self._choice.time is not None:  # "mean" beside a proper time is only a note
            times = text_of(tail, self._choice.time)
            is_summary &= pl.Series([cells.kind_of(time) not in cells.TYPED for time in times])
        count = int(is_summary.reverse().cast(pl.Int8).cum_prod().sum())
        return tail[ROW][-count] if 0 < count <= _MOST_SUMMARY_ROWS else None

    def _observe(self, blocks: Iterator[Block]) -> None:
        for block in blocks:
            if self._times:
                self._times.observe(block)
            for column in () if self._choice.categorical else self._choice.values:
                self._numbers.observe(block, column)
        self._numbers.settle()
        if self._times:
            self._times.settle()

    def _check(self) -> tuple[int, bool]:
        """Convert every row. Return their number, and whether most steps in time go back."""
        length = untimed = 0
        balance, previous = 0.0, np.empty(0)
        for block in self._data():
            chunk = self._convert(block)
            length += len(chunk)
            if chunk.times is not None:
                times = np.concatenate([previous, chunk.times[~np.isnan(chunk.times)]])
                untimed += int(np.isnan(chunk.times).sum())
                balance, previous = balance + np.sign(np.diff(times)).sum(), times[-1:]
        if not length:
            raise NoRowsError
        is_delimited = self._sheet.separator is not None and not self.live
        if untimed == 1 and is_delimited and chunk.times is not None and np.isnan(chunk.times[-1]):
            raise FileError(
                f"row {block[ROW][-1]}, the last, is the only one with no time; "
                "if it holds totals, remove it"
            )
        return length, bool(balance < 0)

    def _check_forward(self) -> None:
        assert self._times is not None and self._choice.time is not None
        latest = -np.inf
        for block in self._data(-1 if self.newest_first else 1):
            block = block.reverse() if self.newest_first else block
            times = self._times.convert(block)
            faults = pl.Series(~(np.diff(times, prepend=latest) >= 0))
            cause = "is missing or goes back in time, which continuous dynamics cannot take"
            self._sheet.refuse(block, faults, self._choice.time, cause)
            latest = times[-1]

    def _convert(self, block: Block) -> Chunk:
        times = self._times.convert(block) if self._times else None
        if self._choice.categorical:
            return Chunk(self._symbols(block, self._choice.values[0]), times, None)
        columns = [self._measured(block, column) for column in self._choice.values]
        values = np.column_stack(columns) if len(columns) > 1 else columns[0]
        return Chunk(values, times, self.columns)

    def _measured(self, block: Block, column: int) -> Floats:
        numbers = self._numbers.convert(block, column)
        if self._options.family == "counts":
            faults = (numbers < 0) | (numbers != numbers.floor())
            self._sheet.refuse(block, faults, column, "is not a count: a whole number from 0")
        return numbers.to_numpy(writable=True)

    def _symbols(self, block: Block, column: int) -> Values:
        text = text_of(block, column)
        cause = f"is longer than {MAX_TEXT_LENGTH} characters"
        self._sheet.refuse(block, text.str.len_chars() > MAX_TEXT_LENGTH, column, cause)
        if self._sheet.separator is not None:  # JSON has null for that
            text = text.str.normalize("NFC").set(text.is_in(cells.MISSING_SYMBOLS), None)
        return text.to_list()

    def _refuse_new_fields(self, block: Block, known: int) -> None:
        """A misspelt field must not pass for a missing value."""
        if len(self._sheet.names) == known:
            return
        absent = pl.DataFrame([is_missing(text_of(block, c)) for c in self._choice.values])
        lacking = absent.select(pl.all_horizontal(pl.all())).to_series()
        for column in range(known, len(self._sheet.names)):
            faults = lacking & text_of(block, column).is_not_null()
            self._sheet.refuse(block, faults, column, f"is not under {listed(self.names)}")
