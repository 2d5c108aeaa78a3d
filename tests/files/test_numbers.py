import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sohmm.service.files.options import FileError
from tests.files.reading import read


def column(*cells, separator=";", **options):
    rows = "".join(f'{n}{separator}"{cell}"\n' for n, cell in enumerate(cells))
    return read(f"time{separator}value\n{rows}", **options).values


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234", "7"], [1234.5, 1234, 7]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1\xa0234,5", "-0,25"], [1234.5, -0.25]),
        (["1'234.5", "1e3", "+.5"], [1234.5, 1000, 0.5]),
        (["10,123", "20,456"], [10.123, 20.456]),
        (["10.123", "0.456"], [10.123, 0.456]),
        (["1,5E-3"], [0.0015]),
        (["\u22121.5", "(2.5)", "3.5-", "\uff14\uff0e5"], [-1.5, -2.5, -3.5, 4.5]),
        (["\u20131.5", "\u20132", "\u2013"], [-1.5, -2, np.nan]),
        (['=""27.5""', '=""-3""'], [27.5, -3]),
        (["'27.5", "'-3"], [27.5, -3]),
        (["$1,200.50", "-$3.00"], [1200.5, -3]),
        (["12,5 %", "3 %"], [12.5, 3]),
        (["1", "", "NA", "NaN", ".", "n/a", "null", "#N/A", "-"], [1] + [np.nan] * 8),
    ],
)
def test_spellings(cells, values):
    assert_array_equal(column(*cells), values)


@pytest.mark.parametrize(
    ("cells", "separator"), [(["1,234", "987"], ";"), (["1.234"], ";"), (["1,234"], "\t")]
)
def test_thousands_or_decimals_is_asked_not_guessed(cells, separator):
    with pytest.raises(FileError, match=r"row 2, column 'value'.*--decimal point"):
        column(*cells, separator=separator)
    readings = {column(*cells, separator=separator, decimal=m)[0] for m in ("point", "comma")}
    assert readings == {1.234, 1234}


def test_the_last_row_can_settle_the_mark():
    values = column(*["1.234", "5"] * 40_000, "0,5")
    assert_array_equal(values[[0, -1]], [1234, 0.5])


def test_a_stray_comma_does_not_turn_decimals_into_thousands():
    with pytest.raises(FileError, match="row 22"):
        column(*["1.234"] * 20, "1,5", separator=",")


@pytest.mark.parametrize("cell", ["inf", "1e999", "1,2,3", "12 ms", "1_000", "0x10", "<5", "e"])
def test_other_text_is_refused_by_row(cell):
    with pytest.raises(FileError, match="row 3, column 'value'"):
        column("1.5", cell, "2.5")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["25.0 kb/s", "870 b/s", "1.25 Mb/s", "0", ""], [25_000, 870, 1.25e6, 0, np.nan]),
        (["1.1 kW", "1.2kW"], [1100, 1200]),
        (["12 ms", "1.2 s", "2 mins", "250 \u03bcs"], [0.012, 1.2, 120, 0.00025]),
        (["1,5 KiB", "2 MiB", "3 B"], [1536, 2**21, 3]),
        (["21.5 °C", "-3.0°C"], [21.5, -3]),
        (["950", "1.2 K", "3 Mil"], [950, 1200, 3e6]),
        (["293.1 K", "294.2 K"], [293.1, 294.2]),
        (["1013.2hPa", "998hPa"], [1013.2, 998]),
        (["12km/h", "7.5km/h"], [12, 7.5]),
        (["-61dBm", "-70dBm"], [-61, -70]),
        (["512Mi", "2Gi"], [2**29, 2**31]),
        (["410 ppm", "1,200.5 ppm"], [410, 1200.5]),
    ],
)
def test_numbers_with_units_are_read_in_the_base_unit(cells, values):
    assert_array_equal(column(*cells), values)


def test_units_of_two_kinds_are_refused_by_row():
    with pytest.raises(FileError, match="row 3, column 'value': '70 °F' is not in °C"):
        column("21 °C", "70 °F", "22 °C")


@pytest.mark.parametrize("cell", ["-1", "2.5"])
def test_counts_are_checked_by_row(cell):
    with pytest.raises(FileError, match=r"row 3.*not a count"):
        column("1", cell, family="counts")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_floats_come_back_bit_for_bit(values):
    assert column(*map(repr, values), separator=",").tolist() == values
    assert column(*(repr(value).replace(".", ",") for value in values)).tolist() == values
