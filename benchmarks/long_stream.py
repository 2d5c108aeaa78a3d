"""One stream of ten million values: nothing about it should grow with its age."""

import resource
from collections.abc import Iterator
from itertools import pairwise

from benchmarks.report import figure, megabytes
from benchmarks.series import four_states
from benchmarks.timing import one_core, seconds
from sohmm import OnlineHMM

PIECE = 100_000
_MARKS = (0, 1, 2, 10, 90, 100)  # in pieces

HEADER = [
    "values",
    "µs a value",
    "model, kB",
    "process peak, MB",
    "snapshot, kB",
    "states",
    "labels issued",
]


def rows(piece: int = PIECE) -> Iterator[list[str]]:
    """The cost is the mean over a stretch, and the rest is read at its end."""
    hmm = OnlineHMM()
    with one_core():
        for start, end in pairwise(_MARKS):
            pieces = (four_states(piece, seed) for seed in range(start, end))
            spent = sum(seconds(hmm.update_many, values) for values in pieces)
            yield [
                f"{start * piece:,} to {end * piece:,}",
                figure(1e6 * spent / ((end - start) * piece)),
                figure(hmm.nbytes / 1000),
                figure(megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)),
                figure(len(hmm.to_bytes()) / 1000),
                str(hmm.count),
                str(len(hmm.states().states)),
            ]
