import numpy as np
import pytest

from tests.service.support import StreamClient, ok, problem, regimes


def test_put_is_idempotent_and_refuses_other_settings(stream):
    put = stream.http.put
    assert put(stream.path, json={"seed": 3, "half_life": 500}).status_code == 201
    assert put(stream.path, json={"half_life": 500.0, "seed": 3, "period": None}).status_code == 200
    assert "seed" in problem(put(stream.path, json={"seed": 4, "half_life": 500}), 409)
    described = stream.get()
    assert (described["t"], described["state"], described["settings"]["seed"]) == (-1, None, 3)


@pytest.mark.parametrize("settings", [{"famly": "real"}, {"particles": 10**9}, {"max_states": 0}])
def test_bad_settings_are_named(stream, settings):
    assert next(iter(settings)) in problem(stream.http.put(stream.path, json=settings), 422)
    problem(stream.http.get(stream.path), 404)


@pytest.mark.parametrize("stream_id", ["-a", "a%20b", "a%0A", "a%00", "x" * 129, "%C3%A9"])
def test_bad_ids_are_refused(http, stream_id):
    assert "1 to 128" in problem(http.put(f"/v1/streams/{stream_id}", json={}), 422)
    assert "1 to 128" in problem(StreamClient(http, stream_id).try_post(value=1), 422)


def test_the_list_pages_in_byte_order(stream):
    ids = [f"{stream.id}{end}" for end in ("-b", ".a", "B", "_a", "a")]
    for stream_id in reversed(ids):
        StreamClient(stream.http, stream_id).post(value=1)
    first = ok(stream.http.get("/v1/streams", params={"start": stream.id, "limit": 3}))
    second = ok(stream.http.get("/v1/streams", params={"start": first["next"], "limit": 2}))
    assert [one["id"] for one in first["streams"] + second["streams"]] == ids


def test_a_deleted_stream_leaves_nothing_behind(stream):
    stream.post(values=regimes())
    assert stream.http.delete(stream.path).status_code == 204
    problem(stream.http.delete(stream.path), 404)
    problem(stream.http.get(f"{stream.path}/history"), 404)
    events = ok(stream.http.get("/v1/events", params={"limit": 100_000}))["events"]
    assert stream.id not in {event["stream"] for event in events}
    assert stream.post(value="text now")["t"] == 0
    assert stream.history()["value"] == ["text now"]


def test_a_frozen_stream_finds_no_new_state(stream):
    stream.post(values=regimes([0, 10]))
    frozen = ok(stream.http.patch(stream.path, json={"learning": False}))
    assert frozen["learning"] is False
    assert stream.post(values=regimes([50]))["state_count"][-1] == frozen["state_count"]
    assert "seed" in problem(
        stream.http.patch(stream.path, json={"learning": True, "seed": 1}), 422
    )


def test_a_name_is_kept_as_text(stream):
    name = "<b>'; DROP TABLE\u0000 é"
    label = stream.post(values=regimes([0]))["state"][-1]
    assert (
        ok(stream.http.patch(f"{stream.path}/states/{label}", json={"name": name}))["name"] == name
    )
    assert stream.get()["state_name"] == name
    assert "99" in problem(stream.http.patch(f"{stream.path}/states/99", json={"name": "x"}), 404)


def test_an_imported_snapshot_continues_identically(stream):
    values = regimes()
    stream.post(values=values[:130])
    snapshot = stream.http.get(f"{stream.path}/snapshot").content
    twin = StreamClient(stream.http)
    imports = [stream.http.put(f"{twin.path}/snapshot", content=snapshot) for _ in range(2)]
    assert [response.status_code for response in imports] == [201, 200]
    assert twin.post(values=values[130:]) == stream.post(values=values[130:])
    assert twin.history()["t"] == list(range(130, len(values)))
    assert twin.get("segments")["segments"][0]["start"] == 130
    assert "history" in problem(twin.try_post(value=values[5], expected_t=5), 409)
    assert "exists" in problem(stream.http.put(f"{twin.path}/snapshot", content=snapshot), 409)


def test_damaged_snapshots_are_refused(stream):
    stream.post(values=regimes())
    snapshot = stream.http.get(f"{stream.path}/snapshot").content
    for length in (0, 1, 20, len(snapshot) // 2, len(snapshot) - 30):
        twin = StreamClient(stream.http)
        problem(stream.http.put(f"{twin.path}/snapshot", content=snapshot[:length]), 422)
    for place in np.random.default_rng(0).integers(len(snapshot), size=10):
        damaged, twin = bytearray(snapshot), StreamClient(stream.http)
        damaged[place] ^= 0xFF
        response = stream.http.put(f"{twin.path}/snapshot", content=bytes(damaged))
        assert response.status_code in (201, 422), response.text
        twin.post(values=[1.0, 2.0])
