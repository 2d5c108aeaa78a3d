import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sohmm.service.files.options import FileError
from tests.files.reading import read

BODY = "2024-01-02,1.5\n2024-01-03,-20.25\n2024-01-04,\n2024-01-13,3\n"
CLEAN = "time,value\n" + BODY
VALUES = [1.5, -20.25, np.nan, 3]
TIMES = 1704153600 + 86400 * np.array([0, 1, 2, 11])
EUROPEAN = BODY.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": "time;value\n" + EUROPEAN,
    "decimal commas, no header": EUROPEAN,
    "decimal commas, titles with commas": "Plant 4, hall 2\nMay, 2024\ntime;value\n" + EUROPEAN,
    "separator line": "sep=;\ntime;value\n" + EUROPEAN,
    "spaces": CLEAN.replace(",", " , "),
    "tabs after commas": CLEAN.replace(",", ",\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "no header": BODY,
    "no header, title": "Monthly report,\n\n" + BODY,
    "title": "Monthly report\n\n" + CLEAN,
    "title in quotes": '"Monthly" report\n' + CLEAN,
    "padded title": "Monthly report,\n,\n" + CLEAN,
    "dated title": "2024-02-01,\n" + CLEAN,
    "export details": "Date,2024-02-01\nRows,4\nSite,North\nBy,me\nUnit,V\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "group names": "When,What\n" + CLEAN,
    "units": "time,value\nUTC,kW\n" + BODY,
    "dashes for units": "time,value\n,-\n" + BODY,
    "comment header": "# time,value\n" + BODY,
    "empty rows": CLEAN.replace("\n", "\n\n,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "time,value\n" + BODY.replace("\n", ",\n"),
    "upper case": CLEAN.upper(),
    "other names": "Stichtag,Menge\n" + BODY,
    "newest first": "time,value\n" + "".join(BODY.splitlines(keepends=True)[::-1]),
    "totals": CLEAN + "Total,-15.75\n",
    "comments": "# by: me, 2024\n#\n# it's \"odd\n"
    + CLEAN.replace("\n2024-01-04", "\n# gap\n2024-01-04"),
    "a thousand comments": "# licence\n" * 1000 + CLEAN + "# end\n",
    "header in a comment, over units": "# site\n#time,value\n#UTC,kW\n" + BODY,
    "names, units and codes": '"Logger","Mast"\n"TIMESTAMP","Wind"\n"TS","m/s"\n"","Avg"\n' + BODY,
    "column formats": "datetime,flow\n20d,14n\n" + BODY,
    "ticker rows": "Price,Close\nTicker,ABC\nDate,\n" + BODY,
    "a header for each day": CLEAN.replace("\n2024-01-04", "\ntime,value\n2024-01-04"),
    "footer": CLEAN + "Source: the pump room\n",
    "an end mark": CLEAN + "EOF\n",
    "long footer": CLEAN
    + "\nFigures are provisional, see notes, page 2\nExported,2024-02-01\n4 rows\n",
    "a frame": "+---+---+\n| time | value |\n+---+---+\n"
    + "".join(f"| {line.replace(',', ' | ')} |\n" for line in BODY.split())
    + "+---+---+\n",
    "statistics": CLEAN + "Min,-20.25\nMax,3\nMean,-5.25\n",
    "stray commas": "time;value,,,\n" + EUROPEAN.replace("\n", ";;,,\n") + ";;;,,,\n",
    "windows text": "Zeit;Größe in °C\n".encode("cp1252") + EUROPEAN.encode(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16, high byte first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "notes": "time,value,note\n" + BODY.replace("\n", ',"a, b\nc"\n'),
    "notes left off": "time,value,note\n" + BODY.replace("1.5", '1.5,5" pipe'),
    "row numbers": ",time,value\n" + "".join(f"{n},{x}\n" for n, x in enumerate(BODY.split())),
    "row names": "time,value\n" + "".join(f"{n},{x}\n" for n, x in enumerate(BODY.split())),
    "columns swapped": "".join(",".join(x.split(",")[::-1]) + "\n" for x in CLEAN.split()),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_reads_as_the_clean_one_however_it_was_saved(text):
    chunk = read(text)
    assert_array_equal(chunk.values, VALUES)
    assert_array_equal(chunk.times, TIMES)
    assert chunk.columns is None


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("7", [7]),
        ("1\n2\n\n3\n", [1, 2, 3]),
        ("NA\n2\n", [np.nan, 2]),
        ("4,\n9,\n", [4, 9]),
        ('value\n1\n""\n3\n', [1, np.nan, 3]),
        ("value\nNA\n", [np.nan]),
        ("value\n1,5\n2\n3,25\n", [1.5, 2, 3.25]),
        ("value\n1 234\n12 345\n", [1234, 12345]),
        ("Report\nflow\n1\n2\n", [1, 2]),
        ("flow\n(l/s)\n1\n2\n", [1, 2]),
        ("time\n9.58\n9.7\n9.6\n", [9.58, 9.7, 9.6]),
        (",0\n0,1.5\n1,2.5\n2,0.5\n", [1.5, 2.5, 0.5]),
        ("id,load\n1,5\n2,9\n3,4\n", [5, 9, 4]),
        ("base\n" + "A\nC\n" * 3, ["A", "C"] * 3),
        ("Gene one\nbase\n" + "A\nC\n" * 3, ["A", "C"] * 3),
        ("# gene\n# one\nbase,\n" + "A,\nC,\n" * 3, ["A", "C"] * 3),
        ("Gene\n\nbase\n" + "A\nC\n" * 3, ["A", "C"] * 3),
        ("base\nN\n" + "A\nC\n" * 9, ["N"] + ["A", "C"] * 9),
        ("value\nn/a\n1\n", [np.nan, 1]),
        ("state\n#a\n#b\n#a\n", ["#a", "#b", "#a"]),
        ("value\n1\n#N/A\n2\n(3 rows)\n", [1, np.nan, 2]),
        ("up\ndown\nup\n", ["up", "down", "up"]),
        ("status\nup\nNA\nnone\n", ["up", None, "none"]),
        ("Report,\ntime,door\n2024-01-01,open\n2024-01-02,shut\n", ["open", "shut"]),
    ],
)
def test_a_sole_column_is_found(text, values):
    np.testing.assert_equal(list(read(text).values), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("time,value\n", "no rows"),
        ("value\n", "no rows"),
        ("time,value\n2024-01-01,about 5\n" + BODY, "row 2, column 'value': 'about 5'"),
        ("2024-01-01,oops\n" + BODY, "row 1, column 2: 'oops'"),
        ("flow\nabout 5\n1\n2\n", "row 2, column 'flow'"),
        ("value\noops\n1\n2\n", "row 2, column 'value'"),
        ("flow\n1\n2\noops\n3\n", "row 4, column 'flow'"),
        ("Title\n\n" + CLEAN + "\n2024-01-14,#DIV/0!\n", "row 9, column 'value'"),
        ("flow\n1\n2\n#DIV/0!\n", "row 4, column 'flow'"),
        ("flow\n#DIV/0!\n1\n2\n", "row 2, column 'flow'"),
        ("flow\n1\n2\nabout 5\n", "row 4, column 'flow'"),
        (CLEAN + "2024-01-14 1", "row 6 has 1 cell"),
        (CLEAN + "next day,4\n", "row 6, column 'time'"),
        (CLEAN + "Source: me\n" + BODY, "row 6 has 1 cell"),
        (CLEAN + CLEAN, "row 6 begins another table"),
        (CLEAN + "2024-01-14,1,5\n", "row 6 has 3 cells"),
        ("time,value\n" + EUROPEAN.replace(";", ","), "row 2 has 3 cells"),
        (CLEAN + "2024-01-14\n", "row 6 has 1 cell "),
        (CLEAN + '2024-01-14,"1\n2024-01-15,2\n', "row 6 has a quotation mark"),
        (CLEAN + ",-15.75\n", "row 6, the last, is the only one with no time"),
        ("idle\nrun\nstop\n", "--header or --no-header"),
        ("state\nup\n" + "x" * 300, "longer than 256"),
        ("value\n" + "".join(f"word{n}\n" for n in range(200)), "neither numbers nor"),
        ("value\n1\n".encode("utf-16-le"), "--encoding utf-16-le"),
        ("1," * 3000, "more than 2,048 columns"),
        ("1" * 2_000_000, "longer than 1,000,000"),
    ],
    ids=lambda item: item[:30],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(FileError, match=message):
        read(text)


def test_a_cell_in_quotes_may_run_on_into_the_next_block():
    rows = "".join(f'{n},{n},"a\n\n\n\n\n\nb"\n' for n in range(60_000))
    assert read("time,value,note\n" + rows).values.tolist() == list(range(60_000))


def test_a_header_can_be_declared_or_denied():
    assert read("idle\nrun\nstop\n", header=False).values == ["idle", "run", "stop"]
    assert read("idle\nrun\nstop\n", header=True).values == ["run", "stop"]
    assert_array_equal(read("2023\n1\n2\n", header=True).values, [1, 2])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_is_used(encoding):
    assert read("state\ncafé\n".encode(encoding), encoding=encoding).values == ["café"]


@pytest.mark.parametrize("encoding", ["zlib", "punycode", "unicode_escape", "nonsense", "a\0"])
def test_only_character_sets_are_encodings(encoding):
    with pytest.raises(FileError, match="not a known text encoding"):
        read(CLEAN, encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("lead", [0, 174_759, 174_760, 174_761])
def test_the_first_accent_shows_the_encoding_wherever_it_is(encoding, lead):
    text = "state\n" + "up\n" * lead + "éé€\n" * 2
    assert read(text.encode(encoding)).values[-2:] == ["éé€"] * 2


def test_the_only_accent_may_be_the_last_byte():
    assert read("state\nup\ncafé".encode("cp1252")).values == ["up", "café"]


def test_a_body_that_names_a_file_is_only_text(tmp_path):
    (tmp_path / "other.csv").write_text(CLEAN)
    path = str(tmp_path / "other.csv")
    assert read(path, header=False).values == [path]


WIDE = "Date,Open,Close,Note\n2024-01-02,1,2,x\n2024-01-03,3,4,y\n"


def test_several_candidates_are_listed_with_the_way_to_choose():
    with pytest.raises(FileError, match=r"'Open', 'Close'.*--column NAME") as caught:
        read(WIDE)
    assert caught.value.members()["columns"] == ["Open", "Close"]
    with pytest.raises(FileError, match=r"\?column=NAME"):
        read(WIDE, in_query=True)


@pytest.mark.parametrize(
    ("options", "values", "columns"),
    [
        ({"column": ["close"]}, [2, 4], None),
        ({"column": ["3"]}, [2, 4], None),
        ({"column": ["CLOSE", "open"]}, [[2, 1], [4, 3]], ["Close", "Open"]),
        ({"all_columns": True}, [[1, 2], [3, 4]], ["Open", "Close"]),
        ({"exclude": ["open"]}, [2, 4], None),
        ({"stream_columns": ["close", "open"]}, [[2, 1], [4, 3]], ["Close", "Open"]),
        ({"column": ["note"]}, ["x", "y"], None),
        ({"column": ["open"], "family": "categorical"}, ["1", "3"], None),
    ],
)
def test_columns_are_chosen(options, values, columns):
    chunk = read(WIDE, **options)
    assert_array_equal(chunk.values, values)
    assert chunk.columns == columns


def test_an_unknown_or_repeated_name_is_refused():
    with pytest.raises(FileError, match="no column 'Hihg'; the columns are 'Date', 'Open'"):
        read(WIDE, column=["Hihg"])
    with pytest.raises(FileError, match="columns 1 and 2 are both named"):
        read("a,a\n1,2\n", column=["a"])
    with pytest.raises(FileError, match="columns 1 and 2 are both named"):
        read("a,a\n1,2\n", all_columns=True)


def test_a_column_that_starts_late_is_still_a_candidate():
    with pytest.raises(FileError, match="several columns could hold the values"):
        read("a,b\n" + "1.5,\n" * 200_000 + "1.5,2\n")


def test_columns_apart_by_spaces():
    chunk = read("# a b\n 1.5  2\n-3   4e2\n", all_columns=True)
    assert_array_equal(chunk.values, [[1.5, 2], [-3, 400]])
    assert chunk.columns == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n3,4\n5,6\n",
        "n,load\n1,5\n2,6\n9,5\n",
        "runner,time\n" + "".join(f"{n},{9 + n % 2}.5\n" for n in range(12)),
    ],
)
def test_a_measurement_is_not_taken_for_a_row_number_or_a_clock(text):
    with pytest.raises(FileError, match="several columns could hold the values"):
        read(text)


