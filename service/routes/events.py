"""Events, as JSON pages or as they happen."""

import asyncio
from typing import Annotated, Any

import orjson
from fastapi import Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from sohmm.service.feed import cursor_of, event_json
from sohmm.service.limits import DEFAULT_PAGE, MAX_INDEX
from sohmm.service.replies import json_reply
from sohmm.service.routes import openapi
from sohmm.service.routes.common import Limit, StreamId, accepts, new_router, service_of, streams_of
from sohmm.service.routes.schemas import AllEventsPage, EventPage
from sohmm.service.storage import reads
from sohmm.service.storage.rows import Head

router = new_router("Events")

_SSE = "text/event-stream"
_OR_SSE: dict[int | str, dict[str, Any]] = {200: {"content": {_SSE: openapi.TEXT}}}
_UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}

Start = Annotated[
    int, Query(ge=0, le=MAX_INDEX, description="The first id (across streams, `position`).")
]
NewOnly = Annotated[bool, Query(description="Begin after the events that exist now.")]
LastEventId = Annotated[
    int | None, Header(ge=0, le=MAX_INDEX, description="Resume after this server-sent event.")
]


@router.get("/v1/streams/{id}/events", response_model=EventPage, responses=_OR_SSE)
async def get_events(
    request: Request,
    id: StreamId,
    start: Start = 0,
    limit: Limit = DEFAULT_PAGE,
    new_only: NewOnly = False,
    last_event_id: LastEventId = None,
) -> Response:
    """One stream's events. With `Accept: text/event-stream` they keep coming."""
    head = await streams_of(request).head(id)
    start = _first(start, new_only, last_event_id, head.last_event_id)
    return await _reply(request, head, start, limit)


@router.get("/v1/events", response_model=AllEventsPage, responses=_OR_SSE)
async def get_all_events(
    request: Request,
    start: Start = 0,
    limit: Limit = DEFAULT_PAGE,
    new_only: NewOnly = False,
    last_event_id: LastEventId = None,
) -> Response:
    """Every stream's events, in the order stored. `Accept: text/event-stream` follows them."""
    latest = await streams_of(request).database.read(reads.counter, "events")
    return await _reply(request, None, _first(start, new_only, last_event_id, latest), limit)


def _first(start: int, new_only: bool, last_seen: int | None, latest: int) -> int:
    if last_seen is None:
        return latest + 1 if new_only else start
    # An id not yet issued is from before the stream was made again, or the database restored.
    return last_seen + 1 if last_seen <= latest else 0


async def _reply(request: Request, head: Head | None, start: int, limit: int) -> Response:
    service, across = service_of(request), head is None
    if accepts(request, _SSE):
        return StreamingResponse(await service.feed.follow(head, start), 200, _UNBUFFERED, _SSE)
    incarnation = head.incarnation if head else None
    events = await service.streams.database.read(reads.events, incarnation, start, limit + 1)

    def reply() -> Response:
        page = [orjson.Fragment(event_json(one, across_streams=across)) for one in events[:limit]]
        following = cursor_of(events[limit], across_streams=across) if events[limit:] else None
        return json_reply({"events": page, "next": following})

    return await asyncio.to_thread(reply)
