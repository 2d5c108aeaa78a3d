"""`fit` beside hmmlearn, to the same likelihood, on one core: python -m benchmarks.fit_speed.

hmmlearn is restarted with new seeds until a run gets there. The first row counts all those runs
against our default of ten starts. The second counts only the run that got there, against one start.
"""

import logging
import time
from statistics import median

from hmmlearn.hmm import GaussianHMM
from threadpoolctl import threadpool_limits

from benchmarks.comparison import Row, print_comparison
from benchmarks.series import four_states
from sohmm import fit
from sohmm.filters.arrays import Floats

STATES = 4
_SAME = 0.05  # nats
_MOST_SEEDS = 20
_ROUNDS = 3


def measure(values: Floats | None = None) -> list[Row]:
    """Rates are values a second of processor time, on 100,000 values."""
    values = four_states(100_000) if values is None else values
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    with threadpool_limits(1):
        best = fit(values, STATES).log_likelihood
        runs = _hmmlearn_runs(values, best)
        pairs = {
            "10 starts": (_seconds(values, 10, best), sum(runs)),
            "1 start": (_seconds(values, 1, best), runs[-1]),
        }
    work = f"fit, {len(values):,} values, {STATES} states"
    return [
        Row(f"{work}, {starts}", "hmmlearn", len(values) / ours, len(values) / theirs, "/s", 3)
        for starts, (ours, theirs) in pairs.items()
    ]


def _seconds(values: Floats, starts: int, best: float) -> float:
    seconds = []
    for _ in range(_ROUNDS):
        began = time.process_time()
        reached = fit(values, STATES, starts=starts).log_likelihood
        seconds.append(time.process_time() - began)
        if reached < best - _SAME:
            raise RuntimeError(f"fit with {starts} starts reached {reached}, not {best}")
    return median(seconds)


def _hmmlearn_runs(values: Floats, best: float) -> list[float]:
    """The seconds of each run, up to the first that reaches the likelihood."""
    GaussianHMM(STATES, n_iter=1).fit(values[:1000, None])  # loads its libraries
    seconds = []
    for seed in range(_MOST_SEEDS):
        peer = GaussianHMM(STATES, n_iter=100, implementation="scaling", random_state=seed)
        began = time.process_time()
        peer.fit(values[:, None])
        seconds.append(time.process_time() - began)
        reached = peer.score(values[:, None])
        if reached > best + _SAME:
            raise RuntimeError(f"hmmlearn reached {reached}, above our {best}")
        if reached > best - _SAME:
            return seconds
    raise RuntimeError(f"hmmlearn did not reach {best} from {_MOST_SEEDS} seeds")


if __name__ == "__main__":
    print_comparison(measure())
