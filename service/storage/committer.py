"""The writing thread. Changes that arrive while it waits for the disk share the next commit."""

import asyncio
import logging
from collections.abc import Sequence
from queue import SimpleQueue
from threading import Thread

from sohmm.service.errors import UnavailableError
from sohmm.service.storage import writes
from sohmm.service.storage.database import Database, Driver
from sohmm.service.storage.rows import Change
from sohmm.service.storage.writes import Outcome

_Waiting = tuple[Change, "asyncio.Future[Outcome]"]

_log = logging.getLogger("sohmm")


class Committer:
    def __init__(self, driver: Driver, max_streams: int) -> None:
        self._database = Database(driver)  # its own connection keeps its page cache warm
        self._max_streams = max_streams
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[_Waiting | None] = SimpleQueue()
        self._thread = Thread(target=self._run, name="sohmm-commit", daemon=True)
        self._thread.start()

    async def commit(self, change: Change) -> Outcome:
        """Return once the change is durable, or was refused."""
        outcome: asyncio.Future[Outcome] = self._loop.create_future()
        self._queue.put((change, outcome))
        return await self._database.in_time(outcome)

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(self._database.driver.patience)
        self._database.close()

    def _run(self) -> None:
        while True:
            taken = [self._queue.get()]
            taken += [self._queue.get() for _ in range(self._queue.qsize())]
            # Whoever gave up waiting has let go of the stream, which may be queued again.
            if group := [waiting for waiting in taken if waiting and not waiting[1].cancelled()]:
                self._loop.call_soon_threadsafe(_settle, group, self._store(group))
            if None in taken:
                return

    def _store(self, group: Sequence[_Waiting]) -> Sequence[Outcome | Exception]:
        try:
            with self._database.transaction(write=True) as connection:
                return writes.store(connection, [change for change, _ in group], self._max_streams)
        except Exception as error:
            _log.error(
                "A commit failed: %s", error, exc_info=not isinstance(error, UnavailableError)
            )
            return [error] * len(group)


def _settle(group: Sequence[_Waiting], outcomes: Sequence[Outcome | Exception]) -> None:
    for (_, future), outcome in zip(group, outcomes, strict=True):
        if future.cancelled():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
