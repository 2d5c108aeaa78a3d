import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_has_every_package():
    """An editable install finds one that is not listed, so no other test would miss it."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(["sohmm", *path.parent.relative_to(ROOT).parts])
        for name in ("filters", "service")
        for path in (ROOT / name).rglob("*.py")
    }
    assert set(listed) == {"sohmm", *found}
