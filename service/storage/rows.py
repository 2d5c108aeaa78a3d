"""What is stored for a stream, and the unit in which it changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from sohmm.filters.results import Event
from sohmm.service.storage.records import Records

_PAGE_BYTES = 4096


@dataclass(slots=True)
class Summary:
    """A stream at a glance."""

    id: str
    t: int = -1
    """The index of the last observation, or -1."""
    first_t: int = 0
    """Where stored history begins: above 0 after a snapshot import or under retention."""
    last_time: float | None = None
    state: int | None = None
    state_name: str | None = None
    state_count: int = 0
    states_born: int = 0
    """How many labels have ever been issued."""
    anomaly_score: float | None = None
    """That of the latest value that has one."""
    last_event_id: int = 0
    updated_at: float = 0.0
    """When the stream was made or last took values, in Unix seconds by the server's clock."""


@dataclass(slots=True)
class Head(Summary):
    """A stream's row. Every change is a compare-and-swap on (incarnation, version)."""

    incarnation: int = 0
    """Random, so that a stream deleted and made again is another stream."""
    version: int = 0

    @classmethod
    def unpack(cls, packed: bytes) -> "Head":
        return cls(**orjson.loads(packed))

    def summary(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in Summary.__dataclass_fields__}


@dataclass(slots=True)
class Change:
    """Takes a stream from the previous version to `head.version`, wholly or not at all."""

    head: Head
    records: Records | None = None
    events: Sequence[Event] = ()
    snapshot: bytes | None = None
    forget: bool = False
    """Remove the history before `head.first_t`."""
    delete: bool = False

    @property
    def is_small(self) -> bool:
        """Whether it only adds a few values."""
        return (
            self.snapshot is None
            and self.records is not None
            and self.records.table.nbytes <= _PAGE_BYTES
        )


class StoredEvent(NamedTuple):
    position: int
    """Counts the events of all streams in the order of their commits."""
    stream: str
    id: int
    json: bytes
