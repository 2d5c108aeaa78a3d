"""A short way to the busiest routes.

FastAPI's routing and parameter handling take longer than an update does. So these routes take
only the request and check their own input, and are called from here. They are in the
app too, which documents them and answers their other methods.
"""

import re

from fastapi import APIRouter, Request
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from sohmm.filters.errors import InputError
from sohmm.service import problems
from sohmm.service.errors import BAD_ID
from sohmm.service.limits import STREAM_ID_PATTERN

_is_stream_id = re.compile(STREAM_ID_PATTERN).fullmatch


class Direct:
    def __init__(self, app: ASGIApp, routers: list[APIRouter]) -> None:
        self._app = app
        self._routes = [
            (route.methods or (), route.path_regex.fullmatch, route)
            for router in routers
            for route in router.routes
            if isinstance(route, APIRoute)
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for methods, matches, route in self._routes:
            if scope.get("method") in methods and (match := matches(scope["path"])):
                scope["route"], scope["path_params"] = route, match.groupdict()
                try:
                    response = await route.endpoint(Request(scope, receive))
                except Exception as error:
                    await problems.problem_reply(error)(scope, receive, send)
                    if not isinstance(error, problems.EXPECTED):
                        raise  # for the server to log
                else:
                    await response(scope, receive, send)
                return
        await self._app(scope, receive, send)


def checked_id(stream_id: str) -> str:
    if not _is_stream_id(stream_id):
        raise InputError(BAD_ID)
    return stream_id
