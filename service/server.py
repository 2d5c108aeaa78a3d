"""Running the application: the port, the token, the workers and the signals."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.process import BaseProcess
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any
from urllib.parse import urlencode

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from sohmm.filters.numerics.compiled import is_cached
from sohmm.service.app import create_app
from sohmm.service.connectors.defaults import Defaults
from sohmm.service.errors import StartError, UnavailableError
from sohmm.service.guard import is_loopback
from sohmm.service.metrics import access_log
from sohmm.service.options import Options
from sohmm.service.storage import writes
from sohmm.service.storage.schema import open_database
from sohmm.service.transport import UpgradeDeclined

_GRACE_SECONDS = 5  # for requests in flight at shutdown; container runtimes allow 10 in all
_KEEP_ALIVE_SECONDS = 75  # longer than proxies and once-a-minute senders leave a connection idle
# How long a busy thread may keep the GIL from the event loop. Python's 5 ms is ten replies, and
# below 1 ms the switching itself slowed both replies and batches.
_SWITCH_SECONDS = 0.001
# Between collections of garbage. A few requests in flight hold Python's 700, none of them garbage.
_YOUNG_OBJECTS = 10_000


def serve(options: Options) -> None:
    """Serve until SIGINT or SIGTERM."""
    # uvicorn raises the signal again once it has stopped, which would not be exit status 0.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    Defaults.read(options.defaults)  # so that a fault in it is one line, and not each worker's
    with closing(_listen(options.host, options.port)) as listener:
        host, port = listener.getsockname()[:2]
        made_token = _prepare_database(options, needs_token=not is_loopback(host))
        url = _local_url(host, port)
        _announce(url, made_token, has_token=options.token is not None)
        options = replace(options, public_url=options.public_url or url)
        config = uvicorn.Config(
            partial(_worker_app, options, made_token),
            factory=True,
            workers=options.workers,
            http=UpgradeDeclined,
            ws="none",
            lifespan="on",
            log_level="warning",
            access_log=False,  # its lines would hold the query, where a token may be misplaced
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_worker_healthcheck=60,
        )
        if options.workers == 1:
            uvicorn.Server(config).run([listener])
        else:
            with _shared_metrics():
                Multiprocess(config, [_for_workers(listener)]).run()


@dataclass(frozen=True)
class _OwnListener:
    """Becomes a listener of its own in each worker that it is sent to."""

    host: str
    port: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _listen, (self.host, self.port, True)


def _for_workers(listener: socket.socket) -> Any:
    """Linux spreads connections over listeners on one port. With only one listener, whichever
    worker wakes first takes a whole burst of them, and keeps them.
    """
    if sys.platform != "linux":
        return listener
    with listener:
        return _OwnListener(*listener.getsockname()[:2])


def _listen(host: str, port: int, shared: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, port),
            family=family,
            backlog=2048,
            reuse_port=shared,
            dualstack_ipv6=host == "::" and socket.has_dualstack_ipv6(),
        )
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise StartError(
            f"cannot listen on {host}:{port}: {cause}; see --host and --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _prepare_database(options: Options, *, needs_token: bool) -> str | None:
    """Return the database's own token if the service would otherwise be open to a network."""
    with open_database(options.database) as database:
        if options.token or not needs_token:
            return None
        try:
            with database.transaction(write=True) as connection:
                return writes.made_token(connection)
        except UnavailableError as error:
            raise StartError(error.detail) from error


def _local_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _announce(url: str, made_token: str | None, *, has_token: bool) -> None:
    lines = [f"Serving on {url}"]
    if made_token:
        lines.append("Other machines can reach this address, so it needs a token. Dashboard:")
        lines.append(f"{url}/#{urlencode({'token': made_token})}")
    elif has_token:  # not printed, since logs travel further than a secret should
        lines.append("The dashboard there asks for a token: give it the value of SOHMM_TOKEN.")
    if not is_cached():
        lines.append("First start: compiling the kernels, which may take a minute, once.")
    print(*lines, sep="\n", flush=True)


def _worker_app(options: Options, made_token: str | None) -> ASGIApp:
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(_YOUNG_OBJECTS)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    access_log.setLevel(logging.INFO if options.access_log else logging.WARNING)
    if supervisor := multiprocessing.parent_process():
        Thread(target=_stop_after, args=[supervisor], daemon=True).start()
    return create_app(options, made_token)


def _stop_after(supervisor: BaseProcess) -> None:
    """A worker that outlived a killed supervisor would keep the port from the next start."""
    supervisor.join()
    signal.raise_signal(signal.SIGTERM)


@contextmanager
def _shared_metrics() -> Iterator[None]:
    """Workers add up their request counts through files in one folder."""
    with TemporaryDirectory(prefix="sohmm-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield
