"""Taking a known effect out of a value, on the scale where the noise is even.

An effect is in the values' units, as it would be at a typical level. A column's *scale* is a pair:
the share of an effect that adds, and the slope by which the rest multiplies. (1, 0) is additive,
and (0, 1 / level) is what logarithms would give. Either way states keep the user's units.

Each function takes numbers in a kernel, and arrays from Python.
"""

from typing import Any

import numpy as np

from sohmm.filters.numerics.compiled import inlined

# An effect shrinks a value to no less than this share, so that taking it out stays finite.
LEAST_GAIN = 0.02
# What instruments and exports write for "no reading": nines, the ends of integer types, whole or
# in tenths, and the fill values of SCPI, netCDF and 32-bit floats.
NO_READING = np.array(
    [
        *(-99, -99.9, -99.99, -999, -999.25, -999.9, -999.99, -9999, -9999.9, -99999, -999999),
        *(999.9, 9999, 9999.9, 99999, 999999),
        *(-32768, -32767, 32767, 65535, -3276.8, 3276.7, 6553.5, -(2**31), 2**31 - 1, 2**32 - 1),
        *(9.9e37, 9.91e37, 9.96921e36, -3.4028235e38, 3.4028235e38),
    ]
)
# Such a number means that only this many of a column's ranges outside it.
FAR = 3.0


@inlined
def gain(effect: Any, scale: Any) -> Any:
    return np.maximum(1 + scale[1] * effect, LEAST_GAIN)


@inlined
def take_out(value: Any, effect: Any, scale: Any) -> Any:
    return (value - scale[0] * effect) / gain(effect, scale)


def put_back(adjusted: Any, effect: Any, scale: Any) -> Any:
    return adjusted * gain(effect, scale) + scale[0] * effect


@inlined
def combined(first: Any, second: Any, scale: Any) -> Any:
    """The effect of taking out one and then the other."""
    return first + second + scale[1] * first * second


def relative(difference: Any, level: Any, scale: Any) -> Any:
    """A difference that was seen at some level, as it would be at the typical one."""
    return difference / np.maximum(scale[0] + scale[1] * level, LEAST_GAIN)


@inlined
def is_code(value: float) -> bool:
    found = False
    for i in range(len(NO_READING) if abs(value) >= 99 else 0):
        code = NO_READING[i]
        found |= abs(value - code) <= (1e-6 * abs(code) if abs(code) > 1e30 else 1e-4)
    return found


@inlined
def is_no_reading(value: float, low: float, high: float) -> bool:
    """Beside a column that has never varied, a positive code may be a switch's full scale."""
    reach = FAR * max(high - low, 0.0)
    is_far = value < low - reach or value > high + reach
    return is_far and (high > low or value < 0) and is_code(value)
