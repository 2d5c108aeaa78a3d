"""Ways to divide a state's rows in two, as starting points for EM."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.learning.trial import Trial
from sohmm.filters.numerics.compiled import allocating, allocating_kernel, inner, kernel
from sohmm.filters.numerics.linear import dot, multiply, plus, total_of

# Rows on each side of a moving average: enough to see a shift of one standard deviation.
SMOOTHING = 4
# Standardised values are clipped here, so that a spike does not decide a cut.
CLIP = 3.5
# What the cheap tests ask for: standard errors of autocorrelation, and a Jarque-Bera statistic.
# Noise passes each about one time in fifteen.
SIGNIFICANCE, MISSHAPEN = 1.8, 6.0
# Two cuts that differ in less than this share of the smaller side lead EM to the same place.
ALIKE = 0.2
# Clusters are preferred while they narrow the spread by this multiple of their entropy.
MOST_CLUSTERS, CLUSTER_RATIO = 8, 1.2
# Clusters whose clarity falls short by more than this many nats a row are not tried.
VAGUEST = 0.2
# Nats for a switch between pieces, which EM will make fewer.
SWITCH_COST = 1.0
# Columns are compared on about this many rows.
CLUSTER_ROWS = 96
# The main direction is that of the 32nd power of their covariance.
SQUARINGS = 5
# Categories are cut by this many of their commonest symbols.
CUT_SYMBOLS = 16


class Lines(NamedTuple):
    """A state's rows standardised, and likewise what autoregression leaves of them."""

    raw: Floats  # (T,) the first column as it is
    values: Floats  # (d, T)
    residuals: Floats  # the same array if the state ignores its past
    unexplained: float  # the log of the share of their spread that it leaves, over all columns
    strays: Flags  # (T,) rows that the state takes for outliers
    level: Floats  # (T,) the values along their main direction
    smooth_level: Floats | None  # (T,) the same for a moving average, if that varies enough


def lines(trial: Trial, state: int, index: Ints) -> Lines:
    """Of the rows at `index`, which belong to one state."""
    rows, mixture = trial.block.rows.values, trial.model.mixture
    columns, modes = len(trial.block.space.floor), len(mixture.owner)
    raw = rows[:columns].take(index, axis=1)
    if trial.block.space.family == CATEGORICAL:
        codes, repeats = np.unique(raw, return_counts=True)
        commonest = codes[np.argsort(-repeats, kind="stable")[:CUT_SYMBOLS], None]
        values = residuals = _standardise(1.0 * (raw == commonest))
    else:
        values = residuals = _standardise(raw)
    following, unexplained = mixture.weight[modes:-1] * (mixture.owner == state), 0.0
    if following[mode := following.argmax()] > 0:
        densities, lags = mixture.densities, rows[columns:].take(index, axis=1)
        lags = (
            lags.reshape(-1, columns, len(index))
            * densities.coefficients[modes + mode].T[..., None]
        )
        residuals = _standardise(raw - lags.sum(axis=0))
        if trial.block.space.family == REAL:
            unexplained = np.log(densities.scale[modes + mode] / densities.scale[mode]).sum()
    return Lines(
        raw[0],
        values,
        residuals,
        unexplained,
        trial.fit.posterior.share[-1][index] > 0.5,
        _principal(values),
        _persistent(values, SMOOTHING),
    )


def state_cuts(rows: Lines, shares: Floats) -> Iterator[Ints]:
    """Drafts of several states, as a number for each row. `shares` are of the present modes."""
    yield from (cut.astype(np.int64) for cut in _halves(rows))
    yield from level_clusters(rows)
    if np.count_nonzero(rows.strays) >= 4:
        yield rows.strays.astype(np.int64)
    if len(shares) > 1:
        yield shares.argmax(axis=0)


def promise(rows: Lines, cut: Ints) -> float:
    """Roughly the nats by which the levels of some pieces beat the state."""
    return len(cut) * rows.unexplained + _gain_of(rows.values, cut)


