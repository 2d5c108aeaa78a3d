"""A set of states during a review, with how each pair is parted, and edits that make another."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints, Records
from sohmm.filters.emissions.layout import CATEGORICAL, Space
from sohmm.filters.inference.partings import BY_DENSITY, PARTING, pair_index
from sohmm.filters.learning import gap, trust
from sohmm.filters.learning.contrast import CONTRAST, contrast
from sohmm.filters.learning.model import Model
from sohmm.filters.learning.samples import LEAST_BLOCKS, Rows
from sohmm.filters.learning.survey import survey
from sohmm.filters.learning.trial import Part, Trial
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import kernel

# The gap that keeps two states apart: after one visit, and at most. It grows as a power of visits.
LEAST_GAP, MOST_GAP, VISITS_POWER = 0.25, 2.0, 0.65
# Spreads between two levels, or the ratio of two spreads, at which lasting states never merge.
UNLIKE = 5.0
# A lower ratio will do if just one of them is plain noise, with this little misfit a row.
UNLIKE_NOISE, NOISE_MISFIT = 2.5, 0.05
# With this many rows a visit, the narrower of their spreads is the measure.
LONG = 256
# States take turns if they have had this many visits, briefer than the second figure.
TURNS, BRIEF = 4, 16
# Beyond this many states, those that are this many spreads apart are taken to have this gap.
FEW_STATES, REMOTE, REMOTE_GAP = 4, 8.0, 8.0
# Where the usual gap is wider than this, a birth needs more by this power, up to a limit.
ORDINARY_GAP, SALIENCE_POWER, MOST_SALIENCE = 2.0, 0.4, 2.5


@cache
def all_pairs(states: int) -> Ints:
    return np.array([(a, b) for b in range(states) for a in range(b)], np.int64).reshape(-1, 2)


@dataclass(frozen=True)
class Structure:
    trial: Trial
    rows: Rows
    origins: list[tuple[int, ...]]
    """For each state, those that it continues from the start of the review."""
    gaps: Floats
    """For each pair; NaN if either has too few rows to tell."""
    contrast: Records
    misfits: Floats
    """For each state, nats of dependence and skew among its rows."""

    @classmethod
    def of(
        cls, trial: Trial, rows: Rows, origins: list[tuple[int, ...]] | None = None
    ) -> "Structure":
        """Part the states of a trial that has had its E-step."""
        rows, states = Rows(rows.ladders, (rows.paths[0], trial.path)), trial.model.states
        figures, misfits = contrast(trial)
        gaps = set_partings(trial.model, trial.block.space, rows, figures)
        # A cluster that says nothing of what comes next is a mode of one regime.
        gaps[figures["memory"] < trust.KEEPING * trust.MEMORY] = 0.0
        return cls(trial, rows, origins or [(k,) for k in range(states)], gaps, figures, misfits)

    @classmethod
    def parted(cls, trial: Trial, rows: Rows, origins: list[tuple[int, ...]]) -> "Structure":
        """Of a trial that has had only its M-step, and whose states the rows' paths tell apart."""
        set_partings(
            trial.model, trial.block.space, rows, np.zeros(len(trial.model.partings), CONTRAST)
        )
        return cls.of(trial.expect(rows.ladders[1]).maximise(), rows, origins)

    @property
    def states(self) -> int:
        return self.trial.model.states

    @cached_property
    def sizes(self) -> Ints:
        """Each state's rows in the archive and the window."""
        archived, path = self.rows.paths
        sizes = np.bincount(path, minlength=self.states)
        return sizes + np.bincount(archived + 1, minlength=self.states + 1)[1:]

    @property
    def standing(self) -> Floats:
        """Each pair's gap over that which keeps it apart.

        States that take turns have picked their own rows, which alone makes a gap, so need more.
        """
        needed = np.minimum(LEAST_GAP * self.contrast["visits"] ** VISITS_POWER, MOST_GAP)
        return np.asarray(self.gaps / needed)

    @cached_property
    def stays(self) -> Floats:
        """For each pair, roughly the rows that a visit to the smaller has lasted."""
        a, b = self.sizes[all_pairs(self.states)].T
        return np.asarray(np.minimum(a, b) / self.contrast["visits"])

    @property
    def take_turns(self) -> Flags:
        """Such pairs have picked their own rows, so their levels would differ in any case."""
        return np.asarray((self.contrast["visits"] >= TURNS) & (self.stays < BRIEF))

    @property
    def _are_lasting(self) -> Flags:
        return np.asarray(self.contrast["memory"] > 0.5)

    @property
    def salience(self) -> float:
        """Beside states that differ vastly, a person marks no difference that is barely a gap."""
        if self.states < 2 or not (self.gaps > ORDINARY_GAP).any():
            return 1.0
        weights = (
            self.sizes[all_pairs(self.states)].prod(axis=1) * self._are_lasting * (self.gaps > 0)
        )
        usual = np.log(np.fmax(self.gaps, 1e-9)) @ weights / (weights.sum() + 1)
        return float(min(max((math.exp(usual) / ORDINARY_GAP) ** SALIENCE_POWER, 1), MOST_SALIENCE))

    @property
    def are_unlike(self) -> Flags:
        """Pairs whose fitted levels or spreads are vastly apart, whatever strays their rows hold.

        A state that holds several levels has no gap from any other, and would swallow them all.
        """
        model, space = self.trial.model, self.trial.block.space
        if space.family == CATEGORICAL:
            return np.zeros(len(self.gaps), bool)
        apart, ratio, aside = _distances(model, space)
        # A season that suits one state can blur the other, though its level has long been far off.
        are_long = self.stays > LONG
        are_unlike = np.maximum(np.where(are_long, aside, apart), ratio) > UNLIKE
        is_noise = model.is_white() & (self.misfits < NOISE_MISFIT * self.sizes)
        are_unlike |= (ratio > UNLIKE_NOISE) & (is_noise[all_pairs(self.states)].sum(axis=1) == 1)
        return np.asarray(are_unlike & self._are_lasting & ~self.take_turns)

    @property
    def is_new(self) -> Flags:
        return np.array([not origin for origin in self.origins])

    @property
    def has_past(self) -> Flags:
        """Whether a state rests on evidence from before the window."""
        model = self.trial.model
        return model.by_state(model.past.level.count) >= LEAST_BLOCKS

    @property
    def misfit(self) -> float:
        """Nats a value that the states leave unexplained."""
        return sum(self.misfits.tolist()) / len(self.trial.path)

    def misfit_beside(self, state: int) -> float:
        """That of the other states, which a young one has not had the rows to show."""
        others = np.count_nonzero(self.trial.path != state)
        return float(self.misfits.sum() - self.misfits[state]) / (others + 30)

    def of_new(self, by_pair: np.ndarray) -> np.ndarray:
        """The entries for the pairs that a new state is in."""
        return np.asarray(by_pair[self.is_new[all_pairs(self.states)].any(axis=1)])

    def level(self, rows: Flags) -> Floats:
        block = self.trial.block
        return np.asarray(np.median(block.rows.values[: len(block.space.floor), rows], axis=1))

    def distances(self, rows: Flags) -> Floats:
        """From some rows to each state, in its spread."""
        model, space = self.trial.model, self.trial.block.space
        if space.family == CATEGORICAL:
            chances = model.means()[:, self.trial.block.rows.values[0, rows].astype(np.int64)]
            return np.asarray(np.sqrt(-2 * np.log(chances).mean(axis=1)))
        spreads = model.spreads(space.family) + np.sqrt(space.floor)
        return np.asarray((np.abs(model.means() - self.level(rows)) / spreads).max(axis=1))

    def differs_by(self, least: Floats) -> bool:
        """Whether each new state is this far from every other, in some column's level or spread."""
        model, pairs = self.trial.model, self.of_new(all_pairs(self.states))
        moments = np.array([model.means(), model.spreads(self.trial.block.space.family)])
        apart = np.abs(moments[:, pairs[:, 0]] - moments[:, pairs[:, 1]]) >= least
        return bool(apart.any(axis=(0, 2)).all())

    def edited(
        self,
        parts: list[Part],
        path: Ints | None = None,
        heirs: list[tuple[int, ...]] | None = None,
    ) -> "Structure":
        """Fit other parts, which `path` tells apart at first, or else their densities.

        A part continues its `heirs`: by default the states whose evidence it takes over.
        """
        trial, places = self.trial.draft(parts), np.full(self.states + 1, -1)
        for state, part in enumerate(parts):
            places[list(part.sources)] = state
        rows = self.rows._replace(paths=(places[self.rows.paths[0]], self.rows.paths[1]))
        if path is None:
            path = trial.converge(2).path
        lineage = heirs or [part.sources for part in parts]
        origins = [tuple(k for heir in heir_of for k in self.origins[heir]) for heir_of in lineage]
        return Structure.parted(trial, rows._replace(paths=(rows.paths[0], path)), origins)

    def refitted(self, parts: list[Part]) -> "Structure":
        """The same states, parted as they are, with other modes."""
        trial = self.trial.draft(parts)
        trial.model.partings = self.trial.model.partings
        return replace(self, trial=trial.expect(self.rows.ladders[1]).maximise())


