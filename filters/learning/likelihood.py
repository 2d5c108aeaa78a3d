"""Comparing structures by likelihood, on the rows of the states concerned and no others.

This reaches below a gap, and so is heeded only as far as it outweighs the misfit that remains.
"""

import math

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.inference.run import LEAST_SUPPORT
from sohmm.filters.learning import cuts, trust
from sohmm.filters.learning.contrast import contrast
from sohmm.filters.learning.trial import Part, Trial, sub_block
from sohmm.filters.limits import MAX_MODES

# A state costs this times the log of the rows, so that chance never adds up, and this many nats for
# each nat that its labels take to write down.
STATE_COST, LABEL_COST = 0.5, 0.015
# A further mode costs nats outright, and nats a row.
MODE_COST, MODE_ROW_COST = 4.0, 0.03
# Each column of a mode also costs this over the rows: a dozen values always seem to cluster.
YOUTH_COST = 20.0
# Nats that states must gain to be born, and may lose before they are merged.
BIRTH_MARGIN, MERGER_MARGIN = 3.0, 4.0
# Nats that each nat of distrust costs them: to be born, and to stay apart.
BIRTH_DISTRUST, MERGER_DISTRUST = 5.0, 3.0
# Faint states that have switched fewer times than this may be a ramp, cut where it suited them.
RECURRENCE = 3
# If their levels are within this many spreads, the choice of that cut costs nats as well.
SAME_LEVEL, SINGLE_CUT_COST = 1.5, 3.0
# So may any states, if a straight line would have this share of their gain.
RAMP_SHARE = 0.7
# A direction with less than this share of a column's variance is a repeat.
REPEATED = 0.005
# Each symbol beyond this many makes a state cost more.
FEW_SYMBOLS = 8
# A state that never lasts, or a mode, needs this share of the rows.
LEAST_SHARE = 0.02


def value(trial: Trial) -> float:
    """The log likelihood, less what the parameters, the states and the modes cost."""
    mixture, floor = trial.model.mixture, trial.block.space.floor
    modes, (states, rows) = len(mixture.owner), trial.smoothed.shape
    sizes = trial.smoothed.sum(axis=1) + 1e-9
    price = states * STATE_COST * math.log(rows) + modes * len(floor) * YOUTH_COST / rows
    price += LABEL_COST * float(sizes @ np.log(rows / sizes))
    # Among many symbols, some choice of them always seems to take turns with the rest.
    price += 0.5 * (states - 1) * max(trial.block.space.symbols - FEW_SYMBOLS, 0)
    return float(trial.score - price - (modes - states) * (MODE_COST + MODE_ROW_COST * rows))


def own_rows(trial: Trial, *states: int) -> tuple[Ints, Floats]:
    """The rows of one state or two, and the share of each of their modes in them."""
    index = np.flatnonzero((trial.path == states[0]) | (trial.path == states[-1]))
    shares = np.concatenate([trial.parts[state].shares[:, index] for state in states])
    return index, shares / trial.smoothed[list(states)][:, index].sum(axis=0)


def fitted(trial: Trial, index: Ints, *shares: Floats, with_lags: bool = True) -> Trial:
    """The first M-step of some states on these rows alone."""
    block = sub_block(trial.block, index, with_lags)
    return trial.draft([Part(share) for share in shares], block, index)


def surplus(states: Trial, gain: float, least_stay: int, elsewhere: float) -> float:
    """Nats by which some states earn their place as regimes, given their gain over a single one."""
    figures, path, count = contrast(states)[0], states.path, states.model.states
    firsts, longest = np.flatnonzero(np.diff(path, prepend=-1)), np.zeros(count)
    np.maximum.at(longest, path[firsts], np.diff(firsts, append=len(path)))
    sizes = states.model.by_state(states.model.total.level.count) + 0.5
    wins = np.bincount(path, states.fit.posterior.likelihoods.argmax(axis=0) == path, count)
    least = LEAST_SUPPORT
    # A column that repeats another counts the gain from any cut a second time.
    gain -= 0.5 * _repeats(states) * float(sizes @ np.log(sizes.sum() / sizes))
    if states.block.space.family != CATEGORICAL:
        is_faint, ramp = (
            figures["distance"].min() < trust.PLAIN,
            _ramp_gain(states.block.rows.values),
        )
        if is_faint and len(firsts) <= RECURRENCE * (count - 1):
            gain -= ramp + SINGLE_CUT_COST * (figures["distance"].min() < SAME_LEVEL)
            least *= 2
        elif ramp > RAMP_SHARE * gain:
            gain -= ramp
    is_frequent = sizes >= max(2 * LEAST_SUPPORT, LEAST_SHARE * len(path))
    are_regimes = (
        (sizes >= np.maximum(least, least_stay * np.bincount(path[firsts], minlength=count))).all()
        and (wins >= LEAST_SUPPORT).all()
        and ((longest >= LEAST_SUPPORT) | is_frequent).all()
        and all(trust.are_regimes(f, 1.0) and not trust.are_halves(f, len(path)) for f in figures)
    )
    rest = gain - BIRTH_MARGIN - BIRTH_DISTRUST * trust.distrust(figures, len(path), elsewhere)
    return rest if are_regimes else min(rest, 0.0) - 1