PAIRS = "118,79\n121,84\n119,8\n"


@pytest.mark.parametrize("top", ["", "NA\n", "# log\n", "Report\n\n", "sys, dia\n"])
def test_a_comma_that_may_be_a_mark_or_a_separator_is_asked_about(top):
    with pytest.raises(FileError, match=r"'118,79' in row \d.*--decimal comma for a") as caught:
        read(top + PAIRS)
    assert caught.value.question["option"] == "decimal"
    assert read(top + PAIRS, decimal="comma").values[-3:].tolist() == [118.79, 121.84, 119.8]
    if top != "NA\n":  # which is no row of two cells
        assert read(top + PAIRS, decimal="point", column=["2"]).values.tolist() == [79, 84, 8]


@pytest.mark.parametrize(
    "text",
    [
        "Pressure\n" + PAIRS,
        "Pressure\nNA\n" + PAIRS,
        "Pressure, kPa\n" + PAIRS,
        "Price, EUR\n" + PAIRS,
        "Pressure, inlet\n120\n" + PAIRS,
        "Pressure, inlet\n120,05\n" + PAIRS,
        "value\n\n" + PAIRS,
        ("Pressure\n" + PAIRS).replace("\n", "\r\r\n"),
    ],
)
def test_a_comma_under_one_name_is_a_decimal_mark(text):
    assert read(text).values[-3:].tolist() == [118.79, 121.84, 119.8]


