"""How far the densities may be believed about pairs of states. Each takes records of CONTRAST."""

from typing import Any

import numpy as np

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


def is_plain(figures: Any) -> Any:
    wander = 1 + PLAIN_MISFIT * np.maximum(figures["misfit"], 0.0)
    return is_step(figures) | (figures["distance"] > np.minimum(PLAIN * wander, ALWAYS_PLAIN))


def is_step(figures: Any) -> Any:
    return (figures["step"] > STEP) & (figures["distance"] > HEEDED_DISTANCE)


def are_regimes(figures: Any, rigour: float = 1.0) -> Any:
    """Whether a visit can be seen, and says something of what comes next. A mode does not."""
    memory = np.interp(figures["distance"], (FAINT, HALVES), (FAINT_MEMORY, MEMORY))
    return (figures["visibility"] > rigour * VISIBILITY) & (figures["memory"] > rigour * memory)


def are_halves(figures: Any, rows: int) -> Any:
    """Whether states may be the halves of light-tailed noise, with a memory that is chance."""
    is_chance = figures["memory"] < MEMORY_ERRORS / rows**0.5
    return (figures["distance"] < HALVES) & is_chance & (rows > FEW_ROWS)


def distrust(figures: Any, rows: int, elsewhere: float = 0.0) -> float:
    """Nats of misfit among some rows that may be all that their states are fitting."""
    figures = np.array(figures, ndmin=1)
    share = OTHERS_ROWS / (OTHERS_ROWS + rows)
    figures["misfit"] += share * np.maximum(elsewhere - figures["misfit"], 0.0)
    if is_plain(figures).all():
        return 0.0
    excess = max((figures["misfit"].mean() - ROW_MISFIT) * rows - CHANCE_MISFIT, 0.0)
    return float(excess / max(figures["distance"].min() / HEEDED_DISTANCE, 1.0) ** HEEDED_POWER)
