"""The time spent in each state, by shift or by day."""

import asyncio
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.labels.ledger import GAP_STEPS, LONG_STEP
from sohmm.service import history, periods
from sohmm.service.periods import Period
from sohmm.service.storage.rows import Head
from sohmm.service.streams import Streams
from sohmm.service.wild_times import WILD_SECONDS

_STAY = np.dtype([("begin", float), ("end", float), ("state", np.int64)])
_CLOCK_CHANGE_SECONDS = 3600  # intervals no longer than this take no notice of summer time


@dataclass(slots=True)
class Use:
    seconds: float
    visits: int
    """The stays that fall in the interval, wholly or in part."""


@dataclass(slots=True)
class Interval:
    start: float
    end: float
    states: dict[int, Use] = field(default_factory=dict)
    """By label. Time that no value covers belongs to none."""


@dataclass(frozen=True)
class Calendar:
    """Intervals of one length on the wall clock, so a shift starts at its hour all year."""

    origin: float
    every: float
    zone: tzinfo

    def edge(self, number: int) -> float:
        if self.every <= _CLOCK_CHANGE_SECONDS or not number:
            return self.origin + number * self.every
        origin = datetime.fromtimestamp(self.origin, self.zone)
        return (origin + timedelta(seconds=number * self.every)).timestamp()

    def intervals(self, first: int, end: float) -> Iterator[Interval]:
        start = self.edge(first)
        while start < end:
            first += 1
            yield Interval(start, start := self.edge(first))


async def span(streams: Streams, head: Head, period: Period) -> tuple[float, float] | None:
    """Return the period with its open sides closed by the values, or None if there are none."""
    periods.require_times(head)
    since, until = period
    if since is None:
        first, _ = await periods.indices(streams.database, head, Period(-math.inf))
        if first > head.t:
            return None
        since = float((await history.read(streams, head, first, first + 1))["time"][0])
    if until is None:
        if head.latest_time is None or head.last_time is None:
            return None
        is_wild = head.last_time <= head.updated_at + WILD_SECONDS < head.latest_time
        until = math.nextafter(head.last_time if is_wild else head.latest_time, math.inf)
    return since, until


async def fill(
    streams: Streams, head: Head, intervals: list[Interval], *, smoothed: bool, has_gaps: bool
) -> None:
    """Count the stays that fall in some consecutive intervals."""
    database, stays = streams.database, [np.empty(0, _STAY)]
    start, _ = await periods.indices(database, head, Period(since=intervals[0].start))
    first, end = await periods.indices(database, head, Period(until=intervals[-1].end))
    start = max(start - 1, first)  # the value before the first interval may last into it
    async for block in history.blocks(streams, head, start, end, smoothed=smoothed):
        is_read = await history.readings(streams, head, block.records)
        stays.append(await asyncio.to_thread(_stays, block, is_read, has_gaps))
    await asyncio.to_thread(_count, _joined(np.concatenate(stays)), intervals)


def _stays(block: history.Block, is_read: Flags, has_gaps: bool) -> NDArray[np.void]:
    """A value lasts until the next one, or for a usual step if a gap or the end follows it."""
    records = block.records
    times, recording = records["time"], np.cumsum(records["new_sequence"])
    rows = np.flatnonzero(np.isfinite(times) & is_read)
    rows = rows[np.lexsort((times[rows], recording[rows]))]
    stays = np.empty(len(rows), _STAY)
    stays["begin"], stays["state"] = times[rows], block.labels.state[rows]
    stays["end"] = np.roll(stays["begin"], -1)
    steps = stays["end"] - stays["begin"]
    is_cut = np.diff(recording[rows], append=-1) != 0
    usual = 0.0
    if has_gaps and len(known := steps[~is_cut & (steps > 0)]):
        usual = float(np.quantile(known, 0.5, method="lower"))
        is_cut |= steps > GAP_STEPS * np.quantile(known, LONG_STEP, method="lower")
    stays["end"][is_cut] = stays["begin"][is_cut] + usual
    own = (records.start + rows >= block.start) & (records.start + rows < block.end)
    return _joined(stays[own & (stays["end"] > stays["begin"]) & (stays["state"] > 0)])


def _joined(stays: NDArray[np.void]) -> NDArray[np.void]:
    """Make one stay of neighbours in the same state."""
    begins = np.ones(len(stays), bool)
    begins[1:] = (np.diff(stays["state"]) != 0) | (stays["begin"][1:] != stays["end"][:-1])
    joined = stays[begins]
    joined["end"] = stays["end"][np.roll(begins, -1)]
    return joined


def _count(stays: NDArray[np.void], intervals: list[Interval]) -> None:
    edges: Floats = np.array([intervals[0].start, *(interval.end for interval in intervals)])
    firsts: Ints = np.maximum(np.searchsorted(edges, stays["begin"], "right") - 1, 0)
    ends: Ints = np.searchsorted(edges, stays["end"], "left")
    for (begin, end, state), first, stop in zip(stays.tolist(), firsts, ends, strict=True):
        for interval in intervals[first:stop]:
            use = interval.states.setdefault(state, Use(0.0, 0))
            use.seconds += min(end, interval.end) - max(begin, interval.start)
            use.visits += 1
    for interval in intervals:
        interval.states = dict(sorted(interval.states.items()))
