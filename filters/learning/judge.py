"""Which of two structures a person would rather be shown.

The base is the likelihood, less what the parameters cost. On real data that alone would go on
buying states for ever, so a state must also be a regime: it recurs or lasts, it can be seen in a
single visit, and it says something about what comes next.
"""

import math
from dataclasses import dataclass

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.learning import cuts
from sohmm.filters.learning.trial import Trial
from sohmm.filters.particles.run import LEAST_SUPPORT

# A state costs this many nats times the log of the stream's length, so chance never adds up.
STATE_COST = 0.5
# A further mode costs nats outright, and nats for each row of its state.
MODE_COST, MODE_GAIN = 4.0, 0.01
# Nats that states must earn for each nat that their labels take to write down: always, and in
# addition as far as values depend on each other, since misfit is then the rule.
LABEL_GAIN, DEPENDENT_LABEL_GAIN = 0.025, 0.3
# Cutting a ramp in two narrows its spread by exactly the labels' entropy. Levels count as clearly
# apart once they narrow it by this multiple of that, which takes 4.5 standard deviations.
CLEAR_RATIO = 1.4
# Autoregression mimics levels, so clear ones earn their clarity as a bonus. A random walk shows
# plateaus at any length, so it counts for at most this many nats of labels.
CLEAR_ENTROPY = 80.0
BASE = 0.0
SLIGHT = 0.1
DPOW = 1.0
# Nats by which a visit must stand out, and by which a state's sequel must differ from others'.
VISIBILITY, MEMORY = 3.0, 0.22
# A state that never lasts LEAST_SUPPORT rows must hold this many, and this share of all.
FREQUENT_ROWS, FREQUENT_SHARE = 10, 0.05
# The shortest stay when the past explains everything; in proportion when it explains less.
DEPENDENT_STAY = 30.0
# Nats of likelihood that may be given up to be rid of a state that is no regime.
MENDING = 1e4
KEEPING = 0.6


@dataclass(frozen=True)
class Judge:
    observed: int
    min_duration: int | None

    def least_stay(self, dependence: float) -> float:
        return self.min_duration or DEPENDENT_STAY * max(dependence - SLIGHT, 0)

    def gain(self, current: Trial, proposal: Trial) -> float:
        """Nats in favour of the proposal. Both are fitted to the same rows."""
        mended = self.faults(current).sum() - self.faults(proposal).sum()
        if mended < 0:
            return -math.inf
        gain = self._score(proposal) - self._score(current) + MENDING * mended
        if proposal.model.states > current.model.states:
            if self.faults(proposal, 1.0)[proposal.sources < 0].any():
                return -math.inf
            return float(gain + _clarity(current, proposal))
        if proposal.model.states < current.model.states:
            return float(gain - _clarity(proposal, current))
        return float(gain)

    def faults(self, trial: Trial, rigour: float | None = None) -> Flags:
        """The states that are not regimes."""
        if trial.model.states == 1:
            return np.zeros(1, bool)
        rigour = rigour or KEEPING
        census, least = trial.census, rigour * self.least_stay(trial.dependence)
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
        if len(owner) > states:
            extra_rows = trial.occupancy[owner].sum() - len(trial.census.path)
            price += (len(owner) - states) * MODE_COST + MODE_GAIN * extra_rows
        return trial.log_likelihood - trial.cost - price


def _clarity(fewer: Trial, more: Trial) -> float:
    """Nats for or against the extra states, by whether some column shows them as levels."""
    if not (fewer.dependence or more.dependence):
        return 0.0
    entropy = max(more.entropy - fewer.entropy, 0.0)
    clear = np.maximum(_log_spread(fewer) - _log_spread(more) - CLEAR_RATIO * entropy, 0.0)
    if not clear.any():
        return -DEPENDENT_LABEL_GAIN * min(fewer.dependence, more.dependence) * entropy
    return float(fewer.dependence**DPOW * clear.sum() * min(1.0, CLEAR_ENTROPY / (entropy + 1e-9)))


def _log_spread(trial: Trial) -> Floats:
    """The rows' log spread about their states' levels in each column, then about their slopes."""
    levels = trial.occupancy @ np.log(trial.model.mixture.anchor.spread)
    steps, weights = cuts.steps(trial.block.rows.values, len(levels)), trial.smoothed
    sizes = trial.occupancy[:, None] + 1e-9
    means = weights @ steps.T / sizes
    variances = (weights @ steps.T**2 - sizes * means**2 + 1) / sizes
    slopes = np.log(trial.occupancy @ variances / len(steps.T) + 1e-9) * len(steps.T) / 2
    return np.concatenate([levels, slopes])
