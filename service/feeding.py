"""What passes between a stream and its engine, in this process or another."""

import math
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from sohmm.filters.arrays import Floats
from sohmm.filters.forms.results import Event
from sohmm.filters.forms.settings import Settings
from sohmm.filters.online import OnlineHMM
from sohmm.service.storage.records import Records

_FACTS = (
    "settings", "t", "last_time", "state", "count", "events_issued", "revision", "family", "columns"
)  # fmt: skip


class Fed(NamedTuple):
    records: Records
    events: list[Event]
    seconds: float
    """Of CPU time."""


class Slice(NamedTuple):
    values: Any
    times: Floats | None
    new_sequence: bool
    detail: bool

    def feed(self, engine: OnlineHMM) -> Fed:
        (values, times, new_sequence, detail), began = self, time.thread_time()
        is_one_number = len(values) == 1 and type(values[0]) in (float, int)
        if is_one_number and engine.family == "real" and not detail:  # in a third of the time
            value, moment = float(values[0]), math.nan if times is None else times.item()
            update = engine.update(
                value, None if math.isnan(moment) else moment, new_sequence=new_sequence
            )
            records, events = Records.of_update(update, value, moment, new_sequence), update.events
        else:
            start = engine.t + 1
            batch = engine.update_many(values, times, new_sequence=new_sequence, detail=detail)
            records, events = Records.of_batch(start, batch, new_sequence), batch.events
        return Fed(records, events, time.thread_time() - began)


@dataclass(frozen=True)
class Packed:
    """A snapshot, with what a stream asks of its engine after each change, by the same names."""

    snapshot: bytes
    names: dict[int, str | None]
    settings: Settings
    t: int
    last_time: float | None
    state: int | None
    count: int
    events_issued: int
    revision: int
    family: str | None
    columns: list[str] | None

    @classmethod
    def of(cls, engine: OnlineHMM) -> "Packed":
        facts = {name: getattr(engine, name) for name in _FACTS}
        return cls(engine.to_bytes(), engine.names, **facts)

    @property
    def nbytes(self) -> int:
        return len(self.snapshot)

    def to_bytes(self) -> bytes:
        return self.snapshot


def unpacked(engine: OnlineHMM | Packed) -> OnlineHMM:
    return OnlineHMM.from_bytes(engine.snapshot) if isinstance(engine, Packed) else engine
