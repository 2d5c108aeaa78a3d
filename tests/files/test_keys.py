"""Long tables."""

import pytest

from sohmm.service.files.options import FileError
from tests.files.reading import follow, read, series

STEPS = range(10)
BOTH = {"a": [float(n) for n in STEPS], "b": [100.0 + n for n in STEPS]}


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


LONG = {
    "interleaved": [(n, key, BOTH[key][n]) for n in STEPS for key in BOTH],
    "stacked": [(n, key, BOTH[key][n]) for key in BOTH for n in STEPS],
    "stacked, never at one time": [
        (2 * n + (k == "b"), k, BOTH[k][n]) for k in BOTH for n in STEPS
    ],
    "polled in turn": [(2 * n + (k == "b"), k, BOTH[k][n]) for n in STEPS for k in BOTH],
    "newest first": [(n, key, BOTH[key][n]) for n in STEPS[::-1] for key in BOTH],
}


@pytest.mark.parametrize("rows", LONG.values(), ids=LONG)
@pytest.mark.parametrize("name", ["sensor", "Messstelle"])
def test_the_key_is_named_and_then_parts_the_series(rows, name):
    text = table(f"time,{name},value", rows)
    with pytest.raises(FileError, match=f"--by {name}, or keep them as one with --by none"):
        series(text, column=["value"])
    assert series(text, by=[name.upper()]) == BOTH
    assert len(series(text, by=["none"])[""]) == 20
    assert read(text, by=[name], key="b").values.tolist() == BOTH["b"]


def test_series_that_report_in_no_order_are_told_by_a_name():
    rows = [(n, key, n) for n, key in enumerate("abbabaaabbabaabb")]
    with pytest.raises(FileError, match="--by name"):
        series(table("time,name,value", rows))
    assert len(series(table("time,id,value", [(n, f"e{n}x", n) for n in range(16)]))[""]) == 16


def test_a_key_may_be_a_number():
    text = table("time,unit,load", [(n, unit, n + 0.5) for n in STEPS for unit in (7, 9)])
    with pytest.raises(FileError, match="--by unit"):
        series(text)
    assert list(series(text, by=["unit"])) == ["7", "9"]


def test_a_key_may_be_one_of_a_few_decimals():
    rows = [(n, depth, n + depth) for n in STEPS for depth in (0.5, 1.5)]
    text = table("time,depth,warmth", rows)
    with pytest.raises(FileError, match="--by depth"):
        series(text, column=["warmth"])
    assert list(series(text, by=["depth"])) == ["0.5", "1.5"]
    moves = table("time,gain,level", [(n // 3, 0.5 + n // 30, n) for n in range(60)])
    assert series(moves, column=["level"]) == {"": list(range(60))}


def test_stacked_series_with_annotations_and_two_keys():
    head = (
        "#group,false,false,false,true,true\n#default,mean,,,,\n,table,_time,_value,_field,room\n"
    )
    blocks = [
        head + "".join(f",{t},2024-01-0{n}T00:00:00Z,{t}.{n},{field},{room}\n" for n in (1, 2))
        for t, (field, room) in enumerate((f, r) for f in ("rh", "temp") for r in ("hall", "shed"))
    ]
    with pytest.raises(FileError, match="--by _field room,"):
        series("\n".join(blocks))
    found = series("\n".join(blocks), by=["_field", "room"])
    assert (len(found), found["temp,shed"]) == (4, [3.1, 3.2])


@pytest.mark.parametrize(
    "rows",
    [
        [(n, ["Mon", "Tue", "Wed"][n % 3], n) for n in range(30)],
        [(n // 3, "ok" if n % 7 else "late", n) for n in range(30)],
        [(n - 2 * (n >= 15), "summer" if n < 15 else "winter", n) for n in range(30)],
    ],
    ids=["weekdays", "shared times", "a clock set back"],
)
def test_a_note_is_no_key(rows):
    assert series(table("time,note,value", rows)) == {"": list(range(30))}


def test_one_series_may_be_picked_from_among_others_of_another_kind():
    text = "entity_id,state,last_changed\nlamp,on,2024-01-02\nheat,20.5,2024-01-02\n"
    text += "heat,unavailable,2024-01-03\nlamp,off,2024-01-04\n"
    assert series(text, by=["entity_id"], key="lamp") == {"lamp": ["on", "off"]}
    with pytest.raises(FileError, match="the series are 'lamp', 'heat'; choose one with --key"):
        series(text, by=["entity_id"], key="fan")


def test_too_many_keys_are_refused():
    with pytest.raises(FileError, match="1,001 series"):
        series(table("host,value", [(f"h{n}", n) for n in range(1001)]), by=["host"])


def test_a_pipe_stops_when_a_second_key_shows():
    assert follow("time,host,value\n1,a,5\n", "2,a,6\n") == [[5], [6]]
    with pytest.raises(FileError, match="--by host"):
        follow("time,host,value\n1,a,5\n", "1,b,6\n")
    assert follow("time,host,value\n1,a,5\n", "1,b,6\n", by=["host"], key="b") == [[6]]
