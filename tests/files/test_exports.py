"""Made-up rows in the layouts of real tools. Each holds the same three readings."""

import io
from datetime import UTC, datetime

import pytest
from xlsxwriter import Workbook

from sohmm.service.files.options import FileError
from tests.files.reading import read

VALUES = [1200, 1500, 2100]
HOURS = [datetime(2024, 1, 13, hour) for hour in (11, 12, 13)]


def export(header, row):
    """`row` is a format for the time `t` and the value `v`, or `k` in thousands."""
    rows = (row.format(t=t, v=v, k=v / 1000) for t, v in zip(HOURS, VALUES, strict=True))
    return "\n".join([header, *rows])


def seconds(moments, offset=0):
    return [moment.replace(tzinfo=UTC).timestamp() - 3600 * offset for moment in moments]


EXPORTS = {
    "grafana, rates": ('"Time","cpu"', "{t},{k}K req/s"),
    "grafana, money": ('"Time","cost"', "{t},${k}K"),
    "a swiss bank": ("Datum;Saldo", "{t:%d.%m.%Y %H:%M} Uhr;CHF {v}.00"),
    "a brazilian bank": ("Data;Valor", "{t:%d/%m/%Y %H:%M};R$ {k}00,00"),
    "czech excel": ("Datum;Hodnota", "{t.day}. {t.month}. {t:%Y %H:%M};{v},0"),
    "japanese excel": ("日時,気温", "{t.year}年{t.month}月{t.day}日 {t:%H:%M},{v}"),
    "korean excel": ("일시,기온", "{t.year}. {t.month}. {t.day}. {t:%H:%M},{v}"),
    "a spanish meter": ("Fecha;Hora;Consumo", "{t:%d/%m/%Y;%H};{v},0"),
    "a power exchange": ("MTU,Price", "{t:%d.%m.%Y %H:00 - %d.%m.%Y %H:15},{v}"),
    "a weather service": ("MESS_DATUM;TT;eor", "{t:%Y%m%d%H};  {v};eor"),
    "a logger, hhmm": ("date,time,level", "{t:%Y-%m-%d,%H%M},{v}"),
    "a logger, hhmmss": ("date,time,level", "{t:%Y%m%d,%H%M%S},{v}"),
    "a logger, am and pm": ("Date,Time,AM/PM,level", "{t:%m/%d/%Y,%I:%M,%p},{v}"),
    "utc beside a user's zone": ("time_utc,timezone,level", "{t},Asia/Tokyo,{v}"),
    "an empty zone column": ("time,tz,level", "{t},,{v}"),
}
TWO_HOURS_AHEAD = {
    "offsets": ("start_time,time_offset,pulse", "{t},UTC+0200,{v}"),
    "bare offsets": ("local_time,utc_offset,pulse", "{t},+02:00,{v}"),
    "names": ("Date,Time,TimeZone,Gross", "{t:%m/%d/%Y,%H:%M},Europe/Athens,{v}"),
    "a comment": ("# Logger 7\n# Time zone: UTC+02:00\ntime,level", "{t},{v}"),
    "details above": ("latitude,timezone,height\n38.0,Europe/Athens,90\n\ntime,level", "{t},{v}"),
}


@pytest.mark.parametrize("name", EXPORTS | TWO_HOURS_AHEAD)
def test_an_export_needs_no_option(name):
    chunk = read(export(*(EXPORTS | TWO_HOURS_AHEAD)[name]))
    assert list(chunk.values) == VALUES
    assert chunk.times.tolist() == seconds(HOURS, 2 * (name in TWO_HOURS_AHEAD))


@pytest.mark.parametrize("layout", TWO_HOURS_AHEAD.values(), ids=TWO_HOURS_AHEAD)
def test_a_given_zone_outranks_the_files(layout):
    assert read(export(*layout), times_in="UTC").times.tolist() == seconds(HOURS)


@pytest.mark.parametrize("zone", ["EST", "-300", "3600", "5.5", "Berlin"])
def test_a_zone_column_that_fixes_no_zone_is_refused(zone):
    with pytest.raises(FileError, match=f"'{zone}' does not fix a time zone.*--times-in"):
        read(export("time,tz,level", f"{{t}},{zone},{{v}}"))


def test_a_row_with_no_zone_among_rows_with_one_is_refused():
    with pytest.raises(FileError, match="row 3"):
        read("time,tz,level\n2024-01-01 10:00,+02:00,1\n2024-01-01 11:00,,2\n")


def test_a_zone_column_tells_apart_the_hour_that_comes_twice():
    clocks = ["00:00\tEDT", "01:00\tEDT", "01:00\tEST", "02:00\tEST"]
    rows = "".join(f"USGS\t2024-11-03 {clock}\t{n}\n" for n, clock in enumerate(clocks))
    text = "# gauge\nagency_cd\tdatetime\ttz_cd\tflow\n5s\t20d\t6s\t14n\n" + rows
    found = read(text, times_in="America/New_York").times.tolist()
    assert found == seconds(datetime(2024, 11, 3, hour) for hour in (4, 5, 6, 7))


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("Time,Channel A\n(ms),(V)\n\n0,1.5\n500,1.5\n", [0, 0.5]),
        ("Time (h),level\n0,1.5\n0.5,1.5\n", [0, 1800]),
        ("Time [min],level\n0,1.5\n0.5,1.5\n", [0, 30]),
        ("Time,level\nmsec,V\n0,1.5\n500,1.5\n", [0, 0.5]),
        ("Time,level\nhr,V\n0,1.5\n0.5,1.5\n", [0, 1800]),
        ("Time,level\ndays,V\n0,1.5\n0.5,1.5\n", [0, 43_200]),
        ("Time (mm:ss),level\n00:10,1.5\n31:05,1.5\n", [10, 1865]),
        ("Time (hh:mm:ss),level\n00:00:10,1.5\n01:00:00,1.5\n", [10, 3600]),
        ("date,level\n197001,1.5\n197002,1.5\n", [0, 31 * 86400]),
        ("time,level\n197001,1.5\n197002,1.5\n", [197001, 197002]),
    ],
)
def test_a_heading_says_what_its_numbers_count(text, times):
    assert read(text).times.tolist() == times


def test_a_reading_that_looks_like_a_date_is_not_the_clock():
    assert read("time,uptime,level\n5,20010105,1\n", column=["level"]).times.tolist() == [5]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,10,456.50", "99,000"], [110_456.5, 99_000]),
        (["$1.2M", "$2.5B"], [1.2e6, 2.5e9]),
        (["0", "5 B", "7 B"], [0, 5, 7]),
        (["950 io/s", "1.20K io/s"], [950, 1200]),
        (['12""', '14""'], ['12"', '14"']),
        (["4K", "8K", "4K"], ["4K", "8K", "4K"]),
    ],
)
def test_amounts_are_not_taken_for_categories(cells, values):
    assert list(read("\n".join(["value", *(f'"{cell}"' for cell in cells)])).values) == values


def test_an_error_cell_in_a_workbook_is_refused_as_in_text():
    def book(error):
        file = io.BytesIO()
        with Workbook(file, {"in_memory": True}) as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_column(0, 0, ["flow", 1, 2, None, 3])
            sheet.write_formula(3, 0, "=1/0", None, error)
        return file.getvalue()

    with pytest.raises(FileError, match="row 4, column 'flow': '#DIV/0!' is not a number"):
        read(book("#DIV/0!"))
    assert str(read(book("#N/A")).values.tolist()) == "[1.0, 2.0, nan, 3.0]"
