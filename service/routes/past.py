"""A stream's stored history, and its segments in hindsight."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from sohmm.filters.arrays import Ints
from sohmm.filters.errors import InputError
from sohmm.filters.forms.results import Batch
from sohmm.service import history, periods
from sohmm.service.files.writer import results_csv
from sohmm.service.history import Outline
from sohmm.service.limits import DEFAULT_PAGE, MAX_PAGE, MAX_PAGE_NUMBERS
from sohmm.service.periods import Period
from sohmm.service.replies import json_reply, long_reply, result_arrays
from sohmm.service.routes import openapi
from sohmm.service.routes.common import (
    Limit,
    Since,
    Start,
    StreamId,
    Until,
    accepts,
    new_router,
    period_of,
    streams_of,
)
from sohmm.service.routes.schemas import HistoryPage, SegmentPage
from sohmm.service.storage import reads
from sohmm.service.storage.records import RESULTS, Records
from sohmm.service.storage.rows import Head
from sohmm.service.streams import Streams

router = new_router("Read")

Format = Annotated[
    Literal["json", "csv"] | None, Query(description="By default, as `Accept` asks.")
]
OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": openapi.TEXT}}}

_STREAMED_ROWS = 32_768  # at a time, in a whole history


@dataclass
class _Page:
    t: Ints
    records: Records
    """Those at `t`, which skips any that fall outside the period."""
    extra: dict[str, Any]


@dataclass
class _Reading:
    streams: Streams
    head: Head
    outline: Outline
    period: Period
    smoothed: bool

    async def page(self, start: int, end: int) -> _Page:
        records = await history.read(self.streams, self.head, start, end)
        records = records.of_dimension(self.outline.dimension)
        extra: dict[str, Any] = {}
        rows = np.arange(len(records))
        if not self.period.is_open:
            rows = rows[self.period.holds(records["time"])]
            records = records.only(rows)
        if self.smoothed:
            labels = await history.hindsight(self.streams, self.head, start, end)
            extra["smoothed_state"] = labels.state[rows]
            extra["smoothed_probability"] = labels.probability[rows]
        return _Page(records.start + rows, records, extra)

    def names(self, page: _Page) -> dict[str, list[str | None]]:
        labels = {"state": page.records["state"]} | page.extra
        return {
            f"{key}_name": list(map(self.outline.names.get, labels[key].tolist()))
            for key in ("state", "smoothed_state")
            if key in labels
        }

    def csv(self, page: _Page, *, header: bool = True) -> bytes:
        batch = Batch(
            t=page.t,
            time=page.records["time"],
            value=page.records.value,
            events=[],
            detail=None,
            columns=self.outline.columns,
            names=self.outline.names,
            **{name: page.records[name] for name in RESULTS},
        )
        names = self.names(page) if self.outline.names else {}
        return results_csv(batch, header=header, extra=page.extra | names)

    async def whole_csv(self, first: _Page, starts: range) -> AsyncIterator[bytes]:
        yield await asyncio.to_thread(self.csv, first)
        for start in starts:
            page = await self.page(start, min(start + starts.step, starts.stop))
            yield await asyncio.to_thread(self.csv, page, header=False)


@router.get("/v1/streams/{id}/history", response_model=HistoryPage, responses=OR_CSV)
async def get_history(
    request: Request,
    id: StreamId,
    start: Start = 0,
    limit: Annotated[
        Annotated[int, Field(ge=1, le=MAX_PAGE)] | Literal["all"],
        Query(description="The most values on a page, or for CSV `all`."),
    ] = DEFAULT_PAGE,
    since: Since = None,
    until: Until = None,
    smoothed: Annotated[bool, Query(description="Add labels with hindsight.")] = False,
    format: Format = None,
) -> Response:
    """Stored values with the live results that they got. CSV names its next page in `Link`."""
    streams, period, is_csv = (
        streams_of(request),
        period_of(since, until),
        wants_csv(request, format),
    )
    if limit == "all" and not is_csv:
        raise InputError("limit=all needs format=csv; in JSON, follow `next`")
    head = await streams.head(id)
    reading = _Reading(streams, head, await history.outline(streams, head), period, smoothed)
    first, stop = await periods.indices(streams.database, head, period)
    start = max(start, first)
    size = _STREAMED_ROWS if limit == "all" else limit
    size = min(size, MAX_PAGE_NUMBERS // reading.outline.dimension)
    end = min(start + size, stop)
    page, following = await reading.page(start, end), end if end < stop else None
    if limit == "all":
        return StreamingResponse(
            reading.whole_csv(page, range(end, stop, size)), 200, None, "text/csv"
        )
    if is_csv:
        return csv_reply(request, await asyncio.to_thread(reading.csv, page), following)
    events = await streams.database.read(reads.events_decided, head.incarnation, start, end)

    def reply() -> Response:
        records, shown = page.records, set(page.t.tolist())
        arrays: dict[str, Any] = {"t": page.t, "time": records["time"], "value": records.value}
        arrays |= page.extra | reading.names(page)
        content = result_arrays(records) | arrays
        content["events"] = [one for event in events if (one := event.content())["t"] in shown]
        return long_reply(content | {"columns": reading.outline.columns, "next": following})

    return await asyncio.to_thread(reply)


@router.get("/v1/streams/{id}/segments", response_model=SegmentPage)
async def get_segments(
    request: Request,
    id: StreamId,
    start: Start = 0,
    limit: Limit = DEFAULT_PAGE,
    since: Since = None,
    until: Until = None,
) -> Response:
    """The stream cut into runs of one state, with hindsight. A page never splits a segment."""
    streams, period = streams_of(request), period_of(since, until)
    head = await streams.head(id)
    first, end = await periods.indices(streams.database, head, period)
    segments, following = await history.segments(streams, head, max(start, first), end, limit)
    return await asyncio.to_thread(json_reply, {"segments": segments, "next": following})


def wants_csv(request: Request, format: str | None) -> bool:
    return format == "csv" or (format is None and accepts(request, "text/csv"))


def csv_reply(request: Request, table: bytes, following: int | None) -> Response:
    link = f'<?{request.url.include_query_params(start=following).query}>; rel="next"'
    return Response(table, headers={"Link": link} if following else None, media_type="text/csv")
