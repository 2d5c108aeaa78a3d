"""Seasonal cycles: finding the period, and the profile that all states share."""

import math

import numpy as np

from sohmm.filters.arrays import Floats, Ints

# A period is believed after this many cycles.
LEAST_CYCLES = 3
# The least autocorrelation at the period, above that at the troughs on the way to it.
LEAST_ECHO = 0.15
# A harmonic is kept if its power is this many times that of its neighbours in the spectrum.
HARMONIC_POWER = 7.0


def on_slots(values: Floats, slots: Ints) -> Floats:
    """Place (d, T) values on their time slots, clipping spikes and bridging gaps."""
    low, high = np.quantile(values, [0.005, 0.995], axis=1, keepdims=True, method="nearest")
    values = np.clip(values, low, high)
    if slots[-1] - slots[0] == len(slots) - 1:
        return values
    order = np.argsort(slots, kind="stable")
    grid = np.arange(max(slots.min(), slots.max() - 2 * len(slots)), slots.max() + 1)
    return np.array([np.interp(grid, slots[order], line[order]) for line in values])


def profile(series: Floats, last_slot: int, period: int) -> tuple[Floats, float]:
    """Return a (period, d) profile from the harmonics that stand out, and what it gains in nats.

    Over whole cycles each harmonic is one Fourier coefficient, and the coefficients around it
    show what noise, trends and changes of regime would have put there.
    """
    cycles = series.shape[1] // period
    if cycles < 2:
        return np.zeros((period, len(series))), 0.0
    recent = series[:, -cycles * period :]
    rise = recent[:, -period:].mean(axis=1) - recent[:, :period].mean(axis=1)
    recent = recent - np.outer(rise / (cycles - 1) / period, np.arange(recent.shape[1]))
    spectrum = np.fft.rfft(recent - recent.mean(axis=1, keepdims=True))
    power = np.abs(spectrum) ** 2
    harmonics = np.arange(1, period // 2 + 1) * cycles
    offsets = np.array([k for k in range(-8, 9) if k % cycles])
    around = np.abs(harmonics[:, None] + offsets)
    around = np.maximum(np.minimum(around, recent.shape[1] - around), 1)
    noise = power[:, around].mean(axis=2) + 1e-12 * power.mean(axis=1, keepdims=True) + 1e-300
    ratio = power[:, harmonics] / noise
    # Harmonics come in families: a sharp daily spike has many, each of modest power.
    kept = np.where(ratio > HARMONIC_POWER, 1 - 1 / np.maximum(ratio, 1), 0.0)
    shape = np.fft.irfft(np.pad(spectrum[:, harmonics] * kept, ((0, 0), (1, 0))), period) / cycles
    dof = len(offsets)
    gain = np.maximum(dof * np.log1p(ratio / dof) - HARMONIC_POWER, 0.0) / np.sqrt(
        harmonics // cycles
    )
    return np.ascontiguousarray(np.roll(shape, last_slot + 1, axis=1).T), float(gain.sum())


def candidate_periods(series: Floats) -> list[int]:
    """The lags at which the series echoes itself most."""
    length = series.shape[1]
    longest = int(length / LEAST_CYCLES)
    if longest < 4:
        return []
    steps = np.arange(length) - (length - 1) / 2
    centred = series - series.mean(axis=1, keepdims=True)
    centred -= np.outer(centred @ steps / (steps @ steps), steps)
    size = 1 << math.ceil(math.log2(length + longest + 2))
    echo = np.fft.irfft(np.abs(np.fft.rfft(centred, size)) ** 2)[:, : longest + 2]
    echo = echo / (echo[:, :1] + 1e-300) * length / (length - np.arange(longest + 2))
    rise = (echo - np.minimum.accumulate(echo, axis=1)).max(axis=0)
    peaks = 1 + np.flatnonzero((rise[1:-1] >= rise[:-2]) & (rise[1:-1] > rise[2:]))
    peaks = peaks[rise[peaks] > max(LEAST_ECHO, 4 / math.sqrt(length))]
    if not len(peaks):
        return []
    best = peaks[rise[peaks].argmax()]
    found = {int(best)}
    for divisor in range(2, 1 + best // 2):
        if rise[round(best / divisor)] > 0.7 * rise[best]:
            found = {int(best), round(best / divisor)}
    return sorted(
        {p + k for p in found for k in range(-(p // 40), p // 40 + 1) if 2 <= p + k <= longest}
    )
