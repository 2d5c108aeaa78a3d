import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sohmm.service.cli import resume
from sohmm.service.cli.overlap import match_ends, shared_length
from tests.cli.samples import START, levels, minutes, write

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
    monkeypatch.setattr(resume, "_WINDOW", 120)  # so that short streams outgrow it
    monkeypatch.setattr(resume, "_PAGE", 90)

    def send(values, times=None, part=slice(None), *options):
        columns = {"time": times[part]} if times else {}
        file = write("export.csv", **columns, value=values[part])
        return sohmm("send", file, "--stream", stream, "--url", server.url, *options)

    return send


@pytest.mark.parametrize("values", SERIES.values(), ids=SERIES)
@pytest.mark.parametrize("times", CLOCKS.values(), ids=CLOCKS)
def test_exports_of_one_series_add_up_to_it(export, stream, stored, values, times):
    # Again, grown, adjoining, overlapping, long past, overlapping by more than the window, all.
    spans = [(0, 50), (0, 50), (0, 150), (150, 220), (220, 230), (200, 260), (10, 60), (100, 330)]
    reached = 0
    for start, end in [*spans, (0, LENGTH)]:
        outcome = export(values, times, slice(start, end))
        assert outcome.status == 0, outcome.err
        reached = max(reached, end)
        assert stored(stream) == values[:reached], (start, end)
    assert stored(stream, "time") == (times or [None] * LENGTH)


def test_a_chance_repeat_of_the_last_value_loses_no_row(export, stream, stored):
    first, second = [0, 1, 1, 0, 2] * 8 + [1, 0, 0], [0, 0, 2, 1]
    export(first)
    export(second)
    assert stored(stream) == first + second


def test_one_shared_row_is_enough_where_values_never_repeat(export, stream, stored):
    values = RANDOM.normal(size=300).tolist()
    export(values, None, slice(150))
    export(values, None, slice(149, None))
    assert stored(stream) == values


@pytest.mark.parametrize("revise", [lambda v: [*v[:-1], 0], lambda v: [x * 0.9 for x in v]])
def test_revised_values_stay_as_stored_and_new_rows_are_added(export, stream, stored, revise):
    values, times = levels(), minutes(300)
    export(revise(values[:200]), times[:200])
    outcome = export(values, times, slice(100, None))
    assert "the file differs in" in outcome.err
    assert stored(stream) == revise(values[:200]) + values[200:]


def test_rounding_is_not_a_clock_that_stepped_back(export, stream, stored):
    values, times = levels(), minutes(300)
    export([round(value, 2) for value in values], times, slice(200))
    export(values, times, slice(190, None))
    assert stored(stream, "time") == times


@pytest.mark.parametrize("times", [CLOCKS["steady"], CLOCKS["elapsed"]])
def test_another_series_over_the_same_times_is_refused(export, stream, stored, times):
    first, second = levels(LENGTH), levels(LENGTH, seed=9)[::-1]
    second = [value + 5 for value in second]
    export(first, times)
    outcome = export(second, times)
    assert outcome.status == 1 and "--append" in outcome.err
    assert export(second, times, slice(None), "--skip-seen").status == 0
    assert stored(stream) == first
    export(second, times, slice(100), "--append")
    export(second, times)  # as after an interruption
    assert stored(stream) == first + second


def test_an_edited_file_with_no_times_is_not_sent_twice(export, stream, stored):
    export(levels())
    assert "begins with stored rows but then differs" in export([*levels()[:-1], 0, 1]).err
    assert stored(stream) == levels()


def test_an_overlap_that_cannot_be_located_is_refused(export, stream, stored):
    export([5, 6] + [0] * 200)
    assert "repeat too much" in export([0] * 150).err
    assert len(stored(stream)) == 202


def test_a_stream_from_a_snapshot_goes_by_its_last_time(export, sohmm, server, stream, stored):
    values, times = levels(), minutes(300)
    export(values, times, slice(200))
    snapshot = server.http.get(f"/v1/streams/{stream}/snapshot").content
    server.http.delete(f"/v1/streams/{stream}")
    server.http.put(f"/v1/streams/{stream}/snapshot", content=snapshot)
    export(values, times)
    assert stored(stream) == values[200:]


SHORT = st.lists(st.sampled_from([0, 1, 256]), min_size=1, max_size=6)


@settings(derandomize=True, deadline=None)
@given(SHORT, st.lists(SHORT, min_size=1, max_size=4))
def test_matching_agrees_with_a_plain_search(run, parts):
    whole = [key for part in parts for key in part]
    keys = [np.array(part, np.uint64) for part in (run, whole, *parts)]
    ends = [end for end in range(len(run), len(whole) + 1) if whole[end - len(run) : end] == run]
    assert list(match_ends(keys[0], keys[2:])) == ends
    shared = [n for n in range(1, len(run) + 1) if run[-n:] == whole[:n]]
    assert shared_length(keys[0], keys[1]) == max(shared, default=0)
