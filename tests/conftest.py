"""Fixtures that several folders of tests share."""

import pytest

from tests.service.running import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real server on SQLite with no token. Tests keep to stream ids of their own."""
    with Server(tmp_path_factory.mktemp("server") / "sohmm.db") as running:
        yield running
