"""The commands that work on a stream of a running service."""

import numpy as np
import pytest

from sohmm.service.cli.settings import NAMES
from sohmm.service.routes import usage
from tests.cli.samples import write
from tests.dashboard.streams import MIDNIGHT, levels, post, read


@pytest.fixture
def pump(server):
    return post(server, levels(0, 20, 0, 40, 0, 60, stay=60), start=MIDNIGHT)


@pytest.fixture
def remote(sohmm, server):
    return lambda *words: sohmm(*words, "--url", server.url)


def names(server, stream):
    states = read(server, stream, "states")["states"]
    return {one["label"]: one["name"] for one in states if not one["merged_into"]}


def test_states_are_named_taught_merged_and_forgotten_by_label_or_name(remote, server, pump):
    assert "1 idle" in remote("name", pump, 1, "idle").out
    taught = remote("teach", pump, "busy\x1b", "2027-01-01T01:05", "2027-01-01T01:55")
    assert taught.out.startswith("busy\\x1b was taught")
    assert remote("teach", pump, "broken", 305, 355).status == 0
    assert "merged into 2: 3" in remote("merge", pump, 3, "busy\x1b").out
    assert remote("forget", pump, "broken").status == 0
    assert remote("name", pump, "idle", "").status == 0
    assert names(server, pump) == {1: None, 2: "busy\x1b"}
    listed = remote("states", pump).out
    assert listed.startswith(f"{pump}: 2 states in 360 observations\n") and "60 min" in listed


def test_a_fork_takes_stretches_and_settings(remote, server, pump):
    drops = ["--drop", 60, 120, "--drop", "2027-01-01T05:00", "2027-01-01T06:00"]
    made = remote("fork", pump, f"{pump}-2", *drops, "--seed", 3, "--n-states", 5)
    assert made.out.startswith(f"{pump}-2: forked from {pump}; 2 states in 360 observations\n")
    assert list(names(server, f"{pump}-2")) == [1, 3]
    assert remote("fork", f"{pump}-2", f"{pump}-3", "--reset", "n-states").status == 0
    settings = read(server, f"{pump}-3")["settings"]
    assert (settings["seed"], settings["n_states"]) == (3, None)


def test_usage_is_one_table_however_many_pages_it_takes(remote, pump):
    rows = remote("usage", pump, "--every", "2h", "--timezone", "Asia/Tokyo").rows
    assert [(row["start"][11:], row["state"], row["hours"]) for row in rows[:3]] == [
        ("09:00:00+09:00", "1", "1.0"),
        ("09:00:00+09:00", "2", "1.0"),
        ("11:00:00+09:00", "1", "1.0"),
    ]
    rows = remote("usage", pump, "--every", "2s").rows
    assert sum(float(row["seconds"]) for row in rows) == 6 * 3600 - 58
    assert len(rows) > usage._DEFAULT_INTERVALS


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["merge", 1, "idle"], "no state is named 'idle'"),
        (["forget", 9], "no state 9"),
        (["teach", "idle", 0, 1798761600], "not within the stored history"),
        (["fork", "a/b"], "a stream id is"),
        (["fork", "b", "--min-change", "a=1", "2"], "--min-change takes"),
        (["usage", "--every", "often"], "every must be"),
    ],
)
def test_a_refusal_is_one_line(remote, pump, words, message):
    outcome = remote(words[0], pump, *words[1:])
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert message in outcome.err


@pytest.mark.parametrize("columns", [[], ["--column", "flow"]])
def test_settings_of_several_words_reach_a_stream_its_fork_and_its_usage(
    remote, server, stream, columns
):
    setpoint = np.random.default_rng(1).uniform(0, 50, 300).round(2)
    flow, times = 2 * setpoint + levels(0, 30, stay=150), MIDNIGHT + 600 * np.arange(300)
    write("a.csv", time=times, flow=flow.round(2), set=setpoint)
    words = ["--timezone", "Asia/Tokyo", "--interval", "10m", "--min-change", "flow=5"]
    words += ["--stream", stream, *columns, "--period", "1w", "24h", "--inputs", "set", "a.csv"]
    assert "added 300 rows; 2 states" in remote("send", *words).out
    assert "added 0 rows" in remote("send", *words).out
    assert "2 states" in remote("fork", stream, f"{stream}-2", "--drop", 10, 20).out
    wanted = {"timezone": "Asia/Tokyo", "interval": 600, "min_change": {"flow": 5}}
    wanted |= {"period": ["1d", "1w"], "inputs": ["set"], "columns": ["flow", "set"]}
    assert wanted.items() <= read(server, f"{stream}-2")["settings"].items()
    assert remote("usage", f"{stream}-2").rows[0]["start"] == "2027-01-01T09:00:00+09:00"


def test_every_setting_is_in_the_http_schema(server):
    schema = server.http.get("/openapi.json").json()["components"]["schemas"]["Settings"]
    assert set(schema["properties"]) == {*NAMES, "columns"}


@pytest.mark.parametrize("command", ["label", "send", "fork"])
def test_every_setting_is_an_option(sohmm, capfd, command):
    with pytest.raises(SystemExit):
        sohmm(command, "--help")
    shown = capfd.readouterr().out
    assert [name for name in NAMES if f"--{name.replace('_', '-')} " not in shown] == []
