"""Which of two structures a person would rather be shown.

The base is the likelihood, less what the parameters cost. On real data that alone would go on
buying states for ever, so a state must also be a regime: it recurs or lasts, it can be seen in a
single visit, and it says something about what comes next.
"""

import math
from dataclasses import dataclass

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.learning.trial import Trial
from sohmm.filters.particles.run import LEAST_SUPPORT

# A state costs this many nats times the log of the stream's length, so chance never adds up.
STATE_COST = 0.5
# A further mode costs nats outright, and nats for each row of its state.
MODE_COST, MODE_GAIN = 4.0, 0.03
# Any mode costs this over the stream's length too: a dozen values always seem to cluster.
YOUTH_COST = 20.0
# Nats that states must earn for each nat that their labels take to write down: always, and in
# addition as far as values depend on each other, since misfit is then the rule.
LABEL_GAIN, DEPENDENT_LABEL_GAIN = 0.025, 0.2
# With a half-life, a shift of under a standard deviation is drift.
DRIFTING_LABEL_GAIN = 0.2
# Cutting a ramp in two narrows its spread by exactly the labels' entropy. Levels count as clear
# once they narrow it by this multiple of that, about 4.5 standard deviations apart, and the
# second charge above fades out over the last stretch of the way there.
CLEAR_RATIO, CLEAR_RAMP = 1.3, 0.4
# Autoregression mimics levels, so wholly clear ones earn nats for each state and each switch. A
# random walk has plateaus too, but does not go back and forth between them.
CLEAR_STATE, CLEAR_SWITCH = 30.0, 20.0
# States whose past explains more of a column than this are ramps or walks, with no level in it.
LEVELLESS = 0.99

# Nats by which a visit must stand out from every other state, or a ripple would be two regimes.
VISIBILITY = 2.7
# The share of the doubt between two states that their sequels must settle, and more in inverse
# proportion to visibility, since a faint state has little else to recommend it.
MEMORY, FAINT_MEMORY = 0.2, 0.45
# A state that never lasts LEAST_SUPPORT rows must hold this many, and this share of all.
FREQUENT_ROWS, FREQUENT_SHARE = 10, 0.05
# Where values depend on each other, brief states are only phases of a wave. Beyond a slight
# dependence the shortest stay grows at this rate, up to a cap.
SLIGHT_DEPENDENCE, DEPENDENT_STAY, LONGEST_LEAST_STAY = 0.1, 50.0, 20.0
# A state that has a label is held to this share of each demand, so that labels do not come and go.
KEEPING = 0.6
# Being rid of a state that is no regime outweighs any likelihood.
MENDING = 1e4


@dataclass(frozen=True)
class Judge:
    observed: int
    min_duration: int | None
    drifting: bool = False

    def least_stay(self, dependence: float) -> float:
        return self.min_duration or min(
            DEPENDENT_STAY * max(dependence - SLIGHT_DEPENDENCE, 0), LONGEST_LEAST_STAY
        )

    def gain(self, current: Trial, proposal: Trial) -> float:
        """Nats in favour of the proposal. Both are fitted to the same rows."""
        mended = self.faults(current).sum() - self.faults(proposal).sum()
        if mended < 0:
            return -math.inf
        gain = self._score(proposal) - self._score(current) + MENDING * mended
        if proposal.model.states > current.model.states:
            if self.faults(proposal, 1.0)[proposal.sources < 0].any():
                return -math.inf
            return float(gain + _clarity(current, proposal, 1.0))
        if proposal.model.states < current.model.states:
            return float(gain - _clarity(proposal, current, KEEPING))
        return float(gain)

    def faults(self, trial: Trial, rigour: float = KEEPING) -> Flags:
        """The states that are not regimes."""
        if trial.model.states == 1:
            return np.zeros(1, bool)
        dependence = float(_explained(trial).mean()) if trial.dependence else 0.0
        census, least = trial.census, rigour * self.least_stay(dependence)
        frequent = max(FREQUENT_ROWS, FREQUENT_SHARE * len(census.path))
        faults = []
        for state, figures in enumerate(census.states.tolist()):
            _, rows, longest, typical, visibility, memory = figures
            may_last = state == census.path[-1] and rows == longest and not self.min_duration
            faults.append(
                (longest < LEAST_SUPPORT and rows < frequent)
                or (typical < least and not may_last)
                or visibility < rigour * VISIBILITY
                or memory < rigour * (MEMORY + FAINT_MEMORY / visibility)
            )
        return np.asarray(faults & ~trial.anchored)

    def _score(self, trial: Trial) -> float:
        owner, states = trial.model.mixture.owner, trial.model.states
        price = states * STATE_COST * math.log(self.observed)
        price += (DRIFTING_LABEL_GAIN if self.drifting else LABEL_GAIN) * trial.entropy
        price += len(owner) * YOUTH_COST / self.observed
        if len(owner) > states:
            extra_rows = trial.occupancy[owner].sum() - len(trial.census.path)
            price += (len(owner) - states) * MODE_COST + MODE_GAIN * extra_rows
        return trial.log_likelihood - trial.cost - price


