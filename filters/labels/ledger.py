"""How long each label has held and how often it was entered, counted rather than estimated.

The model's own rates lean on priors and on each other, which suits a forecast but not a report.
"""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.forms import checks
from sohmm.filters.numerics.compiled import allocating, allocating_kernel
from sohmm.filters.numerics.linear import ranked

# A step is a gap in the record if it is this many times as long as nine in ten steps are.
GAP_STEPS, LONG_STEP = 10, 0.9
# Under continuous dynamics long steps may be the rule, so a gap must stand out among this many.
MANY_STEPS = 500
# Figures are given by time if this share of the rows had one.
TIMED = 0.9


# A label, its rows, those of them that had a time, and their length in steps and in seconds.
Stay = tuple[int, int, int, float, float]
STAY = np.dtype(
    [("label", "i8"), ("rows", "i8"), ("timed", "i8"), ("steps", "f8"), ("seconds", "f8")]
)


def stays_of(marks: Records, continuous: bool, first: int, labels: Ints) -> list[Stay]:
    """Of the rows from `first` on that have these labels. Those with 0 count for none."""
    stays = np.zeros(len(labels), STAY)
    count = _set_stays(marks, continuous, first, labels, stays)
    return list(stays[:count].tolist())


@allocating_kernel
def _set_stays(marks: Records, continuous: bool, first: int, labels: Ints, stays: Records) -> int:
    steps, seconds = _lengths(marks, continuous, False), _lengths(marks, continuous, True)
    count = 0
    for i in range(len(labels)):
        if labels[i] > 0:
            count += count == 0 or stays[count - 1]["label"] != labels[i]
            stay, is_timed = stays[count - 1], not math.isnan(marks[first + i]["time"])
            stay["label"] = labels[i]
            stay["rows"] += 1
            stay["timed"] += is_timed
            stay["steps"] += steps[first + i]
            stay["seconds"] += seconds[first + i] if is_timed else 0.0
    return count


@allocating
def _lengths(marks: Records, continuous: bool, in_seconds: bool) -> Floats:
    """A row lasts until the next, or for a usual step if a gap, a restart or the end follows."""
    steps, known, size = np.empty(len(marks)), np.empty(len(marks)), 0
    for i in range(len(marks) - 1):
        gap = marks[i + 1]["gap"]
        step = marks[i + 1]["time"] - marks[i]["time"] if in_seconds else gap
        steps[i] = known[size] = step if math.isfinite(gap) and step >= 0 else math.nan
        size += steps[i] > 0
    steps[len(marks) - 1] = math.nan
    usual, longest = 0.0 if continuous or in_seconds else 1.0, math.inf
    if continuous and size >= MANY_STEPS:
        longest = GAP_STEPS * ranked(known[:size], size - 3)
    elif size and not continuous:
        usual = ranked(known[:size], (size - 1) // 2)
        longest = GAP_STEPS * ranked(known[:size], int(LONG_STEP * (size - 1)))
    for i in range(len(marks)):
        steps[i] = steps[i] if steps[i] <= longest else usual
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

    def count(self, stays: list[Stay]) -> None:
        for label, rows, timed, *figures in stays:
            length = np.array(figures)
            self.rows, self.timed = self.rows + rows, self.timed + timed
            self.spent[label] = self.spent[label] + length if label in self.spent else length
            if label != self.label:
                self.moves[self.label, label] += 1
            self.label, self.stay = label, self.stay + length if label == self.label else length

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
