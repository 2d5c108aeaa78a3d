"""The queries that read. Most are one statement, which sees the database as of one moment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from sohmm.service.storage.database import Connection
from sohmm.service.storage.records import Chunk, Records
from sohmm.service.storage.rows import Head, StoredEvent, tag_line
from sohmm.service.storage.tables import HISTORY, ROWS_AT_ONCE

TagFilter = Sequence[tuple[str, str]]

_STREAMS = "sohmm_streams LEFT JOIN sohmm_tags USING (incarnation)"
_EVENTS = """
    SELECT position, stream, id, stored_at, json, tags
    FROM sohmm_events LEFT JOIN sohmm_tags USING (incarnation)"""
_CHUNK = "start, width, records, symbols, details"
_TAIL = f"SELECT {_CHUNK} FROM sohmm_streams WHERE incarnation = ? AND start IS NOT NULL"


def _from_history(select: str) -> str:
    """One query of both tables of chunks, which needs its parameters twice."""
    return " UNION ALL ".join(select.format(table=table) for table in HISTORY)


# From the last chunk that begins at or before an index.
_RANGE = _from_history(f"""
    SELECT {_CHUNK} FROM {{table}} WHERE incarnation = ? AND start < ? AND start >= COALESCE(
        (SELECT MAX(start) FROM sohmm_recent WHERE incarnation = ? AND start <= ?),
        (SELECT MAX(start) FROM sohmm_chunks WHERE incarnation = ? AND start <= ?), 0)""")
_SPANS = _from_history("""
    SELECT start, earliest, latest FROM {table}
    WHERE incarnation = ? AND start <= ? AND latest >= ? AND earliest <= ?""")
_RUN = _from_history(f"SELECT {_CHUNK} FROM {{table}} WHERE incarnation = ? AND start = ?")


class _Conditions:
    """A WHERE clause in the making."""

    def __init__(self) -> None:
        self.sql = "TRUE"
        self.parameters: list[Any] = []

    def add(self, sql: str, *parameters: Any) -> None:
        self.sql += f" AND ({sql})"
        self.parameters += parameters

    def add_tags(self, tags: TagFilter) -> None:
        for name, value in tags:
            self.add("instr(tags, ?) > 0", tag_line(name, value))


@dataclass(frozen=True)
class StreamFilter:
    tags: TagFilter = ()
    search: str = ""
    """Part of the id or of a tag's value, in any letter case."""

    def conditions(self) -> _Conditions:
        where = _Conditions()
        where.add_tags(self.tags)
        if folded := self.search.casefold():
            in_id = folded if folded.isascii() and folded.isprintable() else " "
            where.add("instr(lower(id), ?) > 0 OR instr(folded, ?) > 0", in_id, folded.encode())
        return where


@dataclass(frozen=True)
class EventFilter:
    incarnation: int | None = None
    """One stream's events, counted by id, or with None every stream's, counted by position."""
    tags: TagFilter = ()
    types: Sequence[str] = ()
    since: float | None = None
    until: float | None = None

    def conditions(self) -> _Conditions:
        where = _Conditions()
        for sql, value in [
            ("incarnation = ?", self.incarnation),
            ("time >= ?", self.since),
            ("time < ?", self.until),
        ]:
            if value is not None:
                where.add(sql, value)
        if self.types:
            where.add(f"type IN ({', '.join('?' * len(self.types))})", *self.types)
        where.add_tags(self.tags)
        return where


def counter(connection: Connection, name: str) -> int:
    [(value,)] = connection.execute(
        "SELECT value FROM sohmm_counters WHERE name = ?", [name]
    ).fetchall()
    return int(value)


def head(connection: Connection, stream_id: str) -> Head | None:
    rows = connection.execute(
        f"SELECT head, tags FROM {_STREAMS} WHERE id = ?", [stream_id]
    ).fetchall()
    return Head.unpack(*rows[0]) if rows else None


def heads_of(connection: Connection, ids: Sequence[str]) -> list[Head]:
    query = f"SELECT head, tags FROM {_STREAMS} WHERE id IN ({', '.join('?' * len(ids))})"
    return [Head.unpack(*row) for row in connection.execute(query, ids).fetchall()]


def heads(connection: Connection, start: str, limit: int) -> list[Head]:
    return listed(connection, StreamFilter(), start, limit)


def listed(
    connection: Connection, only: StreamFilter, start: str | tuple[float, str], limit: int
) -> list[Head]:
    """Return streams by id from an id, or latest change first from a (changed_at, id)."""
    where = only.conditions()
    if isinstance(start, str):
        order = "id"
        where.add("id >= ?", start)
    else:
        order = "changed_at DESC, id"
        where.add("changed_at < ? OR (changed_at = ? AND id >= ?)", start[0], *start)
    rows = connection.execute(
        f"SELECT head, tags FROM {_STREAMS} WHERE {where.sql} ORDER BY {order} LIMIT ?",
        [*where.parameters, limit],
    ).fetchall()
    return [Head.unpack(*row) for row in rows]


def count_streams(connection: Connection, only: StreamFilter) -> int:
    where = only.conditions()
    if not where.parameters:
        return counter(connection, "streams")
    query = f"SELECT COUNT(*) FROM {_STREAMS} WHERE {where.sql}"
    return int(connection.execute(query, where.parameters).fetchall()[0][0])


