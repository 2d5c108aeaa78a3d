import numpy as np
import pytest
from pytest import approx

from tests.service.support import StreamClient, ok, problem, regimes


@pytest.fixture(scope="module")
def heater(http):
    stream, random = StreamClient(http), np.random.default_rng(0)
    setpoint = np.repeat(random.choice([40.0, 60.0, 80.0], 30), 20)
    power = random.normal(0.5 * setpoint, 0.4)
    ok(http.put(stream.path, json={"columns": ["power", "set=point"], "inputs": ["set=point"]}))
    values = np.column_stack([power, setpoint]).tolist()
    stream.post(values=values, times=(1.8e9 + 60 * np.arange(600)).tolist())
    return stream


def test_a_forecast_takes_the_coming_values_of_an_input(heater):
    steps = heater.get("forecast", horizon=2, input="set=point=40,80")["steps"]
    assert np.array([step["mean"] for step in steps]) == approx(
        np.array([[20, 40], [40, 80]]), 0.02
    )
    assert steps[0]["sd"] == approx([0.4, 0], abs=0.15)
    assert steps[0]["time"] == 1.8e9 + 60 * 600


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("40", "must name each input once"),
        (["set=point=1", "set=point=2"], "must name each input once"),
        ("set=point=warm", "numbers with commas between"),
        ("set=point=nan", "inputs.set=point"),
        ("set=point=1,2,3", "the horizon is 10"),
        ("power=1", "power"),
    ],
)
def test_coming_values_that_cannot_be_used_are_refused(heater, given, complaint):
    reply = heater.http.get(f"{heater.path}/forecast", params={"input": given})
    assert complaint in problem(reply, 422)


def test_a_step_may_be_a_duration(stream):
    ok(stream.http.put(stream.path, json={"dynamics": "continuous"}))
    stream.post(values=regimes((0,)), times=list(range(60)))
    steps = ok(stream.http.get(f"{stream.path}/forecast?horizon=2&step=15m"))["steps"]
    assert [step["time"] for step in steps] == [959, 1859]
