"""A burst like those that a state has always had is no regime until it outlasts them."""

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL, Space

# A change is named within this many rows, whatever came before.
LONGEST_WAIT = 12
# An earlier burst counts if it was this share as far out, and must be outlasted by this multiple.
ALIKE, OUTLAST = 0.6, 1.5


def has_precedent(values: Floats, path: Ints, onset: int, space: Space) -> bool:
    """Of the rows from `onset` on, among the earlier rows of the state that they left."""
    if len(path) - onset >= LONGEST_WAIT or space.family == CATEGORICAL or not onset:
        return False
    values, is_own = values[: len(space.floor)], path[:onset] == path[onset - 1]
    past, recent = values[:, :onset].compress(is_own, axis=1), values[:, onset:]
    if past.shape[1] < LONGEST_WAIT:
        return False
    centre = np.partition(past, past.shape[1] // 2, axis=1)[:, past.shape[1] // 2, None]
    past, recent = np.abs(past - centre), np.sort(np.abs(recent - centre), axis=1)
    usual, size = past.mean(axis=1) + np.sqrt(space.floor), recent[:, recent.shape[1] // 4]
    column = int((size / usual).argmax())
    if recent[column, -1] < usual[column]:  # Not a burst but a lull.
        return False
    calm = np.flatnonzero(past[column] <= ALIKE * size[column])
    # A run that reaches the onset is the start of this burst.
    longest = max((calm[1:] - calm[:-1]).max(initial=1) - 1, calm[:1].sum())
    return bool(recent.shape[1] < OUTLAST * longest + 2)