def sources(
    connection: Connection, incarnation: int, start: str, limit: int
) -> list[dict[str, Any]]:
    rows = connection.execute(
        """
        SELECT name, record, start, stop, updated_at FROM sohmm_sources
        WHERE incarnation = ? AND name >= ? ORDER BY name LIMIT ?
        """,
        [incarnation, start.encode(), limit],
    ).fetchall()
    keys = ("name", "record", "start", "end", "updated_at")
    return [
        dict(zip(keys, (name.decode(), orjson.Fragment(record), *rest), strict=True))
        for name, record, *rest in rows
    ]


def snapshot(
    connection: Connection, incarnation: int, after_version: int
) -> tuple[int, bytes] | None:
    """Return the snapshot and its `t`, if it is newer than a version."""
    rows = connection.execute(
        "SELECT t, snapshot FROM sohmm_snapshots WHERE incarnation = ? AND version > ?",
        [incarnation, after_version],
    ).fetchall()
    return rows[0] if rows else None


def tail(connection: Connection, incarnation: int) -> Records | None:
    rows = connection.execute(_TAIL, [incarnation]).fetchall()
    return Records.unpack(Chunk(*rows[0])) if rows else None


def records(connection: Connection, incarnation: int, start: int, end: int) -> Records:
    """Return what is stored of the range, which is less if history was removed meanwhile."""
    rows = connection.execute(
        f"{_RANGE} UNION ALL {_TAIL} AND start < ?",
        [incarnation, end, *[incarnation, start] * 2] * 2 + [incarnation, end],
    ).fetchall()
    parts = [Records.unpack(Chunk(*row)) for row in sorted(rows)]
    return Records.join(parts[0].start if parts else start, parts).between(start, end)


def time_spans(
    connection: Connection, head: Head, earliest: float, latest: float
) -> list[tuple[int, float, float]]:
    """Return the start and range of times of each run whose range meets a closed interval.

    Needs a transaction, as does reading the runs.
    """
    spans = connection.execute(
        f"{_SPANS} ORDER BY start", [head.incarnation, head.t, float(earliest), float(latest)] * 2
    ).fetchall()
    if (run := tail(connection, head.incarnation)) and run.start <= head.t:
        first, last = run.time_range()
        if first is not None and last is not None and last >= earliest and first <= latest:
            spans.append((run.start, first, last))
    return spans


def run_at(connection: Connection, incarnation: int, start: int) -> Records:
    """Return the chunk or the tail that begins at an index."""
    [row] = connection.execute(
        f"{_RUN} UNION ALL {_TAIL} AND start = ?", [incarnation, start] * 3
    ).fetchall()
    return Records.unpack(Chunk(*row))


def first_since(connection: Connection, head: Head, time: float) -> int:
    """Return where the history that was stored at or after a time begins."""
    [(start,)] = connection.execute(
        """
        SELECT COALESCE(
            (SELECT start FROM sohmm_chunks WHERE incarnation = ? AND stored_at >= ?
             ORDER BY start LIMIT 1),
            (SELECT MIN(start) FROM sohmm_recent WHERE incarnation = ? AND stored_at >= ?),
            (SELECT start FROM sohmm_streams WHERE incarnation = ? AND ?))
        """,
        [*[head.incarnation, time] * 2, head.incarnation, head.updated_at >= time],
    ).fetchall()
    return head.t + 1 if start is None else int(start)


def events(
    connection: Connection, only: EventFilter, start: int, limit: int, *, backwards: bool = False
) -> list[StoredEvent]:
    where = only.conditions()
    key = "position" if only.incarnation is None else "id"
    where.add(f"{key} > 0 AND {key} <= ?" if backwards else f"{key} >= ?", start)
    rows = connection.execute(
        f"{_EVENTS} WHERE {where.sql} ORDER BY {key} {'DESC' * backwards} LIMIT ?",
        [*where.parameters, limit],
    ).fetchall()
    return [StoredEvent(*row) for row in rows]


def events_decided(
    connection: Connection, incarnation: int, start: int, end: int
) -> list[StoredEvent]:
    rows = connection.execute(
        f"{_EVENTS} WHERE incarnation = ? AND t >= ? AND t < ? ORDER BY t, id",
        [incarnation, start, end],
    ).fetchall()
    return [StoredEvent(*row) for row in rows]


def anomalies(connection: Connection, incarnation: int, start: int, end: int) -> list[int]:
    """Return the indices in a range at which an `anomaly` was raised."""
    rows = connection.execute(
        "SELECT t FROM sohmm_events WHERE incarnation = ? AND t >= ? AND t < ? AND type = ?",
        [incarnation, start, end, "anomaly"],
    ).fetchall()
    return [t for (t,) in rows]


def deleted_events(connection: Connection, stream_id: str) -> int:
    rows = connection.execute("SELECT events FROM sohmm_deleted WHERE id = ?", [stream_id])
    return sum(count for (count,) in rows.fetchall())


def latest_positions(connection: Connection, after: int) -> dict[str, int]:
    """Map each stream that has events after a position to the position of its last."""
    rows = connection.execute(
        "SELECT stream, position FROM sohmm_events WHERE position > ? ORDER BY position",
        [after],
    ).fetchall()
    return dict(rows)


def rows_of(connection: Connection, table: str, incarnation: int, key: str) -> Iterator[Any]:
    """Yield a stream's rows of a table, a page at a time. Needs a transaction."""
    where = ""
    after: list[Any] = []
    while True:
        rows = connection.execute(
            f"SELECT {key}, * FROM {table} WHERE incarnation = ? {where} ORDER BY 1 LIMIT ?",
            [incarnation, *after, ROWS_AT_ONCE],
        ).fetchall()
        yield from (row[1:] for row in rows)
        if len(rows) < ROWS_AT_ONCE:
            return
        where, after = f"AND {key} > ?", [rows[-1][0]]
