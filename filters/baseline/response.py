"""How columns respond to known inputs, such as a setpoint or the weather.

Each input has a broken line through its range. The regression is on differences between rows: two
rows in one regime differ by their inputs alone. Near rows are paired whatever their labels, so
states that a wrong response has made cannot confirm it.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.baseline.scales import cost_of, other_scales, spread_of
from sohmm.filters.inference.effects import gain, relative, take_out

SEGMENTS = 12
# Rows this far apart are compared: near ones for a setpoint's steps, far ones for the weather.
NEAR_LAGS, FAR_LAGS = (1, 8), (64, 512)
# At each lag: this many of the latest pairs, of those whose inputs differ most, and of the rest.
PAIRS = 96
PASSES = 8
# A fit is expected to bend the line, or tilt a part that is known, by this share of the spread.
GIVE = 0.05
# Nats by which a fit must beat the one in force, and another scale its own.
MARGIN = 8.0


class Response(NamedTuple):
    span: Floats  # (2, q) each input's least and greatest value; NaN before the first fit
    reference: Floats  # (q,) the inputs that have no effect
    knots: Floats  # (q, SEGMENTS + 1, d) effects at even steps through the span

    @classmethod
    def empty(cls, inputs: int, columns: int) -> "Response":
        knots = np.zeros((inputs, SEGMENTS + 1, columns))
        return cls(np.full((2, inputs), np.nan), np.zeros(inputs), knots)

    @np.errstate(all="ignore")
    def places(self, inputs: Floats) -> tuple[Ints, Floats]:
        """Each input's segment and how far along it is. The outer ones go on for ever."""
        low, high = self.span / 2
        known = np.where(np.isnan(inputs), self.reference, inputs)
        along = np.where(high > low, (known / 2 - low) / (high - low), 0.0) * SEGMENTS
        along = np.minimum(np.maximum(along, -1e6), 1e6)
        segments = np.minimum(np.maximum(along, 0), SEGMENTS - 1).astype(np.int64)
        return segments, along - segments

    def effects(self, inputs: Floats) -> Floats:
        effects = np.zeros((len(inputs), self.knots.shape[2]))
        segments, parts = self.places(inputs)
        for knots, segment, part in zip(self.knots, segments.T, parts.T, strict=True):
            effects += knots[segment] + part[:, None] * (knots[segment + 1] - knots[segment])
        return effects

    def features(self, inputs: Floats) -> Floats:
        """(n, q, SEGMENTS + 1) the weight of each knot."""
        segments, parts = (array[..., None] for array in self.places(inputs))
        steps = np.arange(SEGMENTS + 1)
        return np.asarray((steps == segments) * (1 - parts) + (steps == segments + 1) * parts)

    def extended(self, span: Floats) -> tuple["Response", Floats]:
        """The same lines over a wider span, and the precision of a change to their knots."""
        inputs = np.linspace(np.nan_to_num(span[0]), np.nan_to_num(span[1]), SEGMENTS + 1)
        knots = np.einsum("nqk,qkd->qnd", self.features(inputs), self.knots)
        is_known = (inputs[1:] > self.span[0]) & (inputs[:-1] < self.span[1])
        slopes = np.kron(np.eye(len(knots)), np.diff(np.eye(SEGMENTS + 1), axis=0))
        bends = np.kron(np.eye(len(knots)), np.diff(np.eye(SEGMENTS + 1), 2, axis=0))
        precision = bends.T @ bends + slopes.T * is_known.T.ravel() @ slopes
        return Response(span, self.reference, knots.copy()), precision + 1e-8 * np.eye(
            len(precision)
        )


class Rows(NamedTuple):
    values: Floats
    inputs: Floats
    path: Ints


