import json

import pytest

from sohmm.service import bodies, limits
from sohmm.service.errors import ProblemError
from tests.service.support import StreamClient, embedded, ok, problem


@pytest.fixture
def stream(server):
    return StreamClient(server.http)


def post(stream, content):
    return stream.http.post(f"{stream.path}/observations", content=content)


def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(stream):
    pieces = [b" " * 2**20] * 16 + [b"{}"]
    assert "16 MiB" in problem(post(stream, b"".join(pieces)), 413)
    assert "16 MiB" in problem(post(stream, iter(pieces)), 413)


def test_batch_length_is_limited_over_a_whole_call(stream):
    half = {"values": [0] * (limits.MAX_BATCH // 2 + 1)}
    assert "250,000" in problem(stream.try_post(values=half["values"] * 2), 413)
    many = stream.http.post("/v1/observations", json={"streams": {stream.id: half, "other": half}})
    assert "250,000" in problem(many, 413)
    problem(stream.http.get(stream.path), 404)


def test_streams_in_one_call_are_limited(stream):
    entries = {f"s{n}": {"value": 1} for n in range(limits.MAX_STREAMS_PER_CALL + 1)}
    assert "10000" in problem(stream.http.post("/v1/observations", json={"streams": entries}), 422)


def test_width_nesting_and_items_are_limited(stream):
    assert "64" in problem(stream.try_post(value=[0] * 65), 422)
    assert "nested" in problem(post(stream, b'{"value":' + b"[" * 5000 + b"]" * 5000 + b"}"), 422)
    assert "items" in problem(post(stream, b'{"value":[' + b"[]," * 10**6 + b"[]]}"), 413)


@pytest.mark.parametrize("text", ["[" * 40, '"' + "[" * 40, "]" * 40, "\\", '\\"]]]', "é{" * 40])
def test_brackets_inside_text_are_not_nesting(text):
    def nested(depth):
        return [nested(depth - 1)] if depth else text

    deepest = {text: text, "deep": nested(limits.MAX_JSON_DEPTH - 1)}
    assert bodies.parse_json(json.dumps(deepest).encode()) == deepest
    with pytest.raises(ProblemError, match="nested"):
        bodies.parse_json(json.dumps({text: text, "deep": nested(limits.MAX_JSON_DEPTH)}).encode())


def test_the_number_of_streams_is_limited(database):
    with embedded(database, max_streams=3) as http:
        entries = {f"s{n}": {"value": 1} for n in range(8)}
        reply = ok(http.post("/v1/observations", json={"streams": entries}))
        assert len(reply["failed"]) == 5
        assert "at most 3 streams" in problem(http.put("/v1/streams/another"), 409)
        http.delete(f"/v1/streams/{min(entries.keys() - reply['failed'])}")
        assert http.put("/v1/streams/another").status_code == 201
