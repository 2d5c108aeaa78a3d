"""The queries that add and change. The caller holds the transaction."""

import secrets
import time
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import groupby
from typing import Any

from sohmm.service.replies import to_json
from sohmm.service.storage import reads, tables
from sohmm.service.storage.cursors import lease_name
from sohmm.service.storage.database import Connection, Driver
from sohmm.service.storage.records import Chunk, Records
from sohmm.service.storage.rows import NEVER, Change, Head, first_known, pack_tags

CHANGING = """
    version = ?, changed_at = ?, head = ?,
    start = ?, width = ?, records = ?, symbols = ?, details = ?"""

_CHUNK_LENGTH = 4096  # a longer batch is cut, so that a page reads little more than it needs
_MERGED_LENGTH = 512  # shorter ones are merged, so that a million values are 2,000 rows
_RECENT = "FROM sohmm_recent WHERE incarnation = ?"
_NO_TAIL = (None,) * len(Chunk._fields)


class Outcome(Enum):
    STORED = auto()
    OUTDATED = auto()
    """Another process changed the stream first, or has leased it."""
    TOO_MANY_STREAMS = auto()


def store(
    connection: Connection, changes: Sequence[Change], max_streams: int, driver: Driver, holder: int
) -> list[Outcome]:
    """Apply changes to distinct streams, unless a process other than `holder` has leased one.

    Rows are locked in one order, streams by id and then the counters, so replicas never deadlock.
    """
    new = [change.head.id for change in changes if change.head.version == 1]
    room = max(max_streams - reads.counter(connection, "streams"), 0) if new else 0
    outcomes = dict.fromkeys(new[room:], Outcome.TOO_MANY_STREAMS)
    allowed = [change for change in changes if change.head.id not in outcomes]
    if driver.shared:  # or rows keep the order in which they come, and share pages that way
        allowed.sort(key=lambda change: change.head.id)
    for is_new, run in groupby(allowed, lambda change: change.head.version == 1):
        rows = [stream_row(change.head, change.tail) for change in run]
        counts = _add_rows(connection, rows) if is_new else _swap(connection, rows, driver, holder)
        for (stream_id, *_), count in zip(rows, counts, strict=True):
            outcomes[stream_id] = Outcome.STORED if count else Outcome.OUTDATED
    stored = [change for change in changes if outcomes[change.head.id] is Outcome.STORED]
    _write_records(connection, [(one.head, one.records) for one in stored if one.records])
    _write_beside(connection, stored)
    if added := sum(change.head.version == 1 for change in stored):
        add_to_counter(connection, "streams", added)
    insert_events(connection, stored)
    return [outcomes[change.head.id] for change in changes]


def probe(connection: Connection, size: int) -> None:
    """Take up some room, and give it back. No stream has this incarnation."""
    connection.execute("INSERT INTO sohmm_snapshots VALUES (-1, 0, 0, ?)", [bytes(size)])
    connection.execute("DELETE FROM sohmm_snapshots WHERE incarnation = -1")


def made_token(connection: Connection) -> str:
    """Return the token that this database keeps, making it on first use."""
    connection.execute(
        "INSERT INTO sohmm_secrets VALUES ('token', ?) ON CONFLICT DO NOTHING",
        [secrets.token_urlsafe(32)],
    )
    [(token,)] = connection.execute(
        "SELECT value FROM sohmm_secrets WHERE name = 'token'"
    ).fetchall()
    return str(token)


def stream_row(head: Head, tail: Records | None) -> tuple[Any, ...]:
    changed_at = NEVER if head.changed_at is None else head.changed_at
    chunk = tail.pack() if tail else _NO_TAIL
    return head.id, head.incarnation, head.version, changed_at, head.pack(), *chunk


def _add_rows(connection: Connection, rows: list[Any]) -> list[int]:
    marks = ", ".join("?" * len(rows[0]))
    return connection.rowcounts(
        f"INSERT INTO sohmm_streams VALUES ({marks}) ON CONFLICT DO NOTHING", rows
    )


