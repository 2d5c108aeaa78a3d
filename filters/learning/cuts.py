"""Ways to divide a state's rows in two, as starting points for EM."""

from collections.abc import Iterator

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.compiled import kernel
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.learning.trial import Trial

# Rows on each side of a moving average: enough to see a shift of one standard deviation.
SMOOTHING = 4
# Standardised values are clipped here, so that a spike does not decide a cut.
CLIP = 3.5
MOST_CLUSTERS = 8


def state_cuts(trial: Trial) -> Iterator[Flags]:
    """Cuts of a one-state trial that may be two regimes: by level, spread, slope or time."""
    values, residuals = _features(trial)
    yield _two_means(_principal(values))
    if values.shape[1] > 4 * SMOOTHING:
        yield _two_means(_principal(_smooth(values, SMOOTHING)))
        yield _two_means(_principal(_smooth(np.log(0.3 + np.abs(residuals)), 2 * SMOOTHING)))
    yield _change_point(values)
    if residuals is not values:
        yield _change_point(residuals)
        yield _two_means(_principal(_smooth(residuals * np.roll(residuals, 1, 1), 2 * SMOOTHING)))


def level_clusters(trial: Trial) -> Iterator[np.ndarray]:
    """Three or more levels at once, where no single cut would beat autoregression."""
    values, _ = _features(trial)
    for lines in (values, _smooth(values, SMOOTHING)):
        line = _principal(lines)
        ordered = np.sort(line)
        edges = _cluster_edges(ordered)
        if len(edges) > 1:
            yield np.searchsorted(ordered[edges], line, "right")


@kernel
def _cluster_edges(ordered: Floats) -> np.ndarray:
    """Divide sorted values again and again, and keep the division with the clearest gaps."""
    length = len(ordered)
    sums, squares = np.zeros(length + 1), 0.0
    for t in range(length):
        sums[t + 1] = sums[t] + ordered[t]
        squares += ordered[t] * ordered[t]
    is_edge, best = np.zeros(length + 1, np.bool_), np.zeros(length + 1, np.bool_)
    is_edge[0] = is_edge[length] = True
    within, entropy, clearest = squares - sums[length] ** 2 / length, 0.0, -np.inf
    for _ in range(MOST_CLUSTERS - 1):
        low, most, edge, left, right = 0, 0.0, 0, 1, 1
        for high in range(1, length + 1):
            if is_edge[high]:
                mean = (sums[high] - sums[low]) / (high - low)
                for t in range(low + 2, high - 1):
                    gain = (sums[t] - sums[low] - mean * (t - low)) ** 2
                    gain *= (high - low) / ((t - low) * (high - t))
                    if gain > most:
                        most, edge, left, right = gain, t, t - low, high - t
                low = high
        if not edge:
            break
        is_edge[edge], within = True, max(within - most, 1e-12)
        entropy += left * np.log(1 + right / left) + right * np.log(1 + left / right)
        clarity = -0.5 * length * np.log(within) - 1.25 * entropy - 2 * is_edge.sum()
        if clarity > clearest:
            clearest = clarity
            for t in range(1, length):
                best[t] = is_edge[t]
    return np.flatnonzero(best)


def mode_cuts(trial: Trial) -> Iterator[Flags]:
    """Cuts that may be two modes of one regime: a repeated value, or a tail."""
    values, residuals = _features(trial)
    raw = trial.block.rows.values[0]
    distinct, repeats = np.unique(raw, return_counts=True)
    if repeats.max() > max(3, 0.1 * len(raw)):
        yield raw != distinct[repeats.argmax()]
    yield _two_means(_principal(residuals))


def _features(trial: Trial) -> tuple[Floats, Floats]:
    """The rows standardised, and likewise what is left of them after autoregression."""
    rows, mixture, columns = (
        trial.block.rows.values,
        trial.model.mixture,
        len(trial.block.space.floor),
    )
    if trial.block.space.family == CATEGORICAL:
        codes, repeats = np.unique(rows[0], return_counts=True)
        values = _standardise(1.0 * (rows[0] == codes[np.argsort(-repeats)[:16], None]))
        return values, values
    values, modes = _standardise(rows[:columns]), len(mixture.owner)
    slot = modes + int(mixture.weight[modes:-1].argmax())
    if mixture.weight[slot] == 0:
        return values, values
    lags = rows[columns:].reshape(-1, columns, rows.shape[1])
    expected = np.einsum("jp,pjt->jt", mixture.densities.coefficients[slot], lags)
    return values, _standardise(rows[:columns] - expected)


@kernel
def _standardise(values: Floats) -> Floats:
    """Centre and scale each line by moments that are found again, clipped, until spikes are gone."""
    lines, length = values.shape
    result = np.empty((lines, length))
    for i in range(lines):
        centre, reach, spread = values[i, length // 2], np.inf, 0.0
        for _ in range(8):
            first = second = 0.0
            for t in range(length):
                deviation = min(max(values[i, t] - centre, -reach), reach)
                first += deviation / length
                second += deviation * deviation / length
            centre, previous = centre + first, spread
            spread = np.sqrt(max(second - first * first, 1e-300))
            reach = CLIP * spread
            if abs(spread - previous) < 0.1 * spread:
                break
        for t in range(length):
            result[i, t] = min(max((values[i, t] - centre) / spread, -CLIP), CLIP)
    return result


def _smooth(lines: Floats, reach: int) -> Floats:
    sums = np.zeros((len(lines), lines.shape[1] + 1))
    np.cumsum(lines, axis=1, out=sums[:, 1:])
    index = np.arange(lines.shape[1])
    low, high = np.maximum(index - reach, 0), np.minimum(index + reach + 1, len(index))
    return (sums[:, high] - sums[:, low]) / (high - low)


def _principal(lines: Floats) -> Floats:
    if len(lines) == 1:
        return np.asarray(lines[0])
    centred = lines - lines.mean(axis=1, keepdims=True)
    return np.asarray(np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred)


def _two_means(line: Floats) -> Flags:
    ordered = np.sort(line)
    return np.asarray(line > ordered[_best_break(ordered[None]) - 1])


def _change_point(lines: Floats) -> Flags:
    return np.arange(lines.shape[1]) >= _best_break(np.ascontiguousarray(lines))


@kernel
def _best_break(lines: Floats) -> int:
    """The index that best divides the lines into two stretches with different means."""
    length, gains = lines.shape[1], np.zeros(lines.shape[1])
    for line in lines:
        total = running = 0.0
        for t in range(length):
            total += line[t]
        for t in range(1, length):
            running += line[t - 1] - total / length
            gains[t] += running * running / (t * (length - t))
    best = 1
    for t in range(1, length):
        best = t if gains[t] > gains[best] else best
    return best
