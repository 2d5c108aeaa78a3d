import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from sohmm.filters.limits import MAX_SYMBOLS
from sohmm.service.dashboard.thinning import Thinner


def thin(values, buckets, columns, *, cuts=(), start=0, time=None, state=None, score=None):
    length = len(values)
    time = np.full(length, np.nan) if time is None else time
    state = np.ones(length, np.int64) if state is None else state
    score = np.full(length, np.nan) if score is None else score
    thinner = Thinner(start, start + length, buckets, columns)
    for first, end in pairwise(sorted({0, *cuts, length})):
        page = slice(first, end)
        thinner.add(start + first, values[page], time[page], state[page], score[page])
    return thinner.overview()


@pytest.mark.parametrize("seed", range(30))
def test_each_bucket_matches_a_plain_loop_however_history_is_paged(seed):
    random = np.random.default_rng(seed)
    length, buckets, start = (int(n) for n in random.integers(1, [400, 60, 1000]))
    values = random.standard_cauchy((length, 3))
    values[random.random(values.shape) < 0.4] = np.nan
    time, state = random.random(length), random.integers(0, 5, length)
    score = np.where(random.random(length) < 0.15, random.exponential(2, length), np.nan)
    cuts = random.integers(0, length, 6).tolist()

    overview = thin(
        values, buckets, [2, 0], cuts=cuts, start=start, time=time, state=state, score=score
    )

    firsts = range(0, length, overview.width)
    assert len(overview.time) == len(firsts) <= buckets
    assert [column.index for column in overview.columns] == [2, 0]
    anomalies = []
    for bucket, first in enumerate(firsts):
        rows = range(first, min(first + overview.width, length))
        assert overview.time[bucket] == time[first]
        assert overview.state_counts[bucket] == Counter(state[row] for row in rows)
        for column in overview.columns:
            seen = [x for x in values[rows, column.index] if not math.isnan(x)]
            assert column.low[bucket] == min(seen, default=None)
            assert column.high[bucket] == max(seen, default=None)
            assert column.mean[bucket] == (pytest.approx(sum(seen) / len(seen)) if seen else None)
        if raised := [row for row in rows if not math.isnan(score[row])]:
            worst = max(raised, key=lambda row: score[row])
            shown = [None if math.isnan(x) else x for x in values[worst, [2, 0]]]
            anomalies.append((start + worst, score[worst], shown))
    assert [(one.t, one.score, one.values) for one in overview.anomalies] == anomalies


def test_one_spike_and_one_brief_state_in_a_million_survive():
    values, state = np.zeros(1_000_000), np.ones(1_000_000, np.int64)
    values[[123_457, 765_431]] = 50, -70
    state[500_003] = 2
    overview = thin(values, 1000, [0], state=state)
    assert overview.columns[0].high[123] == 50
    assert overview.columns[0].low[765] == -70
    assert overview.state_counts[500] == {1: 999, 2: 1}


def test_the_largest_floats_do_not_overflow():
    assert thin(np.full(8, 1.7e308), 2, [0]).columns[0].mean == [1.7e308, 1.7e308]


@pytest.mark.parametrize(
    ("later", "columns"), [(np.ones((2, 3)), [2]), (["up", "up"], None)], ids=["vector", "symbols"]
)
def test_nulls_from_before_the_shape_was_known_are_missing(later, columns):
    thinner = Thinner(0, 4, 2, columns)
    for first, values in [(0, np.full(2, np.nan)), (2, later)]:
        thinner.add(first, values, np.zeros(2), np.ones(2, np.int64), np.zeros(2))
    overview = thinner.overview()
    if columns:
        assert overview.columns[0].mean == [None, 1]
    else:
        assert overview.symbol_counts == [{}, {0: 2}]


def test_symbols_are_counted_and_an_anomaly_names_its_own():
    score = np.where(np.arange(6) == 4, 0.5, np.nan)
    overview = thin(["a", "a", None, True, "b", "a"], 2, None, cuts=[4], score=score)
    assert overview.symbols == ["a", "true", "b"]
    assert overview.symbol_counts == [{0: 2}, {0: 1, 1: 1, 2: 1}]
    assert [(one.t, one.symbol) for one in overview.anomalies] == [(4, "b")]


def test_an_endless_alphabet_is_pooled():
    overview = thin([*map(str, range(500)), "0"], 1, None, cuts=[250])
    assert overview.symbols == [*map(str, range(MAX_SYMBOLS - 1)), None]
    assert overview.symbol_counts[0][0] == 2
    assert overview.symbol_counts[0][MAX_SYMBOLS - 1] == 500 - (MAX_SYMBOLS - 1)
