"""Turning every failure into an RFC 9457 problem."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from sohmm.filters.errors import InputError, NotEnoughDataError
from sohmm.service.errors import BAD_ID, ProblemError
from sohmm.service.replies import to_json

MEDIA_TYPE = "application/problem+json"
EXPECTED = (ProblemError, InputError, NotEnoughDataError, ValidationError)

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}
_FAULTS_SHOWN = 5
_LONGEST_DETAIL = 2000  # it may quote a name that the client chose


def add_handlers(app: FastAPI) -> None:
    for kind in (*EXPECTED, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _handle)


def problem_of(error: Exception) -> dict[str, Any]:
    members = {}
    match error:
        case ProblemError():
            status, detail, members = error.status, error.detail, error.members
        case InputError():
            status, detail = 422, str(error)
        case NotEnoughDataError():
            status, detail = 409, str(error)
        case ValidationError() | RequestValidationError():
            status, detail = 422, _describe(error.errors())
        case HTTPException():
            status, detail = error.status_code, error.detail
        case _:
            status, detail = 500, "the server failed unexpectedly; its log has the cause"
    title = HTTPStatus(status).phrase
    detail = detail[:_LONGEST_DETAIL]
    return {"type": "about:blank", "title": title, "status": status, "detail": detail, **members}


def problem_reply(error: Exception, headers: Mapping[str, str] | None = None) -> Response:
    problem = problem_of(error)
    status = problem["status"]
    return Response(to_json(problem), status, headers or _HEADERS.get(status), MEDIA_TYPE)


async def _handle(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return problem_reply(error)
    detail = f"{request.method} {request.url.path}: {error.detail.lower()}; /docs lists the routes"
    return problem_reply(ProblemError(error.status_code, detail), error.headers)


def _describe(faults: Sequence[Any]) -> str:
    return "; ".join(map(_describe_one, faults[:_FAULTS_SHOWN]))


def _describe_one(fault: Mapping[str, Any]) -> str:
    place = ".".join(str(step) for step in fault["loc"] if step not in ("query", "path", "header"))
    if fault["type"] == "extra_forbidden":
        return f"unknown field {place!r}"
    if fault["type"] == "string_pattern_mismatch" and place == "id":
        return BAD_ID
    if fault["type"] == "model_type":  # pydantic's own words name a Python class
        return f"{place or 'the body'} must be a JSON object"
    return f"{place or 'the body'}: {fault['msg']}"
