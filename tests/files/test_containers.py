"""Parquet, workbooks and packed files."""

import bz2
import gzip
import io
import lzma
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import cramjam
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from sohmm.service.files.options import FileError
from tests.files.reading import read, workbook

MOMENTS = [datetime(2024, 1, 2, 6 * n) for n in range(3)]
VALUES = [1.234, None, 1000.0]
ROWS = list(zip(MOMENTS, VALUES, strict=True))
TEXT = b"time,flow\n2024-01-02 00:00,1.234\n2024-01-02 06:00,\n2024-01-02 12:00,1000\n"


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


IN_TOKYO = pl.Series(MOMENTS).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
PACKED = {
    "gzip": gzip.compress(TEXT),
    "bzip2": bz2.compress(TEXT),
    "xz": lzma.compress(TEXT),
    "zip": zipped({"data/": "", "data/a.csv": TEXT, "__MACOSX/data/._a.csv": "x"}),
    "parquet": parquet(time=MOMENTS, flow=VALUES),
    "parquet with a zone and an index": parquet(at=IN_TOKYO, v=VALUES, __index_level_0__=[0, 1, 2]),
    "workbook": workbook(
        empty=[],
        about=[["Read me"]],
        flow=[["Pump 2"], [], ["time", "flow"], *ROWS, ["Total", 1001]],
    ),
    "workbook in a zip": zipped({"a.xlsx": workbook(flow=[["time", "flow"], *ROWS])}),
    "parquet in gzip": gzip.compress(parquet(time=MOMENTS, flow=VALUES)),
}


@pytest.mark.parametrize("data", PACKED.values(), ids=PACKED)
def test_a_packed_table_reads_as_the_plain_one(data):
    chunk = read(data)
    assert_array_equal(chunk.values, np.array(VALUES, float))
    assert chunk.times.tolist() == [moment.replace(tzinfo=UTC).timestamp() for moment in MOMENTS]


@pytest.mark.parametrize("kind", ["gzip", "bzip2", "xz", "zip", "parquet", "workbook"])
def test_a_file_that_was_cut_short_is_refused(kind):
    with pytest.raises(FileError, match=r"damaged|cannot be read"):
        read(PACKED[kind][:-12])


@pytest.mark.parametrize("kind", ["gzip", "bzip2", "xz"])
def test_a_file_that_was_overwritten_in_part_is_refused(kind):
    with pytest.raises(FileError, match="damaged"):
        read(PACKED[kind][:30] + bytes(8) + PACKED[kind][38:])


def tarred(content):
    file, member = io.BytesIO(), tarfile.TarInfo("a.csv")
    member.size = len(content)
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


OTHERS = {
    "zstd": bytes(cramjam.zstd.compress(TEXT)),
    "7z": b"7z\xbc\xaf\x27\x1c\x00\x04" + lzma.compress(TEXT, lzma.FORMAT_ALONE),
    "tar": tarred(TEXT),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_another_format_is_named_and_not_taken_for_text(kind):
    with pytest.raises(FileError, match=f"this is .*{kind}.*; unpack it"):
        read(OTHERS[kind])


def test_a_python_without_the_packer_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "lzma", None)
    with pytest.raises(FileError, match="this Python lacks lzma"):
        read(PACKED["xz"])


@pytest.mark.parametrize(
    "data", [workbook(a=[[1]], b=[[2]]), zipped({"a": "1", "b": "2"})], ids=["workbook", "zip"]
)
def test_several_tables_are_asked_about(data):
    with pytest.raises(FileError, match="are 'a', 'b'; choose with --sheet NAME") as caught:
        read(data)
    assert [choice["value"] for choice in caught.value.question["choices"]] == ["a", "b"]
    assert read(data, sheet="b").values.tolist() == [2]
    with pytest.raises(FileError, match="are 'a', 'b'"):
        read(data, sheet="c")


def test_a_fault_in_a_workbook_has_the_sheets_row_number():
    with pytest.raises(FileError, match="row 7, column 'flow': 'oops'"):
        read(workbook(a={3: ["flow"], 4: [1], 5: [2], 6: ["oops"]}))


def test_a_stray_cell_far_from_the_table_does_not_exhaust_memory():
    with pytest.raises(FileError, match="a cell far outside its table"):
        read(workbook(a={0: [1], 1_000_000: [None] * 16_000 + [1]}))


def test_a_body_may_not_unpack_without_bound():
    with pytest.raises(FileError, match="more than 64 MiB"):
        read(gzip.compress(b"PAR1\x15" + bytes(65 * 2**20), 1))
    with pytest.raises(FileError, match="at most 1,000,000 rows"):
        read(parquet(value=np.zeros(3_000_000)))


def test_bodies_that_are_read_together_stay_apart():
    def values(k):
        return [set(read(parquet(value=np.full(20_000, k))).values) for _ in range(5)]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(values, range(3))) == [[{k}] * 5 for k in range(3)]
