"""Short work on many streams, with one hop to a thread and one commit for each few hundred."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from sohmm.filters.shedding import ShedError
from sohmm.service import loading
from sohmm.service.errors import UnavailableError
from sohmm.service.loading import Found, MakeEngine
from sohmm.service.patience import pause
from sohmm.service.storage import reads
from sohmm.service.storage.rows import Change
from sohmm.service.storage.writes import Outcome
from sohmm.service.stream import Stream
from sohmm.service.streams import REFUSALS, Streams

T = TypeVar("T")
_Done = tuple[Stream | None, Change | None, T | Exception]

SHORT_LENGTH = 256
"""The most values in short work."""

# A group's streams are in memory and kept from other requests together.
_GROUP_STREAMS, _GROUP_VALUES = 500, 4000
_TRICKLE_LENGTH = 16  # a stream that gets no more at a time does not push others out of memory
_ALONE_AT_ONCE = 16  # enough to share commits, few enough to leave the loop to other requests

_log = logging.getLogger("sohmm")


@dataclass(slots=True)
class Job(Generic[T]):
    work: Callable[[Stream], T]
    create: MakeEngine
    length: int
    """How many values it adds."""


async def use_many(streams: Streams, jobs: Mapping[str, Job[T]]) -> dict[str, T | Exception]:
    """As `Streams.use` for each stream, with a refusal or a 503 in the place of its result."""
    results: dict[str, T | Exception] = {}
    if len(jobs) > _ALONE_AT_ONCE:
        await streams.kernels.ready.wait()
    for group in _groups(jobs) if streams.kernels.ready.is_set() else ():
        try:
            pause()
            await _use_group(streams, group, results)
        except REFUSALS as error:
            return dict.fromkeys(jobs, error) | results
        await streams.evict_excess()
    # These are long, or were busy, or lost a race. They go last so as to hold up no other.
    alone = iter([item for item in jobs.items() if item[0] not in results])

    async def use_alone() -> None:
        for stream_id, job in alone:
            try:
                is_bulk = job.length > SHORT_LENGTH
                results[stream_id] = await streams.use(
                    stream_id, job.work, create=job.create, is_bulk=is_bulk, may_be_shed=True
                )
            except REFUSALS as error:
                results[stream_id] = error

    await asyncio.gather(*(use_alone() for _ in range(_ALONE_AT_ONCE)))
    return results


def _groups(jobs: Mapping[str, Job[T]]) -> list[dict[str, Job[T]]]:
    groups: list[dict[str, Job[T]]] = []
    length = 0
    for stream_id, job in jobs.items():
        if job.length <= SHORT_LENGTH:
            if not groups or len(groups[-1]) == _GROUP_STREAMS or length >= _GROUP_VALUES:
                groups.append({})
                length = 0
            groups[-1][stream_id] = job
            length += job.length
    return groups


async def _use_group(
    streams: Streams, jobs: Mapping[str, Job[T]], results: dict[str, T | Exception]
) -> None:
    database = streams.database
    async with AsyncExitStack() as turns:
        free = (slot for slot in map(streams.cache.slot, jobs) if not slot.users)
        slots = {slot.id: await turns.enter_async_context(slot) for slot in free}
        cached = {slot.id: slot.stream for slot in slots.values()}
        found: dict[str, Found] = dict(cached)
        if unsure := {id: one for id, one in cached.items() if database.driver.shared or not one}:
            found |= await database.read_together(loading.find, unsure)
        if absent := [stream_id for stream_id, one in found.items() if one is None]:
            room = streams.max_streams - await database.read(reads.counter, "streams")
            for stream_id in absent[max(room, 0) :]:  # before making engines for nothing
                results[stream_id] = streams.too_many()
                del found[stream_id]
        for slot in slots.values():
            slot.stream = None
        done = await asyncio.to_thread(_run_all, found, jobs, streams.cache.room)
        if unfinished := dict.fromkeys(id for id in slots if id not in done and id not in results):
            found = await database.read_together(loading.find, unfinished)
            grown = sum(one.nbytes - slots[id].nbytes for id, (one, _, _) in done.items() if one)
            done |= await asyncio.to_thread(_run_all, found, jobs, streams.cache.room - grown)
        changes = {stream_id: change for stream_id, (_, change, _) in done.items() if change}
        outcomes = dict(zip(changes, await streams.commit(list(changes.values())), strict=True))
        for stream_id, (stream, _, result) in done.items():
            outcome = outcomes.get(stream_id, Outcome.STORED)
            if outcome is Outcome.STORED:
                slots[stream_id].stream, results[stream_id] = stream, result
            elif outcome is Outcome.TOO_MANY_STREAMS:
                results[stream_id] = streams.too_many()


def _run_all(found: dict[str, Found], jobs: Mapping[str, Job[T]], room: int) -> dict[str, _Done[T]]:
    """Leaves out the streams that were shed and must be loaded whole."""
    done = {}
    for stream_id in list(found):
        one = found.pop(stream_id)  # so that its memory serves the next
        before = one.nbytes if isinstance(one, Stream) else 0
        with suppress(ShedError):
            done[stream_id] = stream, _, _ = _run(stream_id, one, jobs[stream_id], room + before)
            room -= (stream.nbytes if stream else 0) - before
    return done


def _run(stream_id: str, found: Found, job: Job[T], room: int) -> _Done[T]:
    stream = None
    try:
        stream = loading.opened(stream_id, found, job.create)
        result = job.work(stream)
        if stream.nbytes > room and not stream.is_lean and job.length <= _TRICKLE_LENGTH:
            stream.shed()
        return stream, stream.seal(), result
    except (ShedError, UnavailableError):
        raise  # the rest would each wait for the database too
    except REFUSALS as error:
        return None if stream is None or stream.is_changed else stream, None, error
    except Exception as error:  # a sender would retry for ever, and the other streams starve
        _log.exception("An append to %r failed", stream_id)
        return None, None, error
