"""A time column as Unix seconds, whether it holds dates, epoch counts or elapsed time."""

import math
from typing import Literal

import numpy as np
import polars as pl

from sohmm.filters.arrays import Floats
from sohmm.filters.limits import MAX_SECONDS
from sohmm.service.files import cells, dates
from sohmm.service.files.columns import Choice
from sohmm.service.files.numbers import Numbers, is_missing
from sohmm.service.files.options import FileError, ReadOptions, TimeUnit
from sohmm.service.files.sheet import ROW, Block, Sheet, text_of

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_EARLIEST_EPOCH = 1e8  # 1973; smaller numbers are taken for elapsed time
_SPREADSHEET_EPOCH = 25_569  # 1 January 1970, as spreadsheets count days
_SPREADSHEET_DAYS = (36_526, 54_789)  # the years 2000 to 2049
_LAST_SPREADSHEET_DAY = 100_000  # in 2173
_DIGITS_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?$"


class Times:
    """Call `observe` on every block, then `settle`, and only then `convert`."""

    def __init__(
        self, sheet: Sheet, column: int, choice: Choice, numbers: Numbers, options: ReadOptions
    ) -> None:
        self._sheet = sheet
        self._column = column
        self._clock = choice.clock
        self._numbers = numbers
        self._options = options
        self._dates = dates.Dates(options)
        self._unit: TimeUnit | Literal["date", "year"] | None = (
            "date" if choice.dated else options.time_unit or cells.unit_in_name(sheet.names[column])
        )
        self._all_digit_dates = True
        self._low, self._high = math.inf, -math.inf
        self._typical: float | None = None

    @property
    def is_calendar(self) -> bool:
        """False for a count that does not start in 1970, such as seconds into a recording."""
        if self._unit in _PER_SECOND:
            return (self._typical or 0) / _PER_SECOND[self._unit] >= _EARLIEST_EPOCH
        return True

    def observe(self, block: Block) -> None:
        if self._unit == "date":
            self._dates.observe(self._text(block), block[ROW])
            return
        self._numbers.observe(block, self._column)
        text = text_of(block, self._column)
        whole = text.str.replace(r"(\d),", "${1}.").cast(pl.Float64, strict=False)
        text, whole = (part.filter(whole.is_finite()) for part in (text, whole))
        if len(whole):
            numbers = whole.to_numpy()
            self._all_digit_dates = self._all_digit_dates and text.str.contains(_DIGITS_DATE).all()
            self._low, self._high = min(self._low, numbers.min()), max(self._high, numbers.max())
            self._typical = self._typical or float(np.median(np.abs(numbers)))

    def settle(self) -> None:
        if self._unit == "date":
            self._dates.settle()
        elif self._unit is None and self._typical is not None:
            self._unit = self._likeliest_unit(self._typical)

    def _likeliest_unit(self, typical: float) -> TimeUnit | Literal["date", "year"]:
        name = cells.folded(self._sheet.names[self._column])
        if self._all_digit_dates:
            return "date"
        if name in ("year", "date") and self._low >= 1000 and self._high < 3000:
            return "year"
        if name.startswith("dat") and self._high < _LAST_SPREADSHEET_DAY and self._low >= 3000:
            return "spreadsheet"
        if self._low >= _SPREADSHEET_DAYS[0] and self._high <= _SPREADSHEET_DAYS[1] and name != "t":
            spell = self._options.spell
            raise FileError(
                f"times such as {self._low:g} could be seconds or a spreadsheet's dates; "
                f"give {spell('time_unit', 's')} or {spell('time_unit', 'spreadsheet')}"
            )
        units: tuple[TimeUnit, ...] = ("s", "ms", "us")
        return next((unit for unit in units if typical < MAX_SECONDS * _PER_SECOND[unit]), "ns")

    def convert(self, block: Block) -> Floats:
        """Return seconds, NaN where missing. Every spelling of an instant gives the same float."""
        if self._unit == "date":
            micros = dates.to_microseconds(self._text(block), self._dates.order)
            if micros.has_nulls():
                self._refuse_dates(block, micros.is_null())
            return np.asarray(micros.cast(pl.Float64).to_numpy() / 1e6)
        numbers: Floats = self._numbers.convert(block, self._column).to_numpy()
        with np.errstate(all="ignore"):
            seconds = self._scaled(numbers)
        outside = np.abs(seconds) > MAX_SECONDS
        self._sheet.refuse(block, pl.Series(outside), self._column, "is out of range for a time")
        return seconds

    def _scaled(self, numbers: Floats) -> Floats:
        if self._unit == "spreadsheet":  # whose ten decimals of a day are good to a millisecond
            return np.round((numbers - _SPREADSHEET_EPOCH) * 86_400e3) / 1e3
        if self._unit == "year":
            years = np.arange(1000, 3001)
            starts = (years - 1970).astype("datetime64[Y]").astype("datetime64[s]").astype(float)
            return np.asarray(np.interp(numbers, years, starts, left=np.inf, right=np.inf))
        if self._unit == "ns" and self.is_calendar:
            return np.round(numbers / 1e3) / 1e6
        return numbers / _PER_SECOND[self._unit or "s"]

    def _text(self, block: Block) -> pl.Series:
        text = text_of(block, self._column)
        if self._clock is not None:
            text = (text + " " + text_of(block, self._clock)).str.strip_chars()
        return dates.tidied(text)

    def _refuse_dates(self, block: Block, unread: pl.Series) -> None:
        faults = unread & ~is_missing(text_of(block, self._column))
        shown = block.with_columns(self._text(block).alias(str(self._column)))
        cause = (
            "is not a date that can be read; write times like 2027-01-31 14:05:00+01:00, "
            f"or ignore them with {self._options.spell('time_column', 'none')}"
        )
        self._sheet.refuse(block if self._clock is None else shown, faults, self._column, cause)
