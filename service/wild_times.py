"""Times so far ahead that only a broken clock gives them."""

import time

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.errors import InputError

WILD_SECONDS = 86_400
"""A time this far past the server's clock is more than a wrong time zone."""

_LONGEST_LEAP = 32 * 86_400  # a monthly series passes


def refuse_leap(times: Floats, last: float | None) -> None:
    """Continuous time cannot go back, so one time from a broken clock would shut out the rest.

    A series that is dated in the future throughout, or that gets there step by step, may pass.
    """
    horizon = time.time() + WILD_SECONDS
    if times.max() > horizon:
        steps = np.diff(times, prepend=times[0] if last is None else last)
        for index in np.flatnonzero((times > horizon) & (steps > _LONGEST_LEAP))[:1]:
            raise InputError(
                f"the time at index {index} leaps {steps[index] / 86_400:,.0f} days ahead, into "
                "the future; if it is right, send it with new_sequence"
            )
