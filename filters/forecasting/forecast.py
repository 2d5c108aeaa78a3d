"""A forecast: the time and the state of each step ahead, and then its values."""

import math
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np

from sohmm.filters import limits
from sohmm.filters.baseline.cycle import usual_spacing
from sohmm.filters.engine.engine import Engine
from sohmm.filters.errors import InputError, NotEnoughDataError
from sohmm.filters.forecasting import textbook
from sohmm.filters.forecasting.coming import what_is_coming
from sohmm.filters.forecasting.outlook import outlook, staying
from sohmm.filters.forecasting.values import add_values
from sohmm.filters.forms import checks
from sohmm.filters.forms.results import Forecast, ForecastStep
from sohmm.filters.labels.covering import by_label, moving_within
from sohmm.filters.learning.stream import WARM_UP
from sohmm.filters.textbook.engine import TextbookEngine


def forecast(
    engine: Engine,
    horizon: int,
    quantiles: Sequence[float],
    step: object,
    inputs: Mapping[str, Any] | None,
) -> Forecast:
    horizon = checks.whole_number("horizon", horizon, 1, limits.MAX_HORIZON)
    if not isinstance(quantiles, Sized) or len(quantiles) > limits.MAX_QUANTILES:
        raise InputError(f"quantiles must be a list of at most {limits.MAX_QUANTILES} levels")
    levels = [checks.number("each quantile", level, 1e-6, 1 - 1e-6) for level in quantiles]
    live, clock = engine.live, engine.clock
    if step is not None and not clock.continuous:
        raise InputError("step applies only to continuous dynamics")
    if engine.live.plan.warming or not engine.registry.labels:
        needed = "a value" if engine.settings.textbook else f"{WARM_UP} values that are not missing"
        raise NotEnoughDataError(f"not enough data: a forecast needs {needed}")
    gap = 1.0
    if clock.continuous:
        gap = checks.number(
            "step", engine.live.plan.tick if step is None else step, 1e-9, limits.MAX_SECONDS
        )
    spacing = gap if clock.continuous else engine.settings.interval
    spacing = spacing or usual_spacing(live.window.marks["time"][: clock.size])
    times = clock.time + spacing * np.arange(1, horizon + 1)
    coming = what_is_coming(engine, times, inputs)

    if isinstance(engine, TextbookEngine):
        chances, mixes = textbook.outlook(engine.conjugate, horizon, len(levels))
        stays = textbook.staying(engine.conjugate, horizon)
    else:
        (chances, mixes), stays = outlook(live, times, gap), staying(live, horizon, gap)
    labels, named = by_label(live.labels, chances.T)
    named, within = named.T, moving_within(live, horizon, gap)
    new = np.clip(1 - named.sum(axis=1), 0, 1)
    switched = np.clip(1 - stays - within, 0, 1)
    steps = [
        ForecastStep(h + 1, None, None, dict(zip(labels, row, strict=True)), unseen, switch)
        for h, (row, unseen, switch) in enumerate(
            zip(named.tolist(), new.tolist(), switched.tolist(), strict=True)
        )
    ]
    add_values(engine, steps, mixes, levels, coming)
    for ahead, time in zip(steps, times.tolist(), strict=True):
        ahead.time = None if math.isnan(time) else time
    return Forecast(engine.t, steps)
