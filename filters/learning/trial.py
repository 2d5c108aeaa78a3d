"""Running EM from Python: a block of rows, a draft of a structure, and the trial that fits it."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.dynamics.chain import LONG_GAP, RESTART, Timeline, empty_chain
from sohmm.filters.emissions.layout import Rows, Space, empty_scratch
from sohmm.filters.emissions.moments import pool
from sohmm.filters.inference.ladder import Ladder
from sohmm.filters.inference.partings import reweigh_rows
from sohmm.filters.inference.window import Window, empty_rows, lay_out
from sohmm.filters.learning.expectation import smooth, state_likelihoods
from sohmm.filters.learning.layout import Block, Evidence, Fit, Posterior
from sohmm.filters.learning.maximisation import update
from sohmm.filters.learning.model import Model, empty_model
from sohmm.filters.numerics.compiled import kernel
from sohmm.filters.numerics.linear import dot, plus

# Gaps within this ratio of each other share a transition matrix.
GAP_RATIO = 1.15
# EM stops once a pass gains less than this many nats, plus some a row: no decision turns on that.
TOLERANCE, ROW_TOLERANCE = 0.4, 0.001
# All later passes together are expected to gain at most this multiple of the last.
PROSPECT = 3.0
# The steps of EM: an M-step on guessed shares or on fitted ones, and the halves of an E-step.
GUESS, UPDATE, DENSITIES, SMOOTHING = 1, 2, 4, 8
_STEPS = np.array([RESTART, 1.0])


def make_block(window: Window, first: int, space: Space, decay: float) -> Block:
    """The window's rows from `first` on."""
    size = window.clock.size
    rows = empty_rows(window, size - first, space.family)
    lay_out(window, first, rows)
    timeline = make_timeline(window.marks["gap"][first:size], bool(window.clock.continuous))
    scratch = empty_scratch(space.family, len(rows.values), size - first)
    return Block(space, rows, timeline, decay, scratch)


def make_timeline(gaps: Floats, continuous: bool) -> Timeline:
    """Group like gaps. Kind 0 is a restart, which the first row always is."""
    kind = np.equal(gaps, 1.0).astype(np.int64)
    kind[:1] = 0
    if not continuous and np.count_nonzero(kind) >= len(gaps) - 1:
        return Timeline(kind, _STEPS, False, 1.0)
    gaps = np.concatenate([[RESTART], gaps[1:]])
    with np.errstate(divide="ignore"):
        _, kind = np.unique(-np.round(np.log(gaps) / math.log(GAP_RATIO)), return_inverse=True)
    means = np.bincount(kind, gaps) / np.bincount(kind)
    if not continuous:
        return Timeline(kind, means.round(), False, 1.0)
    positive = gaps[(gaps > 0) & (gaps < RESTART)]
    return Timeline(kind, means, True, float(np.median(positive)) if len(positive) else 1.0)


