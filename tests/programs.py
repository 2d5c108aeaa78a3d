"""Finds the outside programs that some tests need."""

import os
import shutil

import pytest


def program(*names):
    """Return the first of `names` on PATH. Without one the test skips, or in CI fails."""
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("SOHMM_REQUIRE_TOOLS") else pytest.skip
        give_up(f"{names[0]} is not installed")
    return path
