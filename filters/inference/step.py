"""One step of the collapsed particle filter on (z_t, m_t).

Every particle is expanded to all its children: each state it knows, and an unseen one. Their
total weight is the predictive density. Children that own nothing and agree are merged, and the
rest are cut back to the budget.
"""

import math

from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics.chain import RESTART, transition_matrix
from sohmm.filters.dynamics.semi_markov import age_bin
from sohmm.filters.emissions.lags import is_astray, keeps_to_level
from sohmm.filters.emissions.layout import CATEGORICAL, owner_of
from sohmm.filters.inference import ladder, partings
from sohmm.filters.inference.alarms import track_surprise
from sohmm.filters.inference.anomaly import anomaly_score
from sohmm.filters.inference.layout import Live
from sohmm.filters.inference.owned import set_density
from sohmm.filters.inference.particles import replace_particles, set_child, set_term
from sohmm.filters.inference.resampling import resample
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined

# A candidate's chance of ending at each step.
CANDIDATE_LEAVING = 0.05
# Children lighter than this are dropped; a shared state is always one jump away again.
NEGLIGIBLE = 1e-9
# A candidate lives only on values this many nats below every state's peak. In a frozen model it
# could never become a state, and only withholds a label, so it needs more.
FOREIGN, FROZEN_FOREIGN = 3.0, 4.0
# No symbol is far from another, so a state that has met one only as noise must not claim it.
RARE_SYMBOL = 1.0
# Candidates are held to that at this chance of birth, and in proportion at others.
FULL_BIRTH = 1e-6
# Terms lighter than this are hunches, such as a candidate one value old, and excuse no anomaly.
LIGHTEST_TERM = 1e-3


@inlined
def step(live: Live, gap: float, observed: bool, key: int) -> tuple[float, float]:
    """Move over a gap and weigh by `work.row`, if observed; return its log density and score."""
    rules, work = live.rules, live.work
    shared, owners = _expand(live, gap)
    log_predictive = score = math.nan
    if observed:
        log_predictive, terms = _weigh(live, shared, owners)
        score = anomaly_score(live, terms, LIGHTEST_TERM, 1)
        track_surprise(live, score)

    draw = special.uniform(rules.seed, key)
    shared = resample(work.shared_children, shared, rules.shared_budget, NEGLIGIBLE, draw)
    negligible = NEGLIGIBLE * live.plan.birth / FULL_BIRTH
    owners = resample(work.owner_children, owners, rules.owner_budget, negligible, draw)
    replace_particles(live, shared, owners, observed)
    return log_predictive, score


@inlined
def _expand(live: Live, gap: float) -> tuple[int, int]:
    """Children under the learned dynamics. Those entering the same shared state are one child."""
    work, states = live.work, len(live.rates)
    children, matrix = work.shared_children, work.matrix
    is_continuous = live.window.clock.continuous != 0
    if gap != work.matrix_gap[0]:
        transition_matrix(live.rates, gap, is_continuous, work.blocks, matrix)
        work.matrix_gap[0] = gap
    elapsed = min(1.0, gap / live.plan.tick)
    birth = live.plan.birth * elapsed
    ageing = live.hazards.shape[1] > 0 and gap == 1
    for to in range(states):
        set_child(children, to, 0.0, -1, to)
    shared, owners, ended = states, 0, 0.0
    for i in range(live.progress.size):
        particle = live.cloud.particles[live.progress.side, i]
        weight, origin = particle["weight"] * (1 - birth), particle["state"]
        if particle["owned"]:
            leaving = 1.0 if gap == RESTART else CANDIDATE_LEAVING * elapsed
            ended += weight * leaving
            set_child(work.owner_children, owners, weight * (1 - leaving), i, states)
            owners += 1
        elif ageing:
            leaving = live.hazards[origin, age_bin(particle["age"])] if states > 1 else 0.0
            set_child(children, shared, weight * (1 - leaving), i, origin)
            shared += 1
            for to in range(states):
                if to != origin:
                    onward = live.rates[origin, to] / -live.rates[origin, origin]
                    children[to]["weight"] += weight * leaving * onward
        else:
            for to in range(states):
                children[to]["weight"] += weight * matrix[origin, to]
    for to in range(states):
        children[to]["weight"] += ended / states
    set_child(work.owner_children, owners, birth, -1, states)
    return shared, owners + 1


