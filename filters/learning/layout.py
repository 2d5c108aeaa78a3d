"""The arrays of a fit. Shapes use M for modes, S for slots, K for states and T for rows."""

from typing import NamedTuple

from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics.chain import (
    Chain,
    Timeline,
)
from sohmm.filters.emissions.layout import Mixture, Moments, Rows, Scratch, Space
from sohmm.filters.numerics.structs import struct


@struct
class Evidence(NamedTuple):
    """Everything that some rows say about M modes and K states."""

    level: Moments
    lagged: Moments
    resets: Floats  # (M,) rows explained by a mode's level rather than by its past
    outliers: Floats  # (K,)
    moves: Floats  # (K, K)


@struct
class Block(NamedTuple):
    """The rows to fit and the rules to fit them by."""

    space: Space
    rows: Rows
    timeline: Timeline
    decay: float  # what a state's evidence keeps at each of its own observations
    scratch: Scratch


@struct
class Posterior(NamedTuple):
    """How the T rows divide among the S slots and K states."""

    share: Floats  # (S, T)
    distance: Floats  # (S, T) squared, in scales
    likelihoods: Floats  # (K, T)
    weighed: Floats  # (K, T) the same as the partings weigh them
    filtered: Floats  # (K, T)
    smoothed: Floats  # (K, T)
    lines: Floats  # (3, T) working space


@struct
class Fit(NamedTuple):
    mixture: Mixture
    chain: Chain
    past: Evidence
    total: Evidence  # the past and the window together
    moves: Floats  # (K, K) in the window alone
    posterior: Posterior
