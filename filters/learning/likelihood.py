"""Comparing structures by likelihood, on the rows of the states concerned and no others.

This reaches below a gap, and so is heeded only as far as it outweighs the misfit that remains.
"""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.inference.run import LEAST_SUPPORT
from sohmm.filters.learning import trust
from sohmm.filters.learning.contrast import contrast
from sohmm.filters.learning.description import describe
from sohmm.filters.learning.layout import Block, Posterior
from sohmm.filters.learning.schedule import HOPE, Margin
from sohmm.filters.learning.trial import Part, Trial, sub_block
from sohmm.filters.limits import MAX_MODES
from sohmm.filters.numerics.compiled import inner, kernel
from sohmm.filters.numerics.linear import total_of
from sohmm.filters.numerics.structs import struct

# A state costs this times the log of the rows, so that chance never adds up, and this many nats for
# each nat that its labels take to write down.
STATE_COST, LABEL_COST = 0.5, 0.015
# A further mode costs nats outright, and nats a row.
MODE_COST, MODE_ROW_COST = 4.0, 0.03
# Each column of a mode also costs this over the rows: a dozen values always seem to cluster.
YOUTH_COST = 20.0
# Nats that states must gain to be born, and may lose before they are merged.
BIRTH_MARGIN, MERGER_MARGIN = 2.0, 4.0
# Nats that each nat of distrust costs them: to be born, and to stay apart.
BIRTH_DISTRUST, MERGER_DISTRUST = 5.0, 3.0
# Faint states that have switched fewer times than this may be a ramp, cut where it suited them.
RECURRENCE = 3
# If their levels are within this many spreads, the choice of that cut costs nats as well.
SAME_LEVEL, SINGLE_CUT_COST = 1.5, 3.0
# Or a swing of values that follow their past: each nat of misfit left costs nats, up to a limit.
SWING_COST, MOST_SWING_COST = 1.5, 3.0
# Any states may be a ramp, if a straight line would gain this many times as much.
RAMP_SHARE = 1.1
# A direction with less than this share of a column's variance is a repeat.
REPEATED = 0.005
# Each symbol beyond this many makes a state cost more.
FEW_SYMBOLS = 8
# Among several pieces, this share of the pairs must be regimes. Rare neighbours show no memory.
LASTING_SHARE = 0.7
# Distinct pieces that are only modes fall a nat shorter for each so many rows: more will not help.
MODES_ROWS = 80
# A state that never lasts, or a mode, needs this share of the rows.
LEAST_SHARE = 0.02


@struct
class Terms(NamedTuple):
    """On which new states are weighed."""

    repeats: int
    least_stay: int
    elsewhere: float
    """The misfit of the other states."""
    far: float
    near: float


def value(trial: Trial) -> float:
    """The log likelihood, less what the parameters, the states and the modes cost."""
    space, modes, states = trial.block.space, len(trial.model.mixture.owner), trial.model.states
    rows = len(trial.block.rows.partial)
    price = states * STATE_COST * math.log(rows) + modes * len(space.floor) * YOUTH_COST / rows
    if states > 1:
        price += LABEL_COST * _label_entropy(trial.smoothed)
    # Among many symbols, some choice of them always seems to take turns with the rest.
    price += 0.5 * (states - 1) * max(space.symbols - FEW_SYMBOLS, 0)
    return trial.score - price - (modes - states) * (MODE_COST + MODE_ROW_COST * rows)


@kernel
def _label_entropy(smoothed: Floats) -> float:
    nats = 0.0
    for state in range(len(smoothed)):
        nats += _nats(total_of(smoothed[state]), smoothed.shape[1])
    return nats


@inner
def _nats(size: float, whole: float) -> float:
    """To say which rows are in a state of this size."""
    return size * math.log(whole / (size + 1e-9))


def own_rows(trial: Trial, *states: int) -> tuple[Ints, Floats]:
    """The rows of one state or two, and the share of each of their modes in them."""
    if trial.model.states == 1:
        return np.arange(len(trial.path)), trial.parts[0].shares
    index = ((trial.path == states[0]) | (trial.path == states[-1])).nonzero()[0]
    shares = np.concatenate([trial.parts[state].shares.take(index, 1) for state in states])
    return index, shares / sum(trial.smoothed[state][index] for state in states)


def fitted(trial: Trial, index: Ints, *shares: Floats, with_lags: bool = True) -> Trial:
    """The first M-step of some states on these rows alone."""
    block = sub_block(trial.block, index, with_lags)
    return trial.draft([Part(share) for share in shares], block, index)


def surplus(states: Trial, gain: float, least_stay: int, elsewhere: float, margin: Margin) -> float:
    """Nats by which some states earn their place as regimes, given their gain over a single one."""
    terms = Terms(_repeats(states), least_stay, elsewhere, *margin)
    figures, sizes = contrast(states, describe(states)), states.model.figures.sizes
    return _surplus(states.block, states.fit.posterior, states.path, figures, sizes, gain, terms)