@inlined
def _weigh(live: Live, shared: int, owners: int) -> tuple[float, int]:
    """Multiply the children by their likelihoods and normalise. Each density is found once."""
    mixture, cloud, work = live.mixture, live.cloud, live.work
    terms, states, side = work.terms, len(live.rates), live.progress.side
    ahead, likelihood = work.ahead, work.likelihood
    background = len(mixture.weight) - 1
    for state in range(states):
        ahead[state] = 0.0
    for i in range(shared):
        ahead[work.shared_children[i]["state"]] += work.shared_children[i]["weight"]

    top, size = -1e300, background + 1
    for slot in range(size):
        terms[slot]["weight"] = terms[slot]["density"] = 0.0
        if mixture.weight[slot] > 0:
            used = _slot_in_force(live, slot)
            set_term(live, slot, mixture.densities, used, mixture.densities.precision[used])
            if slot < background:
                terms[slot]["weight"] = mixture.weight[slot] * ahead[owner_of(mixture, slot)]
            if slot == background or terms[slot]["weight"] > 1e-200:
                top = max(top, terms[slot]["log_density"])
    for i in range(owners):
        child = work.owner_children[i]
        parent, own = child["parent"], child["state"] - states
        if parent < 0:  # A candidate's first value comes from the background.
            child["term"] = background
            continue
        mean, squares = cloud.mean[side, parent, own], cloud.squares[side, parent, own]
        set_density(live, cloud.count[side, parent, own], mean, squares, work.own, 0)
        set_term(live, size, work.own, 0, mixture.densities.precision[background])
        terms[size]["weight"], child["term"] = child["weight"], size
        if child["weight"] > 1e-200:
            top = max(top, terms[size]["log_density"])
        size += 1
    for index in range(size):
        if index > background or mixture.weight[index] > 0:
            terms[index]["density"] = special.exp(min(terms[index]["log_density"] - top, 0.0))

    outlier = mixture.weight[background] * terms[background]["density"]
    for state in range(states):
        likelihood[state] = outlier
    for slot in range(background):
        likelihood[owner_of(mixture, slot)] += mixture.weight[slot] * terms[slot]["density"]
    predictive = 0.0
    for state in range(states):
        predictive += ahead[state] * likelihood[state]
    if _read_ladder(live):
        _reweigh(live, ahead, likelihood, predictive)
    may_begin = _is_foreign(live)
    for i in range(owners):
        child = work.owner_children[i]
        child["weight"] *= may_begin
        own_likelihood = terms[child["term"]]["density"]
        if child["parent"] >= 0:
            own_likelihood *= 1 - mixture.weight[background]
            if own_likelihood < outlier:
                child["term"] = -1  # An outlier teaches the state nothing.
            own_likelihood += outlier
        child["weight"] *= own_likelihood
        predictive += child["weight"]
    for i in range(shared):
        child = work.shared_children[i]
        child["weight"] *= likelihood[child["state"]] / predictive
    for i in range(owners):
        work.owner_children[i]["weight"] /= predictive
    return top + special.log(predictive), size


@inlined
def _slot_in_force(live: Live, slot: int) -> int:
    modes = len(live.mixture.owner)
    if modes <= slot < 2 * modes and keeps_to_level(live.space, len(live.rates)):
        return slot - modes * is_astray(
            live.mixture.densities, slot - modes, slot, live.work.row, 0
        )
    return slot


@inlined
def _is_foreign(live: Live) -> bool:
    """Whether the row is far from every state's level."""
    terms, nearest = live.work.terms, 1e300
    for mode in range(len(live.mixture.owner)):
        nearest = min(nearest, terms[mode]["log_peak"] - terms[mode]["log_density"])
    nearest -= 0.5 * (len(live.constant) - 1)
    if live.space.family == CATEGORICAL and live.plan.learning:
        nearest += FOREIGN - RARE_SYMBOL
    return bool(nearest > (FOREIGN if live.plan.learning else FROZEN_FOREIGN))


@inlined
def _read_ladder(live: Live) -> bool:
    """Summarise the blocks that end here. Return whether any pair is parted on the ladder."""
    work, size, is_used = live.work, live.window.clock.size, False
    for rung in range(ladder.RUNGS - 1 if len(live.partings.table) else -1, -1, -1):
        width, work.heed[rung] = ladder.WIDTHS[rung], 0.0
        is_used |= live.partings.used[rung] > 0
        # Twice as often as the learner's blocks, to notice a change sooner, and so half as much.
        if (
            (live.partings.used[rung] > 0 if rung else is_used)
            and min(size, live.progress.observed + 1 - live.plan.turned) >= width
            and live.progress.observed % max(width // 4, 1) == 0
        ):
            work.heed[rung] = 0.5 if rung else 1.0
            for line in range(len(live.space.grain)):
                ladder.read_line(live.window, live.space, line, size - width, width, work.line)
                ladder.summarise(live.space, rung, line, work.line, 0, work.features[rung])
    return is_used


@inlined
def _reweigh(live: Live, ahead: Floats, likelihood: Floats, predictive: float) -> None:
    """Divide the shared states' mass among them by their partings. Their total is unchanged."""
    work, total, mass = live.work, 1e-300, 1e-300
    for state in range(len(ahead)):
        mass += ahead[state]
    for state in range(len(ahead)):
        ahead[state] /= mass
    partings.reweigh(live.partings, ahead, work.heed, work.features, likelihood, work.scores, True)
    for state in range(len(ahead)):
        total += ahead[state] * mass * likelihood[state]
    for state in range(len(ahead)):
        likelihood[state] *= predictive / total
