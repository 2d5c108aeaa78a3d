"""The files under docker/, each judged by the program that reads it."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from sohmm.service.connectors.defaults import Defaults
from tests.programs import program

DOCKER = Path(__file__).parents[2] / "docker"
ALERTS = DOCKER / "prometheus" / "alerts.yaml"
NAME = re.compile(r"^name: (sohmm[a-z-]*)$", re.MULTILINE)
SECRETS = {"SOHMM_TOKEN": "a token", "POSTGRES_PASSWORD": "a p@ssword"}


def compose_config(file, **variables):
    """Debian's Compose 1.29 predates `name:`, which therefore has a test of its own."""
    text = NAME.sub("", (DOCKER / file).read_text())
    command = [program("docker-compose"), "--project-directory", DOCKER, "--file", "-", "config"]
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, input=text, env=environment, capture_output=True, text=True)


def test_each_compose_file_has_volumes_of_its_own():
    files = list(DOCKER.glob("compose*.yaml"))
    names = {name for file in files for name in NAME.findall(file.read_text())}
    assert len(names) == len(files) > 1


def test_the_demo_installs_nothing_for_tests():
    def commands(target):
        command = [program("make"), "--dry-run", "--always-make", target]
        return subprocess.check_output(command, cwd=DOCKER.parent, text=True)

    assert "pip install" in commands("demo")
    assert "[dev]" in commands("test")
    assert "[dev]" not in commands("demo")


@pytest.mark.parametrize(
    ("file", "variables"),
    [
        ("compose.yaml", {}),
        ("compose.replicas.yaml", SECRETS),
        ("compose.prometheus.yaml", SECRETS),
    ],
)
def test_compose_files_are_valid(file, variables):
    result = compose_config(file, **variables)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("missing", SECRETS)
def test_replicas_have_no_default_secret(missing):
    result = compose_config("compose.replicas.yaml", **(SECRETS | {missing: ""}))
    assert result.returncode != 0
    assert "choose a" in result.stderr


def test_the_prometheus_example_is_valid_and_keeps_few_series():
    configuration = ALERTS.with_name("prometheus.yaml")
    check = [program("promtool"), "check", "config", "--syntax-only", configuration]
    subprocess.run(check, check=True)
    defaults = Defaults.read(str(ALERTS.with_name("defaults.yaml")))
    assert not defaults.ignores("a", {"__name__": "node_load1"})
    assert defaults.ignores("a", {"__name__": "go_threads"})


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
    assert used <= set(re.findall(r"sohmm_\w+", metrics))
