import math
import sqlite3
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cramjam import snappy

from sohmm.service.connectors.prompb import COUNTER, GAUGE
from sohmm.service.limits import MAX_BODY_BYTES
from sohmm.service.storage import writes
from tests.connectors.peers import REMOTE_WRITE, only_stream, packed, samples_of, tagged, write
from tests.service.support import embedded, metric, problem, reference

T = 1_700_000_000
[STALE] = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000002))


def counted(http, outcome):
    return metric(http, f'sohmm_samples_total{{outcome="{outcome}",protocol="remote_write"}}') or 0


def test_a_series_becomes_a_stream_with_its_labels(service):
    labels = {"__name__": "heat", "room": 'Küche "1"\n<b>', "floor": "007"}
    reply = write(service, (labels | {"unset": ""}, [(T + 0.125, 1.5), (T + 15, -2)]))
    assert (reply.status_code, reply.content) == (204, b"")
    stream = only_stream(service, __name__="heat")
    assert stream.get()["tags"] == labels
    assert samples_of(stream) == [(T + 0.125, 1.5), (T + 15, -2)]


def test_retries_and_duplicates_are_stored_once_and_late_samples_counted(database):
    a, b = {"__name__": "a"}, {"__name__": "b"}
    with embedded(database) as http:
        before = {name: counted(http, name) for name in ("stored", "repeated", "late")}
        first = [(a, [(T, 1)]), (a, [(T + 30, 2), (T + 30, 2)])]
        with ThreadPoolExecutor(3) as threads:
            assert set(threads.map(lambda _: write(http, *first).status_code, range(3))) == {204}
        reply = write(http, (a, [(T + 15, 9), (T + 45, 3)]), (b, [(T, 4)]))
        assert reply.status_code == 204
        assert samples_of(only_stream(http, **a)) == [(T, 1), (T + 30, 2), (T + 45, 3)]
        assert samples_of(only_stream(http, **b)) == [(T, 4)]
        added = {name: counted(http, name) - count for name, count in before.items()}
        assert added == {"stored": 4, "repeated": 7, "late": 1}


def test_a_stale_marker_is_no_value_and_other_nans_are_missing_ones(service):
    values = [1, STALE, math.nan, math.inf, 2]
    write(service, ({"__name__": "ends"}, list(enumerate(values, T))))
    write(service, ({"__name__": "ended"}, [(T, STALE)]))
    stored = samples_of(only_stream(service, __name__="ends"))
    assert stored == [(T, 1), (T + 2, None), (T + 3, None), (T + 4, 2)]
    assert tagged(service, __name__="ended") == []


def test_buckets_and_our_own_metrics_are_left_out(service):
    series = [
        {"__name__": "wait_seconds_bucket", "le": "0.5"},
        {"__name__": "sohmm_stream_state"},
        {"__name__": "ALERTS"},
        {"__name__": "water_bucket"},
        {"__name__": "wait_seconds", "quantile": "0.5"},
    ]
    assert write(service, *((one | {"job": "few"}, [(T, 1)]) for one in series)).status_code == 204
    names = {stream["tags"]["__name__"] for stream in tagged(service, job="few")}
    assert names == {"water_bucket", "wait_seconds"}


def test_counters_are_modelled_by_their_rate(service, caplog):
    names = ["a_total", "b_count", "c_sum", "declared", "queue_count", "level", "x_total:rate5m"]
    types = [("declared", COUNTER), ("queue_count", GAUGE)]
    write(service, *(({"__name__": name, "job": "rates"}, [(T, 1)]) for name in names), types=types)
    streams = [only_stream(service, __name__=name, job="rates") for name in names]
    transforms = [stream.get()["settings"]["transform"] for stream in streams]
    assert transforms == ["rate"] * 4 + [None] * 3
    assert write(service, types=[("b_count", GAUGE)]).status_code == 204
    assert "'b_count' is a gauge" in caplog.text


