"""A stream in the making, whose history is written a piece at a time before it has a row.

The pieces are found only through a stream's row, so nobody sees them until `publish`. A lease
lists each draft, so that what a dead process left can be removed. The caller holds the transaction.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sohmm.filters.forms.results import Event
from sohmm.service.errors import ProblemError
from sohmm.service.storage import reads, tables, writes
from sohmm.service.storage.database import Connection, Driver
from sohmm.service.storage.records import Records
from sohmm.service.storage.rows import Change, Head
from sohmm.service.storage.writes import Outcome

_LEASE_SECONDS = 300.0  # far longer than the work between two pieces
# Each table of a draft, with its key and how many rows are removed at once.
_PARTS = [("sohmm_chunks", "start", 16), ("sohmm_events", "id", 1000)]
_PREFIX = "draft "
_NOBODY = 0


@dataclass(frozen=True)
class Draft:
    driver: Driver
    incarnation: int
    holder: int

    @property
    def _name(self) -> str:
        return f"{_PREFIX}{self.incarnation}"

    def begin(self, connection: Connection) -> None:
        connection.execute(
            f"INSERT INTO sohmm_cursors VALUES (?, ?, ?, {self.driver.now} + ?)",
            [self._name, self.incarnation, self.holder, _LEASE_SECONDS],
        )

    def add(self, connection: Connection, head: Head, records: Records) -> None:
        self._renew(connection)
        tables.insert(connection, "sohmm_chunks", writes.chunk_rows(head, records))

    def add_events(self, connection: Connection, head: Head, events: list[Event]) -> None:
        """They are of the past, so readers of every stream's events are not told of them."""
        self._renew(connection)
        writes.insert_events(connection, [Change(head, events=events)], listed=False)

    def revise(
        self, connection: Connection, start: int, revised: Callable[[Records], Records]
    ) -> int:
        """Replace the results in the chunk that begins at an index, and return where it ends."""
        self._renew(connection)
        records = revised(reads.run_at(connection, self.incarnation, start))
        connection.execute(
            "UPDATE sohmm_chunks SET records = ? WHERE incarnation = ? AND start = ?",
            [records.pack().records, self.incarnation, start],
        )
        return records.end

    def publish(self, connection: Connection, change: Change, max_streams: int) -> Outcome:
        self._renew(connection)
        [outcome] = writes.store(connection, [change], max_streams, self.driver, self.holder)
        if outcome is Outcome.STORED:
            self._end(connection)
        return outcome

    def remove_some(self, connection: Connection) -> bool:
        """Return whether more is left. A draft that was published has no lease, and so is safe."""
        revoke = "UPDATE sohmm_cursors SET holder = ?, expires_at = 0 WHERE name = ?"
        if not connection.execute(revoke, [_NOBODY, self._name]).rowcount:
            return False
        for table, key, most in _PARTS:
            rows = f"FROM {table} WHERE incarnation = ?"
            sql = f"DELETE {rows} AND {key} IN (SELECT {key} {rows} LIMIT ?)"
            if connection.execute(sql, [self.incarnation, self.incarnation, most]).rowcount:
                return True
        self._end(connection)
        return False

    def _renew(self, connection: Connection) -> None:
        renewed = connection.execute(
            f"UPDATE sohmm_cursors SET expires_at = {self.driver.now} + ? "
            "WHERE name = ? AND holder = ?",
            [_LEASE_SECONDS, self._name, self.holder],
        )
        if not renewed.rowcount:
            raise ProblemError(503, "the work stalled for too long and was removed; send it again")

    def _end(self, connection: Connection) -> None:
        connection.execute("DELETE FROM sohmm_cursors WHERE name = ?", [self._name])


def abandoned(connection: Connection, driver: Driver, holder: int) -> list[Draft]:
    """A process that has the database to itself need not wait for another's lease to end."""
    rows = connection.execute(
        f"""
        SELECT position, holder, expires_at <= {driver.now} FROM sohmm_cursors
        WHERE substr(name, 1, ?) = ?
        """,
        [len(_PREFIX), _PREFIX],
    ).fetchall()
    return [
        Draft(driver, incarnation, holder)
        for incarnation, owner, has_expired in rows
        if has_expired or (owner != holder and not driver.shared)
    ]
