"""The engine beside other ways to follow a stream, by CPU time. Each round starts from nothing."""

import time
from collections.abc import Callable
from functools import partial

from changepoint import Bocpd, NormalGamma

from benchmarks.comparison import Row
from benchmarks.refitted import Refitted
from benchmarks.series import four_states
from benchmarks.timing import one_core
from benchmarks.timing import seconds as timed
from sohmm import OnlineHMM
from sohmm.filters.arrays import Floats

LENGTH = 200_000
# The peers get the start of the series, where they are quickest: BOCPD keeps every run length,
# and hmmlearn's window has yet to fill.
_BOCPD_LENGTH = 2000
_REFITTED_LENGTH = 10_000
_MEAN_STAY = 50

seconds = partial(timed, clock=time.process_time)


def measure(length: int = LENGTH) -> list[Row]:
    values = four_states(length)
    singles, start = values.tolist(), values[:_REFITTED_LENGTH]
    with one_core():
        Refitted().take(values[:100])  # loads its libraries
        plain = len(start) / seconds(Refitted(try_all=True).take, start)
        thrifty = len(start) / seconds(Refitted().take, start)
        bocpd = bocpd_rate(values)
        hmm = OnlineHMM()
        hmm.update_many(values)
        many = length / seconds(lambda: OnlineHMM().update_many(values), rounds=5)
        single = length / seconds(lambda: _call_each(OnlineHMM().update, singles), rounds=3)
    # Too few states would flatter the rate, so the count is shown with it.
    work = f"`update_many`, {length:,} values, {hmm.count} of 4 states found"
    return [
        Row(work, "BOCPD", many, bocpd, "/s", 20),
        Row(work, "hmmlearn, 1 to 12 states", many, plain, "/s", 100),
        Row(work, "hmmlearn, nearby counts", many, thrifty, "/s", 100),
        Row("`update`, one value a call", "BOCPD", single, bocpd, "/s", 3),
    ]


def bocpd_rate(values: Floats, rounds: int = 5) -> float:
    """Values a second of Bayesian online change point detection, in Rust."""
    start = values[:_BOCPD_LENGTH].tolist()

    def run() -> None:
        _call_each(Bocpd(prior=NormalGamma(), lam=_MEAN_STAY).step, start)

    return len(start) / seconds(run, rounds=rounds)


def _call_each(step: Callable[[float], object], values: list[float]) -> None:
    for value in values:
        step(value)
