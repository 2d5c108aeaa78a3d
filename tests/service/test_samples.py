"""The way in for senders of many series."""

import asyncio
from contextlib import closing

import pytest

from sohmm.filters.errors import InputError
from sohmm.service.errors import UnavailableError
from sohmm.service.options import Options
from sohmm.service.samples import Samples, append_samples
from sohmm.service.storage import writes
from sohmm.service.storage.schema import open_database
from sohmm.service.streams import Streams
from tests.service.support import StreamClient, embedded, joined, reference, regimes


def append(location, *calls, **options):
    """Make each call in turn, and return what each gave."""

    async def run(database):
        with closing(Streams(database, Options(**options), lambda: None)) as streams:
            streams.kernels.ready.set()
            return [await append_samples(streams, series) for series in calls]

    with open_database(location) as database:
        return asyncio.run(run(database))


@pytest.mark.parametrize("cache_mb", [0, 512])
def test_samples_one_by_one_give_the_engines_results(database, cache_mb, monkeypatch):
    def counted(connection, changes, *rest):
        commits.append(len(changes))
        return store(connection, changes, *rest)

    commits, store, values = [], writes.store, regimes([0, 20], 21)
    monkeypatch.setattr(writes, "store", counted)
    calls = (
        [Samples(name, [t], [value], {"job": name}, lambda: {"seed": 3}) for name in "cab"]
        for t, value in enumerate(values)
    )
    append(database, *calls, cache_mb=cache_mb)
    assert commits.count(3) >= len(values)
    with embedded(database) as http:
        stream = StreamClient(http, "b")
        assert (stream.get()["tags"], stream.get()["settings"]["seed"]) == ({"job": "b"}, 3)
        history = joined([stream.history()])
    assert all(event.pop("tags") for event in history["events"])
    assert history == reference(values, range(len(values)), seed=3)


def test_repeated_and_late_samples_are_counted(database):
    first = Samples("a", [30, 10, 20, 30], [3, 1, 2, 9])
    again = Samples("a", [10, 15, 30, 40], [1, 0, 3, 4])
    assert append(database, [first], [again]) == [[(3, 1, 0)], [(1, 2, 1)]]
    with embedded(database) as http:
        assert StreamClient(http, "a").history()["value"] == [1, 2, 3, 4]


def test_a_series_fails_alone(database):
    first = [Samples(name, [1], [1.0]) for name in "ab"]
    second = [Samples("a", [2], ["x"]), *(Samples(name, [2], [2.0]) for name in "bcd")]
    _, (refused, old, new, beyond) = append(database, first, second, max_streams=3)
    assert isinstance(refused, InputError)
    assert (old.added, new.added, beyond.status) == (1, 1, 409)


def test_a_failed_commit_is_raised(tmp_path, monkeypatch):
    def fail(*_):
        raise UnavailableError("the disk is full")

    monkeypatch.setattr(writes, "store", fail)
    with pytest.raises(UnavailableError):
        append(str(tmp_path / "a.db"), [Samples("a", [1], [1.0])])
