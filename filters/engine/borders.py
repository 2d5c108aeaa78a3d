"""Dating a switch by its jump. Wide blocks, and states that follow their past, date it roughly."""

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.learning.model import Figures
from sohmm.filters.numerics.compiled import kernel

# A switch moves by at most this many rows.
REACH = 16
# It moves to a jump of this many spreads that makes most of the distance between the two levels.
JUMP, MOST = 5.0, 0.6


@kernel
def sharpen(states: Figures, values: Floats, path: Ints, smoothed: Floats) -> None:
    """Edit the (K, T) chances that gave `path`. The values are (d, T)."""
    settled = 0
    for t in range(1, len(path)):
        before, after, column, widest = path[t - 1], path[t], -1, JUMP
        for j in range(len(values) if before != after else 0):
            spread = states.spreads[before, j] + states.spreads[after, j]
            distance = 2 * abs(states.means[after, j] - states.means[before, j]) / spread
            column, widest = (j, distance) if distance > widest else (column, widest)
        if column < 0:
            settled = t if before != after else settled
            continue
        line, apart = values[column], states.means[after, column] - states.means[before, column]
        border = -1
        for row in range(max(t - REACH, settled + 1), min(t + REACH, len(path) - 1)):
            if row >= t and path[row + 1] != after:
                break
            is_lasting = (line[min(row + 1, len(line) - 1)] - line[max(row - 2, 0)]) / apart > MOST
            if is_lasting and (line[row] - line[row - 1]) / apart > MOST:
                border = row if border < 0 or abs(row - t) < abs(border - t) else border
        settled = t if border < 0 else border
        own, other = (after, before) if settled < t else (before, after)
        for row in range(min(t, settled), max(t, settled)):
            smoothed[own, row] += smoothed[other, row]
            smoothed[other, row] = 0.0