@allocating_kernel
def _gain_of(values: Floats, cut: Ints) -> float:
    """Over a single normal law, less the cost of the switches."""
    gain, length = 0.0, len(cut)
    for t in range(1, length):
        gain -= SWITCH_COST * (cut[t] != cut[t - 1])
    for line in values:
        sums = np.zeros((MOST_CLUSTERS, 3))
        for t in range(length):
            sums[cut[t], 0] += 1
            sums[cut[t], 1] += line[t]
            sums[cut[t], 2] += line[t] * line[t]
        for piece in range(MOST_CLUSTERS if dot(line, line, length) > 0 else 0):
            size, first, second = sums[piece, 0], sums[piece, 1], sums[piece, 2]
            if size > 1:
                gain -= 0.5 * size * math.log((second - first * first / size) / size + 1e-4)
    return gain


def _halves(rows: Lines) -> Iterator[Flags]:
    """Cuts that may be two regimes: by level, by spread, or a brief state in one tail.

    Each is offered only if a cheap test finds some order in time behind it.
    """
    residuals, length = rows.residuals, len(rows.level)
    lines = [rows.smooth_level, _persistent(np.log(0.3 + np.abs(residuals)), 2 * SMOOTHING)]
    cuts = [_two_means(line) for line in lines if line is not None]
    if _has_memory(rows.level):
        cuts.append(_two_means(rows.level))
        near = _smooth(rows.level[None], 1)[0][0] * np.sign(rows.level @ (rows.level * rows.level))
        cuts.append(near > np.sort(near)[int(0.85 * length)])
    for index, cut in enumerate(cuts):
        smaller = min(size := np.count_nonzero(cut), length - size)
        differences = [np.count_nonzero(cut != other) for other in cuts[:index]]
        if smaller >= 2 and all(min(d, length - d) > ALIKE * smaller for d in differences):
            yield cut


