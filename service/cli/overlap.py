"""Find where one run of rows lies in another, by a hash of each row."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sohmm.service.files.table import Chunk

Keys = NDArray[np.uint64]

_CONVINCING_ODDS = 1e4  # against a match of values alone being chance


def keys_of(chunk: Chunk, *, timed: bool) -> Keys:
    if isinstance(chunk.values, list):
        columns = [pl.Series(chunk.values, dtype=pl.String)]
    else:
        numbers = np.atleast_2d(chunk.values.T) + 0.0  # makes -0.0 plain zero
        columns = [pl.Series(column, nan_to_null=True) for column in numbers]
    if timed:
        columns.append(pl.Series(chunk.times, nan_to_null=True))
    return pl.DataFrame({str(n): c for n, c in enumerate(columns)}).hash_rows().to_numpy()


def match_ends(run: Keys, parts: Iterable[Keys]) -> Iterator[int]:
    """Yield the index just past each place where `run` occurs in the parts, joined."""
    needle, size = run.tobytes(), run.itemsize
    carried, offset = b"", 0
    for part in parts:
        haystack = carried + part.tobytes()
        at = haystack.find(needle)
        while at >= 0:
            if at % size == 0:
                yield offset + at // size + len(run)
            at = haystack.find(needle, at + 1)
        dropped = max(0, len(haystack) - len(needle) + size)
        carried, offset = haystack[dropped:], offset + dropped // size


def shared_length(earlier: Keys, later: Keys) -> int:
    """Return the length of the longest end of `earlier` with which `later` begins."""
    ending, beginning = memoryview(earlier.tobytes()), later.tobytes()
    for start in np.flatnonzero(earlier == later[0]):
        if beginning.startswith(ending[start * earlier.itemsize :]):
            return len(earlier) - int(start)
    return 0


def is_convincing(run: Keys, among: Keys) -> bool:
    """Whether `run` is too varied to have matched by chance, given how often rows repeat.

    Only changes of value count as evidence, since regimes repeat a value for long stretches.
    """
    counts = np.unique(_without_repeats(among), return_counts=True)[1].astype(float)
    pairs = counts.sum() * (counts.sum() - 1)
    chance_of_equal = ((counts * (counts - 1)).sum() + 1) / (pairs + 1)
    return len(_without_repeats(run)) * -math.log(chance_of_equal) >= math.log(_CONVINCING_ODDS)


def _without_repeats(keys: Keys) -> Keys:
    return np.append(keys[:1], keys[1:][keys[1:] != keys[:-1]])
