"""k-means on a line, by way of a histogram, which needs no sorting."""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.numerics.compiled import allocating, inner

BINS = 256
# Clusters are preferred while they narrow the spread by this multiple of their entropy.
MOST_CLUSTERS, CLUSTER_RATIO = 8, 1.2


class Histogram(NamedTuple):
    """Of the B bins that hold a value. An edge is the count of bins below it."""

    bins: Ints  # (T,) of each value
    counts: Floats  # (B + 1,) values below each edge
    sums: Floats  # (B + 1,) and their sum
    squares: float


@allocating
def histogram(line: Floats) -> Histogram:
    low, high, squares = math.inf, -math.inf, 0.0
    for t in range(len(line)):
        low, high, squares = min(low, line[t]), max(high, line[t]), squares + line[t] * line[t]
    bins, places = np.empty(len(line), np.int64), np.empty(BINS, np.int64)
    counts, sums, size = np.zeros(BINS + 1), np.zeros(BINS + 1), 0
    for t in range(len(line)):
        bins[t] = int((line[t] - low) * ((BINS - 1) / (high - low + 1e-12)))
        counts[bins[t] + 1] += 1
        sums[bins[t] + 1] += line[t]
    for place in range(BINS):
        count, places[place] = counts[place + 1], size
        counts[size + 1], sums[size + 1] = counts[size] + count, sums[size] + sums[place + 1]
        size += count > 0
    for t in range(len(line)):
        bins[t] = places[bins[t]]
    return Histogram(bins, counts[: size + 1], sums[: size + 1], squares)


@inner
def best_edge(values: Histogram, low: int, high: int) -> tuple[float, int]:
    """How much the best division of some bins lowers their sum of squares, and where it falls."""
    counts, sums, size = values.counts, values.sums, values.counts[high] - values.counts[low]
    mean, most, edge = (sums[high] - sums[low]) / size, 0.0, high
    for place in range(low + 1, high):
        below = counts[place] - counts[low]
        gain = (sums[place] - sums[low] - mean * below) ** 2 / (below * (size - below))
        if gain >= most:
            most, edge = gain, place
    return most * size, edge


@allocating
def set_clusters(values: Histogram, out: Ints) -> tuple[float, int]:
    """Cluster for each k, and number the values by the k with the clearest gaps.

    Return that clarity in nats, and k.
    """
    counts, sums, bins, length = values.counts, values.sums, len(values.counts) - 1, len(out)
    edges, numbers = np.zeros(MOST_CLUSTERS + 1, np.int64), np.zeros(bins, np.int64)
    spread, edges[1], chosen, clearest = values.squares - sums[bins] ** 2 / length, bins, 1, -np.inf
    for clusters in range(2, MOST_CLUSTERS + 1):
        most, place, edge = 0.0, 0, 0
        for k in range(clusters - 1):
            gain, split = best_edge(values, edges[k], edges[k + 1])
            if gain > most:
                most, place, edge = gain, k + 1, split
        if not place or not spread > 1e-9:
            break
        for k in range(clusters, place, -1):
            edges[k] = edges[k - 1]
        edges[place] = edge
        for _ in range(2):
            for k in range(1, clusters):
                edges[k] = best_edge(values, edges[k - 1], edges[k + 1])[1]
        within, entropy = values.squares, 0.0
        for k in range(clusters):
            size = counts[edges[k + 1]] - counts[edges[k]]
            within -= (sums[edges[k + 1]] - sums[edges[k]]) ** 2 / size
            entropy += size * math.log(length / size)
        clarity = -0.5 * length * math.log(max(within / spread, 1e-6))
        clarity -= CLUSTER_RATIO * entropy + 2 * clusters
        if clarity > clearest:
            chosen, clearest = clusters, clarity
            for k in range(clusters):
                for place in range(edges[k], edges[k + 1]):
                    numbers[place] = k
    for t in range(length):
        out[t] = numbers[values.bins[t]]
    return clearest, chosen
