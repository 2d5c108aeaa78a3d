"""What some cycles have in common, from a smooth wave to a job that lasts one bin.

The mean cycle is taken apart by scale (a stationary wavelet transform). How the cycles differ at
each scale says what chance would put there, whatever the colour of the noise. A detail is kept as
far as it exceeds that: over the whole cycle by Wiener's rule, or in one place by the garrote.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sohmm.filters.arrays import Floats
from sohmm.filters.baseline.scales import spread_of
from sohmm.filters.inference.effects import gain

# Nats by which some scale must stand out for there to be a season, and any other to be kept.
EVIDENT, LIKELY = 3.0, 0.2
# Squared standard errors at which a detail stands alone.
SHARP = 25.0
# Robust standard deviations beyond which a cycle's departure from the rest is an incident.
CLIP = 3.5
# The share at each end that has no say in whether there is a season, unless it recurs on time...
SPIKES = 0.02
# ...which bursts would do somewhere in the cycle with less than this chance.
COINCIDENCE = 0.03
# The slow level is a running median of this many blocks a cycle.
BLOCKS = 24


class Profile(NamedTuple):
    common: Floats  # (bins,) with a mean of zero
    held_out: Floats  # (cycles, bins) what the other cycles say of each


def slow_level(line: Floats, bins: int) -> Floats:
    """A running median over one cycle, which follows a step. `line` is whole cycles, with gaps."""
    blocks, is_present = min(BLOCKS, bins), ~np.isnan(line)
    block = np.arange(len(line)) * blocks // bins
    counts = np.bincount(block, is_present)
    with np.errstate(invalid="ignore"):
        means = (np.bincount(block, np.where(is_present, line, 0.0)) / counts).reshape(-1, blocks)
        # A gap would otherwise tilt the median toward the rest of the cycle.
        usual = np.nansum(means, axis=0) / np.count_nonzero(~np.isnan(means), axis=0)
    filled = np.where(np.isnan(means), usual, means)[:, ~np.isnan(usual)]
    size = filled.shape[1]
    ordered = np.sort(sliding_window_view(filled.ravel(), size), axis=1)
    medians = (ordered[:, size // 2] + ordered[:, (size - 1) // 2]) / 2
    places = np.cumsum(np.tile(~np.isnan(usual), len(means))) - 1 - size // 2
    return np.asarray(medians[np.clip(places, 0, len(medians) - 1)][block])


def common_profile(
    cycles: Floats, scale: Floats, least_noise: float, is_declared: bool
) -> Profile | None:
    """Of (cycles, bins) residuals with NaN for gaps. None if chance would explain it."""
    counts = np.count_nonzero(~np.isnan(cycles), axis=0)
    seen = counts[counts > 0]
    if len(seen) < 2 or (repeats := float(seen.mean())) < (1.25 if is_declared else 1.8):
        return None
    is_broad = is_declared or _is_periodic(cycles, counts)
    if not is_broad and repeats < 2.5:
        return None
    pilot, departures = _majority(cycles, counts)
    apart, loudness = cycles - pilot, gain(pilot, scale)
    sizes = np.abs(apart) / loudness
    reach = CLIP * spread_of(sizes[~np.isnan(sizes)], least_noise)
    if not (is_broad or (np.abs(departures) > 2 * reach * loudness).any()):
        return None
    is_usual = sizes <= reach
    apart, usual = np.where(is_usual, apart, 0.0), np.count_nonzero(is_usual, axis=0)
    shift = apart.sum(axis=0) / np.maximum(usual, 1)
    lines = np.vstack([_bridged(pilot + shift, counts > 0), (apart - shift) * is_usual])

    kept = np.zeros_like(lines)
    for octave, details in enumerate(_details(lines)):
        signal = details[0] ** 2
        local = (details[1:] ** 2).sum(axis=0) * float((1 / seen).mean()) / (repeats - 1)
        noise = float((local / loudness**2).sum()) / len(seen) * loudness**2
        noise += 1e-3 * least_noise**2 / 2**octave + 1e-300
        garrote = 1 - SHARP * np.maximum(local, noise) / (signal + 1e-300)
        broad, dof = (signal / noise)[garrote <= 0], max(len(seen) / 2 ** (octave + 1), 2.0)
        ratio = float(broad.mean()) if len(broad) else math.inf
        wiener = 1 - 1 / ratio if ratio > _chance_ratio(dof, repeats, LIKELY) else 0.0
        kept += details * np.clip(np.maximum(2 * garrote, wiener), 0.0, 1.0)
    if not kept[0].any():
        return None
    common = kept[0] - kept[0, counts > 0].mean()
    return Profile(common, common - kept[1:] / np.maximum(usual - 1, 1))


def _is_periodic(cycles: Floats, counts: np.ndarray) -> bool:
    """Whether the mean cycle has more power than chance gives it, in some octave."""
    ordered, seen = np.sort(cycles[~np.isnan(cycles)]), counts[counts > 0]
    spikes, repeats = int(SPIKES * len(ordered)), float(seen.mean())
    clipped = np.clip(cycles, ordered[spikes], ordered[-1 - spikes]) - ordered.mean()
    mean = np.nan_to_num(clipped).sum(axis=0) / np.maximum(counts, 1)
    spectra = np.fft.rfft(np.vstack([mean, np.nan_to_num(clipped - mean)]))
    octaves = 2 ** np.arange((spectra.shape[1] - 1).bit_length())
    power = np.add.reduceat(spectra.real**2 + spectra.imag**2, octaves, axis=1)
    noise = power[1:].sum(axis=0) * float((1 / seen).mean()) / (repeats - 1)
    dofs = np.maximum(2 * np.diff(octaves, append=spectra.shape[1]) * len(seen) / len(counts), 2)
    return bool((power[0] > noise * [_chance_ratio(d, repeats, EVIDENT) for d in dofs]).any())


def _chance_ratio(dof: float, repeats: float, nats: float) -> float:
    """Roughly the quantile of Fisher's F that is this many nats unlikely."""
    within = dof * (repeats - 1)
    return 1 + within / dof * math.expm1(min(2 * (nats + math.sqrt(2 * nats * dof)) / within, 50.0))


