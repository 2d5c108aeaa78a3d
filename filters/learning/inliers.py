"""The rows that a state starts from, when there is no model yet to tell its outliers."""

import numpy as np

from sohmm.filters.arrays import Floats, ones
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.learning.layout import Block
from sohmm.filters.numerics.compiled import kernel
from sohmm.filters.numerics.linear import ranked

# A value this many median deviations out is an outlier.
REACH = 10.0


def inliers(block: Block) -> Floats:
    """A (1, T) share that leaves out rows which are far from the median in many columns."""
    share = ones(1, len(block.rows.partial))
    if block.space.family == REAL:
        _leave_out_far(block, np.zeros((2, share.shape[1])), share[0])
    return share


@kernel
def _leave_out_far(block: Block, work: Floats, share: Floats) -> None:
    line, near, length, columns = work[0], work[1], len(share), len(block.space.floor)
    for j in range(columns):
        values = block.rows.values[j]
        for t in range(length):
            line[t] = values[t]
        middle = ranked(line, (length - 1) // 2)
        for t in range(length):
            line[t] = abs(values[t] - middle)
        reach = REACH * ranked(line, length // 2)
        for t in range(length):
            near[t] += abs(values[t] - middle) <= reach or reach == 0
    inside = 0
    for t in range(length):
        inside += near[t] > 0.7 * columns
    for t in range(length if inside > 1 else 0):
        share[t] = near[t] > 0.7 * columns
