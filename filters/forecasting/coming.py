"""What is known of the steps ahead: their inputs, and the effects of those and of seasons."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.engine.engine import Engine
from sohmm.filters.errors import InputError
from sohmm.filters.forms import checks
from sohmm.filters.inference.effects import combined


class Coming(NamedTuple):
    effects: Floats  # (H, d)
    inputs: Floats  # (H, q)


def what_is_coming(engine: Engine, times: Floats, inputs: Mapping[str, Any] | None) -> Coming:
    baseline, window = engine.learner.baseline, engine.live.window
    future = _future(engine, len(times), inputs)
    effects = window.season[(engine.clock.slot + 1 + np.arange(len(times))) % len(window.season)]
    if not window.known.shape[1]:
        return Coming(effects, future)
    # The clock stands still while values come without times, and the baseline does not.
    given = baseline.completed(times + (baseline.latest[0] - engine.clock.time), future)
    known = baseline.effects(given[:, 0], given[:, 1:], window.scale)
    held = np.where(np.isnan(given[:, 1:]), baseline.response.reference, given[:, 1:])
    return Coming(combined(known, effects, window.scale.T), held)


def _future(engine: Engine, horizon: int, inputs: Mapping[str, Any] | None) -> Floats:
    """(H, q), with NaN for what was not given."""
    names = [(engine.form.columns or [])[j] for j in engine.transform.inputs]
    future = np.full((horizon, len(names)), np.nan)
    if inputs is not None and not names:
        raise InputError("inputs applies only to a stream that has inputs")
    table = dict(inputs) if hasattr(inputs, "keys") and inputs is not None else inputs
    for name, given in checks.known_fields("inputs", {} if table is None else table, names).items():
        steps = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        if len(steps) not in (1, horizon):
            raise InputError(f"inputs.{name} has {len(steps)} values, but the horizon is {horizon}")
        future[:, names.index(name)] = [checks.number(f"inputs.{name}", step) for step in steps]
    return future
