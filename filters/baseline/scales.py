"""The scales on which effects may act, and the robust likelihood that chooses among them."""

import math

import numpy as np

from sohmm.filters.arrays import Floats

# Shares of an effect that add: noise is then even, like that of counts, or in proportion.
ADDED_SHARES = (1.0, 0.5, 0.0)
# Residuals are taken to be Student's t with these degrees of freedom.
DOF = 4.0


def other_scales(values: Floats, level: float, current: Floats) -> list[Floats]:
    """For effects measured at some level. Only amounts have a zero to multiply from."""
    shares = ADDED_SHARES if level > 0 and values.min() >= 0 else ADDED_SHARES[:1]
    return [np.array([a, (1 - a) / (level or 1.0)]) for a in shares if a != current[0]]


def spread_of(residuals: Floats, least: float) -> float:
    """The size that two in three fall below."""
    place = 2 * len(residuals) // 3
    return max(float(np.partition(np.abs(residuals), place)[place]), least)


def misfit(standardised: Floats) -> Floats:
    """Nats below the peak."""
    return 0.5 * (DOF + 1) * np.log1p(standardised * standardised / DOF)


def cost_of(residuals: Floats, least: float) -> float:
    """Nats, up to a constant, at the residuals' own spread."""
    spread, squares = spread_of(residuals, least), residuals * residuals
    for _ in range(2):  # A quantile alone jumps about among rounded values.
        weighed = float((squares / (DOF + squares / spread**2)).sum()) * (DOF + 1)
        spread = max(math.sqrt(weighed / len(squares)), least)
    return float(misfit(residuals / spread).sum()) + len(residuals) * math.log(spread)
