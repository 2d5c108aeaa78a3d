"""Every query that reads. Each is one statement, so it sees the database as of one moment."""

from sohmm.service.storage.database import Connection
from sohmm.service.storage.records import Chunk, Records
from sohmm.service.storage.rows import Head, StoredEvent

_EVENTS = "SELECT position, stream, id, json FROM sohmm_events"


def counter(connection: Connection, name: str) -> int:
    [(value,)] = connection.execute(
        "SELECT value FROM sohmm_counters WHERE name = ?", [name]
    ).fetchall()
    return int(value)


def head(connection: Connection, stream_id: str, lock_row: str = "") -> Head | None:
    rows = connection.execute(
        f"SELECT head FROM sohmm_streams WHERE id = ? {lock_row}", [stream_id]
    ).fetchall()
    return Head.unpack(rows[0][0]) if rows else None


def heads(connection: Connection, start: str, limit: int) -> list[Head]:
    rows = connection.execute(
        "SELECT head FROM sohmm_streams WHERE id >= ? ORDER BY id LIMIT ?", [start, limit]
    ).fetchall()
    return [Head.unpack(packed) for (packed,) in rows]


def snapshot(
    connection: Connection, incarnation: int, after_version: int
) -> tuple[int, bytes] | None:
    """Return the snapshot and its `t`, if it is newer than a version."""
    rows = connection.execute(
        "SELECT t, snapshot FROM sohmm_snapshots WHERE incarnation = ? AND version > ?",
        [incarnation, after_version],
    ).fetchall()
    return rows[0] if rows else None


def records(connection: Connection, incarnation: int, start: int, end: int) -> Records:
    """Return what is stored of the range, which is less if history was removed meanwhile."""
    rows = connection.execute(
        """
        SELECT start, width, records, symbols, details FROM sohmm_chunks
        WHERE incarnation = ? AND start < ? AND start >= COALESCE(
            (SELECT MAX(start) FROM sohmm_chunks WHERE incarnation = ? AND start <= ?), 0)
        ORDER BY start
        """,
        [incarnation, end, incarnation, start],
    ).fetchall()
    parts = [Records.unpack(Chunk(*row)) for row in rows]
    return Records.join(parts[0].start if parts else start, parts).between(start, end)


def first_since(connection: Connection, head: Head, time: float) -> int:
    """Return where the history that was stored at or after a time begins."""
    rows = connection.execute(
        """
        SELECT start FROM sohmm_chunks WHERE incarnation = ? AND stored_at >= ?
        ORDER BY start LIMIT 1
        """,
        [head.incarnation, time],
    ).fetchall()
    return int(rows[0][0]) if rows else head.t + 1


def events(
    connection: Connection, incarnation: int | None, start: int, limit: int
) -> list[StoredEvent]:
    """Return one stream's events from the id `start`, or every stream's from that position."""
    if incarnation is None:
        cursor = connection.execute(
            f"{_EVENTS} WHERE position >= ? ORDER BY position LIMIT ?", [start, limit]
        )
    else:
        cursor = connection.execute(
            f"{_EVENTS} WHERE incarnation = ? AND id >= ? ORDER BY id LIMIT ?",
            [incarnation, start, limit],
        )
    return [StoredEvent(*row) for row in cursor.fetchall()]


def events_decided(
    connection: Connection, incarnation: int, start: int, end: int
) -> list[StoredEvent]:
    rows = connection.execute(
        f"{_EVENTS} WHERE incarnation = ? AND t >= ? AND t < ? ORDER BY t, id",
        [incarnation, start, end],
    ).fetchall()
    return [StoredEvent(*row) for row in rows]


def latest_positions(connection: Connection, after: int) -> dict[str, int]:
    """Map each stream that has events after a position to the position of its last."""
    rows = connection.execute(
        "SELECT stream, position FROM sohmm_events WHERE position > ? ORDER BY position",
        [after],
    ).fetchall()
    return dict(rows)
