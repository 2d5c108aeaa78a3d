"""The one writer. Changes that arrive together, or while it waits for the disk, share a commit."""

import asyncio
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from sohmm.service.errors import UnavailableError
from sohmm.service.storage import writes
from sohmm.service.storage.database import Database, Driver
from sohmm.service.storage.rows import Change
from sohmm.service.storage.writes import Outcome

# While a local disk commits this quickly, small changes are written from the event loop: a hop to
# a thread and back would add half as much again. One slower commit moves them to the thread.
_QUICK_SECONDS = 0.002

_log = logging.getLogger("sohmm")


class Committer:
    def __init__(self, driver: Driver, max_streams: int) -> None:
        self._database = Database(driver)  # its own connection keeps its page cache warm
        self._max_streams = max_streams
        self._thread = ThreadPoolExecutor(1, "sohmm-commit")
        self._waiting: dict[asyncio.Future[Outcome], Change] = {}
        self._writing: asyncio.Task[None] | None = None
        self._is_quick = False

    async def commit(self, change: Change) -> Outcome:
        """Return once the change is durable, or was refused."""
        outcome: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting[outcome] = change
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write())
        return await self._database.in_time(outcome)

    def close(self) -> None:
        self._thread.shutdown(wait=not self._database.driver.shared)
        self._database.close()

    async def _write(self) -> None:
        while self._waiting:
            # Whoever gave up waiting has let go of the stream, which may be waiting again.
            group = {key: change for key, change in self._waiting.items() if not key.cancelled()}
            self._waiting, changes = {}, list(group.values())
            if self._is_quick and all(change.is_small for change in changes):
                outcomes = self._store(changes)
            else:
                outcomes = await asyncio.wrap_future(self._thread.submit(self._store, changes))
            for future, outcome in zip(group, outcomes, strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)

    def _store(self, changes: Sequence[Change]) -> Sequence[Outcome | Exception]:
        began, self._is_quick = time.perf_counter(), False
        try:
            with self._database.transaction(write=True) as connection:
                outcomes = writes.store(connection, changes, self._max_streams)
        except Exception as error:
            is_expected = isinstance(error, UnavailableError)
            _log.error("A commit failed: %s", error, exc_info=not is_expected)
            return [error] * len(changes)
        is_alone = not self._database.driver.shared  # or it might wait for another's lock
        self._is_quick = is_alone and time.perf_counter() - began < _QUICK_SECONDS
        return outcomes
