"""`sohmm serve` as a process: crashes, signals and a full disk."""

import resource
import socket
import subprocess
import sys

import httpx
import pytest

from tests.service.running import SOHMM, Server, clean_environment
from tests.service.support import SSE, StreamClient, joined, problem, reference, regimes

VALUES = regimes(length=200)


def refusal(*options):
    done = subprocess.run(
        [*SOHMM, "serve", *options],
        capture_output=True,
        text=True,
        env=clean_environment(),
        timeout=120,
    )
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


def test_a_stream_continues_exactly_after_a_kill_and_a_reader_does_not_hold_up_a_stop(database):
    with Server(database) as server:
        stream = StreamClient(server.http)
        replies = [stream.post(values=VALUES[:450])]
        replies += [stream.post(value=value) for value in VALUES[450:530]]
        server.kill()
        server.start()
        stream = stream.on(server.http)
        replies.append(stream.post(values=VALUES[530:]))
        assert joined(replies) == joined([stream.history()]) == reference(VALUES)
        with server.http.stream("GET", "/v1/events", headers=SSE) as reader:
            server.process.terminate()
            assert b"data:" in reader.read()  # a reply cut short would raise
        assert server.process.wait(60) == 0
        assert len(server.output.splitlines()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limit")
def test_a_full_disk_is_a_503_until_there_is_room(tmp_path):
    with Server(tmp_path / "a.db") as server:
        stream = StreamClient(server.http)
        stream.post(values=VALUES[:300])
        size = (tmp_path / "a.db-wal").stat().st_size
        _, most = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size + 5000, most))
        response = stream.try_post(values=VALUES[300:])
        assert "unavailable" in problem(response, 503)
        assert response.headers["retry-after"]
        assert stream.get("state-count")["t"] == 299
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (most, most))
        stream.post(values=VALUES[300:], expected_t=300)
        assert joined([stream.history()]) == reference(VALUES)


def test_a_first_start_says_that_it_compiles_and_can_be_stopped_meanwhile(tmp_path):
    command = [*SOHMM, "serve", "--port=0", "--database", tmp_path / "a.db"]
    variables = clean_environment(SOHMM_CACHE_DIR=tmp_path / "kernels")
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
                assert http.get("/healthz").status_code == 200
                assert "compiled" in problem(http.get("/readyz"), 503)
            process.terminate()
            assert process.wait(30) == 0
            assert "compiling" in process.stdout.read()
        finally:
            process.kill()


def test_a_second_server_on_one_file_is_refused(server):
    assert "in use" in refusal("--port=0", "--workers=2", "--database", server.database)


def test_a_port_in_use_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in refusal(f"--port={port}", "--database", str(tmp_path / "a.db"))
