"""The likelihood of values under a given model, and the states that it puts them in."""

import math
from typing import Any, NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.dynamics.chain import step_matrix
from sohmm.filters.emissions.layout import Densities, Mixture
from sohmm.filters.errors import InputError
from sohmm.filters.forms.times import require_order, to_seconds
from sohmm.filters.portable.description import Description
from sohmm.filters.portable.reading import read
from sohmm.filters.portable.rebuild import rebuild, unit_of
from sohmm.filters.portable.spread import in_units
from sohmm.filters.tools import kernels, standard
from sohmm.filters.tools.budget import Budget, pass_work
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

    Continuous dynamics need `times`, one for each value of all the sequences in turn.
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
        numbers, position, _ = read_values(values, sequences, model.form, model.form.symbols)
        numbers = in_units(numbers, self._unit)
        if model.season is not None:
            profile = in_units(model.season.profile, self._unit)
            for part in np.split(numbers, np.flatnonzero(position == 0)[1:]):
                part -= self._in_phase(profile, model.season.phase, part)
        return self._weigh(numbers, position, times)

    def _in_phase(self, profile: Floats, onward: int, values: Floats) -> Floats:
        """The season under a sequence, which may be the stream's own, its sequel, or neither."""
        steps = np.arange(len(values))
        self._budget.spend(200.0 * profile.size)
        guess = _estimate_phase(profile, values)
        phases = {phase % len(profile) for phase in (0, onward, guess - 1, guess, guess + 1)}
        return max(
            (profile[(phase + steps) % len(profile)] for phase in phases),
            key=lambda season: self._weigh(values - season, steps, None).log_likelihood(),
        )

    def _weigh(self, numbers: Floats, position: Ints, times: Any) -> Weighed:
        model, emissions, states = self._model, self._emissions, len(self._model.states)
        floor = np.ones(model.dimension)
        series = Series.of(numbers, position, model.form, model.spans, self._unit, floor)
        slots = states if isinstance(emissions, Densities) else len(emissions.weight)
        work = 4 * pass_work(series, slots) + 3.0 * len(series) * states**2
        self._budget.require(work, states * len(series), _REMEDY)
        self._budget.spend(work)
        kind, matrices = self._chain(series, times)
        logs = np.empty((states, len(series)))
        if isinstance(emissions, Mixture):
            _mix(series, emissions, logs)
            return Weighed(logs, series.log_constant(False), kind, matrices)
        series.log_densities(emissions, 0, True, logs)
        if model.family == "categorical":
            logs[logs < -700] = -math.inf  # The kernel's logarithm stops there.
        return Weighed(logs, series.log_constant(True), kind, matrices)

    def _chain(self, series: Series, times: Any) -> tuple[Ints, Floats]:
        model = self._model
        first = np.broadcast_to(model.initial, model.transitions.shape)
        if model.dynamics != "continuous":
            if times is not None:
                raise InputError("times apply only to a model whose dynamics is continuous")
            return series.kind, np.array([first, model.transitions])
        seconds = to_seconds(times, len(series))
        for part in np.split(seconds, np.flatnonzero(series.kind == 0)[1:]):
            require_order(part, None)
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


def _estimate_phase(profile: Floats, values: Floats) -> int:
    """By least squares on clipped changes, in which a switch of state counts for little."""
    period, lag = len(profile), math.ceil(len(profile) / 8)
    size = np.maximum(profile.std(axis=0), 1e-30)
    shape, changes = np.roll(profile, -lag, axis=0) - profile, values[lag:] - values[:-lag]
    reach, phases = np.abs(shape).max(axis=0), np.arange(len(changes)) % period
    folded, counts = np.zeros((2, *profile.shape))
    np.add.at(folded, phases, np.nan_to_num(np.clip(changes, -2 * reach, 2 * reach)) / size)
    np.add.at(counts, phases, ~np.isnan(changes))

    def at_each_shift(weights: Floats, figures: Floats) -> Floats:
        product = np.fft.rfft(weights, axis=0).conj() * np.fft.rfft(figures, axis=0)
        return np.fft.irfft(product, period, axis=0)

    gain = 2 * at_each_shift(folded, shape / size) - at_each_shift(counts, (shape / size) ** 2)
    return int(gain.sum(axis=1).argmax())
