"""Prometheus figures that the process counts. Those of streams are in `gauges`."""

import logging
import os
import time
from collections.abc import Awaitable, Iterable
from functools import cache
from http import HTTPMethod

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

disable_created_metrics()  # type: ignore[no-untyped-call]
_PROCESS = CollectorRegistry()
ProcessCollector(registry=_PROCESS)

OBSERVATIONS = Counter("sohmm_observations", "Observations stored.", registry=_PROCESS)
REFUSALS = Counter(
    "sohmm_refusals",
    "Requests, and streams within a request, refused with a 4xx or 503.",
    ["status"],
    registry=_PROCESS,
)
SAMPLES = Counter(
    "sohmm_samples",
    "Samples sent by remote write or line protocol, by what became of them.",
    ["protocol", "outcome"],
    registry=_PROCESS,
)
NOTIFICATIONS = Counter(
    "sohmm_notifications", "Tries to deliver a message.", ["receiver", "outcome"], registry=_PROCESS
)
_REQUESTS = Counter(
    "sohmm_requests", "Requests answered.", ["route", "method", "status"], registry=_PROCESS
)
_DURATIONS = Histogram(
    "sohmm_request_duration_seconds",
    "Time until the reply began.",
    ["route", "method"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60),
    registry=_PROCESS,
)
_METHODS = frozenset(HTTPMethod)

access_log = logging.getLogger("sohmm.access")


class Meter:
    """Counts, times and logs requests. It never sees a header or a query, so no token either."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        def send_and_record(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                _record(scope, message["status"], time.perf_counter() - began)
            return send(message)

        await self._app(scope, receive, send_and_record)


def _record(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in _METHODS else "other"
    counters, durations = _series(getattr(scope.get("route"), "path", "other"), method, status)
    for counter in counters:
        counter.inc()
    durations.observe(seconds)
    access_log.info("%s %r %d %.1f ms", method, scope["path"], status, seconds * 1000)


@cache
def _series(route: str, method: str, status: int) -> tuple[list[Counter], Histogram]:
    counters = [_REQUESTS.labels(route, method, status)]
    if 400 <= status < 500 or status == 503:
        counters.append(REFUSALS.labels(status))
    return counters, _DURATIONS.labels(route, method)


def declare(counter: Counter, first: str, outcomes: Iterable[str]) -> None:
    """Start series at zero, since Prometheus sees no increase in one that appears at 1."""
    for outcome in outcomes:
        counter.labels(first, outcome)


def exposition(gauges: Collector) -> bytes:
    is_one_of_many = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    requests = MultiProcessCollector(None) if is_one_of_many else _PROCESS  # type: ignore[no-untyped-call]
    return generate_latest(requests) + generate_latest(gauges)
