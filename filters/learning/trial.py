"""Running EM from Python: a block of rows, a draft of a structure, and the trial that fits it."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.compiled import kernel
from sohmm.filters.dynamics.chain import LONG_GAP, RESTART, Timeline, empty_chain
from sohmm.filters.emissions.layout import Rows, Space, empty_scratch
from sohmm.filters.learning.census import Census, take_census
from sohmm.filters.learning.em import FROM_GUESS, improve
from sohmm.filters.learning.layout import Block, Fit, Posterior
from sohmm.filters.model import Model, empty_model
from sohmm.filters.window import Window, empty_rows, lay_out

# Gaps within this ratio of each other share a transition matrix.
GAP_RATIO = 1.15
# A challenger is given up once it cannot come within this many nats, the most a judge forgives.
SLACK = 30.0


def make_block(window: Window, first: int, space: Space, decay: float) -> Block:
    """The window's rows from `first` on."""
    size = int(window.clock["size"][0])
    rows = empty_rows(window, size - first)
    lay_out(window, first, rows)
    timeline = make_timeline(window.marks["gap"][first:size], bool(window.clock["continuous"][0]))
    scratch = empty_scratch(space.family, len(rows.values), size - first)
    return Block(space, rows, timeline, decay, scratch)


def make_timeline(gaps: Floats, continuous: bool) -> Timeline:
    """Group like gaps. Kind 0 is a restart, which the first row always is."""
    if not continuous and (gaps[1:] == 1).all():
        kind = np.ones(len(gaps), np.int64)
        kind[:1] = 0
        return Timeline(kind, np.array([RESTART, 1.0]), False, 1.0)
    gaps = np.concatenate([[RESTART], gaps[1:]])
    with np.errstate(divide="ignore"):
        _, kind = np.unique(-np.round(np.log(gaps) / math.log(GAP_RATIO)), return_inverse=True)
    means = np.bincount(kind, gaps) / np.bincount(kind)
    if not continuous:
        return Timeline(kind, means.round(), False, 1.0)
    positive = gaps[(gaps > 0) & (gaps < RESTART)]
    return Timeline(kind, means, True, float(np.median(positive)) if len(positive) else 1.0)


def sub_block(block: Block, index: Ints) -> Block:
    """Some of a block's rows, run together."""
    rows, kind = block.rows, block.timeline.kind[index]
    kind[:1] = 0
    return block._replace(
        rows=Rows(rows.values.take(index, axis=1), rows.missing[index], rows.partial[index]),
        timeline=block.timeline._replace(kind=kind),
        scratch=empty_scratch(block.space.family, len(rows.values), len(index)),
    )


class Part(NamedTuple):
    """A state in a draft: each of its modes' share of each row."""

    shares: Floats  # (modes, T)
    source: int = -1
    """The state that this is, unchanged, in the trial that the draft was made from."""


