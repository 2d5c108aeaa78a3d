"""The ASGI application, and the resources that live as long as it does."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from threading import current_thread, main_thread
from types import FrameType
from typing import Any

from fastapi import FastAPI
from starlette.types import ASGIApp

from sohmm.service import forking, problems, upkeep
from sohmm.service.connectors import routes as connectors
from sohmm.service.connectors.defaults import Defaults
from sohmm.service.connectors.notifier import notifying
from sohmm.service.connectors.receiving import Intake
from sohmm.service.dashboard import routes as dashboard
from sohmm.service.dashboard import uploads
from sohmm.service.dashboard.pages import add_pages
from sohmm.service.feed import Feed
from sohmm.service.gauges import Bands
from sohmm.service.guard import Guard
from sohmm.service.metrics import Meter
from sohmm.service.options import Options
from sohmm.service.patience import Patience
from sohmm.service.routes import (
    corrections,
    events,
    forecast,
    observations,
    openapi,
    operate,
    past,
    present,
    streams,
    tools,
    usage,
)
from sohmm.service.routes.common import Service
from sohmm.service.routes.direct import Direct
from sohmm.service.storage import reads
from sohmm.service.storage.schema import open_database
from sohmm.service.streams import Streams
from sohmm.service.transport import TrailingSlashes

_DIRECT = (observations, forecast)
_ROUTERS = (
    *_DIRECT,
    connectors,
    present,
    streams,
    corrections,
    past,
    usage,
    dashboard,
    uploads,
    events,
    tools,
    operate,
)
_LARGE_BODIES = max(4, os.cpu_count() or 1)  # at once: each takes tens of times its size in memory
_LAST_SNAPSHOTS_SECONDS = 3.0  # streams not reached by then are replayed at the next start


def create_app(options: Options, made_token: str | None = None) -> ASGIApp:
    """`made_token` is the database's own, for a server that needs one and was given none."""
    app = FastAPI(
        title="sohmm",
        summary="Find regimes in live data.",
        version=version("sohmm"),
        telemetry={"tracing": False, "metrics": False, "logs": False},
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=partial(_lifespan, options),
        generate_unique_id_function=lambda route: route.name,
    )
    for module in _ROUTERS:
        app.include_router(module.router)
    add_pages(app)
    openapi.complete(app)
    problems.add_handlers(app)
    # Around the app and not in it, so that a direct route passes none of its own layers.
    direct = Direct(app, [module.router for module in _DIRECT])
    guard = Guard(TrailingSlashes(Patience(direct)), options.token or made_token, bool(made_token))
    return Meter(guard)


@asynccontextmanager
async def _lifespan(options: Options, _: FastAPI) -> AsyncIterator[dict[str, object]]:
    loop = asyncio.get_running_loop()
    with open_database(options.database, options.workers) as database:
        feed = Feed(database)
        with (
            closing(Streams(database, options, feed.notify)) as streams,
            _on_stop_signal(partial(loop.call_soon_threadsafe, feed.close)),
            _on_stop_signal(streams.stop),
            streams.kernels.loading(),
        ):
            loop.set_default_executor(streams.threads)
            chores = [feed.watch(database.query(reads.counter, "events"))]
            chores += [upkeep.keep_evicting(streams), forking.keep_sweeping(streams)]
            chores.append(upkeep.keep_trimming())
            if options.retain_days is not None:
                chores.append(upkeep.keep_forgetting(streams, options.retain_days))
            tasks = [asyncio.create_task(chore) for chore in chores]
            defaults, turns = Defaults.read(options.defaults), asyncio.Semaphore(_LARGE_BODIES)
            async with notifying(options, database):
                service = Service(options, streams, feed, turns, defaults, Bands(streams))
                yield {"service": service, "intake": Intake(streams, defaults)}
            for task in tasks:
                task.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(streams.evict_idle(0), _LAST_SNAPSHOTS_SECONDS)


@contextmanager
def _on_stop_signal(callback: Callable[[], object]) -> Iterator[None]:
    """The server tells an application of shutdown only after every reply has ended."""
    stops = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    handlers: dict[int, Any] = {number: signal.getsignal(number) for number in stops}

    def handle(number: int, frame: FrameType | None) -> None:
        callback()
        handlers[number](number, frame)

    for number in handlers:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
