"""The rows that states are compared on: the window, and an archive of each state's first rows.

The archive is a label's reference. It keeps a state known on every rung however long it is absent,
and shows whether the state has moved from what its label first stood for.
"""

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.layout import Space
from sohmm.filters.inference.ladder import Ladder, climb, without_oldest
from sohmm.filters.inference.window import Window, empty_window, readjust
from sohmm.filters.learning.samples import Rows

# A state's rows are archived, as they leave the window, until it has this many: enough for seven
# blocks on the widest rung. Wide vectors keep fewer, so as to hold at most MOST_ARCHIVED numbers.
ARCHIVED_ROWS, MOST_ARCHIVED = 1024, 16384


class Memory:
    """The ladders are a cache: they are a function of the rows, the season and the grain."""

    archived: Ints
    """The state of each archived row."""

    def __init__(self, window: Window) -> None:
        self.archive = empty_window(0, len(window.unit), window.spans)
        self.hold(self.archive.marks[:0], self.archive.values[:0], window.known[:0])
        self.ladders: list[Ladder | None] = [None, None]
        self._basis, self._most = b"", min(ARCHIVED_ROWS, MOST_ARCHIVED // len(window.unit))

    def rows(self, window: Window, space: Space, first: int) -> Rows:
        """Of the archive, and of the window from row `first`."""
        basis = b"".join(
            map(np.ndarray.tobytes, (window.season, window.unit, window.scale, space.grain))
        )
        if basis != self._basis:
            self._basis = basis
            self.ladders = [ladder and Ladder(ladder.blocks, 0) for ladder in self.ladders]
            self.archive = self.archive._replace(
                unit=window.unit, scale=window.scale, season=window.season
            )
            readjust(self.archive)
        old, recent = self.ladders
        if old is None or old.rows < len(self.archive.marks):
            old = climb(self.archive, space, 0, old)
        recent = climb(window, space, first, recent)
        self.ladders = [old, recent]
        path = window.marks["state"][first : first + recent.rows].astype(np.int64)
        return Rows((old, recent), (self.archived, path))

    def revise(self, known: Floats) -> None:
        """The archived rows have other effects, as do the window's."""
        self.hold(self.archive.marks, self.archive.values, known)
        self._basis = b""

    def forget_window(self) -> None:
        """Its rows have changed other than by growing."""
        self.ladders[1] = self.ladders[1] and Ladder(self.ladders[1].blocks, 0)

    def take_oldest(self, window: Window, first: int, count: int) -> None:
        """These rows are about to leave the window."""
        states = window.marks["state"][first : first + count]
        held = np.bincount(self.archived, minlength=states.max() + 1)
        if held[states].min() < self._most:
            wanted = self._are_first(np.append(self.archived, states))[-len(states) :]
            self.add(window, first + np.flatnonzero(wanted))
        recent = self.ladders[1]
        self.ladders[1] = without_oldest(recent, count) if recent and count < recent.rows else None

    def _are_first(self, states: Ints) -> Flags:
        """Whether each row is among as many of its state's first as are kept."""
        most, are_first = self._most, states >= 0
        for state in np.flatnonzero(np.bincount(states[are_first]) > most).tolist():
            are_first[np.flatnonzero(states == state)[most:]] = False
        return are_first

    def add(self, window: Window, index: Ints) -> None:
        old = self.archive
        self.hold(
            np.concatenate([old.marks, window.marks[index]]),
            np.concatenate([old.values, window.values[index]]),
            np.concatenate([old.known, window.known[index]]),
        )

    def assign(self, states: Ints) -> None:
        """Give the archived rows other states. Those given -1 are dropped."""
        if not len(states) or np.array_equal(states, self.archived):
            return
        self.archive.marks["state"] = self.archived = states
        if not (kept := self._are_first(states)).all():
            self.hold(self.archive.marks[kept], self.archive.values[kept], self.archive.known[kept])
            self.ladders[0] = None

    def hold(self, marks: np.ndarray, values: Floats, known: Floats) -> None:
        marks["gap"] = 1.0
        self.archive = self.archive._replace(
            marks=marks, values=values, adjusted=values.copy(), known=known
        )
        self.archive.clock.size = len(marks)
        self.archived = marks["state"].astype(np.int64)
        if len(marks):
            readjust(self.archive)
