"""How long each label has held and how often it was entered, counted rather than estimated.

The model's own rates lean on priors and on each other, which suits a forecast but not a report.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.forms import checks

# A step is a gap in the record if it is this many times as long as nine in ten steps are.
GAP_STEPS, LONG_STEP = 10, 0.9
# Under continuous dynamics long steps may be the rule, so a gap must stand out among this many.
MANY_STEPS = 500
# Figures are given by time if this share of the rows had one.
TIMED = 0.9


class Rows(NamedTuple):
    labels: Ints
    """0 for a row that counts for none."""
    lengths: Floats
    """(n, 2) in the model's steps and in seconds, which are NaN for a row with no time."""


def lengths(marks: Records, continuous: bool) -> Floats:
    """A row lasts until the next, or for a usual step if a gap, a restart or the end follows."""
    steps = np.full((len(marks), 2), np.nan)
    steps[:-1, 0], steps[:-1, 1] = marks["gap"][1:], np.diff(marks["time"])
    is_cut = ~(np.isfinite(steps[:, :1]) & (steps >= 0))
    for column, cut, usual in zip(steps.T, is_cut.T, (float(not continuous), 0.0), strict=True):
        known = np.sort(column[~cut & (column > 0)])
        if continuous and len(known) >= MANY_STEPS:
            cut = cut | (column > GAP_STEPS * known[-3])
        elif len(known) and not continuous:
            usual = known[(len(known) - 1) // 2]
            cut = cut | (column > GAP_STEPS * known[int(LONG_STEP * (len(known) - 1))])
        column[cut] = usual
    steps[np.isnan(marks["time"]), 1] = np.nan
    return steps


@dataclass
class Ledger:
    spent: dict[int, Floats] = field(default_factory=dict)
    """By label, its steps and its seconds."""
    moves: Counter[tuple[int, int]] = field(default_factory=Counter)
    """From one label, or from 0 at the start, to another. A merger cancels those between two."""
    label: int = 0
    stay: Floats = field(default_factory=lambda: np.zeros(2))
    """The latest label, and the length of its stay so far."""
    rows: int = 0
    timed: int = 0

    def copy(self) -> "Ledger":
        return replace(self, spent=dict(self.spent), moves=self.moves.copy())

    def count(self, rows: Rows) -> None:
        labels, each = rows.labels[rows.labels > 0], rows.lengths.compress(rows.labels > 0, 0)
        if not len(labels):
            return
        self.rows += len(labels)
        self.timed += int(np.isfinite(each[:, 1]).sum())
        each, path = np.where(np.isnan(each), 0.0, each), np.append(self.label, labels)
        starts = np.flatnonzero(np.diff(path))
        self.moves.update(zip(path[starts].tolist(), labels[starts].tolist(), strict=True))
        firsts = np.append(0, starts[starts > 0])
        for label, length in zip(
            labels[firsts].tolist(), np.add.reduceat(each, firsts), strict=True
        ):
            self.spent[label] = self.spent.get(label, 0.0) + length
        self.stay = each[starts[-1] :].sum(axis=0) if len(starts) else self.stay + each.sum(axis=0)
        self.label = int(labels[-1])

    def relabel(self, labels: dict[int, int]) -> None:
        """Labels that become one are merged, and those that become 0 are dropped."""
        spent, moves, self.spent, self.moves = self.spent, self.moves, {}, Counter()
        for old, length in spent.items():
            if new := labels.get(old, old):
                self.spent[new] = self.spent.get(new, 0.0) + length
        for pair, count in moves.items():
            left, entered = (labels.get(label, label) for label in pair)
            if entered not in (0, left):
                self.moves[left, entered] += count
        self.label = labels.get(self.label, self.label)

    def visits(self) -> Counter[int]:
        visits = Counter[int]()
        for (_, entered), count in self.moves.items():
            visits[entered] += count
        return visits

    def usual_stay(self, label: int, visits: int) -> Floats:
        """The mean. A stay that has not ended counts only if it is the first, or raises that."""
        mean = self.spent[label] / visits
        if label != self.label or visits == 1:
            return mean
        return np.maximum(mean, (self.spent[label] - self.stay) / (visits - 1))

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "spent": [[label, *length.tolist()] for label, length in self.spent.items()],
            "moves": [[*pair, count] for pair, count in self.moves.items()],
            "stay": self.stay.tolist(),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        def whole(number: object, least: int = 0) -> int:
            return checks.whole_number("a count", number, least, 2**60)

        def length(steps: object, seconds: object) -> Floats:
            return np.array([checks.number("a length", one, 0, 1e100) for one in (steps, seconds)])

        return cls(
            {whole(label): length(*rest) for label, *rest in stored["spent"]},
            Counter({(whole(a), whole(b)): whole(count, 1) for a, b, count in stored["moves"]}),
            whole(stored["label"]),
            length(*stored["stay"]),
            whole(stored["rows"]),
            whole(stored["timed"]),
        )
