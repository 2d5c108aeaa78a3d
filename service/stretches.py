"""A stretch of a stream's history that a person points at, by index or by time."""

from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags
from sohmm.filters.errors import InputError
from sohmm.filters.forms.times import one_time
from sohmm.service import periods
from sohmm.service.periods import Period
from sohmm.service.storage.database import Database
from sohmm.service.storage.records import Records
from sohmm.service.storage.rows import Head


class Stretch(NamedTuple):
    """The values from `start` up to but excluding `end`."""

    start: int
    end: int
    period: Period
    """Where times step back, it leaves out the values of other times among them."""

    def holds(self, records: Records) -> Flags:
        t = np.arange(records.start, records.end)
        inside = (t >= self.start) & (t < self.end)
        return inside if self.period.is_open else inside & self.period.holds(records["time"])


async def find(
    database: Database, head: Head, start: int | str, end: int | str, field: str
) -> Stretch:
    """A number is an index and text is a time. Refuse a stretch that is empty or not all there."""
    if isinstance(start, str) and isinstance(end, str):
        period = Period(
            one_time(start, f"the start of {field}"), one_time(end, f"the end of {field}")
        )
        _require_order(*period.bounds, field)
        first, stop = await periods.indices(database, head, period)
        if first == stop:
            raise InputError(f"{field} is empty: {head.id!r} has no value from {start} to {end}")
        return Stretch(first, stop, period)
    if isinstance(start, str) or isinstance(end, str):
        raise InputError(f"{field} must start and end with two indices or with two times")
    _require_order(start, end, field)
    if start < head.first_t or end > head.t + 1:
        raise InputError(
            f"{field}, from {start} to {end}, is not within the stored history of {head.id!r}, "
            f"from {head.first_t} to {head.t + 1}"
        )
    return Stretch(start, end, Period())


def _require_order(start: float, end: float, field: str) -> None:
    if not start < end:
        raise InputError(f"{field} must end after its start; the end itself is left out")
