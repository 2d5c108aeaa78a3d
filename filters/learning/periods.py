"""The period at which a series repeats, and the harmonics that make its profile."""

import math

import numpy as np

from sohmm.filters.arrays import Complexes, Floats
from sohmm.filters.numerics.compiled import inner, kernel
from sohmm.filters.numerics.linear import plus, total_of

# A period is believed after this many cycles. Fewer are as often states taking turns.
LEAST_CYCLES = 3
# The least autocorrelation at the period, above that at the troughs on the way to it.
LEAST_ECHO = 0.15
# A harmonic is kept if its power is this many times that of so many neighbours on each side.
HARMONIC_POWER, AROUND = 7.0, 8


class Harmonics:
    """Those of a period that stand out in a (d, T) series, and by how many nats.

    Over whole cycles each harmonic is one Fourier coefficient, and the coefficients around it
    show what noise, trends and changes of regime would have put there.
    """

    def __init__(self, series: Floats, period: int) -> None:
        self.period, self.promise, self._cycles = period, 0.0, series.shape[1] // period
        if period > 1 and self._cycles > 1:
            recent = np.empty((len(series), self._cycles * period))
            _level_ends(series, period, recent)
            self._kept = np.empty((len(series), period // 2 + 1), complex)
            spectrum = np.fft.rfft(recent)
            self.promise = _keep_harmonics(spectrum, self._cycles, period, self._kept)

    def profile(self, last_slot: int) -> Floats:
        """(period, d), if there is any promise."""
        phases = (np.arange(self.period) - last_slot - 1) % self.period
        return np.ascontiguousarray(np.fft.irfft(self._kept, self.period).T[phases] / self._cycles)


@kernel
def _level_ends(series: Floats, period: int, out: Floats) -> None:
    """The latest whole cycles, less the line from the first one's mean to the last one's."""
    length = out.shape[1]
    for j in range(len(out)):
        line = series[j, series.shape[1] - length :]
        rise = 0.0
        for t in range(period):
            rise += line[length - period + t] - line[t]
        for t in range(length):
            out[j, t] = line[t] - line[0] - rise / ((length - period) * period) * t


@kernel
def _keep_harmonics(spectrum: Complexes, cycles: int, period: int, kept: Complexes) -> float:
    promise = 0.0
    for j in range(len(kept)):
        line, floor, kept[j, 0] = spectrum[j], 0.0, 0.0
        for place in range(1, len(line)):
            floor = max(floor, 1e-12 * _power(line[place]))
        for order in range(1, kept.shape[1]):
            noise, count = 0.0, 0
            for offset in range(-AROUND, AROUND + 1):
                if offset % cycles:
                    place = abs(order * cycles + offset)
                    noise += _power(line[max(min(place, cycles * period - place), 1)])
                    count += 1
            ratio = _power(line[order * cycles]) / (noise / count + floor + 1e-300)
            kept[j, order] = line[order * cycles] * (ratio / (1 + ratio) * (ratio > HARMONIC_POWER))
            # Higher harmonics count less, so that a multiple of the period does not tie with it.
            nats = count * math.log1p(ratio / count) if ratio > HARMONIC_POWER else 0.0
            promise += max(nats - HARMONIC_POWER, 0.0) / math.sqrt(order)
    return promise


@inner
def _power(coefficient: complex) -> float:
    return coefficient.real * coefficient.real + coefficient.imag * coefficient.imag


def best_period(series: Floats, current: int) -> Harmonics:
    """Of the present one and those that the series echoes at, or else 1."""
    lag, divisor, column = _echo(series)
    if not lag:
        return Harmonics(series, current)
    line, tried = series[column : column + 1] if current == 1 else series, dict[int, Harmonics]()

    def promise(period: int) -> float:
        if period not in tried:
            tried[period] = Harmonics(line, period)
        return tried[period].promise

    best = max(sorted({lag, divisor, current}), key=promise)
    # The peak of an echo may be a step or so out, which its harmonics show.
    for _ in range(min(best // 40, 3)):
        best = max(best, best - 1, min(best + 1, series.shape[1] // LEAST_CYCLES), key=promise)
    return tried[best] if len(line) == len(series) else Harmonics(series, best)


def _echo(series: Floats) -> tuple[int, int, int]:
    """The lag at which the series echoes itself most, or 0; its best divisor; and the column."""
    length = series.shape[1]
    longest = length // LEAST_CYCLES
    if longest < 4:
        return 0, 0, 0
    padded = np.zeros((len(series), 1 << math.ceil(math.log2(length + longest + 2))))
    _detrend(series, padded)
    spectrum = np.fft.rfft(padded)
    spectrum *= spectrum.conj()
    return _highest_echo(np.fft.irfft(spectrum), length, np.zeros(longest + 2))


@kernel
def _detrend(series: Floats, out: Floats) -> None:
    length = series.shape[1]
    for j in range(len(series)):
        mean, slope, middle = total_of(series[j]) / length, 0.0, (length - 1) / 2
        for t in range(length):
            slope = plus(slope, (series[j, t] - mean) * (t - middle))
        slope *= 12 / (length * (length * length - 1.0))
        for t in range(length):
            out[j, t] = series[j, t] - mean - slope * (t - middle)


@kernel
def _highest_echo(echo: Floats, length: int, rise: Floats) -> tuple[int, int, int]:
    """From each column's sums of lagged products, which become its rises above the troughs."""
    for j in range(len(echo)):
        scale, trough = length / (echo[j, 0] + 1e-200), math.inf
        for lag in range(len(rise)):
            correlation = echo[j, lag] * (scale / (length - lag))
            trough = min(trough, correlation)
            echo[j, lag] = min(correlation, 1.0) - trough
            rise[lag] = max(rise[lag], echo[j, lag]) if j else echo[j, lag]
    best, column = 1, 0
    for lag in range(1, len(rise) - 1):
        best = lag if _height(rise, lag) > _height(rise, best) else best
    if _height(rise, best) < max(LEAST_ECHO, 6 / math.sqrt(length)):
        return 0, 0, 0
    divisor = best
    for parts in range(2, best // 2 + 1):
        lag = round(best / parts)
        # A long period's peak is too broad and noisy to fall on the very lag.
        if (_height(rise, lag) if lag < 60 else rise[lag]) > 0.7 * rise[best]:
            divisor = lag
    for j in range(len(echo)):
        column = j if echo[j, best] > echo[column, best] else column
    return best, divisor, column


@inner
def _height(rise: Floats, lag: int) -> float:
    """0 unless it is a peak."""
    return float(rise[lag]) if rise[lag - 1] <= rise[lag] > rise[lag + 1] else 0.0
