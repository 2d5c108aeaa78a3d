"""The search for structure: births, splits, merges and modes, judged by penalised likelihood.

Each move edits how the rows are shared out, and EM does the rest. A state must tell the future
apart from the others; a cluster of values that does not is only another mode of the same state.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.learning import cuts
from sohmm.filters.learning.em import FROM_SHARES
from sohmm.filters.learning.trial import Part, Trial, sub_block
from sohmm.filters.particles.run import LEAST_SUPPORT

STATE_COST = 0.0
STATE_LOG = 0.5
MODE_COST = 4.0
MODE_GAIN = 0.01
WHITE_GAIN = 0.02
KAPPA = 1.3
PEN = 0.2
BONUS = 0.5
CAP = 15.0
MEMORY = 3.0
MEMORY_GAIN = 0.02
MERGE_MARGIN = 1.0
MOST_MODES = 3
DEP_STAY = 10.0
ROUNDS = 4
LOCAL_PASSES, PASSES = 4, 6
HOPE = 6.0
MEND = 30.0


@dataclass
class Verdict:
    fit: float
    states: int
    dependence: float
    separation: float
    weak: Flags
    typical: Floats


@dataclass
class Judge:
    """Scores structures for one block."""

    observed: int
    min_duration: int
    most_states: int

    def verdict(self, trial: Trial) -> Verdict:
        if "verdict" not in trial.__dict__:
            trial.__dict__["verdict"] = self._verdict(trial)
        return trial.__dict__["verdict"]

    def _verdict(self, trial: Trial) -> Verdict:
        model, occupancy = trial.model, trial.occupancy + 1e-9
        owner, states = model.mixture.owner, model.states
        price = model.states * (STATE_COST + STATE_LOG * math.log(self.observed))
        price += (len(owner) - states) * MODE_COST + MODE_GAIN * occupancy @ (np.bincount(owner) - 1)
        entropy = occupancy @ np.log(occupancy.sum() / occupancy)
        price += WHITE_GAIN * entropy
        separation = 0.0
        if trial.block.space.family == 0:
            spreads = model.spreads(0) ** 2 + trial.block.space.floor
            separation = -0.5 * occupancy @ np.log(spreads).sum(axis=1) - KAPPA * entropy
        weak, typical = np.zeros(states, bool), np.full(states, np.inf)
        if states > 1:
            path = trial.smoothed.argmax(axis=0)
            starts = np.flatnonzero(np.diff(path, prepend=-1))
            lengths, owners = np.diff(starts, append=len(path)), path[starts]
            longest = np.zeros(states, np.int64)
            np.maximum.at(longest, owners, lengths)
            rows = np.bincount(path, minlength=states)
            typical = np.bincount(owners, lengths**2, states) / np.maximum(rows, 1)
            frequent = rows >= max(3 * LEAST_SUPPORT, 0.05 * len(path))
            weak = ((longest < LEAST_SUPPORT) & ~frequent) | (typical < self.min_duration)
            moves = model.total.moves.copy()
            time = moves.diagonal() / trial.block.timeline.tick
            np.fill_diagonal(moves, 0)
            np.fill_diagonal(moves, np.maximum(time - moves.sum(axis=1), 0))
            moves += 1e-9
            def ll(m):
                return (m * np.log(m / m.sum(axis=-1, keepdims=True))).sum(axis=-1)
            own, n = ll(moves), moves.sum(axis=1)
            memory = own[:, None] + own - ll(moves[:, None] + moves)
            smaller = n[:, None] < n
            need = MEMORY + MEMORY_GAIN * n[:, None]
            weak |= ((memory < need) & smaller).any(axis=1)
            fixed = anchored(trial)
            weak &= ~fixed
            typical[fixed] = np.inf
            typical[path[-1]] = np.inf if longest[path[-1]] == rows[path[-1]] else typical[path[-1]]
        return Verdict(trial.log_likelihood - trial.cost - price, states, dependence(trial), separation, weak, typical)

    def unsupported(self, trial: Trial) -> Flags:
        verdict = self.verdict(trial)
        return verdict.weak | (verdict.typical < DEP_STAY * verdict.dependence)

    def gain(self, current: Trial, proposal: Trial) -> float:
        old, new = self.verdict(current), self.verdict(proposal)
        gain, more = new.fit - old.fit, new.states - old.states
        if more:
            clearer = np.sign(more) * (new.separation - old.separation)
            if clearer > 0:
                extra = min(BONUS * max(old.dependence, new.dependence) * clearer, CAP * abs(more))
            else:
                extra = PEN * min(old.dependence, new.dependence) * clearer
            gain += np.sign(more) * extra
        mended = self.unsupported(current).sum() - self.unsupported(proposal).sum()
        return gain + (MEND * mended if mended > 0 else 1e6 * mended)


def anchored(trial: Trial) -> Flags:
    """States known mostly from rows that have left the window. No move touches them."""
    return trial.model.by_state(trial.model.past.level.count) > 0


def dependence(trial: Trial) -> float:
    mixture, modes = trial.model.mixture, len(trial.model.mixture.owner)
    if not mixture.weight[modes:-1].any():
        return 0.0
    scale = mixture.densities.scale
    explained = np.clip(1 - (scale[modes:-1] / scale[:modes]) ** 2, 0, 1).mean(axis=1)
    rows = trial.fit.posterior.share[modes:-1].sum(axis=1)
    return float(rows @ explained / trial.smoothed.shape[1])


def search(trial: Trial, judge: Judge, onset: int | None, thorough: bool) -> Trial:
    """Return the best structure within a few moves of this one, or this one."""
    best = trial
    for attempt in range(ROUNDS):
        proposals = _simplifications(best, judge) if thorough or attempt else iter(())
        if onset is not None and attempt == 0:
            proposals = chain(proposals, _births(best, onset))
        if thorough:
            divisions = _divisions(best, judge)
            most_states = max(judge.most_states, best.model.states)
            proposals = chain(proposals, (d for d in divisions if d.model.states <= most_states))
        winner, most = best, 0.0
        for proposal in proposals:
            gain = judge.gain(best, proposal)
            if proposal.model.states < trial.model.states:
                gain -= MERGE_MARGIN
            if gain > most:
                winner, most = proposal, gain
        if winner is best:
            break
        best = winner
    return best


def _births(trial: Trial, onset: int) -> Iterator[Trial]:
    """The rows from `onset` on as a new state, or as more of the state before them."""
    recent = np.arange(trial.smoothed.shape[1]) >= onset
    parts = [part._replace(shares=part.shares * ~recent) for part in trial.parts]
    yield trial.redraft([*parts, Part(1.0 * recent[None])], 3)
    before = int(trial.smoothed[:, max(onset - 1, 0)].argmax())
    parts[before].shares[parts[before].shares.sum(axis=1).argmax()] += recent
    yield trial.redraft(parts, 3)


def _simplifications(trial: Trial, judge: Judge) -> Iterator[Trial]:
    """Merge the pair of states, and the pair of modes, that are hardest to tell apart."""
    parts, free = trial.parts, ~anchored(trial)
    for first, second in _confusable(trial, free, judge.unsupported(trial)):
        others = [part for part in parts if part.source not in (first, second)]
        shares = np.concatenate([parts[first].shares, parts[second].shares])
        yield trial.redraft([*others, Part(shares.sum(axis=0)[None])], 4)
        if trial.block.space.family != CATEGORICAL:
            while len(shares) > MOST_MODES:
                shares = _without_a_mode(trial, shares)
            yield trial.redraft([*others, Part(shares)], 4)
    for part in parts:
        if len(part.shares) > 1 and free[part.source]:
            others = [other for other in parts if other is not part]
            yield trial.redraft([*others, Part(_without_a_mode(trial, part.shares))], 4)


def _confusable(trial: Trial, free: Flags, weak: Flags) -> list[tuple[int, int]]:
    if free.sum() < 2:
        return []
    smoothed, likelihoods = trial.smoothed, trial.fit.posterior.likelihoods
    # What each state's rows would lose under each other state, less the switches saved.
    fits = smoothed @ np.log(likelihoods).T
    loss = np.diag(fits)[:, None] - fits - 3 * (trial.fit.moves + trial.fit.moves.T)
    loss = np.where(weak[:, None], loss - 1e9, loss)
    loss = np.minimum(loss, loss.T)
    first, second = np.triu_indices(len(loss), 1)
    order = [
        i
        for i in np.argsort(loss[first, second], kind="stable")
        if free[first[i]] and free[second[i]]
    ]
    return [(int(first[i]), int(second[i])) for i in order[: 1 + len(loss) // 5]]


def _without_a_mode(trial: Trial, shares: Floats) -> Floats:
    sizes = shares.sum(axis=1) + 1e-9
    means = shares @ trial.block.rows.values[0] / sizes
    smallest = int(sizes.argmin())
    rest = np.delete(shares, smallest, axis=0)
    rest[np.abs(np.delete(means, smallest) - means[smallest]).argmin()] += shares[smallest]
    return rest


def _divisions(trial: Trial, judge: Judge) -> Iterator[Trial]:
    """Try cuts of each state on its own rows alone, then the most promising on the whole block."""
    path, hopes = trial.smoothed.argmax(axis=0), []
    for state in np.flatnonzero(~anchored(trial)):
        index = np.flatnonzero(path == state)
        if len(index) < LEAST_SUPPORT + 2:
            continue
        alone = trial
        if trial.model.states > 1:
            shares = trial.parts[state].shares[:, index] / trial.smoothed[state, index]
            alone = trial.redraft([Part(shares)], 2, sub_block(trial.block, index))
        for local in _local_divisions(alone):
            gain = judge.gain(alone, local)
            if gain > -HOPE:
                hopes.append((gain, len(hopes), state, index, local))
    for _, _, state, index, local in sorted(hopes, reverse=True)[:2]:
        if trial.model.states == 1:
            yield local.improve(FROM_SHARES, 2 * PASSES)
            continue
        parts = [part for part in trial.parts if part.source != state]
        nearest = np.minimum(np.searchsorted(index, np.arange(len(path))), len(index) - 1)
        for part in local.parts:
            parts.append(Part(part.shares[:, nearest] * trial.smoothed[state] * (path == state)))
        yield trial.redraft(parts, PASSES)


def _local_divisions(alone: Trial) -> Iterator[Trial]:
    shares = alone.parts[0].shares
    whole = shares.sum(axis=0)
    strays = alone.fit.posterior.share[-1] > 0.5
    two_states = list(cuts.state_cuts(alone))
    for cut in two_states:
        if min(cut.sum(), (~cut).sum()) >= 2:
            yield alone.redraft(
                [Part((whole * ~cut)[None]), Part((whole * cut)[None])], LOCAL_PASSES
            )
    for clusters in cuts.level_clusters(alone):
        parts = [Part((1.0 * (clusters == k))[None] * whole) for k in np.unique(clusters)]
        yield alone.redraft(parts, LOCAL_PASSES)
    if len(shares) > 2:
        yield alone.redraft([Part(share[None]) for share in shares], LOCAL_PASSES)
    if strays.sum() >= LEAST_SUPPORT:
        yield alone.redraft([Part(shares * ~strays), Part(1.0 * strays[None])], LOCAL_PASSES)
    if len(shares) > 1:
        for mode in range(len(shares) if len(shares) > 2 else 1):
            parts = [Part(np.delete(shares, mode, axis=0)), Part(shares[mode][None])]
            yield alone.redraft(parts, LOCAL_PASSES)
    if len(shares) < MOST_MODES and alone.block.space.family != CATEGORICAL:
        for cut in [*cuts.mode_cuts(alone), strays]:
            cut = cut if cut.mean() < 0.5 else ~cut
            if cut.sum() >= max(3, 0.02 * len(cut)):
                yield alone.redraft([Part(np.vstack([shares * ~cut, cut]))], LOCAL_PASSES)
