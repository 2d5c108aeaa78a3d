"""How much to believe each value about the state, when values depend on each other.

Autoregression predicts well and labels badly: it follows a change of level within a few steps,
and it lets every wobble in the innovations flip the state. So where the past matters, states are
weighed by a tempered predictive density times an *anchor*: each column's fit to the state's level.
The anchor is absent for white noise, whose density already knows the level, and for a random walk,
which has none. Predictions themselves are never tempered.
"""

import math

from sohmm.filters import special
from sohmm.filters.arrays import Floats
from sohmm.filters.compiled import inlined, inner
from sohmm.filters.emissions.layout import Mixture, Space

# With the past explaining everything, it takes this many more values to say what one would.
TEMPERING = 8.0
# The anchor fades as this power of what the past leaves unexplained, and is shared among columns
# by this power of their number, since they tend to move together.
FADING, SHARING = 0.35, 0.25
# Heavy tails, so that a spike does not pull toward the broadest state.
ANCHOR_DOF = 4.0


@inner
def estimate(space: Space, mixture: Mixture, counts: Floats) -> None:
    """Set the temper, each column's anchor weight and each state's level, from the densities."""
    anchor, densities, modes = mixture.anchor, mixture.densities, len(mixture.owner)
    columns, dependence = len(space.floor), 0.0
    for j in range(columns):
        explained, total = 0.0, 1e-9
        for mode in range(modes):
            follows = mixture.weight[modes + mode]
            left = (densities.scale[modes + mode, j] / densities.scale[mode, j]) ** 2
            if follows > 0 and left < 1 and not space.lags_declared:
                explained += counts[mode] * (1 - left)
            total += counts[mode]
        explained /= total
        anchor.weight[j] = explained * (1 - explained) ** FADING / columns**SHARING
        dependence += explained / columns
        for state in range(len(anchor.centre)):
            origin = mean = square = total = 0.0
            for mode in range(modes):
                if mixture.owner[mode] == state:
                    origin = densities.location[mode, j] if total == 0 else origin
                    apart, weight = densities.location[mode, j] - origin, counts[mode] + 1e-9
                    total += weight
                    mean += weight * apart
                    square += weight * (apart * apart + densities.scale[mode, j] ** 2)
            anchor.centre[state, j] = origin + mean / total
            variance = square / total - (mean / total) ** 2
            anchor.spread[state, j] = math.sqrt(max(variance, space.floor[j]))
    anchor.dependence[0] = dependence
    anchor.temper[0] = 1 / (1 + TEMPERING * dependence)


@inlined
def log_fit(value: float, centre: float, spread: float) -> float:
    z = (value - centre) / spread
    return -0.5 * (ANCHOR_DOF + 1) * special.log(1 + z * z / ANCHOR_DOF) - special.log(spread)
