"""Mending a stream's states. Rows that were published stay as they were."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import Path, Request, Response
from pydantic import Field, SkipValidation

from sohmm.filters.errors import UnknownLabelError
from sohmm.filters.forms.results import Correction, State
from sohmm.filters.forms.settings import Settings
from sohmm.filters.limits import MAX_TAUGHT, MAX_TEXT_LENGTH
from sohmm.service import bodies, forking, history, stretches, tags
from sohmm.service.errors import ProblemError
from sohmm.service.limits import MAX_DROPPED, MAX_INDEX, STREAM_ID_PATTERN
from sohmm.service.replies import json_reply
from sohmm.service.routes import openapi
from sohmm.service.routes.common import StreamId, new_router, service_of, streams_of
from sohmm.service.routes.schemas import (
    Body,
    Closed,
    NameBody,
    StreamReply,
    TagChanges,
    TaggedEvent,
)
from sohmm.service.routes.streams import described
from sohmm.service.stream import Stream

router = new_router("Correct")

Label = Annotated[int, Path(le=MAX_INDEX, examples=[1])]
Place = int | str
Pair = Annotated[list[Place], Field(min_length=2, max_length=2)]


class MergeBody(Body):
    into: int
    """The label that both have from now on."""


class TeachBody(Body):
    name: Annotated[str, Field(min_length=1, max_length=MAX_TEXT_LENGTH)]
    start: Place
    """The first index or, as text, a time."""
    end: Place
    """The index or time that the stretch stops before."""


class ForkBody(Body):
    id: Annotated[str, Field(pattern=STREAM_ID_PATTERN)]
    """The new stream's."""
    settings: SkipValidation[Settings | None] = None
    """Those to change. Null puts one back to its default."""
    drop: Annotated[list[Pair], Field(max_length=MAX_DROPPED)] | None = None
    """Stretches to make missing, each `[start, end]` as two indices or, as text, two times."""
    tags: TagChanges | None = None
    """Changes to the tags, which are otherwise the source's."""


class CorrectionReply(Closed):
    label: int
    """The state that remains, was taught or was forgotten."""
    events: list[TaggedEvent]


@router.patch(
    "/v1/streams/{id}/states/{label}",
    response_model=State,
    openapi_extra=openapi.json_body(NameBody, {"A name": {"name": "idle"}}),
)
async def name_state(request: Request, id: StreamId, label: Label) -> Response:
    """Name a state."""
    body = NameBody.model_validate(await bodies.read_json(request))

    def work(stream: Stream) -> State:
        stream.engine.name_state(label, body.name)
        return next(state for state in stream.engine.states().states if state.label == label)

    return await _changed(request, id, work)


@router.post(
    "/v1/streams/{id}/states/{label}/merge",
    response_model=CorrectionReply,
    openapi_extra=openapi.json_body(MergeBody, {"Into state 2": {"into": 2}}),
)
async def merge_states(request: Request, id: StreamId, label: Label) -> Response:
    """Make one state of two, which learning never parts again."""
    into = MergeBody.model_validate(await bodies.read_json(request)).into
    return await _changed(
        request, id, lambda stream: _told(stream, stream.engine.merge_states(label, into))
    )


@router.post(
    "/v1/streams/{id}/states",
    response_model=CorrectionReply,
    openapi_extra=openapi.json_body(
        TeachBody, {"By index": {"name": "idle", "start": 0, "end": 8}}
    ),
)
async def teach_state(request: Request, id: StreamId) -> Response:
    """Take a stretch as an example of the state of this name, which is made if need be."""
    body, streams = TeachBody.model_validate(await bodies.read_json(request)), streams_of(request)
    head = await streams.head(id)
    stretch = await stretches.find(streams.database, head, body.start, body.end, "the stretch")
    end = min(stretch.end, stretch.start + MAX_TAUGHT)
    stored = await history.read(streams, head, stretch.start, end)

    def work(stream: Stream) -> dict[str, Any]:
        history.require_same(stream, head)
        engine = stream.engine
        example = stored.of_dimension(engine.inferred()["dimension"] or 1)
        example = example.without_values(~stretch.holds(example))
        correction = engine.teach(
            example.value,
            body.name,
            example["time"],
            start=example.start,
            restarts=example.restarts,
        )
        return _told(stream, correction)

    return await _changed(request, id, work)


@router.delete("/v1/streams/{id}/states/{label}", response_model=CorrectionReply)
async def forget_state(request: Request, id: StreamId, label: Label) -> Response:
    """Drop a state with all that it taught. Its label is not used again."""
    return await _changed(
        request, id, lambda stream: _told(stream, stream.engine.forget_state(label))
    )


@router.post(
    "/v1/streams/{id}/fork",
    status_code=201,
    response_model=StreamReply,
    response_description="The new stream.",
    openapi_extra=openapi.json_body(
        ForkBody,
        {
            "Fewer states": {"id": "example-fork", "settings": {"n_states": 1}},
            "Without a stretch": {"id": "example-fork", "drop": [[2, 5]]},
        },
    ),
)
async def fork_stream(request: Request, id: StreamId) -> Response:
    """Make a new stream from this one's history. States that match keep their labels and names."""
    content, service = await bodies.read_json(request), service_of(request)
    body, streams, settings = (
        ForkBody.model_validate(content),
        service.streams,
        content.get("settings"),
    )
    if not isinstance(settings, dict | None):
        raise ProblemError(422, "settings must be a JSON object")
    head, model = await streams.use(id, forking.copied)
    dropped = [
        await stretches.find(streams.database, head, start, end, f"drop[{index}]")
        for index, (start, end) in enumerate(body.drop or ())
    ]
    own_tags = tags.merged(head.tags, body.tags or {})
    await forking.Fork(streams, head, model, dropped).make(body.id, settings or {}, own_tags)
    service.feed.notify()
    return await described(request, body.id, 201)


def _told(stream: Stream, correction: Correction) -> dict[str, Any]:
    stream.announce(correction.events)
    tagged = {"tags": stream.head.tags} if stream.head.tags else {}
    return {
        "label": correction.label,
        "events": [asdict(one) | tagged for one in correction.events],
    }


async def _changed(request: Request, id: str, work: Callable[[Stream], object]) -> Response:
    try:
        return json_reply(await streams_of(request).use(id, work))
    except UnknownLabelError as error:
        raise ProblemError(404, f"in stream {id!r} {error}") from None
