"""Bringing a stream in memory up to what the database holds."""

import math
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sohmm.filters.errors import InputError
from sohmm.filters.online import OnlineHMM
from sohmm.service.errors import DamagedError, NoStreamError
from sohmm.service.storage import reads
from sohmm.service.storage.database import Connection
from sohmm.service.storage.records import Records
from sohmm.service.storage.rows import Head
from sohmm.service.stream import Stream

MakeEngine = Callable[[], OnlineHMM]

_UNCOMPRESSED = b"sohmm"  # how a snapshot of database format 1 begins


@dataclass
class Backlog:
    """What the database knows of a stream beyond a cached copy, if there is one."""

    head: Head
    base: Stream | bytes
    records: Records
    """Those that the base has not seen."""
    tail: Records | None

    @classmethod
    def read(cls, connection: Connection, head: Head, cached: Stream | None) -> "Backlog":
        """The connection must be in a transaction in which `head` is current."""
        if cached and (
            cached.head.incarnation != head.incarnation or cached.head.version >= head.version
        ):
            cached = None  # the stream was made again, or the database restored
        if cached and cached.is_shed:
            cached = None
        stored = reads.snapshot(connection, head.incarnation, cached.head.version if cached else 0)
        base: Stream | bytes
        t, base = stored or ((cached.head.t, cached) if cached else (head.t, b""))
        unseen = reads.records(connection, head.incarnation, t + 1, head.t + 1)
        return cls(head, base, unseen, reads.tail(connection, head.incarnation))

    def replayed(self) -> Stream:
        """Bring the engine to where the database is. Published results are not recomputed."""
        try:
            stream = self.base
            if isinstance(stream, bytes):
                is_old = stream.startswith(_UNCOMPRESSED)
                engine = OnlineHMM.from_bytes(stream if is_old else zlib.decompress(stream))
                size, stream = len(stream), Stream(self.head, engine)
                stream.saved_bytes = size
                if is_old:  # its next change or eviction replaces it, so it is converted only once
                    stream.replay_seconds = math.inf
            began = time.thread_time()
            for part in self.records.sequences():
                stream.engine.replay(
                    part.value,
                    part["time"],
                    new_sequence=bool(part.table["new_sequence"][0]),
                    events_issued=self.head.last_event_id,
                )
        except zlib.error:
            raise DamagedError(self.head.id, "its checkpoint is damaged or lost") from None
        except InputError as error:
            raise DamagedError(self.head.id, str(error)) from error
        if stream.engine.t != self.head.t:
            raise DamagedError(self.head.id, "it has lost values")
        stream.replay_seconds += time.thread_time() - began
        stream.head, stream.tail = self.head, self.tail
        stream.weigh()
        return stream


Found = Stream | Backlog | None
"""A cached stream that is current, what it takes to load one, or None if there is none."""


def find(connection: Connection, cached: Mapping[str, Stream | None]) -> dict[str, Found]:
    """Needs a transaction, which it keeps short by only reading."""
    found: dict[str, Found] = dict.fromkeys(cached)
    for head in reads.heads_of(connection, list(cached)):
        stream = cached[head.id]
        is_current = stream is not None and stream.head == head
        found[head.id] = stream if is_current else Backlog.read(connection, head, stream)
    return found


def opened(stream_id: str, found: Found, create: MakeEngine | None) -> Stream:
    if isinstance(found, Backlog):
        return found.replayed()
    if found is not None:
        return found
    if create is None:
        raise NoStreamError(stream_id)
    return Stream.create(stream_id, create())
