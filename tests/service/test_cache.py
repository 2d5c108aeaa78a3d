"""More streams than fit in memory."""

import asyncio
from contextlib import closing

import numpy as np
import pytest

from sohmm import OnlineHMM
from sohmm.service import loading
from sohmm.service.options import Options
from sohmm.service.samples import Samples, append_samples
from sohmm.service.storage.schema import open_database
from sohmm.service.stream import Stream
from sohmm.service.streams import Streams
from tests.service.support import StreamClient, embedded, joined, reference

AGE = 1500
RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(np.repeat([0, 20, 0, 40, 20], [700, 700, 130, 40, 30])).tolist()


@pytest.fixture
def loads(monkeypatch):
    """The index at which each stream stood when it was loaded from the database."""
    found, replayed = [], loading.Backlog.replayed
    monkeypatch.setattr(
        loading.Backlog, "replayed", lambda self: found.append(self.head.t) or replayed(self)
    )
    return found


def feed_in_turn(location, count, spans, **options):
    """Send each span of the values to all the streams, and return what the cache then holds."""

    async def run(database):
        with closing(Streams(database, Options(batch_processes=0, **options), int)) as streams:
            streams.kernels.ready.set()
            for span in spans:
                values = VALUES[span.start : span.stop]
                for first in range(0, count, 8):
                    series = [Samples(f"s{n}", span, values) for n in range(first, first + 8)]
                    taken = await append_samples(streams, series)
                    assert [one.added for one in taken] == [len(span)] * 8
                    assert streams.cache.room >= 0
            return len(streams.cache)

    with open_database(location) as database:
        return asyncio.run(run(database))


def singly(start, stop):
    return [range(t, t + 1) for t in range(start, stop)]


def test_old_streams_that_fit_only_when_shed_are_seldom_loaded_and_give_the_same_results(
    database, loads
):
    assert feed_in_turn(database, 8, [range(AGE), *singly(AGE, len(VALUES))], cache_mb=1) == 8
    assert 0 < len(loads) < 8 * (len(VALUES) - AGE) / 4
    expected = reference(VALUES, range(len(VALUES)))
    assert any(event["t"] > AGE and event["type"] == "state_born" for event in expected["events"])
    with embedded(database) as http:
        for name in "s0", "s7":
            assert joined([StreamClient(http, name).history()]) == expected


def test_single_posts_and_reads_find_a_shed_stream_whole(tmp_path, loads):
    with embedded(tmp_path / "a.db", cache_mb=1) as http:
        streams = [StreamClient(http) for _ in range(4)]
        replies = [[stream.post(values=VALUES[:AGE])] for stream in streams]
        for value in VALUES[AGE:]:
            for stream, own in zip(streams, replies, strict=True):
                own.append(stream.post(value=value))
        assert 0 < len(loads) < len(VALUES) - AGE
        assert all(joined(own) == reference(VALUES) for own in replies)
        assert http.get("/metrics").text.count("sohmm_stream_expected{") == 4
        engine = OnlineHMM()
        engine.update_many(VALUES)
        for stream in streams:
            snapshot = http.get(f"{stream.path}/snapshot").content
            assert OnlineHMM.from_bytes(snapshot).states() == engine.states()


def test_when_not_even_lean_streams_fit_those_that_do_stay(tmp_path, loads):
    held = feed_in_turn(str(tmp_path / "a.db"), 32, singly(0, 3), cache_mb=1)
    assert 8 <= held < 32
    assert len(loads) <= 2 * (32 - held) + 4  # least recently used first, all 64 would be loads


def test_a_stream_that_grows_between_snapshots_is_weighed_again(monkeypatch):
    monkeypatch.setattr(OnlineHMM, "nbytes", property(lambda engine: 1000 + engine.t))
    stream = Stream.create("a", OnlineHMM())
    stream.seal()
    monkeypatch.setattr(Stream, "needs_snapshot", False)
    for _ in range(100):
        stream.update([1.0], None, new_sequence=False, detail=False)
        stream.seal()
    assert 1080 < stream.nbytes < 1100
