from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sohmm.filters.forms.times import one_time
from sohmm.service.files.options import FileError, ReadOptions
from sohmm.service.files.reader import follow_table
from tests.files.reading import follow, read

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
        "%d/%m/%Y %H.%M.%S",
        "%d.%m.%Y %H.%M",
        "%Y-%m-%dt%H:%M:%Sz",
        "%Y-%m-%dT%H:%M:%S.%f000Z",
        "%Y-%m-%d %H:%M:%S GMT+0",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
        "%Y%m%d:%H%M",
        "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)",
        "%Y-%m-%dT%H:%M:%S+00:00[Europe/London]",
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
        ("time", ["1969", "1970", "1971"], [-365 * 86400, 0, 365 * 86400]),
        ("time_s", ["1969", "1970", "1971"], [1969, 1970, 1971]),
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


@pytest.mark.parametrize(
    ("names", "spelling"),
    [
        ("Date;Time", "%d.%m.%Y;%H:%M"),
        ("Date;Time", "%d/%m/%Y;%H.%M.%S"),
        ("Time;Date", "%H.%M.%S;%d.%m.%Y"),
        ("date;hour;minute", "%Y-%m-%d;%H;%M"),
        ("date;time", "%Y%m%d;%H:%M"),
        ("year;month;day;hour;minute", "%Y;%m;%d;%H;%M"),
        ("Day;Month;Year;Time", "%d;%b;%Y;%H:%M"),
        ("#YY;MM;DD;hh;mm", "%Y;%m;%d;%H;%M"),
        ("YEAR;DOY;HR;MN", "%Y;%j;%H;%M"),
        ("Date;Time", "%d.%m.%Y;%H.%M"),
        ("Date;Time", "%Y-%m-%d 00:00:00;%H:%M"),
        ("Date;Time", "%Y-%m-%d;%H:%M:%S+00:00"),
        ("Date;Period", "%Y-%m-%d;%H:%M - %H:20"),
        ("Date;Period", "%Y-%m-%d;%H:%M-%H:20"),
    ],
)
def test_a_time_in_several_columns(names, spelling):
    rows = "".join(f"{moment:{spelling}};1,5\n" for moment in MOMENTS)
    chunk = read(f"{names};Load\n{rows}")
    assert_array_equal(chunk.times, SECONDS)
    assert chunk.values.tolist() == [1.5] * 4


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("year,month,day,min\n1970,1,2,5\n1970,2,1,6\n", [1, 31]),
        ("year,month,flow\n1970,1,5\n1970,2,6\n", [0, 31]),
        ("year,quarter,flow\n1970,1,5\n1970,2,6\n", [0, 90]),
        ("date,time,flow\n1970-01-01,12:00,5\n1970-01-01,24:00,6\n", [0.5, 1]),
        ("date,month,day,flow\n1970-01-02,1,2,5\n1970-02-01,2,1,6\n", [1, 31]),
        ("date,Hour Ending,flow\n1970-01-01,12,5\n1970-01-01,24,6\n", [0.5, 1]),
        ("date,time,flow\n1970-01-01,12 PM,5\n1970-01-02,12 AM,6\n", [0.5, 1]),
        ("time,flow\n1970-01-01 12:00,5\n1970-01-01 24:00,6\n", [0.5, 1]),
        ("Year,Period,flow\n1970,M01,5\n1970,M02,6\n", [0, 31]),
        ("date,hour,flow\n1970-01-01,12,5\n1970-01-01,24,6\n", [0.5, 1]),
    ],
)
def test_pieces_of_a_date(text, days):
    assert (read(text).times / 86400).tolist() == days


@pytest.mark.parametrize("years", [range(1960, 1994), range(1950, 1966), range(1985, 2025)])
def test_years_of_two_digits_make_one_series_in_the_past(years):
    found = times(f"15/01/{year % 100:02}" for year in years)
    assert found.tolist() == [datetime(year, 1, 15, tzinfo=UTC).timestamp() for year in years]


def test_a_stream_that_counts_seconds_goes_on_counting():
    assert times([1900, 1901, 1902], last_time=1899).tolist() == [1900, 1901, 1902]


@pytest.mark.parametrize(
    ("name", "options", "hours"),
    [
        ('"Date Time, GMT-04:00"', {}, 4),
        ("Time (UTC+5:30)", {}, -5.5),
        ("time;flow\nUTC+01;kW\n#x", {}, -1),
        ("Time (Europe/Paris)", {}, -1),
        ("Time (EST)", {"times_in": "UTC-5"}, 5),
        ("time", {"times_in": "America/New_York"}, 5),
    ],
)
def test_a_zone_in_the_header_holds_for_times_that_name_none(name, options, hours):
    found = times(["1970-01-01 00:00", "1970-01-02 00:00Z"], name, **options)
    assert found.tolist() == [3600 * hours, 86400]


@pytest.mark.parametrize(
    ("name", "zone"), [("Time (EST)", None), ("Time, Gmt 04:00", None), ("time", "Mars/Olympus")]
)
def test_a_vague_zone_is_refused(name, zone):
    with pytest.raises(FileError, match=r"does not fix a time zone.*--times-in"):
        times(["2024-01-02 10:00"], name, times_in=zone)


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-02t03:04:05.678z",
        "2027-01-02 03:04:05,123456789-05:30",
        "20270102T030405Z",
        "20270102",
        "1801011200",
        "2027/01/02 3:04 PM +01",
        "2nd January 2027",
        "2027-W05",
        "2027/01/02 24:00",
    ],
)
def test_a_file_and_json_agree_on_a_time(text):
    assert times([text]).tolist() == [one_time(text, "time")]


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
        (["2024-01-02 10:00 EST"], "row 2.*is not a date"),
        (["45293.5", "45294.5"], "--time-unit s or --time-unit spreadsheet"),
        (["1900.1", "1900.2", "1900.3"], "--time-unit s or --time-unit year"),
        (["24/01/13", "24/01/14"], "--date-order ymd"),
        (["2024-01-13 23:00", "23:30"], "row 3.*'23:30' is not a date"),
        (["2014-W52", "2014-W53"], "row 3.*'2014-W53' is not a date"),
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


