"""Recognising the states of an initial model on a machine whose sensors read a little differently.

Each column is taken to have a gain of its own, which the states seen so far reveal.
"""

from dataclasses import replace

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.learning import moves, trust
from sohmm.filters.learning.structure import Structure

# Like sensors differ by up to a tenth. This leaves a margin.
GAIN = 0.12
# Whatever the gain, a level may lie this share of the way to the next, up to GAIN of the range.
LEEWAY = 0.3
# In this few rows, a gain may be only an error of the response at the inputs that they had.
FEW_SETTINGS = 256
# This many rows tell a state's level, if their spread is at least this share of its own.
TELLING_ROWS, WHOLE = 32, 0.75


def counterpart(
    structure: Structure, rows: Flags, levels: Floats, least_rows: int, has_inputs: bool
) -> int | None:
    """The given state, not yet seen here, that these rows are. `levels` are as they were given."""
    model, space = structure.trial.model, structure.trial.block.space
    if not len(levels) or space.family == CATEGORICAL:
        return None
    sizes = structure.sizes - np.bincount(structure.trial.path[rows], minlength=structure.states)
    states = np.arange(len(levels))
    is_seen, distances = sizes[states] >= least_rows, structure.distances(rows)
    nearest = int(distances.argmin())
    if is_seen.all() or (distances[nearest] < trust.PLAIN and nearest not in states[~is_seen]):
        return None
    spreads = (model.figures.spreads + np.sqrt(space.floor))[states]
    gain, doubt = _gain(levels[is_seen], model.figures.means[states[is_seen]], spreads[is_seen])
    if has_inputs and nearest in states[is_seen] and structure.sizes[nearest] < FEW_SETTINGS:
        gain = np.ones_like(gain)
    apart = np.abs(levels[:, None] - levels)
    apart[np.diag_indices(len(levels))] = np.inf
    size = np.maximum(np.abs(levels), np.ptp(levels, axis=0))
    leeway, level = np.minimum(LEEWAY * apart.min(axis=1), GAIN * size), structure.level(rows)
    off = np.minimum(
        np.abs(level - gain * levels) / (np.maximum(doubt * np.abs(levels), leeway) + 2 * spreads),
        np.abs(level - levels) / (leeway + spreads),
    )
    costs = np.where(is_seen | (off > 1).any(axis=1), np.inf, (off * off).sum(axis=1))
    return int(costs.argmin()) if np.isfinite(costs.min()) else None


def calibrated(structure: Structure, levels: Floats) -> Structure | None:
    """Start afresh a given state that has taken this machine's rows, though they lie to one side.

    Its evidence would otherwise hold it off them, until they were found to be another state.
    """
    model, block, path = structure.trial.model, structure.trial.block, structure.trial.path
    if not len(levels) or block.space.family != REAL:
        return None
    spreads = replace(model, total=model.past).figures.spreads + np.sqrt(block.space.floor)
    sizes = np.bincount(path, minlength=structure.states)
    is_young = structure.has_past & (sizes == structure.sizes) & (sizes >= TELLING_ROWS)
    for state in np.flatnonzero(is_young[: len(levels)]).tolist():
        rows, level, spread = path == state, levels[state], spreads[state]
        shift = np.abs(structure.level(rows) - level)
        # Rows that show only a part of the state's spread may just have wandered there.
        is_whole = block.rows.values[: len(level), rows].std(axis=1) > WHOLE * spread
        if (is_whole & (shift > spread) & (shift < GAIN * np.abs(level) + spread)).any():
            return moves.renewed(structure, state, rows)
    return None


def _gain(given: Floats, found: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """By least squares, with how far it may be out. A level is taken as known within its spread."""
    precision = ((given / spreads) ** 2).sum(axis=0) + GAIN**-2
    return 1 + (given * (found - given) / spreads**2).sum(axis=0) / precision, precision**-0.5
