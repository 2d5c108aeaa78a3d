import bz2
import gzip
import lzma
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.cli.samples import await_length, levels, minutes, write
from tests.service.running import SOHMM, Server, clean_environment


@pytest.fixture
def send(sohmm, server):
    return lambda *words: sohmm("send", *words, "--url", server.url)


def test_send_stores_what_label_prints(sohmm, send, server, stream, stored):
    file = write(f"{stream}.csv", time=minutes(300), value=levels())
    outcome = send(file, "--seed", 5)
    assert f"{stream}: added 300 rows; 2 states in 300 observations" in outcome.out
    assert f"{server.url}/#stream={stream}" in outcome.out
    assert stored(stream, "time") == minutes(300)
    history = server.http.get(f"/v1/streams/{stream}/history?format=csv").text
    assert history == sohmm("label", file, "--seed", 5).out


def test_a_stream_for_each_file_and_column(send, stream, stored):
    write(f"{stream}-a.csv", X=[1, 2], y=[3, 4], z=[0, 0])
    write(f"{stream}-b.csv", X=[5, 6], z=[0, 0])
    assert send(f"{stream}-a.csv", f"{stream}-b.csv", "--each-column", "--exclude", "z").status == 0
    assert [stored(f"{stream}-{end}") for end in ("a.x", "a.y", "b.x")] == [[1, 2], [3, 4], [5, 6]]


def test_two_columns_of_one_file_do_not_mix(send, server, stream, stored):
    file = write(f"{stream}.csv", a=[1, 2], b=[3, 4])
    send(file, "--column", "a")
    send(file, "--column", "B")
    assert (stored(f"{stream}.a"), stored(f"{stream}.b")) == ([1, 2], [3, 4])
    assert server.http.get(f"/v1/streams/{stream}.b").json()["tags"] == {"column": "b"}


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"value": [1, 2]}, {"value": [3, "x"]}, "2.csv: row 3"),
        ({"value": [1, 2]}, {"value": ["up"]}, "'up' is not a number"),
        ({"value": [1, 2]}, {"a": [3], "b": [4]}, "2 columns of values, and 1.csv has 1"),
        ({"a": [1], "b": [2]}, {"a": [3], "c": [4]}, "no column 'b'"),
    ],
)
def test_a_faulty_file_stops_all_that_share_its_stream(
    send, server, stream, first, second, message
):
    files = write("1.csv", **first), write("2.csv", **second)
    outcome = send(*files, "--stream", stream, "--all-columns")
    assert outcome.status == 1 and message in outcome.err
    assert server.http.get(f"/v1/streams/{stream}").status_code == 404


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ({"status": ["up", "down"]}, {"status": [404]}, ["up", "down", "404"]),
        ({"time": [5], "value": [1]}, {"time": [1900], "value": [2]}, [1, 2]),
    ],
)
def test_a_later_file_is_read_by_what_the_first_showed(send, stream, stored, first, second, values):
    assert send(write("1.csv", **first), write("2.csv", **second), "--stream", stream).status == 0
    assert stored(stream) == values


def test_a_faulty_file_does_not_stop_the_others(send, server, stream, stored):
    outcome = send(write(f"{stream}-a.csv", value=[1, "x"]), write(f"{stream}-b.csv", value=[1]))
    assert outcome.status == 1 and "row 3" in outcome.err
    assert server.http.get(f"/v1/streams/{stream}-a").status_code == 404
    assert stored(f"{stream}-b") == [1]


@pytest.mark.parametrize("options", [["--all-columns"], ["--column", "a", "--max-states", 4]])
def test_a_stream_that_does_not_suit_stops_no_other(send, stream, stored, options):
    files = [write(f"{stream}-{name}.csv", a=[1], b=[2]) for name in "xy"]
    names = [f"{stream}-{name}{'.a' * ('a' in options)}" for name in "xy"]
    send(write("old.csv", value=[7]), "--stream", names[0])
    outcome = send(*files, *options)
    assert outcome.status == 1 and "give --stream for a new one" in outcome.err
    assert stored(names[0]) == [7] and len(stored(names[1])) == 1


@pytest.mark.parametrize(
    ("last", "message"), [(4e9, "the time at index 9 leaps"), (1.6e9, "time goes back at index 9")]
)
def test_a_wrong_last_time_stops_a_continuous_streams_earlier_batches(
    send, server, stream, monkeypatch, last, message
):
    monkeypatch.setattr("sohmm.service.cli.sending._BATCH_NUMBERS", 4)
    server.http.put(f"/v1/streams/{stream}.x", json={"dynamics": "continuous"})
    file = write("a.csv", time=[*minutes(9), int(last)], site=["x"] * 10, value=range(10))
    outcome = send(file, "--stream", stream, "--by", "site")
    assert outcome.status == 1 and message in outcome.err
    assert server.http.get(f"/v1/streams/{stream}.x").json()["t"] == -1


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_packed_file_goes_to_the_plain_ones_stream(send, stream, stored, suffix, packer):
    (file := Path(f"{stream}.csv.{suffix}")).write_bytes(packer.compress(b"value\n1\n2\n"))
    assert send(file).status == 0
    assert stored(stream) == [1, 2]