def level_clusters(rows: Lines) -> Iterator[Ints]:
    """Three or more levels at once, where no single cut would beat autoregression."""
    for line in rows.level if _has_memory(rows.level) else None, rows.smooth_level:
        if line is None:
            continue
        ordered = np.sort(line)
        clarity, edges = _cluster_edges(ordered)
        if 1 < len(edges) < len(line) / 3 and clarity > -VAGUEST * len(line) - 2 * len(edges):
            yield np.searchsorted(ordered[edges], line, "right")
    if (
        len(rows.values) > 1 and rows.smooth_level is not None
    ):  # One column may show levels that the main direction hides.
        lines = _smooth(rows.values, SMOOTHING // 2)[0]
        samples = np.sort(lines[:, :: 1 + lines.shape[1] // CLUSTER_ROWS], axis=1)
        found = [_cluster_edges(sample) for sample in samples]
        column = max(range(len(found)), key=lambda column: found[column][0])
        if len(edges := found[column][1]):
            yield np.searchsorted(samples[column, edges], lines[column], "right")


def mode_cuts(rows: Lines) -> Iterator[Flags]:
    """Cuts that may be two modes of one regime: a repeated value, or a tail."""
    raw, line = rows.raw, _principal(rows.residuals)
    ordered, run = np.sort(raw), max(3, len(raw) // 10)
    repeated = ordered[run:][ordered[run:] == ordered[:-run]]
    if len(repeated):
        yield raw != repeated[len(repeated) // 2]
    if _is_misshapen(line):
        yield _two_means(line)
    yield rows.strays


@allocating_kernel
def _cluster_edges(ordered: Floats) -> tuple[float, Ints]:
    """Cluster sorted values by k-means for each k, and keep the k with the clearest gaps."""
    length = len(ordered)
    sums, squares = _running_sums(ordered), dot(ordered, ordered, length)
    edges, best = np.zeros(MOST_CLUSTERS + 1, np.int64), np.zeros(MOST_CLUSTERS + 1, np.int64)
    spread = squares - sums[length] ** 2 / length
    edges[1], chosen, clearest = length, 1, -np.inf
    for clusters in range(2, MOST_CLUSTERS + 1):
        most, place, edge = 0.0, 0, 0
        for k in range(clusters - 1):
            gain, split = _best_edge(sums, edges[k], edges[k + 1])
            if gain > most:
                most, place, edge = gain, k + 1, split
        if not place or not spread > 1e-9:
            break
        for k in range(clusters, place, -1):
            edges[k] = edges[k - 1]
        edges[place] = edge
        for _ in range(2):
            for k in range(1, clusters):
                edges[k] = _best_edge(sums, edges[k - 1], edges[k + 1])[1]
        within, entropy = squares, 0.0
        for k in range(clusters):
            size = edges[k + 1] - edges[k]
            within -= (sums[edges[k + 1]] - sums[edges[k]]) ** 2 / size
            entropy += size * math.log(length / size)
        clarity = (
            -0.5 * length * math.log(max(within / spread, 1e-6))
            - CLUSTER_RATIO * entropy
            - 2 * clusters
        )
        if clarity > clearest:
            chosen, clearest = clusters, clarity
            for k in range(clusters):
                best[k] = edges[k]
    return clearest, best[1:chosen]


@inner
def _best_edge(sums: Floats, low: int, high: int) -> tuple[float, int]:
    """How much the best division of a stretch lowers its sum of squares, and where it falls."""
    mean, most, edge = (sums[high] - sums[low]) / (high - low), -1.0, low
    for t in range(low + 1, high):
        gain = (sums[t] - sums[low] - mean * (t - low)) ** 2 / ((t - low) * (high - t))
        if gain > most:
            most, edge = gain, t
    return most * (high - low), edge


@allocating_kernel
def _standardise(values: Floats) -> Floats:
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


def _persistent(lines: Floats, reach: int) -> Floats | None:
    """The main direction of a moving average, if some line's varies more than noise would."""
    if lines.shape[1] <= 4 * SMOOTHING:
        return None
    smooth, excess = _smooth(lines, reach)
    return _principal(smooth) if excess > SIGNIFICANCE else None


@allocating_kernel
def _smooth(lines: Floats, reach: int) -> tuple[Floats, float]:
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


@kernel
def _has_memory(line: Floats) -> bool:
    """Whether a standardised line, or its size, is correlated with its previous value."""
    signed = sized = size = square = power = 0.0
    for t in range(1, len(line)):
        signed += line[t] * line[t - 1]
        sized += line[t] * abs(line[t - 1])
        size += abs(line[t])
        square += line[t] * line[t]
        power += 1
    spread = math.sqrt(max(square - size * size / power, 1e-9) * square / power)
    return bool(
        max(abs(signed) * math.sqrt(power) / (square + 1e-9), abs(sized) / spread) > SIGNIFICANCE
    )


@kernel
def _is_misshapen(line: Floats) -> bool:
    """Whether a centred line is skewed or flat-topped, neither of which heavy tails explain."""
    second = third = fourth = 1e-12
    for value in line:
        second += value**2 / len(line)
        third += value**3 / len(line)
        fourth += value**4 / len(line)
    skew, flatness = third / second**1.5, 3 - fourth / second**2
    return bool(len(line) * (skew**2 / 6 + flatness**2 / 24) > MISSHAPEN)


def _principal(lines: Floats) -> Floats:
    return np.asarray(lines[0]) if len(lines) == 1 else _main_direction(lines)


@allocating_kernel
def _main_direction(lines: Floats) -> Floats:
    """The lines along their first principal component, found by repeated squaring."""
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


def _two_means(line: Floats) -> Flags:
    ordered = np.sort(line)
    return np.asarray(line > ordered[_two_means_edge(ordered)])


@allocating_kernel
def _two_means_edge(ordered: Floats) -> int:
    """The last of the lower cluster."""
    return max(_best_edge(_running_sums(ordered), 0, len(ordered))[1] - 1, 0)


@allocating
def _running_sums(line: Floats) -> Floats:
    sums = np.zeros(len(line) + 1)
    for t in range(len(line)):
        sums[t + 1] = sums[t] + line[t]
    return sums
