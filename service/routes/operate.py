"""Health and metrics."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from sohmm.service import metrics
from sohmm.service.errors import ProblemError, UnavailableError
from sohmm.service.gauges import Gauges
from sohmm.service.replies import json_reply
from sohmm.service.routes.common import service_of, streams_of
from sohmm.service.routes.schemas import Health
from sohmm.service.storage import reads

T = TypeVar("T")

router = APIRouter(tags=["Operate"])

_PROBE_SECONDS = 3.0  # probes and scrapes give up sooner than other requests

_log = logging.getLogger("sohmm")


@router.get("/healthz", response_model=Health)
async def get_health() -> Response:
    """Answers while the process lives."""
    return json_reply({"status": "ok"})


@router.get("/readyz", response_model=Health)
async def get_readiness(request: Request) -> Response:
    """200 once the kernels are compiled and while the database takes writes; otherwise 503."""
    if not streams_of(request).kernels.ready.is_set():
        raise ProblemError(503, "the kernels are being compiled or loaded")
    try:
        await _count_streams(request)
        await _in_time(streams_of(request).committer.check())
    except UnavailableError as error:
        _log.warning("Not ready: %s", error)
        raise UnavailableError("the server's log has the cause") from None  # this route is open
    return json_reply({"status": "ok"})


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """Prometheus text."""
    service = service_of(request)
    try:
        total = await _count_streams(request)
        heads = await service.streams.database.read(
            reads.heads, "", service.options.metrics_streams
        )
    except UnavailableError:
        heads, total = [], None
    gauges = Gauges(heads, total, await service.bands.of(heads))
    text = await asyncio.to_thread(metrics.exposition, gauges)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _count_streams(request: Request) -> int:
    return await _in_time(streams_of(request).database.read(reads.counter, "streams"))


async def _in_time(answer: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            return await answer
    except TimeoutError:
        raise UnavailableError(f"no answer in {_PROBE_SECONDS:g} seconds") from None
