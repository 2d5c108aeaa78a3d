"""The one form of a model outside a stream: its statistics in the user's units, as JSON has them.

These classes read, write and document that JSON. Shapes use K for states and d for columns.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, GetPydanticSchema, Strict

from sohmm.filters import limits
from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.forms import schema
from sohmm.filters.forms.inputs import OTHER, Form, symbol_probabilities
from sohmm.filters.forms.schema import TEXT, Check, Fields, number, whole
from sohmm.filters.forms.settings import NAMES, DynamicsName, FamilyName, TransformName
from sohmm.filters.portable import fields
from sohmm.filters.portable.effects import ModelCalendar, ModelInput, ModelScale, ModelSeason
from sohmm.filters.portable.fields import COLUMNS, Array, Axis, Level, Size, chances, correlations
from sohmm.filters.portable.spread import covariance_of, in_units, spread_of

FORMAT = 1
MAX_REGIMES = limits.MAX_STATES + limits.RETIRED  # under all labels together
MAX_ALL_MODES = limits.MAX_MODES * MAX_REGIMES
MAX_LAG = 32
MAX_COEFFICIENT = 1e15
MAX_LABEL = 1_000_000
# Observations behind a state that does not say: enough to hold its meaning against a few odd
# values, few enough that a rough guess is soon corrected.
DEFAULT_EVIDENCE = 100.0

STATES, MODES = Axis("states", limits.MAX_STATES), Axis("modes", MAX_ALL_MODES)
LAGS, AGES = Axis("lags", limits.MAX_AR_ORDER), Axis("ages", 256)

Bound = Annotated[Floats, Array((COLUMNS,), nullable=True)]
Correlation = Annotated[
    Annotated[Floats, correlations(COLUMNS, COLUMNS)] | None,
    Field(exclude_if=lambda matrix: matrix is None or len(matrix) == 1),
]
# The default of a field that follows from others, and that `read` fills in.
IMPLIED: Any = None


@dataclass(kw_only=True)
class ModelAutoregression(Fields):
    """Each column regresses on its own past. A vector's figures have an entry for each column."""

    coefficients: Annotated[Floats, Array((COLUMNS, LAGS), -MAX_COEFFICIENT, MAX_COEFFICIENT)]
    """One for each of the model's `lags`."""
    intercept: Level
    sd: Size = IMPLIED
    """Of what the past leaves unexplained."""
    correlation: Correlation = None
    share: Annotated[float, number(1e-300, 1)] = 1.0
    """How often a value follows its past rather than returning to the mean."""
    lag_mean: Annotated[Floats, Array((COLUMNS, LAGS))] = IMPLIED
    """With the next two, the lags that were seen: how firmly the coefficients are known."""
    lag_sd: Annotated[Floats, Array((COLUMNS, LAGS), low=0)] = IMPLIED
    lag_correlation: Annotated[Floats, correlations(COLUMNS, LAGS, LAGS)] = IMPLIED


@dataclass(kw_only=True)
class Emission(Fields):
    mean: Level = IMPLIED
    sd: Size = IMPLIED
    """Counts are Poisson unless this is above the root of `mean`."""
    correlation: Correlation = None
    autoregression: Annotated[ModelAutoregression, LAGS.needed()] | None = None

    def emission(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Emission.__dataclass_fields__}


@dataclass(kw_only=True)
class ModelMode(Emission):
    weight: Annotated[float, number(1e-300, 1)]
    regime: Annotated[int, whole(1, MAX_REGIMES), Field(exclude_if=lambda regime: regime == 1)] = 1
    """In a state that covers several regimes, which take turns, the one that has this mode."""


@dataclass(kw_only=True)
class ModelState(Emission):
    label: Annotated[int, whole(1, MAX_LABEL)] = IMPLIED
    """By default its place among the states, from 1."""
    name: Annotated[str, TEXT] | None = None
    probabilities: Annotated[dict[str, float], Check(fields.by_symbol)] | None = None
    """For categories, by symbol, in place of `mean` and `sd`."""
    modes: Annotated[list[ModelMode], MODES.listed()] | None = None
    """The parts of a state that is a mixture."""
    evidence: Annotated[float, number(1e-300, 1e12)] = DEFAULT_EVIDENCE
    """The observations behind the state."""
    hazards: Annotated[Floats, Array((AGES,), 0, 1), AGES.needed()] | None = None
    """The chance of leaving at each of the model's `ages`."""
    local: Annotated[bool, Strict(), Field(exclude_if=lambda local: not local)] = False
    """Found by a stream that started from another model."""

    @classmethod
    def of(cls, modes: list[ModelMode], form: Form, **rest: Any) -> Self:
        """A mode of categories has for its mean the chance of each code."""
        if form.family == "categorical":
            named = symbol_probabilities(modes[0].mean, form)
            return cls(probabilities={s: p for s, p in named.items() if p or s != OTHER}, **rest)
        if len(modes) == 1:
            return cls(**modes[0].emission(), **rest)
        summary = pooled(modes)
        return cls(mean=summary.mean, sd=summary.sd, modes=modes, **rest)

    @property
    def parts(self) -> list[ModelMode]:
        """Its modes, or itself as the only one."""
        return self.modes or [ModelMode(weight=1.0, **self.emission())]


@dataclass(kw_only=True)
class ModelBounds(Fields):
    """What forecasts stay within: null where a column has no bound."""

    low: Bound = IMPLIED
    high: Bound = IMPLIED


