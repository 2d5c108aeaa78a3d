"""Hours and visits in each state."""

import asyncio
import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import islice
from typing import Annotated

from fastapi import Query, Request, Response

from sohmm.filters.errors import InputError
from sohmm.filters.forms import durations
from sohmm.service import history, usage
from sohmm.service.files.writer import defused
from sohmm.service.limits import MAX_INDEX
from sohmm.service.replies import json_reply
from sohmm.service.routes.common import (
    Limit,
    Since,
    StreamId,
    Until,
    new_router,
    period_of,
    streams_of,
)
from sohmm.service.routes.past import OR_CSV, Format, csv_reply, wants_csv
from sohmm.service.usage import Calendar, Interval

router = new_router("Read")

_DEFAULT_INTERVALS = 10_000  # a year by the hour
_SHORTEST_SECONDS = 0.001


@dataclass
class UsagePage:
    intervals: list[Interval]
    state_names: dict[int, str]
    """By label, for the states that have a name."""
    timezone: str
    next: int | None


@router.get("/v1/streams/{id}/usage", response_model=UsagePage, responses=OR_CSV)
async def get_usage(
    request: Request,
    id: StreamId,
    every: Annotated[str, Query(description="Seconds, or text such as `8h` or `1w`.")] = "1d",
    since: Since = None,
    until: Until = None,
    timezone: Annotated[
        str | None, Query(description="An IANA name. By default the stream's, or else UTC.")
    ] = None,
    smoothed: Annotated[bool, Query(description="False counts the live labels.")] = True,
    start: Annotated[
        int, Query(ge=0, le=MAX_INDEX, description="Intervals to skip, or a page's `next`.")
    ] = 0,
    limit: Limit = _DEFAULT_INTERVALS,
    format: Format = None,
) -> Response:
    """Seconds and visits in each state, in intervals from `since` or the first value."""
    seconds = durations.to_seconds(every, "every")
    if seconds < _SHORTEST_SECONDS:
        raise InputError("every must be at least 1ms")
    streams = streams_of(request)
    head = await streams.head(id)
    outline = await history.outline(streams, head)
    zone = durations.to_zone(timezone or outline.settings.get("timezone") or "UTC")
    period = period_of(since, until, zone)
    intervals = []
    if span := await usage.span(streams, head, period):
        calendar = Calendar(span[0], seconds, zone)
        intervals = await asyncio.to_thread(_listed, calendar, start, span[1], limit + 1)
    following, intervals = start + limit if intervals[limit:] else None, intervals[:limit]
    if intervals:
        intervals[-1].end = min(intervals[-1].end, period.bounds[1])
        has_gaps = outline.settings.get("dynamics") != "continuous"
        await usage.fill(streams, head, intervals, smoothed=smoothed, has_gaps=has_gaps)
    if wants_csv(request, format):
        table = await asyncio.to_thread(_csv, intervals, outline.names, zone)
        return csv_reply(request, table, following)
    page = UsagePage(intervals, outline.names, str(zone), following)
    return await asyncio.to_thread(json_reply, page)


def _listed(calendar: Calendar, first: int, end: float, most: int) -> list[Interval]:
    try:
        intervals = list(islice(calendar.intervals(first, end), most))
        for interval in intervals[:1] + intervals[-1:]:
            _dates(interval, calendar.zone)
    except (OverflowError, ValueError, OSError):
        raise InputError("the intervals must fall between the years 1 and 9999") from None
    return intervals


def _dates(interval: Interval, zone: tzinfo) -> list[str]:
    edges = (interval.start, interval.end)
    return [datetime.fromtimestamp(edge, zone).isoformat() for edge in edges]


def _csv(intervals: list[Interval], names: Mapping[int, str], zone: tzinfo) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["start", "end", "state", "state_name", "seconds", "hours", "visits"])
    for interval in intervals:
        dates = _dates(interval, zone)
        for label, use in interval.states.items():
            figures = round(use.seconds, 6), round(use.seconds / 3600, 6), use.visits
            table.writerow([*dates, label, defused(names.get(label, "")), *figures])
    return text.getvalue().encode()
