"""How far the densities may be believed about pairs of states. A pair is a record of CONTRAST."""

import math
from collections.abc import Sequence
from typing import Any

from sohmm.filters.arrays import Records
from sohmm.filters.numerics.compiled import inner

# Spreads between two states that single values show as a gap. A normal law cut in half shows 2.65,
# so less than that is faint. States that wander need more for each nat of misfit, up to a limit.
PLAIN, FAINT, PLAIN_MISFIT, ALWAYS_PLAIN = 3.0, 2.6, 0.4, 7.0
# Wander cannot explain a distance that is made at once, by this many of the usual changes.
STEP = 14.0
# Nats by which a visit must stand out, or a ripple would be two regimes.
VISIBILITY = 2.7
# How much two states' sequels must differ, and how much if they are faint, as halves of a bell are.
MEMORY, FAINT_MEMORY = 0.13, 0.25
# The halves of a uniform law are 3.46 spreads apart, and those of a small sample can be more.
# Up to here, their memory must be this many standard errors.
HALVES, MEMORY_ERRORS = 5.0, 3.0
# In this few rows no true states could show that, and a wrong label is soon merged back.
FEW_ROWS = 40
# States that exist are held to this share of each demand, so that labels do not come and go.
KEEPING = 0.65
# Misfit that a true model shows: nats in all, and nats a row from having picked its own rows.
CHANCE_MISFIT, ROW_MISFIT = 2.0, 0.005
# Misfit counts less beyond this distance, by this power, as it no longer explains the difference.
HEEDED_DISTANCE, HEEDED_POWER = 1.8, 6
# The misfit of the stream's other states counts as that of this many rows.
OTHERS_ROWS = 100.0
# Densities fit if their misfit is below this share of what a value says, or of a nat.
FITTING = 0.05


@inner
def is_step(pair: Any) -> bool:
    return bool(pair["step"] > STEP and pair["distance"] > HEEDED_DISTANCE)


@inner
def is_plain(pair: Any, misfit: float) -> bool:
    wander = 1 + PLAIN_MISFIT * max(misfit, 0.0)
    return bool(is_step(pair) or pair["distance"] > min(PLAIN * wander, ALWAYS_PLAIN))


@inner
def densities_fit(pair: Any) -> bool:
    is_visible = pair["visibility"] > KEEPING * VISIBILITY
    return bool(is_visible and pair["misfit"] < FITTING * max(pair["clarity"], 1.0))


@inner
def are_regimes(pair: Any, rigour: float) -> bool:
    """Whether a visit can be seen, and says something of what comes next. A mode does not."""
    clear = min(max((pair["distance"] - FAINT) / (HALVES - FAINT), 0.0), 1.0)
    memory = FAINT_MEMORY + clear * (MEMORY - FAINT_MEMORY)
    return bool(pair["visibility"] > rigour * VISIBILITY and pair["memory"] > rigour * memory)


@inner
def are_halves(pair: Any, rows: int) -> bool:
    """Whether states may be the halves of light-tailed noise, with a memory that is chance."""
    is_chance = pair["memory"] < MEMORY_ERRORS / rows**0.5
    return bool(pair["distance"] < HALVES and is_chance and rows > FEW_ROWS)


@inner
def distrust(pairs: Sequence[Any] | Records, rows: int, elsewhere: float) -> float:
    """Nats of misfit among some rows that may be all that their states are fitting."""
    share, total, nearest, are_plain = OTHERS_ROWS / (OTHERS_ROWS + rows), 0.0, math.inf, True
    for place in range(len(pairs)):
        pair = pairs[place]
        misfit = pair["misfit"] + share * max(elsewhere - pair["misfit"], 0.0)
        total, nearest = total + misfit, min(nearest, pair["distance"])
        are_plain &= is_plain(pair, misfit)
    if are_plain:
        return 0.0
    excess = max((total / len(pairs) - ROW_MISFIT) * rows - CHANCE_MISFIT, 0.0)
    return float(excess / max(nearest / HEEDED_DISTANCE, 1.0) ** HEEDED_POWER)
