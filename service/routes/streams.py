"""Making, listing, changing, moving and deleting streams."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response

from sohmm.filters.errors import InputError
from sohmm.filters.forms.settings import Settings
from sohmm.filters.online import OnlineHMM
from sohmm.service import bodies, tags
from sohmm.service.errors import ProblemError
from sohmm.service.limits import DEFAULT_PAGE, MAX_SNAPSHOT_BYTES
from sohmm.service.replies import json_reply
from sohmm.service.routes import openapi
from sohmm.service.routes.common import (
    Limit,
    StreamId,
    TagQuery,
    new_router,
    service_of,
    streams_of,
)
from sohmm.service.routes.schemas import SourcePage, StreamChanges, StreamPage, StreamReply
from sohmm.service.storage import reads
from sohmm.service.storage.reads import StreamFilter
from sohmm.service.storage.rows import NEVER
from sohmm.service.stream import Stream

router = new_router("Streams")

_MADE: dict[int | str, dict[str, Any]] = {201: {"model": StreamReply, "description": "Made."}}


@router.get("/v1/streams", response_model=StreamPage)
async def list_streams(
    request: Request,
    start: Annotated[
        str, Query(pattern=r"^[ -~]{0,160}$", description="The first id, or a page's `next`.")
    ] = "",
    limit: Limit = DEFAULT_PAGE,
    tag: TagQuery = None,
    search: Annotated[
        str, Query(max_length=256, description="Part of an id or of a tag's value, in any case.")
    ] = "",
    sort: Annotated[
        Literal["id", "changed"], Query(description="`changed` puts the latest change first.")
    ] = "id",
) -> Response:
    """List the streams, by id or by their latest change of state."""
    database, only = streams_of(request).database, StreamFilter(tags.wanted(tag or ()), search)
    first = start if sort == "id" else _place_by_change(start)
    heads = await database.read(reads.listed, only, first, limit + 1)
    total = await database.read(reads.count_streams, only)
    following = None
    for head in heads[limit:]:
        changed_at = NEVER if head.changed_at is None else head.changed_at
        following = head.id if sort == "id" else f"{changed_at!r}~{head.id}"

    def reply() -> Response:
        summaries = [head.summary() for head in heads[:limit]]
        return json_reply({"streams": summaries, "total": total, "next": following})

    return await asyncio.to_thread(reply)


def _place_by_change(start: str) -> tuple[float, str]:
    if not start:
        return -NEVER, ""
    with suppress(ValueError):
        changed_at, stream_id = start.split("~")
        return float(changed_at), stream_id
    raise InputError("with sort=changed, start must be the `next` of such a page")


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
    return await described(request, id, 201 if is_new else 200)


@router.get("/v1/streams/{id}", response_model=StreamReply)
async def get_stream(request: Request, id: StreamId) -> Response:
    """The stream's position and state, with its declared and inferred settings."""
    return await described(request, id)


@router.patch(
    "/v1/streams/{id}",
    response_model=StreamReply,
    openapi_extra=openapi.json_body(
        StreamChanges, {"Tag": {"tags": {"job": "node"}}, "Freeze": {"learning": False}}
    ),
)
async def change_stream(request: Request, id: StreamId) -> Response:
    """Set tags, freeze the model, or let it learn again."""
    body = StreamChanges.model_validate(await bodies.read_json(request))
    if body.learning is None and body.tags is None:
        raise InputError("give tags, learning or both")

    def work(stream: Stream) -> None:
        tags.merged(stream.head.tags, body.tags or {})  # so that a refusal changes nothing
        if body.learning is not None:
            stream.engine.learning = body.learning
        stream.tag(body.tags or {})

    await streams_of(request).use(id, work)
    return await described(request, id)


@router.get("/v1/streams/{id}/sources", response_model=SourcePage)
async def get_sources(
    request: Request,
    id: StreamId,
    name: Annotated[str | None, Query(description="Only the source of this name.")] = None,
    start: Annotated[str, Query(description="The first name, or a page's `next`.")] = "",
    limit: Annotated[int, Query(ge=1, le=DEFAULT_PAGE)] = DEFAULT_PAGE,
) -> Response:
    """The records that senders stored as `source` with their values, by name."""
    streams = streams_of(request)
    head = await streams.head(id)
    first, most = (start, limit + 1) if name is None else (name, 1)
    found = await streams.database.read(reads.sources, head.incarnation, first, most)
    page = [source for source in found[:limit] if name in (None, source["name"])]
    return json_reply({"sources": page, "next": found[limit]["name"] if found[limit:] else None})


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
    return await described(request, id, 201 if is_new else 200)


async def described(request: Request, stream_id: str, status: int = 200) -> Response:
    def describe(stream: Stream) -> Response:
        engine = stream.engine
        more = {
            "learning": engine.learning,
            "settings": engine.settings.to_dict(),
            "inferred": engine.inferred(),
        }
        return json_reply(stream.head.summary() | more, status)

    return await streams_of(request).use(stream_id, describe)
