import csv
from datetime import datetime

import numpy as np
import pytest

from sohmm.service import history
from tests.service.support import ok, problem

HOUR = 3600
MONDAY = datetime.fromisoformat("2027-01-04T00:00Z").timestamp()


def send(stream, hours, start=MONDAY, step=120, **more):
    """Post the level of each hour, or for None no rows at all."""
    levels = np.repeat(np.array(hours, float), HOUR // step)
    times = start + step * np.arange(len(levels))
    values = levels + np.random.default_rng(0).normal(size=len(levels))
    kept = np.isfinite(values)
    stream.post(values=values[kept].tolist(), times=times[kept].tolist(), **more)


def hours(stream, **query):
    """For each interval, each state's hours and visits."""
    return [
        {int(label): (use["seconds"] / HOUR, use["visits"]) for label, use in one["states"].items()}
        for page in stream.pages("usage", **query)
        for one in page["intervals"]
    ]


@pytest.mark.parametrize("block", [50, 16_384])
def test_hours_and_visits_by_shift(stream, monkeypatch, block):
    monkeypatch.setattr(history, "_BLOCK", block)
    send(stream, [0, 0, 40, 40, 0, 0, 40, 40] + [40] * 3 + [0] * 5 + [0] * 2)
    expected = [{1: (4, 2), 2: (4, 2)}, {1: (5, 1), 2: (3, 1)}, {1: (2, 1)}]
    assert hours(stream, every="8h") == hours(stream, every=8 * HOUR, limit=1) == expected
    within = {"since": MONDAY + 1.5 * HOUR + 60, "until": MONDAY + 2.5 * HOUR}
    assert hours(stream, **within) == [{1: (pytest.approx(29 / 60), 1), 2: (0.5, 1)}]
    [live] = hours(stream, smoothed=False)
    assert live[2][0] == pytest.approx(7, abs=0.7)


def test_an_outage_and_missing_values_belong_to_no_state(stream):
    send(stream, [0, 0, None, None, None, 0])
    stream.post(values=[None] * 30, times=[MONDAY + 6 * HOUR + 120 * n for n in range(30)])
    send(stream, [0], MONDAY + 7 * HOUR)
    assert hours(stream, every="2h") == [{1: (2, 1)}, {}, {1: (1, 1)}, {1: (1, 1)}]


def test_late_and_wild_times_double_nothing(stream):
    send(stream, [0, 0, None, 0])
    stream.post(value=0.1, time=4e9)
    send(stream, [0], MONDAY + 2 * HOUR)
    send(stream, [0], MONDAY + 4 * HOUR)
    assert hours(stream, until=MONDAY + 24 * HOUR) == [{1: (5, 1)}]


def test_one_wild_time_does_not_stretch_the_report(stream):
    send(stream, [0], start=0)
    stream.post(value=0.1, time=4e9)
    send(stream, [0], start=HOUR)
    assert hours(stream) == [{1: (2, 1)}]


def test_a_continuous_value_lasts_until_the_next_however_long(stream):
    ok(stream.http.put(stream.path, json={"dynamics": "continuous"}))
    send(stream, [0, *[None] * 8, 0])
    assert hours(stream, since=MONDAY + 2 * HOUR, until=MONDAY + 3 * HOUR) == [{1: (1, 1)}]
    assert hours(stream) == [{1: (pytest.approx(10 - 2 / 60), 1)}]


def test_days_follow_the_clock_through_summer_time_and_come_as_csv(stream):
    send(stream, [0] * 47, datetime.fromisoformat("2027-03-27T00:00+01:00").timestamp(), 600)
    ok(stream.http.patch(f"{stream.path}/states/1", json={"name": "=idle, cold"}))
    query = {"since": "2027-03-27", "timezone": "Europe/Berlin"}
    assert hours(stream, **query) == [{1: (24, 1)}, {1: (23, 1)}]
    assert hours(stream, every="1h", **query) == [{1: (1, 1)}] * 47
    assert stream.get("usage", **query)["state_names"] == {"1": "=idle, cold"}
    table = stream.http.get(f"{stream.path}/usage", params=query | {"format": "csv"}).text
    assert list(csv.DictReader(table.splitlines()))[1] == {
        "start": "2027-03-28T00:00:00+01:00",
        "end": "2027-03-29T00:00:00+02:00",
        "state": "1",
        "state_name": "'=idle, cold",
        "seconds": "82800.0",
        "hours": "23.0",
        "visits": "1",
    }


def test_an_empty_stream_has_no_intervals(stream):
    ok(stream.http.put(stream.path))
    assert hours(stream) == []
    assert hours(stream, since=0, until=10) == [{}]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("every=0", "every"),
        ("every=day", "every"),
        ("every=999999999w", "9999"),
        ("since=-90000000000&every=1h", "9999"),
        ("timezone=Berlin", "IANA"),
        ("timezone=Europe", "IANA"),
        ("timezone=../UTC", "IANA"),
    ],
)
def test_a_bad_query_is_named(stream, query, cause):
    stream.post(value=1, time=0)
    assert cause in problem(stream.http.get(f"{stream.path}/usage?{query}"), 422)


@pytest.mark.parametrize("smoothed", [True, False])
def test_a_code_for_no_reading_belongs_to_no_state(stream, smoothed):
    send(stream, [0, 0])
    stream.post(values=[-9999] * 30, times=[MONDAY + 2 * HOUR + 120 * n for n in range(30)])
    send(stream, [0], MONDAY + 3 * HOUR)
    assert hours(stream, smoothed=smoothed) == [{1: (3, 2)}]


def test_rows_with_only_inputs_belong_to_no_state(stream):
    ok(stream.http.put(stream.path, json={"columns": ["set", "flow"], "inputs": ["set"]}))
    flows = np.random.default_rng(0).normal(size=120).tolist()
    flows[60:90] = [None] * 30
    stream.post(values=[[5, flow] for flow in flows], times=[MONDAY + 120 * n for n in range(120)])
    assert hours(stream) == [{1: (3, 2)}]
