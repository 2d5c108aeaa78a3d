"""Deleting streams and old history. Neither needs an engine, so a damaged stream allows both."""

from sohmm.service.storage import reads, writes
from sohmm.service.storage.database import Connection, Driver
from sohmm.service.storage.rows import Head
from sohmm.service.storage.tables import HISTORY


def delete(connection: Connection, driver: Driver, stream_id: str) -> bool:
    """Return whether there was such a stream."""
    head = _locked(connection, driver, stream_id)
    if head is None:
        return False
    for name in ("chunks", "recent", "events", "snapshots", "tags", "sources", "streams"):
        connection.execute(f"DELETE FROM sohmm_{name} WHERE incarnation = ?", [head.incarnation])
    if head.last_event_id:
        connection.execute(
            """
            INSERT INTO sohmm_deleted VALUES (?, ?)
            ON CONFLICT (id) DO UPDATE SET events = sohmm_deleted.events + excluded.events
            """,
            [head.id, head.last_event_id],
        )
    writes.add_to_counter(connection, "streams", -1)
    return True


def forget(connection: Connection, driver: Driver, stream_id: str, cutoff: float) -> Head | None:
    """Remove the history stored before a time, except what loading the stream would replay.

    Returns the stream's row as it then is.
    """
    head = _locked(connection, driver, stream_id)
    if head is None:
        return None
    first = min(reads.first_since(connection, head, cutoff), _first_replayed(connection, head))
    if first > head.first_t:
        head.first_t, head.version = first, head.version + 1
        before = [head.incarnation, first]
        for table in HISTORY:
            connection.execute(f"DELETE FROM {table} WHERE incarnation = ? AND start < ?", before)
        connection.execute("DELETE FROM sohmm_events WHERE incarnation = ? AND t < ?", before)
        tail = reads.tail(connection, head.incarnation) if first <= head.t else None
        connection.execute(
            f"UPDATE sohmm_streams SET {writes.CHANGING} WHERE id = ?",
            [*writes.stream_row(head, tail)[2:], head.id],
        )
    return head


def _first_replayed(connection: Connection, head: Head) -> int:
    """Return where the run of records begins that holds the first value after the snapshot."""
    query = "SELECT COALESCE(MAX(t), -1) FROM sohmm_snapshots WHERE incarnation = ?"
    [(saved,)] = connection.execute(query, [head.incarnation]).fetchall()
    if saved == head.t:
        return head.t + 1
    query = "SELECT COALESCE(MAX(start), 0) FROM {} WHERE incarnation = ? AND start <= ?"
    starts = (
        connection.execute(query.format(table), [head.incarnation, saved + 1]).fetchall()[0][0]
        for table in (*HISTORY, "sohmm_streams")
    )
    return int(max(starts))


def _locked(connection: Connection, driver: Driver, stream_id: str) -> Head | None:
    query = f"SELECT 1 FROM sohmm_streams WHERE id = ? {driver.lock_row}"
    is_there = connection.execute(query, [stream_id]).fetchall()
    return reads.head(connection, stream_id) if is_there else None
