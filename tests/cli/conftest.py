import csv
import io
import uuid
from dataclasses import dataclass

import pytest

from sohmm.service.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def sohmm(capfd, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for variable in ("SOHMM_TOKEN", "SOHMM_URL", "SOHMM_DEBUG"):
        monkeypatch.delenv(variable, raising=False)

    def run(*words):
        return Outcome(main([str(word) for word in words]), *capfd.readouterr())

    return run


@pytest.fixture
def stream():
    return f"cli-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def stored(server):
    def history(stream, key="value"):
        return server.http.get(f"/v1/streams/{stream}/history?limit=100000").json()[key]

    return history
