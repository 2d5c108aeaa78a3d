import shutil
import subprocess
import time

import numpy as np
import pytest

from sohmm.service.cli import stored as history
from tests.cli.samples import START, await_length, levels, minutes, write
from tests.service.running import SOHMM, Server, clean_environment

LENGTH = 400
CLOCKS = {
    "steady": minutes(LENGTH),
    "elapsed": list(range(LENGTH)),
    "repeating": [START + step // 7 for step in range(LENGTH)],
    "stepping back": minutes(220) + minutes(LENGTH - 60)[160:],
    "none": None,
}
RANDOM = np.random.default_rng(1)
SERIES = {
    "real": [None if n % 17 == 0 else value for n, value in enumerate(levels(LENGTH))],
    "symbols": RANDOM.choice(list("ACGT"), LENGTH).tolist(),
}


@pytest.fixture
def export(sohmm, server, stream, monkeypatch):
    monkeypatch.setattr(history, "_RECENT", 120)  # so that short streams outgrow it
    monkeypatch.setattr(history, "_PAGE", 90)

    def send(values, times=None, part=slice(None), *options, name=None):
        """Each export has a name of its own, unless one is given."""
        columns = {"time": times[part]} if times else {}
        file = write(name or f"{next(numbers)}.csv", **columns, value=values[part])
        return sohmm("send", file, "--stream", stream, "--url", server.url, *options)

    numbers = iter(range(1000))
    return send


def refused(outcome, *choices):
    assert outcome.status == 1 and "nothing was sent" in outcome.err, outcome
    assert all(choice in outcome.err for choice in choices), outcome.err


@pytest.mark.parametrize("values", SERIES.values(), ids=SERIES)
@pytest.mark.parametrize("clock", CLOCKS)
def test_exports_of_one_series_add_up_to_it(export, stream, stored, values, clock):
    # Again, grown, adjoining, overlapping, long past, overlapping by more than the window, all.
    spans = [(0, 50), (0, 50), (0, 150), (150, 220), (220, 230), (200, 260), (10, 60), (100, 330)]
    reached, times = 0, CLOCKS[clock]
    for start, end in [*spans, (0, LENGTH)]:
        outcome = export(values, times, slice(start, end))
        if clock == "none" and start < reached:
            refused(outcome, f"--skip-seen to leave out its first {min(reached, end) - start} rows")
            outcome = export(values, times, slice(start, end), "--skip-seen")
        elif clock == "none" and start == reached and outcome.status:
            assert isinstance(values[0], str)  # symbols, which are equal at a join by chance
            refused(outcome, "--append")
            outcome = export(values, times, slice(start, end), "--append")
        # It begins before the stream's end, or at it with a symbol that is stored at that time.
        elif (clock, start) == ("stepping back", 220) or (
            clock == "repeating" and values[0] and 0 < start == reached
        ):
            refused(outcome, "--append")
            outcome = export(values, times, slice(start, end), "--append")
        assert outcome.status == 0, (start, end, outcome.err)
        reached = max(reached, end)
        assert stored(stream) == values[:reached], (start, end)
    assert stored(stream, "time") == (times or [None] * LENGTH)


@pytest.mark.parametrize("values", SERIES.values(), ids=SERIES)
@pytest.mark.parametrize("times", CLOCKS.values(), ids=CLOCKS)
def test_a_file_that_grows_needs_no_option(export, stream, stored, values, times):
    for end in (50, 50, 220, 230, LENGTH, LENGTH):
        assert export(values, times, slice(end), name="log.csv").status == 0
        assert stored(stream) == values[:end]


def test_two_logs_with_long_runs_can_be_sent_again(sohmm, server, stream, stored):
    logs = ["ok"] * 400 + ["down"] * 50 + ["ok"] * 300, ["ok"] * 500 + ["down"] * 250
    files = [write(f"{n}.csv", status=log) for n, log in enumerate(logs)]
    words = ["send", *files, "--stream", stream, "--url", server.url]
    for _ in range(2):  # the second may begin with 300 rows of the first
        refused(sohmm(*words), "--new-sequence", "its first 300 rows, for this file alone")
        assert server.http.get(f"/v1/streams/{stream}").status_code == 404
    for options in (["--new-sequence"], ["--new-sequence"], []):
        assert sohmm(*words, *options).status == 0
        assert stored(stream) == logs[0] + logs[1]
    copy = shutil.copy(files[0], "copy.csv")  # or another day just like it
    refused(sohmm("send", copy, "--stream", stream, "--url", server.url), "--append")


@pytest.mark.parametrize("before", [0, 50])
@pytest.mark.parametrize("times", [CLOCKS["steady"], None], ids=["timed", "untimed"])
def test_a_doubt_in_a_later_file_stops_the_earlier_ones(
    sohmm, server, stream, stored, times, before
):
    def file(name, start, end, values):
        columns = {"time": times[start:end]} if times else {}
        return write(name, **columns, value=values[start:end])

    def send(*words):
        return sohmm("send", *words, "--stream", stream, "--url", server.url)

    values = levels()
    revised = [*values[:199], 0, *values[200:]] if times else values
    server.http.put(f"/v1/streams/{stream}", json={})
    if before:
        send(file("0.csv", 0, before, values))
    files = file("a.csv", before, 200, values), file("b.csv", 190, 300, revised)
    refused(send(*files), "b.csv: ", "its first 10 rows", "alone, after sending those before it")
    assert stored(stream) == values[:before]
    assert send(files[0]).status == send(files[1], "--skip-seen").status == 0
    assert send(*files).status == 0
    assert stored(stream) == values


@pytest.mark.parametrize("values", SERIES.values(), ids=SERIES)
def test_files_that_overlap_each_other_add_up(sohmm, server, stream, stored, values):
    spans, times = [(0, 150), (100, 220), (10, 60), (0, 150), (220, 300), (0, LENGTH)], minutes(400)
    files = [write(f"{a}-{b}.csv", time=times[a:b], value=values[a:b]) for a, b in spans]
    for sent, length in ((files[:1], 150), (files[:5], 300), (files, LENGTH), (files, LENGTH)):
        assert sohmm("send", *sent, "--stream", stream, "--url", server.url).status == 0
        assert (stored(stream), stored(stream, "time")) == (values[:length], times[:length])


def test_a_doubt_in_one_series_of_a_later_long_table_stops_every_series(sohmm, server, stream):
    first = write("a.csv", time=[1, 1, 2, 2], site=["x", "y"] * 2, value=[10, 20, 11, 21])
    second = write("b.csv", time=[2, 2, 3, 3], site=["x", "y"] * 2, value=[11, 99, 12, 22])
    words = ["--by", "site", "--stream", stream, "--url", server.url]
    refused(sohmm("send", first, second, *words), f"b.csv: nothing was sent to {stream}.y")
    assert server.http.get(f"/v1/streams/{stream}.x").status_code == 404


def test_a_later_file_that_goes_back_stops_a_continuous_stream_at_once(sohmm, server, stream):
    files = [write(f"{n}.csv", time=minutes(3), value=[n] * 3) for n in (1, 2)]
    words = [*files, "--dynamics", "continuous", "--append", "--stream", stream]
    assert "2.csv: it goes back in time" in sohmm("send", *words, "--url", server.url).err
    assert server.http.get(f"/v1/streams/{stream}").status_code == 404
    assert sohmm("send", *words, "--new-sequence", "--url", server.url).status == 0


def test_a_chance_repeat_of_the_last_value_loses_no_row(export, stream, stored):
    first, second = [0, 1, 1, 0, 2] * 8 + [1, 0, 0], [0, 0, 2, 1]
    export(first)
    refused(export(second), "--append", "its first 2 rows")
    export(second, None, slice(None), "--append")
    assert stored(stream) == first + second


def test_one_shared_row_raises_a_doubt_where_values_never_repeat(export, stream, stored):
    values = RANDOM.normal(size=300).tolist()
    export(values, None, slice(150))
    refused(export(values, None, slice(149, None)), "its first 1 row")
    export(values, None, slice(149, None), "--skip-seen")
    assert stored(stream) == values


@pytest.mark.parametrize(
    ("times", "start", "revise"),
    [
        ([START + 3600 * n for n in range(300)], 199, lambda v: [*v[:-1], 0]),
        ([START + n for n in range(300)], 100, lambda v: [x * 0.9 for x in v]),
        (minutes(300), 190, lambda v: [round(x, 2) for x in v]),
    ],
    ids=["an unfinished hour", "revised seconds", "rounded"],
)
def test_revised_rows_are_left_out_only_on_request(export, stream, stored, times, start, revise):
    values, first = levels(), revise(levels()[:200])
    export(first, times[:200])
    refused(export(values, times, slice(start, None)), f"its first {200 - start} row")
    assert stored(stream) == first
    export(values, times, slice(start, None), "--skip-seen")
    assert stored(stream) == first + values[200:]
    assert export(values, times, slice(start, None)).status == 0  # the choice is remembered
    assert stored(stream, "time") == times


@pytest.mark.parametrize("times", [CLOCKS["steady"], CLOCKS["elapsed"]])
@pytest.mark.parametrize("name", [None, "cpu.csv"])
def test_another_series_over_the_same_times_is_refused(export, stream, stored, times, name):
    first, second = levels(LENGTH)[:200], levels(LENGTH, seed=9)
    export(first, times[:200], name=name)
    refused(export(second, times, name=name), "--stream", "--append")
    assert stored(stream) == first
    export(second, times, slice(100), "--append", name="other.csv")
    export(second, times, name="other.csv")  # as after an interruption
    assert stored(stream) == first + second


def test_a_second_recording_keeps_every_row(export, stream, stored):
    first, second = [0] * 50 + [1] * 50, [0] * 50 + [1] * 49 + [2] * 101
    export(first, list(range(100)), name="run.csv")
    refused(export(second, list(range(200)), name="run.csv"), "--new-sequence")
    for _ in range(2):
        outcome = export(second, list(range(200)), slice(None), "--new-sequence", name="run.csv")
        assert (outcome.status, stored(stream)) == (0, first + second)


@pytest.mark.parametrize("options", [[], ["--skip-seen"]])
@pytest.mark.parametrize("start", [90, 100])
def test_one_wild_time_does_not_hide_later_rows(export, stream, stored, options, start):
    values, times = levels(), minutes(300)
    times[99] *= 10
    export(values, times, slice(100))
    assert export(values, times, slice(start, None), *options).status == 0
    assert stored(stream, "time") == times


def test_rows_that_a_file_gained_may_have_come_from_another(export, stream, stored):
    export(levels(), None, slice(100), name="log.csv")
    export(levels(), None, slice(100, 200))
    refused(export(levels(), name="log.csv"), "its first 200 rows")
    export(levels(), None, slice(None), "--skip-seen", name="log.csv")
    assert stored(stream) == levels()


def test_an_equal_row_at_a_time_that_rows_share_is_no_proof(export, stream, stored):
    values, times = ["up"] * 20 + ["down"] * 10, [START + n // 5 for n in range(30)]
    export(values, times, slice(11))
    refused(export(values, times, slice(11, None)), "--append")
    assert export(values, times, slice(5, None)).status == 0
    assert stored(stream) == values


def test_rows_from_before_the_stream_began_are_not_dropped(export, stream, stored):
    export(levels(), minutes(300), slice(100, 200))
    refused(export(levels(), minutes(300)))
    assert len(stored(stream)) == 100


@pytest.mark.parametrize("name", [None, "log.csv"])
def test_an_edited_file_with_no_times_is_not_sent_twice(export, stream, stored, name):
    export(levels(), name=name)
    refused(export([*levels()[:-1], 0, 1], name=name), "--append")
    assert stored(stream) == levels()


def test_a_file_with_no_times_that_was_replaced_needs_a_choice(export, stream, stored):
    export([5, 6] + [0] * 200, name="log.csv")
    refused(export([0] * 150, name="log.csv"), "--append")
    refused(export([4, 6] + [0] * 200, name="log.csv"), "sent before with other rows")
    assert len(stored(stream)) == 202


def test_a_stream_from_a_snapshot_has_nothing_to_compare(export, server, stream, stored):
    values, times = levels(), minutes(300)
    export(values, times, slice(200))
    snapshot = server.http.get(f"/v1/streams/{stream}/snapshot").content
    server.http.delete(f"/v1/streams/{stream}")
    server.http.put(f"/v1/streams/{stream}/snapshot", content=snapshot)
    refused(export(values, times), "no history is kept", "its first 200 rows")
    export(values, times, slice(None), "--skip-seen")
    assert stored(stream) == values[200:]


def pipe(server, stream, text, length, *files):
    """Write to a pipe that stays open until the stream is this long."""
    words = [*SOHMM, "send", *files, "-", "--stream", stream, "--url", server.url]
    piped = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, env=clean_environment(), **piped) as process:
        process.stdin.write(text)
        process.stdin.flush()
        if length:
            await_length(server, stream, length)
        else:
            process.wait(60)
        return process.communicate()[1]


def test_a_restarted_tail_replays_a_long_fast_log(sohmm, server, stream, stored):
    values, times = levels(12_001), [START + n / 10 for n in range(12_001)]
    first = write("a.csv", time=times[:-1], value=values[:-1])
    sohmm("send", first, "--stream", stream, "--url", server.url)
    with open(write("a.csv", time=times, value=values)) as log:  # noqa: PTH123
        pipe(server, stream, log.read(), 12_001)
    assert stored(stream) == values
    assert "nothing was sent" in pipe(server, stream, f"time,value\n{times[5]},0\n", None)


def test_a_file_waits_for_the_first_rows_of_a_pipe_that_follows_it(sohmm, server, stream, stored):
    file = write("a.csv", time=[1, 2], value=[5, 6])
    assert "nothing was sent" in pipe(server, stream, "time,value\n2,0\n3,7\n", None, file)
    assert server.http.get(f"/v1/streams/{stream}").status_code == 404
    pipe(server, stream, "time,value\n2,6\n3,7\n", 3, file)
    assert stored(stream) == [5, 6, 7]


def test_a_restarted_tail_with_no_times_is_not_stored_again(export, server, stream, stored):
    export(levels())
    assert "--skip-seen" in pipe(server, stream, "".join(f"{x}\n" for x in levels()), None)
    last_ten = "".join(f"{x}\n" for x in [*levels()[-7:], 1, 2, 3])
    assert "its first 7 rows" in pipe(server, stream, last_ten, None)
    assert stored(stream) == levels()


def test_retention_forgets_the_rows_but_not_that_they_were_sent(sohmm, tmp_path):
    values, times = levels(600), minutes(600)
    with Server(tmp_path / "a.db", SOHMM_RETAIN_DAYS="0.000001") as server:

        def send(stream, file, **columns):
            return sohmm("send", write(file, **columns), "--stream", stream, "--url", server.url)

        send("plain", "a.csv", value=values[:500])
        send("timed", "b.csv", time=times[:500], value=values[:500])
        deadline = time.monotonic() + 60
        while any(
            server.http.get(f"/v1/streams/{s}").json()["first_t"] < 500 for s in ("plain", "timed")
        ):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert "added 100 rows, skipped 500" in send("plain", "a.csv", value=values).out
        assert "added 100 rows, skipped 500" in send("timed", "c.csv", time=times, value=values).out
