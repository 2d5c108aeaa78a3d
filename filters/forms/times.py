"""Times as users give them, turned into Unix seconds.

This is the one place that knows how times are spelled. The file reader finds a column's
`spelling` here, and applies it to many cells at once.
"""

import math
import re
from collections.abc import Mapping, Set
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.errors import InputError
from sohmm.filters.forms.checks import brief, is_missing, is_number
from sohmm.filters.limits import MAX_SECONDS

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}"
DIGIT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\d{4}|\d{6})?"
"""Digits alone are a date only in these forms. Any others are a number."""

_LONGEST = 80
_ISO = re.compile(r"\d{4}(?:-\d\d-\d\d|\d{4}|-?W\d\d-?\d)(?:[T ][-+\d:.,Z]+)?", re.ASCII)
_SECONDS = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)
_COMPACT = re.compile(r"\d{8}(?:([T :_]?)\d{4}(\d\d)?(Z?))?", re.IGNORECASE)
_FIELD = re.compile(rf"(?P<A>{WEEKDAY})|(?P<B>{MONTH})|\d+", re.IGNORECASE)
_PARTS = re.compile(
    r"(?P<date>.*?)(?:(?P<joint>T|[ ,_:]+| at )"
    r"(?P<hour>\d\d?):\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> ?[ap]m)?"
    r"(?P<zone> ?(?:Z|UTC|GMT))?(?P<offset> ?[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
# For what strptime has no code for. Each must mean the same to Python and to RE2.
_REWRITES = (
    ("[\xa0\u202f]", " "),
    (r"[ T]0?0:00[:.0]* (\d\d?[:.]\d)", r" \1"),  # a spreadsheet's date, then its time of day
    (r"(\d,?[ Tt]\d\d?)\.(\d\d)\.(\d\d)", r"\1:\2:\3"),
    (r"(\d \d\d?)\.(\d\d)$", r"\1:\2"),
    (r"(:\d\d:\d\d):(\d{3})$", r"\1.\2"),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"(\.\d{6})\d+", r"\1"),
    (r"([-+]\d\d:?\d\d) ?[(\[][A-Za-z/_ ]+[)\]]$", r"\1"),  # a zone's name, after its offset
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"(?i)\bsept\b", "Sep"),
    (r"(?i)(\d ?[ap])\. ?m\.", r"\1m"),
    (r"[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r"-\1-\2"),
    (
        r"(:\d\d)(?: Uhr| - .*\d \d\d?:[\d:]+| - \d\d?:\d\d)$",
        r"\1",
    ),  # an interval is read as its start
    (r"(?i)^(.*\d) (\d\d?) ?([ap]m)$", r"\1 \2:00 \3"),
    (r"\+(\d(?::\d\d)?)$", r"+0\1"),
    (r"(:\d\d ?[A-Z]*)-(\d(?::\d\d)?)$", r"\1-0\2"),
    (r"^(.*\d) (\d\d?:[\d:]+(?: UTC)?) (\d{4})$", r"\1 \3 \2"),
    (r"(?i)^(?:K?W|week) ?(\d\d?)[-/ ](\d{4})$", r"\2W\1"),
    (r"(?i)^(\d{4})[- ]?W(\d\d?)$", r"\1-W\2-1"),
    (r"(?i)^(\d{4})-?W(\d\d)-?(\d)$", r"\1-W\2-\3"),
    (r"(?i)^Q([1-4])[- ](\d{4})$", r"\2Q\1"),
    *((rf"(?i)^(\d{{4}})[- ]?Q{n + 1}$", rf"\1-{3 * n + 1}") for n in range(4)),
    (r"^(\d{4})(\d\d)(\d\d)([ T]\d\d?:)", r"\1-\2-\3\4"),
    (r"^(\d{4})M(\d\d)$", r"\1-\2"),
    (r"^(19\d\d|20\d\d)(\d\d)$", r"\1-\2"),
    (r"^(19\d\d|20\d\d)(\d\d)(\d\d)(\d\d)$", r"\1-\2-\3 \4:00"),
)


class Spelling(NamedTuple):
    rewrites: tuple[tuple[str, str], ...]
    """Patterns and their replacements, to apply in turn before `format`."""
    format: str
    """For strptime."""
    is_zoned: bool

    @property
    def is_day_end(self) -> bool:
        """Meters call midnight 24:00 of the day before, so the day that is read is one short."""
        return "24:" in self.format


def spelling(text: str, order: str | None) -> Spelling | None:
    """Return how a time is written, or None if it is not one.

    `order`, such as "dmy", matters only where the text leaves it open.
    """
    if not 0 < len(text) <= _LONGEST or "%" in text:
        return None
    rewrites = []
    for pattern, replacement in _REWRITES:
        if re.search(pattern, text):
            text = re.sub(pattern, replacement, text)
            rewrites.append((pattern, replacement))
    if re.fullmatch(r"\d{4}-W\d\d?-\d", text):
        return Spelling(tuple(rewrites), "%G-W%V-%u", False)
    if compact := _COMPACT.fullmatch(text):
        joint, seconds, zone = compact.groups()
        clock = "" if joint is None else f"{joint}%H%M{'%S' * bool(seconds)}{zone}"
        return Spelling(tuple(rewrites), f"%Y%m%d{clock}", bool(zone))
    parts = _PARTS.fullmatch(text) if text.isprintable() else None
    if parts is None or not (form := _date_format(parts["date"], order)):
        return None
    if parts["joint"]:
        hour = "%I" if parts["half"] else "24" if parts["hour"] == "24" else "%H"
        form += f"{parts['joint']}{hour}:%M"
        form += ":%S" * bool(parts["seconds"]) + ".%f" * bool(parts["fraction"])
        form += re.sub("[a-zA-Z]+", "%p", parts["half"] or "") + (parts["zone"] or "")
        form += re.sub("[-+].*", "%z", parts["offset"] or "")
    return Spelling(tuple(rewrites), form, bool(parts["zone"] or parts["offset"]))


