"""Decide which of a source's leading rows a stream already holds.

Unless the stream's record of the source says so, the source is laid along the history at every
place where it could begin. If all the places at which the two agree give one answer, that is the
answer. Anything else is a doubt, which the user settles, and which is raised before a row is sent.
"""

import argparse
from typing import Any

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.forms.words import counted
from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.overlap import Keys, agreeing, digests_of, keys_of, times_of
from sohmm.service.cli.stored import History
from sohmm.service.files.chunk import Chunk

_OPENING = 10  # rows by which an edited file or a replay is known; as many as `tail -f` repeats
_NO_PROOF = "it has no times to tell its rows from stored ones"


class DoubtError(CommandError):
    """Some rows may or may not be stored already."""


class Resumption:
    def __init__(self, history: History, is_calendar: bool, options: argparse.Namespace) -> None:
        self._history, self._options, self._is_calendar = history, options, is_calendar
        self._is_past = not history.length or options.append
        """Whether all further rows are new."""
        self._is_timed: bool | None = None
        self._stored: Keys = np.zeros(0, np.uint64)
        self._starts: Ints = np.zeros(0, np.int64)
        """Where in `_stored` the next row may lie. Rows that retention dropped lie below 0."""
        self._horizon = -np.inf
        """While the source may yet lie wholly among dropped rows, the time that those reach."""
        self._recorded = self._passed = self._passed_at_last = 0

    def held_of_file(self, rows: Chunk, source: str | None, digests: Keys) -> int:
        """`digests` are those of `digests_for`, and `source` names the file."""
        if self._is_past:
            return 0
        records = self._history.sources()
        fitting = [record for record in records if _covers(record["record"], digests)]
        # Another file's rows are the same rows if they run through the same dates.
        times = times_of(rows) if self._is_calendar else np.zeros(len(rows))
        dated = [one for one in fitting if times[one["record"]["rows"] - 1] > times[0]]
        proofs = dated + [record for record in fitting if record["name"] == source]
        proof = max(proofs, key=lambda record: record["record"]["rows"], default=None)
        held = self._recorded = int(proof["record"]["rows"]) if proof else 0
        if held == len(rows) or (proof and proof["end"] == self._history.length):
            return held  # the stream ends with this source's rows, and goes on with them
        if self._goes_by_time(rows[held:]):
            held += self.held_of_pipe(rows[held:])
            self.finish()
            return held
        copied = 0 if proof else max((record["record"]["rows"] for record in fitting), default=0)
        held += self._held_by_value(rows[held:], copied)
        own = [record["record"]["rows"] for record in records if record["name"] == source]
        if own and not held and not self._options.new_sequence:
            cause = f"it was sent before with other rows, and {_NO_PROOF}"
            return self._settled(cause, own[0] * (own[0] < len(rows)))
        return held

    def held_of_pipe(self, rows: Chunk) -> int:
        """Take a pipe's rows as they come, and call `finish` when it closes."""
        if self._is_past:
            return 0
        if self._is_timed is None:
            self._is_timed = self._goes_by_time(rows)
            if not self._is_timed:  # a few readings are new, even if they equal the last
                held = self._held_by_value(rows, 0) if len(rows) >= _OPENING else 0
                self._is_past = held < len(rows) or not len(self._starts)
                return held
            self._begin(rows)
        if self._is_timed:
            held = 0 if self._is_past else self._held_by_time(rows)
        else:
            counts = self._replayed(keys_of(rows, timed=False))
            if not counts:
                raise self._doubt(f"it begins with stored rows but then differs, and {_NO_PROOF}")
            held = max(counts)
        self._passed += held
        self._is_past = held < len(rows)
        return held

    def finish(self) -> None:
        if self._horizon > -np.inf and not len(self._starts):
            raise self._doubt("its rows are older than the history that is kept", self._passed)

    def _goes_by_time(self, rows: Chunk) -> bool:
        """Each recording counts its own seconds, so they say nothing of another's rows."""
        is_timed = not np.isnan(times_of(rows)).all() and self._history.last_time > -np.inf
        return is_timed and (self._is_calendar or not self._options.new_sequence)

    def _begin(self, rows: Chunk) -> None:
        history, times, first = self._history, times_of(rows), keys_of(rows[:1], timed=True)
        earliest, last = np.nanmin(times), history.last_time
        start = max(history.first, history.first_since(earliest) - _leading(np.isnan(times)))
        stored, moments = history.since(start, timed=True)
        if not np.isnan(times).any():  # rows that others posted with no time do not break a replay
            stored, moments = stored[~np.isnan(moments)], moments[~np.isnan(moments)]
        if 0 < history.first == start and len(moments) and earliest <= moments[0]:
            self._horizon = moments[0]
        elif earliest > last:  # which is not the latest time, if a clock was set back
            self._is_past = not np.isin(times, moments).any()
        self._stored, self._starts = stored, np.flatnonzero(stored == first)
        # Rows from the last time on may follow the stream's end, even if they equal stored ones.
        if len(self._starts) or self._horizon > -np.inf:
            is_shared = times[0] == last and (_repeats(history.recent_times) or _repeats(times))
            may_follow = bool(is_shared or earliest > last)
        else:  # or revise them, unless rows share that time
            own = keys_of(rows[: _leading(times == last)], timed=True)
            is_shared = _repeats(times[: len(own)]) or (len(own) > 0 and _repeats(moments[-2:]))
            may_follow = is_shared and len(stored) > 0 and not np.isin(own, stored).any()
        if may_follow:
            self._starts = np.append(self._starts, len(stored))

    def _held_by_time(self, rows: Chunk) -> int:
        keys, times, history = keys_of(rows, timed=True), times_of(rows), self._history
        early = min(_leading(times <= self._horizon), history.first + 1 - self._passed)
        entries = np.flatnonzero(np.isin(keys[:early], self._stored[:1]))
        self._starts = np.union1d(self._starts, -entries)
        counts, until_last = self._replayed(keys), self._until_last_time(times)
        if early == len(rows) and not self._options.skip_seen:
            counts.add(early)
        else:
            self._horizon = -np.inf
        if len(counts) == 1:
            return counts.pop()
        held = max(counts, default=until_last)
        if self._options.skip_seen:
            return held
        cause = "up to the stream's last time, its rows are not those that are stored"
        if counts:
            cause = "times and values repeat, so its rows fit the stored ones in several places"
        elif history.first == history.length:
            cause = "it goes back before the stream's last time, and no history is kept to compare"
        raise self._doubt(cause, self._passed + held)

    def _replayed(self, keys: Keys) -> set[int]:
        """Return how many of these rows are held, by each place that still fits."""
        starts = agreeing(self._stored, keys, self._starts)
        self._starts = starts + len(keys)
        return set(np.clip(len(self._stored) - starts, 0, len(keys)).tolist())

    def _until_last_time(self, times: Floats) -> int:
        """Count leading rows up to the stream's last time, and at it only as many as are stored."""
        last, recent = self._history.last_time, self._history.recent_times
        stored = _leading(recent[::-1] == last) or np.inf
        before = self._passed_at_last + np.cumsum(times == last) - (times == last)
        self._passed_at_last += int((times == last).sum())
        is_reached = ~(times > last) | np.isin(times, recent)
        return _leading(is_reached & ((before < stored) | (times != last)))

    def _held_by_value(self, rows: Chunk, copied: int) -> int:
        """Equal values prove nothing either way. `copied` rows equal those of another source."""
        history, keys = self._history, keys_of(rows, timed=False)
        stored = self._stored = history.since(history.first, timed=False)[0]
        everywhere = np.arange(1 - len(keys), len(stored))
        starts = agreeing(stored, keys, everywhere)
        shared = np.minimum(starts + len(keys), len(stored)) - np.maximum(starts, 0)
        is_fit = (starts >= 0) & (not self._options.new_sequence)
        is_fit |= shared == min(len(keys), len(stored))  # a copy is no other recording
        if len(stored) and is_fit.any():
            start = starts[is_fit][shared[is_fit].argmax()]
            self._starts = np.array([start + len(keys)])
            held = int(min(len(keys), len(stored) - start))
            return self._settled(f"it repeats stored values, and {_NO_PROOF}", held)
        if copied:
            return self._settled(f"it repeats another file, and {_NO_PROOF}", copied)
        if self._options.new_sequence:
            return 0
        if history.first:
            raise self._doubt(f"not all of the history is kept, and {_NO_PROOF}")
        if len(starts) or len(agreeing(stored, keys[:_OPENING], np.arange(len(stored)))):
            raise self._doubt(f"it repeats some stored values, and {_NO_PROOF}")
        return 0

    def _settled(self, cause: str, count: int) -> int:
        if self._options.skip_seen and count:
            return count
        raise self._doubt(cause, count)

    def _doubt(self, cause: str, count: int = 0) -> DoubtError:
        ways = ["--stream for another stream", "--append to send every row"]
        if not self._is_calendar and not self._options.new_sequence:
            ways.insert(1, "--new-sequence if it is another recording or the next log")
        if count:
            rows = counted(self._recorded + count, "row")
            ways.append(f"--skip-seen to leave out its first {rows}")
        choice = f"{', '.join(ways[:-1])}, or {ways[-1]}"
        return DoubtError(f"nothing was sent to {self._history.id}: {cause}; give {choice}")


def digests_for(rows: Chunk) -> Keys:
    return digests_of(keys_of(rows, timed=rows.times is not None))


def record_of(digests: Keys, count: int) -> dict[str, Any]:
    """Return what a stream remembers of a source once it has had its first `count` rows."""
    return {"rows": count, "digest": f"{digests[count - 1]:016x}"}


def _covers(record: Any, digests: Keys) -> bool:
    """Other senders keep records too, of their own making."""
    count = record.get("rows") if isinstance(record, dict) else None
    return type(count) is int and 0 < count <= len(digests) and record == record_of(digests, count)


def _leading(flags: Flags) -> int:
    return int(np.argmin(np.append(flags, False)))


def _repeats(times: Floats) -> bool:
    return bool((times[1:] == times[:-1]).any())
