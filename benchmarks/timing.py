"""Timing work on one core."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

from threadpoolctl import threadpool_limits

from benchmarks.report import usable_cores
from sohmm.filters.warm_up import warm_up


@contextmanager
def one_core() -> Iterator[None]:
    """Load the kernels, stop libraries from using threads, and stay on a core where that can be."""
    warm_up()
    with threadpool_limits(1), ExitStack() as afterwards:
        if hasattr(os, "sched_setaffinity"):
            cores = usable_cores()
            afterwards.callback(os.sched_setaffinity, 0, cores)
            os.sched_setaffinity(0, {max(cores)})
        yield


def seconds(
    work: Callable[..., object],
    *arguments: object,
    rounds: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The median time, by the wall clock unless another is given."""
    taken = []
    for _ in range(rounds):
        began = clock()
        work(*arguments)
        taken.append(clock() - began)
    return median(taken)
