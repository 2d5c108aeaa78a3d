"""The manual agrees with the service."""

import re
import shutil
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest

from sohmm.filters.forms.settings import Settings
from sohmm.service.options import Options
from tests.service.support import embedded, ok

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_examples_run(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / "http.md").read_text(), re.DOTALL)
    strict = "set -e; curl() { command curl --fail-with-body --noproxy '*' -sS \"$@\"; }\n"
    with embedded(tmp_path / "a.db") as http:
        script = strict + "".join(blocks).replace("localhost:8000", http.base_url.netloc.decode())
        done = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-500:] + done.stderr
        assert ok(http.get("/v1/streams/cpu-copy/state-count"))["count"] == 2


def test_every_setting_and_option_is_described():
    for kind, page, spelling in [
        (Settings, "settings.md", "`{}`"),
        (Options, "operations.md", "`SOHMM_{}`"),
    ]:
        text = (DOCS / page).read_text().lower()
        assert [
            one.name for one in fields(kind) if spelling.format(one.name).lower() not in text
        ] == []