def set_partings(model: Model, space: Space, rows: Rows, figures: Records) -> Floats:
    """Give each pair the narrowest rung that shows it clearly, and return its widest gap.

    A pair of states that ignore their past is left to its densities if those fit, or if single
    values tell it anyway. So is any pair whose densities agree with its labels.
    A step shows in single values.
    """
    if not len(pairs := all_pairs(model.states)):
        return np.zeros(0)
    model.partings = partings = np.zeros(len(pairs), PARTING)
    is_white = model.is_white()[pairs]
    are_white = is_white[:, 0] & is_white[:, 1]
    are_remote = _are_remote(model, space)
    gaps = np.where(are_remote, REMOTE_GAP, math.nan)
    survey(gap.CRITERION, rows, space, pairs, figures["is_step"].copy(), gaps, partings)
    rungs = partings["rung"]
    by_density = figures["agrees"] | are_remote | (are_white & (figures["fits"] | (rungs == 0)))
    rungs[by_density | (partings["terms"] == 0) | space.lags_declared] = BY_DENSITY
    return gaps


def _are_remote(model: Model, space: Space) -> Flags:
    """Among many states, most pairs are so far apart that the ladder could add nothing."""
    if model.states <= FEW_STATES or space.family == CATEGORICAL:
        return np.zeros(len(model.partings), bool)
    # What follows its past soon forgives a distance, but for this share.
    return np.asarray(_distances(model, space, 1 - model.persistence())[0] > REMOTE)


def _distances(model: Model, space: Space, kept: Floats | float = 1.0) -> Floats:
    """For each pair: distance in the wider spread, the spreads' ratio, distance in the narrower."""
    distances = np.zeros((3, len(model.partings)))
    spreads = (model.spreads(space.family) + np.sqrt(space.grain)) / np.clip(kept, 1e-9, 1)
    _set_distances(model.means(), spreads, distances)
    return distances


@kernel
def _set_distances(means: Floats, spreads: Floats, out: Floats) -> None:
    for b in range(len(means)):
        for a in range(b):
            pair, ratio = pair_index(a, b), 0.0
            for j in range(means.shape[1]):
                apart = abs(means[a, j] - means[b, j])
                out[0, pair] = max(out[0, pair], apart / max(spreads[a, j], spreads[b, j]))
                out[2, pair] = max(out[2, pair], apart / min(spreads[a, j], spreads[b, j]))
                ratio += special.log(spreads[a, j] / spreads[b, j]) / means.shape[1]
            out[1, pair] = special.exp(abs(ratio))
