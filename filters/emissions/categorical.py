"""Categories: symbol frequencies, leaning on the stream's overall ones.

Symbols are coded in order of appearance. The next unused code stands for every unseen symbol,
and the last code of all is the "other" bucket of a full alphabet.
"""

import math

from sohmm.filters import special
from sohmm.filters.arrays import Floats
from sohmm.filters.compiled import inner
from sohmm.filters.emissions.layout import Densities, Rows

# A state's frequencies lean on the background's with the weight of this many observations.
PRIOR_WEIGHT = 1.0


@inner
def log_densities(densities: Densities, slot: int, symbols: int, rows: Rows, out: Floats) -> None:
    for t in range(len(out)):
        out[t] = special.log(densities.location[slot, min(int(rows.values[0, t]), symbols)])


@inner
def set_probabilities(
    densities: Densities, slot: int, count: float, frequencies: Floats, prior: Floats
) -> float:
    """Set a slot from observed frequencies and return what its parameters cost."""
    used = 0.0
    for code in range(len(frequencies)):
        seen = count * frequencies[code]
        densities.location[slot, code] = (seen + PRIOR_WEIGHT * prior[code]) / (
            count + PRIOR_WEIGHT
        )
        used += min(seen, 1.0)
    return 0.5 * max(used - 1, 1.0) * math.log(1 + count)


@inner
def set_background(densities: Densities, slot: int, symbols: int) -> None:
    """Every known symbol, and one unseen, is equally likely."""
    codes = densities.location.shape[1]
    for code in range(codes):
        densities.location[slot, code] = 1 / min(symbols + 1, codes) if code <= symbols else 0.0
