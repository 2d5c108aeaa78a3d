"""What the accuracy benchmark asks of a method, and sohmm's answers at default settings."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sohmm import OnlineHMM
from sohmm.filters.arrays import Floats, Ints


class Method(Protocol):
    @property
    def count(self) -> int: ...

    def take(self, values: Floats, times: Floats | None = None) -> tuple[Ints, Floats]:
        """Live labels, 0 where there is none, and log predictive densities."""

    def quantiles(self, horizon: int, levels: Sequence[float]) -> Floats:
        """Of the next values of a scalar series, as (horizon, levels)."""

    def hindsight(self, values: Floats) -> Ints:
        """Labels of all the values taken so far, under the final model."""


class Sohmm:
    def __init__(self) -> None:
        self.hmm = OnlineHMM()

    @property
    def count(self) -> int:
        return self.hmm.count

    def take(self, values: Floats, times: Floats | None = None) -> tuple[Ints, Floats]:
        batch = self.hmm.update_many(values, times)
        return batch.state, batch.log_predictive

    def quantiles(self, horizon: int, levels: Sequence[float]) -> Floats:
        steps = self.hmm.forecast(horizon, levels).steps
        return np.array([list((step.quantiles or {}).values()) for step in steps])

    def hindsight(self, values: Floats) -> Ints:
        return self.hmm.hindsight(values).state
