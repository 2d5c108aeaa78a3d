"""Times as users give them, turned into Unix seconds."""

import math
from collections.abc import Mapping, Set
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.checks import brief, is_missing, is_number
from sohmm.filters.errors import InputError
from sohmm.filters.limits import MAX_SECONDS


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


def one_time(time: Any, field: str) -> float:
    if time is None or is_missing(time) or (isinstance(time, np.datetime64) and np.isnat(time)):
        return math.nan
    if type(time) is float or is_number(time):
        if abs(time) > MAX_SECONDS:
            raise InputError(f"{field} is {brief(time)}, too large for Unix seconds: milliseconds?")
        return float(time)
    try:
        if isinstance(time, np.datetime64 | date) and not isinstance(time, datetime):
            time = str(time)
        moment = time if isinstance(time, datetime) else datetime.fromisoformat(time)
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{field} must be ISO 8601 or Unix seconds, not {brief(time)}") from None
    if abs(seconds) > MAX_SECONDS:
        raise InputError(f"{field} is {brief(time)}, past the year 5138")
    return seconds


def require_order(times: Floats, last: float | None) -> None:
    """Continuous dynamics need every time, and none earlier than the one before."""
    for index in np.flatnonzero(np.isnan(times))[:1]:
        raise InputError(f"the value at index {index} has no time, which continuous dynamics need")
    before = np.concatenate([[-math.inf if last is None else last], times[:-1]])
    for index in np.flatnonzero(times < before)[:1]:
        raise InputError(
            f"time goes back at index {index}, from {before[index]} to {times[index]}, "
            "which continuous dynamics do not allow"
        )
