"""Which stored events are worth telling a person."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sohmm.service.options import KINDS_OF_NEWS
from sohmm.service.storage import reads
from sohmm.service.storage.database import Connection
from sohmm.service.storage.rows import StoredEvent

KINDS = ("state", *KINDS_OF_NEWS)
"""The one that says most comes first."""

_TYPES = {"state_born": "novel", "state_drifted": "drift", "anomaly": "anomaly"}
_OLD_SECONDS = 1800  # a sender's buffer or a catch-up at the first connection is younger
_FIRST_DATE = 1e8  # times before 1973 count from the start of a recording, and tell no age
# With no dates, a backfill is a long batch in a stream's first minutes.
_LOADING_SECONDS, _LONG_BATCH = 300, 1000


@dataclass(frozen=True)
class News:
    kind: str
    stored_at: float
    event: dict[str, Any]
    """As `/v1/events` gives it."""


@dataclass(frozen=True)
class Policy:
    wanted: Collection[str]
    """`novel`, `drift`, `anomaly` and `state:NAME`."""
    warm_up: int

    def read(self, connection: Connection, after: int, limit: int) -> tuple[list[News], int]:
        """Return the news among the next events, and the position of the last that was read."""
        events = reads.events(connection, reads.EventFilter(), after + 1, limit)
        found = (self._news(connection, stored) for stored in events)
        return [news for news in found if news], events[-1].position if events else after

    def _news(self, connection: Connection, stored: StoredEvent) -> News | None:
        event = stored.content(across_streams=True)
        kind = self.kind_of(event)
        if kind is None or _is_backfill(connection, stored, event):
            return None
        return News(kind, stored.stored_at, event)

    def kind_of(self, event: dict[str, Any]) -> str | None:
        if event["type"] == "state_changed":
            name = event["state_name"]
            return "state" if name and f"state:{name}" in self.wanted else None
        kind = _TYPES.get(event["type"])
        if kind == "novel" and (event["previous"] is None or not event["novel"]):
            return None
        return kind if kind in self.wanted and event["onset"] >= self.warm_up else None


def _is_backfill(connection: Connection, stored: StoredEvent, event: dict[str, Any]) -> bool:
    """History is from before its stream existed. Values that an outage held up are still news."""
    head = reads.head(connection, stored.stream)
    if head is None:
        return False
    if event["time"] is not None and event["time"] > _FIRST_DATE:
        created_at = head.created_at or stored.stored_at
        return bool(event["time"] < min(created_at, stored.stored_at - _OLD_SECONDS))
    if stored.stored_at - (head.created_at or 0) > _LOADING_SECONDS:
        return False
    batch_end = reads.first_since(connection, head, math.nextafter(stored.stored_at, math.inf))
    return bool(batch_end - event["t"] > _LONG_BATCH)
