"""The anomaly score: -log10 of the predictive chance of a value at least this surprising.

A value's plausibility is its largest weighted density among the terms of the predictive mixture,
so each term's share of less plausible values is a tail area of its own. The background is left
out: it exists to absorb anomalies, not to excuse them.
"""

import math

from sohmm.filters.emissions import family
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.inference.layout import Live, Records
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined

HIGHEST_SCORE = 100.0
# For vectors, a term whose density here is within this many nats of the leader's is the same law.
OVERLAP = 1.0
# A fall from the peak of fewer nats than this is rounding.
AT_PEAK = 1e-9


@inlined
def anomaly_score(live: Live, size: int, lightest: float, stride: int) -> float:
    """Candidates up to the `lightest` are left out. Every `stride`-th term may cover a tail."""
    if live.space.family == CATEGORICAL:
        return _categorical_score(live)
    terms, slots, columns = live.work.terms, len(live.mixture.weight), len(live.space.floor)
    best, most = 0, -1.0
    for index in range(size):
        term = terms[index]
        if term["weight"] <= (lightest if index >= slots else 0.0):
            term["weight"] = 0.0
        elif term["weight"] * term["density"] > most:
            best, most = index, term["weight"] * term["density"]
    for j in range(columns if live.work.row.partial[0] else 0):
        columns -= live.work.row.missing[0, j]
    leader, rank = terms[best], max(columns - live.mixture.idle[0], 1)
    plausibility = special.log(leader["weight"] + 1e-300) + leader["log_density"]
    is_scalar, chance, total = len(live.space.floor) == 1, 0.0, 1e-300
    for index in range(size):
        term = terms[index]
        if term["weight"] > 0:
            drop = special.log(term["weight"]) + term["log_peak"] - plausibility
            if not is_scalar and abs(term["log_density"] - leader["log_density"]) < OVERLAP:
                drop = term["log_peak"] - term["log_density"]
            term["drop"] = max(drop, 0.0)
            term["reach"] = math.sqrt(2 * term["drop"]) * term["scale"]
    rivals = terms[best % stride : size : stride]
    for index in range(size):
        term, area = terms[index], 1.0
        if term["weight"] > 0:
            if term["drop"] > AT_PEAK:
                area = family.tail_area(live.space.family, term["drop"], term["dof"], columns, rank)
            if is_scalar:
                above = _uncovered(terms, index, rivals, 1.0)
                area *= above + _uncovered(terms, index, rivals, -1.0)
            chance += term["weight"] * area
            total += term["weight"]
    return _score(chance / total)


@inlined
def _uncovered(terms: Records, index: int, rivals: Records, side: float) -> float:
    """The share of a term's tail area that lies on one side and that no other term makes likely."""
    term = terms[index]
    edge = term["reach"]
    for other in range(len(rivals)):
        rival = rivals[other]
        apart, reach = side * (term["offset"] - rival["offset"]), rival["reach"]
        if rival["weight"] > 0 and apart - reach <= edge + 0.5 * term["scale"] * (reach > 0):
            edge = max(edge, apart + reach)
    if edge == term["reach"]:
        return 0.5
    # A normal tail, by the approximation exp(-z^2 / 2) / (1 + z).
    near, far = term["reach"] / term["scale"], edge / term["scale"]
    return float(0.5 * special.exp(0.5 * (near - far) * (near + far)) * (1 + near) / (1 + far))


@inlined
def _categorical_score(live: Live) -> float:
    terms, probabilities = live.work.terms, live.mixture.densities.location
    mixed, codes = live.work.scratch.vectors[0], min(live.space.symbols + 1, probabilities.shape[1])
    for code in range(codes):
        mixed[code] = 0.0
        for slot in range(len(live.mixture.owner)):
            mixed[code] += terms[slot]["weight"] * probabilities[slot, code]
    own = mixed[min(int(live.work.row.values[0, 0]), codes - 1)]
    chance = total = 1e-300
    for code in range(codes):
        chance += mixed[code] if mixed[code] <= own else 0.0
        total += mixed[code]
    return _score(chance / total)


@inlined
def _score(chance: float) -> float:
    return min(max(-special.log(chance + 1e-300) / math.log(10), 1e-300), HIGHEST_SCORE) * (
        chance < 1
    )
