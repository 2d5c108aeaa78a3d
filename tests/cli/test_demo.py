import re
import signal
import socket
import subprocess
from contextlib import suppress

import httpx

from tests.service.running import SOHMM, clean_environment


def test_unattended_it_ends_well_beside_a_taken_port_and_leaves_nothing(tmp_path):
    (tmp_path / "sohmm.db").write_text("mine")
    environment = clean_environment(SOHMM_DATABASE="sohmm.db", SOHMM_TOKEN="x", TMPDIR=tmp_path)
    with socket.socket() as taken:
        with suppress(OSError):  # then something else has taken it
            taken.bind(("127.0.0.1", 8000))
        done = subprocess.run(
            [*SOHMM, "demo"], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"Dashboard: http://127.0.0.1:(?!8000/)\d+/#stream=demo", done.stdout)
    counts = [int(count) for count in re.findall(r"# (\d+) state", done.stdout)]
    assert counts == sorted(counts) and set(counts) >= {2, 3, 4} and counts[-1] == 4
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("sohmm.db", "mine")]


def test_it_can_stay_until_interrupted(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = clean_environment(TMPDIR=tmp_path)
    with subprocess.Popen([*SOHMM, "demo", "--stay"], env=environment, **pipes) as process:
        try:
            link = next(line for line in process.stdout if "Dashboard" in line).split()[-1]
            assert "<html" in httpx.get(link, trust_env=False).text
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
    assert not list(tmp_path.iterdir())
