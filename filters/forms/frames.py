"""Results as pandas frames. Only `to_frame` imports this, so pandas is needed only then."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.forms.results import Batch, Forecast, Hindsight, States, Values
from sohmm.filters.forms.words import FIGURES, value_names

Row = dict[str, Any]


def of_batch(batch: Batch) -> pandas.DataFrame:
    results: Row = {"state": pandas.arrays.IntegerArray(batch.state, batch.state == 0)}
    results |= {name: getattr(batch, name) for name in FIGURES}
    if batch.detail is not None:
        results |= {name: [getattr(one, name) for one in batch.detail] for name in ("mean", "sd")}
        chances = pandas.DataFrame([one.state_probabilities for one in batch.detail])
        results |= _prefixed("probability", {k: chances[k].to_numpy() for k in chances})
    return _by_observation(batch, batch.t, results)


def of_hindsight(hindsight: Hindsight) -> pandas.DataFrame:
    results = {"state": hindsight.state, "probability": hindsight.probability}
    results |= _prefixed("probability", hindsight.state_probabilities)
    return _by_observation(hindsight, hindsight.start + np.arange(len(hindsight.state)), results)


def _by_observation(source: Batch | Hindsight, t: Ints, results: Row) -> pandas.DataFrame:
    given: Row = {}
    if source.time is not None and source.value is not None:
        given = {"time": _times(source.time)}
        given |= _values(source.value, source.columns, {"t", "time", *results})
    frame = pandas.DataFrame(given | results)
    if source.index is None:
        return frame.set_axis(pandas.Index(t, name="t"))
    frame["t"] = t
    # pandas refuses to sort, group or reset by a name that both the index and a column have.
    is_taken = source.index.name in frame.columns
    return frame.set_axis(source.index.rename(None) if is_taken else source.index)


def _values(values: Values, columns: list[str] | None, taken: set[str]) -> Row:
    """A column named like a result, such as `state`, becomes `value_state`."""
    lines = list(values.T) if isinstance(values, np.ndarray) and values.ndim > 1 else [values]
    names = list(value_names(columns, len(lines)))
    for j, name in enumerate(names):
        while name in taken or name in names[:j] + names[j + 1 :]:
            names[j] = name = f"value_{name}"
    return dict(zip(names, lines, strict=True))


def of_forecast(forecast: Forecast) -> pandas.DataFrame:
    rows = [
        _by_column({"mean": step.mean} | _prefixed("quantile", step.quantiles), forecast.columns)
        | _prefixed("symbol", step.probabilities)
        | _prefixed("probability", step.state_probabilities)
        | {name: getattr(step, name) for name in ("new_state_probability", "switch_probability")}
        for step in forecast.steps
    ]
    frame = pandas.DataFrame(rows, pandas.Index([step.h for step in forecast.steps], name="h"))
    frame.insert(0, "time", _times(np.array([step.time for step in forecast.steps], float)))
    return frame


def of_states(states: States) -> pandas.DataFrame:
    rows = []
    for state in states.states:
        row = asdict(state)
        figures = {name: row.pop(name) for name in ("mean", "sd", "drift")}
        symbols = _prefixed("symbol", row.pop("probabilities"))
        first = {name: row.pop(name) for name in ("label", "name", "share")}
        moves = _prefixed("to", states.transitions.get(state.label))
        rows.append(first | _by_column(figures, states.columns) | symbols | row | moves)
    frame = _by_label(rows)
    whole = ["first_seen", "last_seen", "merged_into"]
    return frame.astype({name: "Int64" for name in whole if name in frame})


def of_model(model: Mapping[str, Any]) -> pandas.DataFrame:
    labels, rows = [state["label"] for state in model["states"]], []
    for k, (state, moves) in enumerate(zip(model["states"], model["transitions"], strict=True)):
        rows.append(
            {"label": state["label"]}
            | _by_column({name: state[name] for name in ("mean", "sd")}, model.get("columns"))
            | _prefixed("symbol", state.get("probabilities"))
            | {"expected_duration": 1 / (1 - moves[k]) if moves[k] < 1 else None}
            | _prefixed("to", dict(zip(labels, moves, strict=True)))
        )
    return _by_label(rows)


def _by_label(rows: list[Row]) -> pandas.DataFrame:
    return pandas.DataFrame(rows, columns=None if rows else ["label"]).set_index("label")


def _by_column(figures: Row, columns: list[str] | None) -> Row:
    """A vector's figure becomes one for each column, and one that is None is left out."""
    row: Row = {}
    for name, figure in figures.items():
        if isinstance(figure, list):
            row |= _prefixed(
                name, dict(zip(value_names(columns, len(figure)), figure, strict=True))
            )
        elif figure is not None:
            row[name] = figure
    return row


def _prefixed(prefix: str, figures: Mapping[Any, Any] | None) -> Row:
    return {f"{prefix}_{key}": figure for key, figure in (figures or {}).items()}


def _times(seconds: Floats) -> pandas.DatetimeIndex:
    return pandas.to_datetime(np.round(seconds * 1e6), unit="us", utc=True)
