"""What some cycles have in common, from a smooth wave to a job that lasts one bin.

The mean cycle is taken apart by scale (a stationary wavelet transform). How the cycles differ at
each scale says what chance would put there, whatever the colour of the noise. A detail is kept as
far as it exceeds that: over the whole cycle by Wiener's rule, or in one place by the garrote.
"""

import math
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.baseline.scales import spread_of
from sohmm.filters.inference.effects import gain
from sohmm.filters.numerics.compiled import allocating, allocating_kernel, inner
from sohmm.filters.numerics.linear import place_of_most, plus, ranked, total_of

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


@allocating_kernel
def slow_level(line: Floats, bins: int) -> Floats:
    """A running median over one cycle, which follows a step. `line` is whole cycles, with gaps."""
    blocks, cycles = min(BLOCKS, bins), len(line) // bins
    means, usual = np.empty((cycles, blocks)), np.empty(blocks)
    for block in range(blocks):
        total = seen = 0.0
        for cycle in range(cycles):
            part = _block_of(line, bins, cycle * blocks + block)
            own = present = 0.0
            for value in part:
                own, present = (
                    own + (0.0 if math.isnan(value) else value),
                    present + (not math.isnan(value)),
                )
            means[cycle, block] = own / present if present else math.nan
            total, seen = total + (own / present if present else 0.0), seen + (present > 0)
        usual[block] = total / seen if seen else math.nan
    filled, places, size = np.empty(cycles * blocks), np.empty(cycles * blocks, np.int64), 0
    for place in range(cycles * blocks):
        own, stand_in = means[place // blocks, place % blocks], usual[place % blocks]
        # A gap would otherwise tilt the median toward the rest of the cycle.
        filled[size] = stand_in if math.isnan(own) else own
        size += not math.isnan(stand_in)
        places[place] = size - 1
    level, window = np.empty(len(line)), np.empty(size // cycles)
    for place in range(cycles * blocks):
        first = min(max(places[place] - len(window) // 2, 0), size - len(window))
        for i in range(len(window)):
            window[i] = filled[first + i]
        middle = ranked(window, len(window) // 2)
        below = (
            window[place_of_most(window[: len(window) // 2])] if len(window) % 2 == 0 else middle
        )
        part = _block_of(level, bins, place)
        for i in range(len(part)):
            part[i] = (middle + below) / 2
    return level


@allocating
def _block_of(line: Floats, bins: int, block: int) -> Floats:
    blocks = min(BLOCKS, bins)
    return line[-(-block * bins // blocks) : -(-(block + 1) * bins // blocks)]


def least_turns(is_declared: bool) -> float:
    return 1.25 if is_declared else 1.8


def common_profile(
    cycles: Floats, scale: Floats, least_noise: float, is_declared: bool
) -> Profile | None:
    """Of (cycles, bins) residuals with NaN for gaps. None if chance would explain it."""
    counts = (~np.isnan(cycles)).sum(axis=0)
    seen = counts[counts > 0]
    if len(seen) < 2 or (repeats := float(seen.sum()) / len(seen)) < least_turns(is_declared):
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
    apart, usual = np.where(is_usual, apart, 0.0), is_usual.sum(axis=0)
    shift = apart.sum(axis=0) / np.maximum(usual, 1)
    lines = np.concatenate([_bridged(pilot + shift, counts > 0)[None], (apart - shift) * is_usual])
    kept = _beyond_chance(lines, loudness, seen, least_noise)
    if not kept[0].any():
        return None
    common = kept[0] - kept[0, counts > 0].mean()
    return Profile(common, common - kept[1:] / np.maximum(usual - 1, 1))


def _is_periodic(cycles: Floats, counts: np.ndarray) -> bool:
    """Whether the mean cycle has more power than chance gives it, in some octave."""
    ordered, seen = np.sort(cycles[~np.isnan(cycles)]), counts[counts > 0]
    spikes, repeats = int(SPIKES * len(ordered)), float(seen.sum()) / len(seen)
    clipped = np.minimum(np.maximum(cycles, ordered[spikes]), ordered[-1 - spikes])
    is_present, lines = ~np.isnan(cycles), np.empty((len(cycles) + 1, len(counts)))
    lines[1:] = np.where(is_present, clipped - ordered.sum() / len(ordered), 0.0)
    lines[0] = lines[1:].sum(axis=0) / np.maximum(counts, 1)
    lines[1:] -= lines[0] * is_present
    spectra = np.fft.rfft(lines)
    octaves = 2 ** np.arange((spectra.shape[1] - 1).bit_length())
    power = np.add.reduceat(spectra.real**2 + spectra.imag**2, octaves, axis=1)
    noise = power[1:].sum(axis=0) * float((1 / seen).sum()) / len(seen) / (repeats - 1)
    widths = [min(octave, spectra.shape[1] - octave) for octave in octaves.tolist()]
    dofs = (max(2 * width * len(seen) / len(counts), 2) for width in widths)
    return bool((power[0] > noise * [_chance_ratio(d, repeats, EVIDENT) for d in dofs]).any())


@inner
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
    departures = np.where(counts > 0, within - smooth, 0.0)
    share = 1 - np.searchsorted(sizes, np.abs(departures) / 2) / (len(sizes) + 1)
    departures *= len(sizes) * share ** (counts - minority) < COINCIDENCE
    return smooth + departures, departures


def _bridged(line: Floats, is_known: np.ndarray) -> Floats:
    if is_known.all():
        return line
    bins = np.arange(len(line))
    return np.asarray(np.interp(bins, bins[is_known], line[is_known], period=len(line)))


@allocating_kernel
def _beyond_chance(lines: Floats, loudness: Floats, seen: Ints, least_noise: float) -> Floats:
    """The details of the mean, in the first line, that the others do not explain; and theirs.

    Spoils the lines. `seen` is the number of cycles in each bin that has any.
    """
    (size, bins), repeats, rarity = lines.shape, 0.0, 0.0
    kept, details = np.zeros((size, bins)), np.empty((size, bins))
    local, shares = np.empty(bins), np.empty(bins)
    for count in seen:
        repeats, rarity = repeats + count / len(seen), rarity + 1 / count / len(seen)
    step = 1
    while step == 1 or 2 * step < bins:
        for i in range(size):
            _take_details(lines[i], step, details[i])
            for b in range(bins):
                local[b] = local[b] + details[i, b] ** 2 * (rarity / (repeats - 1)) if i else 0.0
        usual = total = broad = 0.0
        for b in range(bins):
            usual = plus(usual, local[b] / loudness[b] ** 2)
        for b in range(bins):
            signal = details[0, b] ** 2
            noise = usual / len(seen) * loudness[b] ** 2 + 1e-3 * least_noise**2 / step + 1e-300
            shares[b] = 2 - 2 * SHARP * max(local[b], noise) / (signal + 1e-300)
            total = plus(total, signal / noise if shares[b] <= 0 else 0.0)
            broad = plus(broad, 1.0 * (shares[b] <= 0))
        ratio, dof = total / broad if broad else math.inf, max(len(seen) / (2 * step), 2.0)
        wiener = 1 - 1 / ratio if ratio > _chance_ratio(dof, repeats, LIKELY) else 0.0
        for i in range(size):
            for b in range(bins):
                kept[i, b] += details[i, b] * min(max(shares[b], wiener), 1.0)
        step *= 2
    return kept


@inner
def _take_details(line: Floats, step: int, details: Floats) -> None:
    """Move the finest scale out of a circular line. The last is all that is left but its mean."""
    bins = len(line)
    if 4 * step >= bins:
        mean = total_of(line) / bins
        for b in range(bins):
            details[b] = line[b] - mean
        return
    for b in range(step):
        details[b] = line[b] / 2 - (line[bins - step + b] + line[b + step]) / 4
        last = bins - 1 - b
        details[last] = line[last] / 2 - (line[last - step] + line[step - 1 - b]) / 4
    middle, after, inside = line[step:], line[2 * step :], details[step:]
    for b in range(len(after)):
        inside[b] = middle[b] / 2 - (line[b] + after[b]) / 4
    for b in range(bins):
        line[b] -= details[b]
