"""What the service's tests share: a quick server, a stream's client, data and the reference."""

import json
import socket
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import asdict

import httpx
import numpy as np
import uvicorn

from sohmm import OnlineHMM
from sohmm.service.app import create_app
from sohmm.service.options import Options

LIVE = (
    "t",
    "state",
    "probability",
    "state_count",
    "new_state_probability",
    "log_predictive",
    "anomaly_score",
)
SSE = {"Accept": "text/event-stream"}


@contextmanager
def embedded(database, awaited="/readyz", **options):
    """The service in a thread of this process, which starts sooner than a child would."""
    app = create_app(Options(database=str(database), **{"batch_processes": 0} | options))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", lifespan="on"))
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        with httpx.Client(base_url=url, timeout=120, verify=False, trust_env=False) as http:
            eventually(lambda: http.get(awaited).status_code == 200, seconds=900)
            yield http
    finally:
        server.should_exit = True
        thread.join(30)


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


class StreamClient:
    def __init__(self, http, stream_id=None):
        self.http = http
        self.id = stream_id or f"test-{uuid.uuid4().hex}"
        self.path = f"/v1/streams/{self.id}"

    def on(self, http):
        return StreamClient(http, self.id)

    def try_post(self, **body):
        return self.http.post(f"{self.path}/observations", json=body)

    def post(self, **body):
        return ok(self.try_post(**body))

    def get(self, route="", **query):
        return ok(self.http.get(f"{self.path}/{route}".rstrip("/"), params=query))

    def pages(self, route, **query):
        start = 0
        while start is not None:
            page = self.get(route, start=start, **query)
            yield page
            start = page["next"]

    def history(self):
        return joined(
            list(self.pages("history", limit=100_000)), (*LIVE, "events", "value", "time")
        )


def ok(response):
    assert response.is_success, response.text
    return json.loads(response.content, parse_constant=_refuse_constant)


def _refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def problem(response, status):
    """Check that the reply is a problem of that status, and return its detail."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def regimes(levels=(0, 10, 0, 20, 10), length=60, seed=0):
    means = np.repeat(levels, length)
    return (means + np.random.default_rng(seed).normal(size=len(means))).tolist()


def reference(values, times=None, **settings):
    """The live results that the engine gives with no service around it, as a batch reply."""
    batch = OnlineHMM(**settings).update_many(values, times)
    arrays = {key: [None if x != x else x for x in getattr(batch, key).tolist()] for key in LIVE}
    arrays["state"] = [state or None for state in arrays["state"]]
    return arrays | {"events": [asdict(event) for event in batch.events]}


def joined(replies, keys=(*LIVE, "events")):
    """Replies to single values and to batches, or pages of history, as one batch reply."""
    whole = {key: [] for key in keys}
    for reply in replies:
        for key in keys:
            whole[key] += reply[key] if isinstance(reply[key], list) else [reply[key]]
    return whole


def server_sent(response):
    """Yield (id, event) from a streamed response."""
    fields, deadline = {}, time.monotonic() + 40
    for line in response.iter_lines():
        assert time.monotonic() < deadline, "only keep-alives came"
        if line:
            name, _, text = line.partition(": ")
            fields[name] = text
        elif "data" in fields:
            yield int(fields.pop("id")), json.loads(fields.pop("data"))


def metric(http, series):
    """The value of one series of /metrics, written as it is there, or None."""
    lines = (line.rpartition(" ") for line in http.get("/metrics").text.splitlines())
    return next((float(value) for name, _, value in lines if name == series), None)
