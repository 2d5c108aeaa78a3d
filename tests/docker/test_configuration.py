"""The files under docker/, each judged by the program that reads it."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.programs import program

DOCKER = Path(__file__).parents[2] / "docker"
ALERTS = DOCKER / "prometheus" / "alerts.yaml"
SECRETS = {"SOHMM_TOKEN": "a token", "POSTGRES_PASSWORD": "a p@ssword"}


def compose_config(file, **variables):
    command = [program("docker-compose"), "--file", DOCKER / file, "config"]
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "variables"), [("compose.yaml", {}), ("compose.replicas.yaml", SECRETS)]
)
def test_compose_files_are_valid(file, variables):
    result = compose_config(file, **variables)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("missing", SECRETS)
def test_replicas_have_no_default_secret(missing):
    result = compose_config("compose.replicas.yaml", **(SECRETS | {missing: ""}))
    assert result.returncode != 0
    assert "choose a" in result.stderr


def test_alerts_fire_when_they_should():
    cases = Path(__file__).with_name("alerts_test.yaml")
    subprocess.run([program("promtool"), "check", "rules", "--lint-fatal", ALERTS], check=True)
    subprocess.run([program("promtool"), "test", "rules", cases], check=True)


def test_alerts_use_only_metrics_that_the_service_has(server):
    server.http.post("/v1/streams/alerts/observations", json={"values": [1, 3, 2] * 20})
    server.http.get("/v1/streams/alerts/forecast?horizon=0")
    metrics = server.http.get("/metrics").text
    subprocess.run([program("promtool"), "check", "metrics"], input=metrics.encode(), check=True)
    used = set(re.findall(r"sohmm_\w+", ALERTS.read_text()))
    assert len(used) > 5
    assert used <= set(re.findall(r"^sohmm_\w+", metrics, re.MULTILINE))
