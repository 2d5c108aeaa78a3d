"""Choose the column that holds the time and those that hold the values."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from sohmm.filters.limits import MAX_COLUMNS, MAX_SYMBOLS
from sohmm.service.files import cells
from sohmm.service.files.cells import TYPED, Kind
from sohmm.service.files.options import ColumnChoiceError, FileError, ReadOptions, listed, quoted
from sohmm.service.files.sheet import Block, Sheet, text_of

_SAMPLE = 200
_MOST_FOLLOWED = 128  # columns that are read on past the first block; bounds the work
_LONG_COUNT = 20
_COUNTER_NAME = re.compile(r"t|i|n|index|idx|id|row|#|no\.?|step|sample|unnamed: 0")
_EPOCH = re.compile(r"[12]\d{9}(\d{3}){0,3}([.,]\d+)?")  # the years 2001 to 2065, in any unit


@dataclass(frozen=True)
class Choice:
    time: int | None
    clock: int | None
    """The time of day, where it has a column apart from the date."""
    dated: bool
    """The time is written as a date or a time of day, not as a number."""
    values: list[int]
    categorical: bool


class Columns:
    """A sheet's columns, judged by a sample of their cells."""

    def __init__(self, sheet: Sheet, blocks: Sequence[Block], options: ReadOptions) -> None:
        self._sheet = sheet
        self._options = options
        self._names = [cells.folded(name) for name in sheet.names]
        self._samples: list[list[str]] = [[] for _ in sheet.names]
        self._is_headerless = len(sheet.unnamed) == len(sheet.names)
        self._kinds = self._survey(blocks)

    def choose(self) -> Choice:
        options = self._options
        wanted = [self._find(name) for name in options.column] or self._stream_columns()
        time, clock = self._time(taken=wanted)
        left_out = {time, clock, *map(self._find, options.exclude)}
        if wanted:
            values = [column for column in dict.fromkeys(wanted) if column not in left_out]
        else:
            values = self._values([c for c in range(len(self._names)) if c not in left_out])
        values = self._in_stream_order(values)
        if not values:
            raise FileError(f"there is no column of values among {listed(self._sheet.names)}")
        if len(set(self._named(values))) < len(values):
            for name in self._named(values):
                self._find(name)  # refuses the name that repeats
        dated = time is not None and self._kinds[time] in ("date", "clock", "text")
        categorical = self._is_categorical(values)
        if len(values) > (1 if categorical else MAX_COLUMNS) and not options.each_column:
            most = "one column of categories" if categorical else f"{MAX_COLUMNS} columns"
            raise FileError(f"a stream takes at most {most}, not {len(values)}")
        return Choice(time, clock, dated, values, categorical)

    def _survey(self, blocks: Sequence[Block]) -> list[Kind]:
        """A column that begins empty or as text may turn to numbers, so those are read on."""
        seen: list[list[Kind]] = [[] for _ in self._names]
        unsettled = list(range(len(seen)))
        for block in blocks:
            for column in unsettled:
                text = text_of(block, column).drop_nulls()
                text = text.filter(~text.str.to_lowercase().is_in(cells.MISSING_NUMBERS))
                size = _SAMPLE if not self._samples[column] else _SAMPLE // 10
                sample = text.gather_every(1 + len(text) // size).to_list()
                self._samples[column] += sample if len(self._samples[column]) < 10 * _SAMPLE else []
                seen[column] += map(cells.kind_of, sample)
            unsettled = [c for c in unsettled if cells.column_kind(seen[c]) not in TYPED]
            del unsettled[_MOST_FOLLOWED:]
            if not unsettled:
                break
        return list(map(cells.column_kind, seen))

    def _find(self, name: str) -> int:
        names = self._sheet.names
        found = [c for c, known in enumerate(names) if known == name] or [
            c for c, known in enumerate(self._names) if known == cells.folded(name)
        ]
        if len(found) > 1:
            places = " and ".join(str(column + 1) for column in found[:2])
            raise FileError(f"columns {places} are both named {quoted(name)}; choose by number")
        if found:
            return found[0]
        if re.fullmatch(r"[1-9][0-9]{0,3}", name) and int(name) <= len(names):
            return int(name) - 1
        raise FileError(f"there is no column {quoted(name)}; the columns are {listed(names)}")

    def _stream_columns(self) -> list[int]:
        names = self._options.stream_columns or ()
        if len(names) < 2 or self._is_headerless:
            return []
        return [] if self._options.all_columns else [self._find(name) for name in names]

    def _in_stream_order(self, values: list[int]) -> list[int]:
        """Coordinates travel by position, so they must come in the order of the stream's names."""
        names = self._options.stream_columns or ()
        if len(names) < 2 or self._sheet.unnamed >= set(values):
            return values
        if len(values) != len(names) or set(values) != set(map(self._find, names)):
            chosen = listed(self._named(values))
            raise FileError(f"the stream's columns are {listed(names)}, not {chosen}")
        return [self._find(name) for name in names]

    def _time(self, taken: list[int]) -> tuple[int | None, int | None]:
        free = [
            c for c in range(len(self._names)) if c not in taken and c not in self._sheet.vector
        ]
        clocks = [column for column in free if self._kinds[column] == "clock"]
        given = self._options.time_column
        if given is not None and cells.folded(given) == "none" and "none" not in self._names:
            return None, None
        time = self._likeliest_time(free) if given is None else self._find(given)
        if time is None or self._kinds[time] != "date" or ":" in "".join(self._samples[time]):
            return time, None
        return time, next((clock for clock in clocks if clock > time), next(iter(clocks), None))

    def _likeliest_time(self, free: list[int]) -> int | None:
        if len(self._names) == 1:
            return None
        named = [c for c in free if cells.is_time_name(self._names[c]) and self._samples[c]]
        dates = [column for column in free if self._kinds[column] == "date"]
        numbers = [column for column in free if self._kinds[column] == "number"]
        if not self._options.column:  # in "runner,time" the time is what was measured
            named = [c for c in named if self._is_epoch(c) or self._runs_on(c, share=0.7)]
        for candidates in (
            [column for column in dates if column in named],
            dates,
            [column for column in named if self._names[column] != "year"],
            [column for column in free if self._kinds[column] == "clock"],
            named,
            [c for c in numbers[:1] if c < 1 and self._is_epoch(c) and self._runs_on(c)],
            [column for column in numbers if self._names[column] == "t" and self._runs_on(column)],
        ):
            if len(candidates) > 1:
                raise FileError(
                    f"several columns could hold the time: {listed(self._named(candidates))}; "
                    f"choose with {self._options.spell('time_column', 'NAME')}"
                )
            if candidates:
                return candidates[0]
        return None

    def _is_epoch(self, column: int) -> bool:
        return all(map(_EPOCH.fullmatch, self._samples[column]))

    def _runs_on(self, column: int, *, share: float = 0.9) -> bool:
        """Whether most steps go the same way, as a clock's do and a measurement's do not."""
        sample = [cell.replace(",", ".") for cell in self._samples[column]]
        numbers = pl.Series(sample, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        steps = Counter(b > a for a, b in pairwise(numbers) if a != b)
        return max(steps[True], steps[False]) >= int(share * steps.total())

    def _is_counter(self, column: int) -> bool:
        """A row number, or a time that another column gives better."""
        sample, name = self._samples[column], self._names[column]
        if cells.is_time_name(name):
            return self._runs_on(column)
        if self._is_headerless:  # where only a long run is evidence
            may_be = column == 0 and len(sample) >= _LONG_COUNT and not self._options.all_columns
        elif column in self._sheet.unnamed:
            may_be = column == 0
        else:
            may_be = _COUNTER_NAME.fullmatch(name) is not None
        if not (may_be and all(cell.isdecimal() and len(cell) < 19 for cell in sample)):
            return False
        steps = {int(b) - int(a) for a, b in pairwise(sample)}
        return len(steps) <= 1 and 0 not in steps

    def _values(self, free: list[int]) -> list[int]:
        options = self._options
        if self._sheet.vector:
            return [column for column in self._sheet.vector if column in free]

        def of_kind(*kinds: Kind) -> list[int]:
            found = [column for column in free if self._kinds[column] in kinds]
            return [c for c in found if self._samples[c] or c not in self._sheet.unnamed]

        numbers, texts, empty = of_kind("number"), of_kind("text"), of_kind("missing")
        if options.family == "categorical":
            candidates = texts or [c for c in numbers if not self._is_counter(c)] or empty
        elif measured := [column for column in numbers if not self._is_counter(column)]:
            candidates = measured
        else:
            candidates = sorted(texts + empty) if options.family is None else empty
        candidates = candidates or numbers or texts or [c for c in free if not self._samples[c]][:1]
        fits_stream = self._is_headerless and options.stream_columns
        if len(candidates) > 1 and not (options.all_columns or options.exclude or fits_stream):
            names = self._named(candidates)
            several = f", or take them all with {options.spell('all_columns')}" * bool(numbers)
            raise ColumnChoiceError(
                f"several columns could hold the values: {listed(names)}; "
                f"choose with {options.spell('column', 'NAME')}{several}",
                names,
            )
        return candidates

    def _is_categorical(self, values: list[int]) -> bool:
        if self._options.family is not None:
            return self._options.family == "categorical"
        if any(self._kinds[column] != "text" for column in values):
            return False
        sample = self._samples[values[0]]
        if len(set(sample)) > max(MAX_SYMBOLS, len(sample) // 2):
            raise FileError(
                f"column {listed(self._named(values))} holds neither numbers nor a few categories, "
                f"but text such as {quoted(sample[0])}"
            )
        return True

    def _named(self, columns: list[int]) -> list[str]:
        return [self._sheet.names[column] for column in columns]
