import time
from itertools import islice

from sohmm.service import feed
from tests.service.support import SSE, StreamClient, eventually, ok, regimes, server_sent

VALUES = regimes()


def test_pages_hold_the_events_that_updates_reported(stream):
    events = stream.post(values=VALUES)["events"]
    assert len(events) > 2
    assert [one for page in stream.pages("events", limit=2) for one in page["events"]] == events


def test_a_reader_resumes_after_its_last_event_and_then_follows(stream):
    old = stream.post(values=VALUES[:200])["events"]
    headers = SSE | {"Last-Event-ID": str(old[0]["id"])}
    with stream.http.stream("GET", f"{stream.path}/events", headers=headers) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        reader = server_sent(response)
        assert [event for _, event in islice(reader, len(old) - 1)] == old[1:]
        new = stream.post(values=VALUES[200:])["events"]
        assert new
        assert list(islice(reader, len(new))) == [(event["id"], event) for event in new]


def test_an_id_from_a_deleted_stream_does_not_hide_the_new_ones_events(stream):
    first = stream.post(values=VALUES)["events"][0]
    headers = SSE | {"Last-Event-ID": "9999"}
    with stream.http.stream("GET", f"{stream.path}/events", headers=headers) as response:
        assert next(server_sent(response))[1] == first


def test_events_across_streams_come_in_the_order_stored(http):
    one, two = StreamClient(http), StreamClient(http)
    one.post(values=VALUES[:100])
    with http.stream("GET", "/v1/events?new_only=true", headers=SSE) as response:
        expected = [
            (stream.id, event["id"])
            for stream in (two, one)
            for event in stream.post(values=VALUES[100:])["events"]
        ]
        heard = list(islice(server_sent(response), len(expected)))
    assert [(event["stream"], event["id"]) for _, event in heard] == expected
    position, _ = heard[1]
    page = ok(http.get("/v1/events", params={"start": position}))
    assert page == {"events": [event for _, event in heard[1:]], "next": None}


def test_a_reader_of_a_deleted_stream_is_let_go(stream):
    stream.post(value=1)
    with stream.http.stream("GET", f"{stream.path}/events?new_only=true", headers=SSE) as response:
        stream.http.delete(stream.path)
        stream.post(values=VALUES)
        assert list(server_sent(response)) == []


def test_readers_are_limited_and_a_closed_one_makes_room(http, monkeypatch):
    def is_admitted():
        with http.stream("GET", "/v1/events?new_only=true", headers=SSE) as response:
            assert response.status_code in (200, 429)
            return response.status_code == 200

    monkeypatch.setattr(feed, "MAX_EVENT_READERS", 1)
    eventually(is_admitted)
    time.sleep(0.1)  # for the server to notice that the probe has left
    with http.stream("GET", "/v1/events?new_only=true", headers=SSE) as response:
        assert response.status_code == 200
        assert not is_admitted()
    eventually(is_admitted)