def test_choosing_columns_shows_that_a_bare_comma_parts_them():
    assert read(PAIRS, all_columns=True).values[0].tolist() == [118, 79]
    with pytest.raises(FileError, match="--decimal comma"):
        read("Pressure, inlet\n" + PAIRS, all_columns=True)


@pytest.mark.parametrize("start", [0, 1, 1_700_000_000])
def test_row_numbers_or_times_under_a_title_are_not_joined_to_the_values(start):
    values = [n * 7 % 100 for n in range(30)]
    rows = "".join(f"{start + n},{value}\n" for n, value in enumerate(values))
    assert read(rows).values.tolist() == values
    with pytest.raises(FileError, match="--decimal point for two columns"):
        read("Pump log\n" + rows)
    assert read("Pump log\n" + rows, decimal="point").values.tolist() == values


def test_a_rising_reading_does_not_lose_its_whole_part():
    with pytest.raises(FileError, match="--decimal comma for a decimal"):
        read("".join(f"{100 + n},{n * 7 % 10}\n" for n in range(30)))


def test_words_among_numeric_codes_are_not_taken_for_a_header():
    codes = ["OK", "404", "404", "OK", "500", "500"]
    assert read("\n".join(["code", *codes]), family="categorical").values == codes


def test_short_rows_under_a_wide_header_cannot_fill_memory():
    header = "value," + ",".join(f"note{n}" for n in range(2000))
    with pytest.raises(FileError, match="leave out too many"):
        read(header + "\n" + "1,\n" * 200_000)


