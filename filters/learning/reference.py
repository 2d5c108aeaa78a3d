"""Whether a state has moved from what its label first stood for: its earliest rows."""

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL, Space

# A reference is this many rows at most, and is compared with half as many of the latest.
SETTLED = 512
# Fewer rows than this say too little to keep two states apart.
LEAST_ROWS = 64
# Spreads that a level may move. A ramp cut in two shows 3.46.
DRIFT = 3.5
# No decision turns on less than this share of that.
SLIGHT = 0.15
# A column has no level if its quarters, or its previous value, explain this much of its variance.
QUARTERS_SHARE, PREVIOUS_SHARE = 0.25, 0.8


class References:
    """Of the rows in the archive and the window, in order."""

    def __init__(self, values: Floats, path: Ints, space: Space) -> None:
        self._values, self._path, self._space = values, path, space

    def latest(self, state: int) -> Ints:
        """Places, counted back from the end, of the rows that are nearer where a state is now."""
        places = np.flatnonzero(self._path == state)
        rows = self._values[places[: len(places) // LEAST_ROWS * LEAST_ROWS]]
        levels = np.median(rows.reshape(-1, LEAST_ROWS, rows.shape[1]), axis=1)
        column = np.abs(self.drift(state)).argmax()
        start, now = self.level(state)[column], levels[-1, column]
        is_early = np.abs(levels[:, column] - start) <= np.abs(levels[:, column] - now)
        return places[LEAST_ROWS * (np.flatnonzero(is_early).max(initial=0) + 1) :] - len(
            self._path
        )

    def level(self, state: int) -> Floats:
        return np.asarray(np.median(self._values[self._path == state][:SETTLED], axis=0))

    def drift(self, state: int) -> Floats:
        """How far each column has moved, as a share of what is allowed."""
        if len(places := np.flatnonzero(self._path == state)) < 2 * SETTLED:
            return np.zeros(self._values.shape[1])
        first, last = places[:SETTLED], places[-SETTLED // 2 :]
        return self._apart(self._values.take(first, 0), self._values.take(last, 0))

    def are_apart(self, first: int, second: int) -> bool:
        one, other = (self._values[self._path == state][:SETTLED] for state in (first, second))
        if min(len(one), len(other)) < LEAST_ROWS or max(len(one), len(other)) < SETTLED:
            return False
        # Rows near the border between the two have changed sides since they were parted.
        return bool(
            (np.minimum(*np.abs([self._apart(one, other), self._apart(other, one)])) > 0.6).any()
        )

    def _apart(self, reference: Floats, later: Floats) -> Floats:
        """A trend or a random walk is defined by its steps, so it never moves."""
        if self._space.family == CATEGORICAL:
            return np.zeros(1)
        (low, centre, high), (lower, moved, higher) = (
            np.sort(rows, axis=0)[[len(rows) // 6, len(rows) // 2, -1 - len(rows) // 6]]
            for rows in (reference, later)
        )
        floor = np.sqrt(self._space.floor) + np.sqrt(self._space.grain)
        spread = np.maximum(high - low, higher - lower) / 2 + floor
        drift = (moved - centre) / spread / DRIFT
        if np.abs(drift).max() < SLIGHT:
            return np.zeros(len(drift))
        scaled = np.clip((reference - centre) / ((high - low) / 2 + floor), -3, 3)
        scaled = scaled[: len(scaled) // 4 * 4] - scaled.mean(axis=0)
        variance = (scaled * scaled).mean(axis=0) + 1e-9
        slow = scaled.reshape(4, -1, len(centre)).mean(axis=1).var(axis=0) / variance
        echo = (scaled[1:] * scaled[:-1]).mean(axis=0) / variance
        has_level = (slow < QUARTERS_SHARE) & (echo * echo < PREVIOUS_SHARE)
        return np.asarray(has_level * drift)
