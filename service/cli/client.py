"""The service, as the command line sees it. Every failure becomes one line."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import httpx
import numpy as np
import orjson

from sohmm.filters.forms.results import Values
from sohmm.filters.forms.words import printable
from sohmm.service.cli.errors import CommandError, PassingError
from sohmm.service.files.chunk import Chunk

# A first start compiles its kernels while our request waits.
_TIMEOUT = httpx.Timeout(600, connect=5)
_PASSING = {HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT}
_RETRY_PAUSE = 0.5


class RefusalError(CommandError):
    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(printable(str(problem["detail"])))
        self.status = status
        self.problem = problem


@contextmanager
def connect(url: str, token: str | None = None, *, retry_for: float = 0) -> Iterator["Client"]:
    with open_http("--url", url, token) as http:
        yield Client(http, retry_for)


def open_http(option: str, url: str, token: str | None) -> httpx.Client:
    try:
        address = httpx.URL(url if "://" in url else f"http://{url}").copy_with(fragment=None)
    except httpx.InvalidURL as error:
        raise CommandError(f"{option} is not an address: {error}") from None
    if address.scheme not in ("http", "https") or not address.host:
        raise CommandError(f"{option} must look like http://HOST:PORT")
    return httpx.Client(
        base_url=address,
        headers={"Authorization": f"Bearer {token}"} if token else {},
        timeout=_TIMEOUT,
        verify=address.scheme == "https",  # loading certificates takes longer than a small send
        trust_env=address.host not in ("localhost", "127.0.0.1", "::1"),  # no proxy reaches these
    )


class Client:
    def __init__(self, http: httpx.Client, retry_for: float) -> None:
        self._http = http
        self._retry_for = retry_for
        self._has_answered = False
        self.url = str(http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def link(self, stream: str) -> str:
        return f"{self.url}/#{urlencode({'stream': stream})}"

    def get(self, path: str, **query: Any) -> Any:
        return self._json(self._request("GET", path, params=query))

    def post(self, path: str, content: bytes, headers: dict[str, str]) -> httpx.Response:
        """Only for what is safe to send again."""
        return self._request("POST", path, content=content, headers=headers)

    def change(self, method: str, path: str, body: object = None) -> Any:
        """For what is not safe to send again, so only on a client that does not retry."""
        return self._json(self._request(method, path, body))

    def table(self, path: str, **query: Any) -> Iterator[str]:
        """Yield the pages of a CSV reply, with one header."""
        reply = self._request("GET", path, params=query | {"format": "csv"})
        yield reply.text
        while following := reply.links.get("next"):
            reply = self._request("GET", path + following["url"])
            yield reply.text.partition("\n")[2]

    def stream(self, stream: str) -> dict[str, Any] | None:
        try:
            found: dict[str, Any] = self.get(f"/v1/streams/{stream}")
        except RefusalError as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise
            return None
        return found

    def create(self, stream: str, settings: dict[str, Any]) -> dict[str, Any]:
        return dict(self._json(self._request("PUT", f"/v1/streams/{stream}", settings)))

    def append(self, stream: str, chunk: Chunk, at: int, **fields: Any) -> httpx.Response:
        """Store a chunk at index `at`. Saying where is what makes a retry harmless."""
        body = {"values": _listable(chunk.values), "expected_t": at, **fields}
        if chunk.times is not None:
            body["times"] = _listable(chunk.times)
        return self._request("POST", f"/v1/streams/{stream}/observations", body)

    def history(self, stream: str, start: int, end: int) -> tuple[list[Any], list[float | None]]:
        """Return the stored values and times from `start` up to `end`."""
        values: list[Any] = []
        times: list[float | None] = []
        following: int | None = start
        while following is not None and following < end:
            page = self.get(f"/v1/streams/{stream}/history", start=following, limit=end - following)
            values += page["value"]
            times += page["time"]
            following = page["next"]
        return values, times

    def _request(self, method: str, path: str, body: object = None, **more: Any) -> httpx.Response:
        if body is not None:
            more["content"] = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
            more["headers"] = {"Content-Type": "application/json"}
        deadline = None
        while True:
            try:
                reply = self._http.request(method, path, **more)
            except httpx.TransportError as error:
                failure = self._unreachable(error)
            else:
                self._has_answered = True
                if reply.is_success:
                    return reply
                failure = self._refusal(reply)
                if reply.status_code not in _PASSING:
                    raise failure
            deadline = deadline or time.monotonic() + self._retry_for
            if not self._has_answered or time.monotonic() >= deadline:
                raise failure
            time.sleep(_RETRY_PAUSE)

    def _unreachable(self, error: httpx.TransportError) -> CommandError:
        cause = str(error).rpartition("] ")[2].rstrip(".") or type(error).__name__
        if self._has_answered:
            return PassingError(f"lost the server at {self.url} ({cause}); run again to resume")
        return CommandError(
            f"cannot reach a server at {self.url} ({cause}); "
            "start one with `sohmm serve`, or give --url"
        )

    def _refusal(self, reply: httpx.Response) -> CommandError:
        if reply.status_code == HTTPStatus.UNAUTHORIZED:
            return CommandError(f"{self.url} needs its token: set SOHMM_TOKEN to the right one")
        if "problem+json" in reply.headers.get("Content-Type", ""):
            return RefusalError(reply.status_code, self._json(reply))
        return self._stranger(reply)

    def _json(self, reply: httpx.Response) -> Any:
        try:
            return orjson.loads(reply.content)
        except orjson.JSONDecodeError:
            raise self._stranger(reply) from None

    def _stranger(self, reply: httpx.Response) -> CommandError:
        return CommandError(f"{self.url} answered {reply.status_code}, and not as sohmm does")


def _listable(values: Values) -> object:
    return values if isinstance(values, list) else np.ascontiguousarray(values)
