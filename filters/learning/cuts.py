"""Ways to divide a state's rows, as starting points for EM. A cut gives each row a number."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL, REAL, Mixture
from sohmm.filters.learning.clusters import MOST_CLUSTERS, best_edge, histogram, set_clusters
from sohmm.filters.learning.lines import main_direction, smooth, standardise
from sohmm.filters.learning.trial import Trial
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import allocating, allocating_kernel, inner
from sohmm.filters.numerics.linear import dot
from sohmm.filters.numerics.structs import struct

# Rows on each side of a moving average: enough to see a shift of one standard deviation.
SMOOTHING = 4
# What the cheap tests ask for: standard errors of autocorrelation, and a Jarque-Bera statistic.
# Noise passes each about one time in fifteen.
SIGNIFICANCE, MISSHAPEN = 1.8, 6.0
# Two cuts that differ in less than this share of the smaller side lead EM to the same place.
ALIKE = 0.2
# Clusters whose clarity falls short by more than this many nats a row are not tried.
VAGUEST = 0.2
# Nats for a switch between pieces, which EM will make fewer.
SWITCH_COST = 1.0
# A brief state is sought in this share of the rows, at the end of their longer tail.
TAIL = 0.15
# Categories are cut by this many of their commonest symbols.
CUT_SYMBOLS = 16
MOST_CUTS = 10


@struct
class Own(NamedTuple):
    """Some rows of one state."""

    state: int
    values: Floats  # (d + P d, T) with their lags; for categories, an indicator for each symbol
    strays: Flags  # (T,) those that it takes for outliers
    shares: Floats  # (modes, T)
    mixture: Mixture
    family: int


class Cuts(NamedTuple):
    states: Ints  # (C, T) drafts of several states
    sizes: Ints  # (C, MOST_CLUSTERS) of their pieces
    promises: Floats  # (C,) roughly the nats by which the levels of those beat the state
    modes: Ints  # (0 or 1, T) a tail that may be a mode


def own_of(trial: Trial, state: int, index: Ints, shares: Floats) -> Own:
    values, family = trial.block.rows.values.take(index, axis=1), trial.block.space.family
    if family == CATEGORICAL:
        codes, repeats = np.unique(values, return_counts=True)
        values = 1.0 * (values == codes[np.argsort(-repeats, kind="stable")[:CUT_SYMBOLS], None])
    strays = trial.fit.posterior.share[-1].take(index) > 0.5
    return Own(state, values, strays, np.ascontiguousarray(shares), trial.model.mixture, family)


def mode_cuts(own: Own, cuts: Cuts) -> Iterator[Flags]:
    """Cuts that may be two modes of one regime: a repeated value, or a tail."""
    raw = own.values[0]
    ordered, run = np.sort(raw), max(3, len(raw) // 10)
    repeated = ordered[run:][ordered[run:] == ordered[:-run]]
    if len(repeated):
        yield raw != repeated[len(repeated) // 2]
    yield from cuts.modes > 0
    yield own.strays


@allocating_kernel
def find_cuts(own: Own) -> Cuts:
    """A cut by level or by spread is offered only if a cheap test finds order in time behind it."""
    features, length = own.mixture.densities.coefficients.shape[2], len(own.strays)
    values = standardise(own.values[: len(own.values) // (features + 1)])
    residuals, unexplained = _residuals(own, values)
    cuts, level = np.empty((MOST_CUTS + 1, length), np.int64), main_direction(values)
    slow, is_ordered = _persistent(values, SMOOTHING), _has_memory(level)
    size = _add_halves(cuts, 0, slow)
    size = _add_halves(cuts, size, _persistent(_log_sizes(residuals), 2 * SMOOTHING))
    if is_ordered:
        size = _add_tail(cuts, _add_halves(cuts, size, level), level)
        size = _add_levels(cuts, size, level)
    size = _add_levels(cuts, size, slow)
    if len(values) > 1 and len(slow):
        size = _add_clearest_column(cuts, size, values)
    if own.family == CATEGORICAL and 2 < len(values) <= MOST_CLUSTERS:
        size = _add_symbols(cuts, size, own.values)
    for t in range(length):
        cuts[size, t], cuts[size + 1, t] = own.strays[t], 0
        for mode in range(len(own.shares)):
            is_most = own.shares[mode, t] > own.shares[cuts[size + 1, t], t]
            cuts[size + 1, t] = mode if is_most else cuts[size + 1, t]
    size += 1 + (len(own.shares) > 1)
    sizes, promises = np.zeros((size, MOST_CLUSTERS), np.int64), np.empty(size)
    for i in range(size):
        promises[i] = length * unexplained + _gain_of(values, cuts[i], sizes[i])
    line, tail = main_direction(residuals), cuts[size:]
    modes = _add_halves(tail, 0, line) if _is_misshapen(line) else 0
    return Cuts(cuts[:size], sizes, promises, tail[:modes])


@allocating
def _residuals(own: Own, values: Floats) -> tuple[Floats, float]:
    """What autoregression leaves, standardised, and the log of its share of all columns' spread."""
    mixture, modes, (columns, length) = own.mixture, len(own.mixture.owner), values.shape
    densities, slot, most, unexplained = mixture.densities, 0, 0.0, 0.0
    for mode in range(modes):
        if mixture.owner[mode] == own.state and mixture.weight[modes + mode] > most:
            slot, most = modes + mode, mixture.weight[modes + mode]
    if not slot:
        return values, 0.0
    left = np.zeros((columns, length))
    for j in range(columns):
        for feature in range(densities.coefficients.shape[2] + 1):
            factor = -densities.coefficients[slot, j, feature - 1] if feature else 1.0
            for t in range(length):
                left[j, t] += factor * own.values[feature * columns + j, t]
        if own.family == REAL:
            unexplained += math.log(densities.scale[slot, j] / densities.scale[slot - modes, j])
    return standardise(left), unexplained


