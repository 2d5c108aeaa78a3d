"""The terms in force, and their effect on values to come."""

import math
from dataclasses import dataclass

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.baseline.cycle import Cycle
from sohmm.filters.baseline.response import Response
from sohmm.filters.baseline.zones import Zone
from sohmm.filters.forms.settings import Settings
from sohmm.filters.inference.effects import is_no_reading
from sohmm.filters.numerics.compiled import kernel


@dataclass
class Baseline:
    cycles: list[Cycle]
    """Shortest first."""
    zone: Zone
    response: Response
    datum: Floats
    """(d,) what histories are measured from, so that 32 bits keep their detail; NaN at first."""
    latest: Floats
    """The time and the inputs of the latest value, whether given or assumed."""
    spacing: float = 0.0
    """Seconds that a value with no time is taken to follow the last by."""
    fitted: float = -math.inf
    """The time at which the cycles last were."""

    @classmethod
    def empty(cls, settings: Settings, columns: int, inputs: int) -> "Baseline":
        cycles = [Cycle.empty(seconds, columns) for seconds in settings.cycles]
        datum, latest = np.full(columns, math.nan), np.full(1 + inputs, math.nan)
        zone = Zone(settings.timezone or "UTC")
        return cls(cycles, zone, Response.empty(inputs, columns), datum, latest)

    @property
    def in_force(self) -> list[Cycle]:
        return [cycle for cycle in self.cycles if np.count_nonzero(cycle.profile)]

    def completed(self, times: Floats, inputs: Floats, latest: Floats | None = None) -> Floats:
        """(n, 1 + q) times and inputs. A missing time goes on as usual, and an input holds."""
        given = np.concatenate([times[:, None], inputs], axis=1)
        _complete(
            given, self.latest if latest is None else latest, self.spacing, self.response.span
        )
        return given

    def effects(self, times: Floats, inputs: Floats, scale: Floats) -> Floats:
        """(n, d), in the window's units."""
        is_fitted = inputs.shape[1] > 0
        effects = self.response.effects(inputs) if is_fitted else np.zeros((len(times), len(scale)))
        local = self.zone.local(times)
        for cycle in self.in_force:
            cycle.add_to(effects, local, scale)
        return effects

    def beside(self, values: Floats, given: Floats, scale: Floats) -> Floats:
        """Rows as the window takes them: the modelled columns, their effects and the inputs."""
        effects = self.effects(given[:, 0], given[:, 1:], scale)
        return np.concatenate([values[:, : len(scale)], effects, given[:, 1:]], axis=1)


@kernel
def _complete(given: Floats, latest: Floats, spacing: float, span: Floats) -> None:
    for i in range(len(given)):
        before = given[i - 1] if i else latest
        if math.isnan(given[i, 0]):
            given[i, 0] = before[0] + spacing
        for j in range(1, len(latest)):
            value = given[i, j]
            low, high = (
                (span[0, j - 1], span[1, j - 1]) if span[0, j - 1] < span[1, j - 1] else (0.0, 0.0)
            )
            if math.isnan(value) or is_no_reading(value, low, high):
                given[i, j] = before[j]
