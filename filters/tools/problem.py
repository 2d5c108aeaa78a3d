"""The data of a fit in working units, and the way back from a point of EM to a model."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS, FAMILIES, REAL, Space
from sohmm.filters.errors import InputError
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.settings import FamilyName, Settings
from sohmm.filters.inference.window import LARGEST
from sohmm.filters.learning.gauge import choose_unit, empty_gauge
from sohmm.filters.portable.description import Description, ModelMode, ModelState
from sohmm.filters.portable.moments import to_autoregression
from sohmm.filters.portable.spread import in_units
from sohmm.filters.tools.climb import Climber, floored
from sohmm.filters.tools.series import Series, encode, parse


@dataclass
class Problem:
    series: Series
    form: Form
    unit: Floats
    order: int
    """Of the autoregression."""

    @classmethod
    def pose(cls, values: Any, sequences: Any, settings: Settings) -> "Problem":
        names = settings.columns
        declared = Form(settings.family, len(names) if names else None, names)
        parsed, form = parse(values, sequences, declared)
        numbers, position = encode(parsed, form)
        if np.isnan(numbers).all():
            raise InputError("there is nothing to fit: no value is present")
        family, columns = FAMILIES[form.family or "real"], numbers.shape[1]
        settings.check_form(form.family, columns)
        for column in np.flatnonzero(np.isnan(numbers).all(axis=0)).tolist():
            name = repr(form.columns[column]) if form.columns else column
            raise InputError(f"column {name} has no value that is present")
        unit, floor = np.ones((2, columns))
        if family == REAL:
            unit[:], floor[:] = np.transpose([_unit_and_floor(column) for column in numbers.T])
        space, order = Space(family, floor, floor, len(form.symbols), True), settings.ar_order or 0
        series = Series.lay_out(space, numbers / unit, position, np.arange(order + 1))
        return cls(series, form, unit, order)

    @property
    def observations(self) -> int:
        return int(self.series.present.sum())

    def parameters(self, states: int) -> int:
        """How many are free."""
        space, columns = self.series.space, len(self.unit)
        emission = {
            REAL: columns * (1 + self.order) + columns * (columns + 1) // 2,
            COUNTS: columns,
            CATEGORICAL: space.symbols - 1,
        }
        return states * states - 1 + states * emission[space.family]

    @np.errstate(over="ignore")
    def describe(self, climber: Climber, point: Floats) -> Description:
        initial, transitions, _, _ = climber.parameters(point)
        evidence = np.maximum(climber.view(point).share * self.observations, 1.0)
        modes = enumerate(self._modes(climber, point))
        states = [
            ModelState.of([mode], self.form, label=k + 1, evidence=float(evidence[k]))
            for k, mode in modes
        ]
        return Description(
            family=cast(FamilyName, self.form.family),
            columns=self.form.columns,
            dynamics="markov",
            lags=np.arange(self.order) + 1 if self.order else None,
            states=states,
            initial=initial,
            transitions=transitions,
        )

    def _modes(self, climber: Climber, point: Floats) -> list[ModelMode]:
        at, columns, unit = climber.view(point), len(self.unit), self.unit
        _, _, densities, noise = climber.parameters(point)
        if noise is None:
            rows = densities.location
            return [ModelMode(weight=1.0, mean=row, sd=np.sqrt(row)) for row in rows]
        level, modes = floored(at.covariance[:, :columns, :columns], self.series.space.floor), []
        for k, mean in enumerate(at.mean):
            mode = ModelMode(weight=1.0, mean=mean[:columns] * unit)
            mode.sd, mode.correlation = level.sd[k] * unit, level.correlation[k]
            if self.order:
                coefficients = densities.coefficients[k]
                lagged = to_autoregression(1.0, coefficients, mean, at.covariance[k], unit)
                lagged.sd, lagged.correlation = noise.sd[k] * unit, noise.correlation[k]
                mode.autoregression = lagged
            modes.append(mode)
        return modes


def _unit_and_floor(column: Floats) -> tuple[float, float]:
    """A power of two near the values' spread, and in that unit the least variance of a state.

    As in a stream, that is set by their resolution, so repeated values earn no endless likelihood.
    """
    values = column[~np.isnan(column)]
    size = choose_unit(values)
    scaled = in_units(values, np.array(size))
    if (np.abs(scaled) >= LARGEST).any():
        raise InputError(f"the values differ in size by a factor of over {LARGEST:g}")
    gauge = empty_gauge(1)
    gauge.fine_change[0] = np.diff(np.unique(scaled)).min(initial=LARGEST)
    gauge.changes[0] = np.count_nonzero(np.diff(scaled))
    unit = min(max(size * choose_unit(scaled.std(keepdims=True)), 2.0**-1000), 2.0**1023)
    return unit, float(gauge.floor()[0]) * (size / unit) ** 2
