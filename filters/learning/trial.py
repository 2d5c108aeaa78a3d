"""Running EM from Python: a block of rows, a draft of a structure, and the trial that fits it."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.dynamics.chain import LONG_GAP, RESTART, Timeline, empty_chain
from sohmm.filters.emissions.layout import Rows, Space, empty_scratch
from sohmm.filters.emissions.moments import absorb
from sohmm.filters.inference.ladder import Ladder
from sohmm.filters.inference.partings import reweigh_rows, used_rungs
from sohmm.filters.inference.window import Window, empty_rows, lay_out
from sohmm.filters.learning.expectation import smooth, state_likelihoods
from sohmm.filters.learning.layout import Block, Fit, Posterior
from sohmm.filters.learning.maximisation import update
from sohmm.filters.learning.model import Model, empty_model
from sohmm.filters.numerics.compiled import kernel

# Gaps within this ratio of each other share a transition matrix.
GAP_RATIO = 1.15
# EM stops once a pass gains less than this many nats, plus some a row: no decision turns on that.
TOLERANCE, ROW_TOLERANCE = 0.4, 0.001
# All later passes together are expected to gain at most this multiple of the last.
PROSPECT = 3.0


def make_block(window: Window, first: int, space: Space, decay: float) -> Block:
    """The window's rows from `first` on."""
    size = int(window.clock["size"][0])
    rows = empty_rows(window, size - first, space.family)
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


def sub_block(block: Block, index: Ints, with_lags: bool = True) -> Block:
    """Some of a block's rows, run together."""
    rows, kind = block.rows, block.timeline.kind[index]
    kind[:1] = 0
    values = rows.values if with_lags else rows.values[: len(block.space.floor)]
    exposure = rows.exposure.take(index, axis=1) if len(rows.exposure) else rows.exposure
    return block._replace(
        rows=Rows(values.take(index, axis=1), rows.missing[index], rows.partial[index], exposure),
        timeline=block.timeline._replace(kind=kind),
        scratch=empty_scratch(block.space.family, len(values), len(index)),
    )


class Part(NamedTuple):
    """A state in a draft: each of its modes' share of each row."""

    shares: Floats  # (modes, T)
    sources: tuple[int, ...] = ()
    """The states whose past it inherits, in the trial that the draft was made from."""


class Trial:
    """A model being fitted to a block."""

    def __init__(self, block: Block, model: Model) -> None:
        self.block, self.model = block, model
        self.log_likelihood, self.cost = -math.inf, 0.0
        slots, states, length = len(model.mixture.weight), model.states, len(block.rows.partial)
        chain = empty_chain(model.rates, len(block.timeline.gaps))
        share, distance = np.zeros((2, slots, length))
        likelihoods, weighed, filtered, smoothed = np.empty((4, states, length))
        lines = np.empty((3, length))
        posterior = Posterior(share, distance, likelihoods, weighed, filtered, smoothed, lines)
        moves = np.zeros((states, states))
        self.fit = Fit(model.mixture, chain, model.past, model.total, moves, posterior)

    def expect(self, ladder: Ladder | None = None) -> "Trial":
        block, fit, partings = self.block, self.fit, self.model.partings
        log_scale, weighed = state_likelihoods(block, fit), fit.posterior.likelihoods
        if ladder is not None and (used := used_rungs(partings)).any():
            likelihoods, weighed = weighed, fit.posterior.weighed
            kind, matrices = block.timeline.kind, fit.chain.matrices
            reweigh_rows(partings, used, ladder, kind, matrices, likelihoods, weighed)
        self.log_likelihood = log_scale + smooth(block, fit, weighed)
        for name in ("parts", "path"):
            self.__dict__.pop(name, None)
        return self

    def maximise(self, guessed: bool = False) -> "Trial":
        self.cost = update(self.block, self.fit, guessed)
        return self

    def converge(self, passes: int, target: float = -math.inf, *, finely: bool = False) -> "Trial":
        """Go on from an M-step to an E-step, while that helps and the target may be reached."""
        tolerance = TOLERANCE + ROW_TOLERANCE * len(self.block.rows.partial)
        self.expect()
        for _ in range(passes - 1):
            previous = self.score
            progress = self.maximise().expect().score - previous
            if (
                progress < tolerance / (3 if finely else 1)
                or self.score + PROSPECT * progress < target
            ):
                break
        return self

    @property
    def score(self) -> float:
        return self.log_likelihood - self.cost

    @property
    def smoothed(self) -> Floats:
        return self.fit.posterior.smoothed

    @cached_property
    def path(self) -> Ints:
        return np.asarray(self.smoothed.argmax(axis=0))

    @cached_property
    def parts(self) -> list[Part]:
        """This trial as a draft, for a move to edit."""
        owner, share = self.model.mixture.owner, self.fit.posterior.share
        shares = share[: len(owner)] + share[len(owner) : -1]
        return [Part(shares[owner == state], (state,)) for state in range(self.model.states)]

    def draft(
        self, parts: list[Part], block: Block | None = None, index: Ints | None = None
    ) -> "Trial":
        """The M-step of another structure, perhaps on a block made of the rows at `index`."""
        block, mixture = block or self.block, self.model.mixture
        owner = np.array([state for state, part in enumerate(parts) for _ in part.shares])
        columns = len(block.space.floor)
        features = len(block.rows.values) // columns - 1
        trial = Trial(block, empty_model(block.space.family, owner, columns, features))
        trial.model.mixture.tail[0] = mixture.tail[0]
        if any(part.sources for part in parts):
            _carry_past(self.model, trial.model, parts)
        posterior, own, modes = trial.fit.posterior, self.fit.posterior, len(mixture.owner)
        np.concatenate([part.shares for part in parts], out=posterior.share[: len(owner)])
        if features and mixture.weight[modes:-1].any():
            distance = (own.share[modes:-1] * own.distance[modes:-1]).sum(axis=0)
            posterior.distance[-1] = distance if index is None else distance[index]
        _complete_guess(block.timeline, owner, posterior, trial.fit.moves)
        return trial.maximise(guessed=True)


def estimate_from_past(model: Model, space: Space, continuous: bool, tick: float) -> None:
    """One M-step on no rows at all, which leaves the densities that the past alone gives."""
    _, columns, features = model.mixture.densities.coefficients.shape
    size = columns * (features + 1)
    rows = Rows(np.zeros((size, 0)), np.zeros((0, columns), bool), np.zeros(0, bool))
    timeline = Timeline(np.zeros(0, np.int64), np.ones(1), continuous, tick)
    Trial(Block(space, rows, timeline, 1.0, empty_scratch(space.family, size, 0)), model).maximise()


def _carry_past(old: Model, new: Model, parts: list[Part]) -> None:
    heirs = np.zeros((new.states, old.states))
    for state, part in enumerate(parts):
        heirs[state, list(part.sources)] = 1
        modes = np.flatnonzero(new.mixture.owner == state)
        for source in part.sources:
            for place, mode in enumerate(np.flatnonzero(old.mixture.owner == source).tolist()):
                heir = modes[min(place, len(modes) - 1)]
                absorb(new.past.level, heir, old.past.level, mode)
                absorb(new.past.lagged, heir, old.past.lagged, mode)
                new.past.resets[heir] += old.past.resets[mode]
    new.past.outliers[:] = heirs @ old.past.outliers
    new.past.moves[:] = heirs @ old.past.moves @ heirs.T
    np.fill_diagonal(new.past.moves, heirs @ old.past.moves.diagonal())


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