def _majority(cycles: Floats, counts: np.ndarray) -> tuple[Floats, Floats]:
    """A smooth curve, left where more cycles leave it than would by chance; and by how much."""
    ordered, bins, last = np.sort(cycles, axis=0), np.arange(len(counts)), np.maximum(counts - 1, 0)
    medians = _bridged((ordered[last // 2, bins] + ordered[counts // 2, bins]) / 2, counts > 0)
    taps = np.arange(-3, 4)[:, None] * max(len(bins) // (6 * BLOCKS), 1)
    # Where the line is steady from bin to bin, this median is the middle tap, so edges stay sharp.
    smooth = np.sort(medians[(bins + taps) % len(bins)], axis=0)[3] if len(bins) > 48 else medians
    minority = np.maximum(counts - 2, 0) // 2
    within = np.minimum(np.maximum(smooth, ordered[minority, bins]), ordered[last - minority, bins])
    sizes = np.sort(np.abs(cycles - within)[~np.isnan(cycles)])
    departures = np.nan_to_num(within - smooth)
    share = 1 - np.searchsorted(sizes, np.abs(departures) / 2) / (len(sizes) + 1)
    departures *= len(sizes) * share ** (counts - minority) < COINCIDENCE
    return smooth + departures, departures


def _bridged(line: Floats, is_known: np.ndarray) -> Floats:
    if is_known.all():
        return line
    bins = np.arange(len(line))
    return np.asarray(np.interp(bins, bins[is_known], line[is_known], period=len(line)))


def _details(lines: Floats) -> list[Floats]:
    """From the finest scale up. They sum to the lines less their means."""
    details, bins, step = [], lines.shape[1], 1
    while 4 * step < bins:
        around = np.concatenate([lines[:, -step:], lines, lines[:, :step]], axis=1)
        details.append(lines / 2 - (around[:, :bins] + around[:, 2 * step :]) / 4)
        lines, step = lines - details[-1], 2 * step
    return [*details, lines - lines.mean(axis=1, keepdims=True)]
