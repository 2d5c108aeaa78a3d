"""Copying a whole database into another, of either kind."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from sohmm.service.errors import StartError
from sohmm.service.storage import reads
from sohmm.service.storage.database import Connection, Database
from sohmm.service.storage.schema import driver_for, has_tables, open_database

# Each table of a stream, with the column that orders its rows and that column's place.
_STREAM_TABLES = {
    "sohmm_snapshots": ("t", 2),
    "sohmm_chunks": ("start", 2),
    "sohmm_events": ("id", 4),
}
_ROWS_AT_ONCE = 256  # of up to 2 MB each


def copy_database(source: str, target: str, progress: Callable[[int, int], object]) -> int:
    """Copy the source as of one moment, in one transaction. It may be serving meanwhile.

    Reports (streams done, streams in all) and returns their number.
    """
    with closing(Database(driver_for(source))) as origin:
        if not origin.query(has_tables, origin.driver):
            raise StartError("the source is not a sohmm database")
        with (
            open_database(target) as destination,
            origin.transaction(write=False) as reading,
            destination.transaction(write=True) as writing,
        ):
            if reads.counter(writing, "streams") or reads.counter(writing, "events"):
                raise StartError("the target has been used already; copy into an empty database")
            streams = reading.execute("SELECT * FROM sohmm_streams").fetchall()
            _insert(writing, "sohmm_streams", streams)
            for done, (_, incarnation, *_) in enumerate(streams, 1):
                for table in _STREAM_TABLES:
                    for rows in _pages(reading, table, incarnation):
                        _insert(writing, table, rows)
                progress(done, len(streams))
            for table in ("sohmm_counters", "sohmm_secrets"):
                rows = reading.execute(f"SELECT name, value FROM {table}").fetchall()
                _insert(
                    writing, table, rows, "ON CONFLICT (name) DO UPDATE SET value = excluded.value"
                )
    return len(streams)


def _pages(connection: Connection, table: str, incarnation: int) -> Iterator[list[Any]]:
    key, place = _STREAM_TABLES[table]
    query = f"SELECT * FROM {table} WHERE incarnation = ? AND {key} > ? ORDER BY {key} LIMIT ?"
    after = -2  # an empty stream's snapshot has t = -1
    while rows := connection.execute(query, [incarnation, after, _ROWS_AT_ONCE]).fetchall():
        yield rows
        after = rows[-1][place]


def _insert(connection: Connection, table: str, rows: list[Any], on_conflict: str = "") -> None:
    if rows:
        marks = ", ".join("?" * len(rows[0]))
        connection.executemany(f"INSERT INTO {table} VALUES ({marks}) {on_conflict}", rows)
