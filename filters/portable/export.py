"""Describing a stream's model as it is now."""

import math
import sys
from dataclasses import replace
from typing import cast

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics.chain import step_matrix
from sohmm.filters.dynamics.semi_markov import BIN_STARTS
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS, REAL, Moments
from sohmm.filters.engine.engine import Engine
from sohmm.filters.errors import NotEnoughDataError
from sohmm.filters.forms.settings import FamilyName
from sohmm.filters.labels.covering import Covering
from sohmm.filters.learning.model import Model
from sohmm.filters.portable.description import (
    Description,
    ModelBounds,
    ModelMode,
    ModelState,
    as_generator,
)
from sohmm.filters.portable.effects import ModelCalendar, ModelScale, ModelSeason, inputs_of
from sohmm.filters.portable.moments import to_autoregression
from sohmm.filters.portable.spread import spread_of


@np.errstate(over="ignore")
def describe(engine: Engine) -> Description:
    """The active states, in order of label."""
    if engine.live.plan.warming or not engine.registry.labels:
        raise NotEnoughDataError("not enough data: the stream has no model until it has warmed up")
    model, live = engine.model(), engine.live
    covering = Covering(model, engine.registry.published())
    labels = covering.labels
    continuous = engine.settings.dynamics == "continuous"
    rates = as_generator(covering.moves(model.rates))
    transitions = np.clip(step_matrix(rates, 1.0, continuous), 0, 1)
    described = Description(
        family=cast(FamilyName, engine.form.family),
        columns=engine.form.columns,
        transform=engine.settings.transform,
        states=[_state(engine, model, *one) for one in zip(labels, covering.weights, strict=True)],
        initial=np.full(len(labels), 1 / len(labels)),
        transitions=transitions / transitions.sum(axis=1, keepdims=True),
        dynamics=engine.settings.dynamics,
        rates=rates if continuous else None,
        typical_gap=engine.live.plan.tick,
        ages=BIN_STARTS if live.hazards.shape[1] else None,
        lags=live.window.spans[1 : features + 1] if (features := model.lag_features()) else None,
        outliers=float(model.mixture.weight[-1]) or None,
    )
    if live.space.family == REAL and not engine.settings.textbook:
        described.dof = 1 / float(model.mixture.tail[0])
        resolution = np.sqrt(2 * math.pi * live.space.floor) * live.window.unit
        described.resolution = np.where(live.constant, 0.0, resolution)
        described.bounds = _bounds(engine)
    _add_effects(engine, described)
    return described


def _state(engine: Engine, model: Model, label: int, shares: Floats) -> ModelState:
    """`shares` are those of the model's states in this label."""
    entry, own = engine.registry.entries[label], engine.registry.states_of(label)
    owner, hazards = model.mixture.owner, engine.live.hazards
    index, weights = np.flatnonzero(np.isin(owner, own)), model.mode_weights() * shares[owner]
    modes = [_mode(engine, model, mode, float(weights[mode])) for mode in index.tolist()]
    for mode, state in zip(modes, owner[index], strict=True):
        mode.regime = own.index(state) + 1
    if engine.live.space.family == CATEGORICAL:  # A mixture of laws of symbols is another such law.
        modes = [ModelMode(weight=1.0, mean=shares @ model.figures.means)]
    return ModelState.of(
        modes,
        replace(engine.form, symbols=engine.form.symbols[: engine.live.space.symbols]),
        label=label,
        evidence=max(float(model.total.level.count[index].sum()), 1.0),
        name=entry.name,
        local=engine.settings.initial_model is not None and not entry.inherited,
        hazards=hazards[own[0]] if hazards.shape[1] and len(own) == 1 else None,
    )


def _mode(engine: Engine, model: Model, mode: int, weight: float) -> ModelMode:
    mixture, family, unit = model.mixture, engine.live.space.family, engine.live.window.unit
    location = mixture.densities.location[mode]
    if family == CATEGORICAL:
        return ModelMode(weight=weight, mean=location)

    def covariance(moments: Moments) -> Floats:
        scale = moments.scatter[mode] / max(moments.weight[mode], 1e-9)
        return np.asarray(scale / (1 - 2 * mixture.tail[0]) if family == REAL else scale)

    described = ModelMode(weight=weight, mean=location * unit)
    if family == COUNTS:
        described.sd = np.sqrt(location + mixture.densities.scale[mode] * location**2)
    else:
        described.sd, described.correlation = spread_of(covariance(model.total.level), unit)
    follower, lagged, features = len(mixture.owner) + mode, model.total.lagged, model.lag_features()
    if mixture.weight[follower] > 0 and features:
        share = mixture.weight[follower] / (mixture.weight[follower] + mixture.weight[mode])
        coefficients = mixture.densities.coefficients[follower, :, :features]
        described.autoregression = to_autoregression(
            share, coefficients, lagged.mean[mode], covariance(lagged), unit
        )
        if family == COUNTS:
            described.autoregression.correlation = None
    return described


def _bounds(engine: Engine) -> ModelBounds | None:
    bounds = np.array(engine.learner.gauge.bounds(engine.settings))
    is_bound = np.abs(bounds) < sys.float_info.max
    low, high = np.where(is_bound, bounds, math.nan)
    return ModelBounds(low=low, high=high) if is_bound.any() else None


def _add_effects(engine: Engine, described: Description) -> None:
    baseline, window = engine.learner.baseline, engine.live.window
    names = [(engine.form.columns or [])[j] for j in engine.transform.inputs]
    described.inputs = inputs_of(baseline.response, names, window.unit) or None
    described.season, described.calendar = _season(engine), ModelCalendar.of(baseline, window.unit)
    if (described.inputs or described.season or described.calendar) and window.scale[:, 1].any():
        described.scale = ModelScale(
            added=window.scale[:, 0], slope=window.scale[:, 1] / window.unit
        )


def _season(engine: Engine) -> ModelSeason | None:
    window, clock = engine.live.window, engine.clock
    if len(window.season) == 1:
        return None
    phase = int(clock.slot + 1) % len(window.season)
    season = ModelSeason(profile=window.season * window.unit, phase=phase)
    if not math.isnan(clock.origin):
        season.origin, season.interval = clock.origin, engine.settings.interval
    return season