@pytest.mark.parametrize(
    ("names", "spelling"),
    [
        ("period", "%G-W%V"),
        ("date", "%GW%V"),
        ("when", "%G-W%V-1"),
        ("Woche", "KW %V/%G"),
        ("Woche", "%V/%G"),
        ("year_week", "%G-%V"),
        ("YEARWEEK", "%G%V"),
        ("year;week", "%G;%V"),
    ],
)
def test_an_iso_week_is_its_monday(names, spelling):
    mondays = [datetime(2020, 12, 21, tzinfo=UTC) + timedelta(weeks=n) for n in range(4)]
    found = times((monday.strftime(spelling) for monday in mondays), names)
    assert found.tolist() == [monday.timestamp() for monday in mondays]


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    ("clocks", "hours"),
    [
        (["22:00", "23:00", "00:00", "01:00"], [22, 23, 24, 25]),
        (["11:00 PM", "12:00 AM", "1:00 AM"], [23, 24, 25]),
        (["08:00", "12:00", "17:00", "08:00", "12:00", "08:00"], [8, 12, 17, 32, 36, 56]),
        (["02:00", "02:30", "02:00", "02:30"], [2, 2.5, 2, 2.5]),
    ],
    ids=["a night", "am and pm", "working days", "a clock set back"],
)
def test_times_of_day_run_on_past_midnight(clocks, hours, way):
    assert (times(clocks[::way]) / 3600).tolist() == hours


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("day", ["", "2024-01-13 "])
@pytest.mark.parametrize(
    "clocks", [["11:30", "12:00", "12:30", "01:00"], ["6:00", "9:00", "12:00", "3:00", "6:00"]]
)
def test_a_clock_of_twelve_hours_needs_am_and_pm(clocks, day, way):
    with pytest.raises(FileError, match=r"(01|3):00' seems to be on a 12-hour clock"):
        times(day + clock for clock in clocks[::way])


def test_a_pipe_stops_where_a_clock_of_twelve_hours_turns():
    with pytest.raises(FileError, match=r"row 3.*12-hour clock"):
        follow("time,value\n12:59,1\n", "01:00,2\n")


@pytest.mark.parametrize(
    ("clocks", "hours"),
    [
        (["11:00 AM", "12:00 PM", "1:00 AM", "2:00 AM"], [11, 12, 25, 26]),
        (["00:00", "06:00", "12:00", "01:00"], [0, 6, 12, 25]),
        (["08:00", "10:00", "12:00", "08:00"], [8, 10, 12, 32]),
    ],
)
def test_mornings_are_not_taken_for_a_clock_of_twelve_hours(clocks, hours):
    assert (times(clocks) / 3600).tolist() == hours


@pytest.mark.parametrize("last_time", [0, 1.7e9])
@pytest.mark.parametrize(("unit", "year"), [("ticks", 1), ("filetime", 1601)])
def test_ticks_are_not_taken_for_unix_time(unit, year, last_time):
    start, step = datetime(year, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
    moments = [moment + timedelta(milliseconds=123) for moment in MOMENTS]
    cells = [10 * ((moment - start) // step) for moment in moments]
    with pytest.raises(FileError, match=f"--time-unit ns or --time-unit {unit}"):
        times(cells, last_time=last_time)
    assert times(cells, time_unit=unit).tolist() == [moment.timestamp() for moment in moments]


def test_each_series_of_a_pipe_passes_midnight_on_its_own():
    rows = [b"time,host,value\n23:00,a,1\n", b"00:00,a,2\n", b"23:30,b,3\n", b"01:00,a,4\n"]
    parts = follow_table(rows, ReadOptions(by=["host"])).parts
    assert [chunk.times[0] / 3600 for _, chunk in parts] == [23, 24, 23.5, 25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Jour;flow\n14 févr. 2024;1\n13 févr. 2024;2\n", "row 2, column 'Jour'"),
        ("Date;Time;flow\n2024-01-13;23:00;1\n;23:30;2\n2024-01-14;00:00;3\n", "row 3"),
        ("Date;Time;flow\n2024-01-13;23:00;1\n2024-01-13;late;2\n", "row 3"),
        ("Date;Time;flow\n2024-01-13;10h15;1\n2024-01-13;10h30;2\n", "row 2"),
    ],
)
def test_a_time_that_cannot_be_read_is_not_passed_over(text, message):
    with pytest.raises(FileError, match=message):
        read(text)


def test_unix_times_are_found_beyond_the_first_column():
    text = "id,created_at,flow\n1,1700000000,1.5\n2,1700003600,2.5\n"
    assert read(text).times.tolist() == [1700000000, 1700003600]


@pytest.mark.parametrize("name", ["kW", "mm", "dd", "hr"])
def test_a_reading_with_the_name_of_a_piece_of_time_stays_a_column(name):
    text = f"date,{name},flow\n2024-01-13,52,1.5\n2024-01-14,45,2.5\n"
    assert read(text, all_columns=True).columns == [name, "flow"]
