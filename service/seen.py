"""Which of a request's values a stream holds already, going by their times."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.errors import InputError
from sohmm.filters.forms.results import Values, symbol_text
from sohmm.service.errors import ProblemError
from sohmm.service.storage import reads
from sohmm.service.storage.database import Connection, Database
from sohmm.service.storage.rows import Head
from sohmm.service.wild_times import WILD_SECONDS

_Row = tuple[float, Hashable]


def may_hold(head: Head, times: Floats) -> bool:
    return head.latest_time is not None and bool((times <= head.latest_time).any())


def held(database: Database, head: Head, values: Values, times: Floats, revised: bool) -> Flags:
    """Mark the values that are stored with the same time. Each stored one accounts for one.

    Another value at a stored time counts too if `revised`, and is otherwise refused: it may be a
    correction, a further reading, or another series.
    """
    stored, forgotten = database.read_from_thread(_stored_at, head, times)
    is_held = np.zeros(len(times), bool)
    for index, row in enumerate(_rows(times, values)):
        if stored[row] > 0:
            stored[row] -= 1
            is_held[index] = True
    unmatched = Counter(time for time, _ in stored.elements())
    for index in np.flatnonzero(~is_held & np.isin(times, list(unmatched))).tolist():
        if not revised:
            raise ProblemError(
                409,
                f"the stream has another value at the time of index {index}; give skip_revised "
                "to keep what is stored, or leave skip_seen out to add this value as well",
                next_t=head.t + 1,
                index=index,
            )
        is_held[index] = unmatched[times[index]] > 0
        unmatched[times[index]] -= 1
    return is_held | (times <= forgotten)


def held_times(database: Database, head: Head, times: Floats) -> Flags:
    stored, _ = database.read_from_thread(_stored_at, head, times)
    return np.isin(times, [time for time, _ in stored])


def require_times(times: Floats | None) -> None:
    if times is None or np.isnan(times).any():
        raise InputError("skip_seen needs a time for every value; without times, use expected_t")


def _stored_at(connection: Connection, head: Head, times: Floats) -> tuple[Counter[_Row], float]:
    """Also returns the time up to which the stream had values that it no longer stores."""
    stored: Counter[_Row] = Counter()
    wanted = np.unique(times)
    for start, earliest, latest in reads.time_spans(connection, head, wanted[0], wanted[-1]):
        if np.searchsorted(wanted, earliest) < np.searchsorted(wanted, latest, "right"):
            run = reads.run_at(connection, head.incarnation, start).between(start, head.t + 1)
            at, values = np.flatnonzero(np.isin(run["time"], wanted)), run.value
            chosen = [values[i] for i in at] if isinstance(values, list) else values[at]
            stored.update(_rows(run["time"][at], chosen))
    return stored, _forgotten_until(connection, head)


def _forgotten_until(connection: Connection, head: Head) -> float:
    if not head.first_t or head.last_time is None:
        return -math.inf
    until = head.last_time
    if spans := reads.time_spans(connection, head, -math.inf, math.inf):
        until = math.nextafter(min(earliest for _, earliest, _ in spans), -math.inf)
    return until if until <= head.updated_at + WILD_SECONDS else -math.inf


def _rows(times: Floats, values: Values) -> Iterator[_Row]:
    """A value that is wholly missing is None, whatever the stream's family was at the time."""
    keys: list[Hashable]
    if isinstance(values, list):
        keys = [None if symbol is None else symbol_text(symbol) for symbol in values]
    else:
        numbers = np.atleast_2d(values.T).T + 0.0  # a column for scalars, and no negative zero
        missing = np.isnan(numbers)
        numbers[missing] = math.nan  # of one spelling
        gone = np.asarray(missing.all(axis=1))
        keys = [None if none else row.tobytes() for row, none in zip(numbers, gone, strict=True)]
    return zip(times.tolist(), keys, strict=True)
