"""The likelihood of values under a given model, and the states that it puts them in."""

import math
from typing import Any, NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.dynamics.chain import step_matrix
from sohmm.filters.emissions.layout import Densities, Mixture
from sohmm.filters.forms.indices import times_of
from sohmm.filters.forms.settings import Settings
from sohmm.filters.forms.times import require_order, to_seconds
from sohmm.filters.forms.transform import Transform
from sohmm.filters.inference.effects import gain, take_out
from sohmm.filters.portable.description import Description
from sohmm.filters.portable.reading import read
from sohmm.filters.portable.rebuild import rebuild, unit_of
from sohmm.filters.portable.spread import in_units
from sohmm.filters.tools import kernels, standard
from sohmm.filters.tools.budget import Budget, pass_work
from sohmm.filters.tools.seasons import Effects
from sohmm.filters.tools.series import Series, read_values

_REMEDY = "score fewer values or sequences at a time"


def score(
    model: Any,
    values: Any = None,
    *,
    sequences: Any = None,
    times: Any = None,
    budget: Budget | None = None,
) -> float:
    """Return the log likelihood of `values` or `sequences`: minus infinity if they are impossible.

    `times`, one for each value of all the sequences in turn, serve continuous dynamics, a calendar
    and a rate. A DatetimeIndex gives them too.
    """
    return Scorer(read(model), budget or Budget()).weigh(values, sequences, times).log_likelihood()


class Weighed(NamedTuple):
    """Good for one question, which uses it up."""

    logs: Floats  # (K, T) each row's log likelihood in each state
    constant: float  # what they leave out
    kind: Ints  # (T,) index into matrices
    matrices: Floats  # (G, K, K); the rows of the first are the initial distribution

    def log_likelihood(self) -> float:
        logs, constant, kind, matrices = self
        is_possible = matrices.min() >= kernels.LEAST_MOVE / 2 and (logs > -math.inf).all()
        if is_possible or not len(kind):
            return constant + self._smooth()[0]
        with np.errstate(divide="ignore"):
            kernels.forward_in_logs(logs, kind, np.log(matrices), np.empty(len(logs)))
        return constant + float(np.logaddexp.reduce(logs[:, -1]))

    def likeliest_states(self) -> Ints:
        """In hindsight, with the impossible taken as merely most unlikely."""
        np.maximum(self.matrices, kernels.LEAST_MOVE, out=self.matrices)
        np.maximum(self.logs, -1e200, out=self.logs)
        return np.asarray(self._smooth()[1].argmax(axis=0))

    def _smooth(self) -> tuple[float, Floats]:
        logs, _, kind, matrices = self
        filtered, smoothed = np.empty((2, *logs.shape))
        pairs, work = np.empty(matrices.shape), np.empty((2, len(logs)))
        return kernels.smooth(logs, kind, matrices, filtered, smoothed, pairs, work), smoothed


class Scorer:
    def __init__(self, model: Description, budget: Budget) -> None:
        self._model, self._budget, self._unit = model, budget, unit_of(model)
        self._emissions: Densities | Mixture
        if standard.is_standard(model):
            self._emissions = standard.densities_of(model, self._unit)
        else:
            rebuilt = rebuild(model, model.spans, model.dynamics == "continuous", False)
            self._emissions = rebuilt.model.mixture

    def weigh(self, values: Any, sequences: Any, times: Any) -> Weighed:
        model = self._model
        numbers, position, form = read_values(values, sequences, model.form, model.form.symbols)
        seconds = to_seconds(times_of(values, times), len(numbers))
        transform = Transform.of(
            Settings(transform=model.transform, inputs=model.input_names), form
        )
        transform.check(numbers)
        transformed = transform.apply(numbers, seconds, position == 0)
        numbers, inputs = np.hsplit(transformed, [model.dimension])
        numbers, effects = in_units(numbers, self._unit), np.zeros(numbers.shape)
        if len(numbers) and (model.inputs or model.calendar or model.season):
            known = Effects(model, self._unit, self._budget, self._judge)
            for rows in np.split(np.arange(len(numbers)), np.flatnonzero(position == 0)[1:]):
                effects[rows] = known.on(numbers[rows], inputs[rows], seconds[rows])
        return self._weigh(numbers, effects, position, seconds)

    def _judge(self, numbers: Floats, effects: Floats) -> float:
        steps = np.arange(len(numbers))
        return self._weigh(numbers, effects, steps, steps.astype(float)).log_likelihood()

    def _weigh(self, numbers: Floats, effects: Floats, position: Ints, seconds: Floats) -> Weighed:
        model, emissions, states = self._model, self._emissions, len(self._model.states)
        scale, floor = model.scale_in(self._unit).T, np.ones(model.dimension)
        adjusted, gains = take_out(numbers, effects, scale), gain(effects, scale)
        series = Series.of(adjusted, position, model.form, model.spans, self._unit, floor)
        slots = states if isinstance(emissions, Densities) else len(emissions.weight)
        work = 4 * pass_work(series, slots) + 3.0 * len(series) * states**2
        self._budget.require(work, states * len(series), _REMEDY)
        self._budget.spend(work)
        kind, matrices = self._chain(series, seconds)
        constant = series.log_constant(isinstance(emissions, Densities))
        logs = np.empty((states, len(series)))
        if model.family == "counts":
            series.rows = series.rows._replace(exposure=np.ascontiguousarray(gains.T))
        else:  # Densities are of the values as they were sent.
            logged = numbers * self._unit if model.transform == "log" else 0.0
            constant -= float((np.log(gains) + logged)[~series.rows.missing].sum())
        if isinstance(emissions, Mixture):
            _mix(series, emissions, logs)
        else:
            series.log_densities(emissions, 0, True, logs)
            if model.family == "categorical":
                logs[logs < -700] = -math.inf  # The kernel's logarithm stops there.
        return Weighed(logs, constant, kind, matrices)

    def _chain(self, series: Series, seconds: Floats) -> tuple[Ints, Floats]:
        model = self._model
        first = np.broadcast_to(model.initial, model.transitions.shape)
        if model.dynamics != "continuous":
            return series.kind, np.array([first, model.transitions])
        require_order(seconds, None, series.kind == 0)
        gaps, kind = np.unique(np.diff(seconds, prepend=0.0) * series.kind, return_inverse=True)
        rates = model.generator(True)
        work = len(gaps) * (5e3 + 10.0 * len(rates) ** 3)
        self._budget.require(work, len(gaps) * rates.size, _REMEDY)
        matrices = [first, *(step_matrix(rates, gap, True) for gap in gaps.tolist())]
        return (kind + 1) * series.kind, np.array(matrices)


def _mix(series: Series, mixture: Mixture, logs: Floats) -> None:
    """Sum each state's modes and the outliers, with the densities that a stream would use."""
    owner, line = np.tile(mixture.owner, 2), np.empty((1, len(series)))
    logs[:] = -math.inf
    for slot in np.flatnonzero(mixture.weight).tolist():
        series.log_densities(mixture.densities, slot, False, line)
        sharers = logs[owner[slot], None] if slot < len(owner) else logs
        np.logaddexp(sharers, line + math.log(mixture.weight[slot]), out=sharers)