def refit(
    old: Response, rows: Rows, scale: Floats, least_noise: Floats, is_young: bool
) -> tuple[Response, Floats] | None:
    """A better response and the (d, 2) scale that it acts on, if these rows show one."""
    seen = np.array([np.fmin.reduce(rows.inputs), np.fmax.reduce(rows.inputs)])
    span = np.array([np.fmin(seen[0], old.span[0]), np.fmax(seen[1], old.span[1])])
    # While the inputs rest, their own noise would only flatten what is known of them.
    if not (SEGMENTS * np.diff(seen, axis=0) > np.diff(span, axis=0)).any():
        return None
    (new, precision), scales, saved = old.extended(span), scale.copy(), 0.0
    if is_young or not old.knots.any():
        new = new._replace(reference=np.nan_to_num(seen[0] / 2 + seen[1] / 2))
    at_reference = new.effects(new.reference[None])[0]
    new.knots[0] -= at_reference
    new.knots[:] /= gain(at_reference, scale.T)
    adjusted = take_out(rows.values, new.effects(rows.inputs), scale.T)
    features = new.features(rows.inputs) - new.features(new.reference[None])
    features, before = features.reshape(len(features), -1), old.effects(rows.inputs)
    for j, column in enumerate(rows.values.T):
        if (kept := ~np.isnan(column)).sum() <= 2 * NEAR_LAGS[0]:
            continue
        pairs = _Pairs(column[kept], features[kept], rows.path[kept], float(least_noise[j]))
        start, level = new.knots[..., j].ravel(), float(np.median(adjusted[kept, j]))
        fits = [(*pairs.regress(start, precision, scale[j]), scale[j])]
        for other in other_scales(column[kept], level, scale[j]):
            fits.append(
                (*pairs.regress(start / relative(1.0, level, scale[j]), precision, other), other)
            )
        cost, knots, scales[j] = min(
            fits, key=lambda fit: fit[0] + MARGIN * (fit[2][0] != scale[j, 0])
        )
        new.knots[..., j] = knots.reshape(len(new.knots), -1)
        saved += pairs.cost(before[kept, j][pairs.rows], scale[j]) - cost
    new.knots[0] -= new.effects(new.reference[None])[0]
    return (new, scales) if saved > MARGIN else None


class _Pairs:
    """Pairs of one column's rows. Each lag has its own noise, since a regime may wander."""

    def __init__(self, values: Floats, features: Floats, path: Ints, least_noise: float) -> None:
        chosen, position = [], features @ np.arange(features.shape[1])
        for lag in (lag for lag in NEAR_LAGS + FAR_LAGS if 2 * lag < len(values)):
            firsts = np.flatnonzero((path[lag:] == path[:-lag]) | (lag in NEAR_LAGS))
            changes = np.abs(position[firsts + lag] - position[firsts])
            is_taken = np.arange(len(firsts)) % (1 + len(firsts) // PAIRS) == 0
            is_taken[-PAIRS:] = is_taken[np.argsort(changes, kind="stable")[-PAIRS:]] = True
            chosen += [firsts[is_taken] + np.array([[lag], [0]])] if len(firsts) else []
        ends = np.cumsum([0, *(rows.shape[1] for rows in chosen)]).tolist()
        self.rows, self._lags = np.hstack(chosen), [slice(*span) for span in pairwise(ends)]
        self._values, self._features = values[self.rows], features[self.rows]
        self._least = least_noise

    def _residuals(self, effects: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """At the typical level; and what each pair's effects are multiplied by to get there."""
        seen = self._values.mean(axis=0)
        level = take_out(seen, effects.mean(axis=0), scale)
        slope = relative(scale[0] + scale[1] * level, seen, scale)
        apart = relative(self._values[0] - self._values[1], seen, scale)
        return apart - slope * (effects[0] - effects[1]), slope

    def cost(self, effects: Floats, scale: Floats) -> float:
        jacobian = float(np.log(relative(1.0, self._values.mean(axis=0), scale)).sum())
        residuals = self._residuals(effects, scale)[0]
        return sum(cost_of(residuals[lag], self._least) for lag in self._lags) - jacobian

    def regress(self, start: Floats, precision: Floats, scale: Floats) -> tuple[float, Floats]:
        """Least squares under Cauchy's weights, whose reach falls as the fit improves."""
        changes, knots = self._features[0] - self._features[1], start
        is_telling = np.abs(changes).max(axis=1) > 0.1 * np.abs(changes).max()
        prior = precision / (GIVE**2 * self._values.var() + self._least**2)
        reach = np.empty(len(changes))
        for _ in range(PASSES):
            residuals, slope = self._residuals(self._features @ knots, scale)
            for lag in self._lags:
                noise = spread_of(residuals[lag], self._least)
                reach[lag] = spread_of(np.append(residuals[lag][is_telling[lag]], 0.0), noise)
            design = changes * slope[:, None]
            weighed = design.T / (reach**2 + residuals**2)
            pull = weighed @ residuals - prior @ (knots - start)
            knots = knots + np.linalg.lstsq(weighed @ design + prior, pull)[0]
        return self.cost(self._features @ knots, scale), knots
