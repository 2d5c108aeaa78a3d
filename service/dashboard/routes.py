"""The routes that the dashboard draws from."""

import asyncio
from typing import Annotated

import numpy as np
from fastapi import Query, Request, Response
from pydantic import Field

from sohmm.service import history
from sohmm.service.dashboard import timeline
from sohmm.service.dashboard.thinning import Overview, Thinner
from sohmm.service.errors import ProblemError
from sohmm.service.limits import MAX_INDEX, STREAM_ID_PATTERN
from sohmm.service.replies import json_reply
from sohmm.service.routes.common import StreamId, new_router, streams_of
from sohmm.service.storage import reads

MAX_BUCKETS = 4000  # more than a screen has pixels across
MAX_TIMES = 500
MAX_RIBBONS = 100
_PAGE = 65_536  # observations in memory at once

StreamName = Annotated[str, Field(pattern=STREAM_ID_PATTERN)]

router = new_router("Read")


@router.get("/v1/streams/{id}/overview", response_model=Overview)
async def get_overview(
    request: Request,
    id: StreamId,
    start: Annotated[int, Query(ge=0, le=MAX_INDEX, description="The first index.")] = 0,
    end: Annotated[
        int | None, Query(ge=0, le=MAX_INDEX, description="Exclusive; by default the stream's end.")
    ] = None,
    buckets: Annotated[int, Query(ge=1, le=MAX_BUCKETS, description="The most buckets.")] = 1000,
    column: Annotated[
        list[int] | None, Query(description="Indices of a vector's columns; by default all.")
    ] = None,
    smoothed: Annotated[bool, Query(description="Count labels with hindsight.")] = False,
) -> Response:
    """Any length of history in few enough buckets to draw, with no spike or brief state lost."""
    if end is not None and end < start:
        raise ProblemError(422, f"end ({end}) must not be before start ({start})")
    streams = streams_of(request)
    head = await streams.head(id)
    inferred = await streams.read(id, lambda engine: engine.inferred())
    columns = _chosen(column, inferred["dimension"] or 1)
    start, end = history.within(head, start, MAX_INDEX if end is None else end)
    thinner = Thinner(start, end, buckets, None if inferred["family"] == "categorical" else columns)
    for first in range(start, end, _PAGE):
        stop = min(first + _PAGE, end)
        page = await history.read(streams, head, first, stop)
        state = page["state"]
        if smoothed:
            state = (await history.hindsight(streams, head, first, stop)).state
        raised = await streams.database.read(reads.anomalies, head.incarnation, first, stop)
        score = np.where(np.isin(np.arange(first, stop), raised), page["anomaly_score"], np.nan)
        await asyncio.to_thread(thinner.add, first, page.value, page["time"], state, score)
    return json_reply(await asyncio.to_thread(thinner.overview))


@router.get("/v1/streams/{id}/times", response_model=timeline.Times)
async def get_times(
    request: Request,
    id: StreamId,
    t: Annotated[
        list[int],
        Query(max_length=MAX_TIMES, description="An index; repeat it for more.", examples=[[0]]),
    ],
) -> Response:
    """The times of some values, such as those at a state's `first_seen`."""
    streams = streams_of(request)
    found = await streams.database.read(timeline.times_at, await streams.head(id), t)
    return json_reply(timeline.Times([found.get(index) for index in t]))


@router.get("/v1/stays", response_model=timeline.Stays)
async def get_stays(
    request: Request,
    stream: Annotated[
        list[StreamName],
        Query(
            max_length=MAX_RIBBONS, description="An id; repeat it for more.", examples=[["example"]]
        ),
    ],
) -> Response:
    """Where the latest stays of several streams began, as their `state_changed` events tell it."""
    return json_reply(await streams_of(request).database.read(timeline.latest_stays, stream))


def _chosen(columns: list[int] | None, dimension: int) -> list[int]:
    for index in columns or ():
        if not 0 <= index < dimension:
            raise ProblemError(422, f"column must be from 0 to {dimension - 1}, not {index}")
    return list(dict.fromkeys(columns or range(dimension)))
