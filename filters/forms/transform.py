"""What the model sees in place of the values that were sent: a counter's rate, or a logarithm.

Inputs are not transformed, and follow the modelled columns.
"""

import math
import sys
from dataclasses import dataclass, replace

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.errors import InputError
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.settings import Settings
from sohmm.filters.inference.effects import NO_READING
from sohmm.filters.numerics.compiled import kernel


@dataclass
class Transform:
    kind: str | None
    last: Floats
    """(2, d) each column's latest reading and its time, for a rate."""
    modelled: list[int]
    inputs: list[int]
    """Places among the columns that are sent."""

    @classmethod
    def of(cls, settings: Settings, form: Form) -> "Transform":
        columns = form.dimension or 1
        modelled = settings.modelled(form.columns, columns) if form.dimension else [0]
        inputs = [j for j in range(columns) if j not in modelled]
        return cls(settings.transform, np.full((2, len(modelled)), math.nan), modelled, inputs)

    def form(self, sent: Form) -> Form:
        """Of the modelled columns."""
        if not self.inputs or sent.columns is None:
            return sent
        names = [sent.columns[j] for j in self.modelled]
        return replace(sent, columns=names, dimension=len(names))

    def widened(self, figures: Floats, of_inputs: Floats | float) -> Floats:
        """Figures for the modelled columns, on the last axis, among those for the inputs."""
        if not self.inputs:
            return figures
        whole = np.empty((*figures.shape[:-1], len(self.modelled) + len(self.inputs)))
        whole[..., self.modelled], whole[..., self.inputs] = figures, of_inputs
        return whole

    def check(self, values: Floats) -> None:
        if self.kind != "log":
            return
        if len(wrong := np.argwhere(without_codes(values[:, self.modelled]) <= 0)):
            index, column = wrong[0, 0], self.modelled[wrong[0, 1]]
            raise InputError(
                f"the value at index {index} is {values[index, column]:.15g}, "
                "but the log transform takes numbers above 0"
            )

    def apply(self, values: Floats, times: Floats, restarts: Flags) -> Floats:
        """Take the next (n, d) values."""
        if not self.inputs:
            return self._applied(values, times, restarts)
        own = self._applied(values.take(self.modelled, axis=1), times, restarts)
        return np.hstack([own, values.take(self.inputs, axis=1)])

    def _applied(self, values: Floats, times: Floats, restarts: Flags) -> Floats:
        if not self.kind:
            return values
        values = without_codes(values)
        if self.kind == "log":
            return np.log(values)
        rates = np.empty_like(values)
        _rates(values, times, restarts, self.last, rates)
        return rates

    @np.errstate(over="ignore")
    def undo(self, levels: Floats) -> Floats:
        """Levels as they are reported: a rate stays a rate."""
        return np.minimum(np.exp(levels), sys.float_info.max) if self.kind == "log" else levels


def without_codes(values: Floats) -> Floats:
    """A negative code for no reading is missing, as no counter or logarithm has a use for it."""
    if not (is_negative := values < 0).any():
        return values
    return np.where(is_negative & np.isin(values, NO_READING), math.nan, values)


@kernel
def _rates(values: Floats, times: Floats, restarts: Flags, last: Floats, out: Floats) -> None:
    """A reading after a reset has no rate, since when the counter began again is not known."""
    for i in range(len(values)):
        for j in range(values.shape[1]):
            value, out[i, j] = values[i, j], math.nan
            if restarts[i]:
                last[0, j] = math.nan
            elapsed = times[i] - last[1, j]
            # A reading at the same time as the last adds to the next one's increase.
            if math.isnan(value) or (elapsed == 0 and value >= last[0, j]):
                continue
            is_timed = not (math.isnan(times[i]) and math.isnan(last[1, j]))
            if value >= last[0, j] and (elapsed > 0 or not is_timed):
                out[i, j] = min((value - last[0, j]) / (elapsed if is_timed else 1.0), 1e300)
            last[0, j], last[1, j] = value, times[i]
