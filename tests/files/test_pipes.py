"""Input that comes a few rows at a time."""

import pytest

from sohmm.service.files.options import FileError, ReadOptions
from sohmm.service.files.reader import follow_table
from tests.files.reading import follow


def test_rows_come_as_they_arrive():
    assert follow("# log\n", "time;va", "lue\n1;1,5\n2;", "2\n", "\n# gap\n", "3;3") == [
        [1.5],
        [2],
        [3],
    ]


@pytest.mark.parametrize(
    ("pieces", "message"),
    [
        (["a;b\n1;1,5\n", "2;2.5\n"], "row 3.*with a decimal comma"),
        (["b\n1 kW\n", "2 kV\n"], "row 3.*is not in W"),
        (["time,b\n13/01/2024,1\n", "01/14/2024,2\n"], "row 3.*is not a date"),
        (["time,b\n1,1\n", "2,2,2\n"], "row 3 has 3 cells"),
        (['{"b": 1}\n', '{"B": 2}\n'], "row 2.*is not under 'b'"),
        (["time,b\n3,1\n2,1\n1,1\n"], "newest first"),
    ],
)
def test_later_rows_are_held_to_what_the_first_ones_showed(pieces, message):
    with pytest.raises(FileError, match=message):
        follow(*pieces, column=["b"])


@pytest.mark.parametrize("cut", [1, 2])
def test_the_first_accent_may_be_cut_in_two(cut):
    euro = "€\n".encode()
    parts = follow_table([b"state\nup\n", b"up\n" + euro[:cut], euro[cut:]], ReadOptions()).parts
    assert [value for _, chunk in parts for value in chunk.values] == ["up", "up", "€"]


def test_a_year_of_two_digits_runs_on_into_the_next():
    pieces = [b"time,b\n12/31/24 23:59,1\n", b"01/01/25 00:00,2\n"]
    (_, first), (_, second) = follow_table(pieces, ReadOptions()).parts
    assert second.times - first.times == 60
