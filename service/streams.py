"""The way to every stream. The database is the truth, and this process a cache of it.

A stream's turn is held through its commit, so nothing uncommitted is ever seen. If a commit fails,
or its outcome is unknown, the cached stream is dropped and the next request loads it again. No
engine runs inside a transaction: a change is computed first, and stored only if no other process
has changed the stream meanwhile.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

from sohmm.filters.errors import InputError, NotEnoughDataError
from sohmm.filters.online import OnlineHMM
from sohmm.filters.shedding import ShedError
from sohmm.service import loading, pool
from sohmm.service.cache import Cache, Slot
from sohmm.service.errors import NoStreamError, ProblemError, UnavailableError
from sohmm.service.kernels import Kernels
from sohmm.service.loading import Found, MakeEngine
from sohmm.service.options import Options
from sohmm.service.patience import Shutdown, pause
from sohmm.service.storage import reads, removals
from sohmm.service.storage.committer import Committer
from sohmm.service.storage.cursors import leased_stream
from sohmm.service.storage.database import Access, Database
from sohmm.service.storage.rows import Change, Head
from sohmm.service.storage.writes import Outcome
from sohmm.service.stream import Stream
from sohmm.service.threads import Threads

T = TypeVar("T")
IsQuick = Callable[[Stream], bool]

REFUSALS = (InputError, NotEnoughDataError, ProblemError)

_CHEAP_REPLAY_SECONDS = 0.002  # replaying this much costs less than writing a snapshot
_EVICTED_AT_ONCE = 64
# More batches at once only fight over the GIL. One that outlasts its turn runs on beside the next.
_BULK_AT_ONCE, _TURN_SECONDS = 2, 0.2
_POOLED_AT_ONCE = 16  # enough that each process of the pool finds its own streams waiting
_TRUSTED_AFTER = 8  # looks in a row that found no other process writing to a stream


@dataclass(slots=True)
class _Task(Generic[T]):
    """The arguments of `use`."""

    work: Callable[[Stream], T]
    create: MakeEngine | None
    is_quick: IsQuick | None
    is_bulk: bool
    may_be_shed: bool
    is_append: bool

    def is_quick_on(self, stream: Stream | None) -> bool:
        return bool(stream and self.is_quick and not stream.is_packed and self.is_quick(stream))


class Streams:
    def __init__(self, database: Database, options: Options, on_events: Callable[[], None]) -> None:
        self.database = database
        self.pool = pool.Pool(pool.size_for(options))
        self.cache = Cache(options.cache_mb * 2**20, lambda: self.pool.nbytes)
        self.committer = Committer(database, options.max_streams)
        self.kernels = Kernels()
        self.threads = Threads()
        self.max_streams = options.max_streams
        self.shutdown = Shutdown()
        self._on_events = on_events
        self._bulk = asyncio.Semaphore(_BULK_AT_ONCE)
        self._pooled = asyncio.Semaphore(max(_POOLED_AT_ONCE, 2 * self.pool.most))

    async def head(self, stream_id: str) -> Head:
        """Return the stream's committed row, without loading its engine."""
        head = await self.database.read(reads.head, stream_id)
        if head is None:
            raise NoStreamError(stream_id)
        return head

    async def read(
        self, stream_id: str, work: Callable[[OnlineHMM], T], *, is_quick: IsQuick | None = None
    ) -> T:
        return await self.use(stream_id, lambda stream: work(stream.engine), is_quick=is_quick)

    async def use(
        self,
        stream_id: str,
        work: Callable[[Stream], T],
        *,
        create: MakeEngine | None = None,
        is_quick: IsQuick | None = None,
        is_bulk: bool = False,
        may_be_shed: bool = False,
        is_append: bool = False,
    ) -> T:
        """Run `work` on the up-to-date stream and commit what it changed.

        It runs in a thread unless `is_quick` says otherwise, and runs again if another replica
        wrote first. With `create`, a stream that does not exist is made. Bulk work waits its turn,
        and its updates may run in the pool. `may_be_shed` is for work that needs only the filter.
        `is_append` says that it nearly always commits, which is itself a check for staleness.
        """
        task = _Task(work, create, is_quick, is_bulk, may_be_shed and not is_bulk, is_append)
        if not is_bulk:
            self.pool.note_short_work()
        if self.kernels.are_complete:
            return await self._use(stream_id, task)
        if is_bulk:
            await self.kernels.ready.wait()
        return await self.kernels.sooner(
            partial(self._use, stream_id, replace(task, is_quick=None))
        )

    async def _use(self, stream_id: str, task: _Task[T]) -> T:
        async with self.cache.slot(stream_id) as slot:
            attempt = partial(self._attempt, slot, task)
            if not (results := await attempt()):
                # The others wait this time, or long work would lose every race to short work.
                async with leased_stream(self.database, stream_id, self.committer.holder, pause):
                    while not (results := await attempt()):
                        pass
        if self.cache.room < 0:
            await self.evict_excess()
        return results[0]

    async def commit(self, changes: Sequence[Change]) -> list[Outcome]:
        outcomes = await self.committer.commit(changes) if changes else []
        if any(change.events for change in changes):
            self._on_events()
        return outcomes

    async def delete(self, stream_id: str) -> None:
        delete = partial(removals.delete, driver=self.database.driver, stream_id=stream_id)
        async with self.cache.slot(stream_id) as slot:
            slot.stream = None
            if not await self.database.write(delete, Access.FREE):
                raise NoStreamError(stream_id)

    async def forget(self, stream_id: str, cutoff: float) -> Head | None:
        """Remove the history that was stored before a time and that the snapshot covers."""
        driver = self.database.driver
        forget = partial(removals.forget, driver=driver, stream_id=stream_id, cutoff=cutoff)
        async with self.cache.slot(stream_id) as slot:
            stream, slot.stream = slot.stream, None
            head = await self.database.write(forget, Access.FREE)
            if stream and head and not driver.shared:  # or it catches up, as with any other change
                stream.head, stream.tail = head, stream.tail if head.first_t <= head.t else None
            slot.stream = stream
        return head

    async def evict_excess(self) -> None:
        while True:
            if slots := list(islice(self.cache.to_shed(), _EVICTED_AT_ONCE)):
                await self._free(slots, keep=True)
            elif slots := list(islice(self.cache.to_evict(), _EVICTED_AT_ONCE)):
                await self._free(slots, keep=False)
            else:
                return

    async def evict_idle(self, seconds: float) -> None:
        deadline = time.monotonic() - seconds
        while slots := list(islice(self.cache.unused(deadline), _EVICTED_AT_ONCE)):
            await self._free(slots, keep=False)
        self.pool.end_idle(seconds)

    def stop(self) -> None:
        """Have long work give up, within the grace period."""
        self.shutdown.begin()
        self.database.driver.is_stopping = True

    def close(self) -> None:
        self.pool.close()
        self.committer.close()

    def too_many(self) -> ProblemError:
        return ProblemError(
            409,
            f"this server holds at most {self.max_streams} streams; "
            "delete some, or raise SOHMM_MAX_STREAMS",
        )

    async def _attempt(self, slot: Slot, task: _Task[T]) -> tuple[T] | None:
        """Return None if another process changed the stream first."""
        pause()
        is_trusted = (
            slot.streak >= _TRUSTED_AFTER and task.is_append and task.is_quick_on(slot.stream)
        )
        found = await self._take(slot, task.may_be_shed, is_trusted)
        stream = found if isinstance(found, Stream) else None

        def opened() -> Stream:
            nonlocal stream
            stream = loading.opened(slot.id, found, task.create)
            return stream

        def run(stream: Stream) -> tuple[T, Change | None]:
            return task.work(stream), stream.seal()

        try:
            if stream and task.is_quick_on(stream):
                result, is_slow = task.work(stream), stream.needs_snapshot
                change = await asyncio.to_thread(stream.seal) if is_slow else stream.seal()
            elif task.is_bulk:
                result, change = await self.in_turn(run, stream or await asyncio.to_thread(opened))
            elif task.is_append:
                result, change = await self.threads.run_brief(lambda: run(opened()))
            else:
                result, change = await asyncio.to_thread(lambda: run(opened()))
        except ShedError:
            return await self._attempt(slot, replace(task, may_be_shed=False))
        except REFUSALS:
            slot.stream = None if stream is None or stream.is_changed else stream
            if not is_trusted:
                raise
            return await self._attempt(slot, replace(task, is_append=False))
        if is_trusted and change is None:  # so no commit would tell if the answer were stale
            slot.stream = stream
            return await self._attempt(slot, replace(task, is_append=False))
        [outcome] = await self.commit([change]) if change else [Outcome.STORED]
        if outcome is Outcome.TOO_MANY_STREAMS:
            raise self.too_many()
        if outcome is Outcome.OUTDATED:
            slot.streak = 0
            return None
        slot.stream = stream
        return (result,)

    async def _take(self, slot: Slot, may_be_shed: bool, is_trusted: bool) -> Found:
        """Take the stream out of its slot, to which it returns only if all goes well."""
        stream, is_current = slot.stream, True
        if stream is not None and stream.is_shed and not may_be_shed:
            stream = None
        if stream is not None and self.database.driver.shared and not is_trusted:
            is_current = await self.database.read(reads.head, slot.id) == stream.head
            slot.streak = (slot.streak + 1) * is_current
        slot.stream = None
        if stream is not None and is_current:
            return stream
        return (await self.database.read_together(loading.find, {slot.id: stream}))[slot.id]

    async def in_turn(self, work: Callable[[Stream], T], stream: Stream, /) -> T:
        """Run bulk work on a stream that the caller has to itself."""
        stream.pool = self.pool
        async with self._pooled if len(self.pool) else self._bulk:
            running = asyncio.ensure_future(asyncio.to_thread(work, stream))
            await asyncio.wait([running], timeout=_TURN_SECONDS)
        try:
            return await running
        finally:
            stream.pool = None

    async def _free(self, slots: Sequence[Slot], *, keep: bool) -> None:
        """Shed streams, or evict them. The slots are unused, so entering them does not wait."""
        async with AsyncExitStack() as turns:
            taken: dict[Slot, Stream] = {}
            for slot in slots:
                await turns.enter_async_context(slot)
                stream, slot.stream = slot.stream, None
                self.cache.account(slot)  # at once, or other requests would evict on its behalf
                if stream is not None and (keep or _is_worth_saving(stream)):
                    taken[slot] = stream

            def seal(stream: Stream) -> Change | None:
                stream.shed() if keep else stream.save()
                return stream.seal()

            sealed = await asyncio.to_thread(list, map(seal, taken.values())) if taken else []
            changes = {slot: change for slot, change in zip(taken, sealed, strict=True) if change}
            outcomes: dict[Slot, Outcome] = {}
            with suppress(UnavailableError):  # the snapshots only save time
                outcomes |= zip(changes, await self.commit(list(changes.values())), strict=True)
            for slot, stream in taken.items() if keep else ():
                if slot not in changes or outcomes.get(slot) is Outcome.STORED:
                    slot.stream = stream


def _is_worth_saving(stream: Stream) -> bool:
    return stream.replay_seconds > _CHEAP_REPLAY_SECONDS and not stream.is_shed
