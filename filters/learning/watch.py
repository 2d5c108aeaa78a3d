"""What a scan's breaks amount to: a new state, a return to a known one, or nothing yet."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL, Space
from sohmm.filters.learning import gap
from sohmm.filters.learning.model import Model
from sohmm.filters.learning.onsets import BREAK, MOST_BREAKS, scan
from sohmm.filters.learning.pairs import UNLIKE, all_pairs
from sohmm.filters.learning.precedent import has_precedent
from sohmm.filters.learning.samples import Rows
from sohmm.filters.learning.schedule import LONGEST_SCAN_GAP
from sohmm.filters.learning.survey import gaps_of
from sohmm.filters.learning.trust import PLAIN

# This many of the widest breaks are looked into.
TRIED = 3
# The gap that a birth needs is the number of states to this power, as each is one more to resemble.
CROWDING = 0.18
# It is twice as wide for this few rows, and less so for more, as the fewest are often a burst.
BRIEF = 10.0
# Beyond this many, the filter has seen any return by itself, and a break is one of few wide blocks.
LONGEST_BURST = 128
# It then needs this share of the gap, and up to the second more if no other rung agrees with it.
AGREED, LONE = 0.82, 1.8
# A level is as far as other states are from each other at this share of their range.
FAR = 0.5
# A sudden step is spared this much of the stream's caution.
STEP_FAVOUR = 1.6
# From states other than the one that it leaves, it needs a share of that: less from one with fewer
# rows, which is too vague to be far from anything, or from one whose level it has left behind.
VETO, SMALL_VETO = 0.85, 0.5
# If most columns have plainly moved, such a state leaves a birth at least this share of its gap.
OVERRULED = 0.7
# A break that has this share of a gap gets another look once its rows have grown by the second.
NEAR, FOLLOW = 0.7, 0.4
# Rows that another state vetoes have returned to it. So have those that are this gap from their
# own, and within this share of that from the other. Their moves must agree by the third.
LEAVING, RETURNING, NEARER = 0.9, 0.35, 0.6
# Under a half-life, wander within a state counts this many times more against a new one.
DRIFTING = 10.0


class Onset(NamedTuple):
    row: int
    state: int | None
    """The known state that the rows from there on are in, if there is one."""


@dataclass
class Watch:
    rows: Rows
    values: Floats
    """(d, T) of the window."""
    model: Model
    space: Space
    caution: float
    """The multiple of a gap that a birth needs."""
    salience: float
    """The same where states differ vastly, unless it is as far in level as they are."""
    nearest: float = 0.0
    """The largest share of what it needed that a break had, among those turned down."""
    again: int = LONGEST_SCAN_GAP
    """Values after which one of those is worth another look."""

    def onset(self, rule: gap.Criterion, since: int, proposed: int, support: int) -> Onset | None:
        """The latest `since` rows are new. `proposed` is the filter's own onset, or 0."""
        rows, states, path = self.rows, self.model.states, self.rows.paths[1]
        favour = min(max(self.caution, self.salience), STEP_FAVOUR)
        found = np.empty(MOST_BREAKS, BREAK)
        count = scan(rule, rows, self.space, states, since, proposed, support, favour, found)
        breaks = sorted(found[:count].tolist(), reverse=True) if count else []
        for widest, row in breaks[:TRIED]:
            least, age = widest, len(path) - row
            hurdle = max(self.caution, 1 + (BRIEF / age) ** 2)
            if hurdle < min(self.salience, widest) and not self._is_far(row):
                hurdle = self.salience
            hurdle *= states**CROWDING
            if age > LONGEST_BURST:
                alike = [
                    one for one, other in breaks if abs(other - row) < age / 3 and one < widest
                ]
                hurdle *= AGREED + LONE * max(1 - max(alike, default=0.0) / hurdle, 0.0)
            if widest > NEAR * min(hurdle, 2.0):
                self.again = min(self.again, max(int(FOLLOW * age), support))
            if widest > (min(hurdle, LEAVING) if states > 1 and age <= LONGEST_BURST else hurdle):
                if self.is_usual(row):
                    continue
                if states > 1:
                    least, home = self._among_others(row, widest, hurdle)
                    if home is not None and age <= LONGEST_BURST:
                        return Onset(row, home)
            if least > hurdle:
                return Onset(row, None)
            self.nearest = max(self.nearest, least / hurdle)
        return None

    def may_be_state(self, row: int, support: int) -> bool:
        """Whether the odd values from this row on are enough, and no usual burst."""
        return len(self.rows.paths[1]) - row >= support and not self.is_usual(row)

    def is_usual(self, row: int) -> bool:
        return has_precedent(self.values.T, self.rows.paths[1], row, self.space)

    def _among_others(self, row: int, widest: float, hurdle: float) -> tuple[float, int | None]:
        """The gap that counts for a birth, and the known state that the rows are in, if any."""
        homes, moved = self._lying_ahead(row)
        if widest <= hurdle and not homes.any():
            return widest, None
        each, is_vague = self._from_each(row)
        is_far = moved[-1] > PLAIN and self.values.shape[1] - row <= LONGEST_BURST
        is_weak = is_vague | (is_far & ~homes)
        vetoes = each / np.where(is_weak, SMALL_VETO, VETO)
        if moved[(len(moved) - 1) // 2] > PLAIN:
            vetoes = np.maximum(vetoes, OVERRULED * widest * is_weak)
        least, nearest = np.fmin.reduce(vetoes, initial=widest), int(np.argsort(each)[0])
        most = VETO * hurdle if widest > hurdle else RETURNING * widest
        is_home = homes[nearest] and each[nearest] < most and not is_vague[nearest]
        return least, nearest if is_home else None

    def _from_each(self, row: int) -> tuple[Floats, Flags]:
        """The gap of the rows from this one on from each state, and whether it has fewer rows."""
        (archived, path), states = self.rows.paths, self.model.states
        edited = Rows(
            self.rows.ladders, (archived, np.where(np.arange(len(path)) < row, path, states))
        )
        sizes = np.bincount(np.concatenate(edited.paths), minlength=states + 1)
        pairs = all_pairs(states + 1)[-states:]
        return gaps_of(gap.CRITERION, edited, self.space, pairs), sizes[:-1] < sizes[-1]

    def _level(self, row: int) -> tuple[Floats, Floats]:
        """From each state to the level of the rows from this one on, and each state's spread."""
        level = np.sort(self.values[:, row:], axis=1)[:, (self.values.shape[1] - row) // 2]
        spreads = self.model.figures.spreads + np.sqrt(self.space.grain)
        return level - self.model.figures.means, spreads

    def _moved(self, apart: Floats, spreads: Floats) -> tuple[float, Floats]:
        """Where a level is, and each state, as seen from the current state.

        That is in its spreads, along the column in which the level has moved most.
        """
        left = self.rows.paths[1][-1]
        column = (np.abs(apart[left]) / spreads[left]).argmax()
        along = apart[:, column] / spreads[left, column]
        return along[left], along[left] - along

    def _is_far(self, row: int) -> bool:
        if self.space.family == CATEGORICAL:
            return False
        moved, states = self._moved(*self._level(row))
        return bool(abs(moved) > max(PLAIN, FAR * np.ptp(states)))

    def _lying_ahead(self, row: int) -> tuple[Flags, Floats]:
        """The states that the level has gone to, and the spreads that its columns moved, sorted.

        A few rows of one rhythm may be like a phase of any other, so only a level shows a return.
        """
        if self.space.family == CATEGORICAL:
            return np.arange(self.model.states) != self.rows.paths[1][-1], np.zeros(1)
        apart, spreads = self._level(row)
        moved, states = self._moved(apart, spreads)
        is_ahead = (states * moved > NEARER * moved**2) & (NEARER * np.abs(states) < abs(moved))
        distances = np.sort(np.abs(apart) / spreads)
        return is_ahead & (distances[:, -1] < UNLIKE), distances[self.rows.paths[1][-1]]


def is_one_stay(path: Ints, row: int) -> bool:
    return row > 0 and not np.count_nonzero(path[row + 1 :] != path[-1])


@cache
def onset_rule(rule: gap.Criterion, is_drifting: bool, is_even: bool) -> gap.Criterion:
    """`is_even` says that the state has no rhythm, so wide blocks say no more than levels do."""
    if is_drifting:
        rule = rule._replace(wander=DRIFTING * rule.wander, switch=0.0)
    return rule._replace(shape_tilt=rule.level_tilt) if is_even else rule
