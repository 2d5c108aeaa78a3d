"""Posting observations. Direct routes."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from sohmm.filters.errors import InputError
from sohmm.filters.forms.times import one_time, to_seconds
from sohmm.filters.online import OnlineHMM
from sohmm.service import bodies, metrics, problems
from sohmm.service.appending import Appended, Observations
from sohmm.service.errors import ProblemError
from sohmm.service.limits import MAX_BATCH, MAX_SOURCE_NAME_BYTES, MAX_SOURCE_RECORD_BYTES
from sohmm.service.many import SHORT_LENGTH, Job, use_many
from sohmm.service.replies import json_reply, long_reply, result_arrays, single_result, to_json
from sohmm.service.routes import openapi, tables
from sohmm.service.routes.common import Service, query_of, service_of, turn
from sohmm.service.routes.direct import checked_id
from sohmm.service.routes.schemas import (
    BatchResult,
    DetailQuery,
    ManyBody,
    ManyResult,
    ObservationsBody,
    SingleResult,
    SourceBody,
    TableQuery,
)
from sohmm.service.storage.rows import Source

router = APIRouter(tags=["Update"])

_SHORT_REPLY = 256  # results that are written in less time than a hop to a thread
_BYTES_PER_VALUE = 64  # what it counts for at least, since its results outweigh a short number
_UNCOUNTED_BYTES = 2**20

_Post = tuple[Observations, bool]


@router.post(
    "/v1/streams/{id}/observations",
    response_model=SingleResult | BatchResult,
    openapi_extra={"parameters": [openapi.ID_PARAMETER, *openapi.query_parameters(TableQuery)]}
    | openapi.json_body(
        ObservationsBody,
        {
            "Two regimes": {
                "values": [2.4, 2.6, 2.3, 2.5] * 5 + [None] + [9.1, 8.8, 9.2, 9.0] * 3,
                "times": [f"2027-01-02T09:{minute:02}:00Z" for minute in range(33)],
            },
            "One value": {"value": 2.4},
            "Safe to retry, for a new id": {
                "value": 2.4,
                "time": "2027-01-02T10:00:00Z",
                "expected_t": 0,
            },
            "A vector, for a new id": {"value": [2.4, None]},
            "A symbol, for a new id": {"value": "idle"},
        },
        {
            "text/csv": openapi.TEXT | {"example": "time,value\n2027-01-02 10:00,2.4\n"},
            "application/x-ndjson": openapi.TEXT | {"example": "2.4\n2.6\n"},
        },
    ),
)
async def post_observations(request: Request) -> Response:
    """Add values to a stream, making it on first use. The reply comes once they are durable."""
    stream_id = checked_id(request.path_params["id"])
    body = await bodies.read_bytes(request)
    service = service_of(request)
    if not (is_table := tables.is_table(request)):
        detail = query_of(request, DetailQuery).detail
        if len(body) <= bodies.SMALL_BYTES:  # it needs no turn, no thread and no share
            return await _post(service, stream_id, *_parsed(body, detail))
    async with AsyncExitStack() as shares:
        async with turn(request, len(body)):
            if is_table:
                post = await tables.read(request, stream_id, body), False
            else:
                post = await asyncio.to_thread(_parsed, body, detail)
            await _take_share(service, shares, len(body), len(post[0].values))
        return await _post(service, stream_id, *post)


async def _post(
    service: Service, stream_id: str, observations: Observations, is_single: bool
) -> Response:
    job = _job(service, stream_id, observations)
    appended = await service.streams.use(
        stream_id,
        job.work,
        create=job.create,
        is_quick=observations.is_quick,
        is_bulk=job.length > SHORT_LENGTH,
        may_be_shed=True,
        is_append=True,
    )
    metrics.OBSERVATIONS.inc(appended.added)
    if len(appended.records) <= _SHORT_REPLY:
        return json_reply(_results(appended, observations, is_single))
    return await asyncio.to_thread(lambda: long_reply(_results(appended, observations, False)))


@router.post(
    "/v1/observations",
    response_model=ManyResult,
    openapi_extra={"parameters": openapi.query_parameters(DetailQuery)}
    | openapi.json_body(
        ManyBody,
        {
            "Two streams": {
                "streams": {"example-a": {"value": 0.4}, "example-b": {"values": [7, 9, 8] * 4}}
            }
        },
    ),
)
async def post_to_many_streams(request: Request) -> Response:
    """Add values to many streams. Each succeeds or fails alone; `failed` lists those that fail."""
    service, detail = service_of(request), query_of(request, DetailQuery).detail
    body = await bodies.read_bytes(request)
    async with AsyncExitStack() as shares:
        async with turn(request, len(body)):
            length, posts = await bodies.parsed(body, partial(_posts, detail=detail))
            await _take_share(service, shares, len(body), length)
        jobs = {
            stream_id: _job(service, stream_id, post[0])
            for stream_id, post in posts.items()
            if not isinstance(post, Exception)
        }
        done = await use_many(service.streams, jobs)
        return await asyncio.to_thread(_many_results, posts, done)


def _posts(body: bytes, detail: bool) -> tuple[int, dict[str, _Post | Exception]]:
    """Also returns how many values there are in all."""
    entries: dict[str, Any] = ManyBody.model_validate(bodies.parse_json(body)).streams
    length = sum(map(_length_of, entries.values()))
    _check_length(length)
    posts: dict[str, _Post | Exception] = {}
    for stream_id, entry in entries.items():
        try:
            checked_id(stream_id)
            posts[stream_id] = _observations(entry, detail)
        except problems.EXPECTED as error:
            posts[stream_id] = error
    return length, posts


def _many_results(
    posts: dict[str, _Post | Exception], done: dict[str, Appended | Exception]
) -> Response:
    results, failed = {}, []
    for stream_id, post in posts.items():
        outcome = post if isinstance(post, Exception) else done[stream_id]
        if isinstance(outcome, Exception):
            results[stream_id] = problem = problems.problem_of(outcome)
            metrics.REFUSALS.labels(problem["status"]).inc()
            failed.append(stream_id)
        elif not isinstance(post, Exception):
            results[stream_id] = _results(outcome, *post)
            metrics.OBSERVATIONS.inc(outcome.added)
    return long_reply({"streams": results, "failed": failed})


def _job(service: Service, stream_id: str, observations: Observations) -> Job[Appended]:
    return Job(
        lambda stream: observations.append_to(stream, service.streams.database),
        lambda: OnlineHMM(**service.defaults.settings(stream_id, observations.tags)),
        len(observations.values),
    )


async def _take_share(service: Service, shares: AsyncExitStack, size: int, length: int) -> None:
    """Wait for memory to work in, which lasts longer than a turn to parse."""
    size = max(size, length * _BYTES_PER_VALUE)
    if size > _UNCOUNTED_BYTES:
        await shares.enter_async_context(service.batches.share(size))


def _parsed(body: bytes, detail: bool) -> _Post:
    return _observations(bodies.parse_json(body), detail)


def _observations(content: object, detail: bool) -> _Post:
    """Also returns whether the body had one value rather than a batch."""
    body = ObservationsBody.model_validate(content)
    given = body.model_fields_set
    if (is_single := "value" in given) == ("values" in given):
        raise InputError("give either value, for one observation, or values, for a batch")
    if (body.times if is_single else body.time) is not None:
        raise InputError("time goes with value, and times with values")
    values: object = [body.value] if is_single else body.values
    times: object = [one_time(body.time, "time")] if body.time is not None else body.times
    if not isinstance(values, list):
        raise InputError("values must be a list; for one observation use value")
    if not isinstance(times, list | None):
        raise InputError("times must be a list, with an item for each value")
    _check_length(len(values))
    seconds = None if times is None else to_seconds(times, len(values))
    flags = (body.skip_seen, body.new_sequence, detail)
    notes = (body.tags or {}, _source(body.source) if body.source else None, body.skip_revised)
    return Observations(values, seconds, body.expected_t, *flags, *notes), is_single


def _source(body: SourceBody) -> Source:
    source = Source(body.name, to_json(body.record))
    if len(source.name.encode()) > MAX_SOURCE_NAME_BYTES:
        raise InputError(f"source.name is over {MAX_SOURCE_NAME_BYTES:,} bytes long")
    if len(source.record) > MAX_SOURCE_RECORD_BYTES:
        raise InputError(f"source.record is over {MAX_SOURCE_RECORD_BYTES:,} bytes long as JSON")
    return source


def _results(appended: Appended, observations: Observations, is_single: bool) -> dict[str, Any]:
    shape = single_result if is_single else result_arrays
    results = shape(appended.records, detail=observations.detail)
    results["events"] = appended.events
    if observations.skip_seen:
        results["skipped"] = appended.skipped
    return results


def _length_of(entry: object) -> int:
    values = entry.get("values") if isinstance(entry, dict) else None
    return len(values) if isinstance(values, list) else 1


def _check_length(length: int) -> None:
    if length > MAX_BATCH:
        raise ProblemError(
            413, f"values: a request takes at most {MAX_BATCH:,} observations, not {length:,}"
        )