class Trial:
    """A model being fitted to a block."""

    def __init__(self, block: Block, model: Model) -> None:
        self.block, self.model = block, model
        self.log_likelihood, self.cost = -math.inf, 0.0
        self.sources = np.arange(model.states)
        """Each state's index in the trial that this one was drafted from, or -1 if it is new."""
        slots, states, length = len(model.mixture.weight), model.states, len(block.rows.partial)
        chain = empty_chain(model.rates, len(block.timeline.gaps))
        share, distance = np.zeros((2, slots, length))
        likelihoods, weighed, filtered, smoothed = np.empty((4, states, length))
        lines = np.empty((3, length))
        posterior = Posterior(share, distance, likelihoods, weighed, filtered, smoothed, lines)
        moves, dormant = np.zeros((states, states)), np.zeros(states, bool)
        self.fit = Fit(model.mixture, chain, model.past, model.total, moves, posterior, dormant)

    def improve(self, start: int, steps: int, target: float = -math.inf) -> "Trial":
        """Take half steps of EM, giving up if the penalised likelihood cannot reach the target."""
        self.log_likelihood, self.cost = improve(self.block, self.fit, start, steps, target)
        for name in ("parts", "census", "entropy", "anchored"):
            self.__dict__.pop(name, None)
        return self

    @property
    def smoothed(self) -> Floats:
        return self.fit.posterior.smoothed

    @property
    def dependence(self) -> float:
        return float(self.model.mixture.anchor.dependence[0])

    @property
    def switches(self) -> float:
        return float(self.fit.moves.sum() - self.fit.moves.trace())

    @cached_property
    def census(self) -> Census:
        fit = self.fit
        return take_census(fit.posterior, fit.moves, fit.total.moves, self.block.timeline.tick)

    @property
    def occupancy(self) -> Floats:
        """(K,) rows of the block in each state."""
        return np.asarray(self.census.states["occupancy"])

    @cached_property
    def entropy(self) -> float:
        """Nats that the rows' labels would take to write down one by one."""
        length = self.smoothed.shape[1]
        return sum(
            rows * math.log(length / rows) for rows in self.occupancy.tolist() if rows > 1e-9
        )

    @cached_property
    def anchored(self) -> Flags:
        """States that rest on rows which have left the window. No move touches them."""
        model = self.model
        return np.bincount(model.mixture.owner, model.past.level.count, model.states) > 0

    @cached_property
    def parts(self) -> list[Part]:
        """This trial as a draft, for a move to edit."""
        owner, share = self.model.mixture.owner, self.fit.posterior.share
        shares = share[: len(owner)] + share[len(owner) : -1]
        return [Part(shares[owner == state], state) for state in range(self.model.states)]

    def all_merged(self) -> list[Part]:
        """A draft with every state that a move may touch as one."""
        kept = [part for part in self.parts if self.anchored[part.source]]
        free = [part.shares for part in self.parts if not self.anchored[part.source]]
        return [*kept, Part(np.concatenate(free).sum(axis=0)[None])]

    def challenger(self, parts: list[Part], passes: int, spare: "Trial | None" = None) -> "Trial":
        """Fit another structure for as long as it might overtake this one."""
        trial = self._drafted(parts, self.block, slice(None), spare)
        return trial.improve(FROM_GUESS, 2 * passes, self.log_likelihood - self.cost - SLACK)

    def redraft(
        self, parts: list[Part], passes: int, block: Block | None = None, index: Ints | None = None
    ) -> "Trial":
        """Fit another structure, perhaps to another block made of the rows at `index`."""
        rows = slice(None) if index is None else index
        return self._drafted(parts, block or self.block, rows, None).improve(FROM_GUESS, 2 * passes)

    def _drafted(
        self, parts: list[Part], block: Block, rows: Ints | slice, spare: "Trial | None"
    ) -> "Trial":
        """A trial that starts from these shares. A spare one of the same shape is reused."""
        mixture, sources = self.model.mixture, np.array([part.source for part in parts])
        owner = np.array([state for state, part in enumerate(parts) for _ in part.shares])
        if spare is not None and spare.model.mixture.owner.tolist() == owner.tolist():
            trial = spare
        else:
            _, columns, features = mixture.densities.coefficients.shape
            trial = Trial(block, empty_model(block.space.family, owner, columns, features))
        trial.sources, trial.model.mixture.tail[0] = sources, mixture.tail[0]
        if self.anchored.any():
            _carry_past(self.model, trial.model, sources)
            trial.fit.dormant[:] = np.append(self.fit.dormant, False)[sources]
        posterior, own, modes = trial.fit.posterior, self.fit.posterior, len(mixture.owner)
        np.concatenate([part.shares for part in parts], out=posterior.share[: len(owner)])
        posterior.distance[-1] = 0.0
        if self.dependence:
            posterior.distance[-1] = (own.share[modes:-1] * own.distance[modes:-1]).sum(axis=0)[
                rows
            ]
        _complete_guess(block.timeline, owner, posterior, trial.fit.moves)
        return trial


def _carry_past(old: Model, new: Model, sources: Ints) -> None:
    """Only the states that a draft leaves unchanged keep their past."""
    kept = np.flatnonzero(sources >= 0)
    modes = [
        mode for source in sources[kept] for mode in np.flatnonzero(old.mixture.owner == source)
    ]
    kept_modes = sources[new.mixture.owner] >= 0
    by_mode = (*old.past.level, *old.past.lagged, old.past.resets)
    for source, target in zip(
        by_mode, (*new.past.level, *new.past.lagged, new.past.resets), strict=True
    ):
        target[kept_modes] = source[modes]
    new.past.outliers[kept] = old.past.outliers[sources[kept]]
    new.past.moves[kept[:, None], kept] = old.past.moves[sources[kept, None], sources[kept]]


@kernel
def _complete_guess(timeline: Timeline, owner: Ints, posterior: Posterior, moves: Floats) -> None:
    """From the modes' shares, set the states', the outliers' and the fewest moves that fit them."""
    share, smoothed = posterior.share, posterior.smoothed
    states, length = smoothed.shape
    for i in range(states * states):
        moves[i // states, i % states] = 0.0
    for t in range(length):
        total = moved = 0.0
        for slot in range(len(owner), len(share)):
            share[slot, t] = 0.0
        for state in range(states):
            smoothed[state, t] = 0.01 * (smoothed[state, t - 1] if t else 1 / states)
        for mode in range(len(owner)):
            smoothed[owner[mode], t] += share[mode, t]
            total += share[mode, t]
        share[len(share) - 1, t] = max(1 - total, 0.0)
        for state in range(states):
            smoothed[state, t] /= total + 0.01
            moved += max(smoothed[state, t] - smoothed[state, max(t - 1, 0)], 0.0)
        gap = min(timeline.gaps[timeline.kind[t]], LONG_GAP * timeline.tick)
        for state in range(states if timeline.kind[t] else 0):
            moves[state, state] += gap * smoothed[state, t - 1]
            lost = smoothed[state, t - 1] - smoothed[state, t]
            for to in range(states if lost > 1e-3 else 0):
                moves[state, to] += lost * max(smoothed[to, t] - smoothed[to, t - 1], 0.0) / moved
