"""Run each page's examples in order: `sh` blocks must succeed, `console` blocks match exactly."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.running import clean_environment

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    "page", ["command-line.md", "files.md", "guides/shifts.md", "guides/fleet.md"]
)
def test_examples(page, server, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = {"cwd": tmp_path, "env": clean_environment(SOHMM_URL=server.url, PATH=path)}
    shown = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.M | re.S)
    assert blocks
    for kind, text in blocks:
        if kind == "sh":
            done = subprocess.run(["sh", "-ec", text], **shell, **shown)
            assert done.returncode == 0, done.stdout
        else:
            command, expected = text.removeprefix("$ ").split("\n", 1)
            assert subprocess.run(["sh", "-c", command], **shell, **shown).stdout == expected


def test_the_study_of_returns():
    guide = str(DOCS / "guides" / "returns.md")
    outcome = doctest.testfile(guide, module_relative=False, encoding="utf-8")
    assert outcome.attempted and not outcome.failed