def test_an_instruments_long_preamble_is_skipped():
    settings = "".join(f"Setting {n},{n}\n" for n in range(200))
    assert_array_equal(read(settings + "time,value\n" + BODY * 100).values, VALUES * 100)


@pytest.mark.parametrize("counter", ["entry_id", "RECORD", "No.", "#", "# "])
def test_all_columns_leaves_out_a_row_counter_and_lists(counter):
    rows = [f'{n + n // 9},2024-01-{n},{n % 3},{n % 4},"118,118,118"\n' for n in range(1, 30)]
    chunk = read(f"{counter},time,a,b,status\n" + "".join(rows), all_columns=True)
    assert chunk.columns == ["a", "b"]


def test_all_columns_leaves_out_a_first_column_that_counts_rows_beside_a_time():
    def columns(first):
        rows = (f"{first(n)},2024-01-{n},{n % 3},{n % 4}\n" for n in range(1, 30))
        return read("instant,day_of,a,b\n" + "".join(rows), all_columns=True).columns

    assert columns(lambda n: n) == ["a", "b"]
    assert columns(lambda n: n * n) == ["instant", "a", "b"]


def test_a_row_counter_may_be_saved_with_a_point():
    assert read("id,load\n1.0,5\n2.0,9\n3.0,4\n").values.tolist() == [5, 9, 4]


def test_a_constant_number_does_not_outrank_a_status():
    rows = "1,up,7\n2,up,7\n3,down,7\n"
    with pytest.raises(FileError, match="the values: 'status', 'line'"):
        read("time,status,line\n" + rows)
    assert read("time,status,value\n" + rows).values.tolist() == [7, 7, 7]
