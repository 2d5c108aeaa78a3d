from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from sohmm import InputError, OnlineHMM
from sohmm.filters.forms.times import to_seconds

pytestmark = pytest.mark.filterwarnings("error")

MIDNIGHT = 1_798_848_000  # 2027-01-02T00:00:00Z
INDEX = pd.DatetimeIndex(["2027-01-02", None])


@pytest.mark.parametrize(
    "time",
    [
        MIDNIGHT,
        float(MIDNIGHT),
        np.int64(MIDNIGHT),
        Decimal(MIDNIGHT),
        "2027-01-02",
        "2027-01-02T00:00:00Z",
        "2027-01-02 00:00",
        "2027-01-02t00:00:00z",
        "20270102",
        "202701020000",
        "2026-W53-6",
        str(MIDNIGHT),
        f"{MIDNIGHT}.0",
        "2027/01/02 01:00 +01",
        "Sat, 02 Jan 2027 00:00:00 GMT",
        "2027-01-01T18:30:00.000000000-05:30",
        date(2027, 1, 2),
        datetime(2027, 1, 2),
        datetime(2027, 1, 2, 1, tzinfo=timezone(timedelta(hours=1))),
        np.datetime64("2027-01-02T00:00:00", "ns"),
        pd.Timestamp("2027-01-02T09:00", tz="Asia/Tokyo"),
    ],
    ids=repr,
)
def test_every_spelling_of_one_time(time):
    hmm = OnlineHMM()
    hmm.update(1.0, time)
    assert hmm.last_time == MIDNIGHT
    assert to_seconds([time], 1).tolist() == [MIDNIGHT]


@pytest.mark.parametrize(
    "nothing", [None, np.nan, pd.NaT, pd.NA, np.datetime64("NaT", "s")], ids=repr
)
def test_a_missing_time_keeps_the_last_one(nothing):
    hmm = OnlineHMM()
    assert np.isnan(hmm.update_many([1.0, 2.0], [MIDNIGHT, nothing]).time[1])
    hmm.update(3.0, nothing)
    assert hmm.last_time == MIDNIGHT


@pytest.mark.parametrize(
    "times",
    [
        INDEX,
        INDEX.tz_localize(UTC).tz_convert("America/New_York"),
        pd.Series(INDEX.tz_localize(UTC).tz_convert("Asia/Tokyo"), index=[5, 3]),
        INDEX.to_numpy().astype("datetime64[D]"),
        pd.Series([MIDNIGHT, None], dtype="Int64"),
        pd.Series(["2027-01-02", None]),
        pl.Series([datetime(2027, 1, 2), None]),
    ],
)
def test_every_spelling_of_many_times(times):
    assert np.array_equal(to_seconds(times, 2), [MIDNIGHT, np.nan], equal_nan=True)


def test_a_wild_first_time_does_not_block_continuous_dynamics():
    hmm = OnlineHMM(dynamics="continuous")
    hmm.update(1.0, "2072-01-01")
    with pytest.raises(InputError, match="go on with new_sequence"):
        hmm.update_many([2.0], [MIDNIGHT])
    hmm.update_many([2.0], [MIDNIGHT], new_sequence=True)
    hmm.update(3.0, MIDNIGHT + 1)
    assert hmm.last_time == MIDNIGHT + 1


def test_a_datetime_index_gives_the_times_unless_others_are_given():
    series = pd.Series([1.0, 2.0], pd.date_range("2027-01-02", periods=2, freq="250ms"))
    assert OnlineHMM().update_many(series).time.tolist() == [MIDNIGHT, MIDNIGHT + 0.25]
    assert OnlineHMM().update_many(series, [1, 2]).time.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([0], "list of 2"),
        (5, "list of 2"),
        ("ab", "list of 2"),
        (b"ab", "list of 2"),
        ({1.0, 2.0}, "list of 2"),
        ({1: 0, 2: 0}, "list of 2"),
        (np.array(5.0), "list of 2"),
        (np.zeros((2, 2)), "list of 2"),
        ([0, "02/01/2027"], r"times\[1\] must be ISO 8601"),
        ([0, "2 Jan 27"], r"times\[1\] must be ISO 8601"),
        ([0, "12:30"], r"times\[1\] must be ISO 8601"),
        ([0, "1801011200000"], r"times\[1\].*milliseconds"),
        ([0, True], r"times\[1\] must be"),
        ([0, [1]], r"times\[1\] must be"),
        ([0, np.zeros(2)], r"times\[1\] must be"),
        (np.arange(2).astype("timedelta64[ns]"), r"times\[0\] must be"),
        ([0, 1000 * MIDNIGHT], r"times\[1\].*milliseconds"),
        ([0.0, np.inf], r"times\[1\]"),
        ([0, 10**400], r"times\[1\]"),
        ([0, "9999-12-31"], r"times\[1\].*5138"),
    ],
)
def test_bad_times_are_refused_by_index(times, cause):
    with pytest.raises(InputError, match=cause):
        to_seconds(times, 2)
