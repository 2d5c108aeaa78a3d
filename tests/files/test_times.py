from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sohmm.service.files.options import FileError
from tests.files.reading import read

MOMENTS = [datetime(2024, 1, 2, 0, 5, tzinfo=UTC) + n * timedelta(hours=130) for n in range(4)]
SECONDS = [moment.timestamp() for moment in MOMENTS]


def times(cells, name="time", **options):
    rows = "".join(f"{cell};{n}\n" for n, cell in enumerate(cells))
    return read(f"{name};value\n{rows}", **options).times


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M",
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%d %H:%M:%S,%f",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y %H:%M",
        "%d.%m.%y, %H:%M",
        "%d-%b-%Y %H:%M",
        "%d %B %Y %H:%M",
        "%b %d, %Y %I:%M%p",
        "%B %dth, %Y at %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S %Y",
        "%d/%b/%Y:%H:%M:%S %z",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
    ],
)
def test_date_spellings(spelling):
    assert_array_equal(times(moment.strftime(spelling) for moment in MOMENTS), SECONDS)


def test_offsets_may_differ_by_row():
    zones = [timezone(timedelta(hours=hours)) for hours in (5.5, -5, -4, 0)]
    cells = [m.astimezone(zone).isoformat() for m, zone in zip(MOMENTS, zones, strict=True)]
    assert_array_equal(times(cells), SECONDS)


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("header", ["timestamp,value\n", ""])
def test_epochs_in_any_unit(scale, header):
    rows = "".join(f"{int(second) * scale},1.5\n" for second in SECONDS)
    assert_array_equal(read(header + rows).times, SECONDS)


def test_fractions_of_a_second_are_the_same_float_in_every_spelling():
    for cell in ("2024-01-02T00:00:00.123Z", "1704153600.123", "1704153600123", "1704153600,123"):
        assert times([cell]).tolist() == [1704153600.123]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("time", ["0", "0.5"], [0, 0.5]),
        ("time_ms", ["0", "500"], [0, 0.5]),
        ("time", ["1970-01-01 00:00:01", "1970-01-01 00:00:01.5", "1970-01-01 03:00:02+03"],
         [1, 1.5, 2]),
        ("t", ["3", "4"], [3, 4]),
        ("time", ["9:00", "9:00:30"], [32400, 32430]),
        ("year", ["1970", "1971"], [0, 365 * 86400]),
        ("date", ["19700102"], [86400]),
        ("date", ["25570", "45293.5"], [86400, 1704196800]),
        ("month", ["1970-01", "1970-02"], [0, 31 * 86400]),
        ("month", ["Jan 1970", "February 1970"], [0, 31 * 86400]),
        ("period", ["1970Q1", "1970-Q2"], [0, 90 * 86400]),
        ("time", ["1970-01-02", "1970-01-02 00:01", "NA", "1970-01-03T00:00:00.5Z"],
         [86400, 86460, np.nan, 172800.5]),
    ],
)  # fmt: skip
def test_other_kinds_of_time(name, cells, expected):
    assert_array_equal(times(cells, name), expected)


def test_date_and_time_in_two_columns():
    rows = "".join(f"{moment:%d.%m.%Y;%H:%M};1,5\n" for moment in MOMENTS)
    assert_array_equal(read("Date;Time;Load\n" + rows).times, SECONDS)


def test_day_or_month_first_is_asked_not_guessed():
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(
        FileError, match=r"row 3.*'01/02/2024'.*--date-order dmy or --date-order mdy"
    ):
        times(cells)
    assert np.diff(times(cells, date_order="mdy")) == 86400
    assert np.diff(times(cells, date_order="dmy")) == 31 * 86400


def test_the_last_row_can_settle_the_order():
    assert times(["01/02/2024 10:00"] * 50_000 + ["01/13/2024 10:00"])[0] == 1704189600


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-02-28", "2024-02-30"], "row 3, column 'time': '2024-02-30'"),
        (["2024-01-02 10:00:00", "2024-01-02 24:61:00"], "row 3"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "row 4"),
        (["2024-01-02 10:00 EST"], "row 2.*--time-column none"),
        (["45293.5", "45294.5"], "--time-unit s or --time-unit spreadsheet"),
        (["24/01/13", "24/01/14"], "--date-order ymd"),
        (["1", "2", "1e300"], "row 4.*out of range"),
    ],
)
def test_a_doubtful_time_is_refused(cells, message):
    with pytest.raises(FileError, match=message):
        times(cells)


def test_repeats_and_a_step_back_keep_every_row_in_place():
    clock = [10, 20, 20, 30, 15, 25, 35]
    assert times(clock).tolist() == clock
    assert times(clock[::-1]).tolist() == clock


def test_a_long_file_is_reversed_across_blocks():
    assert_array_equal(times(range(150_000, 0, -1)), np.arange(1, 150_001))


def test_continuous_dynamics_name_the_row_that_goes_back():
    with pytest.raises(FileError, match=r"row 5.*goes back"):
        times([1, 2, 2, 1, 3], forward_time=True)
    with pytest.raises(FileError, match="need a time column"):
        read("1\n2\n", forward_time=True)


def test_the_time_column_can_be_chosen_or_ignored():
    text = "start,end,value\n1970-01-02,1970-01-03,1\n"
    with pytest.raises(FileError, match="--time-column NAME"):
        read(text)
    assert read(text, time_column="END").times == [2 * 86400]
    assert read(text, time_column="none").times is None