@pytest.mark.parametrize(
    ("name", "kind", "transform"), [("late_count", GAUGE, None), ("late_reads", COUNTER, "rate")]
)
def test_a_type_that_comes_after_the_first_samples_puts_the_stream_right(
    service, name, kind, transform
):
    series, named = {"__name__": name, "job": "plain"}, {"__name__": name, "job": "named"}
    samples = [(T + 15 * n, 1000.0 + 30 * n + n % 3) for n in range(40)]
    write(service, (series, samples[:4]), (named, samples[:4]))
    stream, other = only_stream(service, **series), only_stream(service, **named)
    published, wrong = stream.history(), stream.get()["settings"]["transform"]
    assert wrong != transform
    service.patch(f"{other.path}/states/1", json={"name": "mine"}).raise_for_status()
    write(service, types=[(name, kind)])
    write(service, (series, samples[4:]), (named, samples[4:]))
    assert stream.get()["settings"]["transform"] == transform
    assert other.get()["settings"]["transform"] == wrong
    assert samples_of(stream) == samples
    times, values = zip(*samples, strict=True)
    right = reference(values, times, transform=transform)["log_predictive"]
    assert stream.history()["log_predictive"] == published["log_predictive"] + right[4:]


def test_a_bad_series_is_named_and_does_not_cost_the_others(service):
    good = {"__name__": "good"}
    for step, (bad, cause) in enumerate(
        [
            (([("__name__", "twice"), ("a", "1"), ("a", "2")], [(T, 1)]), "repeats one"),
            (({}, [(T, 1)]), "no labels"),
            (({"__name__": "long", "a": "x" * 5000}, [(T, 1)]), "bytes long"),
            ((good, [(time.time() + 10 * 86_400, 1)]), "ahead"),
        ]
    ):
        detail = problem(write(service, bad, (good, [(T + step, step)])), 400)
        assert "1 of 2 samples" in detail
        assert cause in detail
    write(service, (good, [(T + 4, 4)]))
    assert samples_of(only_stream(service, **good)) == [(T + step, step) for step in range(5)]


def test_series_past_the_limit_are_counted_and_the_others_go_on(tmp_path):
    with embedded(tmp_path / "a.db", max_streams=2) as http:
        before = counted(http, "over_limit")
        for step in range(2):
            reply = write(http, *(({"__name__": name}, [(T + step, 1)]) for name in "abc"))
            assert "SOHMM_MAX_STREAMS" in problem(reply, 400)
        assert [stream["t"] for stream in tagged(http)] == [1, 1]
        assert counted(http, "over_limit") - before == 2


def test_a_failed_commit_asks_for_a_retry_which_mends_it(service, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    labels = {"__name__": "retried"}
    write(service, (labels, [(T, 1)]))
    with monkeypatch.context() as patch:
        patch.setattr(writes, "store", fail)
        problem(write(service, (labels, [(T + 1, 2)])), 503)
    assert write(service, (labels, [(T + 1, 2)])).status_code == 204
    assert samples_of(only_stream(service, **labels)) == [(T, 1), (T + 1, 2)]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Type": "application/x-protobuf;proto=io.prometheus.write.v2.Request"}, 415),
        ({"Content-Type": "application/json"}, 415),
        ({"Content-Encoding": "zstd"}, 415),
        ({"Content-Type": "application/x-protobuf; proto=prometheus.WriteRequest"}, 204),
    ],
)
def test_only_version_1_is_taken(service, headers, status):
    reply = service.post("/api/v1/write", content=packed(), headers=REMOTE_WRITE | headers)
    assert reply.status_code == status


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (bytes(snappy.compress_raw(bytes(MAX_BODY_BYTES + 1))), 413, "unpacked"),
        (b"\xff\xff\xff\xff\x0f", 413, "unpacked"),
        (bytes(snappy.compress_raw(b"\x0a\x00" * 300_000)), 413, "samples"),
        (bytes(snappy.compress(b"framed")), 400, "block format"),
        (bytes(snappy.compress_raw(b"\x0a\x7fshort")), 400, "WriteRequest"),
        (packed(({"__name__": "cut"}, [(T, 1)]))[:-3], 400, "WriteRequest"),
    ],
    ids=["large", "claims 4 GB", "many series", "framed", "not protobuf", "cut short"],
)
def test_a_body_that_no_retry_mends_is_a_4xx(service, body, status, cause):
    reply = service.post("/api/v1/write", content=body, headers=REMOTE_WRITE)
    assert cause in problem(reply, status)
