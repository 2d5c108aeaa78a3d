import math

import numpy as np
import pytest

from sohmm import OnlineHMM
from sohmm.service.feeding import Slice
from tests.service.support import regimes


@pytest.mark.parametrize("settings", [{}, {"transform": "log"}, {"columns": ["a"]}])
@pytest.mark.parametrize("has_times", [False, True])
def test_lone_numbers_are_recorded_as_a_batch_of_them_is(settings, has_times):
    values = [None, *regimes([50, 90], 30), 70, math.nan, 51]
    times = np.where(np.arange(len(values)) % 9, np.arange(len(values)), math.nan)
    whole = Slice(values, times if has_times else None, True, False).feed(OnlineHMM(**settings))
    engine = OnlineHMM(**settings)
    singles = [
        Slice([value], times[t : t + 1] if has_times else None, not t, False).feed(engine)
        for t, value in enumerate(values)
    ]
    assert [one.records.start for one in singles] == list(range(len(values)))
    assert b"".join(one.records.table.tobytes() for one in singles) == whole.records.table.tobytes()
    assert [event for one in singles for event in one.events] == whole.events
