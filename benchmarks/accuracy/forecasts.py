"""Forecasts from a rolling origin, beside rules that need no model."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from benchmarks.accuracy.methods import Method
from benchmarks.accuracy.scores import coverage, quantile_loss
from sohmm.filters.arrays import Floats

HORIZON = 10
LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_FIRST_ORIGIN = 200
_STRIDE = 29  # shares no factor with the length of an hour, a day or a week

Rule = Callable[[Floats, int], Floats]
RULES: list[Rule] = [
    lambda past, h: np.quantile(past[-50:], LEVELS),
    lambda past, h: np.quantile(past, LEVELS),
    lambda past, h: past[-1] + np.quantile(past[h:] - past[:-h], LEVELS),
]
_RULE_MEMORY = 1000


def backtest(method: Method, values: Floats, times: Floats | None = None) -> tuple[float, float]:
    """Return quantile loss over that of the best rule for this series, and 90% coverage."""
    origins = np.arange(_FIRST_ORIGIN, len(values) - HORIZON + 1, _STRIDE)
    outcomes = values[origins[:, None] + np.arange(HORIZON)]
    forecasts = []
    for start, end in pairwise([0, *origins]):
        method.take(values[start:end], None if times is None else times[start:end])
        forecasts.append(method.quantiles(HORIZON, LEVELS))
    quantiles = np.array(forecasts)
    pasts = [values[:origin][-_RULE_MEMORY:] for origin in origins]
    best = min(quantile_loss(outcomes, _follow(rule, pasts), LEVELS) for rule in RULES)
    return quantile_loss(outcomes, quantiles, LEVELS) / best, coverage(outcomes, quantiles)


def _follow(rule: Rule, pasts: list[Floats]) -> Floats:
    return np.array([[rule(past, h) for h in range(1, HORIZON + 1)] for past in pasts])
