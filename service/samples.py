"""Appending timed samples to many streams, for senders that retry without a word of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sohmm.filters.errors import InputError
from sohmm.filters.forms.settings import Settings
from sohmm.filters.online import OnlineHMM
from sohmm.service import metrics, seen
from sohmm.service.errors import ProblemError
from sohmm.service.many import Job, use_many
from sohmm.service.storage import reads
from sohmm.service.storage.database import Database
from sohmm.service.stream import Stream
from sohmm.service.streams import Streams

_MENDED_UNTIL = 256  # values: Prometheus tells its types within a minute


@dataclass(slots=True)
class Samples:
    id: str
    times: Sequence[float]
    values: Sequence[Any]
    tags: Mapping[str, str] = field(default_factory=dict)
    settings: Callable[[], Mapping[str, Any]] = dict
    """Called only if the stream must be made."""
    guessed: Callable[[], Mapping[str, Any]] | None = None
    """The settings that it would have been made with before the sender told more."""


class Taken(NamedTuple):
    added: int
    repeated: int
    """Dropped, since the stream has a value at that time."""
    late: int
    """Dropped, since the stream has moved past that time."""


async def append_samples(streams: Streams, series: Sequence[Samples]) -> list[Taken | Exception]:
    """Append what is later than each stream's last time. The ids must be distinct.

    A series that is refused has the error in its place. A failure that a retry may mend is raised.
    """
    jobs = {
        one.id: Job(partial(_take, one, streams.database), partial(_engine, one), len(one.times))
        for one in series
    }
    results = await use_many(streams, jobs)
    metrics.OBSERVATIONS.inc(sum(one.added for one in results.values() if isinstance(one, Taken)))
    for result in results.values():
        if isinstance(result, ProblemError) and result.status in (408, 503):
            raise result
    return [results[one.id] for one in series]


def _engine(samples: Samples) -> OnlineHMM:
    return OnlineHMM(**samples.settings())


def _mend(samples: Samples, guessed: Settings, database: Database, stream: Stream) -> None:
    """Model a stream's first values again under the right settings, if no label would change."""
    head = stream.head
    if stream.settings != guessed or head.first_t or stream.engine.names != {1: None}:
        return
    engine = _engine(samples)
    if engine.settings != guessed and stream.engine.learning:
        past = database.read_from_thread(reads.records, head.incarnation, 0, head.t + 1)
        with suppress(InputError):  # such as a counter that has been negative
            for part in past.between(0, 1), past.between(1, past.end):  # the first makes label 1
                if len(part):
                    engine.replay(part.value, part["time"], events_issued=head.last_event_id)
            stream.replace_engine(engine)


def _take(samples: Samples, database: Database, stream: Stream) -> Taken:
    if samples.guessed and stream.head.t < _MENDED_UNTIL:
        _mend(samples, Settings.from_dict(samples.guessed()), database, stream)
    last = newest = -math.inf if stream.head.last_time is None else stream.head.last_time
    values, times, earlier = [], [], []
    for time, value in sorted(zip(samples.times, samples.values, strict=True), key=_time_of):
        if time > newest:
            values.append(value)
            times.append(newest := time)
        elif time < last:
            earlier.append(time)
    late = int((~seen.held_times(database, stream.head, np.array(earlier))).sum()) if earlier else 0
    stream.tag(samples.tags)
    if values:
        stream.update(values, np.array(times, float), new_sequence=False, detail=False)
    return Taken(len(values), len(samples.times) - len(values) - late, late)


def _time_of(sample: tuple[float, Any]) -> float:
    return sample[0]
