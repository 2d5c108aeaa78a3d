"""Durations and time zones as people write them."""

import re
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sohmm.filters.errors import InputError
from sohmm.filters.forms.checks import brief

DAY, WEEK = 86_400, 604_800
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": DAY, "w": WEEK}
_NUMBER = r"\d{1,12}(?:\.\d+)?"
_PART = re.compile(rf"({_NUMBER})({'|'.join(_UNITS)})")


def to_seconds(text: str, field: str) -> float:
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not text or _PART.sub("", text):
        raise InputError(f"{field} must be seconds, or text such as 90s, 15m, 8h, 1d or 1w")
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))


def read(given: object, field: str) -> object:
    """Text with a unit as seconds, and anything else as it is, for the caller to check."""
    has_unit = isinstance(given, str) and given[-1:].isalpha()
    return to_seconds(str(given), field) if has_unit else given


def to_text(seconds: float) -> str:
    """In the largest unit that divides them."""
    unit = next((unit for unit in "wdhm" if seconds % _UNITS[unit] == 0), "s")
    return f"{seconds / _UNITS[unit]:.12g}{unit}"


def to_zone(name: str, field: str = "timezone") -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"{field} must be an IANA name such as Europe/Berlin, not {brief(name)}"
        ) from None
