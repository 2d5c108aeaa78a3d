"""Whether events come when something has happened, and only then. The peer raises none."""

from typing import Any

import numpy as np

from benchmarks.accuracy.methods import Method
from benchmarks.accuracy.scores import nab
from sohmm import OnlineHMM
from sohmm.filters.arrays import Floats, Ints

Marks = dict[str, Any]
"""A series' `incidents` as windows, and where they are known its `changes` and `faint` ones."""

_REGIME_EVENTS = {"state_born", "state_changed"}
_WARM_UP = 0.1  # of a series, in which it meets its ordinary regimes
_SETTLING = 150  # values after a marked change in which an event is not false


def in_steady(values: Floats, _: Method) -> tuple[float, ...]:
    start = int(_WARM_UP * len(values))
    found = _raised(values, None, _REGIME_EVENTS, {"anomaly"})
    return tuple(1000 * np.count_nonzero(t > start) / (len(values) - start) for t in found)


def false_changes(values: Floats, times: Floats | None, marks: Marks, _: Method) -> tuple[float]:
    """Regime events a thousand values, outside the warm-up, incidents and marked changes."""
    is_excused = np.arange(len(values)) <= _WARM_UP * len(values)
    changes = [(t, t + _SETTLING) for t in marks["changes"] + marks.get("faint", [])]
    for first, last in marks["incidents"] + changes:
        is_excused[first : last + 1] = True
    (found,) = _raised(values, times, _REGIME_EVENTS)
    return (1000 * np.count_nonzero(~is_excused[found]) / len(values),)


def incidents(
    values: Floats, times: Floats | None, windows: list[list[int]], _: Method
) -> tuple[float, ...]:
    """An alarm is an anomaly or the birth of a state."""
    return nab(windows, _raised(values, times, {"anomaly", "state_born"})[0], len(values))


def verdict(means: Floats) -> str:
    """The raw score on a scale from raising no alarm to finding every incident at its start."""
    count, _, _, raw = means.tolist()
    return f"standard score: {50 * (raw / count + 1):.1f}" if count else "no incidents"


def _raised(values: Floats, times: Floats | None, *kinds: set[str]) -> list[Ints]:
    """For each set of types, the indices at which such events were decided."""
    events = OnlineHMM().update_many(values, times).events
    return [np.unique([e.t for e in events if e.type in types]).astype(int) for types in kinds]
