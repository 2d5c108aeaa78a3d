"""The filter's arrays.

A particle is a hypothesis about the current state and the states seen so far. States 0 to K - 1
are *shared*: EM keeps their statistics, once. State K + j is the particle's *own* j-th, whose
statistics it carries. In textbook mode nothing is shared and a particle owns every state it has
seen, with its transition counts. Otherwise it owns at most one, a candidate for a new regime, and
particles that own nothing merge exactly, so that work goes only where there is doubt.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import Densities, Mixture, Rows, Scratch, Space
from sohmm.filters.inference.partings import Partings
from sohmm.filters.inference.records import Alarms, Plan, Progress, Published, Rules, Scores
from sohmm.filters.inference.window import Window
from sohmm.filters.numerics.structs import Record, struct

Records = NDArray[np.void]

PARTICLE = np.dtype([("weight", "f8"), ("state", "i8"), ("owned", "i8"), ("age", "i8")])
CHILD = np.dtype([("weight", "f8"), ("parent", "i8"), ("state", "i8"), ("term", "i8")])
# One density in the predictive mixture.
TERM = np.dtype(
    [
        (name, "f8")
        for name in (
            "weight",
            "log_density",
            "log_peak",
            "dof",
            "density",
            "offset",
            "scale",
            "drop",
            "reach",
        )
    ]
)
RESULT = np.dtype(
    [
        ("state", "i8"),
        ("probability", "f8"),
        ("state_count", "i8"),
        ("new_state_probability", "f8"),
        ("log_predictive", "f8"),
        ("anomaly_score", "f8"),
        ("left", "i8"),  # the label left, if a change is announced here, else 0
        ("onset", "i8"),
    ]
)


@struct
class Cloud(NamedTuple):
    """Two sides of N particles, each owning up to W states. A step writes the other side."""

    particles: Records  # (2, N)
    count: Floats  # type: ignore[assignment]  # (2, N, W)
    mean: Floats  # (2, N, W, d), or symbol frequencies
    squares: Floats  # (2, N, W, d)
    moves: Floats  # (2, N, W, W) in textbook mode, else (2, N, 0, 0)


@struct
class Work(NamedTuple):
    """Working space for one step."""

    row: Rows
    scratch: Scratch
    own: Densities  # one slot
    shared_children: Records
    owner_children: Records
    terms: Records
    ahead: Floats  # (K,) the chance of each shared state before the value
    likelihood: Floats  # (K,)
    one_row: Floats  # (2, 1) a distance and a log density
    matrix: Floats  # (K, K)
    matrix_gap: Floats  # (1,) the gap that the matrix is for, NaN if none
    blocks: Floats  # (4, K, K)
    scores: Floats  # (K,)
    heed: Floats  # (rungs,)
    features: Floats  # (rungs, features) of the latest blocks
    line: Floats  # (3, widest)


@struct
class Live(NamedTuple):
    """All that the filter needs to take the next observation."""

    rules: Rules
    progress: Progress
    plan: Plan
    alarms: Alarms
    published: Published
    scores: Scores
    space: Space
    mixture: Mixture
    rates: Floats  # (K, K)
    partings: Partings
    hazards: Floats  # (K, bins); no bins unless semi-Markov
    labels: Ints  # (states,) 0 for a state that may not be published
    allowance: Floats  # (states,) observations that a state may gain before EM looks again
    constant: NDArray[np.bool_]  # (d,) columns that have never varied
    probabilities: Floats  # (states + 1,) of each state now; the last is of unconfirmed ones
    cloud: Cloud
    window: Window
    work: Work


def records_of(live: Live) -> list[Record]:
    """Those that change as values come, besides the clock."""
    return [live.progress, live.plan, live.alarms, live.published, live.scores]
