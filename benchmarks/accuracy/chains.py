"""True hidden Markov models, for which the best possible live answer is known."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.accuracy.scores import label_error
from benchmarks.forward import forward
from sohmm.filters.arrays import Floats, Ints


@dataclass(frozen=True)
class Chain:
    transitions: Floats
    means: list[float]
    length: int
    scales: float | list[float] = 1.0
    noise: Any = field(default_factory=stats.norm)

    def draw(self, seed: int) -> tuple[Floats, Ints]:
        """Values, and their states from 0."""
        random, thresholds = np.random.default_rng(seed), self.transitions.cumsum(axis=1)[:, :-1]
        path = [int(random.integers(len(self.means)))]
        for draw in random.random(self.length - 1):
            path.append(int(thresholds[path[-1]].searchsorted(draw)))
        truth, scales = np.array(path), np.broadcast_to(self.scales, len(self.means))
        noise = self.noise.rvs(self.length, random_state=random)
        return np.array(self.means)[truth] + scales[truth] * noise, truth

    def shortfall(
        self, values: Floats, truth: Ints, labels: Ints, log_predictive: Floats
    ) -> tuple[float, float]:
        """Extra label error and late regret, beside the filter that is told the parameters."""
        scores = (values[:, None] - self.means) / self.scales
        log_densities = self.noise.logpdf(scores) - np.log(self.scales)
        uniform = np.full(len(self.means), 1 / len(self.means))
        filtered, ideal = forward(log_densities, self.transitions, uniform)
        unavoidable = float(np.mean(filtered.argmax(axis=1) != truth))
        late = slice(len(values) // 2, None)
        regret = float(np.mean(ideal[late] - log_predictive[late]))
        return label_error(truth, labels) - unavoidable, regret


def persistent(states: int, stay: float) -> Floats:
    """Transitions with this mean stay, and every other state equally likely to follow."""
    return np.where(np.eye(states), 1 - 1 / stay, 1 / stay / (states - 1))


_ROTATION = np.array([[0.12, 0.88, 0.0], [0.0, 0.12, 0.88], [0.88, 0.0, 0.12]])

CHAINS = {
    "three separated levels": Chain(persistent(3, 8), [-8, 0, 8], 400),
    "overlapping levels": Chain(persistent(3, 35), [10, 13, 16], 4000, scales=2),
    "calm and volatile": Chain(np.array([[0.99, 0.01], [0.025, 0.975]]), [0, 0], 4000, [0.4, 1]),
    "seven levels": Chain(persistent(7, 35), [0, 4, 9, 13, 18, 22, 26], 5000),
    "fast cycle": Chain(_ROTATION, [0, 5, 11], 2000),
    "heavy-tailed levels": Chain(persistent(3, 50), [-6, 0, 7], 4000, noise=stats.t(3)),
}
