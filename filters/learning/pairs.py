"""Every pair of a trial's states: what their densities say, their gap and how they are parted."""

import math
from functools import cache

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.emissions.layout import CATEGORICAL, Space
from sohmm.filters.inference.partings import Partings, by_density, empty_partings, pair_index
from sohmm.filters.lazy import lazy
from sohmm.filters.learning import gap, trust
from sohmm.filters.learning.contrast import contrast
from sohmm.filters.learning.description import Description, describe
from sohmm.filters.learning.model import Figures, Model
from sohmm.filters.learning.samples import Rows
from sohmm.filters.learning.survey import ANY_RUNG, GAP_ONLY, SINGLE_VALUES, survey
from sohmm.filters.learning.trial import Trial
from sohmm.filters.numerics.compiled import kernel

# Beyond this many states, those that are this many spreads apart are taken to have this gap.
FEW_STATES, REMOTE, REMOTE_GAP = 4, 8.0, 8.0
# Spreads between two levels, or the ratio of two spreads, at which lasting states never merge.
UNLIKE = 5.0


@cache
def all_pairs(states: int) -> Ints:
    return np.array([(a, b) for b in range(states) for a in range(b)], np.int64).reshape(-1, 2)


class Pairs:
    """Of a trial that has had its E-step. Nothing is worked out until it is asked for."""

    def __init__(self, trial: Trial, rows: Rows) -> None:
        self._trial, self._rows = trial, rows

    @lazy
    def described(self) -> Description:
        return describe(self._trial)

    @lazy
    def contrast(self) -> Records:
        return contrast(self._trial, self.described)

    @lazy
    def surveyed(self) -> tuple[Floats, Partings]:
        figures = self.contrast
        gaps, partings = part(self._trial.model, self._trial.block.space, self._rows, figures)
        if len(gaps):  # A cluster that says nothing of what comes next is a mode of one regime.
            gaps[figures["memory"] < trust.KEEPING * trust.MEMORY] = 0.0
        return gaps, partings


def part(model: Model, space: Space, rows: Rows, figures: Records) -> tuple[Floats, Partings]:
    """Each pair's widest gap, and the narrowest rung that shows it clearly.

    A pair of states that ignore their past is left to its densities if those fit, or if single
    values tell it anyway. So is any pair whose densities agree with its labels.
    A step shows in single values.
    """
    pairs, partings = all_pairs(model.states), by_density(model.states)
    if model.states == 1:
        return np.zeros(0), partings
    gaps, near = np.full(len(pairs), REMOTE_GAP), np.arange(len(pairs))
    # Among many states, most pairs are so far apart that the ladder could add nothing.
    if model.states > FEW_STATES and space.family != CATEGORICAL:
        near = _near(model, space, rows.paths[1])
        pairs, figures = pairs[near], figures[near]
    if not len(near):
        return gaps, partings
    is_white = model.figures.is_white
    are_white = is_white[pairs[:, 0]] & is_white[pairs[:, 1]]
    needs = np.where(figures["is_step"], SINGLE_VALUES, ANY_RUNG)
    needs[figures["agrees"] | (are_white & figures["fits"]) | space.lags_declared] = GAP_ONLY
    gaps[near], table = survey(gap.CRITERION, rows, space, pairs, needs)
    kept = ((table["terms"] > 0) & (table["rung"] >= are_white)).nonzero()[0]
    if len(kept):
        partings = empty_partings(model.states, 0)._replace(table=table[kept])
        partings.place[near[kept]], partings.used[partings.table["rung"]] = range(len(kept)), 1
    return gaps, partings


def _near(model: Model, space: Space, path: Ints) -> Ints:
    """Plain noise that has left the window is no mistake to be undone, so needs less distance."""
    apart = distances(model, space)[2]
    near: Ints = (~(apart > REMOTE)).nonzero()[0]
    if not len(near):
        return near
    pairs = all_pairs(model.states)[near]
    is_absent = np.bincount(path, minlength=model.states) == 0
    is_settled = model.figures.is_white[pairs].all(axis=1) & is_absent[pairs].any(axis=1)
    return near.compress(~(is_settled & (apart[near] > UNLIKE)))


def distances(model: Model, space: Space) -> Floats:
    """For each pair: the distance in the wider spread, in the narrower, and the part of the first
    that following the past would not soon forgive.
    """
    out = np.zeros((3, len(model.partings.place)))
    _set_distances(model.figures, space, np.empty((2, *model.figures.spreads.shape)), out)
    return out


@kernel
def _set_distances(states: Figures, space: Space, work: Floats, out: Floats) -> None:
    means, inverses, kept, columns = states.means, work[0], work[1], states.means.shape[1]
    for b in range(len(means)):
        for j in range(columns):
            inverses[b, j] = 1 / (states.spreads[b, j] + math.sqrt(space.grain[j]))
            kept[b, j] = inverses[b, j] * min(max(1 - states.persistence[b, j], 1e-9), 1.0)
        for a in range(b):
            wider = narrower = lasting = 0.0
            for j in range(columns):
                apart = abs(means[a, j] - means[b, j])
                wider = max(wider, apart * min(inverses[a, j], inverses[b, j]))
                narrower = max(narrower, apart * max(inverses[a, j], inverses[b, j]))
                lasting = max(lasting, apart * min(kept[a, j], kept[b, j]))
            pair = pair_index(a, b)
            out[0, pair], out[1, pair], out[2, pair] = wider, narrower, lasting
