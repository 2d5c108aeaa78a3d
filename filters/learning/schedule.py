"""When to search for structure. It depends on the data alone, never on the clock or on requests."""

import math
from dataclasses import dataclass

from sohmm.filters.particles import run
from sohmm.filters.stream import WINDOW

# A search is due each time the window has grown, or turned over, by this share...
SEARCH_GROWTH, LEAST_SEARCH_GAP = 0.2, 3
# ...and once the window is full, half as often each time that nothing changes, down to this.
LONGEST_SEARCH_GAP = 32768
# Unease that led nowhere is ignored for twice as long each time, up to this many values.
LONGEST_CALM = 1024
# Each candidate that EM turns down makes the next need this many more nats, for a while.
DOUBT, MOST_DOUBTS = 2.0, 16
# An unseen state gets a quarter of a prior count among the values so far, and never less than this
# chance a step, so that a stream that was long quiet still takes a new regime at once.
LEAST_BIRTH = 1e-5


@dataclass
class Schedule:
    """Counters of values learned from, and of rows of the window."""

    next_search: int = 0
    search_gap: int = 0
    searched: int = 0
    calm_gap: int = 0
    doubts: int = 0
    lead: int = 0
    """Rows at the window's start that are there only as lags."""
    first_age: int = 1
    """How long the stay at the first row after those had lasted."""
    measured: int = 0
    """The first index that the gauge has not seen."""

    def record_search(self, observed: int, reason: int, changed: bool) -> None:
        usual_gap = max(LEAST_SEARCH_GAP, int(SEARCH_GROWTH * min(observed, WINDOW)))
        if changed:
            self.doubts, self.calm_gap, self.search_gap = self.doubts // 2, 0, usual_gap
        elif reason == run.CANDIDATE:
            self.doubts = min(self.doubts + 1, MOST_DOUBTS)
        elif reason == run.UNEASE:
            self.calm_gap = min(max(2 * self.calm_gap, run.LEAST_SUPPORT), LONGEST_CALM)
        if observed >= self.next_search:
            is_settled = observed > WINDOW and not changed
            longer = min(2 * self.search_gap, LONGEST_SEARCH_GAP)
            self.search_gap = max(longer, usual_gap) if is_settled else usual_gap
            self.searched, self.next_search = observed, observed + self.search_gap
            self.doubts, self.calm_gap = self.doubts * 2 // 3, self.calm_gap * 2 // 3
        self.next_search = min(self.next_search, observed + self.search_gap)

    def birth_chance(self, observed: int, outlier_chance: float) -> float:
        """Below an outlier's, so that a single far value is a spike and not yet a regime."""
        chance = min(outlier_chance / 2, max(LEAST_BIRTH, 0.25 / (observed + 100)))
        return chance * math.exp(-DOUBT * self.doubts)
