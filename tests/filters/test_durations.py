import pytest

from sohmm.filters.errors import InputError
from sohmm.filters.forms.durations import to_seconds


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("0.5", 0.5), ("250ms", 0.25), ("15m", 900), ("1h30m", 5400), ("2w", 1_209_600)],
)
def test_durations(text, seconds):
    assert to_seconds(text, "every") == seconds


@pytest.mark.parametrize("text", ["", "-1m", "1M", "m", "1h30", "nan", "1e9", "1 day"])
def test_anything_else_is_refused_by_its_field(text):
    with pytest.raises(InputError, match="every must be"):
        to_seconds(text, "every")
