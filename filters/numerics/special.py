"""Scalar mathematics for kernels: exp and log that vectorise, tail areas and random numbers."""

import math

import numpy as np

from sohmm.filters.numerics.compiled import inlined, inner, loose

_LN2 = math.log(2)
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


@inlined
def exp(x: float) -> float:
    """e**x to 1e-13 for x up to 700; about 1e-304 below -700. A library call stops SIMD."""
    x = min(max(x, -700.0), 700.0)
    twos = np.floor(x * (1 / _LN2) + 0.5)
    r = x - twos * _LN2
    power = np.int64((np.int64(twos) + 1023) << 52).view(np.float64)
    return float(_exp_series(r) * power)


@loose
def _exp_series(r: float) -> float:
    tail = 1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800))))
    series = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * tail)))
    return 1 + r * (1 + r * (0.5 + r * series))


@inlined
def log(x: float) -> float:
    """Natural log of a positive finite number to 1e-14, by the series of atanh."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (twos << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    return float(twos * _LN2 + 2 * s * _atanh_series(s * s))


@loose
def _atanh_series(z: float) -> float:
    tail = 1 / 9 + z * (1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17))))
    return 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * tail)))


@inlined
def uniform(seed: int, counter: int) -> float:
    """A number in (0, 1) that depends on its arguments alone, so there is no state to save."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(seed) * np.uint64(0xD1B54A32D192ED03)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return (float(bits >> np.uint64(12)) + 0.5) * 2.0**-52


@inner
def incomplete_beta(a: float, b: float, x: float, complement: float) -> float:
    """The regularised I_x(a, b), by its continued fraction. `complement` is 1 - x, unrounded."""
    if x <= 0 or complement <= 0:
        return 0.0 if x <= 0 else 1.0
    mirrored = x > (a + 1) / (a + b + 2)
    if mirrored:
        a, b, x, complement = b, a, complement, x
    log_front = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    front = math.exp(log_front + a * math.log(x) + b * math.log(complement)) / a
    upper, lower = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    fraction = lower
    for m in range(1, 2000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            lower = 1 / (1 + term * lower)
            upper = 1 + term / upper
            fraction *= upper * lower
        if abs(upper * lower - 1) < 1e-12:
            break
    return 1 - front * fraction if mirrored else front * fraction


@inlined
def normal_tail(z: float) -> float:
    return 0.5 * math.erfc(z * math.sqrt(0.5))


@inner
def chi_square_tail(statistic: float, dof: float) -> float:
    """P(X > statistic), by the cube-root approximation of Wilson and Hilferty."""
    variance = 2 / (9 * dof)
    return normal_tail(((statistic / dof) ** (1 / 3) - 1 + variance) / math.sqrt(variance))
