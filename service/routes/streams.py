"""Making, listing, changing, moving and deleting streams."""

import asyncio
from typing import Annotated, Any

from fastapi import Query, Request, Response

from sohmm.filters.online import OnlineHMM
from sohmm.filters.settings import Settings
from sohmm.service import bodies
from sohmm.service.errors import ProblemError
from sohmm.service.limits import DEFAULT_PAGE, MAX_SNAPSHOT_BYTES
from sohmm.service.replies import json_reply
from sohmm.service.routes import openapi
from sohmm.service.routes.common import Limit, StreamId, new_router, service_of, streams_of
from sohmm.service.routes.schemas import LearningBody, StreamPage, StreamReply
from sohmm.service.storage import reads
from sohmm.service.stream import Stream

router = new_router("Streams")

_MADE: dict[int | str, dict[str, Any]] = {201: {"model": StreamReply, "description": "Made."}}


@router.get("/v1/streams", response_model=StreamPage)
async def list_streams(
    request: Request,
    start: Annotated[
        str, Query(pattern=r"^[ -~]{0,128}$", description="The first id, or a page's `next`.")
    ] = "",
    limit: Limit = DEFAULT_PAGE,
) -> Response:
    """List the streams in the order of their ids."""
    heads = await streams_of(request).database.read(reads.heads, start, limit + 1)

    def reply() -> Response:
        following = heads[limit].id if len(heads) > limit else None
        return json_reply({"streams": [h.summary() for h in heads[:limit]], "next": following})

    return await asyncio.to_thread(reply)


@router.put(
    "/v1/streams/{id}",
    response_model=StreamReply,
    response_description="It exists with the same settings.",
    responses=_MADE,
    openapi_extra=openapi.json_body(
        Settings,
        {
            "Defaults": {},
            "Named columns": {"columns": ["cpu", "memory"], "interval": 60},
            "Counts": {"family": "counts", "dynamics": "semi_markov"},
        },
    ),
)
async def make_stream(request: Request, id: StreamId) -> Response:
    """Make a stream with settings. One that exists with other settings is a 409."""
    settings = Settings.from_dict(await bodies.read_json(request))

    def work(stream: Stream) -> bool:
        wanted, found = settings.to_dict(), stream.engine.settings.to_dict()
        if other := [name for name in wanted if wanted[name] != found[name]]:
            raise ProblemError(
                409,
                f"stream {id!r} exists with another {', '.join(other)}; "
                "settings cannot change, so delete it or choose another id",
            )
        return stream.is_new

    streams = streams_of(request)
    is_new = await streams.use(id, work, create=lambda: OnlineHMM(**settings.to_dict()))
    return await _described(request, id, 201 if is_new else 200)


@router.get("/v1/streams/{id}", response_model=StreamReply)
async def get_stream(request: Request, id: StreamId) -> Response:
    """The stream's position and state, with its declared and inferred settings."""
    return await _described(request, id)


@router.patch(
    "/v1/streams/{id}",
    response_model=StreamReply,
    openapi_extra=openapi.json_body(LearningBody, {"Freeze": {"learning": False}}),
)
async def set_learning(request: Request, id: StreamId) -> Response:
    """Freeze the model, or let it learn again."""
    body = LearningBody.model_validate(await bodies.read_json(request))

    def work(stream: Stream) -> None:
        stream.engine.learning = body.learning

    await streams_of(request).use(id, work)
    return await _described(request, id)


@router.delete("/v1/streams/{id}", status_code=204)
async def delete_stream(request: Request, id: StreamId) -> Response:
    """Remove the stream with its model, history and events."""
    await streams_of(request).delete(id)
    return Response(status_code=204)


@router.get(
    "/v1/streams/{id}/snapshot",
    response_class=Response,
    responses={200: {"content": openapi.OCTETS}},
)
async def export_snapshot(request: Request, id: StreamId) -> Response:
    """The engine's checkpoint: of bounded size, and without history."""
    snapshot = await streams_of(request).read(id, lambda engine: engine.to_bytes())
    return Response(snapshot, media_type="application/octet-stream")


@router.put(
    "/v1/streams/{id}/snapshot",
    response_model=StreamReply,
    response_description="The stream is exactly this snapshot already.",
    responses=_MADE,
    openapi_extra={"requestBody": {"required": True, "content": openapi.OCTETS}},
)
async def import_snapshot(request: Request, id: StreamId) -> Response:
    """Make a stream that continues from a snapshot. It never replaces an existing stream."""
    snapshot = await bodies.read_bytes(request, MAX_SNAPSHOT_BYTES)

    def work(stream: Stream) -> bool:
        if stream.is_new:
            return True
        if stream.engine.to_bytes() != OnlineHMM.from_bytes(snapshot).to_bytes():
            raise ProblemError(409, f"stream {id!r} exists; delete it or choose another id")
        return False

    service = service_of(request)
    async with service.large_bodies:
        is_new = await service.streams.use(id, work, create=lambda: OnlineHMM.from_bytes(snapshot))
    return await _described(request, id, 201 if is_new else 200)


async def _described(request: Request, stream_id: str, status: int = 200) -> Response:
    def describe(stream: Stream) -> Response:
        engine = stream.engine
        more = {
            "learning": engine.learning,
            "settings": engine.settings.to_dict(),
            "inferred": engine.inferred(),
        }
        return json_reply(stream.head.summary() | more, status)

    return await streams_of(request).use(stream_id, describe)
