"""The tables, their format version, and opening a database."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from sohmm.service.errors import StartError, UnavailableError
from sohmm.service.storage.database import Connection, Database, Driver, failures_reported
from sohmm.service.storage.sqlite import SQLite

FORMAT = 1

# Both databases accept these type names.
TABLES = {
    "sohmm_counters": "name TEXT PRIMARY KEY, value BIGINT NOT NULL",
    "sohmm_secrets": "name TEXT PRIMARY KEY, value TEXT NOT NULL",
    "sohmm_streams": """
        id TEXT {byte_order} PRIMARY KEY, incarnation BIGINT NOT NULL, version BIGINT NOT NULL,
        head BYTEA NOT NULL""",
    "sohmm_snapshots": """
        incarnation BIGINT PRIMARY KEY, version BIGINT NOT NULL, t BIGINT NOT NULL,
        snapshot BYTEA NOT NULL""",
    "sohmm_chunks": """
        incarnation BIGINT NOT NULL, stored_at DOUBLE PRECISION NOT NULL, start BIGINT NOT NULL,
        width INTEGER NOT NULL, records BYTEA NOT NULL, symbols BYTEA, details BYTEA,
        PRIMARY KEY (incarnation, start)""",
    "sohmm_events": """
        position BIGINT PRIMARY KEY, incarnation BIGINT NOT NULL, t BIGINT NOT NULL,
        stream TEXT NOT NULL, id BIGINT NOT NULL, json BYTEA NOT NULL, UNIQUE (incarnation, id)""",
}


def driver_for(location: str, workers: int = 1) -> Driver:
    if "://" not in location:
        return SQLite(location, shared=workers > 1)
    if not location.startswith(("postgresql://", "postgres://")):
        raise StartError("the database must be a file's path or a postgresql:// URL")
    try:
        from sohmm.service.storage.postgres import Postgres
    except ImportError:
        raise StartError("PostgreSQL needs sohmm's extra: pip install '.[postgres]'") from None
    return Postgres(location)


@contextmanager
def open_database(location: str, workers: int = 1) -> Iterator[Database]:
    """Make the tables if there are none. An SQLite file is ours alone until the block ends."""
    driver = driver_for(location, workers)
    with ExitStack() as stack:
        try:
            with failures_reported(driver):
                claim = stack.enter_context(closing(driver.claim()))
                database = stack.enter_context(closing(Database(driver)))
                if not database.query(has_tables, driver):
                    _create_tables(database)
                for statement in driver.after_opening:
                    database.query(lambda connection, sql: connection.execute(sql), statement)
                if not driver.keeps_claim:
                    claim.close()
        except UnavailableError as error:
            raise StartError(error.detail) from error
        yield database


def has_tables(connection: Connection, driver: Driver) -> bool:
    """Refuses a format that this version does not know."""
    if not connection.execute(driver.has_table, ["sohmm_counters"]).fetchall():
        return False
    [(found,)] = connection.execute(
        "SELECT value FROM sohmm_counters WHERE name = 'format'"
    ).fetchall()
    if found > FORMAT:
        raise StartError(
            f"the database has format {found}, written by a newer sohmm; this one reads "
            f"format {FORMAT}. Nothing was changed: upgrade sohmm to use it"
        )
    return True


def _create_tables(database: Database) -> None:
    driver = database.driver
    with database.transaction(write=True) as connection:
        for name, columns in TABLES.items():
            connection.execute(
                f"CREATE TABLE {name} ({columns.format(byte_order=driver.byte_order)})"
            )
        connection.execute("CREATE INDEX sohmm_events_by_t ON sohmm_events (incarnation, t)")
        connection.executemany(
            "INSERT INTO sohmm_counters VALUES (?, ?)",
            [("format", FORMAT), ("streams", 0), ("events", 0)],
        )
        for statement in driver.after_creating:
            connection.execute(statement)
