"""Server-sent events. Each reader pages through the database at its own pace.

Writers only raise a flag, so a slow reader costs them nothing and nothing is buffered for it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import orjson
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event

from sohmm.service.errors import ProblemError, UnavailableError
from sohmm.service.limits import DEFAULT_PAGE, MAX_EVENT_READERS
from sohmm.service.storage import reads
from sohmm.service.storage.database import Database
from sohmm.service.storage.rows import Head, StoredEvent

_PAUSE_SECONDS = 0.05  # between looks, so that a burst of events is one query a reader
_POLL_SECONDS = 0.2  # for the events of other replicas
_KEEPALIVE_SECONDS = 15.0


def event_json(event: StoredEvent, *, across_streams: bool) -> bytes:
    if not across_streams:
        return event.json
    origin = {"stream": event.stream, "position": event.position}
    return orjson.dumps(orjson.loads(event.json) | origin)


def cursor_of(event: StoredEvent, *, across_streams: bool) -> int:
    return event.position if across_streams else event.id


class Feed:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._news = asyncio.Event()
        self._readers: dict[asyncio.Event, str | None] = {}  # to the stream followed
        self._is_closed = False

    def notify(self) -> None:
        self._news.set()

    def close(self) -> None:
        """End every reader's reply, which would otherwise hold up shutdown."""
        self._is_closed = True
        for alarm in self._readers:
            alarm.set()

    async def watch(self, position: int) -> None:
        """Wake the readers whose streams have events after `position`, for ever."""
        patience = _POLL_SECONDS if self._database.driver.shared else None
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), patience if self._readers else None)
            self._news.clear()
            with suppress(UnavailableError):
                if not self._readers:
                    latest = await self._database.read(reads.counter, "events")
                    position = position if self._readers else latest
                elif changed := await self._database.read(reads.latest_positions, position):
                    position = max(changed.values())
                    for alarm, stream_id in self._readers.items():
                        if stream_id is None or stream_id in changed:
                            alarm.set()
            await asyncio.sleep(_PAUSE_SECONDS)

    async def follow(self, head: Head | None, start: int) -> AsyncIterator[bytes]:
        """Return one stream's events from an id, or every stream's from a position."""
        if len(self._readers) >= MAX_EVENT_READERS:
            raise ProblemError(
                429,
                f"this server has its limit of {MAX_EVENT_READERS} event readers; "
                "one reader of /v1/events can follow every stream",
            )
        frames = self._frames(head, start)
        await anext(frames)
        return frames

    async def _frames(self, head: Head | None, start: int) -> AsyncIterator[bytes]:
        alarm, across = asyncio.Event(), head is None
        self._readers[alarm], incarnation = (head.id, head.incarnation) if head else (None, None)
        self.notify()
        try:
            yield b""  # now it counts as a reader, until it ends or is dropped
            yield KEEPALIVE_COMMENT  # so that proxies pass the headers on now
            while not self._is_closed:
                alarm.clear()
                events = await self._database.read(reads.events, incarnation, start, DEFAULT_PAGE)
                if events:
                    yield b"".join(_frame(event, across) for event in events)
                    start = cursor_of(events[-1], across_streams=across) + 1
                elif head and await self._is_deleted(head):
                    return
                if len(events) < DEFAULT_PAGE:
                    try:
                        await asyncio.wait_for(alarm.wait(), _KEEPALIVE_SECONDS)
                    except TimeoutError:
                        yield KEEPALIVE_COMMENT
        except UnavailableError:
            return  # the client reconnects with Last-Event-ID
        finally:
            del self._readers[alarm]

    async def _is_deleted(self, head: Head) -> bool:
        now = await self._database.read(reads.head, head.id)
        return now is None or now.incarnation != head.incarnation


def _frame(event: StoredEvent, across_streams: bool) -> bytes:
    return format_sse_event(
        data_str=event_json(event, across_streams=across_streams).decode(),
        id=str(cursor_of(event, across_streams=across_streams)),
    )