@dataclass(kw_only=True)
class Description(Fields):
    """A hidden Markov model, as `fit` and a stream give it and `initial_model` takes it."""

    format: Annotated[int, whole(FORMAT, FORMAT)] = FORMAT
    family: FamilyName = "real"
    columns: Annotated[list[str], COLUMNS.listed(), NAMES] | None = None
    inputs: Annotated[list[ModelInput], Check(fields.set_aside)] | None = None
    """All other figures leave these columns out."""
    transform: TransformName | None = None
    """What the figures describe in place of the values, as the stream setting."""
    dynamics: DynamicsName | None = None
    lags: Annotated[Ints, fields.steps(LAGS, MAX_LAG)] | None = None
    """The ends of the spans of past values that are averaged."""
    ages: Annotated[Ints, fields.steps(AGES, 10**9)] | None = None
    """The first age at which each of a state's `hazards` applies."""
    states: Annotated[list[ModelState], STATES.listed()]
    initial: Annotated[Floats, chances(STATES)] = IMPLIED
    """By default uniform."""
    transitions: Annotated[Floats, chances(STATES, STATES)]
    """Row to column, over one step, or one second under continuous dynamics."""
    rates: Annotated[Floats, Array((STATES, STATES), -1e12, 1e12)] | None = None
    """Under continuous dynamics, jumps a second."""
    typical_gap: Annotated[float, number(1e-9, limits.MAX_SECONDS)] = 1.0
    """Under continuous dynamics, the usual seconds between values."""
    dof: Annotated[float, number(2.01, 1e300)] | None = None
    """Of Student's t. By default tails are normal."""
    outliers: Annotated[float, number(0, 0.5)] | None = None
    """The share of values that belong to no state."""
    resolution: Size | None = None
    """The step of rounded values, or 0."""
    bounds: ModelBounds | None = None
    season: ModelSeason | None = None
    calendar: ModelCalendar | None = None
    scale: ModelScale | None = None
    """How the effects of seasons and inputs act. By default they add, or for counts multiply."""

    @property
    def dimension(self) -> int:
        """Of the states, which is without the inputs."""
        return 1 if self.family == "categorical" else len(self.states[0].mean)

    @property
    def form(self) -> Form:
        """Of the values as they are sent."""
        listed = (symbol for state in self.states for symbol in state.probabilities or ())
        symbols = [symbol for symbol in dict.fromkeys(listed) if symbol != OTHER]
        return Form(self.family, self.dimension + len(self.input_names), self.columns, symbols)

    @property
    def input_names(self) -> list[str]:
        return [one.name for one in self.inputs or ()]

    @property
    def labels(self) -> list[int]:
        return [state.label for state in self.states]

    @property
    def modes(self) -> list[ModelMode]:
        return [mode for state in self.states for mode in state.parts]

    @property
    def spans(self) -> Ints:
        """As the engine has the lags: from 0."""
        return np.zeros(1, np.int64) if self.lags is None else np.append(0, self.lags)

    def chances(self, symbols: list[str]) -> Floats:
        """(K, symbols) for categories."""
        named = [state.probabilities or {} for state in self.states]
        return np.array([[row.get(symbol, 0.0) for symbol in symbols] for row in named])

    def locations(self) -> Floats:
        """Each mode's mean, or its chances by code, where one code stands for all other symbols."""
        if self.family != "categorical":
            return np.array([mode.mean for mode in self.modes])
        known = self.chances([*self.form.symbols, OTHER])
        return np.pad(known, ((0, 0), (0, limits.MAX_SYMBOLS - known.shape[1])))

    def scale_in(self, unit: Floats) -> Floats:
        """(d, 2) as a window has it."""
        if self.scale is None:
            return np.tile([0.0, 1.0] if self.family == "counts" else [1.0, 0.0], (len(unit), 1))
        return np.column_stack([self.scale.added, in_units(self.scale.slope, 1 / unit)])

    def generator(self, continuous: bool) -> Floats:
        """Jumps a step or a second off the diagonal, and minus their sum on it."""
        jumps = self.transitions * (1 - np.eye(len(self.states)))
        if continuous and self.rates is not None:
            return self.rates
        if continuous:
            leaving = np.clip(jumps.sum(axis=1, keepdims=True), 1e-300, 1 - 1e-12)
            jumps *= -np.log1p(-leaving) / leaving
        return as_generator(jumps)

    def to_json(self) -> dict[str, Any]:
        content: dict[str, Any] = schema.adapter(Description).dump_python(self, exclude_none=True)
        if self.dynamics != "continuous":
            del content["typical_gap"]
        every_state_has = {"label": None, "mean": None, "sd": None}
        content["states"] = [every_state_has | state for state in content["states"]]
        return content


ModelJson = Annotated[
    dict[str, Any], GetPydanticSchema(lambda _, handler: handler.generate_schema(Description))
]
"""What `to_json` returns. The OpenAPI page shows it as a `Description`."""


def pooled(modes: list[ModelMode]) -> ModelMode:
    """The moments of a state's modes together."""
    if len(modes) == 1:
        return modes[0]
    mean = np.sum([mode.weight * mode.mean for mode in modes], axis=0)
    unit, covariance = common_unit(modes), np.zeros((len(mean), len(mean)))
    for mode in modes:
        apart = mode.mean / unit - mean / unit
        within = covariance_of(mode.sd, mode.correlation, unit)
        covariance += mode.weight * (within + np.outer(apart, apart))
    sd, correlation = spread_of(covariance, unit)
    return ModelMode(weight=1.0, mean=mean, sd=sd, correlation=correlation)


def common_unit(modes: list[ModelMode]) -> Floats:
    """A size for each column, in which no square of a mean or a spread overflows."""
    sizes = np.max([np.maximum(np.abs(mode.mean), mode.sd) for mode in modes], axis=0)
    return np.where(sizes > 0, sizes, 1.0)


def as_generator(rates: Floats) -> Floats:
    jumps = rates * (1 - np.eye(len(rates)))
    return np.asarray(jumps - np.diag(jumps.sum(axis=1)))
