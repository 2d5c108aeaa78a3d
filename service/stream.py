"""One stream in memory: its engine, its row, and what is not yet committed."""

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cramjam

from sohmm.filters.arrays import Floats
from sohmm.filters.forms.results import Event
from sohmm.filters.forms.settings import Settings
from sohmm.filters.forms.times import require_order
from sohmm.filters.online import OnlineHMM
from sohmm.filters.shedding import Shed, drop_ladders
from sohmm.service import tags
from sohmm.service.feeding import Fed, Packed, Slice, unpacked
from sohmm.service.patience import pause
from sohmm.service.pool import Pool, Receipt
from sohmm.service.storage.records import Records
from sohmm.service.storage.rows import Change, Head, Source, first_known

# A snapshot is due when recovery would have to replay this much work. CPU time decides only
# when one is written and where a batch is sliced, never what the stream computes.
_LONGEST_REPLAY_SECONDS = 0.2
_MORE_SECONDS_PER_BYTE = 1e-7  # so that writing a wide stream's snapshots stays a small cost
_SLICE_SECONDS = 0.1  # of work between two chances to give up
_SHORTEST_SLICE, _FIRST_SLICE, _LONGEST_SLICE = 8, 128, 8192
# Fewer records than this stay in the stream's row. A chunk of their own would dirty two more pages.
_TAIL_BYTES = 440  # eight scalars
# An engine grows as it learns, and the cache must keep count. A step as slow as this was a review.
_VALUES_PER_WEIGHING, _REVIEW_SECONDS = 16, 2e-4
_YOUNG_VALUES = 512  # up to here a stream has too few rows, and too many reviews, to shed them
# A shed stream is loaded for each review, which a fresh snapshot makes quicker. It gets one once
# its values since the last have earned this many bytes each, for every column.
_SNAPSHOT_BYTES_PER_VALUE = 120