def _repeats(states: Trial) -> int:
    """How many of the columns that vary within the states are fixed by the others."""
    floor, rows = states.block.space.floor, len(states.path)
    if len(floor) == 1 or rows < 3 * len(floor):
        return 0
    apart = states.block.rows.values[: len(floor)] - states.model.means().T @ states.smoothed
    apart = apart[apart.var(axis=1) > floor]
    return int((np.linalg.eigvalsh(np.corrcoef(apart)) < REPEATED).sum()) if len(apart) > 1 else 0


def _ramp_gain(values: Floats) -> float:
    """What a straight line through each column would gain, beyond what its previous value does."""
    steps = np.linspace(-1, 1, values.shape[1])
    apart = values - values.mean(axis=1, keepdims=True)
    squares = (apart * apart).sum(axis=1) + 1e-300
    by_line = (apart @ steps) ** 2 / squares / (steps @ steps)
    by_previous = ((apart[:, 1:] * apart[:, :-1]).sum(axis=1) / squares) ** 2
    gains = np.log((1.000001 - by_previous) / (1.000001 - by_line))
    return float(0.5 * len(steps) * np.maximum(gains, 0.0).sum())


def birth_surplus(trial: Trial, parent: int, index: Ints, onset: int, elsewhere: float) -> float:
    """Of the rows from `onset` on as a state of their own, beside these rows of their parent."""
    index = np.append(index, np.arange(onset, len(trial.path)))
    recent = index >= onset
    shares = trial.parts[parent].shares[:, index] * ~recent
    two = fitted(trial, index, shares, recent[None].astype(float), with_lags=False).converge(2)
    shares[shares.sum(axis=1).argmax()] += recent
    return surplus(two, value(two) - value(fitted(trial, index, shares).converge(3)), 1, elsewhere)


def pays_apart(trial: Trial, first: int, second: int, figures: np.void) -> bool:
    """Whether two states are still worth more than one, with or without a mode for each."""
    if figures["is_step"] and figures["memory"] > trust.FAINT_MEMORY:
        return True
    if not trust.are_regimes(figures, trust.KEEPING):
        return False
    index, shares = own_rows(trial, first, second)
    if figures["is_plain"] or len(index) <= 2 * LEAST_SUPPORT:
        return bool(figures["is_plain"])
    modes = len(trial.parts[first].shares)
    apart = value(fitted(trial, index, shares[:modes], shares[modes:]).converge(3))
    # A state that is really two has a vast misfit, which is no reason to add a third to it.
    distrust = min(trust.distrust([figures], len(index)), 0.2 * len(index))
    apart += MERGER_MARGIN - MERGER_DISTRUST * distrust
    drafts = [shares.sum(axis=0)[None], shares[:MAX_MODES]]
    return all(
        apart > value(fitted(trial, index, draft).converge(3))
        for draft in drafts[: 1 if trial.block.space.family == CATEGORICAL else 2]
    )


def best_modes(state: Trial, rows: cuts.Lines) -> Trial:
    """A single state with a mode more or fewer, if that pays."""
    shares, drafts = state.parts[0].shares, []
    if state.block.space.family == CATEGORICAL:
        return state
    if len(shares) > 1:
        least = shares.sum(axis=1).argmin()
        drafts.append(np.delete(shares, least, axis=0))
        drafts[0][drafts[0].sum(axis=1).argmax()] += shares[least]
    for cut in cuts.mode_cuts(rows) if len(shares) < MAX_MODES else ():
        minority = cut if 2 * cut.sum() < len(cut) else ~cut
        if minority.sum() >= max(3, LEAST_SHARE * len(cut)):
            drafts.append(np.vstack([shares * ~minority, minority]))
    rivals = [state.draft([Part(draft)]).converge(6, state.score) for draft in drafts]
    return max([state, *rivals], key=value)
