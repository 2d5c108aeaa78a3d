"""Running EM from Python: a block of rows, a draft of a structure, and the trial that fits it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.compiled import kernel
from sohmm.filters.dynamics.chain import RESTART, Timeline, empty_chain
from sohmm.filters.emissions.layout import Rows, Space, empty_mixture, empty_scratch
from sohmm.filters.learning.em import FROM_GUESS, Block, Fit, Posterior, improve
from sohmm.filters.model import Model, copied, discount, select
from sohmm.filters.window import Window, empty_rows, lay_out

# Gaps within this ratio of each other share a transition matrix.
GAP_RATIO = 1.15
# EM stops once a pass gains less than this many nats, which no decision turns on.
TOLERANCE = 0.2


def make_block(window: Window, first: int, space: Space, decay: float, temper: float) -> Block:
    """The window's rows from `first` on."""
    size = int(window.clock["size"][0])
    rows = empty_rows(window, size - first)
    lay_out(window, first, rows)
    timeline = make_timeline(window.marks["gap"][first:size], bool(window.clock["continuous"][0]))
    scratch = empty_scratch(space.family, len(rows.values), size - first)
    return Block(space, rows, timeline, decay, temper, scratch)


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


@dataclass
class Trial:
    """A model being fitted to a block."""

    block: Block
    model: Model
    log_likelihood: float = -math.inf
    cost: float = 0.0

    def __post_init__(self) -> None:
        model, length = self.model, len(self.block.rows.partial)
        slots, states = len(model.mixture.weight), model.states
        chain = empty_chain(states, len(self.block.timeline.gaps))._replace(rates=model.rates)
        posterior = Posterior(
            *np.zeros((2, slots, length)), *np.empty((3, states, length)), np.empty((3, length))
        )
        moves = np.zeros((states, states))
        self.fit = Fit(model.mixture, chain, model.past, model.total, moves, posterior)

    def improve(self, start: int, steps: int) -> "Trial":
        self.log_likelihood, self.cost = improve(self.block, self.fit, start, steps, TOLERANCE)
        for name in ("parts", "occupancy", "verdict"):
            self.__dict__.pop(name, None)
        return self

    @property
    def smoothed(self) -> Floats:
        return self.fit.posterior.smoothed

    @cached_property
    def occupancy(self) -> Floats:
        """(K,) rows of the block in each state."""
        return np.asarray(self.smoothed.sum(axis=1))

    @cached_property
    def parts(self) -> list[Part]:
        """This trial as a draft, for a move to edit."""
        owner, share = self.model.mixture.owner, self.fit.posterior.share
        shares = share[: len(owner)] + share[len(owner) : -1]
        return [Part(shares[owner == state], state) for state in range(self.model.states)]

    def redraft(self, parts: list[Part], passes: int, block: Block | None = None) -> "Trial":
        """Fit another structure. Only its unchanged states keep their past."""
        mixture, block = self.model.mixture, block or self.block
        sources = np.array([part.source for part in parts])
        owner = np.repeat(np.arange(len(parts)), [len(part.shares) for part in parts])
        modes = np.zeros(len(owner), np.int64)
        modes[sources[owner] >= 0] = [
            mode for source in sources for mode in np.flatnonzero(mixture.owner == source)
        ]
        past = select(self.model.past, modes, sources)
        discount(past, owner, 1.0 * (sources >= 0))
        past.moves[:, sources < 0] = 0
        _, columns, features = mixture.densities.coefficients.shape
        drafted = empty_mixture(block.space.family, owner, columns, features)
        drafted.tail[0] = mixture.tail[0]
        trial = Trial(block, Model(drafted, np.zeros(past.moves.shape), past, copied(past)))
        np.concatenate([part.shares for part in parts], out=trial.fit.posterior.share[: len(owner)])
        _complete_guess(block.timeline, owner, trial.fit.posterior, trial.fit.moves)
        return trial.improve(FROM_GUESS, 2 * passes)


@kernel
def _complete_guess(timeline: Timeline, owner: Ints, posterior: Posterior, moves: Floats) -> None:
    """From the modes' shares, set the states', the outliers' and the fewest moves that fit them."""
    share, smoothed = posterior.share, posterior.smoothed
    states, length = smoothed.shape
    for t in range(length):
        total = moved = 0.0
        for state in range(states):
            smoothed[state, t] = 0.01 * (smoothed[state, t - 1] if t else 1 / states)
        for mode in range(len(owner)):
            smoothed[owner[mode], t] += share[mode, t]
            total += share[mode, t]
        share[len(share) - 1, t] = max(1 - total, 0.0)
        for state in range(states):
            smoothed[state, t] /= total + 0.01
            moved += max(smoothed[state, t] - smoothed[state, max(t - 1, 0)], 0.0)
        gap = min(timeline.gaps[timeline.kind[t]], 100 * timeline.tick)
        for state in range(states if timeline.kind[t] else 0):
            moves[state, state] += gap * smoothed[state, t - 1]
            lost = smoothed[state, t - 1] - smoothed[state, t]
            for to in range(states if lost > 1e-3 else 0):
                moves[state, to] += lost * max(smoothed[to, t] - smoothed[to, t - 1], 0.0) / moved
