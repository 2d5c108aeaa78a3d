"""One stream in memory: its engine, its row, and what is not yet committed."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.errors import InputError
from sohmm.filters.online import OnlineHMM
from sohmm.filters.results import Event
from sohmm.service.errors import ProblemError
from sohmm.service.storage import reads
from sohmm.service.storage.database import Connection
from sohmm.service.storage.records import Records
from sohmm.service.storage.rows import Change, Head

# A snapshot is due when recovery would have to replay this much work. The clock decides only
# when one is written, never what the stream computes.
_LONGEST_REPLAY_SECONDS = 0.2
_MORE_SECONDS_PER_BYTE = 1e-7  # so that writing a wide stream's snapshots stays a small cost


class Stream:
    """Used by one caller at a time, and thrown away if a change fails to commit."""

    def __init__(self, head: Head, engine: OnlineHMM) -> None:
        self.head = head
        self.engine = engine
        self.replay_seconds = 0.0
        """The engine's work since the stored snapshot."""
        self.nbytes = engine.nbytes
        self._names: dict[int | None, str | None] = {}
        self._saved_outline = self._outline()
        self._change: Change | None = None
        self._wants_snapshot = False
        self._read_registry()

    @classmethod
    def create(cls, stream_id: str, engine: OnlineHMM) -> "Stream":
        head = Head(stream_id, engine.t, engine.t + 1, incarnation=secrets.randbits(63))
        head.updated_at = time.time()
        stream = cls(head, engine)
        stream.save()
        return stream

    @property
    def is_new(self) -> bool:
        return self.head.version == 0

    @property
    def needs_snapshot(self) -> bool:
        longest = _LONGEST_REPLAY_SECONDS + self.nbytes * _MORE_SECONDS_PER_BYTE
        return (
            self._wants_snapshot
            or self._outline() != self._saved_outline
            or (self._change is not None and self.replay_seconds > longest)
        )

    def update(
        self, values: Any, times: Floats | None, *, new_sequence: bool, detail: bool
    ) -> tuple[Records, Sequence[Event]]:
        began = time.perf_counter()
        batch = self.engine.update_many(values, times, new_sequence=new_sequence, detail=detail)
        self.replay_seconds += time.perf_counter() - began
        change = self._changing()
        change.records = Records.of_batch(self.head.t + 1, batch, new_sequence)
        change.events = batch.events
        scores = batch.anomaly_score[np.isfinite(batch.anomaly_score)]
        if len(scores):
            self.head.anomaly_score = float(scores[-1])
        self.head.updated_at = time.time()
        return change.records, batch.events

    def save(self) -> None:
        """Have the next commit write a snapshot."""
        self._wants_snapshot = True

    def forget_before(self, t: int) -> None:
        """Drop the history before `t`, which must be where a stored chunk begins, or the end."""
        self.head.first_t = max(self.head.first_t, t)
        self._changing().forget = True
        self.save()

    def seal(self) -> Change | None:
        """Return what must be committed, if anything, as the stream's next version."""
        engine, head = self.engine, self.head
        if self.needs_snapshot:
            self._changing().snapshot = engine.to_bytes()
            self._read_registry()
            self._saved_outline, self._wants_snapshot = self._outline(), False
            self.replay_seconds = 0.0
        change, self._change = self._change, None
        if change is not None:
            head.version += 1
            head.t, head.last_time = engine.t, engine.last_time
            head.last_event_id = engine.events_issued
            head.state, head.state_count = engine.state, engine.count
            head.state_name = self._names.get(engine.state)
        return change

    def _outline(self) -> object:
        """What a replay of stored values would not bring back."""
        return self.engine.revision, self.engine.family, self.engine.columns

    def _changing(self) -> Change:
        if self._change is None:
            self._change = Change(self.head)
        return self._change

    def _read_registry(self) -> None:
        states = self.engine.states().states
        self._names = {state.label: state.name for state in states}
        self.head.states_born = max([self.head.states_born, *(state.label for state in states)])


@dataclass
class Backlog:
    """What the database knows of a stream beyond a cached copy, if there is one."""

    head: Head
    base: Stream | bytes
    tail: Records

    @classmethod
    def read(cls, connection: Connection, head: Head, cached: Stream | None) -> "Backlog":
        """The connection must be in a transaction in which `head` is current."""
        if cached and (
            cached.head.incarnation != head.incarnation or cached.head.version >= head.version
        ):
            cached = None  # the stream was made again, or the database restored
        stored = reads.snapshot(connection, head.incarnation, cached.head.version if cached else 0)
        base: Stream | bytes
        if stored is not None:
            t, base = stored
        elif cached is not None:
            t, base = cached.head.t, cached
        else:
            raise ProblemError(500, f"stream {head.id!r} has lost its snapshot; restore a backup")
        return cls(head, base, reads.records(connection, head.incarnation, t + 1, head.t + 1))

    def replayed(self) -> Stream:
        """Bring the engine to where the database is. Published results are not recomputed."""
        try:
            stream = self.base
            if isinstance(stream, bytes):
                stream = Stream(self.head, OnlineHMM.from_bytes(stream))
            began = time.perf_counter()
            for part in self.tail.sequences():
                stream.engine.replay(
                    part.value,
                    part["time"],
                    new_sequence=bool(part.table["new_sequence"][0]),
                    events_issued=self.head.last_event_id,
                )
        except InputError as error:
            raise ProblemError(500, f"stream {self.head.id!r} cannot be loaded: {error}") from error
        if stream.engine.t != self.head.t:
            raise ProblemError(500, f"stream {self.head.id!r} has lost values; restore a backup")
        stream.replay_seconds += time.perf_counter() - began
        stream.head = self.head
        return stream
