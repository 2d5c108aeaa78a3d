"""Giving up long work once nobody waits for it: the client has left, or the server is stopping.

Work is never interrupted. It calls `pause` between its slices, at points where stopping is safe.
"""

import asyncio
import time
from collections.abc import Awaitable
from contextvars import ContextVar

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sohmm.service.errors import ProblemError
from sohmm.service.problems import problem_reply

_WATCH_SECONDS = 0.1  # a request that lasts twice this long has its connection watched
_FINISH_SECONDS = 2.0  # of the grace period, for work that is nearly done


class Shutdown:
    def __init__(self) -> None:
        self._deadline: float | None = None

    def begin(self) -> None:
        self._deadline = self._deadline or time.monotonic() + _FINISH_SECONDS

    @property
    def is_due(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline


class _Exchange:
    """Stands between a request and the server, to learn whether the client is still there."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.shutdown: Shutdown = scope["state"]["service"].streams.shutdown
        self.has_left = self.is_answered = False
        self._receive, self._send = receive, send
        self._is_read, self._is_old = scope["method"] == "GET", False
        self._watch: asyncio.Task[None] | None = None

    async def receive(self) -> Message:
        message = await self._receive()
        self._is_read = not message.get("more_body")
        self.has_left = message["type"] == "http.disconnect"
        return message

    def send(self, message: Message) -> Awaitable[None]:
        self.is_answered = True
        self.close()
        return self._send(message)

    def close(self) -> None:
        if self._watch:
            self._watch.cancel()

    def age(self) -> None:
        """Begin to listen at the second call, but not if that would take a body from its reader."""
        if self._is_old and self._is_read and not (self._watch or self.is_answered):
            self._watch = asyncio.create_task(self._await_leaving())
        self._is_old = True

    async def _await_leaving(self) -> None:
        while not self.has_left:
            await self.receive()


_exchange: ContextVar[_Exchange | None] = ContextVar("exchange", default=None)


def pause() -> None:
    """Raise if the request that this work is for should be given up. Works in `to_thread` too."""
    if exchange := _exchange.get():
        if exchange.shutdown.is_due:
            raise _stopping()
        if exchange.has_left:
            raise ProblemError(408, "the client left before the work was done")


def _stopping() -> ProblemError:
    return ProblemError(503, "the server is stopping, and gave this request up; send it again")


class Patience:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._open: set[_Exchange] = set()
        self._timer: asyncio.Handle | None = None  # one for all: a timer each is a cost to each

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        exchange = _Exchange(scope, receive, send)
        token = _exchange.set(exchange)
        self._open.add(exchange)
        if self._timer is None:
            self._wind()
        try:
            await self._app(scope, exchange.receive, exchange.send)
        except asyncio.CancelledError:  # the grace period is over
            if exchange.is_answered or not exchange.shutdown.is_due:
                raise
            await problem_reply(_stopping())(scope, receive, send)
        finally:
            exchange.close()
            self._open.remove(exchange)
            _exchange.reset(token)
        return None

    def _wind(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_WATCH_SECONDS, self._age)

    def _age(self) -> None:
        self._timer = None
        for exchange in self._open:
            exchange.age()
        if self._open:
            self._wind()
