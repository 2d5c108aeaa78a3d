"""When things happened: the times of indices, and the latest stays that a ribbon is drawn from."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from math import isnan

from sohmm.service.storage import reads
from sohmm.service.storage.database import Connection
from sohmm.service.storage.reads import EventFilter
from sohmm.service.storage.rows import Head

MAX_STAYS = 300  # a ribbon has no pixels for more
# These end a stay with no change of state, if it is in the label that this field names.
_ENDED = {"states_merged": "previous", "state_forgotten": "state"}
_NEARBY = 4096  # indices this close mostly share a stored chunk, so they are read together


@dataclass(slots=True)
class Times:
    times: list[float | None]
    """One for each `t`; null if that value has no time or is not stored."""


@dataclass(slots=True)
class Entry:
    """The beginning of a stay, which lasts until the next."""

    t: int
    time: float | None
    state: int | None


@dataclass(slots=True)
class Stays:
    streams: dict[str, list[Entry]]
    """Oldest first. A stream that does not exist is left out."""


def times_at(connection: Connection, head: Head, indices: Iterable[int]) -> dict[int, float]:
    """Return the time of each of these values that is stored with one."""
    found = {}
    stored = sorted({t for t in indices if head.first_t <= t <= head.t})
    for _, group in groupby(stored, lambda t: t // _NEARBY):
        nearby = list(group)
        records = reads.records(connection, head.incarnation, nearby[0], nearby[-1] + 1)
        for t in nearby:
            if records.start <= t < records.end:  # it may have been removed meanwhile
                found[t] = float(records.table["time"][t - records.start])
    return {t: time for t, time in found.items() if not isnan(time)}


def latest_stays(connection: Connection, stream_ids: Iterable[str]) -> Stays:
    heads = filter(None, (reads.head(connection, stream_id) for stream_id in stream_ids))
    return Stays({head.id: _entries(connection, head) for head in heads})


def _entries(connection: Connection, head: Head) -> list[Entry]:
    """From the events, so the work does not grow with the stream and no engine is loaded."""
    if head.t < head.first_t:
        return []
    only = EventFilter(head.incarnation, types=["state_changed", *_ENDED])
    stored = reads.events(connection, only, head.last_event_id, MAX_STAYS, backwards=True)
    changes = [event.content() for event in reversed(stored)]

    def state_before(index: int) -> int | None:
        later = (one for one in changes[index:] if one["type"] == "state_changed")
        return next((one["previous"] for one in later), head.state)

    is_whole = len(changes) < MAX_STAYS and (not changes or changes[0]["onset"] > head.first_t)
    entries = [Entry(head.first_t, None, state_before(0))] if is_whole else []
    for index, one in enumerate(changes):
        kind = one["type"]
        if kind == "state_changed" or (entries and entries[-1].state == one[_ENDED[kind]]):
            state = state_before(index) if kind == "state_forgotten" else one["state"]
            entries.append(Entry(one["onset"], one["onset_time"], state))
    if head.last_time is not None:
        undated = [entry for entry in entries if entry.time is None]
        times = times_at(connection, head, (max(entry.t, head.first_t) for entry in undated))
        for entry in undated:
            entry.time = times.get(max(entry.t, head.first_t))
    return entries
