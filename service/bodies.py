"""Reading request bodies within the limits, whatever content type they claim."""

import asyncio
import gzip
import zlib
from collections.abc import Callable
from io import BytesIO
from typing import Any, TypeVar

import numpy as np
import orjson
from starlette.requests import Request

from sohmm.service.errors import ProblemError
from sohmm.service.limits import MAX_BODY_BYTES, MAX_JSON_DEPTH, MAX_JSON_ITEMS

T = TypeVar("T")

SMALL_BYTES = 4096  # parsed in less time than a hop to a thread
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{},"'))
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"  # PowerShell and Notepad write one


async def read_bytes(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    """Return the body, unpacked. The limit holds before and after."""
    encoding = header(request, b"content-encoding").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise ProblemError(415, f"Content-Encoding must be gzip or absent, not {encoding!r}")
    body = await read_packed(request, limit)
    return await asyncio.to_thread(_gunzip, body, limit) if "gzip" in encoding else body


async def read_packed(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    check_size(int(header(request, b"content-length") or 0), limit)
    parts, size = [], 0
    while (message := await request.receive())["type"] == "http.request":
        parts.append(message.get("body", b""))
        size += len(parts[-1])
        check_size(size, limit)
        if not message.get("more_body"):
            return b"".join(parts)
    raise ProblemError(400, "the connection closed before the body ended")


def header(request: Request, name: bytes) -> str:
    """Empty if absent. Starlette's `headers` and `stream` would be a twentieth of a single post."""
    for field, value in request.scope["headers"]:
        if field == name:
            return str(value, "latin-1")
    return ""


async def read_json(request: Request) -> dict[str, Any]:
    """Return the body's object; no body at all is an empty one."""
    return await parsed(await read_bytes(request), parse_json)


async def parsed(body: bytes, parse: Callable[[bytes], T]) -> T:
    return parse(body) if len(body) <= SMALL_BYTES else await asyncio.to_thread(parse, body)


def parse_json(body: bytes) -> dict[str, Any]:
    _check_structure(body)
    try:
        content = orjson.loads(body.removeprefix(_BYTE_ORDER_MARK) or b"{}")
    except orjson.JSONDecodeError as error:
        near = error.doc[max(error.pos - 10, 0) : error.pos + 20]
        raise ProblemError(
            400,
            f"the body is not valid JSON: {error}, near {near!r}. A missing value is null; "
            "a CSV body needs Content-Type: text/csv",
        ) from None
    if not isinstance(content, dict):
        raise ProblemError(422, 'the body must be a JSON object, such as {"values": [1, 2]}')
    return content


def _gunzip(packed: bytes, limit: int) -> bytes:
    try:
        body = gzip.GzipFile(fileobj=BytesIO(packed)).read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ProblemError(400, f"the body is not whole gzip, as it claims: {error}") from None
    check_size(len(body), limit, "the unpacked body")
    return body


def check_size(size: int, limit: int, what: str = "the body") -> None:
    if size > limit:
        advice = "; send it in pieces, as `sohmm send` does" if limit == MAX_BODY_BYTES else ""
        raise ProblemError(413, f"{what} is over the limit of {limit // 2**20} MiB{advice}")


def _check_structure(body: bytes) -> None:
    """Bound what parsing would allocate, and how deep later code would recurse."""
    if len(body) <= MAX_JSON_ITEMS and body.count(b"[") + body.count(b"{") <= MAX_JSON_DEPTH:
        return
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    is_quote = marks == ord('"')
    marks = marks[~(np.logical_xor.accumulate(is_quote) | is_quote)]
    opens = (marks == ord("[")) | (marks == ord("{"))
    closes = (marks == ord("]")) | (marks == ord("}"))
    if len(marks) - np.count_nonzero(closes) > MAX_JSON_ITEMS:
        raise ProblemError(413, f"the body has over {MAX_JSON_ITEMS:,} items; send it in pieces")
    steps = opens.view(np.int8) - closes.view(np.int8)
    if np.cumsum(steps, dtype=np.int32).max(initial=0) > MAX_JSON_DEPTH:
        raise ProblemError(422, f"the body is nested more than {MAX_JSON_DEPTH} deep")
