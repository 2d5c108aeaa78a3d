"""The one appender. Changes that arrive together, or while it waits on the disk, share a commit."""

import asyncio
import logging
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice

from sohmm.service.errors import UnavailableError
from sohmm.service.storage import writes
from sohmm.service.storage.database import Access, BusyError, Database
from sohmm.service.storage.rows import Change
from sohmm.service.storage.writes import Outcome

# While a local disk commits this quickly, small changes are written from the event loop: a hop to
# a thread and back would add half as much again. One slower commit moves them to the thread.
_QUICK_SECONDS = 0.002
_QUICK_CHANGES = 32
_PROBE_BYTES = 2**14, 2**22  # the least and the most that a trial write takes

_log = logging.getLogger("sohmm")


class Committer:
    def __init__(self, database: Database, max_streams: int) -> None:
        self.holder = secrets.randbits(63)
        """This process, as the holder of leases on streams."""
        self._database = database
        self._max_streams = max_streams
        self._thread = ThreadPoolExecutor(1, "sohmm-commit")
        self._waiting: dict[asyncio.Future[list[Outcome]], Sequence[Change]] = {}
        self._writing: asyncio.Task[None] | None = None
        self._is_quick = False
        self._failed_bytes = 0

    async def commit(self, changes: Sequence[Change]) -> list[Outcome]:
        """Return once each change is durable, or was refused."""
        outcomes: asyncio.Future[list[Outcome]] = asyncio.get_running_loop().create_future()
        self._waiting[outcomes] = changes
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write())
        return await self._database.in_time(outcomes)

    async def check(self) -> None:
        """After a commit has failed, raise until the database takes a write of that size."""
        if self._failed_bytes:
            await self._database.write(partial(writes.probe, size=self._failed_bytes))
            self._failed_bytes = 0

    def close(self) -> None:
        self._thread.shutdown(wait=not self._database.driver.shared)

    async def _write(self) -> None:
        while self._waiting:
            await self._gather()
            # Whoever gave up waiting has let go of the stream, which may be waiting again.
            group = {key: some for key, some in self._waiting.items() if not key.cancelled()}
            self._waiting, changes = {}, [change for some in group.values() for change in some]
            outcomes = self._store_at_once(changes)
            if outcomes is None:
                storing = self._thread.submit(self._store, changes, Access.WRITE)
                outcomes = await asyncio.wrap_future(storing)
            remaining = iter(() if isinstance(outcomes, Exception) else outcomes)
            for future, some in group.items():
                own = list(islice(remaining, len(some)))
                if future.cancelled():
                    continue
                if isinstance(outcomes, Exception):
                    future.set_exception(outcomes)
                else:
                    future.set_result(own)

    async def _gather(self) -> None:
        """Let requests that the loop has already read catch up, since a sync costs what ten do."""
        count = 0
        while count < len(self._waiting) < _QUICK_CHANGES:
            count = len(self._waiting)
            await asyncio.sleep(0)

    def _store_at_once(self, changes: Sequence[Change]) -> list[Outcome] | Exception | None:
        is_small = len(changes) <= _QUICK_CHANGES and all(change.is_small for change in changes)
        if self._is_quick and is_small:
            with suppress(BusyError):  # a tool outside has the file, and the loop must not wait
                return self._store(changes, Access.WRITE_AT_ONCE)
        return None

    def _store(self, changes: Sequence[Change], access: Access) -> list[Outcome] | Exception:
        began, self._is_quick = time.perf_counter(), False
        driver = self._database.driver
        try:
            with self._database.begun(access) as connection:
                outcomes = writes.store(connection, changes, self._max_streams, driver, self.holder)
        except BusyError:
            raise
        except Exception as error:
            if is_expected := isinstance(error, UnavailableError):
                size = sum(change.nbytes for change in changes)
                self._failed_bytes = min(_PROBE_BYTES[0] + size, _PROBE_BYTES[1])
            _log.error("A commit failed: %s", error, exc_info=not is_expected)
            return error
        self._is_quick = not driver.shared and time.perf_counter() - began < _QUICK_SECONDS
        return outcomes