@pytest.mark.parametrize("options", [[], ["--all-columns"], ["--column", "b", "a"]])
def test_later_files_are_matched_to_the_streams_columns_by_name(send, stream, stored, options):
    send(write("1.csv", a=[1], b=[2]), "--stream", stream, "--all-columns")
    assert send(write("2.csv", B=[4], A=[3]), "--stream", stream, *options).status == 0
    assert stored(stream) == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"value": [3]}, ["--max-states", 4], "exists with another max_states"),
        ({"a": [3], "b": [4]}, ["--all-columns"], "holds 1 column"),
        ({"value": ["up"]}, [], "'up' is not a number"),
    ],
)
def test_a_file_that_does_not_suit_the_stream(send, stream, stored, columns, options, message):
    send(write("1.csv", value=[1, 2]), "--stream", stream)
    outcome = send(write("2.csv", **columns), "--stream", stream, *options)
    assert outcome.status == 1 and message in outcome.err
    assert stored(stream) == [1, 2]


@pytest.mark.parametrize("is_made_first", [False, True])
def test_a_value_with_no_logarithm_stops_all_that_come_before_it(
    send, server, stream, stored, is_made_first
):
    if is_made_first:
        server.http.put(f"/v1/streams/{stream}", json={"transform": "log"})
    words = ["--stream", stream, *["--transform", "log"] * (not is_made_first)]
    first = write("1.csv", value=[1, 2])
    outcome = send(first, write("2.csv", value=[3, 0]), *words)
    assert outcome.status == 1 and "2.csv: among its new rows, the value at index 1" in outcome.err
    assert server.http.get(f"/v1/streams/{stream}").json().get("t", -1) == -1
    assert send(first, write("2.csv", value=[3, -9999]), *words).status == 0  # a code for missing
    assert len(stored(stream)) == 4


def test_a_stream_with_only_a_family_takes_a_vector(send, server, stream, stored):
    server.http.put(f"/v1/streams/{stream}", json={"family": "real"})
    assert send(write("1.csv", a=[1], b=[2]), "--stream", stream, "--all-columns").status == 0
    assert stored(stream) == [[1, 2]]


def test_a_server_that_is_down_is_one_line(sohmm):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        outcome = sohmm("send", write("a.csv", value=[1]), "--url", url)
    assert outcome.status == 1 and outcome.err.count("\n") == 1
    assert f"cannot reach a server at {url}" in outcome.err


def test_an_interrupted_send_resumes(send, server, stream, stored):
    values = levels(99_000)
    file = write("a.csv", value=values)
    words = [*SOHMM, "send", file, "--stream", stream, "--url", server.url]
    with subprocess.Popen(words, env=clean_environment(), stderr=subprocess.PIPE) as process:
        await_length(server, stream, 1)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert send(file, "--stream", stream).status == 0
    assert stored(stream) == values


def test_a_live_pipe_with_a_token_outlasts_a_restart_and_a_replay(sohmm, tmp_path):
    with Server(tmp_path / "a.db", token="secret") as server:
        words = ["send", "-", "--stream", "s", "--url", server.url, "--retry-for", "60"]
        assert "set SOHMM_TOKEN" in sohmm(*words).err
        piped = {"env": clean_environment(SOHMM_TOKEN="secret"), "text": True, "bufsize": 1}
        with subprocess.Popen([*SOHMM, *words], stdin=subprocess.PIPE, **piped) as process:
            process.stdin.write("time,value\n1,1.5\n")
            await_length(server, "s", 1)
            server.kill()
            process.stdin.write("2,2.5\n")
            server.start()
            await_length(server, "s", 2)
        with subprocess.Popen([*SOHMM, *words], stdin=subprocess.PIPE, **piped) as process:
            process.stdin.write("time,value\n1,1.5\n2,2.5\n2,2.5\n")
            await_length(server, "s", 3)
            server.http.post("/v1/streams/s/observations", json={"value": 9})
            process.stdin.write("3,3.5\n")
        assert process.returncode == 0
        history = server.http.get("/v1/streams/s/history").json()
        assert history["value"] == [1.5, 2.5, 2.5, 9, 3.5]


def test_untimed_readings_from_a_pipe_are_always_new(server, stream, stored):
    words = [*SOHMM, "send", "-", "--stream", stream, "--url", server.url]
    for _ in range(2):
        subprocess.run(words, input=b"5\n", env=clean_environment(), check=True)
    assert stored(stream) == [5, 5]


def test_a_long_table_is_sent_whole_or_not_at_all(send, server, stream, stored):
    def export(times, values):
        file = write("a.csv", time=times, site=["x", "y"] * 2, value=values)
        return send(file, "--by", "site", "--stream", stream)

    assert export([1, 1, 2, 2], [10, 20, 11, 21]).status == 0
    assert server.http.get(f"/v1/streams/{stream}.y").json()["tags"] == {"site": "y"}
    assert f"nothing was sent to {stream}.y" in export([2, 2, 3, 3], [11, 99, 12, 22]).err
    assert (stored(f"{stream}.x"), stored(f"{stream}.y")) == ([10, 11], [20, 21])
    assert export([2, 2, 3, 3], [11, 21, 12, 22]).status == 0
    assert (stored(f"{stream}.x"), stored(f"{stream}.y")) == ([10, 11, 12], [20, 21, 22])


def test_a_live_pipe_gains_a_stream_with_each_new_key(server, stream, stored):
    words = [*SOHMM, "send", "-", "--by", "id", "--stream", stream, "--url", server.url]
    piped = {"env": clean_environment(), "text": True, "bufsize": 1}
    with subprocess.Popen(words, stdin=subprocess.PIPE, **piped) as process:
        process.stdin.write('{"id": "a", "value": 1}\n')
        await_length(server, f"{stream}.a", 1)
        process.stdin.write('{"id": "b", "value": 2}\n{"id": "a", "value": 3}\n')
    assert (stored(f"{stream}.a"), stored(f"{stream}.b")) == ([1, 3], [2])
