"""Work in the background: giving back memory, and removing history past its retention."""

import asyncio
import ctypes
import logging
import mmap
import sys
import time
from pathlib import Path

from sohmm.service.errors import NoStreamError, ProblemError
from sohmm.service.limits import DEFAULT_PAGE
from sohmm.service.storage import reads
from sohmm.service.stream import Stream
from sohmm.service.streams import Streams

_IDLE_SECONDS = 900.0  # keeps a stream that is fed every five or ten minutes
_SWEEP_SECONDS = 3600.0
_TRIM_SECONDS, _TRIM_BYTES = 0.5, 32 * 2**20  # between looks, and the growth that calls for a trim

_log = logging.getLogger("sohmm")


async def keep_evicting(streams: Streams) -> None:
    while True:
        await asyncio.sleep(_IDLE_SECONDS / 10)
        await streams.evict_idle(_IDLE_SECONDS)


async def keep_trimming() -> None:
    """glibc keeps the holes that shed streams leave, which would double a full cache's memory."""
    statm = Path("/proc/self/statm")
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None

    def resident() -> int:
        return int(statm.read_text().split()[1]) * mmap.PAGESIZE

    least = 0
    while trim and statm.exists():
        if resident() > least + _TRIM_BYTES:
            await asyncio.to_thread(trim, ctypes.c_size_t(0))
            least = resident()
        await asyncio.sleep(_TRIM_SECONDS)
        least = min(least, resident())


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
            first = await streams.database.read(reads.first_since, head, cutoff)
            try:
                if first > head.first_t:
                    await _forget(streams, head.id, cutoff, first)
            except NoStreamError:
                pass
            except ProblemError as error:
                _log.error("Some old history of %r was not removed: %s", head.id, error)
        start = heads[-1].id + "-"  # the first id after it


async def _forget(streams: Streams, stream_id: str, cutoff: float, first: int) -> None:
    """What the snapshot covers goes first, since a newer one needs room and a sound engine."""
    head = await streams.forget(stream_id, cutoff)
    if head is not None and head.first_t < first:
        await streams.use(stream_id, Stream.save)
        await streams.forget(stream_id, cutoff)
