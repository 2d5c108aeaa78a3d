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
MODE_COST, MODE_GAIN = 4.0, 0.01
# Nats that states must earn for each nat that their labels take to write down: always, and in
# addition as far as values depend on each other, since misfit is then the rule.
LABEL_GAIN, DEPENDENT_LABEL_GAIN = 0.025, 0.2
# Cutting a ramp in two narrows its spread by exactly the labels' entropy. Levels count as clearly
# apart once they narrow it by this multiple of that, which takes 4.5 standard deviations.
CLEAR_RATIO = 1.3
# Autoregression mimics levels, so clear ones earn their clarity as a bonus. A random walk shows
# plateaus at any length, so it counts for at most this many nats of labels.
CLEAR_STATE, CLEAR_SWITCH = 50.0, 20.0
RAMP=0.4
LENIENT=0.25
YOUTH=20.0
BASE = 0.0
SLIGHT = 0.1
DPOW = 0.5
# Nats by which a visit must stand out, and by which a state's sequel must differ from others'.
VISIBILITY, MEMORY = 3.0, 0.22
# A state that never lasts LEAST_SUPPORT rows must hold this many, and this share of all.
FREQUENT_ROWS, FREQUENT_SHARE = 10, 0.05
# The shortest stay when the past explains everything; in proportion when it explains less.
DEPENDENT_STAY = 50.0
LONGEST=20
# Nats of likelihood that may be given up to be rid of a state that is no regime.
MENDING = 1e4
KEEPING = 0.6


@dataclass(frozen=True)
class Judge:
    observed: int
    min_duration: int | None

    def least_stay(self, dependence: float) -> float:
        return self.min_duration or min(DEPENDENT_STAY * max(dependence - SLIGHT, 0), LONGEST)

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

    def faults(self, trial: Trial, rigour: float | None = None) -> Flags:
        """The states that are not regimes."""
        if trial.model.states == 1:
            return np.zeros(1, bool)
        rigour = rigour or KEEPING
        census, least = trial.census, rigour * self.least_stay(_recent_dependence(trial))
        frequent = max(FREQUENT_ROWS, FREQUENT_SHARE * len(census.path))
        faults = []
        for state, figures in enumerate(census.states.tolist()):
            _, rows, longest, typical, visibility, memory = figures
            may_last = state == census.path[-1] and rows == longest and not self.min_duration
            faults.append(
                (longest < LEAST_SUPPORT and rows < frequent)
                or (typical < least and not may_last)
                or visibility < rigour * VISIBILITY
                or memory < rigour * MEMORY
            )
        return np.asarray(faults & ~trial.anchored)

    def _score(self, trial: Trial) -> float:
        owner, states = trial.model.mixture.owner, trial.model.states
        price = states * (BASE + STATE_COST * math.log(self.observed)) + LABEL_GAIN * trial.entropy
        price += len(owner) * YOUTH / self.observed
        if len(owner) > states:
            extra_rows = trial.occupancy[owner].sum() - len(trial.census.path)
            price += (len(owner) - states) * MODE_COST + MODE_GAIN * extra_rows
        return trial.log_likelihood - trial.cost - price


def _recent_dependence(trial: Trial) -> float:
    """As the model's own figure, but over the window alone."""
    if not trial.dependence:
        return 0.0
    mixture, modes = trial.model.mixture, len(trial.model.mixture.owner)
    left = np.minimum(mixture.densities.scale[modes:-1] / mixture.densities.scale[:modes], 1) ** 2
    rows = trial.occupancy[mixture.owner] * trial.model.mode_weights()
    return float((rows * (mixture.weight[modes:-1] > 0)) @ (1 - left.mean(axis=1)) / rows.sum())


def _clarity(fewer: Trial, more: Trial, rigour: float) -> float:
    """Nats for or against the extra states, by whether a column shows them as levels or slopes."""
    if not (fewer.dependence or more.dependence):
        return 0.0
    entropy = max(more.entropy - fewer.entropy, 1.0)
    excess = (_log_spreads(fewer) - _log_spreads(more)).max() / entropy - CLEAR_RATIO + (1-rigour)*LENIENT
    if excess < 0:
        vagueness = min(-excess / RAMP, 1.0) * min(fewer.dependence, more.dependence)
        return float(-rigour * DEPENDENT_LABEL_GAIN * vagueness * entropy)
    states, switches = more.model.states - fewer.model.states, more.switches - fewer.switches
    reward = min(CLEAR_STATE * states + CLEAR_SWITCH * max(switches, 0.0), 3 * entropy)
    return float(fewer.dependence**DPOW * min(excess, 1.0) * reward)


def _log_spreads(trial: Trial) -> Floats:
    """Summed over rows: the log spread about the state's level in each column, and likewise of
    the change since each lag feature, which shows a slope.
    """
    model, lagged = trial.model, trial.model.total.lagged
    levels = trial.occupancy @ np.log(model.mixture.anchor.spread)
    lags = np.arange(len(levels), lagged.mean.shape[1])
    now, counts = lags % len(levels), lagged.count[:, None] + 1e-9
    scatter = lagged.scatter[:, now, now] + lagged.scatter[:, lags, lags] - 2 * lagged.scatter[:, now, lags]
    means = lagged.mean[:, now] - lagged.mean[:, lags]
    apart = means - (model.by_state(counts * means) / model.by_state(counts))[model.mixture.owner]
    within = scatter / (lagged.weight[:, None] + 1e-9) + apart**2 + trial.block.space.floor[now]
    rows = trial.occupancy[model.mixture.owner] * model.mode_weights()
    slopes = 0.5 * rows.sum() * np.log(np.abs(rows @ within) / rows.sum())
    return np.concatenate([levels, slopes])
