"""The moves that change the set of states. Each returns the structure that it leads to."""

from dataclasses import replace

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.learning.structure import Structure
from sohmm.filters.learning.trial import Part, Trial
from sohmm.filters.limits import MAX_MODES


def born(structure: Structure, rows: Flags, by_density: bool) -> Structure:
    """A new state takes these rows of the window."""
    trial = structure.trial
    parts = trial.parts_among(~rows)
    path = None if by_density else np.where(rows, structure.states, trial.path)
    return structure.edited([*parts, Part(rows[None].astype(float))], path)


def renewed(structure: Structure, state: int, rows: Flags) -> Structure:
    """A state takes these rows, and forgets its past."""
    trial = structure.trial
    parts = trial.parts_among(~rows)
    parts[state] = Part(rows[None].astype(float))
    heirs = [part.sources for part in trial.parts]
    return structure.edited(parts, np.where(rows, state, trial.path), heirs)


def given(structure: Structure, state: int, rows: Flags) -> Structure:
    """A state that exists takes these rows, in a mode of their own if it can have another."""
    trial = structure.trial
    parts = trial.parts_among(~rows)
    shares = np.vstack([parts[state].shares, rows])
    if len(shares) > MAX_MODES or trial.block.space.family == CATEGORICAL:
        shares, last = shares[:-1], shares[-1]
        shares[-1] += last
    parts[state] = parts[state]._replace(shares=shares)
    return structure.edited(parts, np.where(rows, state, trial.path))


def divided(structure: Structure, state: int, index: Ints, local: Trial) -> Structure:
    """A state's rows, at `index`, go to the states fitted on them. The earliest continues it."""
    parts, heir = (
        list(structure.trial.parts),
        np.bincount(local.path[: max(len(index) // 4, 8)]).argmax(),
    )
    pieces = [_spread(part.shares, index, len(structure.trial.path)) for part in local.parts]
    heirs = [part.sources for part in parts] + [()] * (len(pieces) - 1)
    # If the pieces take turns, the state's older evidence is a blend that suits none of them.
    is_blend = np.count_nonzero(np.diff(local.path)) > 2
    parts[state] = Part(pieces.pop(heir), () if is_blend else (state,))
    return structure.edited(parts + [Part(piece) for piece in pieces], heirs=heirs)


def redivided(structure: Structure, pair: tuple[int, int], index: Ints, local: Trial) -> Structure:
    """A pair's rows go to three states or more. Each of the two continues in its commonest."""
    parts, path = list(structure.trial.parts), structure.trial.path
    pieces = {k: _spread(part.shares, index, len(path)) for k, part in enumerate(local.parts)}
    heirs = [part.sources for part in parts] + [()] * (len(pieces) - 2)
    for state in pair:
        earliest = local.path[path[index] == state]
        votes = np.bincount(earliest[: max(len(earliest) // 4, 8)], minlength=len(local.parts))
        parts[state] = Part(pieces.pop(max(pieces, key=votes.tolist().__getitem__)))
    return structure.edited(parts + [Part(piece) for piece in pieces.values()], heirs=heirs)


def with_modes(structure: Structure, state: int, index: Ints, local: Trial) -> Structure:
    """A state has the modes that were fitted on its rows."""
    parts = list(structure.trial.parts)
    parts[state] = Part(_spread(local.parts[0].shares, index, len(structure.trial.path)), (state,))
    return structure.refitted(parts)


def joined(structure: Structure, first: int, second: int) -> Structure:
    """The larger state's modes take the smaller's rows. `first` is the lower, and stays."""
    trial, sizes = structure.trial, structure.sizes
    larger, smaller = (first, second) if sizes[first] >= sizes[second] else (second, first)
    shares, parts = trial.parts[larger].shares, list(trial.parts)
    weights = shares.sum(axis=1, keepdims=True) + 1e-9
    shares = shares + weights / weights.sum() * trial.parts[smaller].shares.sum(axis=0)
    parts[first] = Part(shares, (larger, smaller))
    del parts[second]
    path = np.where(trial.path == second, first, trial.path - (trial.path > second))
    return structure.edited(parts, path)


def _spread(shares: Floats, index: Ints, length: int) -> Floats:
    whole = np.zeros((len(shares), length))
    whole[:, index] = shares
    return whole


def rebased(structure: Structure, states: list[int], keeps_evidence: bool) -> Structure:
    """These states lose their archived rows, so what they are now becomes their reference."""
    archived, path = structure.rows.paths
    rows = structure.rows._replace(paths=(np.where(np.isin(archived, states), -1, archived), path))
    structure, parts = replace(structure, rows=rows), list(structure.trial.parts)
    for state in () if keeps_evidence else states:
        parts[state] = Part(parts[state].shares)
    return structure.refitted(parts)
