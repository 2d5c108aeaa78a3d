"""What a stream held when `send` began, fetched only as far back as it is needed.

Rows that wait to be sent count as held, so that a file is judged against those before it.
"""

import math
import time
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.service.cli.client import Client
from sohmm.service.cli.overlap import Keys, keys_of, times_of
from sohmm.service.files.chunk import Chunk

_RECENT = 10_000  # rows
_PAGE = 50_000
_FAR_AHEAD = 365 * 86_400


class History:
    """Rows come in the form of `like`, so that equal rows hash alike."""

    def __init__(self, client: Client, stream: dict[str, Any], like: Chunk) -> None:
        self._client, self._like = client, like
        self.id: str = stream["id"]
        self.first: int = stream["first_t"]
        self.length: int = stream["t"] + 1
        self.final_time: float | None = stream["last_time"]
        """That of the last row that has one."""
        self._stored = self.length
        self._expected: list[tuple[int, Chunk]] = []  # each with its first index
        self._records: dict[str, dict[str, Any]] = {}

    def expect(self, rows: Chunk, source: dict[str, Any] | None) -> None:
        """Go on as if these rows were stored, with this record of their source."""
        self._expected.append((self.length, rows))
        self.length += len(rows)
        if source:
            self._records[source["name"]] = source | {"end": self.length}
        if len(known := (times := times_of(rows))[~np.isnan(times)]):
            self.final_time = float(known[-1])
        for cached in ("last_time", "recent_times"):
            vars(self).pop(cached, None)

    @cached_property
    def last_time(self) -> float:
        """One wild time must not make all later rows look old."""
        last = -np.inf if self.final_time is None else self.final_time
        if last > (future := time.time() + _FAR_AHEAD):
            sane = self.recent_times[self.recent_times < future]
            if 2 * len(sane) > len(self.recent_times):
                return float(sane[-1])
        return last

    def sources(self) -> list[dict[str, Any]]:
        records: dict[str, dict[str, Any]] = {}
        following = "" if self._stored else None
        while following is not None:
            page = self._client.get(f"/v1/streams/{self.id}/sources", start=following)
            records |= {record["name"]: record for record in page["sources"]}
            following = page["next"]
        return list((records | self._records).values())

    @cached_property
    def recent_times(self) -> Floats:
        return self.since(max(self.first, self.length - _RECENT), timed=False)[1]

    def first_since(self, moment: float) -> int:
        """Return an index before which no kept row is as late as `moment`."""
        since = f"{math.floor(moment)}.0"  # digits alone could be a date
        path, found = f"/v1/streams/{self.id}/history", [self.length]
        if self._stored:
            found += self._client.get(path, since=since, limit=1)["t"]
        for at, rows in self._expected:
            found += (at + np.flatnonzero(times_of(rows) >= math.floor(moment))[:1]).tolist()
        return int(min(found))

    def since(self, start: int, *, timed: bool) -> tuple[Keys, Floats]:
        """Return the hashes and times of the rows from an index on."""
        keys, times = [np.zeros(0, np.uint64)], [np.zeros(0)]
        starts = range(start, self._stored, _PAGE)
        stored = (self._page(at, min(at + _PAGE, self._stored)) for at in starts)
        expected = (rows[max(0, start - at) :] for at, rows in self._expected)
        for page in chain(stored, expected):
            keys.append(keys_of(page, timed=timed))
            times.append(times_of(page))
        return np.concatenate(keys), np.concatenate(times)

    def _page(self, start: int, end: int) -> Chunk:
        values, times = self._client.history(self.id, start, end)
        seconds, like = np.array(times, float), self._like.values
        if isinstance(like, list):
            return Chunk(values, seconds, None)
        if like.ndim > 1:
            values = [[None] * like.shape[1] if row is None else row for row in values]
        return Chunk(np.array(values, float).reshape(-1, *like.shape[1:]), seconds, None)
