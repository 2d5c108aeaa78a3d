"""Checks of single fields, for settings, models and arguments. Each names the field it refuses."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from reprlib import repr as brief
from typing import Any

from sohmm.filters.errors import InputError
from sohmm.filters.limits import MAX_TEXT_LENGTH


def whole_number(field: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{field} must be a whole number from {low} to {high}, not {brief(value)}")
    return int(value)


def number(field: str, value: Any, low: float = -1e300, high: float = 1e300) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not low <= value <= high or math.isnan(value):
        raise InputError(f"{field} must be a number from {low:g} to {high:g}, not {brief(value)}")
    return float(value)


def text(field: str, value: object) -> str:
    if not isinstance(value, str) or len(value) > MAX_TEXT_LENGTH:
        raise InputError(f"{field} must be text of at most {MAX_TEXT_LENGTH} characters")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError(f"{field} is not valid Unicode text") from None
    return str(value)


def one_of(field: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{field} must be one of {', '.join(choices)}, not {brief(value)}")


def known_fields(field: str, value: object, names: Collection[str]) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{field} must be an object with fields among {', '.join(names)}")
    for name in value:
        if name not in names:
            raise InputError(f"{field} has no field {brief(name)}; it takes {', '.join(names)}")
    return value
