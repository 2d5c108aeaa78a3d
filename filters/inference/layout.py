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
from sohmm.filters.inference.window import Window
from sohmm.filters.numerics.structs import struct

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
RULES = np.dtype(
    [
        ("textbook", "i8"),
        ("logged", "i8"),  # whether the values are logarithms of those sent
        ("max_states", "i8"),
        ("concentration", "f8"),
        ("stickiness", "f8"),
        ("prior_mean", "f8"),
        ("prior_weight", "f8"),
        ("prior_shape", "f8"),
        ("prior_rate", "f8"),
        ("seed", "i8"),
        ("shared_budget", "i8"),  # the most particles that own nothing
        ("owner_budget", "i8"),  # the most that own something
    ]
)
STATUS = np.dtype(
    [
        ("side", "i8"),  # which half of the cloud's arrays is current
        ("size", "i8"),
        ("observed", "i8"),  # values learned from
        ("warming", "i8"),
        ("learning", "i8"),
        ("count", "i8"),
        ("birth", "f8"),  # the chance a step of an unseen state
        ("tick", "f8"),
        ("support", "i8"),  # values that a candidate needs before it is put to EM
        ("hold", "i8"),  # observations that a change must last to be announced
        ("due", "i8"),  # `observed` at which the next review falls
        ("scan", "i8"),  # and the next scan
        ("room", "i8"),  # whether another label may be issued
        ("told", "f8"),  # nats for the latest label over the announced one
        ("calm_until", "i8"),  # `observed` before which an alarm calls none
        ("patience", "f8"),  # values that an alarm must have lasted to call one
        ("turned", "i8"),  # `observed` at the latest return that a scan found
        ("alarm", "i8"),  # values in a run of odd ones that is worth a look, or 0
        ("excess", "f8"),  # running sums of too much and of too little surprise
        ("lack", "f8"),
        ("excess_since", "i8"),  # `observed` when each was last zero
        ("lack_since", "i8"),
        ("reason", "i8"),  # why the run stopped
        ("announced", "i8"),  # the label of the latest state_changed
        ("leader", "i8"),  # the latest label, with when its run began and its length
        ("leader_onset", "i8"),
        ("leader_time", "f8"),
        ("leader_run", "i8"),
        ("eventful", "i8"),  # whether any result since this was cleared makes an event
        ("log_evidence", "f8"),
        ("scored", "i8"),
        ("above_1", "i8"),
        ("above_2", "i8"),
        ("above_3", "i8"),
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

    rules: Records  # (1,)
    status: Records  # (1,)
    space: Space
    mixture: Mixture
    rates: Floats  # (K, K)
    partings: Records
    used: NDArray[np.bool_]  # (rungs,) those that some pair is parted on
    hazards: Floats  # (K, bins); no bins unless semi-Markov
    labels: Ints  # (states,) 0 for a state that may not be published
    allowance: Floats  # (states,) observations that a state may gain before EM looks again
    constant: NDArray[np.bool_]  # (d,) columns that have never varied
    probabilities: Floats  # (states + 1,) of each state now; the last is of unconfirmed ones
    cloud: Cloud
    window: Window
    work: Work
