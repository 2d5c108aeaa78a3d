from collections import Counter

import numpy as np
import pytest

from sohmm.service.dashboard.timeline import MAX_STAYS
from tests.dashboard.streams import MIDNIGHT, levels, post, read


@pytest.fixture(scope="module")
def long_stream(server):
    values = levels(0, 20, 0, 40, stay=17_000)  # longer than the route's page
    values[66_000] = 500
    return post(server, values)


@pytest.mark.parametrize("smoothed", [False, True])
def test_the_overview_agrees_with_history(server, long_stream, smoothed):
    history = read(server, long_stream, "history", start=100, limit=100_000, smoothed=smoothed)
    overview = read(server, long_stream, "overview", start=100, buckets=97, smoothed=smoothed)
    assert (overview["start"], overview["end"], overview["width"]) == (100, 68_000, 700)
    values = np.reshape(history["value"], (97, 700))
    assert overview["columns"][0]["low"] == values.min(axis=1).tolist()
    assert overview["columns"][0]["high"] == values.max(axis=1).tolist()
    labels = [str(label or 0) for label in history["smoothed_state" if smoothed else "state"]]
    assert overview["state_counts"] == [Counter(row) for row in np.reshape(labels, (97, 700))]
    assert (66_000, [500]) in [(one["t"], one["values"]) for one in overview["anomalies"]]


def test_the_overviews_anomalies_are_the_events(server):
    values = np.random.default_rng(0).normal(size=3000)
    values[250::300] = 30  # a habit, which keeps its high score and stops raising events
    stream = post(server, values.tolist())
    history = read(server, stream, "history", limit=3000)
    raised = [(one["t"], one["score"]) for one in history["events"] if one["type"] == "anomaly"]
    marked = read(server, stream, "overview", buckets=3000)["anomalies"]
    assert raised
    assert [(one["t"], one["score"]) for one in marked] == raised
    assert history["anomaly_score"][2950] >= 4
    assert 2950 not in dict(raised)


def test_columns_are_chosen_by_index(server):
    stream = post(server, [None])
    post(server, [[1, 2, 3], [4, None, 6]], stream)
    columns = read(server, stream, "overview", column=[2, 1])["columns"]
    assert [(one["index"], one["mean"]) for one in columns] == [
        (2, [None, 3, 6]),
        (1, [None, 2, None]),
    ]


def test_a_stretch_beyond_the_stream_is_empty(server):
    overview = read(server, post(server, [1, 2]), "overview", start=50)
    assert (overview["start"], overview["end"], overview["state_counts"]) == (2, 2, [])


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("column=1", "column"),
        ("column=-1", "column"),
        ("buckets=0", "buckets"),
        ("buckets=4001", "buckets"),
        ("start=5&end=4", "end"),
        ("points=5", "points"),
    ],
)
def test_a_bad_query_is_refused_by_name(server, long_stream, query, cause):
    reply = server.http.get(f"/v1/streams/{long_stream}/overview?{query}")
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_times_are_given_for_the_values_that_have_one(server):
    stream = post(server, [1.0])
    post(server, levels(0, stay=9000), stream, start=MIDNIGHT)
    times = read(server, stream, "times", t=[9000, 0, 1, 5000, 9001, -1, 1])["times"]
    after = [None if time is None else (time - MIDNIGHT) / 60 for time in times]
    assert after == [8999, None, 0, 4999, None, None, 0]


def stays(server, *streams):
    reply = server.http.get("/v1/stays", params={"stream": streams})
    return reply.raise_for_status().json()["streams"]


def test_stays_begin_where_the_level_moved(server):
    moving, still = post(server, levels(0, 20, 0), start=MIDNIGHT), post(server, levels(0))
    empty = post(server, [])
    assert stays(server, moving, still, empty, "absent") == {
        moving: [
            {"t": t, "time": MIDNIGHT + 60 * t, "state": state}
            for t, state in [(0, 1), (200, 2), (400, 1)]
        ],
        still: [{"t": 0, "time": None, "state": 1}],
        empty: [],
    }


def test_a_stay_ends_when_its_state_is_merged_or_forgotten(server):
    stream = post(server, levels(0, 20, 40, 60, stay=50))
    path = f"/v1/streams/{stream}/states"
    server.http.post(f"{path}/4/merge", json={"into": 3}).raise_for_status()
    post(server, levels(60, stay=50), stream)
    server.http.delete(f"{path}/2").raise_for_status()
    server.http.delete(f"{path}/3").raise_for_status()
    post(server, levels(0, stay=50), stream)
    found = server.http.get("/v1/stays", params={"stream": stream}).json()["streams"][stream]
    assert [(one["t"], one["state"]) for one in found[3:5]] == [(150, 4), (199, 3)]
    assert (found[-1]["t"], found[-1]["state"]) == (pytest.approx(250, abs=1), 1)


def test_only_the_latest_stays_are_given(server):
    stream = post(server, levels(*[0, 50] * MAX_STAYS, stay=40))
    found = stays(server, stream)[stream]
    assert len(found) == MAX_STAYS
    assert (found[0]["t"], found[-1]["t"]) == (40 * MAX_STAYS, 80 * MAX_STAYS - 40)


@pytest.mark.parametrize("query", ["", "stream=a%00", "&".join(["stream=a"] * 101)])
def test_stays_need_a_few_proper_ids(server, query):
    reply = server.http.get(f"/v1/stays?{query}")
    assert reply.status_code == 422
    assert "stream" in reply.json()["detail"]
