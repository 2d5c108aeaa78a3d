"""Lines of a state's rows, made ready to be cut: standardised, smoothed or along one direction."""

import math

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.numerics.compiled import allocating
from sohmm.filters.numerics.linear import dot, multiply, plus, total_of

# Standardised values are clipped here, so that a spike does not decide a cut.
CLIP = 3.5
# The main direction is that of the 32nd power of the lines' covariance.
SQUARINGS = 5


@allocating
def standardise(values: Floats) -> Floats:
    """Centre and scale each line, clipping again and again until spikes have no say."""
    lines, length = values.shape
    result = np.empty((lines, length))
    for i in range(lines):
        centre, reach, spread = values[i, length // 2], np.inf, 0.0
        for _ in range(8):
            first = second = 0.0
            for t in range(length):
                deviation = min(max(values[i, t] - centre, -reach), reach)
                first, second = plus(first, deviation), plus(second, deviation * deviation)
            first, second = first / length, second / length
            centre, previous = centre + first, spread
            spread = math.sqrt(max(second - first * first, 1e-300))
            reach = CLIP * spread
            if abs(spread - previous) < 0.1 * spread:
                break
        for t in range(length):
            result[i, t] = min(max((values[i, t] - centre) / spread, -CLIP), CLIP)
    return result


@allocating
def smooth(lines: Floats, reach: int) -> tuple[Floats, float]:
    """Moving averages, and in standard errors the most that a line resembles its neighbours."""
    result, length, excess = np.empty(lines.shape), lines.shape[1], 0.0
    for i in range(len(lines)):
        line, total, square, echo = lines[i], 0.0, 1e-9, 0.0
        mean = total_of(line) / length
        for t in range(-reach, length):
            total += line[t + reach] - mean if t + reach < length else 0.0
            total -= line[t - reach - 1] - mean if t > reach else 0.0
            if t >= 0:
                result[i, t] = total / (min(t + reach + 1, length) - max(t - reach, 0))
                square += (line[t] - mean) ** 2
                echo += (line[t] - mean) * (total - line[t] + mean)
        excess = max(excess, (echo / square + 2 * reach / length) * math.sqrt(length / (4 * reach)))
    return result, excess


@allocating
def main_direction(lines: Floats) -> Floats:
    """The lines along their first principal component, found by repeated squaring."""
    if len(lines) == 1:
        return lines[0]  # type: ignore[no-any-return]
    (size, length), means = lines.shape, np.empty(len(lines))
    scatter, square, along = np.empty((size, size)), np.empty((size, size)), np.zeros(length)
    for i in range(size):
        means[i] = total_of(lines[i]) / length
        for j in range(i + 1):
            scatter[i, j] = scatter[j, i] = (
                dot(lines[i], lines[j], length) / length - means[i] * means[j]
            )
    largest = 0
    for _ in range(SQUARINGS):
        multiply(scatter, scatter, size, square)
        for i in range(size):
            largest = i if square[i, i] > square[largest, largest] else largest
        for i in range(size):
            for j in range(size):
                scatter[i, j] = square[i, j] / (square[largest, largest] + 1e-300)
    norm = math.sqrt(dot(scatter[largest], scatter[largest], size)) + 1e-300
    for i in range(size):
        for t in range(length):
            along[t] += scatter[largest, i] / norm * (lines[i, t] - means[i])
    return along
