"""Every query that writes. The caller holds the transaction."""

import secrets
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

import orjson

from sohmm.service.storage import reads
from sohmm.service.storage.database import Connection
from sohmm.service.storage.records import Records
from sohmm.service.storage.rows import Change, Head

_CHUNK_LENGTH = 4096  # a longer batch is cut, so that a page reads little more than it needs
_MERGED_LENGTH = 512  # shorter ones are merged, so that a million values are 2,000 rows
_INSERT_CHUNK = "INSERT INTO sohmm_chunks VALUES (?, ?, ?, ?, ?, ?, ?)"


class Outcome(Enum):
    STORED = auto()
    OUTDATED = auto()
    """Another process changed the stream first."""
    TOO_MANY_STREAMS = auto()


def store(connection: Connection, changes: Sequence[Change], max_streams: int) -> list[Outcome]:
    """Apply changes to distinct streams.

    Rows are locked in one order, streams by id and then the counters, so replicas never deadlock.
    """
    outcomes: dict[str, Outcome] = {}
    is_creating = any(change.head.version == 1 for change in changes)
    room = max_streams - reads.counter(connection, "streams") if is_creating else 0
    added = 0
    for change in sorted(changes, key=lambda change: change.head.id):
        is_new = change.head.version == 1
        if is_new and added >= room:
            outcomes[change.head.id] = Outcome.TOO_MANY_STREAMS
        elif _swap_head(connection, change):
            outcomes[change.head.id] = Outcome.STORED
            added += is_new - change.delete
        else:
            outcomes[change.head.id] = Outcome.OUTDATED
    stored = [change for change in changes if outcomes[change.head.id] is Outcome.STORED]
    if chunks := [row for change in stored for row in _chunk_rows(change.head, change.records)]:
        connection.executemany(_INSERT_CHUNK, chunks)
    for change in stored:
        _tidy(connection, change)
    if added:
        _add_to_counter(connection, "streams", added)
    _insert_events(connection, stored)
    return [outcomes[change.head.id] for change in changes]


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


def _swap_head(connection: Connection, change: Change) -> bool:
    head = change.head
    expected = [head.id, head.incarnation, head.version - 1]
    if change.delete:
        cursor = connection.execute(
            "DELETE FROM sohmm_streams WHERE id = ? AND incarnation = ? AND version = ?", expected
        )
    elif head.version == 1:
        cursor = connection.execute(
            "INSERT INTO sohmm_streams VALUES (?, ?, 1, ?) ON CONFLICT DO NOTHING",
            [head.id, head.incarnation, orjson.dumps(head)],
        )
    else:
        cursor = connection.execute(
            """
            UPDATE sohmm_streams SET version = version + 1, head = ?
            WHERE id = ? AND incarnation = ? AND version = ?
            """,
            [orjson.dumps(head), *expected],
        )
    return cursor.rowcount == 1


def _chunk_rows(head: Head, records: Records | None) -> list[tuple[Any, ...]]:
    if records is None:
        return []
    return [
        (head.incarnation, head.updated_at, *records.between(start, start + _CHUNK_LENGTH).pack())
        for start in range(records.start, records.end, _CHUNK_LENGTH)
    ]


def _tidy(connection: Connection, change: Change) -> None:
    head, records = change.head, change.records
    if change.snapshot is not None:
        connection.execute(
            """
            INSERT INTO sohmm_snapshots VALUES (?, ?, ?, ?) ON CONFLICT (incarnation)
            DO UPDATE SET version = excluded.version, t = excluded.t, snapshot = excluded.snapshot
            """,
            [head.incarnation, head.version, head.t, change.snapshot],
        )
    if records is not None and len(records) < _MERGED_LENGTH:
        block = records.start - records.start % _MERGED_LENGTH
        if records.end >= block + _MERGED_LENGTH:
            _merge_chunks(connection, head, block)
    if change.forget or change.delete:
        before = [head.incarnation, head.t + 1 if change.delete else head.first_t]
        connection.execute("DELETE FROM sohmm_chunks WHERE incarnation = ? AND start < ?", before)
        connection.execute("DELETE FROM sohmm_events WHERE incarnation = ? AND t < ?", before)
    if change.delete:
        connection.execute("DELETE FROM sohmm_snapshots WHERE incarnation = ?", [head.incarnation])


def _merge_chunks(connection: Connection, head: Head, block: int) -> None:
    """Replace the rows that start at or after `block` by one."""
    tail = [head.incarnation, block]
    [(start,)] = connection.execute(
        "SELECT MIN(start) FROM sohmm_chunks WHERE incarnation = ? AND start >= ?", tail
    ).fetchall()
    merged = reads.records(connection, head.incarnation, start, head.t + 1)
    connection.execute("DELETE FROM sohmm_chunks WHERE incarnation = ? AND start >= ?", tail)
    connection.executemany(_INSERT_CHUNK, _chunk_rows(head, merged))


def _insert_events(connection: Connection, changes: Sequence[Change]) -> None:
    rows = [
        (change.head.incarnation, event.t, change.head.id, event.id, orjson.dumps(event))
        for change in changes
        for event in change.events
    ]
    if rows:
        # The counter's row stays locked until the commit, so positions follow commit order
        # and a reader that resumes after one misses nothing. A sequence would not do that.
        first = _add_to_counter(connection, "events", len(rows)) - len(rows) + 1
        connection.executemany(
            "INSERT INTO sohmm_events VALUES (?, ?, ?, ?, ?, ?)",
            [(position, *row) for position, row in enumerate(rows, first)],
        )


def _add_to_counter(connection: Connection, name: str, amount: int) -> int:
    connection.execute("UPDATE sohmm_counters SET value = value + ? WHERE name = ?", [amount, name])
    return reads.counter(connection, name)
