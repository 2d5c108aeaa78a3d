"""The baseline in a snapshot. All of it is durable."""

import math
from typing import Any

import numpy as np

from sohmm.filters import limits
from sohmm.filters.baseline.cycle import MOST_BINS
from sohmm.filters.baseline.terms import Baseline
from sohmm.filters.baseline.zones import Zone
from sohmm.filters.forms import checks, durations
from sohmm.filters.inference.window import Window


def arrays(baseline: Baseline) -> dict[str, np.ndarray]:
    named = {"datum": baseline.datum, "latest": baseline.latest, **baseline.response._asdict()}
    for place, cycle in enumerate(baseline.cycles):
        named |= {f"history{place}": cycle.history, f"profile{place}": cycle.profile}
    return {f"baseline.{name}": array for name, array in named.items()}


def describe(baseline: Baseline, window: Window) -> dict[str, Any]:
    return {
        "is_used": window.known.shape[1] > 0,
        "cycles": [[c.origin, c.first, len(c.history), len(c.profile)] for c in baseline.cycles],
        "zone": baseline.zone,
        "spacing": baseline.spacing,
        "fitted": baseline.fitted if math.isfinite(baseline.fitted) else None,
    }


def restore(baseline: Baseline, stored: dict[str, Any] | None, window: Window) -> int:
    """Give an empty baseline its shapes, and return how many known columns the window has."""
    if stored is None:
        return int(window.known.shape[1])
    columns, most = len(window.unit), 1e4 * limits.MAX_SECONDS
    for place, (cycle, sizes) in enumerate(zip(baseline.cycles, stored["cycles"], strict=True)):
        origin, first, rows, bins = sizes
        profile = np.zeros((checks.whole_number("bins", bins, 0, MOST_BINS), columns))
        rows = checks.whole_number(
            "bins", rows, 0, cycle._replace(profile=profile).capacity * (bins > 0)
        )
        baseline.cycles[place] = cycle._replace(
            origin=checks.number("origin", origin, -most, most),
            first=checks.whole_number("a bin", first, -(2**53), 2**53),
            history=np.zeros((rows, 2, columns), np.float32),
            profile=profile,
        )
    name, shift = stored["zone"]
    baseline.zone = Zone(durations.to_zone(name).key, checks.number("shift", shift, -most, most))
    baseline.spacing = checks.number("spacing", stored["spacing"], 0, most)
    if stored["fitted"] is not None:
        baseline.fitted = checks.number("fitted", stored["fitted"], -most, most)
    return max(int(window.known.shape[1]), columns * bool(stored["is_used"]))