def _date_format(text: str, order: str | None) -> str | None:
    fields = list(_FIELD.finditer(text))
    digits = [field[0] for field in fields if not field.lastgroup]
    if not digits or re.search(r"\w", _FIELD.sub("", text)):
        return None
    is_year_first, is_year_last = len(digits[0]) == 4, len(digits[-1]) == 4
    if any(field["B"] for field in fields):
        roles = "yd"[: len(digits)] if is_year_first else "dy"  # not "Jan-24": a day or a year?
    elif len(digits) == 2 and is_year_first:
        roles = "yj" if len(digits[1]) == 3 else "ym"
    elif len(digits) == 2:
        roles = "my" * is_year_last
    else:
        roles = (
            "ymd" if is_year_first else "dmy" if order == "ymd" and is_year_last else order or ""
        )
    if len(roles) != len(digits):
        return None
    codes = iter(
        "Y" if role == "y" and len(number) == 4 else role
        for role, number in zip(roles, digits, strict=True)
    )

    def code(field: re.Match[str]) -> str:
        name = field.lastgroup
        return "%" + (next(codes) if name is None else name if field[0][3:] else name.lower())

    return _FIELD.sub(code, text)


def to_seconds(times: Any, length: int) -> Floats:
    """Return one time a value, NaN where there is none. A time with no zone is in UTC."""
    if times is None:
        return np.full(length, math.nan)
    is_list = hasattr(times, "__len__") and not isinstance(times, str | bytes | Set | Mapping)
    if not is_list or getattr(times, "ndim", 1) != 1 or len(times) != length:
        raise InputError(f"times must be a list of {length}, one for each value")
    kind = getattr(getattr(times, "dtype", None), "kind", "O")
    if kind == "M":
        moments = np.asarray(times, "datetime64[us]")
        seconds = np.where(np.isnat(moments), math.nan, moments.astype(np.int64) / 1e6)
    elif kind in "fiu" or set(map(type, times)) <= {float}:
        seconds = np.array(times, float)
    else:
        seconds = np.array([one_time(time, f"times[{i}]") for i, time in enumerate(times)], float)
    for index in np.flatnonzero(np.abs(seconds) > MAX_SECONDS)[:1]:
        one_time(seconds[index].item(), f"times[{index}]")
    return seconds


def one_time(time: Any, field: str, zone: tzinfo = UTC) -> float:
    """`zone` is for a time that has none."""
    if time is None or is_missing(time) or (isinstance(time, np.datetime64) and np.isnat(time)):
        return math.nan
    if isinstance(time, str) and _SECONDS.fullmatch(time) and not re.fullmatch(DIGIT_DATE, time):
        time = float(time)
    if type(time) is float or is_number(time):
        if abs(time) > MAX_SECONDS:
            raise InputError(f"{field} is {brief(time)}, too large for Unix seconds: milliseconds?")
        return float(time)
    try:
        if isinstance(time, np.datetime64 | date) and not isinstance(time, datetime):
            time = str(time)
        moment = time if isinstance(time, datetime) else _moment(time)
        seconds = moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{field} must be ISO 8601 or Unix seconds, not {brief(time)}") from None
    if abs(seconds) > MAX_SECONDS:
        raise InputError(f"{field} is {brief(time)}, past the year 5138")
    return seconds


def _moment(text: Any) -> datetime:
    """A time that stands alone has no neighbours to settle its order of fields or its century."""
    if not isinstance(text, str):
        raise TypeError
    if _ISO.fullmatch(iso := text.upper()):
        return datetime.fromisoformat(iso)  # as below, but many times as fast
    found = spelling(text, None)
    if found is None or "%y" in found.format:
        raise ValueError
    for pattern, replacement in found.rewrites:
        text = re.sub(pattern, replacement, text)
    whole_offset = "00" * (found.format.endswith("%z") and text[-3] in "+-")
    return datetime.strptime(text + whole_offset, found.format) + timedelta(found.is_day_end)


def require_order(times: Floats, last: float | None, restarts: Flags | bool = False) -> None:
    """Continuous dynamics need every time, and none earlier than the one before."""
    for index in np.flatnonzero(np.isnan(times))[:1]:
        raise InputError(f"the value at index {index} has no time, which continuous dynamics need")
    before = np.concatenate([[-math.inf if last is None else last], times[:-1]])
    for index in np.flatnonzero((times < before) & ~np.asarray(restarts))[:1]:
        way = "" if index else "; if the earlier time was wrong, go on with new_sequence"
        raise InputError(
            f"time goes back at index {index}, from {before[index]} to {times[index]}, "
            f"which continuous dynamics do not allow{way}"
        )
