"""Maximum likelihood for the standard HMM, and the choice of its size by BIC."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sohmm.filters import limits
from sohmm.filters.arrays import Floats
from sohmm.filters.errors import InputError
from sohmm.filters.forms import checks
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.schema import Fields
from sohmm.filters.forms.settings import FamilyName, Settings
from sohmm.filters.inference.window import LARGEST
from sohmm.filters.learning.gauge import choose_unit, empty_gauge
from sohmm.filters.portable.description import ModelJson
from sohmm.filters.portable.spread import in_units
from sohmm.filters.tools.budget import Budget
from sohmm.filters.tools.ordering import by_mean, renumbered
from sohmm.filters.tools.search import Search
from sohmm.filters.tools.series import Series, read_values
from sohmm.filters.tools.standard import free_parameters

if TYPE_CHECKING:
    import pandas

MAX_STARTS = 200
# BIC tries sizes up to this, and stops at the second in a row that does not improve on the best.
MOST_TRIED = 12
_REMEDY = "use fewer values, states or starts"


@dataclass
class Optimum(Fields):
    log_likelihood: float
    starts: int
    """How many ended here, under any labels."""
    converged: bool
    """False if EM was stopped early: far behind the best, or out of passes."""
    model: ModelJson


@dataclass
class Fit(Fields):
    log_likelihood: float
    model: ModelJson
    """The best optimum's, with states in order of mean."""
    optima: list[Optimum]
    """Best first."""
    bic: dict[int, float]
    """For each number of states tried; the lowest wins."""
    cut_short: bool = False
    """Whether BIC chose the most states that it was allowed to try."""

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each state of the best model."""
        from sohmm.filters.forms.frames import of_model

        return of_model(self.model)


def fit(
    values: Any = None,
    n_states: int | None = None,
    *,
    sequences: Any = None,
    family: FamilyName | None = None,
    columns: list[str] | None = None,
    ar_order: int = 0,
    starts: int = 10,
    seed: int = 0,
    budget: Budget | None = None,
) -> Fit:
    """Fit the standard Gaussian, Poisson or categorical HMM, with a free initial distribution.

    Give `values`, or `sequences` that share one model. Without `n_states`, BIC chooses.
    """
    settings = Settings.from_dict(
        {"family": family, "columns": columns, "ar_order": ar_order, "seed": seed}
    )
    starts, budget = checks.whole_number("starts", starts, 1, MAX_STARTS), budget or Budget()
    if n_states is not None:
        n_states = checks.whole_number("n_states", n_states, 1, limits.MAX_STATES)
    series = _series(values, sequences, settings)
    if series.observations < (n_states or 1):
        raise InputError(
            f"too few values: {series.observations} can be used, for {n_states or 1} states"
        )
    if n_states is None:
        return _choose(series, starts, seed, budget)
    search = Search(series, n_states, starts)
    budget.require(search.least_work, search.cells, _REMEDY)
    return _fit(series, search, seed, budget, budget.work, math.inf)[0]


def _series(values: Any, sequences: Any, settings: Settings) -> Series:
    names = settings.columns
    declared = Form(settings.family, len(names) if names else None, names)
    numbers, position, form = read_values(values, sequences, declared)
    if np.isnan(numbers).all():
        raise InputError("there is nothing to fit: no value is present")
    settings.check_form(form.family, numbers.shape[1])
    for column in np.flatnonzero(np.isnan(numbers).all(axis=0)).tolist():
        name = repr(form.columns[column]) if form.columns else column
        raise InputError(f"column {name} has no value that is present")
    unit, floor = np.ones((2, numbers.shape[1]))
    if form.family == "real":
        unit[:], floor[:] = np.transpose([_unit_and_floor(column) for column in numbers.T])
    spans = np.arange((settings.ar_order or 0) + 1)
    return Series.of(numbers / unit, position, form, spans, unit, floor)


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


def _choose(series: Series, starts: int, seed: int, budget: Budget) -> Fit:
    small = Search(series, 3, starts)
    budget.require(2 * small.least_work, small.cells, f"give n_states, or {_REMEDY}")
    best, _ = _fit(series, Search(series, 1, starts), seed, budget, small.least_work, math.inf)
    bic, chosen = dict(best.bic), 1
    for states in range(2, series.observations + 1):
        search = Search(series, states, starts)
        if states > MOST_TRIED or not budget.allows(search.least_work, search.cells):
            best.cut_short = states == chosen + 1
            break
        work = max(search.least_work, budget.work / 8)
        found, is_sound = _fit(series, search, seed, budget, work, bic[chosen])
        if is_sound:
            bic |= found.bic
            if bic[states] < bic[chosen]:
                best, chosen = found, states
        if states == chosen + 2:
            break
    best.bic = bic
    return best


def _fit(
    series: Series, search: Search, seed: int, budget: Budget, work: float, bic_to_beat: float
) -> tuple[Fit, bool]:
    """Return the fit, and whether each of its states rests on enough values."""
    price = free_parameters(series, search.states) * math.log(series.observations)
    constant = series.log_constant(True)
    em, runs = search.run(seed, budget, work, (price - bic_to_beat) / 2 - constant)
    optima = []
    for run in runs:
        described = em.describe(run)
        model = renumbered(described, by_mean(described)).to_json()
        optima.append(Optimum(run.log_likelihood + constant, run.starts, run.converged, model))
    best = optima[0]
    bic = {search.states: price - 2 * best.log_likelihood}
    return Fit(best.log_likelihood, best.model, optima, bic), not em.has_collapsed(runs[0])
