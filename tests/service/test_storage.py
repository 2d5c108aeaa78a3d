"""What is promised of stored data, on both databases."""

import asyncio
import sqlite3
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from sohmm.service.cli.main import main
from sohmm.service.errors import StartError, UnavailableError
from sohmm.service.storage import reads, writes
from sohmm.service.storage.cursors import Cursor
from sohmm.service.storage.database import Database
from sohmm.service.storage.schema import driver_for, open_database
from sohmm.service.storage.tables import FORMAT, TABLES
from sohmm.service.storage.transfer import copy_database
from tests.service.support import (
    StreamClient,
    embedded,
    eventually,
    joined,
    metric,
    ok,
    problem,
    reference,
    regimes,
)

VALUES = regimes()


def rows(location, sql):
    with closing(Database(driver_for(location))) as database:
        return database.query(lambda connection: connection.execute(sql).fetchall())


def everything(location):
    return {table: sorted(rows(location, f"SELECT * FROM {table}")) for table in TABLES}


def test_a_stream_evicted_after_every_request_continues_unchanged(database, http):
    cached = StreamClient(http)
    with embedded(database, cache_mb=0) as forgetful:
        evicted = cached.on(forgetful)
        for start in range(0, len(VALUES), 20):
            body = {"values": VALUES[start : start + 20], "new_sequence": start % 100 == 40}
            assert evicted.post(**body) == cached.post(**body)
        for route in ("forecast", "states", "state-count", "segments", "diagnostics"):
            assert evicted.get(route) == cached.get(route)


def test_column_names_that_came_with_no_numbers_survive_a_reload(database):
    with embedded(database, cache_mb=0) as http:
        stream = StreamClient(http)
        stream.post(value=None)
        stream.post(value={"a": None, "b": None})
        stream.post(value={"b": 2, "a": 1})
        assert stream.history()["value"][-1] == [1, 2]


def test_short_batches_are_merged_into_few_rows_unchanged(database):
    values = [None] * 3 + [[value, -value] for value in regimes(length=220)]
    with embedded(database) as http:
        stream = StreamClient(http)
        for start, end in pairwise([0, 1, 3, *range(10, len(values), 25), len(values)]):
            stream.post(values=values[start:end], times=list(range(start, end)))
        history = stream.history()
    assert rows(database, "SELECT COUNT(*) FROM sohmm_chunks WHERE start < 1024") == [(2,)]
    assert history["value"] == [[None, None]] * 3 + values[3:]
    assert joined([history]) == reference(values, range(len(values)))


@pytest.mark.parametrize("is_stored", [False, True])
def test_after_a_commit_of_unknown_outcome_a_retry_doubles_nothing(stream, monkeypatch, is_stored):
    def store_then_fail(connection, *arguments):
        store(connection, *arguments)
        if is_stored:
            connection.execute("COMMIT")
        raise UnavailableError("the connection was lost")

    store = writes.store
    stream.post(values=VALUES[:100])
    with monkeypatch.context() as patch:
        patch.setattr(writes, "store", store_then_fail)
        response = stream.try_post(values=VALUES[100:200], expected_t=100)
    assert "unavailable" in problem(response, 503)
    assert response.headers["retry-after"]
    assert stream.get("state-count")["t"] == (199 if is_stored else 99)
    stream.post(values=VALUES[100:], expected_t=100)
    assert joined([stream.history()]) == reference(VALUES)


def test_readiness_follows_the_database_and_keeps_its_address_private(http, monkeypatch):
    def unreachable(*_):
        raise UnavailableError("no route to db.internal")

    with monkeypatch.context() as patch:
        patch.setattr(reads, "counter", unreachable)
        assert "db.internal" not in problem(http.get("/readyz"), 503)
        assert http.get("/healthz").status_code == 200
        assert metric(http, "sohmm_database_up") == 0
    assert http.get("/readyz").status_code == 200


def test_history_is_whole_from_any_index_whatever_the_sizes_of_its_batches(database):
    ends = np.cumsum([0, 20, 30, 600, 9, 9, 400, 40, 40, 3]).tolist()
    values = regimes([0], ends[-1])
    with embedded(database) as http:
        stream = StreamClient(http)
        for start, end in pairwise(ends):
            stream.post(values=values[start:end], times=list(range(start, end)))
        for start in {max(end + offset, 0) for end in ends[:-1] for offset in (-1, 0, 1)}:
            assert stream.get("history", start=start, limit=60)["value"] == values[start:][:60]
            assert stream.get("history", since=start, limit=60)["value"] == values[start:][:60]
        assert stream.post(values=values, times=list(range(ends[-1])), skip_seen=True)["t"] == []
    assert rows(database, "SELECT start FROM sohmm_recent ORDER BY 1") == [(1068,), (1108,)]