class Stream:
    """Used by one caller at a time, and thrown away if a change fails to commit."""

    def __init__(self, head: Head, engine: OnlineHMM) -> None:
        self.head = head
        self.tail: Records | None = None
        self.replay_seconds = 0.0
        """The engine's work since the stored snapshot."""
        self.saved_t, self.saved_bytes = engine.t, 0
        """Where the stored snapshot stands, and its size."""
        self.nbytes = 0
        self.is_lean = False
        """Whether `shed` has nothing more to free."""
        self.pool: Pool | None = None
        """Where batches run, if not in this process."""
        self._engine: OnlineHMM | Packed = engine
        self._receipt: Receipt | None = None
        # With thousands of particles, the usual first slice would outlast the grace period.
        is_costly = engine.settings.textbook or engine.settings.particles
        self._slice = _SHORTEST_SLICE if is_costly else _FIRST_SLICE
        self._names: dict[int, str | None] = {}
        self._saved_outline = self._outline()
        self._change: Change | None = None
        self._added: list[Records] = []
        self._wants_snapshot = self._wants_shedding = False
        if not self.is_new:  # or its first snapshot will
            self._read_registry()

    @classmethod
    def create(cls, stream_id: str, engine: OnlineHMM) -> "Stream":
        head = Head(stream_id, engine.t, engine.t + 1, incarnation=secrets.randbits(63))
        head.created_at = head.updated_at = time.time()
        head.saw_time(engine.last_time)
        stream = cls(head, engine)
        stream.save()
        return stream

    @property
    def engine(self) -> OnlineHMM:
        """Not to be kept across an `update`, which may move it to another process."""
        if isinstance(self._engine, Packed):
            self._engine = unpacked(self._engine)
            self.weigh()
        return self._engine

    @property
    def settings(self) -> Settings:
        return self._engine.settings

    @property
    def is_packed(self) -> bool:
        """Whether `engine` would first have to be read from a snapshot."""
        return isinstance(self._engine, Packed)

    @property
    def is_shed(self) -> bool:
        """Whether it can only take a few values, and may raise ShedError for those."""
        return isinstance(self._engine, Shed)

    @property
    def is_new(self) -> bool:
        return self.head.version == 0

    @property
    def is_changed(self) -> bool:
        """Whether it differs from what is stored."""
        return self._change is not None or self.needs_snapshot

    @property
    def needs_snapshot(self) -> bool:
        longest = _LONGEST_REPLAY_SECONDS + self.nbytes * _MORE_SECONDS_PER_BYTE
        return (
            self._wants_snapshot
            or self._outline() != self._saved_outline
            or (self._change is not None and self.replay_seconds > longest and not self.is_shed)
        )

    def update(
        self, values: Any, times: Floats | None, *, new_sequence: bool, detail: bool
    ) -> tuple[Records, Sequence[Event]]:
        """Take values, giving up between slices if nobody waits for them any more."""
        parts: list[Records] = []
        events: list[Event] = []
        for fed in self._batches(values, times, new_sequence, detail):
            parts.append(fed.records)
            events += fed.events
            self.announce(fed.events)
        records = parts[0] if len(parts) == 1 else Records.join(parts[0].start, parts)
        if (score := records.last_score()) is not None:
            self.head.anomaly_score = score
        self.head.updated_at = time.time()
        self.head.saw_time(records.time_range()[1])
        self._added.append(records)
        return records, events

    def announce(self, events: Sequence[Event]) -> None:
        """Have the next commit store events."""
        change, head = self._changing(), self.head
        change.events += events
        for event in events:
            if event.type == "state_changed":
                head.changed_at = first_known(event.onset_time, event.time, time.time())
            elif event.type == "state_born":
                head.novel_states += bool(event.novel)

    def tag(self, changes: Mapping[str, str | None]) -> None:
        """Set tags, and remove those that are None."""
        if changes and changes != self.head.tags:
            before, self.head.tags = self.head.tags, tags.merged(self.head.tags, changes)
            if self.head.tags != before:
                self._changing().retag = True

    def note_source(self, source: Source) -> None:
        change = self._changing()
        change.source, change.source_start = source, self.head.t + 1

    def save(self) -> None:
        """Have the next commit write a snapshot."""
        self._wants_snapshot = True

    def replace_engine(self, engine: OnlineHMM) -> None:
        """Go on with one that has had the same values, and has the same labels."""
        self._engine, self._receipt = engine, None
        self.save()

    def shed(self) -> None:
        """Have the next seal free the memory that single values can do without."""
        self._wants_shedding = True
        if self._engine.t >= _YOUNG_VALUES and not self.is_shed:
            columns = self.engine.inferred()["dimension"] or 1
            earned = (self._engine.t - self.saved_t) * columns * _SNAPSHOT_BYTES_PER_VALUE
            self._wants_snapshot |= earned >= self.saved_bytes

    def weigh(self) -> None:
        if isinstance(self._engine, Shed):
            self._engine.trim()
        before, self.nbytes = self.nbytes, self._engine.nbytes
        self.is_lean = self.is_shed or (self.is_lean and self.nbytes <= before)

    def seal(self) -> Change | None:
        """Return what must be committed, if anything, as the stream's next version."""
        engine, head = self._engine, self.head
        if self.needs_snapshot:
            # Two to four times as quick as the standard library, in the same format.
            snapshot = bytes(cramjam.zlib.compress(engine.to_bytes(), 1))
            self._changing().snapshot = snapshot
            self._read_registry()
            self._saved_outline, self._wants_snapshot = self._outline(), False
            self.replay_seconds, self.saved_t, self.saved_bytes = 0.0, engine.t, len(snapshot)
            self.weigh()
        if self._wants_shedding:
            self._shed_now()
        change, self._change = self._change, None
        if change is None:
            return None
        if self._added:
            parts, self._added = [self.tail, *self._added] if self.tail else self._added, []
            self.tail = parts[0] if len(parts) == 1 else Records.join(parts[0].start, parts)
            if self.tail.table.nbytes >= _TAIL_BYTES:
                change.records, self.tail = self.tail, None
        change.tail = self.tail
        head.version += 1
        head.t, head.last_time = engine.t, engine.last_time
        head.last_event_id = engine.events_issued
        head.state, head.state_count = engine.state, engine.count
        head.state_name = self._names.get(engine.state or 0)
        return change

    def _shed_now(self) -> None:
        if self._engine.t < _YOUNG_VALUES:
            drop_ladders(self.engine)
        elif not self.is_shed:
            self._engine = Shed(self.engine)
        self.weigh()
        self.is_lean, self._wants_shedding = True, False

    def _batches(
        self, values: Any, times: Floats | None, new_sequence: bool, detail: bool
    ) -> Iterator[Fed]:
        if len(values) > self._slice:  # checked whole, so a refusal is quick and names the index
            self.engine.parse(values)
            if self.settings.dynamics == "continuous" and times is not None:
                require_order(times, None)
        start = 0
        while True:
            part, size = slice(start, start + self._slice), self._slice
            moments = None if times is None else times[part]
            fed = self._feed(Slice(values[part], moments, new_sequence and not start, detail))
            if (length := len(fed.records)) >= min(size, _FIRST_SLICE):
                fitting = length * min(_SLICE_SECONDS / (fed.seconds or 1e-3), 4)
                self._slice = int(min(max(fitting, _SHORTEST_SLICE), _LONGEST_SLICE))
            yield fed
            start += size
            if start >= len(values):
                return
            pause()

    def _feed(self, values: Slice) -> Fed:
        if self.pool is None:
            fed = values.feed(self.engine)
        else:
            self._engine, self._receipt, fed = self.pool.feed(self._engine, self._receipt, values)
        self.replay_seconds += fed.seconds
        is_due = self._engine.t % _VALUES_PER_WEIGHING < len(fed.records)
        has_grown = fed.seconds > _REVIEW_SECONDS and not self.is_shed
        if (is_due or has_grown) and not self.is_new:  # a new one is weighed with its snapshot
            self.weigh()
        return fed

    def _outline(self) -> object:
        """What a replay of stored values would not bring back."""
        return self._engine.revision, self._engine.family, self._engine.columns

    def _changing(self) -> Change:
        if self._change is None:
            self._change = Change(self.head)
        return self._change

    def _read_registry(self) -> None:
        self._names = self._engine.names
        self.head.states_born = max([self.head.states_born, *self._names])
