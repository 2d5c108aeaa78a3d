from prometheus_client.parser import text_string_to_metric_families

from tests.service.support import StreamClient, embedded, metric, regimes


def test_requests_and_refusals_are_counted_by_route_not_by_stream(stream):
    route = 'method="POST",route="/v1/streams/{id}/observations"'
    series = [
        f'sohmm_requests_total{{{route},status="200"}}',
        f"sohmm_request_duration_seconds_count{{{route}}}",
        'sohmm_refusals_total{status="409"}',
        "sohmm_observations_total",
    ]
    before = [metric(stream.http, name) or 0 for name in series]
    stream.post(values=[1, 2, 3])
    stream.post(values=[3, 4], expected_t=2)
    stream.try_post(value=1, expected_t=9)
    after = [metric(stream.http, name) for name in series]
    assert [new - old for new, old in zip(after, before, strict=True)] == [2, 3, 1, 4]


def test_stream_series_survive_a_restart_and_the_cap_is_reported(database):
    with embedded(database) as http:
        reply = StreamClient(http, "a").post(values=[*regimes(), None])
        StreamClient(http, "b").post(value=1)
    with embedded(database, metrics_streams=1) as http:
        families = text_string_to_metric_families(http.get("/metrics").text)
        samples = {
            (sample.name, *sample.labels.values()): sample.value
            for family in families
            for sample in family.samples
        }
    assert samples["sohmm_streams",] == 2
    assert samples["sohmm_streams_omitted",] == 1
    assert samples["sohmm_stream_state", "a"] == reply["state"][-1]
    assert samples["sohmm_stream_states_born", "a"] >= samples["sohmm_stream_states", "a"] >= 3
    assert samples["sohmm_stream_observations", "a"] == 301
    assert samples["sohmm_stream_anomaly_score", "a"] == reply["anomaly_score"][-2]
    assert ("sohmm_stream_state", "b") not in samples
