"""Reading a model: each field by its annotation, and then the rules between fields."""

import math
from collections.abc import Mapping

import numpy as np

from sohmm.filters import limits
from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics.chain import step_matrix
from sohmm.filters.errors import InputError
from sohmm.filters.forms import checks, schema
from sohmm.filters.portable.description import (
    FORMAT,
    MAX_ALL_MODES,
    Description,
    Emission,
    ModelAutoregression,
    ModelState,
    as_generator,
    pooled,
)
from sohmm.filters.portable.fields import COLUMNS, ROUNDING, Array, normalised


def read(content: object, place: str = "model") -> Description:
    """`place` is what the caller calls the model, and starts the name of a refused field."""
    if isinstance(content, Description):
        return content
    if isinstance(content, Mapping) and content.get("format") is not None:
        # Before the other fields, of which a later format may have more.
        checks.whole_number(f"{place}.format", content["format"], FORMAT, FORMAT)
    model = schema.validate(Description, content, place)
    for index, state in enumerate(model.states):
        state.label = state.label or index + 1
        if state.label in model.labels[:index]:
            raise InputError(f"{place}.states[{index}].label repeats the label {state.label}")
        _complete_state(f"{place}.states[{index}]", state, model)
    if len(model.modes) > MAX_ALL_MODES:
        raise InputError(f"{place}.states have over {MAX_ALL_MODES} modes in all")
    if model.initial is None:
        model.initial = np.full(len(model.states), 1 / len(model.states))
    _complete_dynamics(place, model)
    if model.family != "real":
        only_real = "dof", "resolution", "bounds", "inputs", "transform"
        _forbid(place, model, f"for the {model.family} family", *only_real)
    if model.family == "categorical":
        _forbid(place, model, "for the categorical family", "lags", "season", "calendar", "scale")
    _complete_limits(place, model)
    _complete_effects(place, model)
    if model.family == "categorical" and len(model.columns or []) > 1:
        raise InputError(f"{place}.columns must name one column for the categorical family")
    if len(model.form.symbols) >= limits.MAX_SYMBOLS:
        raise InputError(f"{place}.states have over {limits.MAX_SYMBOLS - 1} symbols in all")
    return model


def _forbid(place: str, fields: object, reason: str, *names: str) -> None:
    for name in names:
        if getattr(fields, name) is not None:
            raise InputError(f"{place}.{name} cannot be given {reason}")


def _require(place: str, fields: object, name: str) -> None:
    if getattr(fields, name) is None:
        raise InputError(f"{place}.{name} is missing")


def _complete_dynamics(place: str, model: Description) -> None:
    if model.dynamics == "continuous":
        _forbid(place, model, "under continuous dynamics", "lags", "season")
    elif model.rates is not None or model.typical_gap != 1:
        name = "typical_gap" if model.rates is None else "rates"
        raise InputError(f"{place}.{name} cannot be given unless dynamics is continuous")
    if model.rates is not None:
        if (model.rates * (1 - np.eye(len(model.rates)))).min() < 0:
            raise InputError(f"{place}.rates must not be negative off its diagonal")
        model.rates = as_generator(model.rates)
        if np.abs(step_matrix(model.rates, 1.0, True) - model.transitions).max() > ROUNDING:
            raise InputError(
                f"{place}.transitions must be what rates give over one second; or omit rates"
            )
    if model.ages is not None and model.ages[0] != 1:
        raise InputError(f"{place}.ages must start at 1")


