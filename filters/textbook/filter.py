"""Each particle owns every state that it has seen, with their statistics and transition counts."""

import math
from typing import NamedTuple

from sohmm.filters.arrays import Floats, Records
from sohmm.filters.dynamics.chain import RESTART
from sohmm.filters.emissions import counts, real
from sohmm.filters.emissions.layout import COUNTS, Densities
from sohmm.filters.inference.anomaly import anomaly_score
from sohmm.filters.inference.layout import Live
from sohmm.filters.inference.loop import is_full, make_loop
from sohmm.filters.inference.particles import replace_particles, set_child, set_term
from sohmm.filters.inference.records import CANDIDATE, DUE, FINISHED
from sohmm.filters.inference.resampling import resample
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined, kernel
from sohmm.filters.numerics.structs import struct

# There is a term for every child, so the anomaly score compares each with only about this many.
RIVALS = 16


@struct
class Prior(NamedTuple):
    """Dirichlet on each row of transitions; normal-gamma on real values, or gamma on counts."""

    states: int
    concentration: float
    stickiness: float
    shape: float
    rate: float
    mean: float = 0.0
    weight: float = 0.0


@struct
class Conjugate(NamedTuple):
    live: Live
    prior: Prior


@inlined
def _step(own: Conjugate, gap: float, observed: bool, key: int) -> tuple[float, float]:
    live, cloud, children = own.live, own.live.cloud, own.live.work.owner_children
    size, log_predictive, score = _expand(live, own.prior, gap), math.nan, math.nan
    if observed:
        log_predictive = _weigh(own, size)
        score = anomaly_score(live, size, 0.0, 1 + size // RIVALS)
    draw, old = special.uniform(live.rules.seed, key), live.progress.side
    size = resample(children, size, live.rules.owner_budget, 0.0, draw)
    replace_particles(live, 0, size, observed)
    for i in range(0 if gap == RESTART else size):
        origin = cloud.particles[old, children[i]["parent"]]["state"]
        cloud.moves[1 - old, i, origin, children[i]["state"]] += 1
    return log_predictive, score


@inlined
def _expand(live: Live, prior: Prior, gap: float) -> int:
    """Children under the Dirichlet prior on each row of the standard HMM, relabelled."""
    cloud = live.cloud
    side, states, size = live.progress.side, prior.states, 0
    each, sticky = prior.concentration, prior.stickiness
    for i in range(live.progress.size):
        particle = cloud.particles[side, i]
        seen, origin = particle["owned"], particle["state"]
        total = states * each + sticky
        for to in range(seen):
            total += cloud.moves[side, i, origin, to]
        for to in range(min(seen + 1, states)):
            chance = (states - seen) * each / total
            if gap == RESTART:
                chance = (1 if to < seen else states - seen) / states
            elif to < seen:
                chance = (cloud.moves[side, i, origin, to] + each + sticky * (to == origin)) / total
            set_child(live.work.owner_children, size, particle["weight"] * chance, i, to)
            size += 1
    return size


@inlined
def _weigh(own: Conjugate, size: int) -> float:
    """Multiply the children by their likelihoods and normalise. Return the log predictive."""
    live, cloud, work, side = own.live, own.live.cloud, own.live.work, own.live.progress.side
    children, terms, top, predictive = work.owner_children, work.terms, -1e300, 0.0
    for i in range(size):
        place = side, children[i]["parent"], children[i]["state"]
        _set_density(
            own, cloud.count[place], cloud.mean[place][0], cloud.squares[place][0], work.own, 0
        )
        set_term(live, i, work.own, 0, work.own.precision[0])
        terms[i]["weight"], children[i]["term"] = children[i]["weight"], i
        if children[i]["weight"] > 1e-200:
            top = max(top, terms[i]["log_density"])
    for i in range(size):
        terms[i]["density"] = special.exp(min(terms[i]["log_density"] - top, 0.0))
        children[i]["weight"] *= terms[i]["density"]
        predictive += children[i]["weight"]
    for i in range(size):
        children[i]["weight"] /= predictive
    return top + math.log(predictive)


@inlined
def _set_density(
    own: Conjugate, count: float, mean: float, squares: float, out: Densities, slot: int
) -> None:
    """The posterior predictive of a state with these statistics."""
    prior = own.prior
    if own.live.space.family == COUNTS:
        counts.set_column(out, slot, 0, prior.shape + count * mean, prior.rate + count, 0.0)
        counts.set_peak(out, slot)
        return
    weight, apart, shape = prior.weight + count, mean - prior.mean, prior.shape + count / 2
    rate = prior.rate + (squares + prior.weight * count / weight * apart * apart) / 2
    out.location[slot, 0] = prior.mean + apart * count / weight
    out.scale[slot, 0] = math.sqrt(rate / shape * (1 + 1 / weight))
    out.dof[slot] = 2 * shape
    out.log_peak[slot] = real.log_constant(2 * shape, 1) - math.log(out.scale[slot, 0])


@kernel
def set_densities(
    own: Conjugate, count: Floats, mean: Floats, squares: Floats, out: Densities
) -> None:
    for slot in range(len(count)):
        _set_density(own, count[slot], mean[slot, 0], squares[slot, 0], out, slot)


@inlined
def _reason(own: Conjugate, _is_observed: bool) -> int:
    """A label is issued once it is likelier than not that one more state has been seen."""
    live, more = own.live, 0.0
    for i in range(live.progress.size):
        particle = live.cloud.particles[live.progress.side, i]
        more += particle["weight"] if particle["owned"] > live.published.count else 0.0
    return CANDIDATE if more > 0.5 else DUE if is_full(live) else FINISHED


_loop = make_loop(_step, _reason)


@kernel
def run(
    own: Conjugate,
    values: Floats,
    times: Floats,
    start: int,
    restart: bool,
    results: Records,
    trace: Floats,
) -> int:
    return _loop(own, own.live, values, times, start, restart, results, trace)
