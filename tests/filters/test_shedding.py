import numpy as np
import pytest

from sohmm import OnlineHMM
from sohmm.filters.shedding import Shed, ShedError, drop_ladders
from tests.filters import streams

RANDOM = np.random.default_rng(0)
PATH = streams.markov_path(3900, [150, 150], RANDOM)
RHYTHMS = np.sin(np.cumsum(0.3 * PATH**2)) + RANDOM.normal(0, 0.1, len(PATH))
HOURS = np.arange(len(PATH))
DAILY = 5 * np.sin(HOURS * np.pi / 12) + 20 * PATH + RANDOM.normal(size=len(PATH))
TIMES = (1.8e9 + 3600 * HOURS).tolist()
CASES = {
    "scalar": streams.stream("scalar", "semi_markov", PATH),
    "partial": streams.stream("partial", "continuous", PATH),
    "counts": streams.stream("counts", "markov", PATH),
    "categories": streams.stream("categories", "markov", PATH),
    "rhythms": streams.Stream({}, RHYTHMS.tolist(), TIMES, PATH),
    "daily": streams.Stream({}, DAILY.tolist(), TIMES, PATH),
    "counter": streams.Stream({"transform": "rate"}, DAILY.cumsum().tolist(), TIMES, PATH),
}


@pytest.mark.parametrize("name", CASES)
def test_a_shed_stream_gives_the_same_results_until_it_gives_up(name):
    stream, start = CASES[name], 3000
    whole = stream.fresh()
    stream.feed(whole, 0, start)
    shed, taken, losses = None, 0, 0
    for t in range(start, len(PATH)):
        shed = shed or Shed(OnlineHMM.from_bytes(whole.to_bytes()))
        expected = streams.published(stream.feed(whole, t, t + 1))
        try:
            assert streams.published(stream.feed(shed, t, t + 1)) == expected
            taken += 1
        except ShedError:
            shed, losses = None, losses + 1
        if shed and t % 50 == 0:
            shed.trim()
            assert shed.forecast(1).steps
    assert 0 < losses < taken / 4


def test_a_full_window_ends_a_shed_stream_that_is_frozen_at_the_same_value():
    values = RANDOM.uniform(size=5000).tolist()
    whole = OnlineHMM()
    whole.update_many(values[:600])
    whole.learning = False
    whole.update_many(values[600:3000])
    shed, clock = Shed(OnlineHMM.from_bytes(whole.to_bytes())), whole._engine.clock
    with pytest.raises(ShedError):
        for value in values[3000:]:
            before = clock.size
            whole.update(value), shed.update(value)
    assert clock.size < before


def test_a_shed_stream_is_small_and_cannot_be_saved():
    stream = CASES["counter"]
    whole = stream.fresh()
    whole.update_many(stream.values, 1.8e9 + 15 * HOURS)
    assert whole.nbytes > 500_000
    shed = Shed(whole)
    assert shed.nbytes < 100_000  # or 10,000 would not fit in the service's default cache
    with pytest.raises(ShedError):
        shed.to_bytes()


def test_dropping_the_ladders_changes_no_result():
    stream = CASES["rhythms"]
    kept, dropped = stream.fresh(), stream.fresh()
    batches = []
    for start in range(0, 1000, 25):
        batches.append(stream.feed(dropped, start, start + 25))
        drop_ladders(dropped)
    assert streams.published(*batches) == streams.published(stream.feed(kept, 0, 1000))
    assert dropped.nbytes < kept.nbytes
