"""Simulated futures, for forecasts of states that follow their past.

Such a forecast has a term for every path of states, too many to sum. Noise is stratified, and
keyed by the seed and the time, so a forecast is the same whenever it is asked for.
"""

import math
from statistics import NormalDist

import numpy as np

from sohmm.filters import special
from sohmm.filters.arrays import Floats
from sohmm.filters.compiled import inlined, kernel
from sohmm.filters.dynamics.semi_markov import age_bin
from sohmm.filters.emissions.layout import owner_of
from sohmm.filters.particles.layout import Live, Records

PATHS = 1024
NORMAL_GRID = np.array([NormalDist().inv_cdf((path + 0.5) / PATHS) for path in range(PATHS)])


@kernel
def simulate_paths(
    live: Live, starts: Records, terms: Floats, column: int, grid: Floats, key: int, values: Floats
) -> None:
    """Continue one column. `values` is (lags + H, paths), with the known past in its first rows.

    `starts` holds a particle a path. `terms` is (3, J): the location, scale and dof of the shared
    slots, then of the candidates; a path in a candidate has that term's index as its state.
    """
    spans, coefficients = live.window.spans, live.mixture.densities.coefficients
    states, paths = len(live.rates), len(grid)
    slots = np.empty(paths, np.int64)
    for row in range(spans[-1], len(values)):
        for path in range(paths):
            counter = 3 * (row * paths + path)
            other = int(special.uniform(key, counter) * (path + 1))
            grid[path], grid[other] = grid[other], grid[path]
            slots[path] = starts[path]["state"]
            if not starts[path]["owned"]:
                if states > 1:
                    _move(live, starts, path, special.uniform(key, counter + 1))
                slots[path] = _pick_slot(
                    live, starts[path]["state"], special.uniform(key, counter + 2)
                )
        for path in range(paths):
            slot, z = slots[path], grid[path]
            dof = terms[2, slot]
            noise = math.sqrt(dof * (special.exp(z * z / (dof - 0.5)) - 1))  # Wallace, inverted
            values[row, path] = terms[0, slot] + terms[1, slot] * math.copysign(noise, z)
        for feature in range(len(spans) - 1):
            used, width = False, spans[feature + 1] - spans[feature]
            for slot in range(len(coefficients)):
                used |= live.mixture.weight[slot] > 0 and coefficients[slot, column, feature] != 0
            if not used:
                continue
            slopes = np.empty(paths)
            for path in range(paths):
                slopes[path] = coefficients[
                    min(slots[path], len(coefficients) - 1), column, feature
                ]
            for lag in range(spans[feature] + 1, spans[feature + 1] + 1):
                for path in range(paths):
                    values[row, path] += slopes[path] / width * values[row - lag, path]


@inlined
def _move(live: Live, starts: Records, path: int, draw: float) -> None:
    particle = starts[path]
    origin = particle["state"]
    leaving = overall = -live.rates[origin, origin]
    if live.hazards.shape[1]:
        leaving = live.hazards[origin, age_bin(particle["age"])]
    particle["age"] += 1
    if draw >= leaving:
        return
    draw *= overall / leaving
    for to in range(len(live.rates)):
        if to != origin and draw >= 0:
            particle["state"], particle["age"] = to, 1
            draw -= live.rates[origin, to]


@inlined
def _pick_slot(live: Live, state: int, draw: float) -> int:
    mixture, picked = live.mixture, 0
    draw *= 1 - mixture.weight[len(mixture.weight) - 1]
    for slot in range(len(mixture.weight) - 1):
        if draw >= 0 and mixture.weight[slot] > 0 and owner_of(mixture, slot) == state:
            picked = slot
            draw -= mixture.weight[slot]
    return picked
