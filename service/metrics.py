"""Prometheus figures: requests are counted by the process, streams read from the database."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Sequence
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
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sohmm.service.storage.rows import Head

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
_PER_STREAM: dict[str, tuple[str, Callable[[Head], float | None]]] = {
    "state": ("The current label, or 0 while there is none.", lambda head: head.state or 0),
    "states": ("States confirmed and active.", lambda head: head.state_count),
    "states_born": ("Labels ever issued.", lambda head: head.states_born),
    "observations": ("Observations ever taken.", lambda head: head.t + 1),
    "last_update_timestamp_seconds": ("When values last arrived.", lambda head: head.updated_at),
    "anomaly_score": ("That of the latest scored value.", lambda head: head.anomaly_score),
}
_METHODS = frozenset(HTTPMethod)

access_log = logging.getLogger("sohmm.access")


class Meter:
    """Counts, times and logs requests. It never sees a header or a query, so no token either."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_and_record(message: Message) -> None:
            if message["type"] == "http.response.start":
                _record(scope, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            await self._app(scope, receive, send_and_record)
        except Exception:
            if scope["type"] == "http":
                _record(scope, 500, time.perf_counter() - began)
            raise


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


class _Stored(Collector):
    def __init__(self, heads: Sequence[Head], total: int | None) -> None:
        self._heads, self._total = heads, total

    def collect(self) -> Iterable[GaugeMetricFamily]:
        is_up = self._total is not None
        yield GaugeMetricFamily("sohmm_database_up", "1 if the database answered.", int(is_up))
        if self._total is None:
            return
        yield GaugeMetricFamily("sohmm_streams", "Streams in the database.", self._total)
        yield GaugeMetricFamily(
            "sohmm_streams_omitted",
            "Streams without series here because of SOHMM_METRICS_STREAMS.",
            max(self._total - len(self._heads), 0),
        )
        for name, (meaning, figure) in _PER_STREAM.items():
            family = GaugeMetricFamily(f"sohmm_stream_{name}", meaning, labels=["stream"])
            for head in self._heads:
                if (value := figure(head)) is not None:
                    family.add_metric([head.id], value)
            yield family


def exposition(heads: Sequence[Head], total: int | None) -> bytes:
    """`total` is the number of streams, or None if the database did not answer."""
    is_one_of_many = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    requests = MultiProcessCollector(None) if is_one_of_many else _PROCESS  # type: ignore[no-untyped-call]
    return generate_latest(requests) + generate_latest(_Stored(heads, total))
