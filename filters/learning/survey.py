"""Pairs of states on every rung: their gap, and the direction that best tells them apart."""

import math
from typing import Any

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.emissions.layout import Space
from sohmm.filters.inference.ladder import RUNGS
from sohmm.filters.inference.partings import PARTING, TERMS
from sohmm.filters.learning.gap import Comparison, Criterion, compare, smoothness
from sohmm.filters.learning.samples import Rows, Sample, all_features, find_visits, take_sample
from sohmm.filters.numerics.compiled import allocating, allocating_kernel, inner
from sohmm.filters.numerics.linear import dot, place_of_most

# A feature joins a direction as far as its difference exceeds this multiple of its wander.
WANDER = 10.0
# Dependence along a direction is sought up to this lag, as a rhythm may alias with the blocks.
LAGS = 4
# A rung's clarity counts less below this gap.
SHOWN = 0.9
# Spreads from a state at which a level is outside it.
OUTSIDE = 3.0
# What is wanted of a pair besides its gap: nothing, a parting, or one on the lowest rung.
GAP_ONLY, ANY_RUNG, SINGLE_VALUES = range(3)


def gaps_of(rule: Criterion, rows: Rows, space: Space, pairs: Ints) -> Floats:
    return survey(rule, rows, space, pairs, np.full(len(pairs), GAP_ONLY))[0]


@allocating_kernel
def survey(
    rule: Criterion, rows: Rows, space: Space, pairs: Ints, needs: Ints
) -> tuple[Floats, Records]:
    """Each pair's widest gap, or NaN if a state has too few blocks, and its parting.

    That is on the narrowest rung that shows the pair clearly. It has no terms if none does.
    """
    merits, gaps, visits, states = np.zeros(len(pairs)), np.zeros(len(pairs)), find_visits(rows), 0
    for pair in range(len(pairs)):
        gaps[pair], states = math.nan, max(states, pairs[pair, 1] + 1)
    places, partings = np.empty(states, np.int64), np.zeros(len(pairs) + 1, PARTING)
    trying = partings[len(pairs) :]
    for rung in range(RUNGS):
        samples: list[Sample] = []
        smooth = smoothness(rows.ladders[1], len(space.grain), rung)
        features = all_features(rows.ladders[1], rung)
        for state in range(states):
            places[state] = -1
        for pair in range(len(pairs)):
            is_parted = needs[pair] == GAP_ONLY or merits[pair] >= rule.clear
            is_seen = not (is_parted and gaps[pair] > rule.vast)
            for side in range(2 * is_seen):
                state = pairs[pair, 1 - side]
                if is_seen and places[state] < 0:
                    places[state] = len(samples)
                    samples.append(take_sample(rows, visits, state, rung, features))
                is_seen = is_seen and samples[places[state]].residuals.shape[1] > 0
            if not is_seen:
                continue
            a, b = samples[places[pairs[pair, 0]]], samples[places[pairs[pair, 1]]]
            comparison = compare(rule, space, rung, features, a, b, smooth)
            line = place_of_most(comparison.gap)
            gap = comparison.gap[line]
            gaps[pair] = gaps[pair] if gaps[pair] > gap else gap
            if is_parted:
                continue
            parting = partings[pair]
            if rung == 0:
                variances, levels = comparison.variances, (a.centre[line], b.centre[line])
                widths = math.sqrt(variances[0, line]), math.sqrt(variances[1, line])
                _set_levels(parting, line, levels, widths)
            if _part(a, b, comparison, smooth[0], trying):
                merit = min(trying[0]["clarity"], rule.clear) * min(gap / SHOWN, 1.0) ** 2
                merit = rule.clear if needs[pair] == SINGLE_VALUES and rung == 0 else merit
                if (
                    rule.nearly * merit > merits[pair]
                    or merit >= rule.clear
                    or not parting["terms"]
                ):
                    _set_levels(trying[0], parting["line"], parting["levels"], parting["widths"])
                    trying[0]["rung"], merits[pair] = rung, merit
                    partings[pair] = trying[0]
    return gaps, partings[: len(pairs)]


@inner
def _set_levels(parting: Any, line: int, levels: Any, widths: Any) -> None:
    """Single values are heeded only where one level lies outside the other state."""
    parting["line"] = line
    is_apart = abs(levels[1] - levels[0]) > OUTSIDE * min(widths[0], widths[1]) > 0
    for side in range(2):
        parting["levels"][side], parting["widths"][side] = levels[side], widths[side] * is_apart


@allocating
def _part(a: Sample, b: Sample, figures: Comparison, smooth: Floats, out: Records) -> bool:
    """Set a diagonal linear discriminant on the features that say most, if any say anything."""
    parting, features, variances = out[0], len(a.centre), figures.variances
    weights, worth, parting["terms"] = np.zeros(features), np.zeros(features), 0
    for term in range(TERMS):
        parting["feature"][term] = 0
        parting["weight"][term] = parting["middle"][term] = parting["reach"][term] = 0.0
    for f in range(features):
        apart = b.centre[f] - a.centre[f]
        beyond = apart * apart - figures.error[f] * (1 + math.log(features))
        beyond -= WANDER * figures.wander[f]
        if beyond > 0 and figures.gap[f] > 0:
            worth[f] = 2 * beyond / (variances[0, f] + variances[1, f]) / figures.inflation[f]
            weights[f] = worth[f] / apart
    size, later = a.residuals.shape[1], b.residuals.shape[1]
    along, distance, gliding, least_a, least_b = np.zeros(size + later), 0.0, 0.0, 0.0, 0.0
    for term in range(TERMS):
        f = place_of_most(worth)
        if not worth[f] > 0:
            break
        weight, half = weights[f], (b.centre[f] - a.centre[f]) / 2
        parting["feature"][term], parting["weight"][term] = f, weight
        parting["middle"][term] = a.centre[f] + half
        parting["reach"][term] = abs(half) + 3 * math.sqrt(max(variances[0, f], variances[1, f]))
        least_a += weight * weight * variances[0, f]
        least_b += weight * weight * variances[1, f]
        for i in range(size):
            along[i] += weight * a.residuals[f, i]
        for i in range(later):
            along[size + i] += weight * b.residuals[f, i]
        gliding += worth[f] * max(smooth[f % len(smooth)] - 1, 0.0)
        distance, worth[f], parting["terms"] = distance + worth[f], 0.0, term + 1
    if distance == 0:
        return False
    va = max(dot(along, along, size) / (size - 1), least_a)
    vb = max(dot(along[size:], along[size:], later) / (later - 1), least_b)
    total, echo = dot(along, along, len(along)) + 1e-300, 0.0
    for lag in range(1, LAGS + 1):
        echo = max(echo, abs(dot(along, along[lag:], len(along) - lag)) / total)
    dependence = max(echo - len(along) ** -0.5, 0.0)
    parting["half"], parting["share"] = distance / 2, math.sqrt((1 - dependence) / (1 + dependence))
    parting["spread"][0], parting["spread"][1] = math.sqrt(va), math.sqrt(vb)
    # Few blocks, dependent ones and those along a smooth curve all look clearer than they are.
    trust = (1 - 2 / min(size, later)) / (1 + dependence + gliding / distance)
    parting["clarity"] = trust * distance / math.sqrt((va + vb) / 2)
    return True
