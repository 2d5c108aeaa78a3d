"""Local time. Only its changes matter to a season, so one zone stands for all that are alike."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.forms.durations import DAY

# One zone for each rule of summer time that many people follow.
RULES = (
    "UTC",
    "Europe/Berlin",
    "America/New_York",
    "Australia/Sydney",
    "Pacific/Auckland",
    "America/Santiago",
    "Asia/Jerusalem",
    "Africa/Cairo",
)
# Clocks change at a weekend, so a working day has shown it within this long.
NOTICED_WITHIN = 4 * DAY
# Clocks change only on a quarter of an hour.
QUARTER = 900


@lru_cache(4096)
def _offset(zone: str, quarter: int) -> float:
    time = min(max(quarter * QUARTER, 0), 2**33)
    offset = datetime.fromtimestamp(time, ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


class Zone(NamedTuple):
    name: str = "UTC"
    shift: float = 0.0
    """Added, so that what was learned in another zone keeps its phase."""

    def local(self, times: Floats) -> Floats:
        if self.name == "UTC":
            return times + self.shift
        quarters = np.nan_to_num(times) // QUARTER
        days, places = np.unique(quarters * QUARTER // DAY, return_inverse=True)
        starts = [int(day) * DAY // QUARTER for day in days.tolist()]
        offsets, after = (
            np.array([_offset(self.name, start + later) for start in starts])[places]
            for later in (0, DAY // QUARTER)
        )
        changing = np.flatnonzero(offsets != after)
        offsets[changing] = [_offset(self.name, int(quarter)) for quarter in quarters[changing]]
        return np.asarray(times + self.shift + offsets)

    def rivals(self, now: float) -> list["Zone"]:
        """Zones whose clocks agreed with this one's a few days ago, and no longer do."""
        then, today = int(now - NOTICED_WITHIN) // QUARTER, int(now) // QUARTER
        found = []
        for name in RULES:
            apart = _offset(self.name, then) - _offset(name, then)
            if _offset(self.name, today) - _offset(name, today) != apart:
                found.append(Zone(name, self.shift + apart))
        return found