def _swap(connection: Connection, rows: list[Any], driver: Driver, holder: int) -> list[int]:
    sql = f"UPDATE sohmm_streams SET {CHANGING} WHERE id = ? AND incarnation = ? AND version = ?"
    swaps = [[*row[2:], *row[:2], row[2] - 1] for row in rows]
    if driver.shared:
        sql += f"""
            AND NOT EXISTS (SELECT 1 FROM sohmm_cursors
                            WHERE name = ? AND holder <> ? AND expires_at > {driver.now})"""
        for swap, row in zip(swaps, rows, strict=True):
            swap += lease_name(row[0]), holder
    return connection.rowcounts(sql, swaps)


def chunk_rows(head: Head, records: Records | None) -> Iterator[tuple[Any, ...]]:
    if records is not None:
        for start in range(records.start, records.end, _CHUNK_LENGTH):
            part = records.between(start, start + _CHUNK_LENGTH)
            yield head.incarnation, head.updated_at, *part.time_range(), *part.pack()


def _write_beside(connection: Connection, changes: Sequence[Change]) -> None:
    """Write the snapshots, tags and sources."""
    snapshots: list[Any] = []
    tags: list[Any] = []
    sources: list[Any] = []
    for change in changes:
        head = change.head
        if change.snapshot is not None:
            snapshots.append((head.incarnation, head.version, head.t, change.snapshot))
        if change.retag:
            folded = "\n".join(head.tags.values()).casefold().encode()
            tags.append((head.incarnation, pack_tags(head.tags), folded))
        if change.source is not None:
            name, record = change.source
            span = change.source_start, head.t + 1
            sources.append((head.incarnation, name.encode(), *span, time.time(), record))
    for table, rows, key, replaced in [
        ("sohmm_snapshots", snapshots, "incarnation", ("version", "t", "snapshot")),
        ("sohmm_tags", tags, "incarnation", ("tags", "folded")),
        ("sohmm_sources", sources, "incarnation, name", ("stop", "updated_at", "record")),
    ]:
        if rows:
            updates = ", ".join(f"{column} = excluded.{column}" for column in replaced)
            tables.insert(connection, table, rows, f"ON CONFLICT ({key}) DO UPDATE SET {updates}")


def _write_records(connection: Connection, added: Sequence[tuple[Head, Records]]) -> None:
    long = [pair for pair in added if len(pair[1]) >= _MERGED_LENGTH]
    short = [pair for pair in added if len(pair[1]) < _MERGED_LENGTH]
    if behind := [[head.incarnation] for head, records in long if records.start]:
        connection.executemany(f"INSERT INTO sohmm_chunks SELECT * {_RECENT}", behind)
        connection.executemany(f"DELETE {_RECENT}", behind)
    for table, pairs in zip(tables.HISTORY, (long, short), strict=True):
        tables.insert(connection, table, (row for pair in pairs for row in chunk_rows(*pair)))
    for head, records in short:
        if records.start // _MERGED_LENGTH < records.end // _MERGED_LENGTH:
            _merge_recent(connection, head, records.end)


def _merge_recent(connection: Connection, head: Head, end: int) -> None:
    [(start,)] = connection.execute(f"SELECT MIN(start) {_RECENT}", [head.incarnation]).fetchall()
    merged = reads.records(connection, head.incarnation, start, end)
    connection.execute(f"DELETE {_RECENT}", [head.incarnation])
    tables.insert(connection, "sohmm_chunks", chunk_rows(head, merged))


def insert_events(
    connection: Connection, changes: Sequence[Change], *, listed: bool = True
) -> None:
    """One that is not `listed` has a negative position, which keeps it to its own stream's list."""
    now, rows = time.time(), []
    for change in changes:
        for event in change.events:
            keys = change.head.incarnation, event.t, change.head.id, event.id, event.type
            rows.append((*keys, first_known(event.time, now), now, to_json(event)))
    if rows:
        # The counter's row stays locked until the commit, so positions follow commit order
        # and a reader that resumes after one misses nothing. A sequence would not do that.
        first = add_to_counter(connection, "events", len(rows)) - len(rows) + 1
        placed = ((place if listed else -place, *row) for place, row in enumerate(rows, first))
        tables.insert(connection, "sohmm_events", placed)


def add_to_counter(connection: Connection, name: str, amount: int) -> int:
    connection.execute("UPDATE sohmm_counters SET value = value + ? WHERE name = ?", [amount, name])
    return reads.counter(connection, name)
