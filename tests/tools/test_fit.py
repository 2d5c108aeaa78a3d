import json

import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm as peers
from scipy import optimize

from sohmm import InputError, OnlineHMM, align, fit, from_hmmlearn, score
from sohmm.filters.tools.budget import Budget
from tests.tools.series import emit, path


def overlapping(kind, length=600, seed=0):
    states, random = path(length, 2, seed, stay=0.93), np.random.default_rng(seed)
    if kind == "counts":
        return random.poisson(np.array([[4.0, 9.0], [8.0, 6.0]])[states]).astype(float)
    if kind == "categorical":
        return np.minimum(random.geometric(np.array([0.7, 0.2])[states]), 4)[:, None] - 1
    noise = random.normal(size=(length, 2)) @ np.array([[1.0, 0.6], [0.0, 0.8]])
    return (noise * (1 + 0.5 * states[:, None]) + np.outer(states, [2, -1]))[
        :, : 1 + (kind == "pair")
    ]


def peer_for(kind, seed):
    options = {"n_iter": 200, "tol": 1e-6, "random_state": seed, "implementation": "scaling"}
    if kind in ("counts", "categorical"):
        return (peers.PoissonHMM if kind == "counts" else peers.CategoricalHMM)(2, **options)
    return peers.GaussianHMM(2, "full", covars_prior=0, covars_weight=0, **options)


@pytest.mark.parametrize("kind", ["single", "pair", "counts", "categorical"])
@pytest.mark.parametrize("lengths", [[600], [100, 250, 250]])
def test_the_optimum_is_hmmlearns_best(kind, lengths):
    rows, family = overlapping(kind), kind if kind in ("counts", "categorical") else None
    runs = [
        peer_for(kind, seed).fit(rows.astype(int) if family else rows, lengths) for seed in range(4)
    ]
    peer = max(runs, key=lambda run: run.monitor_.history[-1])
    sequences = np.split(rows[:, 0] if kind == "categorical" else rows, np.cumsum(lengths)[:-1])
    found = fit(sequences=sequences, n_states=2, family=family)

    assert found.log_likelihood == pytest.approx(peer.monitor_.history[-1], abs=1e-3)
    assert align(from_hmmlearn(peer), found.model).equivalent
    for optimum in found.optima:
        rescored = score(json.loads(json.dumps(optimum.model)), sequences=sequences)
        assert rescored == pytest.approx(optimum.log_likelihood, abs=1e-7)
    assert sum(optimum.starts for optimum in found.optima) == 10


@pytest.mark.parametrize(
    ("kind", "order"), [("pair", 0), ("counts", 0), ("single", 2), ("pair", 1)]
)
def test_with_gaps_and_lags_no_parameter_can_be_improved(kind, order):
    rows, family = overlapping(kind), "counts" if kind == "counts" else "real"
    rows[1:] += 0.5 * rows[:-1] * order
    rows[np.random.default_rng(1).random(rows.shape) < (0.15 if order else 0.5)] = np.nan
    found = fit(rows, 2, family=family, ar_order=order, starts=3)
    assert score(found.model, rows) == pytest.approx(found.log_likelihood, abs=1e-7)

    names = (
        ["coefficients", "intercept", "sd"] if order else ["mean", "sd"][: 1 + (kind != "counts")]
    )
    for name in names:

        def loss(step, name=name):
            model = json.loads(json.dumps(found.model))
            state = model["states"][0]
            part = state.get("autoregression", state)
            part[name] = np.array(part[name], ndmin=1)
            part[name].flat[0] += step
            if kind == "counts":
                del part["sd"]
            return -score(model, rows)

        best = optimize.minimize_scalar(loss, bounds=(-0.2, 0.2), options={"xatol": 1e-4})
        assert -best.fun < found.log_likelihood + 1e-3


def test_one_autoregressive_state_is_least_squares():
    values = emit("autoregressive", np.zeros(500), 0) + 10
    lagged = fit(values, 1, ar_order=2).model["states"][0]["autoregression"]
    design = np.column_stack([np.ones(498), values[1:-1], values[:-2]])
    solution, squares, _, _ = np.linalg.lstsq(design, values[2:])
    assert [lagged["intercept"], *lagged["coefficients"]] == pytest.approx(solution)
    assert lagged["sd"] == pytest.approx(np.sqrt(squares[0] / 498))


@pytest.mark.parametrize("kind", ["normal", "vector", "counts", "categorical"])
def test_bic_finds_three_states(kind):
    found = fit(emit(kind, path(800, 3, 0), 0), family=kind if kind == "counts" else None, starts=4)
    assert len(found.model["states"]) == min(found.bic, key=found.bic.get) == 3
    assert not found.cut_short


def test_bic_counts_parameters_as_hmmlearn_does():
    rows = overlapping("pair")
    expected = min(peer_for("pair", seed).fit(rows).bic(rows) for seed in range(3))
    assert fit(rows, 2).bic[2] == pytest.approx(expected, abs=0.01)