def _explained(trial: Trial) -> Floats:
    """The share of each column's variance within states that its past explains, over the window."""
    mixture, modes = trial.model.mixture, len(trial.model.mixture.owner)
    left = np.minimum(mixture.densities.scale[modes:-1] / mixture.densities.scale[:modes], 1) ** 2
    rows = trial.occupancy[mixture.owner] * trial.model.mode_weights()
    return np.asarray((rows * (mixture.weight[modes:-1] > 0)) @ (1 - left) / rows.sum())


def _clarity(fewer: Trial, more: Trial, rigour: float) -> float:
    """Nats for or against the extra states, by whether a column shows them as levels or slopes."""
    if not (fewer.dependence or more.dependence):
        return 0.0
    entropy = max(more.entropy - fewer.entropy, 1.0)
    narrowing, explained = _log_spreads(fewer) - _log_spreads(more), _explained(more)
    narrowing[: len(explained)][explained > LEVELLESS] = 0.0
    ratio = narrowing.max() / entropy
    excess = ratio - CLEAR_RATIO + (1 - rigour) * CLEAR_RAMP / 2
    if excess < 0:
        vagueness = min(-excess / CLEAR_RAMP, 1.0) * min(fewer.dependence, more.dependence)
        return float(-rigour * DEPENDENT_LABEL_GAIN * vagueness * entropy)
    states, switches = more.model.states - fewer.model.states, more.switches - fewer.switches
    reward = min(CLEAR_STATE * states + CLEAR_SWITCH * max(switches, 0.0), 3 * entropy)
    return float(math.sqrt(fewer.dependence) * min(excess, 1.0) * reward)


def _log_spreads(trial: Trial) -> Floats:
    """Summed over rows: the log spread about the state's level in each column, and likewise of
    the change since each lag feature, which shows a slope.
    """
    model, lagged = trial.model, trial.model.total.lagged
    levels = trial.occupancy @ np.log(model.mixture.anchor.spread)
    lags = np.arange(len(levels), lagged.mean.shape[1])
    now, counts = lags % len(levels), lagged.count[:, None] + 1e-9
    scatter = (
        lagged.scatter[:, now, now]
        + lagged.scatter[:, lags, lags]
        - 2 * lagged.scatter[:, now, lags]
    )
    means = lagged.mean[:, now] - lagged.mean[:, lags]
    apart = means - (model.by_state(counts * means) / model.by_state(counts))[model.mixture.owner]
    within = scatter / (lagged.weight[:, None] + 1e-9) + apart**2 + trial.block.space.floor[now]
    rows = trial.occupancy[model.mixture.owner] * model.mode_weights()
    slopes = 0.5 * rows.sum() * np.log(np.abs(rows @ within) / rows.sum())
    return np.concatenate([levels, slopes])
