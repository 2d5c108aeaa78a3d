import pytest

from sohmm.service.cli.terminal import states_table


@pytest.mark.parametrize(
    ("seconds", "shown"), [(0.25, "0.25 s"), (110, "110 s"), (900, "15 min"), (1.2e6, "14 days")]
)
def test_a_stay_in_seconds_has_a_readable_unit(seconds, shown):
    absent = ["name", "merged_into", "first_seen", "mean", "sd", "drift", "probabilities"]
    absent += ["seasonal"]
    state = {"label": 1, "share": 1.0, "retired": False, "expected_seconds": seconds}
    assert states_table([state | dict.fromkeys(absent)], None)[1].endswith(shown)