def test_a_column_that_is_mostly_missing_is_estimated_through_its_correlation():
    first, noise = np.random.default_rng(0).normal(size=(2, 400))
    second, seen = 2 * first + noise, first < -0.3
    state = fit(np.column_stack([first, np.where(seen, second, np.nan)]), 1).model["states"][0]
    line = np.polynomial.Polynomial.fit(first[seen], second[seen], 1)
    assert state["mean"] == pytest.approx([first.mean(), line(first.mean())], abs=0.01)


def test_a_long_series_keeps_its_rare_state():
    states = path(60_000, 2, 0)
    states[41_003:41_100] = 2
    values = emit("normal", states, 0)
    found = fit(values, 3)
    assert [state["mean"] for state in found.model["states"]] == pytest.approx([0, 8, 16], abs=0.3)
    assert found.optima[0].converged and sum(optimum.starts for optimum in found.optima) == 10
    assert score(found.model, values) == pytest.approx(found.log_likelihood, abs=1e-5)


@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e300, 0), (1, 1e9), (-3, 5)])
def test_units_and_offsets_do_not_matter(unit, offset):
    values = overlapping("single")
    expected = fit(values, 2).log_likelihood - len(values) * np.log(abs(unit))
    found = fit(values * unit + offset, 2)
    assert found.log_likelihood == pytest.approx(expected, abs=1e-3)
    assert score(found.model, values * unit + offset) == pytest.approx(expected, abs=1e-3)


NOISE = np.random.default_rng(0).normal(size=200)
AWKWARD = {
    "one value": [3.0],
    "constant": np.full(50, 7.0),
    "zeros": np.zeros(50),
    "two levels": np.repeat([0.0, 10.0], 30),
    "idle": np.where(path(200, 2, 0), NOISE + 10, 0),
    "spike": np.append(NOISE, 1e30),
    "extremes": np.tile([1.7e308, -1.7e308, 1e308], 10),
    "subnormal": np.tile([5e-324, 0, 1e-323], 10),
    "collinear": np.column_stack([NOISE, 2 * NOISE, np.ones(200)]),
    "one symbol": ["a"] * 20,
    "many symbols": [str(k % 80) for k in range(300)],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_values_give_a_model_that_scores_and_starts_a_stream(name):
    values = AWKWARD[name]
    orders = [0] if "symbol" in name or len(values) == 1 else [0, 1]
    for order, states in [
        (order, size) for order in orders for size in (None, min(len(values), 2))
    ]:
        found = fit(values, states, ar_order=order, starts=2)
        model = json.loads(json.dumps(found.model, allow_nan=False))
        assert np.isfinite(found.log_likelihood) and np.isfinite(score(model, values))
        assert np.isfinite(
            OnlineHMM(initial_model=model).update_many(values[:9]).log_predictive
        ).all()


@pytest.mark.parametrize("seed", range(5))
def test_no_state_is_a_lone_value_or_a_rounded_one(seed):
    noise = np.random.default_rng(seed).normal(size=150)
    assert len(fit(noise, starts=4).model["states"]) == 1
    assert len(fit(np.round(2 * noise), starts=4).model["states"]) == 1


def test_a_fleet_fitted_together_shares_labels():
    paths = [path(400, 3, seed) for seed in range(3)]
    frames = [pd.DataFrame(emit("vector", states, 0), columns=["a", "b"]) for states in paths]
    model = fit(sequences=frames, n_states=3).model
    assert model["columns"] == ["a", "b"]
    for seed, first in enumerate([2, 0, 1]):
        states = (path(300, 3, seed + 10) + first) % 3
        rows = pd.DataFrame(emit("vector", states, seed), columns=["a", "b"])[["b", "a"]]
        assert (OnlineHMM(initial_model=model).update_many(rows).state == states + 1).mean() > 0.98


def test_a_seed_repeats_and_a_budget_holds():
    values = overlapping("single")
    assert fit(values, 4, seed=3, starts=3) == fit(values, 4, seed=3, starts=3)
    for states in (6, None):
        budget = Budget(2e8)
        fit(values, states, budget=budget)
        assert 0 <= budget.work < 1.5e8
    with pytest.raises(InputError, match="times the work allowed"):
        fit(values, 6, budget=Budget(1e7))
    with pytest.raises(InputError, match="cancelled"):
        fit(values, 2, budget=Budget(cancelled=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either values or sequences"),
        ({"values": [1], "sequences": [[1]]}, "either values or sequences"),
        ({"values": []}, "no value is present"),
        ({"values": [[1, None], [2, None]]}, "column 1 has no value"),
        ({"values": [1, 2], "n_states": 3}, "too few values"),
        ({"values": [1, 2], "ar_order": 2}, "too few values"),
        ({"values": [1, 2], "n_states": 0}, "n_states"),
        ({"values": [1, 2], "starts": 1.5}, "starts"),
        ({"values": [1, 2, 3, 1e200]}, "differ in size"),
        ({"values": [1, 2.5], "family": "counts"}, "index 1"),
        ({"values": ["a"], "ar_order": 1}, "ar_order"),
        ({"sequences": [[None], [[1, 2]], [3]]}, r"sequences\[2\]"),
        ({"sequences": [1, 2]}, r"sequences\[0\]"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        fit(**arguments)
