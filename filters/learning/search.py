"""Which moves to make in a review.

The ladder decides births and mergers. Below a gap, where the densities fit, likelihood may also
accept a birth or a division, and may keep a pair apart.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.inference.partings import pair_index
from sohmm.filters.inference.run import LEAST_SUPPORT
from sohmm.filters.learning import likelihood, moves, trust
from sohmm.filters.learning.division import Division
from sohmm.filters.learning.fleet import counterpart
from sohmm.filters.learning.likelihood import own_rows
from sohmm.filters.learning.pairs import FEW_STATES, REMOTE, all_pairs
from sohmm.filters.learning.precedent import has_precedent
from sohmm.filters.learning.reference import References
from sohmm.filters.learning.samples import LEAST_BLOCKS
from sohmm.filters.learning.schedule import HOPE, ROUGH, Margin
from sohmm.filters.learning.structure import Structure
from sohmm.filters.learning.trial import Trial

# How firmly a state is held. One that was given is never divided, and merges only by taking in a
# free one. One that has a name does not merge at all.
FREE, GIVEN, NAMED = range(3)
# A rough state is first divided on this many of its latest rows.
FEW_ROWS = 384
# It gives up its past for as few as this, where another needs PARENT_ROWS.
ROUGH_ROWS = 96
# This many ways to divide a state are tried among the others, as the best may have a stray piece.
TRIED = 2
# Fewer rows than this are not divided: a plain step among them is a candidate anyway.
LEAST_DIVIDED = 16
# A candidate is weighed against this many of the latest rows of the state that it left.
PARENT_ROWS = 256
# A pair with less misfit than this, in nats a row, is tried as more states before it is merged.
NEAR_FIT = 0.8
# With less than this it is not merged while some cut of its rows still beats a single state.
CLOSE_FIT = 0.09
# Spreads within which some rows are at a state's level.
SAME_LEVEL = 2.0


@dataclass
class Search:
    """Each method returns the structure that it leads to, or None."""

    holds: list[int]
    """How firmly each state at the start of the review is held."""
    labels: list[int]
    """Of the same states. A free one may merge with any other that has its label."""
    given: Floats
    """The levels that the first states came with, if they are an initial model's."""
    support: int
    """Rows that a new state needs."""
    least_stay: int
    has_inputs: bool
    margin: Margin = field(default_factory=Margin)
    cuts: int = 0
    """How many ways to divide a state are fitted."""
    retried: Floats | None = None
    """If the values have been revised, each pair's gap on them, which must be a whole one again."""
    best_surplus: float = -math.inf
    """Of the proposals that were turned down."""

    def _holds(self, structure: Structure) -> list[int]:
        return [max([FREE, *[self.holds[k] for k in origin]]) for origin in structure.origins]

    def birth(self, structure: Structure, onset: int) -> Structure | None:
        rows = np.arange(len(structure.trial.path)) >= onset
        if (
            state := counterpart(structure, rows, self.given, 2 * self.support, self.has_inputs)
        ) is not None:
            return moves.renewed(structure, state, rows)
        # A given state has more variety than the few rows that it has had here.
        new_here = np.flatnonzero(structure.sizes[: len(self.given)] < PARENT_ROWS)
        if len(new_here) and structure.distances(rows)[new_here].min() < SAME_LEVEL:
            return None
        earlier = structure.sizes - np.bincount(
            structure.trial.path[onset:], minlength=structure.states
        )
        is_young = (earlier < LEAST_BLOCKS) & (earlier < structure.sizes) & ~structure.has_past
        if is_young.any():
            state = int(is_young.argmax())
            return moves.renewed(structure, state, rows) if self.holds[state] == FREE else None
        new = moves.born(structure, rows, by_density=False)
        # EM has since moved its borders.
        is_lost = (new.standing < 1) & (new.contrast["distance"] < trust.PLAIN)
        if is_lost.any():
            is_lost &= ~new.are_unlike
        # Where plain noise fits them no better than before, a spike has swayed a few blocks.
        is_white = new.trial.model.figures.is_white[all_pairs(new.states)].all(axis=1)
        is_lost |= is_white & (new.contrast["visibility"] < 0) & (new.contrast["distance"] < 1)
        return new if self._stands(structure, new) and not new.of_new(is_lost).any() else None

    def candidate(self, structure: Structure, onset: int) -> Structure | None:
        """A birth that the filter proposes, decided by likelihood."""
        rows = np.arange(len(structure.trial.path)) >= onset
        if rows.sum() < self.support:
            return None
        state = counterpart(structure, rows, self.given, 2 * self.support, self.has_inputs)
        if state is not None and (
            structure.distances(rows)[state] >= trust.FAINT or self._pays(structure, onset)
        ):
            return moves.renewed(structure, state, rows)
        if _has_precedent(structure, onset) or not self._pays(structure, onset):
            return None
        new = moves.born(structure, rows, by_density=structure.distances(rows).min() < REMOTE)
        return new if self._stands(structure, new) and _is_sound(new) else None

    def _pays(self, structure: Structure, onset: int) -> bool:
        """Whether the rows from `onset` earn a state beside the one that they left."""
        trial, path = structure.trial, structure.trial.path
        parent = int(np.bincount(path[onset:]).argmax())
        if (path[:onset] == parent).sum() < LEAST_BLOCKS and not structure.has_past[parent]:
            parent = int(path[max(onset - 1, 0)])
        is_own = path[:onset] == parent
        if structure.states > FEW_STATES:  # Its outliers are then brief visits to yet others.
            is_own &= trial.fit.posterior.share[-1, :onset] < 0.5
        index = is_own.nonzero()[0][-PARENT_ROWS:]
        if len(index) < LEAST_BLOCKS:
            rows = np.arange(len(path)) >= onset
            return bool(structure.has_past[parent]) and _are_strange(structure, rows)
        elsewhere = structure.misfit_beside(parent)
        earned = likelihood.birth_surplus(trial, parent, index, onset, elsewhere, self.margin)
        self.best_surplus = max(self.best_surplus, earned)
        return earned > 0

    def division(self, structure: Structure, state: int, with_modes: bool) -> Structure | None:
        """States that take turns within this one, or else other modes for it."""
        trial = structure.trial
        # Counted afresh: the pairs are not described again when another state's modes change.
        if (size := np.count_nonzero(trial.path == state)) < LEAST_DIVIDED:
            return None
        older = trial.model.by_state(trial.model.past.level.count)[state]
        is_rough = structure.misfits[state] > ROUGH * size
        if size < min(older, ROUGH_ROWS if is_rough else PARENT_ROWS):
            return None
        is_free, (index, shares) = self._holds(structure)[state] == FREE, own_rows(trial, state)
        # Where the density fits badly only plain states are believed, and few rows show those.
        few = slice(-FEW_ROWS if is_rough else 0, None)
        tried = Division(structure, state, index[few], shares[:, few])
        earning = self._earning(tried) if is_free else []
        if (earning or tried.is_promising) and len(tried.index) < len(index):
            tried = Division(structure, state, index, shares)
            earning = self._earning(tried)
        for pieces in earning[:TRIED]:
            if new := self._divided(structure, state, index, pieces):
                self.best_surplus = -math.inf
                return new
        if with_modes and tried.modal is not None:
            return moves.with_modes(structure, state, tried.index, tried.modal)
        return None

    def _earning(self, division: Division) -> list[Trial]:
        """The ways to divide that earn their place, the best first."""
        attempts = list(division.attempts(self.least_stay, self.margin, self.cuts))
        self.best_surplus = max([self.best_surplus, *(earned for _, _, earned in attempts)])
        attempts.sort(key=lambda attempt: -attempt[1])
        return [pieces for pieces, _, earned in attempts if earned > 0]

    def _divided(self, old: Structure, state: int, index: Ints, pieces: Trial) -> Structure | None:
        """If the pieces hold up among all the other states."""
        new = moves.divided(old, state, index, pieces)
        # A piece may be more of a state that exists already.
        while (
            twins := new.of_new(new.contrast)["visibility"] < trust.KEEPING * trust.VISIBILITY
        ).any():
            new = moves.joined(new, *new.of_new(all_pairs(new.states))[twins.argmax()].tolist())
        # A few stray rows of a neighbour must not grow into its replacement.
        held, kept = (np.bincount(s.trial.path, minlength=new.states) for s in (old, new))
        is_usurped = np.delete(2 * kept < held - LEAST_SUPPORT, state).any()
        # An old state does not give up its past only to pass some rows to another.
        is_idle = new.states == old.states and old.has_past[state]
        is_sound = not (is_usurped or is_idle) and self._stands(old, new) and _is_sound(new)
        return new if is_sound else None

    def merger(
        self, structure: Structure, references: Callable[[Structure], References]
    ) -> Structure | None:
        """Join the closest pair that has lost its gap."""
        pairs, figures = all_pairs(structure.states), structure.contrast
        is_empty = (structure.sizes < LEAST_BLOCKS) & ~structure.has_past
        is_spent = is_empty[pairs[:, 0]] | is_empty[pairs[:, 1]]
        standing = structure.standing
        if is_spent.any():  # Its rows went to a state in the window, and others show no clarity.
            is_seen = structure.pairs.described.sizes[pairs].any(axis=1)
            standing = np.where(is_spent, -1 / (1 + np.abs(figures["clarity"])) * is_seen, standing)
        if self.retried is not None:
            standing = np.fmin(standing, _widest(self.retried, structure))
        if not np.count_nonzero(standing < 1):
            return None
        standing = np.where(structure.are_unlike & ~is_spent, math.inf, standing)
        holds = self._holds(structure)
        for pair in np.argsort(standing, kind="stable")[: np.count_nonzero(standing < 1)].tolist():
            a, b = pairs[pair].tolist()
            labels = {self.labels[k] for k in (*structure.origins[a], *structure.origins[b])}
            is_inside = len(labels) == 1 and min(holds[a], holds[b]) == FREE
            if (is_inside or holds[a] + holds[b] <= GIVEN) and (
                is_spent[pair]
                or not (
                    likelihood.pays_apart(structure.trial, a, b, figures[pair])
                    or (not structure.take_turns[pair] and references(structure).are_apart(a, b))
                )
            ):
                joined = moves.joined(structure, a, b)
                is_free = holds[a] == holds[b] == FREE and not is_spent[pair]
                if not (is_free and figures[pair]["misfit"] < NEAR_FIT):
                    return joined
                if new := self._redivided(structure, pair, joined):
                    return new
        return None

    def _redivided(self, old: Structure, pair: int, joined: Structure) -> Structure | None:
        """Two states may have lost their gap only by sharing a third that lies between them.

        They become three or are joined, unless it is too soon to tell.
        """
        a, b = all_pairs(old.states)[pair].tolist()
        index, shares = own_rows(joined.trial, a)
        if len(index) < LEAST_DIVIDED:
            return joined
        earning = self._earning(division := Division(joined, a, index, shares))
        if earning and earning[0].model.states > 2:
            new = moves.redivided(old, (a, b), index, earning[0])
            if self._stands(old, new) and _is_sound(new):
                return new
        is_close = old.contrast[pair]["misfit"] < CLOSE_FIT and not old.is_new.any()
        return None if is_close and division.best_gain > likelihood.MERGER_MARGIN else joined

    def departure(self, structure: Structure, latest: Ints) -> Structure | None:
        """A state has drifted from its reference, so its latest rows become a new one."""
        rows = np.zeros(len(structure.trial.path), bool)
        rows[latest[latest >= -len(rows)]] = True
        if rows.sum() < self.support:
            return None
        # An earlier departure may have made the state that these rows belong to.
        distances = structure.distances(rows)
        distances[np.bincount(structure.trial.path[rows]).argmax()] = math.inf
        if distances.min() < SAME_LEVEL:
            return moves.given(structure, int(distances.argmin()), rows)
        new = moves.born(structure, rows, by_density=False)
        return new if self._stands(structure, new) else None

    def _stands(self, old: Structure, new: Structure) -> bool:
        """Whether every state still has rows, and new ones have enough."""
        model, kept = new.trial.model, np.minimum(old.sizes, LEAST_BLOCKS) * ~old.has_past
        inliers = model.figures.sizes[old.states :]
        return bool(
            (new.sizes[: old.states] >= kept).all()
            and (new.sizes[old.states :] >= LEAST_BLOCKS).all()
            and (inliers > max(LEAST_SUPPORT - 0.5, 0.75 * self.least_stay)).all()
        )


