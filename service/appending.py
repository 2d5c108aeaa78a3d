"""Adding observations to a stream, with `skip_seen` and `expected_t` making retries safe."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.errors import InputError
from sohmm.filters.forms.results import Values
from sohmm.service import seen, tags
from sohmm.service.errors import ProblemError
from sohmm.service.storage import reads
from sohmm.service.storage.database import Database
from sohmm.service.storage.records import Records
from sohmm.service.storage.rows import Source
from sohmm.service.stream import Stream
from sohmm.service.wild_times import refuse_leap

_QUICK_LENGTH = 16  # up to this many values take less time than a hop to a thread


@dataclass(slots=True)
class Appended:
    """The results of a request's values, the repeated ones first."""

    records: Records
    events: Sequence[Any]
    skipped: int
    added: int


@dataclass(slots=True)
class Observations:
    values: Any
    """A list or an array, as the engine's `parse` takes them."""
    times: Floats | None = None
    expected_t: int | None = None
    skip_seen: bool = False
    new_sequence: bool = False
    detail: bool = False
    tags: Mapping[str, str | None] = field(default_factory=dict)
    source: Source | None = None
    skip_revised: bool = False

    def __post_init__(self) -> None:
        self.skip_seen = self.skip_seen or self.skip_revised
        if self.skip_seen and len(self.values):
            seen.require_times(self.times)

    def is_quick(self, stream: Stream) -> bool:
        return (
            len(self.values) <= _QUICK_LENGTH
            and stream.head.anomaly_score is not None  # until then the model is taking shape
            and self.expected_t in (None, stream.head.t + 1)
            and not self._may_be_seen(stream)
            and stream.engine.is_quick(len(self.values))
        )

    def append_to(self, stream: Stream, database: Database) -> Appended:
        next_t = stream.head.t + 1
        if self.source and not len(self.values) and self.expected_t not in (None, next_t):
            raise _conflict(f"expected_t {self.expected_t} is not the stream's end", next_t)
        # Tags are checked first and set last, since a refusal must leave the stream as it was.
        now_tagged = tags.merged(stream.head.tags, self.tags) if self.tags else stream.head.tags
        appended = self._append(stream, database)
        stream.tag(self.tags)
        if self.source and appended.records.end >= next_t:  # or it is a retry that was overtaken
            stream.note_source(self.source)
        if now_tagged:
            events = (one if isinstance(one, dict) else asdict(one) for one in appended.events)
            appended.events = [event | {"tags": now_tagged} for event in events]
        return appended

    def _append(self, stream: Stream, database: Database) -> Appended:
        next_t = stream.head.t + 1
        if not len(self.values):
            return Appended(Records.join(next_t, []), [], 0, 0)
        if not self._may_be_seen(stream) and self.expected_t in (None, next_t):
            records, events = self._update(stream, self.values, self.times, self.new_sequence)
            return Appended(records, events, 0, len(records))

        values = stream.engine.parse(self.values)  # whole, so that errors name the sender's index
        kept = np.arange(len(values))
        if self.times is not None and self._may_be_seen(stream):
            kept = kept[~seen.held(database, stream.head, values, self.times, self.skip_revised)]
        skipped = len(values) - len(kept)
        if not len(kept):
            return Appended(Records.join(next_t, []), [], skipped, 0)
        repeated, old_events = self._repeated(stream, database, values, kept)
        new = kept[len(repeated) :]
        if not len(new):
            return Appended(repeated, old_events, skipped, 0)
        times = None if self.times is None else self.times[new]
        try:
            records, events = self._update(
                stream, _chosen(self.values, new), times, self.new_sequence and not new[0]
            )
        except InputError as error:
            raise InputError(f"{error} (counted from the first new value, at {new[0]})") from None
        both = Records.join(repeated.start, [repeated, records])
        return Appended(both, [*old_events, *events], skipped, len(records))

    def _update(
        self, stream: Stream, values: Any, times: Floats | None, new_sequence: bool
    ) -> tuple[Records, Sequence[Any]]:
        if times is not None and stream.settings.dynamics == "continuous":
            refuse_leap(times, None if new_sequence else stream.head.last_time)
        return stream.update(values, times, new_sequence=new_sequence, detail=self.detail)

    def _may_be_seen(self, stream: Stream) -> bool:
        return self.skip_seen and self.times is not None and seen.may_hold(stream.head, self.times)

    def _repeated(
        self, stream: Stream, database: Database, values: Values, kept: Ints
    ) -> tuple[Records, list[object]]:
        """Return the stored records and events that the request repeats. Refuse if they differ."""
        head, start = stream.head, self.expected_t
        next_t = head.t + 1
        if start is None or start == next_t:
            return Records.join(next_t, []), []
        if start > next_t:
            raise _conflict(f"expected_t {start} would leave a gap", next_t)
        end = min(next_t, start + len(kept))
        stored = database.read_from_thread(reads.records, head.incarnation, start, end)
        if len(stored) < end - start:
            raise _conflict(f"the value at t = {start} is not in the stored history", next_t)
        sent = kept[: len(stored)]
        _refuse_first("value", _differ(stored.value, _chosen(values, sent)), start, next_t)
        if self.times is not None:
            # A time that only one side has compares as equal.
            _refuse_first("time", abs(stored["time"] - self.times[sent]) > 0, start, next_t)
        events = database.read_from_thread(reads.events_decided, head.incarnation, start, end)
        return stored, [event.content() for event in events]


def _chosen(values: Any, indices: Ints) -> Any:
    return [values[i] for i in indices.tolist()] if isinstance(values, list) else values[indices]


def _differ(stored: Values, sent: Values) -> Flags:
    if isinstance(stored, list) or isinstance(sent, list):
        return np.array([a != b for a, b in zip(_symbols(stored), _symbols(sent), strict=True)])
    old, new = stored.reshape(len(stored), -1), sent.reshape(len(sent), -1)
    same = (old == new) | (np.isnan(old) & np.isnan(new))
    return np.asarray(~same.all(axis=1))


def _symbols(values: Values) -> Sequence[object]:
    """Numbers in a stream of symbols are the missing values from before its first symbol."""
    return values if isinstance(values, list) else [None] * len(values)


def _refuse_first(what: str, differs: Flags, start: int, next_t: int) -> None:
    if differs.any():
        raise _conflict(f"another {what} is stored at t = {start + int(differs.argmax())}", next_t)


def _conflict(cause: str, next_t: int) -> ProblemError:
    return ProblemError(409, f"{cause}; the stream's next index is {next_t}", next_t=next_t)
