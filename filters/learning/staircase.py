"""A state that has come to hold several levels is dealt out again at its jumps.

It would otherwise learn to follow its past, and could then take the values of any other state.
Likelihood is slow to object, since following costs it only a little at each jump.
"""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.learning.layout import Block
from sohmm.filters.learning.structure import Structure
from sohmm.filters.learning.trial import Part
from sohmm.filters.numerics.compiled import allocating_kernel, kernel
from sohmm.filters.numerics.linear import ranked

# The usual change is the median of this many. A stream shorter than the second is not dealt.
SAMPLED, LEAST_ROWS = 127, 48
HELD = 1e300


class Stairs(NamedTuple):
    """What to look for, in usual changes, which for white noise are about its spread."""

    reach: int
    """Rows on each side of a jump."""
    jump: float
    suspect: float
    """How far a state must spread."""
    flat: float
    """The most that the stretches between jumps may."""
    same: float
    """Stretches within this many of their own spreads are at one level."""
    stay: float
    """The least rows for each jump."""
    sharp: float
    """A known state takes a stretch only if it spreads less than this."""


# Low steps show only over several rows, and only between stretches of plain noise.
TALL = Stairs(reach=1, jump=8.0, suspect=3.0, flat=3.0, same=5.0, stay=0.0, sharp=8.0)
LOW = Stairs(reach=5, jump=2.6, suspect=1.6, flat=1.35, same=2.2, stay=14.0, sharp=1.82)


def dealt(structure: Structure, state: int, support: int) -> Structure | None:
    """Each stretch goes to a state at its level. The earliest with none keeps this state."""
    trial, space = structure.trial, structure.trial.block.space
    if space.family != REAL or len(trial.path) < LEAST_ROWS or trial.model.figures.is_white[state]:
        return None
    if len(index := (trial.path == state).nonzero()[0]) < 2 * support:
        return None
    return _dealt(structure, state, index, support, TALL) or _dealt(
        structure, state, index, max(support, LOW.reach), LOW
    )


def _dealt(
    structure: Structure, state: int, index: Ints, support: int, stairs: Stairs
) -> Structure | None:
    trial = structure.trial
    usual, within = np.empty((2, len(trial.block.space.floor)))
    starts = _jumps(trial.block, index, stairs.reach, stairs.jump, usual)
    if len(starts) < 2 or len(starts) * stairs.stay > len(index):
        return None
    levels = np.empty((len(starts), len(usual)))
    if not _are_flat(trial.block, index, starts, support, stairs.flat * usual, levels, within):
        return None
    spreads = trial.model.figures.spreads / usual
    if max(spreads[state].tolist()) < stairs.suspect:
        return None
    sizes = np.diff(starts, append=len(index))
    is_lasting = sizes >= support
    is_sharp = spreads.max(axis=1, keepdims=True) < max(stairs.sharp, spreads[state].max() / 2)
    is_sharp[state] = False
    known = np.where(is_sharp, trial.model.figures.means, np.inf)
    unit = stairs.same * np.maximum(usual, within)
    places = _places(levels / unit, is_lasting, known / unit, state)
    # Between two visits, a state that wanders may have come anywhere.
    is_direct, lasting = (
        np.diff(index[starts[is_lasting]]) == np.diff(starts[is_lasting]),
        places[is_lasting],
    )
    if not (np.diff(lasting) * is_direct).any() or state not in places:
        return None
    owners = np.full(len(trial.path), -1)
    owners[index] = places.repeat(sizes)
    parts = [*trial.parts, *[Part(np.zeros((1, len(owners))))] * (places.max() + 1 - len(known))]
    # If it has only strayed onto known levels, its past is likely to be its own.
    heirs, is_blend = [part.sources for part in parts], len(parts) > len(known)
    parts[state] = Part(np.zeros((1, len(owners))), () if is_blend else (state,))
    for place, part in enumerate(parts):
        parts[place] = part._replace(
            shares=np.vstack([part.shares[:1] + (owners == place), part.shares[1:]])
        )
    return structure.edited(parts, np.where(owners < 0, trial.path, owners), heirs)


@allocating_kernel
def _jumps(block: Block, index: Ints, reach: int, least: float, usual: Floats) -> Ints:
    """Set each column's usual change, and return the places in `index` where stretches start."""
    size, moving, changes = len(index), 0, np.empty(min(len(index) - 1, SAMPLED))
    votes, heights, sums = np.zeros(size), np.zeros(size), np.zeros(size + 1)
    for j in range(len(usual)):
        line = block.rows.values[j]
        for i in range(len(changes)):
            place = i * (size - 1) // len(changes)
            changes[i] = abs(line[index[place + 1]] - line[index[place]])
        middle = ranked(changes, len(changes) // 2)
        # Every change of a column that is mostly held would be a jump.
        usual[j] = middle + math.sqrt(block.space.grain[j]) if middle > 0 else HELD
        moving += middle > 0
        before = value = line[index[0]]
        for place in range(size):
            after = line[index[min(place + 1, size - 1)]]
            steady = max(min(before, value), min(max(before, value), after)) if reach > 1 else value
            sums[place + 1], before, value = sums[place] + steady - line[index[0]], value, after
        scale = 1 / (reach * usual[j])
        for place in range(reach, size - reach + 1):
            height = abs(sums[place + reach] - 2 * sums[place] + sums[place - reach]) * scale
            votes[place], heights[place] = votes[place] + (height > least), heights[place] + height
    starts, count = np.zeros(size, np.int64), 1
    for place in range(1, size):
        is_jump = 2 * votes[place] >= max(moving, 1)
        for near in range(max(place - reach + 1, 0), min(place + reach, size) * is_jump):
            is_jump &= heights[near] <= heights[place]
        starts[count], count = place, count + is_jump
    return starts[:count]


@kernel
def _are_flat(
    block: Block,
    index: Ints,
    starts: Ints,
    least: int,
    most: Floats,
    levels: Floats,
    within: Floats,
) -> bool:
    """Whether most rows are in flat stretches that last. Sets their levels and spread."""
    for j in range(len(most)):
        line, squares, lasting = block.rows.values[j], 0.0, 0
        for stretch in range(len(starts)):
            end = starts[stretch + 1] if stretch + 1 < len(starts) else len(index)
            rows, level = index[starts[stretch] : end], 0.0
            for i in range(len(rows)):
                level += line[rows[i]] / len(rows)
            for i in range(len(rows) if len(rows) >= least else 0):
                squares += min(abs(line[rows[i]] - level), 3 * most[j]) ** 2
                lasting += 1
            levels[stretch, j] = level
        within[j] = math.sqrt(squares / lasting)
        if 2 * lasting < len(index) or within[j] > most[j]:
            return False
    return True


def _places(levels: Floats, is_lasting: np.ndarray, known: Floats, state: int) -> Ints:
    """The state of each stretch, new ones numbered on from the known, or -1 if it is too brief."""
    places = np.full(len(levels), -1)
    for stretch in np.flatnonzero(is_lasting).tolist():
        apart = np.abs(known - levels[stretch]).max(axis=1)
        places[stretch] = nearest = apart.argmin()
        if apart[nearest] > 1 and np.isinf(known[state]).any():
            known[state], places[stretch] = levels[stretch], state
        elif apart[nearest] > 1:
            known, places[stretch] = np.vstack([known, levels[stretch]]), len(known)
    return places