def _widest(gaps: Floats, structure: Structure) -> Floats:
    """For each pair, among the states that they continue: a blend has no gap from anything."""
    gaps, origins = np.nan_to_num(gaps), structure.origins
    return np.array(
        [
            max(gaps[pair_index(i, j)] for i in origins[a] for j in origins[b])
            for a, b in all_pairs(structure.states).tolist()
        ]
    )


def _has_precedent(structure: Structure, onset: int) -> bool:
    block = structure.trial.block
    values = np.ascontiguousarray(block.rows.values[: len(block.space.floor)].T)
    return has_precedent(values, structure.trial.path, onset, block.space)


def _are_strange(structure: Structure, rows: Flags) -> bool:
    """Whether some rows are far from every state. No symbol is ever very far."""
    is_symbolic = structure.trial.block.space.family == CATEGORICAL
    return bool(structure.distances(rows).min() >= (SAME_LEVEL if is_symbolic else trust.PLAIN))


def _is_sound(new: Structure) -> bool:
    """Whether states that likelihood proposed hold up among all the others."""
    figures, space, is_faint = new.of_new(new.contrast), new.trial.block.space, new.standing < 1
    sizes = np.bincount(new.trial.path, minlength=new.states)[all_pairs(new.states)[is_faint]]
    return bool(
        (figures["visibility"] > trust.KEEPING * trust.VISIBILITY).all()
        and (figures["memory"] > trust.KEEPING * trust.MEMORY).all()
        and (space.family != REAL or new.differs_by(2 * np.sqrt(space.grain)))
        and all(
            trust.distrust([pair], size, 0.0) < HOPE
            for pair, size in zip(new.contrast[is_faint], sizes.sum(axis=1), strict=True)
        )
    )
