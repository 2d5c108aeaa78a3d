"""The tables of the current format. Both databases accept these type names."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from sohmm.service.storage.database import Connection, Driver

FORMAT = 3

# `earliest` and `latest` bound the records' times. SQLite reads through a row to reach a column,
# so they come before the records.
_CHUNKS = """
    incarnation BIGINT NOT NULL, stored_at DOUBLE PRECISION NOT NULL,
    earliest DOUBLE PRECISION, latest DOUBLE PRECISION, start BIGINT NOT NULL,
    width INTEGER NOT NULL, records BYTEA NOT NULL, symbols BYTEA, details BYTEA,
    PRIMARY KEY (incarnation, start)"""
HISTORY = ("sohmm_chunks", "sohmm_recent")
"""The tables of chunks. A stream's rows in the second follow all its rows in the first."""

TABLES = {
    "sohmm_counters": "name TEXT PRIMARY KEY, value BIGINT NOT NULL",
    "sohmm_secrets": "name TEXT PRIMARY KEY, value TEXT NOT NULL",
    # Places in the events, and leases on streams, which have no use for the position.
    "sohmm_cursors": """
        name TEXT PRIMARY KEY, position BIGINT NOT NULL, holder BIGINT NOT NULL,
        expires_at DOUBLE PRECISION NOT NULL""",
    # How many events the deleted streams of each id had, so that a reader can tell them apart.
    "sohmm_deleted": "id TEXT {byte_order} PRIMARY KEY, events BIGINT NOT NULL",
    # Most appends write this row alone, so it is small and none of what changes is indexed. It
    # ends with the stream's tail: its latest records, in the form of a chunk.
    "sohmm_streams": """
        id TEXT {byte_order} PRIMARY KEY, incarnation BIGINT NOT NULL UNIQUE,
        version BIGINT NOT NULL, changed_at DOUBLE PRECISION NOT NULL, head BYTEA NOT NULL,
        start BIGINT, width INTEGER, records BYTEA, symbols BYTEA, details BYTEA""",
    # `folded` has the values without their letter case, for searching.
    "sohmm_tags": "incarnation BIGINT PRIMARY KEY, tags BYTEA NOT NULL, folded BYTEA NOT NULL",
    "sohmm_sources": """
        incarnation BIGINT NOT NULL, name BYTEA NOT NULL, start BIGINT NOT NULL,
        stop BIGINT NOT NULL, updated_at DOUBLE PRECISION NOT NULL, record BYTEA NOT NULL,
        PRIMARY KEY (incarnation, name)""",
    "sohmm_snapshots": """
        incarnation BIGINT PRIMARY KEY, version BIGINT NOT NULL, t BIGINT NOT NULL,
        snapshot BYTEA NOT NULL""",
    "sohmm_chunks": _CHUNKS,
    # Short chunks wait here to be merged. This index stays small, so that many streams share each
    # of its pages; in that of a long history, every chunk would dirty a page of its own.
    "sohmm_recent": _CHUNKS,
    # `time` is the event's own, or else `stored_at`. The event itself is JSON, free to gain fields.
    "sohmm_events": """
        position BIGINT PRIMARY KEY, incarnation BIGINT NOT NULL, t BIGINT NOT NULL,
        stream TEXT NOT NULL, id BIGINT NOT NULL, type TEXT NOT NULL,
        time DOUBLE PRECISION NOT NULL, stored_at DOUBLE PRECISION NOT NULL, json BYTEA NOT NULL,
        UNIQUE (incarnation, id)""",
}

ROWS_AT_ONCE = 256  # of up to 2 MB each


def create(connection: Connection, driver: Driver) -> None:
    """Make the tables that are absent."""
    for name, columns in TABLES.items():
        columns = columns.format(byte_order=driver.byte_order)
        connection.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")
    connection.execute(
        "CREATE INDEX IF NOT EXISTS sohmm_events_by_t ON sohmm_events (incarnation, t)"
    )
    connection.execute(
        "INSERT INTO sohmm_counters VALUES ('format', 0), ('streams', 0), ('events', 0) "
        "ON CONFLICT DO NOTHING"
    )
    connection.execute("UPDATE sohmm_counters SET value = ? WHERE name = 'format'", [FORMAT])
    for statement in driver.after_creating:
        connection.execute(statement)


def insert(connection: Connection, table: str, rows: Iterable[Any], on_conflict: str = "") -> None:
    remaining = iter(rows)
    while some := list(islice(remaining, ROWS_AT_ONCE)):
        marks = ", ".join("?" * len(some[0]))
        connection.executemany(f"INSERT INTO {table} VALUES ({marks}) {on_conflict}", some)
