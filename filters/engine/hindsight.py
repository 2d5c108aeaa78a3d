"""Hindsight: labels for stored values under the current model, using later values too."""

from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.engine.borders import sharpen
from sohmm.filters.engine.engine import Engine
from sohmm.filters.forms.results import Hindsight
from sohmm.filters.inference.ladder import climb
from sohmm.filters.inference.window import Window, grown, load, readjust
from sohmm.filters.labels.covering import by_label
from sohmm.filters.learning import stream
from sohmm.filters.learning.trial import Trial, make_block

# Values this far away no longer change a label, so a stream can be smoothed in pieces.
MARGIN = 512
PIECE = 16384


class Stretch(NamedTuple):
    """Some of a stream's (n, d) values as they are modelled, from index `start`."""

    values: Floats
    times: Floats
    start: int
    restarts: Flags

    def cut(self, first: int, end: int) -> "Stretch":
        span = slice(first, end)
        return Stretch(self.values[span], self.times[span], self.start + first, self.restarts[span])


def hindsight(engine: Engine, stretch: Stretch, detail: bool = False) -> Hindsight:
    own, length = np.array(engine.registry.labels or [1]), len(stretch.values)
    labels = np.unique(own)
    states, probability = np.zeros(length, np.int64), np.ones(length)
    chances = np.ones((len(labels) * detail, length))
    for first in range(0, length if len(labels) > 1 else 0, PIECE):
        low, last = max(first - MARGIN, 0), min(first + PIECE, length)
        smoothed = _smooth(engine, stretch.cut(low, last + MARGIN))
        smoothed = by_label(own, smoothed[:, first - low : last - low])[1]
        states[first:last] = _lasting(smoothed.argmax(axis=0), engine.settings.min_duration or 1)
        probability[first:last] = smoothed[states[first:last], np.arange(last - first)]
        chances[:, first:last] = smoothed[: len(chances)]
    each = dict(zip(labels.tolist(), chances, strict=False))
    return Hindsight(stretch.start, labels[states], probability, each)


def _with_effects(engine: Engine, stretch: Stretch) -> Floats:
    """Values that come without their times get them from the window, at the usual spacing."""
    baseline, window, times = engine.learner.baseline, engine.live.window, stretch.times
    marks = window.marks[: engine.clock.size]
    if np.isnan(times).all() and len(marks := marks[~np.isnan(marks["time"])]):
        indices = stretch.start + np.arange(len(times))
        beyond = indices - np.clip(indices, marks["t"][0], marks["t"][-1])
        times = np.interp(indices, marks["t"], marks["time"]) + beyond * baseline.spacing
    unknown = np.full(len(baseline.latest), np.nan)
    given = baseline.completed(times, stretch.values[:, len(window.unit) :], unknown)
    return baseline.beside(stretch.values, given, window.scale)


def window_of(engine: Engine, stretch: Stretch) -> Window:
    """The values that are present, in the stream's units and less all known effects."""
    own, (values, times, start, restarts) = engine.live.window, stretch
    if own.known.shape[1]:
        values = _with_effects(engine, stretch)
    window = stream.new_window(engine.settings, len(values) + 1, len(own.unit), own.spans)
    window = window._replace(
        known=own.known[:1], unit=own.unit, scale=own.scale, span=own.span, season=own.season
    )
    window.clock.t = window.clock.slot = start - 1
    window.clock.origin = engine.clock.origin
    window = grown(window, len(values))
    load(window, values, times, restarts)
    readjust(window)
    return window


def _smooth(engine: Engine, stretch: Stretch) -> Floats:
    """Return (K, n) posteriors. A missing value takes that of the next value that is present."""
    live, model, values, start = engine.live, engine.model(), stretch.values, stretch.start
    window = window_of(engine, stretch)
    size = window.clock.size
    if not size:
        shares = model.figures.sizes / model.total.level.count.sum()
        return np.repeat(shares[:, None], len(values), axis=1)
    block = make_block(window, 0, live.space, 1.0)
    ladder = climb(window, live.space, 0, None, model.partings.used)
    smoothed = (trial := Trial(block, model).expect(ladder)).smoothed
    # Where densities alone decide between plain states, the chances are exact as they are.
    is_rough = len(model.partings.table) or not model.figures.is_white.all()
    if is_rough and live.space.family == REAL and not live.space.lags_declared:
        sharpen(model.figures, block.rows.values[: len(window.unit)], trial.path, smoothed)
    if size == len(values):
        return smoothed
    rows = np.searchsorted(window.marks["t"][:size], start + np.arange(len(values)))
    return smoothed[:, np.minimum(rows, size - 1)]


def _lasting(path: Ints, least: int) -> Ints:
    """Give each stay shorter than `least` to the lasting one before it."""
    starts = np.flatnonzero(np.diff(path, prepend=-1))
    lengths = np.diff(starts, append=len(path))
    lasting = np.flatnonzero(lengths >= least)
    if least == 1 or not len(lasting):
        return path
    before = np.maximum(np.searchsorted(lasting, np.arange(len(starts)), "right") - 1, 0)
    return np.repeat(path[starts[lasting[before]]], lengths)
