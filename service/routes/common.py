"""What every route shares: the service's resources, common parameters and the router's set-up."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request

from sohmm.service.errors import ProblemError
from sohmm.service.feed import Feed
from sohmm.service.limits import MAX_INDEX, MAX_PAGE, STREAM_ID_PATTERN
from sohmm.service.options import Options
from sohmm.service.streams import Streams

StreamId = Annotated[str, Path(pattern=STREAM_ID_PATTERN, examples=["cpu"])]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE, description="The most items on a page.")]
Start = Annotated[
    int, Query(ge=0, le=MAX_INDEX, description="The first index, or a page's `next`.")
]


@dataclass(frozen=True)
class Service:
    options: Options
    streams: Streams
    feed: Feed
    large_bodies: asyncio.Semaphore


def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service


def streams_of(request: Request) -> Streams:
    return service_of(request).streams


def new_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], dependencies=[Depends(_refuse_unknown_parameters)])


def accepts(request: Request, media_type: str) -> bool:
    return media_type in request.headers.get("accept", "").lower()


def refuse_unknown(request: Request, known: Collection[str]) -> None:
    for name in request.query_params:
        if name not in known:
            taken = ", ".join(known) or "none"
            raise ProblemError(422, f"unknown query parameter {name!r}; this request takes {taken}")


async def _refuse_unknown_parameters(request: Request) -> None:
    if request.scope["query_string"]:
        declared: list[Any] = request.scope["route"].dependant.query_params
        refuse_unknown(request, [parameter.alias for parameter in declared])
