"""Opening a database, in the current format."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from sohmm.service.errors import StartError, UnavailableError
from sohmm.service.storage import migration, reads, tables
from sohmm.service.storage.database import Connection, Database, Driver, failures_reported
from sohmm.service.storage.sqlite import SQLite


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
    """Make or upgrade the tables. An SQLite file is ours alone until the block ends."""
    driver = driver_for(location, workers)
    with ExitStack() as stack:
        try:
            with failures_reported(driver):
                stack.enter_context(driver.claim())
                database = stack.enter_context(closing(Database(driver)))
                if database.query(format_of, driver) != tables.FORMAT:
                    _set_up(database)
                for statement in driver.after_opening:
                    database.query(lambda connection, sql: connection.execute(sql), statement)
        except UnavailableError as error:
            raise StartError(error.detail) from error
        yield database


def _set_up(database: Database) -> None:
    driver = database.driver
    with database.transaction(write=True) as connection:
        for statement in driver.before_creating:
            connection.execute(statement)
        found = format_of(connection, driver)  # another replica may have been first
        if found != tables.FORMAT:
            (migration.upgrade if found == 1 else tables.create)(connection, driver)


def format_of(connection: Connection, driver: Driver) -> int | None:
    """Return None if there are no tables, and refuse a format that this version does not know."""
    if not connection.execute(driver.has_table, ["sohmm_counters"]).fetchall():
        return None
    found = reads.counter(connection, "format")
    if found > tables.FORMAT:
        raise StartError(
            f"the database has format {found}, written by a newer sohmm; this one reads "
            f"format {tables.FORMAT}. Nothing was changed: upgrade sohmm to use it"
        )
    return found
