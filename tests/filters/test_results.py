import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from pytest import approx

from sohmm import InputError, OnlineHMM, fit
from sohmm.filters.forms.results import Hindsight, Segment
from tests.filters import streams
from tests.filters.streams import FIGURES

pytestmark = pytest.mark.filterwarnings("error")


def test_a_batch_becomes_a_frame():
    values = streams.stream("scalar", "markov", np.repeat([1, 2], 40)).values
    series = pd.Series(values, pd.date_range("2027-01-02", periods=80, freq="1500ms", tz="UTC"))
    hmm = OnlineHMM()
    hmm.update(None)
    batch = hmm.update_many(series, detail=True)
    frame = batch.to_frame()
    details = ["mean", "sd", "probability_1", "probability_2"]
    assert list(frame) == ["time", "value", *FIGURES[1:], *details, "t"]
    assert frame.index.equals(series.index)
    assert frame["t"].tolist() == list(range(1, 81))
    assert frame["time"].tolist() == series.index.tolist()
    assert frame["value"].tolist() == values
    assert frame["state"].isna().tolist() == (batch.state == 0).tolist()
    assert frame["state"].isna().any()
    for name in FIGURES[2:]:
        assert np.array_equal(frame[name], getattr(batch, name), equal_nan=True)
    assert frame["probability_2"].iloc[-1] == batch.probability[-1]


@pytest.mark.parametrize(
    ("settings", "values", "names"),
    [
        ({}, [], ["value"]),
        ({"family": "categorical"}, [], ["value"]),
        ({"family": "categorical", "columns": ["mode"]}, [], ["mode"]),
        ({}, ["a", None], ["value"]),
        ({}, [[1, 2]], ["value_0", "value_1"]),
        ({}, [{"x": 1, "y": 2}], ["x", "y"]),
        ({}, [{"state": 1, "value_state": 2}], ["value_value_state", "value_state"]),
    ],
)
def test_value_columns_have_names_of_their_own(settings, values, names):
    frame = OnlineHMM(**settings).update_many(values).to_frame()
    assert list(frame) == ["time", *names, *FIGURES[1:]]
    assert len(frame) == len(values)
    assert frame["time"].isna().all()


def test_segments_cover_the_labels():
    hindsight = Hindsight(10, np.array([2, 2, 1, 2]), np.ones(4))
    assert hindsight.segments() == [Segment(10, 12, 2), Segment(12, 13, 1), Segment(13, 14, 2)]
    assert OnlineHMM().hindsight([]).segments() == []


def levels(means):
    return np.random.default_rng(0).normal(np.repeat(means, 40, axis=0))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(500, 580),
        pd.Index([f"row {k}" for k in range(80)], name="state"),
        pd.date_range("2027-03-27", periods=80, freq="h", tz="Europe/Paris", name="time"),
        pd.period_range("1959Q1", periods=80, freq="Q", name="quarter"),
        pd.MultiIndex.from_product([["a", "b"], range(40)], names=["run", "step"]),
    ],
    ids=lambda index: type(index).__name__,
)
def test_frames_join_on_the_callers_index(index):
    table, hmm = pd.DataFrame({"x": levels([0, 20])}, index), OnlineHMM()
    for result in hmm.update_many(table["x"]), hmm.hindsight(table["x"]):
        frame = result.to_frame()
        assert table.join(frame["state"])["state"].iloc[[39, 79]].tolist() == [1, 2]
        assert frame.reset_index().sort_values("t")["t"].tolist() == list(range(80))
        if isinstance(index, pd.PeriodIndex):
            assert frame["time"].iloc[1] == pd.Timestamp("1959-04-01", tz="UTC")


def test_hindsight_has_every_states_probability():
    values, hmm = levels([0, 20, 0]), OnlineHMM()
    hmm.update_many(values)
    frame = hmm.hindsight(values[30:], start=30).to_frame()
    assert list(frame) == [
        "time",
        "value",
        "state",
        "probability",
        "probability_1",
        "probability_2",
    ]
    assert frame.loc[[39, 40, 80], "probability_2"].tolist() == approx([0, 1, 0], abs=0.01)
    assert hmm.hindsight(values, detail=False).state_probabilities == {}


def test_states_forecasts_and_fits_have_a_column_for_each_coordinate():
    table, hmm = pd.DataFrame(levels([[0, 5], [20, 50], [40, 9]]), columns=["a", "b"]), OnlineHMM()
    hmm.update_many(table)
    hmm.name_state(3, "busy")
    hmm.merge_states(2, 1)
    states = hmm.states().to_frame()
    assert states.loc[3, ["name", "mean_b", "visits"]].tolist() == ["busy", approx(9, abs=0.5), 1]
    assert states.loc[2, "merged_into"] == 1
    assert states.loc[3, "to_1"] == hmm.states().transitions[3][1]
    forecast = hmm.forecast(3)
    assert forecast.to_frame().loc[2, "quantile_0.95_b"] == forecast.steps[1].quantiles[0.95][1]
    assert forecast.to_frame()["probability_3"].tolist() == [
        step.state_probabilities[3] for step in forecast.steps
    ]
    assert fit(table, 3).to_frame()["mean_b"].tolist() == approx([5, 50, 9], abs=0.5)
    assert OnlineHMM().states().to_frame().empty


def test_frames_of_categories_have_a_column_for_each_symbol():
    values, hmm = ["on"] * 40 + ["off"] * 40, OnlineHMM()
    hmm.update_many(values)
    for result in hmm.states(), hmm.forecast(2), fit(values, 2):
        assert result.to_frame()["symbol_off"].max() > 0.8


@pytest.mark.parametrize("kind", ["scalar", "partial", "categories"])
def test_results_plot_themselves(kind, tmp_path):
    stream = streams.stream(kind, "markov", np.repeat([1, 2, 1], 40))
    hmm, panels = stream.fresh(), 4 if kind == "partial" else 2
    stream.feed(hmm, 0, 60)
    hmm.name_state(2, "$busy$")
    results = hmm.update_many(stream.values[60:]), hmm.hindsight(stream.values, stream.times)
    figures = [result.plot() for result in (*results, hmm.forecast(5))]
    for figure, key in zip(figures, ["2: $busy$", "2: $busy$", "state 2"], strict=True):
        assert len(figure.axes) == panels
        assert key in [text.get_text() for text in figure.legends[0].get_texts()]
        figure.savefig(tmp_path / "plot.png", dpi=30)
        pyplot.close(figure)
    assert figures[0].axes[0].get_xlim() == (59.5, 119.5)
    with pytest.raises(InputError, match="no values"):
        hmm.update_many([]).plot()


def test_a_model_says_what_it_has_found():
    assert repr(OnlineHMM()) == "OnlineHMM(): 0 values, 0 states"
    hmm = OnlineHMM(n_states=2)
    hmm.update_many([5.0] * 60 + [7.0] * 20)
    hmm.name_state(2, "busy")
    heading, _, second = repr(hmm).splitlines()
    assert heading == "OnlineHMM(n_states=2): 80 values, 2 states, now in 2"
    assert second.startswith("  2 (busy): share 25%, mean 7, sd ")
