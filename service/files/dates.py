"""Dates as people spell them. A spelling is read off one cell and Polars applies it to the rest."""

import re
from collections import Counter
from itertools import takewhile

import polars as pl

from sohmm.service.files.cells import MONTH, WEEKDAY
from sohmm.service.files.numbers import is_missing
from sohmm.service.files.options import DateOrder, FileError, ReadOptions, quoted

_PARTS = re.compile(
    r"(?P<date>.*?)(?:(?P<joint>^|T|[ ,_:]+| at )"
    r"\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> ?[ap]m)?"
    r"(?P<zone> ?(?:Z|UTC|GMT))?(?P<offset> ?[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_FIELD = re.compile(rf"(?P<weekday>{WEEKDAY})|(?P<month>{MONTH})|\d+", re.IGNORECASE)
_COMPACT = re.compile(r"\d{8}(?:([T ]?)\d{4}(\d\d)?(Z?))?")
_MOST_SPELLINGS = 16  # in one block; bounds the work on a column of junk
_LONGEST = 60
_YEAR_1000 = -30_610_224_000 * 10**6  # "%Y" would also take "24", for the year 24
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")


def spelling(cell: str, order: DateOrder) -> str | None:
    """Return the strptime format of a cell. `order` matters only where the cell leaves it open."""
    if not 0 < len(cell) <= _LONGEST or "%" in cell:
        return None
    if compact := _COMPACT.fullmatch(cell):
        joint, seconds, zone = compact.groups()
        return "%Y%m%d" + ("" if joint is None else f"{joint}%H%M{'%S' * bool(seconds)}{zone}")
    parts = _PARTS.fullmatch(cell)
    date = parts and _date_spelling(parts["date"], order)
    if parts is None or date is None or parts["joint"] is None:
        return date
    # Polars is three times as fast on a format of fixed width.
    seconds = ":%S" * bool(parts["seconds"]) + "%.f" * bool(parts["fraction"])
    hour = "%I" if parts["half"] else "%H"
    half = re.sub("[a-zA-Z]+", "%p", parts["half"] or "")
    offset = re.sub("[-+].*", "%#z", parts["offset"] or "")
    clock = f"{hour}:%M{seconds}{half}{parts['zone'] or ''}{offset}"
    return date + parts["joint"] + clock


def _date_spelling(date: str, order: DateOrder) -> str | None:
    fields = list(_FIELD.finditer(date))
    if re.search(r"\w", _FIELD.sub("", date)):
        return None
    digits = [field[0] for field in fields if not field.lastgroup]
    year_first = bool(digits) and len(digits[0]) == 4
    if any(field["month"] for field in fields):
        roles = "yd"[: len(digits)] if year_first else "dy"  # not "Jan-24": a day or a year?
    elif len(digits) == 2:
        roles = "ym" if year_first else "my" if len(digits[1]) == 4 else ""
    elif year_first:
        roles = "ymd"
    else:
        roles = "dmy" if order == "ymd" and digits and len(digits[-1]) == 4 else order
    if len(roles) != len(digits):
        return None
    codes = iter(
        "%Y" if role == "y" and len(number) == 4 else f"%{role}"
        for role, number in zip(roles, digits, strict=True)
    )
    names = {"weekday": "%A", "month": "%B"}
    return _FIELD.sub(lambda field: names.get(field.lastgroup or "") or next(codes), date)


def to_microseconds(text: pl.Series, order: DateOrder) -> pl.Series:
    """Return Unix microseconds: null where missing, and perhaps on from a cell that is no date.

    A time with no zone is in UTC.
    """
    result = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    missing = None
    first = int(text.str.contains("[0-9]").arg_max() or 0)
    for _ in range(_MOST_SPELLINGS):
        form = spelling(text[first] or "", order)
        if form is None:
            break
        parsed = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        micros = parsed.dt.epoch("us")
        result = result.fill_null(micros.set((micros < _YEAR_1000).fill_null(False), None))
        if result[first] is None or not result.has_nulls():
            break
        missing = is_missing(text) if missing is None else missing
        left = (result.is_null() & ~missing).arg_true()
        if not len(left):
            break
        first = left[0]
    return result


def tidied(text: pl.Series) -> pl.Series:
    """Rewrite the few spellings that strptime has no code for."""
    if not text.str.contains(r"[^-\d:./ TZ+]|^\d\d?:").any():
        return text
    text = (
        text.str.normalize("NFKC")
        .str.strip_chars()
        .str.replace(r"(:\d\d),(\d)", "${1}.${2}")
        .str.replace(r"(\d)(?:st|nd|rd|th)\b", "${1}")
        .str.replace(r"(?i)\bsept\b", "Sep")
        .str.replace(r"^(.*\d) (\d\d?:[\d:]+(?: UTC)?) (\d{4})$", "${1} ${3} ${2}")
        .str.replace(r"^(\d\d?:\d\d)", "1970-01-01 ${1}")
    )
    for quarter, month in enumerate(("01", "04", "07", "10"), 1):
        text = text.str.replace(rf"^(\d{{4}})[- ]?[Qq]{quarter}$", f"${{1}}-{month}")
    return text


class Dates:
    """Finds the one order of day, month and year under which a whole column makes sense."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._orders: tuple[DateOrder, ...] = (options.date_order,) if options.date_order else ()
        self._read: Counter[DateOrder] = Counter()
        self._doubt: tuple[int, str] | None = None

    @property
    def order(self) -> DateOrder:
        return self._orders[0] if self._orders else "dmy"

    def observe(self, text: pl.Series, rows: pl.Series) -> None:
        if len(self._orders) == 1:
            return
        open_cells = text.str.contains(r"^(?:[A-Za-z]+,? )?\d\d?[-/. ]\d\d?[-/. ]\d").fill_null(
            False
        )
        text, rows = text.filter(open_cells), rows.filter(open_cells)
        if not len(text):
            return
        self._orders = self._orders or _plausible_orders(text)
        readings = [to_microseconds(text, order) for order in self._orders]
        for order, reading in zip(self._orders, readings, strict=True):
            self._read[order] += reading.count()
        for other in readings[1:]:
            differing = (readings[0] != other).arg_true()
            if len(differing) and self._doubt is None:
                self._doubt = rows[differing[0]], text[differing[0]]

    def settle(self) -> None:
        """Keep the orders that read the most cells. A pipe calls this after every block."""
        ranked = sorted(self._orders, key=self._read.__getitem__, reverse=True)
        self._orders = tuple(takewhile(lambda o: self._read[o] == self._read[ranked[0]], ranked))
        if len(self._orders) > 1 and self._doubt:
            row, cell = self._doubt
            choices = " or ".join(self._options.spell("date_order", o) for o in self._orders)
            raise FileError(
                f"row {row}: the order of day and month in {quoted(cell)} is not clear from any "
                f"row; give {choices}"
            )


def _plausible_orders(text: pl.Series) -> tuple[DateOrder, ...]:
    fields = text.str.extract_groups(r"(\d+)([-/. ])\d+[-/. ](\d+)").struct.unnest()
    first, mark, last = fields.get_columns()
    # A year of two digits comes first only if it changes less often than the last field does.
    if len(last[0]) == 2 and first.n_unique() < last.n_unique():
        return _ORDERS
    return _ORDERS[:1] if mark[0] == "." else _ORDERS[:2]  # nobody puts a dot after the month first
