"""Forecasts from what followed the moments of the past that were most like now.

A ridge regression on a column's latest values and moving averages predicts each step ahead, from
every row. The *analogues* are the rows nearest to the last in that prediction, in volatility and in
time. Their outcomes, moved by the difference in prediction, are a sample of the forecast, with
whatever skew, atoms and fading bursts the column has. Shapes use n for rows and H for steps.
"""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.numerics.compiled import kernel

# The regression's features: this many single lags, and averages of these widths. The others are
# taken relative to the middle average, so that shrinking them leaves a forecast at the local level.
LAGS = 12
WIDTHS = np.array([4.0, 16.0, 64.0])
# The ridge penalty, in rows of evidence, and the rows after which evidence counts half.
RIDGE, HALF_LIFE = 50.0, 1000.0
# Changes that the volatility averages.
VOLATILITY_WIDTH = 12.0
# Analogues for each square root of the rows.
ANALOGUES = 4.0
# What volatility and the logarithm of age count for in the distance, beside the prediction.
BY_VOLATILITY, BY_AGE = 0.5, 0.3
# Values are linear within this share of their middle 80%, and logarithmic far beyond it.
LINEAR = 0.5
# Steps share a fit up to each of these, so a step's forecast does not depend on the horizon.
STAGES = (16, 64, 256, 1024)


class Past(NamedTuple):
    """One column, on a scale where spikes cannot dominate a fit."""

    centre: float
    unit: float
    values: Floats  # (n,)
    level: Floats  # (n,) the middle average
    features: Floats  # (features, n)
    volatility: Floats  # (n,)

    @classmethod
    def of(cls, values: Floats) -> "Past":
        recent = np.sort(values[-1024:])
        low, centre, high = recent[len(recent) * np.array([1, 5, 9]) // 10].tolist()
        unit = LINEAR * (high - low or float(np.abs(values - centre).mean()) or 1.0)
        squashed = np.arcsinh((values - centre) / unit)
        level, volatility = np.empty((2, len(values)))
        features = np.empty((len(WIDTHS) + LAGS + 1, len(values)))
        _describe(squashed, WIDTHS, level, features, volatility)
        return cls(centre, unit, squashed, level, features, volatility / volatility.mean())

    def restored(self, squashed: Floats) -> Floats:
        return np.sinh(squashed) * self.unit + self.centre

    def predictions(self, steps: range) -> Floats:
        """(H, n) from each row. The steps must lie in one stage."""
        stage = next(end for end in STAGES if end >= steps[-1])
        rows = len(self.values) - min(stage, len(self.values) // 4)
        weights = np.exp2(np.arange(-rows, 0) / HALF_LIFE) / (self.volatility[:rows] + 0.5)
        features = self.features[:, :rows]
        weighted = features * weights
        gram = weighted @ features.T
        penalty = RIDGE * gram[0, 0] * (weights @ weights) / weights.sum() ** 2 + 1e-9
        gram[np.diag_indices(len(gram))] += penalty
        outcomes = _ahead(self.values, steps, rows) - self.level[:rows]
        slopes = np.linalg.solve(gram, weighted @ outcomes.T)
        return np.asarray(slopes.T @ self.features + self.level)

    def sample(self, steps: range, predictions: Floats) -> Floats:
        """(H, analogues) outcomes, in order."""
        length = len(self.values)
        count = min(int(ANALOGUES * math.sqrt(length)), length // 2)
        calm = np.log(self.volatility + 0.1)
        apart = BY_VOLATILITY / (calm.std() + 1e-9) * np.abs(calm - calm[-1])
        apart += BY_AGE * np.log(np.arange(length + 29.0, 29.0, -1))
        shifts = predictions[:, -1:] - predictions
        distances = np.abs(shifts) / (shifts.std(axis=1, keepdims=True) + 1e-12) + apart
        for row, step in zip(distances, steps, strict=True):
            row[-step:] = math.inf
        nearest = np.argpartition(distances, count, axis=1)[:, :count]
        outcomes = self.values[nearest + np.array(steps)[:, None]]
        outcomes += np.take_along_axis(shifts, nearest, axis=1)
        outcomes.sort(axis=1)
        # Far out the scale is exponential, so a poor fit could otherwise reach any size.
        low, high = self.restored(np.array([self.values.min(), self.values.max()])).tolist()
        reach = np.array([2 * low - high, 2 * high - low])
        return self.restored(outcomes.clip(*np.arcsinh((reach - self.centre) / self.unit)))


def stages(steps: range) -> list[range]:
    ends = zip((0, *STAGES), STAGES, strict=False)
    parts = (range(max(start + 1, steps.start), min(end + 1, steps.stop)) for start, end in ends)
    return [part for part in parts if part]


def _ahead(values: Floats, steps: range, rows: int) -> Floats:
    """(H, rows) what came so many steps after each of the first rows."""
    return np.array([values[step : step + rows] for step in steps])


@kernel
def _describe(
    values: Floats, widths: Floats, level: Floats, features: Floats, volatility: Floats
) -> None:
    lags = len(features) - len(widths) - 1
    middle, moving, total = lags + len(widths) // 2, 0.0, 0.0
    for t in range(len(values)):
        for k in range(len(widths)):
            before = features[lags + k, t - 1] if t else 0.0
            features[lags + k, t] = before + (values[t] - before) * (1 / min(widths[k], t + 1))
        change = abs(values[t] - values[max(t - 1, 0)])
        moving += (change - moving) * (1 / min(VOLATILITY_WIDTH, t + 1))
        level[t], volatility[t] = features[middle, t], moving + 1e-12
        total += level[t]
    for t in range(len(values)):
        for lag in range(lags):
            features[lag, t] = values[max(t - lag, 0)] - level[t]
        for k in range(len(widths)):
            features[lags + k, t] -= level[t]
        features[middle, t], features[-1, t] = level[t] - total / len(values), 1.0