@kernel
def _surplus(
    block: Block,
    posterior: Posterior,
    path: Ints,
    pairs: Records,
    sizes: Floats,
    gain: float,
    terms: Terms,
) -> float:
    nearest, misfit, lasting, stays, least = math.inf, 0.0, 0, 1, LEAST_SUPPORT
    for place in range(len(pairs)):
        pair = pairs[place]
        nearest, misfit = min(nearest, pair["distance"]), misfit + pair["misfit"] / len(pairs)
        lasting += trust.are_regimes(pair, 1.0) and not trust.are_halves(pair, len(path))
    for t in range(1, len(path)):
        stays += path[t] != path[t - 1]
    # A column that repeats another counts the gain from any cut a second time.
    for k in range(len(sizes)):
        gain -= 0.5 * terms.repeats * _nats(sizes[k] + 0.5, total_of(sizes) + 0.5 * len(sizes))
    if block.space.family != CATEGORICAL:
        ramp, is_single = _ramp_gain(block.rows.values), stays <= RECURRENCE * (len(sizes) - 1)
        if is_single and nearest < trust.HALVES:
            gain -= min(SWING_COST * len(path) * max(misfit, 0.0), MOST_SWING_COST)
        if is_single and nearest < trust.PLAIN:
            gain -= ramp + SINGLE_CUT_COST * (nearest < SAME_LEVEL)
            least *= 2
        elif ramp > RAMP_SHARE * gain:
            gain -= ramp
    are_regimes = lasting >= LASTING_SHARE * len(pairs)
    for k in range(len(sizes)):
        are_regimes = are_regimes and _holds_up(posterior, path, k, sizes[k] + 0.5, least, terms)
    rest = gain - BIRTH_MARGIN - BIRTH_DISTRUST * trust.distrust(pairs, len(path), terms.elsewhere)
    rest -= terms.near if nearest < trust.HALVES else terms.far
    if are_regimes:
        return float(rest)
    # The more that pieces gain without being regimes, the surer it is that they are modes.
    return float(min(rest, -rest / 2) - 1 - (nearest > trust.FAINT) * len(path) / MODES_ROWS)


@inner
def _holds_up(
    posterior: Posterior, path: Ints, state: int, size: float, least: int, terms: Terms
) -> bool:
    """Whether a state has enough rows, wins some by its density, and lasts or is common."""
    length = stays = longest = wins = 0
    for t in range(len(path)):
        length, is_won = length + 1 if path[t] == state else 0, path[t] == state
        for other in range(len(posterior.likelihoods)):
            is_won &= posterior.likelihoods[state, t] >= posterior.likelihoods[other, t]
        stays, longest, wins = stays + (length == 1), max(longest, length), wins + is_won
    is_common = size >= max(2 * LEAST_SUPPORT, LEAST_SHARE * len(path))
    has_rows = size >= max(least, terms.least_stay * stays) and wins >= LEAST_SUPPORT
    return bool(has_rows and (longest >= LEAST_SUPPORT or is_common))


def _repeats(states: Trial) -> int:
    """How many of the columns that vary within the states are fixed by the others."""
    floor, level = states.block.space.floor, states.model.total.level
    if len(floor) == 1 or len(states.path) < 3 * len(floor):
        return 0
    scatter = level.scatter.sum(axis=0)
    varies = (scatter.diagonal() > floor * len(states.path)).nonzero()[0]
    scales = np.sqrt(scatter.diagonal()[varies])
    correlations = scatter.take(varies, 0).take(varies, 1) / scales / scales[:, None]
    return int(np.count_nonzero(np.linalg.eigvalsh(correlations) < REPEATED))


@inner
def _ramp_gain(values: Floats) -> float:
    """What a straight line through each column would gain, beyond what its previous value does."""
    length, gain = values.shape[1], 0.0
    for j in range(len(values)):
        mean, squares, slope, echo, before = total_of(values[j]) / length, 1e-300, 0.0, 0.0, 0.0
        for t in range(length):
            apart = values[j, t] - mean
            squares, slope = squares + apart * apart, slope + apart * (t - (length - 1) / 2)
            echo, before = echo + apart * before, apart
        by_line = slope / squares * slope * 12 / (length * (length * length - 1.0))
        gain += max(math.log((1.000001 - (echo / squares) ** 2) / (1.000001 - by_line)), 0.0)
    return float(0.5 * length * gain)


def birth_surplus(
    trial: Trial, parent: int, index: Ints, onset: int, elsewhere: float, margin: Margin
) -> float:
    """Of the rows from `onset` on as a state of their own, beside these rows of their parent."""
    index = np.concatenate([index, np.arange(onset, len(trial.path))])
    recent = index >= onset
    shares = trial.parts[parent].shares.take(index, 1) * ~recent
    two = fitted(trial, index, shares, recent[None].astype(float), with_lags=False).converge(2)
    shares[shares.sum(axis=1).argmax()] += recent
    gain = value(two) - value(fitted(trial, index, shares).converge(3))
    return surplus(two, gain, 1, elsewhere, margin) if gain > -HOPE else gain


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
    distrust = min(trust.distrust([figures], len(index), 0.0), 0.2 * len(index))
    apart += MERGER_MARGIN - MERGER_DISTRUST * distrust
    drafts = [shares.sum(axis=0)[None], shares[:MAX_MODES]]
    return all(
        apart > value(fitted(trial, index, draft).converge(3))
        for draft in drafts[: 1 if trial.block.space.family == CATEGORICAL else 2]
    )
