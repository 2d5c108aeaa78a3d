"""Prometheus' query API, as `sohmm pull` uses it. Times are whole milliseconds."""

import re
from dataclasses import dataclass
from typing import Any

import httpx
import orjson
import yaml

from sohmm.filters.forms.words import printable
from sohmm.service.cli.errors import CommandError, PassingError
from sohmm.service.connectors.prompb import COUNTER, GAUGE

_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"|\'(?:[^\'\\]|\\.)*\'|`[^`]*`')
_SELECTOR = re.compile(r"\s*(?:[A-Za-z_:][\w:]*)?\s*(?:\{[^{}]*\})?\s*")
_SHIFTED = re.compile(r"\boffset\b|@", re.IGNORECASE)


class TooMuchError(CommandError):
    """Prometheus would answer for a shorter range."""


@dataclass
class Result:
    labels: dict[str, str]
    points: list[tuple[int, float]]


def is_selector(query: str) -> bool:
    return bool(_SELECTOR.fullmatch(_QUOTED.sub("", query)))


def is_shifted(query: str) -> bool:
    """Whether it may give a metric's name to values from another time."""
    return bool(_SHIFTED.search(_QUOTED.sub("", query)))


class Prometheus:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self._url = str(http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def evaluated(self, query: str, start: int, end: int, step: int) -> list[Result]:
        """The query's values from `start` to `end`, both included."""
        times = {"start": start / 1000, "end": end / 1000, "step": step / 1000}
        return _results(self._data("query_range", query=query, **times))

    def scraped(self, selector: str, start: int, end: int) -> list[Result]:
        """The samples themselves, from `start` to `end`, both included."""
        # Version 3 leaves out a range's first instant and version 2 does not.
        query = f"{selector.strip()}[{end - start + 1}ms]"
        results = _results(self._data("query", query=query, time=end / 1000))
        return [Result(r.labels, [p for p in r.points if p[0] >= start]) for r in results]

    def external_labels(self) -> dict[str, str]:
        """Remote write adds these to every series, and queries do not."""
        text = self._if_offered("status/config").get("yaml", "")
        configuration = yaml.load(text, yaml.BaseLoader) or {}  # which leaves every value as text
        return dict(configuration.get("global", {}).get("external_labels") or {})

    def types(self) -> dict[str, int]:
        kinds = {"counter": COUNTER, "gauge": GAUGE}
        return {
            name: kinds[entries[0]["type"]]
            for name, entries in self._if_offered("metadata").items()
            if isinstance(entries, list) and entries and entries[0].get("type") in kinds
        }

    def _if_offered(self, path: str) -> dict[str, Any]:
        """Other servers of this API, such as Thanos and Mimir, lack some of its routes."""
        try:
            return self._data(path)
        except PassingError:
            raise
        except CommandError:
            return {}

    def _data(self, path: str, **query: Any) -> dict[str, Any]:
        try:
            reply = self._http.get(f"api/v1/{path}", params=query)
        except httpx.TransportError as error:
            raise PassingError(f"cannot reach Prometheus at {self._url} ({error})") from None
        try:
            content = orjson.loads(reply.content)
            if content["status"] == "success":
                return dict(content["data"])
            cause, kind = printable(str(content["error"])), content.get("errorType")
        except (ValueError, TypeError, KeyError):
            cause, kind = f"status {reply.status_code}, and not in the form of its API", None
        text = f"Prometheus at {self._url} answered: {cause}"
        if kind == "timeout" or "too many samples" in cause:
            raise TooMuchError(text)
        raise (PassingError if reply.status_code in (429, 502, 503, 504) else CommandError)(text)


def _results(data: dict[str, Any]) -> list[Result]:
    return [
        Result(one["metric"], [(round(t * 1000), float(v)) for t, v in one.get("values", ())])
        for one in data["result"]
    ]
