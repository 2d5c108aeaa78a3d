"""A burst like those that a state has always had is no regime until it outlasts them."""

import math

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL, Space
from sohmm.filters.numerics.compiled import kernel
from sohmm.filters.numerics.linear import plus

# A change is named within this many rows, whatever came before.
LONGEST_WAIT = 12
# An earlier burst counts if it was this share as far out, and must be outlasted by this multiple.
ALIKE, OUTLAST = 0.6, 1.5
# The centre is the median of at most this many rows.
SAMPLED = 128


def has_precedent(values: Floats, path: Ints, onset: int, space: Space) -> bool:
    """Of the (T, d) rows from `onset` on, among the earlier rows of the state that they left."""
    if len(path) - onset >= LONGEST_WAIT or space.family == CATEGORICAL or not onset:
        return False
    past = values[:onset].compress(path[:onset] == path[onset - 1], axis=0)
    if len(past) < LONGEST_WAIT:
        return False
    sample = np.sort(past[:: 1 + len(past) // SAMPLED], axis=0)
    centre = sample[len(sample) // 2]
    recent = np.sort(np.abs(values[onset:] - centre), axis=0)
    return _has_outlasted(space, past, centre, recent)


@kernel
def _has_outlasted(space: Space, past: Floats, centre: Floats, recent: Floats) -> bool:
    """`recent` has each column's distances from its centre, in order."""
    column, furthest, is_lull = 0, -1.0, False
    for j in range(len(centre)):
        usual = math.sqrt(space.floor[j])
        for t in range(len(past)):
            usual = plus(usual, abs(past[t, j] - centre[j]) * (1 / len(past)))
        if recent[len(recent) // 4, j] > furthest * usual:
            column, furthest = j, recent[len(recent) // 4, j] / usual
            is_lull = recent[len(recent) - 1, j] < usual
    run = longest = 0
    for t in range(len(past)):
        is_calm = abs(past[t, column] - centre[column]) <= ALIKE * recent[len(recent) // 4, column]
        # A run that reaches the onset is the start of this burst.
        longest, run = max(longest, run * is_calm), 0 if is_calm else run + 1
    return not is_lull and len(recent) < OUTLAST * longest + 2