def sub_block(block: Block, index: Ints, with_lags: bool = True) -> Block:
    """Some of a block's rows, run together. The two share their working space."""
    rows, kind = block.rows, block.timeline.kind[index]
    kind[:1] = 0
    values = rows.values if with_lags else rows.values[: len(block.space.floor)]
    exposure = rows.exposure.take(index, axis=1) if len(rows.exposure) else rows.exposure
    return Block(
        block.space,
        Rows(values.take(index, 1), rows.missing.take(index, 0), rows.partial[index], exposure),
        Timeline(kind, *block.timeline[1:]),
        block.decay,
        block.scratch,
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
        self._path: Ints | None = None
        self._parts: list[Part] | None = None
        slots, states, length = len(model.mixture.weight), model.states, len(block.rows.partial)
        chain = empty_chain(model.rates, len(block.timeline.gaps))
        by_slot, by_state = np.zeros((2, slots, length)), np.empty((4, states, length))
        posterior = Posterior(
            by_slot[0],
            by_slot[1],
            by_state[0],
            by_state[1],
            by_state[2],
            by_state[3],
            np.empty((3, length)),
        )
        moves = np.zeros((states, states))
        self.fit = Fit(model.mixture, chain, model.past, model.total, moves, posterior)

    def expect(self, ladder: Ladder | None = None) -> "Trial":
        block, fit, partings = self.block, self.fit, self.model.partings
        self._path = self._parts = None
        if ladder is None or not len(partings.table):
            self.log_likelihood = _take_steps(block, fit, DENSITIES | SMOOTHING)[0]
            return self
        log_scale = _take_steps(block, fit, DENSITIES)[0]
        lines = fit.posterior.likelihoods, fit.posterior.weighed
        reweigh_rows(partings, ladder, block.timeline.kind, fit.chain.matrices, lines)
        self.log_likelihood = log_scale + _take_steps(block, fit, SMOOTHING)[0]
        return self

    def withhold(self, first: int) -> None:
        """Count the rows from this one on as outliers, so that no state learns from them."""
        share = self.fit.posterior.share
        share[:-1, first:], share[-1, first:] = 0.0, 1.0

    def maximise(self, guessed: bool = False) -> "Trial":
        self.cost = _take_steps(self.block, self.fit, GUESS if guessed else UPDATE)[1]
        self.model.note_refit()
        return self

    def converge(self, passes: int, target: float = -math.inf, *, finely: bool = False) -> "Trial":
        """Go on from an M-step to an E-step, while that helps and the target may be reached."""
        tolerance = (TOLERANCE + ROW_TOLERANCE * len(self.block.rows.partial)) / (1 + 2 * finely)
        score, steps = self.expect().score, UPDATE | DENSITIES | SMOOTHING
        for _ in range(passes - 1):
            self.log_likelihood, self.cost = _take_steps(self.block, self.fit, steps)
            previous, score = score, self.log_likelihood - self.cost
            if score - previous < tolerance or score + PROSPECT * (score - previous) < target:
                break
        self.model.note_refit()
        return self

    @property
    def score(self) -> float:
        return self.log_likelihood - self.cost

    @property
    def smoothed(self) -> Floats:
        return self.fit.posterior.smoothed

    @property
    def path(self) -> Ints:
        if self._path is None:
            self._path = np.zeros(self.smoothed.shape[1], np.int64)
            if self.model.states > 1:
                _set_path(self.fit.posterior, self._path)
        return self._path

    @property
    def parts(self) -> list[Part]:
        """This trial as a draft, for a move to edit."""
        if self._parts is None:
            self._parts = self.parts_among(None)
        return self._parts

    def parts_among(self, rows: Flags | None) -> list[Part]:
        """The same, with no share in other rows."""
        owner, share = self.model.mixture.owner, self.fit.posterior.share
        shares = share[: len(owner)] + share[len(owner) : -1]
        if rows is not None:
            shares *= rows
        if len(owner) == self.model.states:
            return [Part(line, (k,)) for k, line in enumerate(shares[:, None])]
        edges = owner.searchsorted(range(self.model.states + 1)).tolist()
        return [Part(shares[a:b], (k,)) for k, (a, b) in enumerate(pairwise(edges))]

    def draft(
        self, parts: list[Part], block: Block | None = None, index: Ints | None = None
    ) -> "Trial":
        """The M-step of another structure, perhaps on a block made of the rows at `index`."""
        block, mixture = block or self.block, self.model.mixture
        shares, sources = zip(*parts, strict=True)
        family, columns, sizes = block.space.family, len(block.space.floor), tuple(map(len, shares))
        features = len(block.rows.values) // columns - 1
        if any(sources):
            owner = np.arange(len(parts)).repeat(sizes)
            model = empty_model(family, owner, columns, features)
            _carry_past(self.model, model, parts)
        else:
            like = _unfitted(family, sizes, columns, features)
            owner = like.mixture.owner
            model = empty_model(family, owner, columns, features, like.past)
        trial = Trial(block, model)
        model.mixture.tail[0] = mixture.tail[0]
        posterior, own, modes = trial.fit.posterior, self.fit.posterior, len(mixture.owner)
        np.concatenate(shares, out=posterior.share[: len(owner)])
        if features and any(mixture.weight[modes:-1].tolist()):
            rows = np.arange(len(block.rows.partial)) if index is None else index
            _carry_distances(own, rows, posterior.distance[-1])
        _complete_guess(block.timeline, owner, posterior, trial.fit.moves)
        return trial.maximise(guessed=True)


@kernel
def _take_steps(block: Block, fit: Fit, steps: int) -> tuple[float, float]:
    """Return their share of the log likelihood, and the parameters' cost.

    Smoothing that comes alone is of likelihoods that the partings have weighed.
    """
    cost = update(block, fit, steps & GUESS > 0) if steps & (GUESS | UPDATE) else 0.0
    log_likelihood = state_likelihoods(block, fit) if steps & DENSITIES else 0.0
    if steps & SMOOTHING:
        weighed = fit.posterior.likelihoods if steps & DENSITIES else fit.posterior.weighed
        log_likelihood += smooth(block, fit, weighed)
    return log_likelihood, cost


@lru_cache(32)
def _unfitted(family: int, modes: tuple[int, ...], columns: int, features: int) -> Model:
    """Drafts that inherit nothing share its owners and its empty past, which never change."""
    return empty_model(family, np.arange(len(modes)).repeat(modes), columns, features)


def estimate_from_past(model: Model, space: Space, continuous: bool, tick: float) -> None:
    """One M-step on no rows at all, which leaves the densities that the past alone gives."""
    _, columns, features = model.mixture.densities.coefficients.shape
    size = columns * (features + 1)
    rows = Rows(np.zeros((size, 0)), np.zeros((0, columns), bool), np.zeros(0, bool))
    timeline = Timeline(np.zeros(0, np.int64), np.ones(1), continuous, tick)
    Trial(Block(space, rows, timeline, 1.0, empty_scratch(space.family, size, 0)), model).maximise()


def _carry_past(old: Model, new: Model, parts: list[Part]) -> None:
    states, modes, first = [-1] * len(old.mixture.owner), [-1] * len(old.mixture.owner), 0
    starts = old.mixture.owner.searchsorted(np.arange(old.states + 1)).tolist()
    for state, (shares, sources) in enumerate(parts):
        for source in sources:
            states[source] = state
            for mode in range(starts[source], starts[source + 1]):
                modes[mode] = first + min(mode - starts[source], len(shares) - 1)
        first += len(shares)
    _inherit(new.past, old.past, np.array([states, modes]))


@kernel
def _inherit(new: Evidence, old: Evidence, heirs: Ints) -> None:
    """`heirs` has a line for the old states and one for their modes, with -1 for none."""
    states, modes = heirs[0], heirs[1]
    for mode in range(len(modes)):
        if modes[mode] >= 0:
            pool(new.level, modes[mode], old.level, mode, 1.0)
            pool(new.lagged, modes[mode], old.lagged, mode, 1.0)
            new.resets[modes[mode]] += old.resets[mode]
    for state in range(len(old.moves)):
        if states[state] >= 0:
            new.outliers[states[state]] += old.outliers[state]
            for to in range(len(old.moves)):
                if states[to] >= 0 and (to == state or states[to] != states[state]):
                    new.moves[states[state], states[to]] += old.moves[state, to]


@kernel
def _set_path(posterior: Posterior, path: Ints) -> None:
    smoothed, most = posterior.smoothed, posterior.lines[0]
    for state in range(len(smoothed)):
        for t in range(len(path)):
            is_most = state == 0 or smoothed[state, t] > most[t]
            path[t], most[t] = (
                state if is_most else path[t],
                smoothed[state, t] if is_most else most[t],
            )


@kernel
def _carry_distances(posterior: Posterior, rows: Ints, out: Floats) -> None:
    """How far some rows were from what their past foretold."""
    for slot in range(len(posterior.share) // 2, len(posterior.share) - 1):
        for i in range(len(rows)):
            out[i] += posterior.share[slot, rows[i]] * posterior.distance[slot, rows[i]]


@kernel
def _complete_guess(timeline: Timeline, owner: Ints, posterior: Posterior, moves: Floats) -> None:
    """From the modes' shares, set the states', the outliers' and the fewest moves that fit them."""
    share, smoothed, totals = posterior.share, posterior.smoothed, posterior.lines[0]
    states, length = smoothed.shape
    for mode in range(len(owner)):
        own, is_first = smoothed[owner[mode]], mode == 0 or owner[mode - 1] != owner[mode]
        for t in range(length):
            own[t] = share[mode, t] + (0.0 if is_first else own[t])
            totals[t] = share[mode, t] + (totals[t] if mode else 0.0)
    outliers, spans = share[len(share) - 1], posterior.lines[1]
    for t in range(length):
        outliers[t], totals[t] = max(1 - totals[t], 0.0), 1 / (totals[t] + 0.01)
    for t in range(length):
        gap = min(timeline.gaps[timeline.kind[t]], LONG_GAP * timeline.tick)
        spans[t] = gap if timeline.kind[t] else 0.0
    for state in range(states):
        before = 1 / states
        for t in range(length):
            smoothed[state, t] = before = plus(
                smoothed[state, t] * totals[t], before * (0.01 * totals[t])
            )
        moves[state, state] = dot(spans[1:], smoothed[state], length - 1)
    for state in range(states if states > 1 else 0):
        for t in range(1, length):
            lost, moved = smoothed[state, t - 1] - smoothed[state, t], 0.0
            if lost > 1e-3 and timeline.kind[t]:
                for to in range(states):
                    moved += max(smoothed[to, t] - smoothed[to, t - 1], 0.0)
                for to in range(states):
                    moves[state, to] += (
                        lost * max(smoothed[to, t] - smoothed[to, t - 1], 0.0) / moved
                    )
