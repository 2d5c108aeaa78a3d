"""Decide which rows of a table a stream already holds.

The stream's own history is the record, so nothing is kept on this side. Rows are matched as a
sequence, by time and value, which survives repeated times, a clock that steps back and no times.
Times alone decide only where stored values were revised since.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.results import symbol_text
from sohmm.service.cli.client import Client
from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.overlap import Keys, is_convincing, keys_of, match_ends, shared_length
from sohmm.service.cli.terminal import counted, note, progress_bar
from sohmm.service.files.table import Chunk, Table, joined

_WINDOW = 10_000  # the latest stored rows, which a table is matched against
_PAGE = 50_000
_LONG_RUN = 100  # a match this long is worth doubting aloud, however plain its values
_OPENING = 30  # rows by which a file is recognised
_CLOCK_STEP = 3600  # the furthest that a clock is set back, when summer time ends
_REVISION = 0.05  # in standard deviations: a smaller difference is rounding, not another series


class Resumption:
    def __init__(self, client: Client, stream: dict[str, Any], table: Table, quiet: bool) -> None:
        self._client, self._table, self._quiet = client, table, quiet
        self._id: str = stream["id"]
        self._first: int = stream["first_t"]
        self._length: int = stream["t"] + 1
        self._last_time: float = -np.inf if stream["last_time"] is None else stream["last_time"]
        self._timed = table.time_name is not None and stream["last_time"] is not None
        self._head = next(table.chunks())
        self._tail = self._stored(max(self._first, self._length - _WINDOW), self._length)

    def rows_held(self) -> int:
        """Return the number of the table's leading rows that must not be sent again."""
        if not len(self._tail):  # a stream made from a snapshot has no history
            return self.rows_until_last_time()
        held = self._continuation()
        if held > self._length:
            early = counted(held - self._length, "row")
            note(f"{self._id}: {early} came before the stream's first and cannot be added")
        if held or self._is_all_later():
            return held
        if self._is_in_history():
            return self._table.length
        if self._timed:
            return self._revised_overlap()
        if self._begins_as_stored():
            raise self._unclear("has no times, and begins with stored rows but then differs")
        return 0

    def rows_until_last_time(self) -> int:
        """Count leading rows up to the stream's last time, and at it only as many as are stored."""
        if not self._timed:
            return 0
        count, left = 0, self._at_last_time() or self._table.length
        for chunk in self._table.chunks():
            at_last = _times(chunk) == self._last_time
            passed = (_times(chunk) > self._last_time) | (np.cumsum(at_last) - at_last >= left)
            if passed.any():
                return count + int(passed.argmax())
            count, left = count + len(chunk), left - int(at_last.sum())
        return count

    def unseen(self, chunks: Iterator[Chunk], *, by_time: bool) -> Iterator[Chunk]:
        """Drop the stored rows that a live pipe begins by replaying, as `tail -f` does."""
        stored = Counter(self._keys(self._tail).tolist())
        seen_until = -np.inf
        if by_time or not len(self._tail):
            seen_until = self._last_time
        elif self._length > len(self._tail) and self._table.is_calendar:
            seen_until = min(_times(self._tail)[0], self._last_time - _CLOCK_STEP)
        for chunk in chunks:
            for place, key in enumerate(self._keys(chunk).tolist()):
                if self._timed and stored[key] > 0:
                    stored[key] -= 1
                elif not _times(chunk)[place] <= seen_until:
                    yield chunk[place:]
                    yield from chunks
                    return

    def _continuation(self) -> int:
        """Return the row at which the table carries on from the stream's end, or 0."""
        tail = self._keys(self._tail)
        if np.array_equal(tail, self._row_keys(self._length - len(tail), self._length)):
            return self._length  # the same file, perhaps grown
        head = self._row_keys(0, len(tail))
        ends = list(islice(match_ends(tail, map(self._keys, self._table.chunks())), 2))
        if ends and (self._timed or (len(ends) == 1 and is_convincing(tail, tail))):
            return ends[0]
        if ends and len(tail) >= _LONG_RUN:
            raise self._unclear("has no times, and its values repeat too much to find the overlap")
        shared = shared_length(tail, head)
        # Times are proof, unless the match is only some of the rows that share the last one.
        if not shared or (self._timed and shared >= self._at_last_time()):
            return shared
        if is_convincing(head[:shared], np.append(tail, head[shared:])):
            return shared
        if shared >= 3:
            note(f"{self._id}: the first {shared} rows repeat the stream's last, perhaps by chance")
        return 0

    def _at_last_time(self) -> int:
        return int(np.argmin(np.append(_times(self._tail)[::-1] == self._last_time, False)))

    def _is_all_later(self) -> bool:
        latest = np.fmax.reduce(_times(self._tail), initial=self._last_time)
        return self._timed and bool(_times(self._head)[0] > latest)

    def _is_in_history(self) -> bool:
        """Whether the table was sent before others were, as when a command of many is rerun."""
        length = self._table.length
        run = self._row_keys(max(0, length - _WINDOW), length)
        if not (self._timed or is_convincing(run, np.append(self._keys(self._tail), run))):
            return False
        with progress_bar("comparing", self._length - self._first, quiet=self._quiet) as bar:

            def pages() -> Iterator[Keys]:
                for start in range(self._first, self._length, _PAGE):
                    page = self._stored(start, min(start + _PAGE, self._length))
                    bar.update(len(page))
                    yield self._keys(page)

            return any(match_ends(run, pages()))

    def _begins_as_stored(self) -> bool:
        """True of a file that was sent and then edited, which must not be sent whole again."""
        run, tail = self._row_keys(0, _OPENING), self._keys(self._tail)
        opening = self._stored(self._first, min(self._first + _OPENING, self._length))
        found = any(match_ends(run, [self._keys(opening), tail]))
        # The run had as many chances to match as there are rows, so half of it must convince.
        return found and is_convincing(run[: (len(run) + 1) // 2], tail)

    def _revised_overlap(self) -> int:
        """The table goes back in time, but not with the stored rows exactly."""
        held = self.rows_until_last_time()
        step_back = self._last_time - _times(self._head)[0]
        if not held or step_back == 0:  # further rows at the last time are new ones
            return 0
        ours, theirs = self._rows(max(0, held - _WINDOW), held), self._tail
        ours = ours[int(np.argmax(_times(ours) >= _times(theirs)[0])) :]
        _, here, there = np.intersect1d(_times(ours), _times(theirs), return_indices=True)
        has_same_times = 2 * len(here) >= len(np.unique(_times(ours)))
        if not (has_same_times and _are_alike(ours, here, theirs, there)):
            if self._table.is_calendar and step_back <= _CLOCK_STEP:
                note(f"{self._id}: the clock seems to have stepped back; every row is taken as new")
                return 0
            if not (has_same_times and self._table.is_calendar and held < self._table.length):
                raise self._unclear("goes back before the stream's last time with other rows")
        if differing := int(np.isin(self._keys(ours), self._keys(theirs), invert=True).sum()):
            note(
                f"{self._id}: up to the stream's last time, the file differs in "
                f"{counted(differing, 'row')}; what is stored stays as it is"
            )
        return held

    def _unclear(self, cause: str) -> CommandError:
        later = "--skip-seen to send only later rows, " * self._timed
        return CommandError(
            f"nothing was sent to {self._id}: the file {cause}; "
            f"give --stream for another stream, {later}or --append to send every row"
        )

    def _keys(self, chunk: Chunk) -> Keys:
        return keys_of(chunk, timed=self._timed)

    def _row_keys(self, start: int, end: int) -> Keys:
        return self._keys(self._rows(start, end))

    def _rows(self, start: int, end: int) -> Chunk:
        parts = [self._head[:0]]
        for chunk in self._table.chunks(start):
            parts.append(chunk[: end - start])
            start += len(chunk)
            if start >= end:
                break
        return joined(parts)

    def _stored(self, start: int, end: int) -> Chunk:
        """Return stored rows in the table's own form, so that equal rows hash alike."""
        values, times = self._client.history(self._id, start, end)
        seconds = np.array(times, dtype=float)
        if isinstance(self._head.values, list):
            return Chunk([None if s is None else symbol_text(s) for s in values], seconds, None)
        if self._head.values.ndim > 1:
            missing = [None] * self._head.values.shape[1]
            values = [missing if row is None else row for row in values]
        return Chunk(np.array(values, dtype=float), seconds, None)


def _times(chunk: Chunk) -> Floats:
    return np.full(len(chunk), np.nan) if chunk.times is None else chunk.times


def _are_alike(ours: Chunk, here: Ints, theirs: Chunk, there: Ints) -> bool:
    """Whether most paired rows agree, up to rounding, where the stored series moves."""
    keys = keys_of(theirs, timed=False)[there]
    agree = keys_of(ours, timed=False)[here] == keys
    if not isinstance(ours.values, list) and not isinstance(theirs.values, list):
        new = np.nan_to_num(ours.values[here]).reshape(len(here), -1)
        old = np.nan_to_num(theirs.values[there]).reshape(len(here), -1)
        with np.errstate(all="ignore"):
            agree |= (np.abs(new - old) <= _REVISION * old.std(axis=0)).all(axis=1)
    moves = np.append(True, keys[1:] != keys[:-1])
    # An export's last row is often a period that had not finished.
    return bool(agree[moves].mean() > 0.5 or (len(agree) > 1 and agree[:-1].all()))
