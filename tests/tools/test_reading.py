import copy
import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sohmm import InputError, OnlineHMM, score
from sohmm.filters.portable.reading import read
from tests.tools.series import typed

SPREAD = {"sd": [1.0, 2.0], "correlation": [[1.0, 0.5], [0.5, 1.0]]}
LAGGED = {"coefficients": [[0.5, 0.1], [0.3, 0.0]], "intercept": [0.0, 1.0], "share": 0.9, **SPREAD}
# Format 1 with every field that real values can have. It must stay readable.
FULL = {
    "format": 1,
    "family": "real",
    "columns": ["a", "b"],
    "dynamics": "semi_markov",
    "initial": [0.5, 0.5],
    "transitions": [[0.9, 0.1], [0.2, 0.8]],
    "states": [
        {"label": 3, "name": "idle", "mean": [0.0, 2.0], **SPREAD, "autoregression": LAGGED},
        {
            "label": 1,
            "mean": [9.0, 9.0],
            "sd": [2**0.5, 2.0],
            "modes": [{"weight": 0.5, "mean": [x, 9.0], **SPREAD} for x in (8.0, 10.0)],
            "evidence": 40.0,
            "hazards": [0.0, 0.5],
            "local": True,
        },
    ],
    "ages": [1, 4],
    "lags": [1, 2],
    "dof": 8.0,
    "outliers": 0.001,
    "resolution": [0.01, 0.0],
    "bounds": {"low": [-50.0, None], "high": [None, None]},
    "season": {"profile": [[1.0, 0.0], [-1.0, 0.0]], "phase": 1},
}
CYCLE = {"seconds": 3600.0, "origin": 30.0, "profile": [[1.0, 0.0], [-1.0, 0.5], [0.0, -0.5]]}
CLOCK = {"timezone": "Europe/Berlin", "shift": 60.0, "latest": 1.8e9, "spacing": 60.0}
RESPONSE = {"low": -2.0, "high": 2.0, "reference": 0.0, "effects": [[-1.0, 0.0], [1.0, 0.0]]}
EXPLAINED = typed([[1.0, 2.0], [9.0, 9.0]], [[1.0, 1.0]] * 2) | {
    "columns": ["a", "speed", "b"],
    "inputs": [{"name": "speed", **RESPONSE}],
    "calendar": {"cycles": [CYCLE], **CLOCK},
    "scale": {"added": [0.5, 1.0], "slope": [0.1, 0.0]},
}


def edited(model, place, value):
    model = node = json.loads(json.dumps(model))
    for step in place[:-1]:
        node = node[step]
    node[place[-1]] = value
    return model


def places(node, place=()):
    steps = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [p for step in steps for p in [(*place, step), *places(node[step], (*place, step))]]


