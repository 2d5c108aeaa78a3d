"""A sheet understood: its chosen columns as checked observations, a series at a time."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.limits import MAX_TEXT_LENGTH
from sohmm.service.files import cells, keys, numbers
from sohmm.service.files.chunk import Chunk
from sohmm.service.files.columns import Columns
from sohmm.service.files.keys import Key
from sohmm.service.files.options import FileError, listed
from sohmm.service.files.sheet import Column, Sheet, literal

_HALF_DAY = 43_200


class Table:
    """Making one checks every row, so that a fault stops the work before any of it is done.

    `parts` has each series with its key, oldest row first. A live table has only its first rows:
    `more` refills the sheet, which is checked each time, and a series comes in pieces.
    """

    def __init__(self, sheet: Sheet, more: Iterator[None] | None = None) -> None:
        if not sheet.length:
            raise FileError("there are no rows of data")
        self._sheet, self.live, columns = sheet, more is not None, Columns(sheet)
        if keys.keep_one_series(sheet, columns.by, self.live) and sheet.length:
            columns = Columns(sheet)  # since series may be of different kinds
        self._by, self._clock, self._numeric = columns.by, columns.clock, columns.numeric()
        if not self._clock and sheet.options.forward_time:
            raise FileError("continuous dynamics need a time column, and none was found")
        times, possible = None, columns.possible_keys()
        with suppress(FileError):  # which comes again once the columns have been asked about
            times = self._times()
        if found := possible and keys.find_keys(possible, times):  # which would pass for values
            raise keys.long_table(found, possible)
        self._values, self.is_categorical = columns.values()
        times = self._times() if times is None else times
        self.names, self.keys = list(map(str, self._values)), list(map(str, self._by))
        self.is_named = any(column.name for column in self._values)
        self.columns = self.names if self.is_named and self.names[1:] else None
        self.time_name = self._clock.column.title if self._clock else None
        self.is_calendar = bool(self._clock and self._clock.is_calendar)
        self.newest_first = False
        self.units: dict[str, str] = {}
        self.parts: Iterable[tuple[Key, Chunk]] = self._parts(times)
        if more:
            watched = [c for c in possible if keys.KEY_NAME.fullmatch(c.name)]
            self.parts = chain(self.parts, self._follow(more, watched))

    def _follow(self, more: Iterator[None], spare: list[Column]) -> Iterator[tuple[Key, Chunk]]:
        sheet, known = self._sheet, len(self._sheet.names)
        watched = {c: f"{c.cell} <> {literal(c.sample[0])}" for c in spare if c not in self._values}
        sheet.length = 0
        for _ in more:
            if changed := [column for column in watched if column.first(watched[column])]:
                raise keys.long_table(changed, [])
            # A misspelt field must not pass for a missing value.
            lacking = " AND ".join(f"{column.cell} IS NULL" for column in self._values)
            for column in (Column(sheet, place, []) for place in range(known, len(sheet.names))):
                cause = f"is not under {listed(self.names)}"
                column.refuse(f"{lacking} AND present({column.cell})", cause)
            keys.keep_one_series(sheet, self._by, live=True)
            yield from self._parts(self._times())
            sheet.length = 0

    def _times(self) -> Floats | None:
        if self._numeric and not self._sheet.options.decimal:
            numbers.settle_mark(self._sheet, self._numeric)
        if not self._clock or not self._sheet.length:
            return None
        is_untimed = np.isnan(times := self._clock.seconds())
        if is_untimed[-1] and is_untimed.sum() == 1 and self._sheet.separator and not self.live:
            row, _ = self._clock.column.first(is_untimed)
            cause = f"row {row}, the last, is the only one with no time"
            raise FileError(f"{cause}; give it one, or 'Total' if it is no observation")
        return times

    def _parts(self, times: Floats | None) -> list[tuple[Key, Chunk]]:
        if not self._sheet.length:
            return []
        read, kind = (self._symbols, object) if self.is_categorical else (self._numbers, float)
        lines: Iterator[Any] = map(read, self._values)
        line: Any = np.dtype((kind, (self._sheet.length,)))
        values = np.fromiter(lines, line, len(self.names)).T if self.names[1:] else next(lines)
        whole = Chunk(values, times, self.columns)
        series = keys.series_of(self._by) if self._by else {(): slice(None)}
        return [(key, self._oldest_first(key, whole[rows], rows)) for key, rows in series.items()]

    def _oldest_first(self, key: Key, chunk: Chunk, rows: Ints | slice) -> Chunk:
        if chunk.times is None or not self._clock:
            return chunk
        steps = np.diff(chunk.times[~np.isnan(chunk.times)])
        steps = steps[np.abs(steps) < _HALF_DAY] if self._clock.is_daily else steps
        up, down = (steps > 0).sum(), (steps < 0).sum()
        if (row := self._sheet.second_header) and up and down:
            cause = f"row {row} begins another table, and the times start over"
            raise FileError(f"{cause}; save each table as a file of its own")
        if self.live and down > up + 1:
            raise FileError("the rows run newest first, which a pipe cannot undo; name the file")
        way = -1 if down > up and not self.live else 1
        self.newest_first |= way < 0
        times = chunk.times[::way]
        if self._clock.is_dated and (is_timed := ~np.isnan(times)).any():
            times[is_timed] = self._clock.run_on(key, times[is_timed])
        if self._sheet.options.forward_time:
            is_fault = np.zeros(self._sheet.length, bool)
            is_fault[rows] = ~(np.diff(times, prepend=-np.inf) >= 0)[::way]
            cause = "is missing or goes back in time, which continuous dynamics cannot take"
            self._clock.column.refuse(is_fault, cause)
        return chunk[::way]

    def _numbers(self, column: Column) -> Floats:
        found = numbers.read(column, self.units)
        if self._sheet.options.family == "counts":
            is_fault = (found < 0) | (np.floor(found) < found)
            column.refuse(is_fault, "is not a count: a whole number from 0")
        return found

    def _symbols(self, column: Column) -> Any:
        cell, cause = column.cell, f"is longer than {MAX_TEXT_LENGTH} characters"
        column.refuse(f"length({cell}) > {MAX_TEXT_LENGTH}", cause)
        if self._sheet.separator:  # other formats have null for a missing value
            cell = f"if({cell} IN ({literal(*cells.MISSING_SYMBOLS)}), NULL, nfc_normalize({cell}))"
        return column.array(cell).tolist()
