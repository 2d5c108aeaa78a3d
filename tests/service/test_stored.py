"""A database as format 1 wrote it. It must open for ever, so never write this file again."""

import shutil
from pathlib import Path

from tests.service.support import embedded, ok


def test_a_stored_database_opens_whole_and_continues(tmp_path):
    path = shutil.copy(Path(__file__).parent / "stored/format-1.sqlite", tmp_path)
    with embedded(path) as http:
        history = ok(http.get("/v1/streams/load/history"))
        assert history["time"] == list(range(60))
        assert history["value"][:2] == [0.13, -0.13]
        assert history["state"][14::15] == [1, 2, 1, 2]
        assert ok(http.get("/v1/streams/load/states"))["states"][1]["name"] == "busy"
        events = ok(http.get("/v1/streams/load/events"))["events"]
        assert [event["state"] for event in events if event["type"] == "state_born"] == [1, 2]
        assert ok(http.get("/v1/streams/words/history"))["value"] == ["up", None, "up", True]
        update = ok(http.post("/v1/streams/load/observations", json={"value": 20.2}))
        assert (update["t"], update["state"]) == (60, 2)
