"""Expectation-maximisation on a window of rows, on top of the folded evidence of older ones.

It works on the standard, label-free likelihood. Labels are attached afterwards.
"""

import math

from sohmm.filters.compiled import kernel
from sohmm.filters.learning.expectation import expect
from sohmm.filters.learning.layout import Block, Fit
from sohmm.filters.learning.maximisation import gather, maximise

# EM stops once a pass gains less than this many nats, plus some a row: no decision turns on that.
TOLERANCE, ROW_TOLERANCE = 0.4, 0.001
# All later passes together are expected to gain at most this multiple of the last.
PROSPECT = 3.0
# Where `improve` starts: from parameters, from shares that the last E-step left, or from shares
# that were made up, with no densities behind them.
FROM_PARAMETERS, FROM_SHARES, FROM_GUESS = range(3)


@kernel
def improve(block: Block, fit: Fit, start: int, steps: int, target: float) -> tuple[float, float]:
    """Take up to `steps` half steps, E and M in turn, while they help and may reach the target.

    Returns the last E-step's log likelihood and the last M-step's cost of the parameters.
    """
    log_likelihood, cost, score = -math.inf, 0.0, -math.inf
    tolerance = TOLERANCE + ROW_TOLERANCE * len(block.rows.partial)
    for step in range(steps):
        if (step % 2 == 0) == (start == FROM_PARAMETERS):
            log_likelihood = expect(block, fit)
            previous, score = score, log_likelihood - cost
            progress = score - previous if step != 2 else math.inf  # The start had no cost.
            if progress < tolerance or score + PROSPECT * progress < target:
                break
        else:
            gather(block, fit, start == FROM_GUESS and step == 0)
            cost = maximise(block, fit)
    return log_likelihood, cost
