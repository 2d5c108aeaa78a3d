"""Series that no plain HMM generated, each with the regimes that it was built to show.

A recipe turns a generator and the regime of each observation into values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.accuracy.scores import label_error
from sohmm.filters.arrays import Floats, Ints

Recipe = Callable[[Generator, Ints], NDArray[Any]]

DAY = 24
SLOPES = np.array([0.5, -1.0])
_STEP = 8  # between levels, in units of the noise
_STEADY = np.zeros(1500, dtype=np.int64)
_THREE = np.repeat([0, 1, 0, 2, 1], [330, 270, 310, 290, 300])
_TWO = np.repeat([0, 1, 0, 1], [410, 370, 340, 380])


@dataclass(frozen=True)
class Shape:
    recipe: Recipe
    truth: Ints
    tolerance: float = 0.03
    """The share of live labels that may be wrong. More only where one value says little."""

    def draw(self, seed: int) -> NDArray[Any]:
        return self.recipe(np.random.default_rng(seed), self.truth)

    def is_right(self, labels: Ints, count: int) -> bool:
        is_counted = count == len(np.unique(self.truth))
        return is_counted and label_error(self.truth, labels) <= self.tolerance


def normal(random: Generator, truth: Ints) -> Floats:
    return random.normal(size=len(truth))


def heavy_tailed(random: Generator, truth: Ints) -> Floats:
    return random.standard_t(3, len(truth))


def skewed(random: Generator, truth: Ints) -> Floats:
    return random.lognormal(sigma=0.75, size=len(truth))


def autocorrelated(random: Generator, truth: Ints, memory: float | Floats = 0.8) -> Floats:
    """First-order autoregression with variance 1, whatever the memory at each step."""
    values, memories = normal(random, truth), np.broadcast_to(memory, len(truth))
    for t in range(1, len(values)):
        values[t] = memories[t] * values[t - 1] + np.sqrt(1 - memories[t] ** 2) * values[t]
    return values


def spiky(random: Generator, truth: Ints) -> Floats:
    """One value in 200 is a spike, of any size from 30 to a million."""
    values = normal(random, truth)
    hits = random.choice(len(values), len(values) // 200, replace=False)
    values[hits] += np.exp(random.uniform(np.log(30), np.log(1e6), len(hits)))
    return values


def bursts(random: Generator, truth: Ints) -> Floats:
    """Four runs of two or three outliers, each at a height of its own."""
    values = normal(random, truth)
    for run, start in enumerate(np.linspace(0, len(values), 6, dtype=int)[1:-1]):
        values[start : start + 2 + run % 2] += random.choice([-1, 1]) * random.uniform(15, 200)
    return values


def mostly_zero(random: Generator, truth: Ints) -> Floats:
    sizes = random.gamma(1.0, 400.0, len(truth))
    return np.where(random.random(len(truth)) < 0.8, 0.0, sizes)


def constant(random: Generator, truth: Ints) -> Floats:
    return np.full(len(truth), 42.5)


def random_walk(random: Generator, truth: Ints) -> Floats:
    return normal(random, truth).cumsum()


def trend(random: Generator, truth: Ints) -> Floats:
    return random.normal(np.arange(len(truth)) / 16)


def daily_cycle(random: Generator, truth: Ints) -> Floats:
    return random.normal(5 * np.cos(2 * np.pi * np.arange(len(truth)) / DAY))


def wide(random: Generator, truth: Ints) -> Floats:
    return random.normal(size=(len(truth), 12))


def symbols(random: Generator, truth: Ints) -> NDArray[np.str_]:
    return random.integers(30, size=len(truth)).astype(str)


def changing_slope(random: Generator, truth: Ints) -> Floats:
    return random.normal(SLOPES[truth], 0.3).cumsum()


def changing_memory(random: Generator, truth: Ints) -> Floats:
    return autocorrelated(random, truth, np.array([0.9, -0.5])[truth])


def flat_line(random: Generator, truth: Ints) -> Floats:
    """A sensor that sticks at an ordinary reading."""
    return np.where(truth == 1, 20.3, 20 + normal(random, truth))


def one_column_shifts(random: Generator, truth: Ints) -> Floats:
    drifting = [recipe(random, truth) for recipe in (random_walk, trend, random_walk)]
    return np.column_stack([*drifting, levels(normal)(random, truth)])


def levels(noise: Recipe) -> Recipe:
    return lambda random, truth: (noise(random, truth).T + _STEP * truth).T


def then(recipe: Recipe, change: Callable[[Floats], Floats]) -> Recipe:
    return lambda random, truth: change(recipe(random, truth))


def _rounded(values: Floats) -> Floats:
    """To a grid coarser than the noise, so that a level has about four distinct values."""
    return np.round(values / 1.25) * 0.066


_NOISES: dict[str, Recipe] = {
    "normal noise": normal,
    "heavy-tailed noise": heavy_tailed,
    "skewed noise": skewed,
    "autocorrelated noise": autocorrelated,
    "spikes": spiky,
    "bursts of outliers": bursts,
    "rounded noise": then(normal, _rounded),
    "mostly zero": mostly_zero,
    "constant": constant,
    "random walk": random_walk,
    "trend": trend,
    "daily cycle": daily_cycle,
    "noise in 12 columns": wide,
    "30 random symbols": symbols,
}
_LEVELS: dict[str, Recipe] = {
    "levels": levels(normal),
    "levels, tiny units": then(levels(normal), lambda values: values / 1e10),
    "levels, huge offset": then(levels(normal), lambda values: values - 3e9),
    "levels, heavy tails": levels(heavy_tailed),
    "levels, autocorrelated": levels(autocorrelated),
    "levels, spikes": levels(spiky),
    "levels, rounded": then(levels(normal), _rounded),
    "levels, no noise": levels(constant),
    "levels, orders of magnitude apart": then(levels(normal), lambda values: np.exp(values / 3)),
    "levels, one of exact zeros": lambda random, truth: (truth > 0) * random.normal(_STEP * truth),
    "levels, daily cycle": levels(daily_cycle),
}
SHAPES = {
    **{name: Shape(recipe, _STEADY) for name, recipe in _NOISES.items()},
    **{name: Shape(recipe, _THREE) for name, recipe in _LEVELS.items()},
    "change of slope": Shape(changing_slope, _TWO),
    "change of autocorrelation": Shape(changing_memory, _TWO, tolerance=0.1),
    "flat line": Shape(flat_line, _TWO),
    "one column shifts, three drift": Shape(one_column_shifts, _TWO),
}
