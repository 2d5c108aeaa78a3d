"""The forward filter of a standard HMM, written apart from the engine that it is compared with."""

import numpy as np

from sohmm.filters.arrays import Floats


def forward(log_densities: Floats, transitions: Floats, before: Floats) -> tuple[Floats, Floats]:
    """Return filtered probabilities (T, K) and log predictive densities (T,).

    `before` is the distribution of the state one step before the first value.
    """
    peaks = log_densities.max(axis=1)
    filtered = np.exp(log_densities - peaks[:, None])
    totals = np.empty(len(filtered))
    for t, row in enumerate(filtered):
        row *= before @ transitions
        totals[t] = total = row.sum()
        row /= total
        before = row
    return filtered, peaks + np.log(totals)