@allocating
def _log_sizes(lines: Floats) -> Floats:
    sizes = np.empty(lines.shape)
    for i in range(len(lines)):
        for t in range(lines.shape[1]):
            sizes[i, t] = special.log(0.3 + abs(lines[i, t]))
    return sizes


@allocating
def _persistent(lines: Floats, reach: int) -> Floats:
    """The main direction of a moving average; empty unless some line's varies more than noise."""
    averages, excess = smooth(lines, reach)
    is_persistent = excess > SIGNIFICANCE and lines.shape[1] > 4 * SMOOTHING
    return main_direction(averages) if is_persistent else np.empty(0)


@allocating
def _add_halves(cuts: Ints, size: int, line: Floats) -> int:
    """Like each `_add`, this writes a cut after the first `size` and returns how many there are."""
    if not len(line):
        return size
    values = histogram(line)
    return _add_above(cuts, size, values.bins, best_edge(values, 0, len(values.counts) - 1)[1])


@allocating
def _add_tail(cuts: Ints, size: int, level: Floats) -> int:
    near, skew, last = np.empty(len(level)), 0.0, len(level) - 1
    for t in range(len(level)):
        skew += level[t] ** 3
    for t in range(len(level)):
        total = level[max(t - 1, 0)] + level[t] + level[min(t + 1, last)]
        near[t] = math.copysign(1 / 3, skew) * total
    values, edge = histogram(near), 0
    while values.counts[edge] <= (1 - TAIL) * len(level):
        edge += 1
    return _add_above(cuts, size, values.bins, edge)


@inner
def _add_above(cuts: Ints, size: int, bins: Ints, edge: int) -> int:
    """Unless that is like an earlier cut."""
    above, length = 0, len(bins)
    for t in range(length):
        cuts[size, t] = bins[t] >= edge
        above += cuts[size, t]
    smaller = min(above, length - above)
    for other in range(size):
        differing = 0
        for t in range(length):
            differing += cuts[size, t] != cuts[other, t]
        if min(differing, length - differing) <= ALIKE * smaller:
            return size
    return size + (smaller >= 2)


@allocating
def _add_levels(cuts: Ints, size: int, line: Floats) -> int:
    """Three or more at once, where no single cut would beat autoregression."""
    if not len(line):
        return size
    clarity, count = set_clusters(histogram(line), cuts[size])
    is_clear = clarity > -VAGUEST * len(line) - 2 * (count - 1)
    return size + (is_clear and 2 < count < len(line) / 3 + 1)


@inner
def _add_symbols(cuts: Ints, size: int, indicators: Floats) -> int:
    """A piece for each, if they repeat under half as often as by chance, as in a cycle."""
    symbols, length, repeats = len(indicators), len(indicators[0]), 0
    for t in range(length):
        for symbol in range(symbols):
            cuts[size, t] = symbol if indicators[symbol, t] else cuts[size, t]
        repeats += t > 0 and cuts[size, t] == cuts[size, t - 1]
    return size + (2 * symbols * repeats < length)


@allocating
def _add_clearest_column(cuts: Ints, size: int, values: Floats) -> int:
    """One column may show levels that the main direction hides."""
    lines, clearest, column = smooth(values, SMOOTHING // 2)[0], -math.inf, 0
    for j in range(len(lines)):
        clarity = set_clusters(histogram(lines[j]), cuts[size])[0]
        clearest, column = max(clarity, clearest), j if clarity > clearest else column
    return size + (set_clusters(histogram(lines[column]), cuts[size])[1] > 1)


@allocating
def _gain_of(values: Floats, cut: Ints, sizes: Ints) -> float:
    """Over a single normal law, less the cost of the switches. Counts the pieces' rows."""
    gain, length = 0.0, len(cut)
    for t in range(length):
        gain -= SWITCH_COST * (cut[t] != cut[max(t - 1, 0)])
        sizes[cut[t]] += 1
    for j in range(len(values)):
        line, sums = values[j], np.zeros((MOST_CLUSTERS, 2))
        for t in range(length):
            sums[cut[t], 0] += line[t]
            sums[cut[t], 1] += line[t] * line[t]
        for piece in range(MOST_CLUSTERS if dot(line, line, length) > 0 else 0):
            size, first, second = sizes[piece], sums[piece, 0], sums[piece, 1]
            if size > 1:
                gain -= 0.5 * size * math.log((second - first * first / size) / size + 1e-4)
    return gain


@inner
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


@inner
def _is_misshapen(line: Floats) -> bool:
    """Whether a centred line is skewed or flat-topped, neither of which heavy tails explain."""
    second = third = fourth = 1e-12
    for t in range(len(line)):
        value = line[t]
        second += value**2 / len(line)
        third += value**3 / len(line)
        fourth += value**4 / len(line)
    skew, flatness = third / second**1.5, 3 - fourth / second**2
    return bool(len(line) * (skew**2 / 6 + flatness**2 / 24) > MISSHAPEN)
