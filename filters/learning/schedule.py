"""When to look. It depends on the data alone, never on the clock or on requests."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from sohmm.filters.inference.run import LEAST_SUPPORT
from sohmm.filters.learning.stream import WINDOW

# A scan is due each time the stream has grown by this share, up to the usual gap, which lengthens
# to a share of the time that nothing has changed. An alarm calls one sooner.
SCAN_GROWTH, LEAST_GAP, USUAL_SCAN_GAP, LONGEST_SCAN_GAP = 0.12, 6, 80, 1024
QUIET_SHARE = 0.025
# Likewise a search, which takes EM.
SEARCH_GROWTH, SHORTEST_SEARCH_GAP, LONGEST_SEARCH_GAP = 0.2, 5, 32768
FIRST_SEARCH = 16
# One that falls short by fewer nats than this halves the wait for the next.
NEAR_MISS = 8.0
# A division fits this many cuts, and in a rough stream the second figure.
MOST_CUTS, FEWEST_CUTS = 6, 1.3
# A stream is rough while it has this many nats a value of misfit that no division comes near to
# explaining. More passes of EM then bring little, so it waits this many times as long for them.
ROUGH, ROUGH_WAIT = 0.1, 3.2
# With one state it has nothing to merge, so it also waits by how long that has been so, as far as
# it is more than barely rough.
LONE_WAIT, BARELY = 14.0, 0.5
# Most true HMMs have shown a second state after this many values. Half the misfit then makes a lone
# state rough, unless a division came within this many nats.
SHOWN_BY, VERY_NEAR = 120, 5.0
# A division that was put off is due after all once the misfit has doubled, and grown by this much.
WORSE = 0.02
# Seasons and modes are sought only in a search, once this share of the window is new. Roughness
# puts them off more, by this power.
SEASON_GROWTH, MODE_GROWTH, SLOWER = 0.15, 0.4, 1.3
# An alarm must outlast those that have lately led nowhere, up to this length, which then fades.
MOST_PATIENCE, PATIENCE_HALF_LIFE = 12, 1000.0
# One that has lasted this long is how the stream is.
LONGEST_ALARM = 128
# A division that falls this many nats short is given up. After this many values, one that falls
# further short also makes the next wait.
HOPE, DIVIDED_OFTEN = 10.0, 600
# Each candidate that is turned down makes the next need this many more nats, for a while.
REFUSAL_COST, MOST_REFUSALS = 2.0, 16
# Churn halves in this many values. It doubles the rows that a new state needs, up to a limit.
CHURN_HALF_LIFE, MOST_CHURN, MOST_SUPPORT = 2000.0, 6, 20
# Nats more that a state needs for each unit of churn past the first, and if it may be part of a day
# that has yet to come round again, or an error in its profile.
CHURN_COST, SEASON_DOUBT = 30.0, 14.0
# Each state that was merged away adds this share to the gap that a birth needs, until it fades.
REGRET_COST, REGRET_HALF_LIFE = 0.2, 10_000.0
# A stream has not yet shown its variety: after this many values a birth still needs twice the gap.
YOUTH = 70.0
# An unseen state gets a quarter of a prior count among the values so far, and never less than this
# chance a step, so that a stream that was long quiet still takes a new regime at once.
LEAST_BIRTH = 1e-5


class Margin(NamedTuple):
    """Nats that likelihood must find for a state beyond the usual, by how far it is from others."""

    far: float = 0.0
    near: float = 0.0


@dataclass
class Schedule:
    """What reviews remember. Times are counts of the values learned from."""

    began: int = 0
    """The values that an initial model stands for."""
    changed: int = 0
    """When the states last changed."""
    churn: float = 0.0
    """Recent changes that the densities did not bear out. Each makes a new state need more rows."""
    regrets: float = 0.0
    """States that were merged away. Each makes a birth need a wider gap, for a long while."""
    salience: float = 1.0
    """How much wider than need be the gaps between the main states are."""
    refusals: int = 0
    """Candidates lately turned down. Each makes the next need more evidence."""
    roughness: float = 0.0
    """From 0 to 1."""
    patience: float = 0.0
    """Values that an alarm must last to be put to EM. A scan needs no more than MOST_PATIENCE."""
    scanned: int = 0
    seasoned: int = 0
    remoded: int = 0
    divided: int = 0
    next_search: int = 0
    next_division: int = 0
    misfit: float = 0.0
    """At the last division."""
    more: float = 0.6
    fewer: float = 0.0
    onset_chance: float = 0.0
    """The chances of a state more, of one fewer, and that the latest rows are a new one."""
    lead: int = 0
    """Rows at the window's start that are there only for lags and blocks to reach."""
    first_age: int = 1
    """How long the stay at the first row after those had lasted."""
    measured: int = 0
    """The first index that the gauge has not seen."""

    @property
    def slowness(self) -> float:
        return 1 + (ROUGH_WAIT - 1) * self.roughness

    @property
    def cuts(self) -> int:
        return round(MOST_CUTS * math.pow(FEWEST_CUTS / MOST_CUTS, self.roughness))

    def scan_gap(self, observed: int) -> int:
        longest = max(
            USUAL_SCAN_GAP, min(QUIET_SHARE * (observed - self.changed), LONGEST_SCAN_GAP)
        )
        return int(max(LEAST_GAP, min(SCAN_GROWTH * observed, longest)))

    def note_scan(self, observed: int) -> int:
        """Return how many values are new."""
        since, self.scanned = observed - self.scanned, observed
        self.patience *= 0.5 ** (max(since, 0) / PATIENCE_HALF_LIFE)
        return since

    def note_alarm(self, length: int) -> bool:
        """Return whether it has outlasted those that lately led nowhere."""
        before, self.patience = self.patience, max(self.patience, min(length + 1, LONGEST_ALARM))
        return length >= before

    @property
    def scan_patience(self) -> float:
        return min(self.patience, MOST_PATIENCE)

    def is_division_due(self, observed: int, misfit: float) -> bool:
        return observed >= self.next_division or misfit > 2 * self.misfit + WORSE

    def is_season_due(self, observed: int) -> bool:
        if is_due := observed - self.seasoned >= SEASON_GROWTH * self._usual_wait(observed):
            self.seasoned = observed
        return is_due

    def are_modes_due(self, observed: int) -> bool:
        if is_due := observed - self.remoded >= MODE_GROWTH * self._usual_wait(observed):
            self.remoded = observed
        return is_due

    def _usual_wait(self, observed: int) -> float:
        age = min(observed - self.began, WINDOW * self.slowness)
        return age * math.pow(self.slowness, SLOWER)

    def _search_gap(self, observed: int, states: int) -> int:
        """A share of the window while it fills, and later of the time since anything changed."""
        age = max(min(observed - self.began, WINDOW), observed - self.changed)
        lone = LONE_WAIT * max(self.roughness - BARELY, 0) * max(observed - self.changed, 0)
        wait = int(SEARCH_GROWTH * (self.slowness * age + lone * (states == 1)))
        return min(max(SHORTEST_SEARCH_GAP, wait), LONGEST_SEARCH_GAP)

    def plan_search(self, observed: int, states: int, best_surplus: float) -> None:
        wait = self._search_gap(observed, states)
        if best_surplus > -NEAR_MISS and self.roughness < 0.5:
            wait = max(wait // 2, 1)
        self.next_search = max(observed + wait, FIRST_SEARCH)
        self.refusals = self.refusals * 2 // 3

    def plan_division(
        self, observed: int, states: int, best_surplus: float, misfit: float, is_divided: bool
    ) -> None:
        """The further the best division fell short, the more searches pass before the next."""
        is_late = states == 1 and observed > SHOWN_BY and best_surplus < -VERY_NEAR
        is_rough = (misfit > ROUGH / 2 and is_late) or (misfit > ROUGH and best_surplus < -HOPE)
        self.roughness = (self.roughness + (is_rough and not is_divided)) / 2
        self.misfit = max(misfit, 0.0)
        skipped = min(max(-best_surplus / HOPE - 1, 0), 4) * (observed > DIVIDED_OFTEN)
        self.divided, self.next_division = (
            observed,
            observed + int(skipped * self._search_gap(observed, states)),
        )

    def note_refusal(self) -> None:
        self.refusals = min(self.refusals + 1, MOST_REFUSALS)

    def note_change(self, observed: int, states: int, is_unsound: bool, merged: int) -> None:
        self.regrets = min(self._regrets(observed) + merged, MOST_CHURN)
        self.churn = min(self._churn(observed) + is_unsound, MOST_CHURN)
        self.changed, self.refusals, self.next_division = observed, self.refusals // 2, 0
        self.next_search = min(self.next_search, observed + self._search_gap(observed, states))
        self.onset_chance = self.patience = 0.0

    def _churn(self, observed: int) -> float:
        return self.churn and float(
            self.churn * 0.5 ** (max(observed - self.changed, 0) / CHURN_HALF_LIFE)
        )

    def _regrets(self, observed: int) -> float:
        return self.regrets and float(
            self.regrets * 0.5 ** (max(observed - self.changed, 0) / REGRET_HALF_LIFE)
        )

    def caution(self, observed: int) -> float:
        return max(1 + REGRET_COST * self._regrets(observed), 1 + YOUTH / observed)

    def margin(self, observed: int, doubts_season: bool) -> Margin:
        churned = CHURN_COST * max(self._churn(observed) - 1.5, 0)
        return Margin(churned, churned + SEASON_DOUBT * doubts_season)

    def support(self, observed: int) -> int:
        """Rows that a new state needs."""
        return int(min(LEAST_SUPPORT * 2 ** max(self._churn(observed) - 1, 0), MOST_SUPPORT))

    def birth_chance(self, observed: int, outlier_chance: float) -> float:
        """Below an outlier's, so that a single far value is a spike and not yet a regime."""
        chance = min(outlier_chance / 2, max(LEAST_BIRTH, 0.25 / (observed + 100)))
        return chance * math.exp(-REFUSAL_COST * self.refusals)
