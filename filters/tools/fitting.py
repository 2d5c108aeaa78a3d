"""Maximum likelihood for the standard HMM, and the choice of its size by BIC."""

import math
from dataclasses import dataclass
from typing import Any

from sohmm.filters import limits
from sohmm.filters.errors import InputError
from sohmm.filters.forms import checks
from sohmm.filters.forms.schema import Fields
from sohmm.filters.forms.settings import FamilyName, Settings
from sohmm.filters.portable.description import ModelJson
from sohmm.filters.tools.budget import Budget
from sohmm.filters.tools.optima import Search, has_collapsed
from sohmm.filters.tools.ordering import by_mean, renumbered
from sohmm.filters.tools.problem import Problem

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
    settings = Settings(family=family, columns=columns, ar_order=ar_order, seed=seed)
    starts, budget = checks.whole_number("starts", starts, 1, MAX_STARTS), budget or Budget()
    if n_states is not None:
        n_states = checks.whole_number("n_states", n_states, 1, limits.MAX_STATES)
    problem = Problem.pose(values, sequences, settings)
    if problem.observations < (n_states or 1):
        raise InputError(
            f"too few values: {problem.observations} can be used, for {n_states or 1} states"
        )
    if n_states is None:
        return _choose(problem, starts, seed, budget)
    search = Search(problem, n_states, starts)
    budget.require(search.least_work, search.cells, _REMEDY)
    return _fit(problem, search, seed, budget, budget.work, math.inf)[0]


def _choose(problem: Problem, starts: int, seed: int, budget: Budget) -> Fit:
    small = Search(problem, 3, starts)
    budget.require(2 * small.least_work, small.cells, f"give n_states, or {_REMEDY}")
    best, _ = _fit(problem, Search(problem, 1, starts), seed, budget, small.least_work, math.inf)
    bic, chosen = dict(best.bic), 1
    for states in range(2, problem.observations + 1):
        search = Search(problem, states, starts)
        if states > MOST_TRIED or not budget.allows(search.least_work, search.cells):
            best.cut_short = states == chosen + 1
            break
        work = max(search.least_work, budget.work / 8)
        found, is_sound = _fit(problem, search, seed, budget, work, bic[chosen])
        if is_sound:
            bic |= found.bic
            if bic[states] < bic[chosen]:
                best, chosen = found, states
        if states == chosen + 2:
            break
    best.bic = bic
    return best


def _fit(
    problem: Problem, search: Search, seed: int, budget: Budget, work: float, bic_to_beat: float
) -> tuple[Fit, bool]:
    """Return the fit, and whether each of its states rests on enough values."""
    price = problem.parameters(search.states) * math.log(problem.observations)
    constant = problem.series.log_constant(problem.unit, True)
    climber, summits = search.run(seed, budget, work, (price - bic_to_beat) / 2 - constant)
    optima = []
    for summit in summits:
        described = problem.describe(climber, summit.point)
        model = renumbered(described, by_mean(described)).to_json()
        optima.append(
            Optimum(summit.log_likelihood + constant, summit.starts, summit.converged, model)
        )
    best = optima[0]
    bic = {search.states: price - 2 * best.log_likelihood}
    return Fit(best.log_likelihood, best.model, optima, bic), not has_collapsed(climber, summits[0])
