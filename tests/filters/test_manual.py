import doctest
from dataclasses import fields
from pathlib import Path

from sohmm.filters import limits
from sohmm.filters.forms.settings import Settings

MANUAL = Path(__file__).parents[2] / "docs" / "python.md"
SETTINGS = MANUAL.with_name("settings.md")


def test_the_examples_give_what_they_show():
    outcome = doctest.testfile(str(MANUAL), module_relative=False, encoding="utf-8")
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_every_setting_and_limit_is_listed():
    text = "".join(page.read_text(encoding="utf-8") for page in (MANUAL, SETTINGS))
    for field in fields(Settings):
        assert f"\n| `{field.name}` |" in text
    for name, limit in vars(limits).items():
        if name.startswith("MAX_"):
            shown = (
                f"{limit:,}" if limit < 1e9 else f"{limit:.0e}".replace("+0", "").replace("+", "")
            )
            assert shown in text, name
