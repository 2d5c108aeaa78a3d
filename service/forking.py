"""Making a new stream from another's history, with other settings or without some stretches.

The source gives up its turn once its model is copied, and no transaction holds more than one
piece, so a long fork holds up nothing. It is written as a draft, and appears only when whole.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sohmm.filters.arrays import Flags, Ints
from sohmm.filters.engine.relabelling import Relabelling
from sohmm.filters.errors import InputError
from sohmm.filters.forms.results import Event
from sohmm.filters.online import OnlineHMM
from sohmm.service import history
from sohmm.service.errors import ProblemError
from sohmm.service.patience import pause
from sohmm.service.storage import drafts, reads
from sohmm.service.storage.database import Access, Database
from sohmm.service.storage.drafts import Draft
from sohmm.service.storage.records import Records
from sohmm.service.storage.rows import Change, Head
from sohmm.service.storage.writes import Outcome
from sohmm.service.stream import Stream
from sohmm.service.streams import Streams
from sohmm.service.stretches import Stretch

_PAGE = 4096  # values learned and stored at a time
_EVENTS = 500  # stored at a time
_COMPARED = 250_000  # evenly spaced rows are enough to tell which states match
_SWEEP_SECONDS = 60.0

_log = logging.getLogger("sohmm")


def copied(stream: Stream) -> tuple[Head, OnlineHMM]:
    return replace(stream.head), OnlineHMM.from_bytes(stream.engine.to_bytes())


class Fork:
    """`origin` and `model` are the source stream's, as of one moment."""

    def __init__(
        self, streams: Streams, origin: Head, model: OnlineHMM, dropped: Sequence[Stretch]
    ) -> None:
        self._streams, self._database = streams, streams.database
        self._origin, self._model, self._dropped = origin, model, dropped
        self._events: list[Event] = []
        self._stored = 0

    async def make(
        self, stream_id: str, settings: Mapping[str, Any], tags: Mapping[str, str]
    ) -> None:
        engine = await asyncio.to_thread(OnlineHMM, **self._inherited() | dict(settings))
        stream, streams = Stream.create(stream_id, engine), self._streams
        if await self._database.read(reads.head, stream_id):
            raise _taken(stream_id)
        if await self._database.read(reads.counter, "streams") >= streams.max_streams:
            raise streams.too_many()
        draft = Draft(self._database.driver, stream.head.incarnation, streams.committer.holder)
        await self._database.write(draft.begin)
        try:
            async for page in self._pages():
                if records := await streams.in_turn(partial(self._learn, page=page), stream):
                    await self._database.write(
                        partial(draft.add, head=stream.head, records=records)
                    )
            relabelling = await self._match(await asyncio.to_thread(lambda: stream.engine))
            await self._relabel(draft, relabelling)
            await self._add_events(draft, stream.head, relabelling)
            change = await asyncio.to_thread(self._finish, stream, relabelling, tags)
            pause()
            publish = partial(draft.publish, change=change, max_streams=streams.max_streams)
            if (outcome := await self._database.write(publish)) is not Outcome.STORED:
                raise _taken(stream_id) if outcome is Outcome.OUTDATED else streams.too_many()
        except Exception:
            with suppress(ProblemError):  # then a sweep will
                await _remove(self._database, draft)
            raise

    def _inherited(self) -> dict[str, Any]:
        """History has neither the names of columns nor word that digits were symbols."""
        settings = self._model.settings.to_dict() | {"columns": self._model.columns}
        return settings | ({"family": "categorical"} if self._model.family == "categorical" else {})

    async def _pages(self) -> AsyncIterator[Records]:
        """The source's history, with the dropped values missing."""
        dimension = self._model.inferred()["dimension"] or 1
        for start in range(self._origin.first_t, self._origin.t + 1, _PAGE):
            page = await history.read(self._streams, self._origin, start, start + _PAGE)
            page = page.of_dimension(dimension)
            for stretch in self._dropped:
                if stretch.start < page.end and page.start < stretch.end:
                    page = page.without_values(stretch.holds(page))
            yield page

    def _learn(self, stream: Stream, page: Records) -> Records | None:
        """Return what is ready to be stored."""
        for part in page.sequences():
            is_new = bool(part.table["new_sequence"][0])
            try:
                stream.update(part.value, part["time"], new_sequence=is_new, detail=False)
            except InputError as error:
                raise InputError(f"{error} (counted from t = {part.start})") from None
        change = stream.seal()
        assert change is not None
        self._events += change.events
        self._stored += len(change.records or ())
        return change.records

    async def _match(self, engine: OnlineHMM) -> Relabelling:
        first = self._origin.first_t
        stride = 1 + (self._origin.t - first) // _COMPARED

        def labels(page: Records) -> Ints:
            both = [
                model.hindsight(
                    page.value,
                    page["time"],
                    start=page.start - shift,
                    restarts=[t - shift for t in page.restarts],
                    detail=False,
                ).state
                for model, shift in [(engine, first), (self._model, 0)]
            ]
            both[1][self._is_disowned(page)] = 0
            return np.array(both)[:, page.is_observed()][:, ::stride]

        pairs = [np.empty((2, 0), np.int64)]
        async for page in self._pages():
            if page.is_observed().any():
                pairs.append(await asyncio.to_thread(labels, page))
        return await asyncio.to_thread(engine.keep_labels, self._model, *np.hstack(pairs))

    def _is_disowned(self, page: Records) -> Flags:
        """The rows of forgotten states that are like none of the source's present ones.

        Hindsight gives them the nearest, whose label and name would pass to their state here.
        """
        listed = [0, *(state.label for state in self._model.states().states)]
        was_forgotten = ~np.isin(page["state"], listed)
        if not was_forgotten.any():
            return was_forgotten
        frozen = OnlineHMM.from_bytes(self._model.to_bytes())
        frozen.learning = False
        labels = [
            frozen.update_many(part.value, part["time"], new_sequence=True).state
            for part in page.sequences()
        ]
        return np.asarray(was_forgotten & (np.concatenate(labels) == 0))

    async def _relabel(self, draft: Draft, relabelling: Relabelling) -> None:
        start, revised = 0, partial(_relabelled, relabelling)
        while start < self._stored and any(old != new for old, new in relabelling.labels.items()):
            pause()
            start = await self._database.write(partial(draft.revise, start=start, revised=revised))

    async def _add_events(self, draft: Draft, head: Head, relabelling: Relabelling) -> None:
        for start in range(0, len(self._events), _EVENTS):
            pause()
            some = map(relabelling.event, self._events[start : start + _EVENTS])
            events: list[Event] = await asyncio.to_thread(list, some)
            await self._database.write(partial(draft.add_events, head=head, events=events))

    def _finish(self, stream: Stream, relabelling: Relabelling, tags: Mapping[str, str]) -> Change:
        """Return what the draft lacks, as the stream's first version."""
        origin, mark = self._origin, relabelling.events[-1]
        mark.text = f"forked from {origin.id}, with {origin.t + 1 - origin.first_t:,} values"
        stream.tail = stream.tail and _relabelled(relabelling, stream.tail)
        stream.head.version = 0
        stream.tag(tags)
        stream.save()
        change = stream.seal()
        assert change is not None
        change.events = relabelling.events
        return change


async def keep_sweeping(streams: Streams) -> None:
    """Remove the drafts of processes that died."""
    database, holder = streams.database, streams.committer.holder
    while True:
        try:
            for draft in await database.read(drafts.abandoned, database.driver, holder):
                await _remove(database, draft)
        except ProblemError as error:
            _log.error("An unfinished fork was not removed: %s", error)
        await asyncio.sleep(_SWEEP_SECONDS)


async def _remove(database: Database, draft: Draft) -> None:
    while await database.write(draft.remove_some, Access.FREE):
        pass


def _relabelled(relabelling: Relabelling, records: Records) -> Records:
    table = records.table.copy()
    table["state"] = relabelling.states(table["state"])
    return replace(records, table=table)


def _taken(stream_id: str) -> ProblemError:
    return ProblemError(409, f"stream {stream_id!r} exists; delete it or choose another id")