def _complete_limits(place: str, model: Description) -> None:
    if len(model.spans) > (most := limits.MAX_LAGGED_SIZE // model.dimension):
        raise InputError(f"{place}.lags must be a list of 1 to {most - 1} entries")
    if (bounds := model.bounds) is not None:
        bounds.low, bounds.high = (
            np.full(model.dimension, math.nan) if side is None else side
            for side in (bounds.low, bounds.high)
        )
        if (bounds.low > bounds.high).any():
            raise InputError(f"{place}.bounds.low must not be above high")


def _complete_effects(place: str, model: Description) -> None:
    if (season := model.season) is not None:
        checks.whole_number(f"{place}.season.phase", season.phase, 0, len(season.profile) - 1)
        if (season.origin is None) != (season.interval is None):
            raise InputError(f"{place}.season.origin and interval must be given together")
    if model.family == "counts" and model.scale is not None and model.scale.added.any():
        raise InputError(f"{place}.scale.added must be 0 for the counts family")
    cycles = model.calendar.cycles if model.calendar else []
    if len({cycle.seconds for cycle in cycles}) < len(cycles):
        raise InputError(f"{place}.calendar.cycles must differ in their seconds")
    unused = list(model.columns or ())
    for index, one in enumerate(model.inputs or ()):
        checks.one_of(f"{place}.inputs[{index}].name", one.name, unused)
        unused.remove(one.name)
        if one.effects is not None and (one.low is None or one.high is None or one.low > one.high):
            raise InputError(f"{place}.inputs[{index}].effects need a low, and a high not below it")
    if model.inputs and (columns := model.columns):  # A stream has them in this order.
        model.inputs.sort(key=lambda one: columns.index(one.name))


def _complete_state(place: str, state: ModelState, model: Description) -> None:
    if model.family == "categorical":
        _require(place, state, "probabilities")
        _forbid(place, state, "for the categorical family", *Emission.__dataclass_fields__, "modes")
        return
    _forbid(place, state, "unless the family is categorical", "probabilities")
    if state.modes is not None:
        _forbid(place, state, "beside modes, which have their own", "correlation", "autoregression")
    _complete_emission(place, state, model)
    if state.modes is None:
        return
    if np.bincount([mode.regime for mode in state.modes]).max() > limits.MAX_MODES:
        raise InputError(f"{place}.modes may have {limits.MAX_MODES} at most for each regime")
    weights = np.array([mode.weight for mode in state.modes])
    for index, weight in enumerate(normalised(weights, f"the weights of {place}.modes").tolist()):
        state.modes[index].weight = weight
        _complete_emission(f"{place}.modes[{index}]", state.modes[index], model)
    # An edit to figures that only sum the modes up must not pass unheeded.
    whole = pooled(state.modes)
    slack = 0.01 * whole.sd + 1e-12 * np.abs(whole.mean)
    for name in ("mean", "sd"):
        if (np.abs(getattr(state, name) / 2 - getattr(whole, name) / 2) > slack / 2).any():
            raise InputError(
                f"{place}.{name} disagrees with the state's modes; change them, or omit them"
            )
    state.mean, state.sd, state.correlation = whole.mean, whole.sd, None


def _complete_emission(place: str, mode: Emission, model: Description) -> None:
    _require(place, mode, "mean")
    if model.family == "counts":
        Array((COLUMNS,), 0, 2 * limits.MAX_COUNT).require(f"{place}.mean", mode.mean)
    _complete_spread(place, mode, mode.mean, model)
    if model.family == "counts":
        mode.sd = np.maximum(mode.sd, np.sqrt(mode.mean))
    if (lagged := mode.autoregression) is not None:
        _complete_spread(f"{place}.autoregression", lagged, mode.mean, model)
        each = np.ones(lagged.coefficients.shape)
        if lagged.lag_mean is None:
            lagged.lag_mean = mode.mean[:, None] * each
        if lagged.lag_sd is None:
            lagged.lag_sd = mode.sd[:, None] * each
        if lagged.lag_correlation is None:
            lagged.lag_correlation = each[..., None] * np.eye(each.shape[1])


def _complete_spread(
    place: str, fields: Emission | ModelAutoregression, mean: Floats, model: Description
) -> None:
    if model.family == "counts":
        _forbid(place, fields, "for the counts family", "correlation")
        fields.sd = np.sqrt(mean) if fields.sd is None else fields.sd
        Array((COLUMNS,), 0, 1e30).require(f"{place}.sd", fields.sd)
        return
    _require(place, fields, "sd")
    if model.resolution is None and not fields.sd.all():
        raise InputError(f"{place}.sd must be above 0")
    if fields.correlation is None:
        fields.correlation = np.eye(len(fields.sd))
