"""Work in the background: evicting idle streams and removing history past its retention."""

import asyncio
import logging
import time
from contextlib import suppress

from sohmm.service.errors import NoStreamError, ProblemError
from sohmm.service.limits import DEFAULT_PAGE
from sohmm.service.storage import reads
from sohmm.service.storage.rows import Head
from sohmm.service.stream import Stream
from sohmm.service.streams import Streams

_IDLE_SECONDS = 900.0  # keeps a stream that is fed every five or ten minutes
_SWEEP_SECONDS = 3600.0

_log = logging.getLogger("sohmm")


async def keep_evicting(streams: Streams) -> None:
    while True:
        await asyncio.sleep(_IDLE_SECONDS / 10)
        await streams.evict_idle(_IDLE_SECONDS)


async def keep_forgetting(streams: Streams, days: float) -> None:
    seconds = days * 86_400
    while True:
        try:
            await _forget_older(streams, time.time() - seconds)
        except ProblemError as error:
            _log.error("Old history was not removed: %s", error)
        await asyncio.sleep(min(_SWEEP_SECONDS, max(seconds, 1)))


async def _forget_older(streams: Streams, cutoff: float) -> None:
    start = ""
    while heads := await streams.database.read(reads.heads, start, DEFAULT_PAGE):
        for head in heads:
            if await streams.database.run(_first_kept, streams, head, cutoff) > head.first_t:
                with suppress(NoStreamError):
                    await streams.use(head.id, lambda stream: _forget(streams, stream, cutoff))
        start = heads[-1].id + "-"  # the first id after it


def _forget(streams: Streams, stream: Stream, cutoff: float) -> None:
    stream.forget_before(_first_kept(streams, stream.head, cutoff))


def _first_kept(streams: Streams, head: Head, cutoff: float) -> int:
    first = streams.database.query(reads.first_stored_since, head.incarnation, cutoff)
    return head.t + 1 if first is None else first
