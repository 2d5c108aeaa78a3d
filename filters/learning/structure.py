"""A set of states during a review, with how each pair is parted, and edits that make another."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints, Records
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.inference.partings import Partings
from sohmm.filters.lazy import lazy
from sohmm.filters.learning.contrast import CONTRAST
from sohmm.filters.learning.pairs import UNLIKE, Pairs, all_pairs, distances, part
from sohmm.filters.learning.samples import LEAST_BLOCKS, Rows
from sohmm.filters.learning.trial import Part, Trial

# The gap that keeps two states apart: after one visit, and at most. It grows as a power of visits.
LEAST_GAP, MOST_GAP, VISITS_POWER = 0.65, 2.0, 0.35
# A level that has moved this many spreads and stayed, or may yet, needs only this share of that.
SHIFT, SHIFT_SHARE = 2.0, 0.45
# Two spreads are unlike at this ratio if just one is plain noise, with this little misfit a row.
UNLIKE_NOISE, NOISE_MISFIT = 2.5, 0.05
# With this many rows a visit, the narrower of their spreads is the measure.
LONG = 256
# States take turns if they have had this many visits, briefer than the second figure.
TURNS, BRIEF = 4, 16
# Where the usual gap is wider than this, a birth needs more by this power, up to a limit.
ORDINARY_GAP, SALIENCE_POWER, MOST_SALIENCE = 2.0, 0.4, 2.5


@dataclass(frozen=True)
class Structure:
    trial: Trial
    rows: Rows
    origins: list[tuple[int, ...]]
    """For each state, those that it continues from the start of the review."""
    pairs: Pairs

    @classmethod
    def of(
        cls, trial: Trial, rows: Rows, origins: list[tuple[int, ...]] | None = None
    ) -> "Structure":
        """Of a trial that has had its E-step."""
        rows = Rows(rows.ladders, (rows.paths[0], trial.path))
        origins = origins or [(k,) for k in range(trial.model.states)]
        return cls(trial, rows, origins, Pairs(trial, rows))

    @classmethod
    def parted(
        cls, trial: Trial, rows: Rows, origins: list[tuple[int, ...]] | None = None
    ) -> "Structure":
        """Of a trial that has had only its M-step, and whose states the rows' paths tell apart."""
        unknown = np.zeros(len(trial.model.partings.place), CONTRAST)
        trial.model.partings = part(trial.model, trial.block.space, rows, unknown)[1]
        return cls.of(trial.expect(rows.ladders[1]).maximise(), rows, origins)

    @property
    def contrast(self) -> Records:
        return self.pairs.contrast

    @property
    def misfits(self) -> Floats:
        """For each state, nats of dependence and skew among its rows."""
        return self.pairs.described.misfits

    @property
    def gaps(self) -> Floats:
        """For each pair; NaN if either has too few rows to tell."""
        return self.pairs.surveyed[0]

    @property
    def partings(self) -> Partings:
        return self.pairs.surveyed[1]

    @lazy
    def states(self) -> int:
        return self.trial.model.states

    @lazy
    def sizes(self) -> Ints:
        """Each state's rows in the archive and the window."""
        archived, path = self.rows.paths
        sizes = np.bincount(path, minlength=self.states)
        if len(archived):
            sizes += np.bincount(archived + 1, minlength=self.states + 1)[1:]
        return sizes

    @lazy
    def standing(self) -> Floats:
        """Each pair's gap over that which keeps it apart.

        States that take turns have picked their own rows, which alone makes a gap, so need more.
        """
        visits, state = self.contrast["visits"], self.trial.path[-1]
        needed = np.minimum(LEAST_GAP * visits**VISITS_POWER, MOST_GAP)
        may_last = (self.stays > LONG / 2) | (
            (visits < 2) & (all_pairs(self.states)[:, 1] == state)
        )
        needed[may_last & (self.contrast["distance"] > SHIFT)] *= SHIFT_SHARE
        return np.asarray(self.gaps / needed)

    @lazy
    def stays(self) -> Floats:
        """For each pair, roughly the rows that a visit to the smaller has lasted."""
        return np.asarray(np.minimum(*self._paired_sizes) / self.contrast["visits"])

    @lazy
    def _paired_sizes(self) -> Ints:
        return self.sizes.take(all_pairs(self.states).T)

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
        weights = np.multiply(*self._paired_sizes) * (self._are_lasting & (self.gaps > 0))
        usual = np.log(np.fmax(self.gaps, 1e-9)) @ weights / (weights.sum() + 1)
        return float(min(max((math.exp(usual) / ORDINARY_GAP) ** SALIENCE_POWER, 1), MOST_SALIENCE))

    @lazy
    def are_unlike(self) -> Flags:
        """Pairs whose fitted levels or spreads are vastly apart, whatever strays their rows hold.

        A state that holds several levels has no gap from any other, and would swallow them all.
        """
        model, space = self.trial.model, self.trial.block.space
        if space.family == CATEGORICAL:
            return np.zeros(len(self.gaps), bool)
        apart, aside, _ = distances(model, space)
        widths = np.log(model.figures.spreads + np.sqrt(space.grain)).mean(axis=1)
        ratio = np.exp(np.abs(np.subtract(*widths[all_pairs(self.states)].T)))
        # A season that suits one state can blur the other, though its level has long been far off.
        are_long = self.stays > LONG
        are_unlike = np.maximum(np.where(are_long, aside, apart), ratio) > UNLIKE
        is_noise = model.figures.is_white & (self.misfits < NOISE_MISFIT * self.sizes)
        are_unlike |= (ratio > UNLIKE_NOISE) & (is_noise[all_pairs(self.states)].sum(axis=1) == 1)
        return np.asarray(are_unlike & self._are_lasting & ~self.take_turns)

    @lazy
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
        if self.states == 1:
            return 0.0
        others = np.count_nonzero(self.trial.path != state)
        return float(self.misfits.sum() - self.misfits[state]) / (others + 30)

    def of_new(self, by_pair: np.ndarray) -> np.ndarray:
        """The entries for the pairs that a new state is in."""
        return by_pair.take(self._new_pairs, 0)

    @lazy
    def _new_pairs(self) -> Ints:
        first, second = self.is_new.take(all_pairs(self.states).T)
        return np.flatnonzero(first | second)

    def level(self, rows: Flags) -> Floats:
        block = self.trial.block
        values = np.sort(block.rows.values[: len(block.space.floor)].compress(rows, 1))
        n = values.shape[1]
        return np.asarray((values[:, (n - 1) // 2] + values[:, n // 2]) / 2)

    def distances(self, rows: Flags) -> Floats:
        """From some rows to each state, in its spread."""
        model, space = self.trial.model, self.trial.block.space
        if space.family == CATEGORICAL:
            chances = model.figures.means[:, self.trial.block.rows.values[0, rows].astype(np.int64)]
            return np.asarray(np.sqrt(-2 * np.log(chances).mean(axis=1)))
        spreads = model.figures.spreads + np.sqrt(space.floor)
        return np.asarray((np.abs(model.figures.means - self.level(rows)) / spreads).max(axis=1))

    def differs_by(self, least: Floats) -> bool:
        """Whether each new state is this far from every other, in some column's level or spread."""
        model, pairs = self.trial.model, self.of_new(all_pairs(self.states))
        moments = np.array([model.figures.means, model.figures.spreads])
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
        for state, (_, sources) in enumerate(parts):
            for source in sources:
                places[source] = state
        rows = self.rows._replace(paths=(places[self.rows.paths[0]], self.rows.paths[1]))
        if path is None:
            path = trial.converge(2).path
        lineage = heirs or [sources for _, sources in parts]
        origins = [tuple(k for heir in heir_of for k in self.origins[heir]) for heir_of in lineage]
        return Structure.parted(trial, rows._replace(paths=(rows.paths[0], path)), origins)

    def refitted(self, parts: list[Part]) -> "Structure":
        """The same states, parted as they are, with other modes."""
        trial = self.trial.draft(parts)
        trial.model.partings = self.partings
        return replace(self, trial=trial.expect(self.rows.ladders[1]).maximise())
