import numpy as np
import pytest
from numpy.testing import assert_equal

from sohmm.service.files.options import FileError
from tests.files.reading import read


@pytest.mark.parametrize(
    ("text", "values", "times", "columns"),
    [
        ("1\nnull\n\n2.5", [1, np.nan, 2.5], None, None),
        ("[1, 2]\nnull\n[null, 4]\n", [[1, 2], [np.nan] * 2, [np.nan, 4]], None, None),
        ('"up"\n"NA"\nnull\ntrue\n', ["up", "NA", None, "true"], None, None),
        ('{"value": null}', [np.nan], None, None),
        ('{"time": 5, "value": "1.5"}\n{"value": NaN, "time": 6}', [1.5, np.nan], [5, 6], None),
        ('{"ts": "1970-01-02", "cpu": {"load": 2}, "host": "a", "tags": []}', [2], [86400], None),
        ('{"time": 5, "value": {"a": 1, "b": 2}}', [[1, 2]], [5], ["a", "b"]),
        ('{"time": 6, "value": [3, 4]}\n{"time": 5, "value": [1, 2]}',
         [[1, 2], [3, 4]], [5, 6], None),
    ],
)  # fmt: skip
def test_lines(text, values, times, columns):
    chunk = read(text, "ndjson")
    assert_equal(np.array(chunk.values), np.array(values))
    assert_equal(chunk.times, times)
    assert chunk.columns == columns


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "no rows"),
        ("{}", "no column of values"),
        ('{"value": 1}\n{"value": 2', "row 2 is not a complete JSON value"),
        ('{"value": 1}\n{"valeu": 2}', "'value', 'valeu'"),
        ('{"value": 1}\n\n{"value": "x"}', "row 3, column 'value'"),
        ("[1, 2]\n[1, 2, 3]", "row 2 holds a list of 3, but earlier rows hold a list of 2"),
        ("[1, 2]\n3", "row 2 holds a single value"),
        ('[{"value": 1}]', "one JSON value a line"),
        ("[" * 100_000, "row 1"),
        ('"\\ud800"', "row 1 is not .* in valid Unicode"),
        ("".join(f'{{"k{n}": 1}}\n' for n in range(2000)), "leave out too many"),
    ],
    ids=lambda item: item[:30],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(FileError, match=message):
        read(text, "ndjson")


def test_fields_that_flatten_to_one_name_stay_apart():
    assert read('{"value": {"a": 1, "b": 2}, "a": 5}', "ndjson").values.tolist() == [[1, 2]]
    with pytest.raises(FileError, match="several columns"):
        read('{"cpu.load": 5, "cpu": {"load": 1}}', "ndjson")
