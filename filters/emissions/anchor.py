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
from sohmm.filters.emissions.layout import Mixture, Scratch, Space

# With the past explaining everything, it takes this many more values to say what one would.
TEMPERING = 8.0
# The anchor gives back what tempering took, fading as this power of what the past leaves
# unexplained. Columns tend to move together, so they share it by this power of their number, and
# by how well each parts the states.
FADING, SHARING = 0.35, 0.25
# Heavy tails, so that a spike does not pull toward the broadest state.
ANCHOR_DOF = 4.0


@inner
def estimate(space: Space, mixture: Mixture, counts: Floats, scratch: Scratch) -> None:
    """Set the temper, each column's anchor weight and each state's level, from the densities."""
    anchor, densities, modes = mixture.anchor, mixture.densities, len(mixture.owner)
    columns, dependence, clearest, total = len(space.floor), 0.0, 1e-9, 1e-9
    explained, parting = scratch.vectors[0], scratch.vectors[1]
    for mode in range(modes):
        total += counts[mode]
    for j in range(columns):
        _set_levels(space, mixture, counts, j)
        explained[j], parting[j] = 0.0, math.log(0.5 * densities.scale[2 * modes, j])
        for mode in range(modes):
            left = (densities.scale[modes + mode, j] / densities.scale[mode, j]) ** 2
            if mixture.weight[modes + mode] > 0 and left < 1 and not space.lags_declared:
                explained[j] += counts[mode] / total * (1 - left)
            parting[j] -= counts[mode] / total * math.log(anchor.spread[mixture.owner[mode], j])
        dependence += explained[j] / columns
        clearest = max(clearest, parting[j])
    anchor.dependence[0] = dependence
    anchor.temper[0] = 1 / (1 + TEMPERING * dependence)
    for j in range(columns):
        share = (max(parting[j], 0.0) / clearest) ** 2 / columns**SHARING if columns > 1 else 1.0
        anchor.weight[j] = (1 - anchor.temper[0]) * (1 - explained[j]) ** FADING * share


@inner
def _set_levels(space: Space, mixture: Mixture, counts: Floats, column: int) -> None:
    anchor, densities = mixture.anchor, mixture.densities
    for state in range(len(anchor.centre)):
        origin = mean = square = total = 0.0
        for mode in range(len(mixture.owner)):
            if mixture.owner[mode] == state:
                origin = densities.location[mode, column] if total == 0 else origin
                apart, weight = densities.location[mode, column] - origin, counts[mode] + 1e-9
                total += weight
                mean += weight * apart
                square += weight * (apart * apart + densities.scale[mode, column] ** 2)
        anchor.centre[state, column] = origin + mean / total
        variance = square / total - (mean / total) ** 2
        anchor.spread[state, column] = math.sqrt(max(variance, space.floor[column]))


@inlined
def log_fit(value: float, centre: float, spread: float) -> float:
    z = (value - centre) / spread
    return -0.5 * (ANCHOR_DOF + 1) * special.log(1 + z * z / ANCHOR_DOF) - special.log(spread)
