import numpy as np
import pytest

from sohmm.service.replies import json_reply, long_reply
from sohmm.service.routes import observations
from tests.service.support import StreamClient, embedded, metric, problem


@pytest.mark.parametrize("length", [0, 128, 129, 2048, 2049, 5000])
def test_a_reply_in_pieces_is_the_reply_whole(length):
    numbers = np.where(np.arange(length) % 7, np.arange(length) / 3, np.nan)
    arrays = {
        "t": np.arange(length),
        "value": np.stack([numbers, numbers], axis=1),
        'a "name"': ["é", None] * length,
        "events": [{"id": n, "chances": {1: 0.5}} for n in range(length)],
        "none": {},
    }
    content = arrays | {"streams": {"a": arrays, "b": {"t": 1}}, "next": None}
    assert long_reply(content).body == json_reply(content).body


def test_a_fault_in_a_direct_route_is_a_problem_that_is_logged_and_counted_once(
    tmp_path, monkeypatch, caplog
):
    series = (
        'sohmm_requests_total{method="POST",route="/v1/streams/{id}/observations",status="500"}'
    )
    monkeypatch.setattr(observations, "_results", lambda *_: 1 / 0)
    with embedded(tmp_path / "a.db") as http:
        before = metric(http, series) or 0
        reply = http.post(
            f"{StreamClient(http).path}/observations",
            json={"value": 1},
            headers={"Connection": "close"},
        )
        assert "log" in problem(reply, 500)
        assert metric(http, series) == before + 1
    assert "ZeroDivisionError" in caplog.text
