"""The search for structure: births, splits, merges and modes.

Each move edits how the rows are shared out, EM does the rest, and the judge picks the winner.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL, REAL
from sohmm.filters.learning import cuts
from sohmm.filters.learning.judge import LEVELLESS, Judge
from sohmm.filters.learning.trial import Part, Trial, sub_block
from sohmm.filters.particles.run import LEAST_SUPPORT

MOST_MODES = 3
# Moves that one search may make in a row.
ROUNDS = 3
# Passes of EM for a proposal, which stops sooner once it converges or cannot catch up.
PASSES = 8
# Nats that a merge of published states must win by, so that labels do not come and go.
MERGE_MARGIN = 1.0
# A cut that falls this far short on its state's own rows is still tried on the whole block.
HOPE = 6.0
# States whose levels differ by this multiple of their summed spreads are not tried as one.
FAR = 3.5
# States that average fewer visits than this may be the steps of one wandering series.
STAIRCASE_VISITS = 4
# More rows than a tempered switch takes.
LAG_ROWS = 16
# A state explains rows if it is within this many nats a row of their best density.
NEAR_BEST = 1.0
# A new mode takes at least this many rows, and this share of its state.
MODE_ROWS, MODE_SHARE = 3, 0.02


@dataclass(frozen=True)
class Search:
    judge: Judge
    max_states: int

    def run(self, trial: Trial, suspects: Flags, onset: int | None) -> Trial:
        """Return the best structure within a few moves, or this one.

        Only suspect states are divided or merged. `onset` is the row where a candidate began.
        """
        best, thorough = trial, bool(suspects.any())
        for _ in range(ROUNDS):
            suspects = (suspects | self.judge.faults(best)) & ~best.anchored
            proposals = [*self._simplifications(best, suspects, thorough)]
            if onset is not None:
                proposals += _births(best, onset)
            if thorough:
                proposals += self._divisions(best, suspects)
            margins = [MERGE_MARGIN * (p.model.states < trial.model.states) for p in proposals]
            gains = [self.judge.gain(best, p) - m for p, m in zip(proposals, margins, strict=True)]
            if not max(gains, default=0) > 0:
                break
            # Next round, look only at the new states and at those that a losing move would help.
            states = np.arange(best.model.states)
            moved = [
                ~np.isin(states, p.sources) for p, g in zip(proposals, gains, strict=True) if g > 0
            ]
            best, onset = proposals[int(np.argmax(gains))], None
            suspects = np.append(np.any(moved, axis=0), True)[best.sources]
        return best

    def _simplifications(self, trial: Trial, suspects: Flags, thorough: bool) -> Iterator[Trial]:
        """Merge the states, and the modes, that are hardest to tell apart."""
        parts, faults, owner = trial.parts, self.judge.faults(trial), trial.model.mixture.owner
        for pair in _confusable(trial, suspects, faults):
            if not faults[list(pair)].any() and _are_far_apart(trial, *pair):
                continue
            others = [part for part in parts if part.source not in pair]
            shares = np.concatenate([parts[state].shares for state in pair])
            modes = np.concatenate([np.flatnonzero(owner == state) for state in pair])
            sizes = {max(len(parts[state].shares) for state in pair)}
            if trial.block.space.family != CATEGORICAL:
                sizes.add(min(len(modes), MOST_MODES))
            for size in sorted(sizes):
                yield trial.challenger(
                    [*others, Part(_fewer_modes(trial, shares, modes, size))], PASSES
                )
        if thorough and (~trial.anchored).sum() > 2 and _is_staircase(trial):
            yield trial.challenger(trial.all_merged(), PASSES)
        for state in np.flatnonzero(suspects).tolist():
            others, shares = [part for part in parts if part.source != state], parts[state].shares
            if len(shares) > 1:
                fewer = _fewer_modes(trial, shares, np.flatnonzero(owner == state), len(shares) - 1)
                yield trial.challenger([*others, Part(fewer)], PASSES)
            if faults[state] and trial.anchored.sum() == len(others):
                yield trial.challenger(others, PASSES)

    def _divisions(self, trial: Trial, suspects: Flags) -> Iterator[Trial]:
        """Cut each suspect state on its own rows, then try the best cuts on the whole block."""
        path, hopes = trial.census.path, []
        room = self.max_states - trial.model.states
        takes_modes = trial.block.space.family != CATEGORICAL
        for state in np.flatnonzero(suspects).tolist():
            index = np.flatnonzero(path == state)
            if len(index) < LEAST_SUPPORT + 2:
                continue
            shares = trial.parts[state].shares[:, index] / trial.smoothed[state, index]
            strays = trial.fit.posterior.share[-1, index] > 0.5
            drafts = _drafts(shares, strays, cuts.features(trial, state, index), takes_modes)
            if not (allowed := [draft for draft in drafts if len(draft) - 1 <= max(room, 0)]):
                continue
            alone = trial
            if trial.model.states > 1:
                alone = trial.redraft([Part(shares)], 2, sub_block(trial.block, index), index)
            gain, local = self._best_of(alone, allowed)
            if gain > -HOPE:
                hopes.append((gain, state, index, local))
        for _, state, index, local in sorted(hopes, key=lambda hope: -hope[0])[:2]:
            if trial.model.states == 1:
                yield local
                continue
            nearest = np.minimum(np.searchsorted(index, np.arange(len(path))), len(index) - 1)
            scale = trial.smoothed[state] * (path == state)
            parts = [part for part in trial.parts if part.source != state]
            parts += [Part(part.shares[:, nearest] * scale) for part in local.parts]
            yield trial.challenger(parts, PASSES)

    def _best_of(self, trial: Trial, drafts: Iterable[list[Part]]) -> tuple[float, Trial]:
        best, most, spare = trial, -math.inf, None
        for draft in drafts:
            proposal = spare = trial.challenger(draft, PASSES, spare)
            gain = self.judge.gain(trial, proposal)
            if gain > most:
                best, most, spare = proposal, gain, None if best is trial else best
        return most, best


def _births(trial: Trial, onset: int) -> Iterator[Trial]:
    """The rows from `onset` on as a new state, or as more of the state before them."""
    recent = np.arange(len(trial.census.path)) >= onset
    if trial.dependence > LEVELLESS:
        # Between ramps the tempered filter is slow to switch, and its lag looks like novelty.
        known = np.log(trial.fit.posterior.likelihoods[:, onset:]).mean(axis=1)
        if (
            known.argmax() != trial.census.path[max(onset - LAG_ROWS, 0)]
            and known.max() > -NEAR_BEST
        ):
            return
    parts = [part._replace(shares=part.shares * ~recent) for part in trial.parts]
    yield trial.challenger([*parts, Part(recent[None].astype(float))], PASSES)
    shares = parts[trial.census.path[max(onset - 1, 0)]].shares
    shares[shares.sum(axis=1).argmax()] += recent
    yield trial.challenger(parts, PASSES)


def _confusable(trial: Trial, suspects: Flags, faults: Flags) -> list[tuple[int, int]]:
    """Pairs with a suspect in them, by what one's rows would lose under the other."""
    free = ~trial.anchored
    if free.sum() < 2:
        return []
    # A switch costs about three nats, which a merge saves.
    loss = trial.census.contrast - 3 * (trial.fit.moves + trial.fit.moves.T) - 1e9 * faults[:, None]
    loss = np.minimum(loss, loss.T)
    first, second = np.nonzero(np.triu(free & free[:, None] & (suspects | suspects[:, None]), 1))
    order = np.argsort(loss[first, second], kind="stable")[: 1 + suspects.sum() // 5]
    return [(int(first[pair]), int(second[pair])) for pair in order]


def _is_staircase(trial: Trial) -> bool:
    """Whether states are seldom revisited. No single merge may pay, and yet merging all of them."""
    return bool(
        trial.block.space.family == REAL and trial.switches < STAIRCASE_VISITS * trial.model.states
    )


def _are_far_apart(trial: Trial, first: int, second: int) -> bool:
    centre, spread = trial.model.mixture.anchor.centre, trial.model.mixture.anchor.spread
    return bool(
        (np.abs(centre[first] - centre[second]) > FAR * (spread[first] + spread[second])).any()
    )


def _fewer_modes(trial: Trial, shares: Floats, modes: Ints, size: int) -> Floats:
    """Pool the modes that lose least by it, as normal laws, until `size` are left."""
    densities, shares = trial.model.mixture.densities, shares.copy()
    while len(shares) > size:
        first, second = 0, 1
        if len(shares) > 2:
            rows = shares.sum(axis=1)[:, None, None] + 1e-9
            mean, variance = (
                densities.location[modes][:, None],
                densities.scale[modes][:, None] ** 2,
            )
            part = rows / (rows + rows.swapaxes(0, 1))
            pooled = part * variance + part * (1 - part) * (mean - mean.swapaxes(0, 1)) ** 2 / 2
            loss = (rows * np.log((pooled + pooled.swapaxes(0, 1)) / variance)).sum(axis=2)
            loss = loss + loss.T + np.diag(np.full(len(shares), math.inf))
            first, second = divmod(int(loss.argmin()), len(shares))
        if shares[first].sum() < shares[second].sum():
            first, second = second, first
        shares[first] += shares[second]
        kept = np.arange(len(shares)) != second
        shares, modes = shares[kept], modes[kept]
    return shares


def _restricted(shares: Floats, rows: Flags) -> Part:
    """A state's modes on some of its rows. A mode left with few joins the largest."""
    shares = shares * rows
    if len(shares) == 1:
        return Part(shares)
    sizes = shares.sum(axis=1)
    kept = sizes >= min(max(2 * MODE_ROWS, MODE_SHARE * sizes.sum()), sizes.max())
    shares[sizes.argmax()] += shares[~kept].sum(axis=0)
    return Part(shares[kept])


def _drafts(
    shares: Floats, strays: Flags, features: cuts.Features, takes_modes: bool
) -> Iterator[list[Part]]:
    """Ways to make several states, or one more mode, of a single state and its outliers."""
    for cut in cuts.state_cuts(features):
        yield [_restricted(shares, ~cut), _restricted(shares, cut)]
    if strays.sum() >= LEAST_SUPPORT:
        yield [Part(shares * ~strays), Part(strays[None].astype(float))]
    for clusters in cuts.level_clusters(features):
        yield [_restricted(shares, clusters == cluster) for cluster in np.unique(clusters)]
    if len(shares) > 1:
        yield [Part(share[None]) for share in shares]
    for mode in range(len(shares) if len(shares) > 2 else 0):
        yield [Part(np.delete(shares, mode, axis=0)), Part(shares[mode][None])]
    if len(shares) < MOST_MODES and takes_modes:
        for cut in [*cuts.mode_cuts(features), strays]:
            minority = cut if 2 * cut.sum() < len(cut) else ~cut
            if minority.sum() >= max(MODE_ROWS, MODE_SHARE * len(cut)):
                yield [Part(np.vstack([shares * ~minority, minority]))]
