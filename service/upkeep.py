"""Work in the background: evicting idle streams and removing history past its retention."""

import asyncio
import logging
import time
from contextlib import suppress

from sohmm.service.errors import NoStreamError, ProblemError
from sohmm.service.limits import DEFAULT_PAGE
from sohmm.service.storage import reads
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
    database, start = streams.database, ""

    def forget(stream: Stream) -> None:
        stream.forget_before(database.read_from_thread(reads.first_since, stream.head, cutoff))

    while heads := await database.read(reads.heads, start, DEFAULT_PAGE):
        for head in heads:
            if await database.read(reads.first_since, head, cutoff) > head.first_t:
                with suppress(NoStreamError):
                    await streams.use(head.id, forget)
        start = heads[-1].id + "-"  # the first id after it
