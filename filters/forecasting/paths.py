"""Simulated futures, for forecasts of states that follow their past.

Such a forecast has a term for every path of states, too many to sum. Noise is stratified, and
keyed by the seed and the time, so a forecast is the same whenever it is asked for.
"""

import math
from statistics import NormalDist

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.dynamics.semi_markov import age_bin
from sohmm.filters.emissions.counts import LEAST_MEAN
from sohmm.filters.emissions.lags import UNIT_ROOT
from sohmm.filters.emissions.layout import COUNTS, owner_of
from sohmm.filters.inference.layout import Live, Records
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import allocating_kernel, inlined, inner

# Stratified, these place a 5% quantile to about a twentieth of a standard deviation.
PATHS = 1024
# Resets are rare below this share of the values that follow their past.
RARE_RESET = 0.03
# Up to this mean a count is found by summing its masses, as far as the second figure.
SUMMED_MEAN, SUMMED_COUNTS = 20.0, 2000
NORMAL_GRID = np.array([NormalDist().inv_cdf((path + 0.5) / PATHS) for path in range(PATHS)])


@allocating_kernel
def simulate_paths(
    live: Live,
    starts: Records,
    terms: Floats,
    column: int,
    gains: Floats,
    grid: Floats,
    key: int,
    values: Floats,
) -> None:
    """Continue one column. `values` is (lags + H, paths), with the known past in its first rows.

    `starts` holds a particle a path. `terms` is (3, J): the location, scale and dof of the shared
    slots, then of the candidates; a path in a candidate has that term's index as its state.
    Counts are drawn at each step's gain, which is then taken out again.
    """
    spans, coefficients = live.window.spans, live.mixture.densities.coefficients
    states, paths, is_counts = len(live.rates), len(grid), live.space.family == COUNTS
    slots, stand_in = np.empty(paths, np.int64), np.empty(len(coefficients), np.int64)
    _set_stand_ins(live, column, stand_in)
    for row in range(spans[-1], len(values)):
        for path in range(paths):
            counter = 3 * (row * paths + path)
            other = int(special.uniform(key, counter) * (path + 1))
            grid[path], grid[other] = grid[other], grid[path]
            slots[path] = starts[path]["state"]
            if not starts[path]["owned"]:
                if states > 1:
                    _move(live, starts, path, special.uniform(key, counter + 1))
                draw = special.uniform(key, counter + 2)
                slots[path] = stand_in[_pick_slot(live, starts[path]["state"], draw)]
        for path in range(paths):
            slot, z = slots[path], grid[path]
            dof = terms[2, slot]
            noise = math.sqrt(dof * (special.exp(z * z / (dof - 0.5)) - 1))  # Wallace, inverted
            noise = 0.0 if is_counts else terms[1, slot] * math.copysign(noise, z)
            values[row, path] = terms[0, slot] + noise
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
        for path in range(paths if is_counts else 0):
            mean, gain = values[row, path], gains[row - spans[-1]]
            mean = mean if mean > 0 else LEAST_MEAN
            values[row, path] = _count_at(grid[path], mean * gain, terms[1, slots[path]]) / gain


@inner
def _count_at(z: float, mean: float, dispersion: float) -> float:
    """The negative binomial's quantile at a normal score."""
    if mean > SUMMED_MEAN:  # As a gamma law of the same variance, by Wilson and Hilferty.
        ninth = (1 / mean + dispersion) / 9
        return float(np.floor(mean * max(1 - ninth + z * math.sqrt(ninth), 0.0) ** 3 + 0.5))
    count, left = 0, special.normal_tail(-z)
    mass = math.exp(-math.log1p(mean * dispersion) / dispersion)
    while left > mass and count < SUMMED_COUNTS:
        left -= mass
        mass *= mean * (1 + dispersion * count) / ((1 + dispersion * mean) * (count + 1))
        count += 1
    return float(count)


@inlined
def _set_stand_ins(live: Live, column: int, stand_in: Ints) -> None:
    """The slot to use for each. A walk's rare resets are spikes among its lags, not a way home."""
    weight, modes = live.mixture.weight, len(live.mixture.owner)
    for level in range(modes):
        lagged, persistence = modes + level, 0.0
        for coefficient in live.mixture.densities.coefficients[lagged, column]:
            persistence += coefficient
        is_walk = persistence > UNIT_ROOT and weight[level] < RARE_RESET * weight[lagged]
        stand_in[level], stand_in[lagged] = lagged if is_walk else level, lagged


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
