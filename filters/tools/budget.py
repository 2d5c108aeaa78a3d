"""A bound on the work that a call may do, counted rather than timed so that results repeat."""

import math
from dataclasses import dataclass

from sohmm.filters.emissions.layout import REAL
from sohmm.filters.errors import InputError
from sohmm.filters.tools.series import Series

# What Python adds to a pass, in the same units: roughly nanoseconds of one core.
_OVERHEAD = 100_000


@dataclass
class Budget:
    work: float = math.inf
    """What is left. Another thread may set `cancelled` to end the call at its next pass."""
    cells: float = math.inf
    """The most rows times states, which bounds memory."""
    cancelled: bool = False

    def allows(self, work: float, cells: int) -> bool:
        return work <= self.work and cells <= self.cells

    def require(self, work: float, cells: int, remedy: str) -> None:
        if not self.allows(work, cells):
            excess = math.ceil(10 * max(work / self.work, cells / self.cells)) / 10
            raise InputError(f"this needs {excess:,g} times the work allowed: {remedy}")

    def spend(self, work: float) -> None:
        if self.cancelled:
            raise InputError("the work was cancelled")
        self.work -= work


def pass_work(series: Series, states: int) -> float:
    """Of one E-step and one M-step."""
    size, columns = len(series.rows.values), len(series.space.floor)
    a_row, a_state = 8.0 + states + 2 * size, 0.0
    if series.space.family == REAL:
        incomplete = series.rows.missing[series.rows.partial].sum(axis=1)
        a_row += 0.3 * size**2
        a_state = float((100 + 3 * columns**2 + incomplete**3).sum()) + 50 * size**2 + size**3 / 3
    return _OVERHEAD + states * (len(series) * a_row + a_state)


def guess_work(series: Series, states: int) -> float:
    """Of clustering the rows for one start."""
    coordinates = max(len(series.space.floor), series.space.symbols)
    return 4 * _OVERHEAD + 15.0 * states * len(series) * (2 + coordinates)
