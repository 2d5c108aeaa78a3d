"""Copying a whole database into another, of either kind."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from sohmm.service.errors import StartError
from sohmm.service.storage import migration, reads, tables
from sohmm.service.storage.database import Connection, Database
from sohmm.service.storage.schema import driver_for, format_of, open_database

# Each table of a stream, with the column that orders its rows.
_STREAM_TABLES = {
    "sohmm_tags": "incarnation",
    "sohmm_sources": "name",
    "sohmm_chunks": "start",
    "sohmm_recent": "start",
    "sohmm_events": "id",
}
_REPLACING = "ON CONFLICT (name) DO UPDATE SET value = excluded.value"


def copy_database(source: str, target: str, progress: Callable[[int, int], object]) -> int:
    """Copy the source as of one moment, in one transaction. It may be serving meanwhile.

    The copy has the current format, and the source keeps its own. Reports (streams done, streams
    in all) and returns their number.
    """
    with closing(Database(driver_for(source))) as origin:
        found = origin.query(format_of, origin.driver)
        if found is None:
            raise StartError("the source is not a sohmm database")
        with (
            open_database(target) as destination,
            origin.transaction(write=False) as reading,
            destination.transaction(write=True) as writing,
        ):
            if reads.counter(writing, "streams") or reads.counter(writing, "events"):
                raise StartError("the target has been used already; copy into an empty database")
            has = partial(reading.execute, origin.driver.has_table)
            parts = {name: key for name, key in _STREAM_TABLES.items() if has([name]).fetchall()}
            streams = reading.execute("SELECT * FROM sohmm_streams").fetchall()
            for done, row in enumerate(streams, 1):
                if found == 1:
                    migration.carry_stream(reading, writing, "sohmm", row)
                else:
                    tables.insert(writing, "sohmm_streams", [row])
                    for table, key in parts.items():
                        tables.insert(writing, table, reads.rows_of(reading, table, row[1], key))
                snapshot = reads.rows_of(reading, "sohmm_snapshots", row[1], "incarnation")
                tables.insert(writing, "sohmm_snapshots", snapshot)
                progress(done, len(streams))
            _copy_shared(reading, writing, found)
    return len(streams)


def _copy_shared(reading: Connection, writing: Connection, found: int) -> None:
    for table in ("sohmm_counters", "sohmm_secrets"):
        rows = reading.execute(f"SELECT * FROM {table} WHERE name <> 'format'").fetchall()
        tables.insert(writing, table, rows, _REPLACING)
    for table in ("sohmm_cursors", "sohmm_deleted") if found > 1 else ():
        writing.execute(f"DELETE FROM {table}")
        tables.insert(writing, table, reading.execute(f"SELECT * FROM {table}").fetchall())