@pytest.mark.parametrize(
    ("model", "place", "value", "message"),
    [
        (typed(), ["format"], 2, "format must be a whole number from 1 to 1"),
        (typed(), ["family"], "gaussian", "family must be one of"),
        (typed(), ["states"], [], "states must be a list of 1 to 64"),
        (typed(), ["transitions"], None, "transitions is missing"),
        (typed(), ["transitions", 1], [0.5, 0.5], "transitions must be a list of 3 lists of 3"),
        (typed(), ["transitions", 1, 1], 0.5, "transitions[1] must sum to 1, not 0.55"),
        (typed(), ["transitions", 1, 2], -0.1, "transitions[1][2] must be a finite number from 0"),
        (typed(), ["initial"], [1, 1, 1], "initial must sum to 1"),
        (typed(), ["states", 1, "sd"], 0, "states[1].sd must be above 0"),
        (typed(), ["states", 1, "sd"], -1, "states[1].sd must be a finite number from 0 up"),
        (typed(), ["states", 2, "mean"], float("nan"), "states[2].mean must be a finite number"),
        (typed(), ["states", 2, "mean"], "1", "states[2].mean must be a finite number"),
        (typed(), ["states", 2, "mean"], True, "states[2].mean must be a finite number"),
        (typed(), ["states", 2, "mean"], [10**5000], "states[2].mean[0] must be a finite number"),
        (typed(), ["states", 2, "mean"], [1, 2], "states[2].mean must be a number"),
        (typed(), ["states", 2, "label"], 1, "states[2].label repeats the label 1"),
        (typed(), ["states", 2, "label"], 0, "states[2].label must be a whole number"),
        (typed(), ["states", 0, "variance"], 1, "states[0] has an unknown field 'variance'"),
        (typed(family="counts"), ["states", 0, "mean"], -1, "states[0].mean must be a finite"),
        (typed(), ["family"], "categorical", "states[0].probabilities is missing"),
        (FULL, ["states", 1, "mean", 0], 20, "states[1].mean disagrees with the state's modes"),
        (FULL, ["states", 0, "correlation", 0, 1], 0.1, "states[0].correlation must be symmetric"),
        (FULL, ["lags"], None, "states[0].autoregression needs the model's lags"),
        (FULL, ["lags"], [2, 1], "lags must be whole numbers in rising order"),
        (FULL, ["season", "phase"], 2, "season.phase must be a whole number from 0 to 1"),
        (EXPLAINED, ["columns"], None, "inputs must list some of the model's columns"),
        (EXPLAINED, ["inputs", 0, "name"], "c", "inputs[0].name must be one of a, speed, b"),
        (EXPLAINED, ["inputs", 0, "low"], 3, "inputs[0].effects need a low, and a high"),
        (EXPLAINED, ["calendar", "timezone"], "Mars", "calendar.timezone must be an IANA name"),
        (EXPLAINED, ["calendar", "cycles"], [CYCLE] * 2, "calendar.cycles must differ"),
        (EXPLAINED, ["scale", "slope"], 1, "scale.slope must be a list of 2 numbers"),
    ],
)
def test_a_malformed_model_is_refused_by_field(model, place, value, message):
    with pytest.raises(InputError, match=re.escape(f"initial_model.{message}")):
        OnlineHMM(initial_model=edited(model, place, value))


@pytest.mark.parametrize("model", [FULL, EXPLAINED])
def test_writing_keeps_every_field_that_was_read(model):
    written = read(model).to_json()
    assert read(written).to_json() == written
    for place in places(model):
        given_value, kept = model, written
        for step in place:
            given_value, kept = given_value[step], kept[step]
        if not isinstance(given_value, dict | list):
            assert kept == given_value or kept == pytest.approx(given_value), place


ODD = [None, True, "x", [], {}, [[1], 2], 0, -1, 1, 0.5, 1e-300, 1e15, 1e300, -1e308, 10**400]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from(places(FULL)), st.sampled_from(ODD))
def test_any_edit_is_refused_or_gives_a_working_stream(place, value):
    model = edited(FULL, place, copy.deepcopy(value))
    try:
        hmm = OnlineHMM(initial_model=model, dynamics="semi_markov")
    except InputError as error:
        assert "initial_model" in str(error)
        return
    batch = hmm.update_many(np.random.default_rng(0).normal(size=(40, 2)))
    assert np.isfinite(batch.log_predictive).all()
    assert read(OnlineHMM.from_bytes(hmm.to_bytes()).model()).labels


@pytest.mark.parametrize("field", ["inputs", "calendar", "scale"])
def test_any_edit_to_the_effects_is_refused_or_gives_a_working_stream(field):
    values, times = np.random.default_rng(0).normal(size=(12, 3)), 1.8e9 + 600 * np.arange(12.0)
    for place in places(EXPLAINED[field], (field,)):
        for value in ODD:
            model = edited(EXPLAINED, place, value)
            try:
                hmm = OnlineHMM(initial_model=model)
            except InputError as error:
                assert "initial_model" in str(error)
                continue
            assert np.isfinite(hmm.update_many(values, times).log_predictive).all(), (place, value)
            assert read(OnlineHMM.from_bytes(hmm.to_bytes()).model()).labels, (place, value)
            assert not np.isnan(score(model, values, times=times)), (place, value)
