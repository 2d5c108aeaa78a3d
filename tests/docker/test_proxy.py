"""The shipped proxy configuration, unchanged, before two real replicas on PostgreSQL."""

import json
import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest

from tests.programs import program
from tests.service.conftest import new_postgres
from tests.service.running import Server

CONFIGURATION = Path(__file__).parents[2] / "docker" / "haproxy.cfg"
TOKEN = "shared-by-both"
STREAMS = [f"pump:{number}" for number in range(24)]


@pytest.fixture(scope="module")
def replicas():
    program("haproxy")
    with new_postgres() as url, Server(url, TOKEN) as first, Server(url, TOKEN) as second:
        yield {"replica-1": first, "replica-2": second}


@pytest.fixture(scope="module")
def proxy(replicas):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        addresses = {
            "LISTEN": f"fd@{listener.fileno()}",
            "REPLICA_1": f"127.0.0.1:{replicas['replica-1'].port}",
            "REPLICA_2": f"127.0.0.1:{replicas['replica-2'].port}",
        }
        command = [program("haproxy"), "-db", "-f", CONFIGURATION]
        with (
            subprocess.Popen(command, env=addresses, pass_fds=[listener.fileno()]) as process,
            httpx.Client(
                base_url=f"http://127.0.0.1:{listener.getsockname()[1]}",
                headers={"Authorization": f"Bearer {TOKEN}"},
                timeout=60,
                trust_env=False,
            ) as client,
        ):
            yield client
            process.terminate()


def post(proxy, stream, values, **options):
    path = f"/v1/streams/{stream}/observations"
    return proxy.post(path, json={"values": values, **options}).raise_for_status()


def test_a_stream_keeps_to_one_replica_and_streams_spread_over_both(proxy):
    homes = {stream: post(proxy, stream, [1, 2]).headers["Served-By"] for stream in STREAMS}
    assert set(homes.values()) == {"replica-1", "replica-2"}
    for stream, home in homes.items():
        for path in (stream, f"{stream}/history?limit=1", f"{stream.replace(':', '%3A')}/states"):
            reply = proxy.get(f"/v1/streams/{path}")
            assert (reply.status_code, reply.headers["Served-By"]) == (200, home)


def test_requests_for_no_stream_take_turns(proxy):
    assert len({proxy.get("/v1/streams").headers["Served-By"] for _ in range(4)}) == 2


def test_the_token_is_still_needed(proxy):
    assert proxy.get("/v1/streams", headers={"Authorization": ""}).status_code == 401


def test_events_pass_unbuffered_even_from_the_other_replica(proxy, replicas):
    post(proxy, "watched", [None])
    accept = {"Accept": "text/event-stream"}
    with proxy.stream("GET", "/v1/streams/watched/events", headers=accept) as reply:
        (other,) = replicas.keys() - {reply.headers["Served-By"]}
        post(
            replicas[other].http, "watched", [level + n % 7 for level in (0, 99) for n in range(99)]
        )
        data = next(line for line in reply.iter_lines() if line.startswith("data:"))
    assert json.loads(data.removeprefix("data:"))["id"] == 1


def test_a_stream_outlives_its_replica_and_returns_to_it(proxy, replicas):
    home = post(proxy, "moved", [1, 2, 3]).headers["Served-By"]
    replicas[home].kill()
    assert post(proxy, "moved", [4], expected_t=3).headers["Served-By"] != home
    replicas[home].start()
    deadline = time.monotonic() + 30
    while (reply := proxy.get("/v1/streams/moved/history")).headers["Served-By"] != home:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert reply.json()["value"] == [1, 2, 3, 4]
