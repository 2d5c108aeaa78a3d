import json
import socket
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import asdict, fields

import numpy as np
import pytest

from sohmm import OnlineHMM, fit
from sohmm.filters.forms.schema import validate
from sohmm.filters.portable import description
from sohmm.filters.portable.reading import read
from sohmm.filters.tools.fitting import Fit
from sohmm.service.routes.tools import MAX_WAITING
from tests.service.support import StreamClient, ok
from tests.tools.series import emit, path, typed

# Noise has no twelve states to find, so EM takes all the work that it is allowed.
ENDLESS = {"values": np.random.default_rng(0).normal(size=20_000).tolist(), "n_states": 12}


def test_fit_and_score_answer_as_python_does(server):
    values = emit("normal", path(300, 3, 0), 0).tolist()
    reply = ok(server.http.post("/v1/fit", json={"values": values, "seed": 4, "family": None}))
    assert reply == json.loads(json.dumps(asdict(fit(values, seed=4))))
    assert validate(Fit, reply, "reply").model.labels == [1, 2, 3]
    scored = ok(server.http.post("/v1/score", json={"model": reply["model"], "values": values}))
    assert scored == {"log_likelihood": pytest.approx(reply["log_likelihood"])}


def test_impossible_values_score_null(server):
    body = {"model": typed([0.0], [0.0], family="counts"), "values": [1]}
    assert ok(server.http.post("/v1/score", json=body)) == {"log_likelihood": None}


def test_streams_are_aligned_and_one_starts_another(server):
    first, second, third = (StreamClient(server.http) for _ in range(3))
    first.post(values=emit("normal", np.repeat([0, 1, 2, 0], 80), 0).tolist())
    second.post(values=emit("normal", np.repeat([2, 5, 0, 2], 80), 1).tolist())
    reply = ok(server.http.post("/v1/align", json={"reference": first.id, "model": second.id}))
    assert list(reply["mapping"].values()) == [first.get("model")["states"][2]["label"], None, 1]
    assert set(reply) == {"mapping", "distances", "model", "equivalent"} and read(reply["model"])

    settings = {"initial_model": first.get("model")}
    assert [server.http.put(third.path, json=settings).status_code for _ in range(2)] == [201, 200]
    assert third.get("state-count")["count"] == len(third.get("states")["states"]) == 3
    assert third.post(value=16.0)["state"] == reply["mapping"]["1"]
    assert ok(server.http.post("/v1/align", json={"reference": first.id, "model": third.id}))[
        "equivalent"
    ]


def test_the_documented_examples_run(server):
    paths = ok(server.http.get("/openapi.json"))["paths"]
    for name in ("example", "example-b"):
        StreamClient(server.http, name).post(values=[1.0, 1.2, 0.9, 1.1] * 4)
    for route in ("/v1/fit", "/v1/score", "/v1/align"):
        examples = paths[route]["post"]["requestBody"]["content"]["application/json"]["examples"]
        assert examples and all(
            ok(server.http.post(route, json=e["value"])) for e in examples.values()
        )


def test_the_schema_lists_the_fields_that_are_read(server):
    served = ok(server.http.get("/openapi.json"))["components"]["schemas"]
    for name in ("Description", "ModelState", "ModelMode", "ModelAutoregression", "ModelSeason"):
        read_fields = {field.name for field in fields(getattr(description, name))}
        assert set(served[name]["properties"]) == read_fields
    assert served["Description"]["required"] == ["states", "transitions"]
    assert served["Fit"]["properties"]["model"]["$ref"].endswith("/Description")
    hmm = OnlineHMM(dynamics="semi_markov")
    hmm.update_many(emit("autoregressive", path(400, 2, 0), 0))
    assert read(hmm.model()).to_json() == hmm.model()


@pytest.mark.parametrize(
    ("route", "body", "status", "named"),
    [
        ("fit", {"values": [1, 2], "states": 2}, 422, "'states'"),
        ("fit", {"values": [1, "x"]}, 422, "index 1"),
        ("fit", {"values": 5}, 422, "values must be a list"),
        ("fit", {"values": [1], "starts": 10**6}, 422, "starts"),
        ("fit", {"sequences": [[1]] * 10_001}, 422, "sequences may list"),
        ("fit", {"values": [[0] * 64] + [None] * 20_000}, 422, "values times columns"),
        ("fit", ENDLESS | {"n_states": 64, "starts": 200}, 422, "times the work allowed"),
        ("score", {"values": [1]}, 422, "model"),
        ("score", {"model": typed([0.0], [-1]), "values": [1]}, 422, "model.states[0].sd"),
        ("align", {"reference": typed(), "model": 3}, 422, "model must be an object"),
        ("align", {"reference": "a/b", "model": typed()}, 422, "reference must be a model or"),
        ("align", {"reference": "never-made", "model": typed()}, 404, "never-made"),
    ],
)
def test_bad_requests_are_refused_by_name(server, route, body, status, named):
    reply = server.http.post(f"/v1/{route}", json=body)
    assert reply.status_code == status and named in reply.json()["detail"]


def test_updates_go_on_while_fits_queue_and_an_abandoned_fit_ends(server):
    body = json.dumps(ENDLESS | {"starts": 50}).encode()
    head = f"POST /v1/fit HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    small = {"values": [1, 2, 3], "n_states": 1}
    with ThreadPoolExecutor(MAX_WAITING) as pool:
        with socket.create_connection(("127.0.0.1", server.port)) as endless:
            endless.sendall(head.encode() + body)
            time.sleep(0.3)
            queued = [
                pool.submit(server.http.post, "/v1/fit", json=small) for _ in range(MAX_WAITING)
            ]
            done, waiting = wait(queued, return_when=FIRST_COMPLETED)
            assert done.pop().result().status_code == 429

            assert StreamClient(server.http).post(values=[1.0, 2.0])["t"] == [0, 1]
            ok(server.http.post("/v1/score", json={"model": typed(), "values": [1]}))
            assert not any(future.done() for future in waiting)
        assert {future.result(timeout=10).status_code for future in waiting} == {200}
