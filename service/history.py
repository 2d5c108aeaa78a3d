"""Reading a stream's past: stored records, and labels with hindsight."""

import asyncio
import math
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags
from sohmm.filters.engine.hindsight import MARGIN
from sohmm.filters.forms.results import Hindsight
from sohmm.filters.online import OnlineHMM
from sohmm.service.errors import DamagedError, ProblemError
from sohmm.service.patience import pause
from sohmm.service.storage import reads
from sohmm.service.storage.records import Records
from sohmm.service.storage.rows import Head
from sohmm.service.stream import Stream
from sohmm.service.streams import Streams

# Hindsight runs on fixed blocks, so that a label does not depend on the page that asks for it,
# and the stream takes updates in between.
_BLOCK = 16_384


class Outline(NamedTuple):
    """What it takes to present a stream's history."""

    dimension: int
    columns: list[str] | None
    names: dict[int, str]
    """By label. A label that was merged goes by its own name, or else by its successor's."""
    settings: dict[str, Any]


class Block(NamedTuple):
    """The values from `start` up to `end`, with some on either side, and labels for them all."""

    start: int
    end: int
    records: Records
    labels: Hindsight

    def cut(self, start: int, end: int) -> Hindsight:
        start, first = max(start, self.start), self.records.start
        part = slice(start - first, min(end, self.end) - first)
        return Hindsight(start, self.labels.state[part], self.labels.probability[part])

    def time_at(self, t: int) -> float | None:
        time = float(self.records.table["time"][t - self.records.start])
        return None if math.isnan(time) else time

    def time_after(self, t: int) -> float | None:
        """The next value's time, if one follows in the same recording, or else the value's own."""
        own, row = self.time_at(t), t + 1 - self.records.start
        if row == len(self.records) or self.records.table["new_sequence"][row]:
            return own
        return max((time for time in (own, self.time_at(t + 1)) if time is not None), default=None)


@dataclass(slots=True)
class TimedSegment:
    """Observations from `start` up to but excluding `end`."""

    start: int
    end: int
    state: int
    state_name: str | None
    start_time: float | None
    end_time: float | None
    """That of the value at `end`, or of the last value if none follows."""


async def read(streams: Streams, head: Head, start: int, end: int) -> Records:
    """Return the part of [start, end) that `head` has in its history."""
    pause()
    start, end = within(head, start, end)
    records = await streams.database.read(reads.records, head.incarnation, start, end)
    if len(records) < end - start:
        raise _removed_meanwhile(head)
    return records


async def outline(streams: Streams, head: Head) -> Outline:
    """History is intact without its stream's engine, so a damaged one only costs the names."""
    try:
        return await streams.read(head.id, _outline)
    except DamagedError:
        return Outline((await read(streams, head, head.t, head.t + 1)).width or 1, None, {}, {})


async def readings(streams: Streams, head: Head, records: Records) -> Flags:
    """Which rows the model did not take for missing."""
    is_observed = records.is_observed()
    if records.symbols is not None or not is_observed.any():
        return is_observed
    try:
        return await streams.read(head.id, lambda engine: engine.has_reading(records["value"]))
    except DamagedError:
        return is_observed


async def hindsight(streams: Streams, head: Head, start: int, end: int) -> Hindsight:
    start, end = within(head, start, end)
    parts = [Hindsight(start, np.empty(0, np.int64), np.empty(0))]
    parts += [block.cut(start, end) async for block in blocks(streams, head, start, end)]
    return Hindsight(
        start,
        np.concatenate([part.state for part in parts]),
        np.concatenate([part.probability for part in parts]),
    )


async def segments(
    streams: Streams, head: Head, start: int, end: int, limit: int
) -> tuple[list[TimedSegment], int | None]:
    """Return the segments of a range, and where the next page begins."""
    names = (await outline(streams, head)).names

    def timed(block: Block) -> list[TimedSegment]:
        return [
            TimedSegment(
                *(one.start, one.end, one.state, names.get(one.state)),
                *(block.time_at(one.start), block.time_after(one.end - 1)),
            )
            for one in block.cut(start, end).segments()
        ]

    found: list[TimedSegment] = []
    async for block in blocks(streams, head, start, end):
        first, *rest = await asyncio.to_thread(timed, block)
        if found and found[-1].state == first.state:
            opening = found.pop()
            first.start, first.start_time = opening.start, opening.start_time
        found += [first, *rest]
        if len(found) > limit:
            return found[:limit], found[limit].start
    return found, None


async def blocks(
    streams: Streams, head: Head, start: int, end: int, *, smoothed: bool = True
) -> AsyncIterator[Block]:
    """Yield each block that has part of a range, with labels in hindsight or as they were live."""
    start, end = within(head, start, end)
    for first in range(start - start % _BLOCK, end, _BLOCK) if start < end else ():
        records = await read(streams, head, first - MARGIN, first + _BLOCK + MARGIN)
        labels = Hindsight(records.start, records["state"], records["probability"])
        if smoothed:
            labels = await _smooth(streams, head, records)
        yield Block(*within(head, first, first + _BLOCK), records, labels)


def within(head: Head, start: int, end: int) -> tuple[int, int]:
    start = min(max(start, head.first_t), head.t + 1)
    return start, max(start, min(end, head.t + 1))


def require_same(stream: Stream, head: Head) -> None:
    """Refuse a stream that was made again since its history was read."""
    if stream.head.incarnation != head.incarnation:
        raise _removed_meanwhile(head)


def _outline(engine: OnlineHMM) -> Outline:
    states, names = {state.label: state for state in engine.states().states}, {}
    for label, state in states.items():
        while state.name is None and state.merged_into is not None:
            state = states[state.merged_into]
        if state.name is not None:
            names[label] = state.name
    dimension = engine.inferred()["dimension"] or 1
    return Outline(dimension, engine.columns, names, engine.settings.to_dict())


async def _smooth(streams: Streams, head: Head, records: Records) -> Hindsight:
    def work(stream: Stream) -> Hindsight:
        require_same(stream, head)
        return stream.engine.hindsight(
            records.value, records["time"], start=records.start, restarts=records.restarts
        )

    return await streams.use(head.id, work)


def _removed_meanwhile(head: Head) -> ProblemError:
    return ProblemError(409, f"the history of {head.id!r} was removed while it was read; ask again")
