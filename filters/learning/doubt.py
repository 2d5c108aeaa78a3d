"""How sure the count of states is.

The count is of regimes by the learner's own criterion, so the doubt is about what more values would
make it decide: one state more, nearly accepted or too faint to have been seen yet, or one fewer.
"""

import math

import numpy as np

from sohmm.filters.learning.structure import Structure

# After this many values, a faint state is half as likely to be hiding as it was at first. Where all
# known states are plainly apart, faint ones are not expected, and the second figure applies.
FAINT_PATIENCE, PLAIN_PATIENCE = 15.0, 2.0
# On true HMMs, any doubt that is more than slight has hidden up to this much more.
SLIGHT, UNDERSTATED = 0.05, 0.7
# That alone never makes another count the likeliest, which takes a little more than this.
EVEN = 0.58
# Chances below this are left out.
NEGLIGIBLE = 1e-4


def _logistic(x: float) -> float:
    return 1 / (1 + math.exp(min(-x, 50.0)))


def weigh(structure: Structure, observed: int, best_surplus: float) -> tuple[float, float]:
    """The chances of a state more, and of a state fewer."""
    least, has_faint = math.inf, structure.states == 1
    if structure.states > 1 and len(faint := structure.standing[~structure.contrast["is_plain"]]):
        least, has_faint = np.fmin.reduce(faint, initial=least), True
    patience, misfit = FAINT_PATIENCE if has_faint else PLAIN_PATIENCE, structure.misfit
    # A value that no state explains may have been a brief visit to an unseen one.
    strays = float(structure.trial.fit.posterior.share[-1].sum()) * 25 / (25 + observed)
    reasons = [
        0.6 * patience / (patience + observed),
        0.5 * _logistic(best_surplus / 3),
        0.3 * -math.expm1(-strays),
        # The more that the states leave unexplained, the more their number depends on chance.
        0.3 * -math.expm1(-3 * max(misfit - 0.02, 0.0)),
    ]
    doubt = max(-math.expm1(-10 * max(misfit, 0.0)), patience / (patience + observed))
    fewer = 0.3 * _logistic(2 * (1 - float(least))) * doubt
    more = 1 - math.prod([1 - chance for chance in reasons])
    excess = max(more - SLIGHT, 0.0)
    raised = more + (1 - more) * UNDERSTATED * excess / (excess + SLIGHT)
    return max(more, min(raised, EVEN)), fewer


def chance_of_onset(gap: float) -> float:
    """That a proposal with this gap, short of what is needed, will yet become a state."""
    return 0.6 * _logistic((min(gap, 1.0) - 0.9) / 0.08)


def posterior(count: int, more: float, fewer: float, candidate: float) -> dict[int, float]:
    """Each further state is a third as likely as the one before, given that one."""
    extra = np.append(1 - more, more * np.array([2 / 3, 2 / 9, 1 / 9]))
    chances = np.convolve(np.convolve(extra, [fewer, 1 - fewer]), [1 - candidate, candidate])
    kept = {m: p for m, p in enumerate(chances.tolist(), count - 1) if p > NEGLIGIBLE and m > 0}
    return {m: p / sum(kept.values()) for m, p in kept.items()}