def test_a_database_of_format_2_is_copied_and_opened(database, tmp_path):
    values = regimes([0], 620)
    with embedded(database) as http:
        StreamClient(http, "a").post(values=values[:600])
    with open_database(database) as opened, opened.transaction(write=True) as connection:
        connection.execute("DROP TABLE sohmm_recent")
        connection.execute("UPDATE sohmm_counters SET value = 2 WHERE name = 'format'")
    copy_database(database, str(tmp_path / "copy.db"), lambda *_: None)
    for location in database, tmp_path / "copy.db":
        with embedded(location) as http:
            StreamClient(http, "a").post(values=values[600:])
            assert joined([StreamClient(http, "a").history()]) == reference(values)


def test_retention_removes_old_history_and_keeps_the_model(database):
    with embedded(database) as http:
        stream = StreamClient(http)
        stream.post(values=VALUES[:200])
        stream.post(values=VALUES[200:210])
    with open_database(database) as opened, opened.transaction(write=True) as connection:
        last_week = time.time() - 7 * 86_400
        connection.execute("UPDATE sohmm_recent SET stored_at = ? WHERE start = 0", [last_week])
    with embedded(database, retain_days=6, cache_mb=0) as http:
        stream = stream.on(http)
        eventually(lambda: stream.get()["first_t"] == 200)
        stream.post(values=VALUES[210:])
        expected = reference(VALUES)
        assert stream.history()["log_predictive"] == expected["log_predictive"][200:]
        assert stream.get("events")["events"] == [e for e in expected["events"] if e["t"] >= 200]
    assert rows(database, "SELECT MIN(start) FROM sohmm_recent") == [(200,)]


def test_a_newer_format_is_refused_untouched(database, tmp_path):
    with open_database(database) as opened, opened.transaction(write=True) as connection:
        connection.execute(
            "UPDATE sohmm_counters SET value = ? WHERE name = 'format'", [FORMAT + 1]
        )
    before = everything(database), "://" in database or Path(database).read_bytes()
    with pytest.raises(StartError, match="newer"), open_database(database):
        pass
    assert main(["copy", database, str(tmp_path / "copy.db")]) == 1
    assert (everything(database), "://" in database or Path(database).read_bytes()) == before


def test_a_backup_taken_while_serving_restores(database, tmp_path, capsys):
    live, backup = str(tmp_path / "live.db"), str(tmp_path / "backup.db")
    with embedded(live) as http:
        stream = StreamClient(http)
        stream.post(values=VALUES[:200])
        ok(http.patch(f"{stream.path}/states/1", json={"name": "idle"}))
        stream.post(values=VALUES[200:210])
        stream.post(value=VALUES[210], tags={"a": "b"}, source={"name": "a.csv", "record": 1})
        ok(http.put("/v1/streams/empty"))
        StreamClient(http, "long").post(values=VALUES * 2)
        StreamClient(http, "gone").post(values=VALUES)
        http.delete("/v1/streams/gone")
        with closing(Database(driver_for(live, workers=2))) as beside:
            asyncio.run(Cursor(beside, "webhook").hold())
        assert all(found for table, found in everything(live).items() if "secrets" not in table)
        assert main(["copy", live, database]) == 0
        assert everything(database) == everything(live)
    assert main(["copy", database, backup]) == 0
    assert everything(backup) == everything(database)
    assert main(["copy", live, database]) == 1
    assert "empty database" in capsys.readouterr().err
    with embedded(database) as http:
        stream = stream.on(http)
        ok(http.patch(stream.path, json={"tags": {"a": None}}))
        stream.post(values=VALUES[211:])
        assert joined([stream.history()]) == reference(VALUES)
        assert stream.get("states")["states"][0]["name"] == "idle"


@pytest.mark.parametrize(("first", "second"), [(1, 1), (1, 2), (2, 1)])
def test_a_lone_process_shares_its_file_with_nobody(tmp_path, first, second):
    path = str(tmp_path / "a.db")
    with (
        open_database(path, first),
        pytest.raises(StartError, match="in use"),
        open_database(path, second),
    ):
        pass


def test_a_damaged_stream_is_named_and_can_be_deleted(tmp_path):
    path = tmp_path / "a.db"
    with embedded(path, cache_mb=0) as http:
        stream = StreamClient(http)
        stream.post(value=1)
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute("UPDATE sohmm_snapshots SET snapshot = substr(snapshot, 1, 50)")
        assert stream.id in problem(stream.try_post(value=2), 500)
        assert http.delete(stream.path).status_code == 204


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("{folder}/missing/a.db", "missing"),
        ("{folder}/notes.txt", "not a database"),
        ("{folder}", "unable to open"),
        ("mysql://user:secret@localhost/a", "postgresql://"),
        ("postgresql://user:secret%zz@localhost/a", "malformed"),
        ("postgresql://user:secret@/a?host={folder}", "unavailable"),
    ],
)
def test_an_unusable_database_is_one_line_without_the_password(tmp_path, location, cause):
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "notes.txt").write_text("These are someone's notes.\n" * 10)
    with (
        pytest.raises(StartError, match=cause) as caught,
        open_database(location.format(folder=folder)),
    ):
        pass
    assert "secret" not in str(caught.value)
