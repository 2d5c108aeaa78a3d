"""One step of the collapsed particle filter on (z_t, m_t).

Every particle is expanded to all its children: each state it knows, and an unseen one. Their
total weight is the predictive density. Children that own nothing and agree are merged, and the
rest are cut back to the budget.
"""

import math

from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics.chain import RESTART, transition_matrix
from sohmm.filters.dynamics.semi_markov import age_bin
from sohmm.filters.emissions import counts, family
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS, Densities, owner_of
from sohmm.filters.inference import ladder, partings
from sohmm.filters.inference.anomaly import anomaly_score
from sohmm.filters.inference.layout import Live, Records
from sohmm.filters.inference.owned import absorb, set_density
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


@inlined
def step(live: Live, gap: float, observed: bool, key: int) -> tuple[float, float]:
    """Move over a gap and weigh by `work.row`, if observed; return its log density and score."""
    rules, work = live.rules[0], live.work
    if rules["textbook"]:
        shared, owners = 0, _expand_textbook(live, gap)
    else:
        shared, owners = _expand(live, gap)
    log_predictive = score = math.nan
    if observed:
        log_predictive, terms = _weigh(live, shared, owners)
        score = anomaly_score(live, terms)

    negligible = 0.0 if rules["textbook"] else NEGLIGIBLE
    draw = special.uniform(rules["seed"], key)
    shared = resample(work.shared_children, shared, rules["shared_budget"], negligible, draw)
    negligible *= live.status[0]["birth"] / FULL_BIRTH
    owners = resample(work.owner_children, owners, rules["owner_budget"], negligible, draw)
    _replace_particles(live, shared, owners, gap, observed)
    return log_predictive, score


@inlined
def _set_child(children: Records, index: int, weight: float, parent: int, state: int) -> None:
    child = children[index]
    child["weight"], child["parent"], child["state"], child["term"] = weight, parent, state, -1


@inlined
def _expand_textbook(live: Live, gap: float) -> int:
    """Children under the Dirichlet prior on each row of the standard HMM, relabelled."""
    rules, status, cloud = live.rules[0], live.status[0], live.cloud
    side, states, size = status["side"], rules["max_states"], 0
    prior, sticky = rules["concentration"], rules["stickiness"]
    for i in range(status["size"]):
        particle = cloud.particles[side, i]
        seen, origin = particle["owned"], particle["state"]
        total = states * prior + sticky
        for to in range(seen):
            total += cloud.moves[side, i, origin, to]
        for to in range(min(seen + 1, states)):
            chance = (states - seen) * prior / total
            if gap == RESTART:
                chance = (1 if to < seen else states - seen) / states
            elif to < seen:
                chance = (
                    cloud.moves[side, i, origin, to] + prior + sticky * (to == origin)
                ) / total
            _set_child(live.work.owner_children, size, particle["weight"] * chance, i, to)
            size += 1
    return size


@inlined
def _expand(live: Live, gap: float) -> tuple[int, int]:
    """Children under the learned dynamics. Those entering the same shared state are one child."""
    status, work, states = live.status[0], live.work, len(live.rates)
    children, matrix = work.shared_children, work.matrix
    is_continuous = live.window.clock[0]["continuous"] != 0
    if gap != work.matrix_gap[0]:
        transition_matrix(live.rates, gap, is_continuous, work.blocks, matrix)
        work.matrix_gap[0] = gap
    elapsed = min(1.0, gap / status["tick"])
    birth = status["birth"] * elapsed
    ageing = live.hazards.shape[1] > 0 and gap == 1
    for to in range(states):
        _set_child(children, to, 0.0, -1, to)
    shared, owners, ended = states, 0, 0.0
    for i in range(status["size"]):
        particle = live.cloud.particles[status["side"], i]
        weight, origin = particle["weight"] * (1 - birth), particle["state"]
        if particle["owned"]:
            leaving = 1.0 if gap == RESTART else CANDIDATE_LEAVING * elapsed
            ended += weight * leaving
            _set_child(work.owner_children, owners, weight * (1 - leaving), i, states)
            owners += 1
        elif ageing:
            leaving = live.hazards[origin, age_bin(particle["age"])] if states > 1 else 0.0
            _set_child(children, shared, weight * (1 - leaving), i, origin)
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
    _set_child(work.owner_children, owners, birth, -1, states)
    return shared, owners + 1


@inlined
def _set_term(live: Live, index: int, densities: Densities, slot: int, precision: Floats) -> None:
    work = live.work
    distance, out = work.one_row[0], work.one_row[1]
    family.log_densities(
        live.space, densities, slot, precision, work.row, work.scratch, distance, out
    )
    term = work.terms[index]
    term["log_density"], term["dof"] = out[0], densities.dof[slot]
    term["log_peak"] = densities.log_peak[slot]
    term["scale"] = densities.scale[slot, 0]
    term["offset"] = work.scratch.columns[0, 0] * term["scale"]
    is_moved = False
    if live.space.family == COUNTS:
        count, mean = counts.beside_mean(densities, slot, work.row, 0, 0)
        term["scale"] = math.sqrt(mean * (1 + mean * densities.scale[slot, 0]))
        term["offset"] = count - mean
        is_moved = mean != densities.location[slot, 0] or len(work.row.exposure) > 1
    if work.row.partial[0] or is_moved:
        peak = family.partial_peak(live.space, densities, slot, work.row, distance[0], out[0])
        term["log_peak"], term["dof"] = peak


@inlined
def _weigh(live: Live, shared: int, owners: int) -> tuple[float, int]:
    """Multiply the children by their likelihoods and normalise. Each density is found once."""
    status, mixture, cloud, work = live.status[0], live.mixture, live.cloud, live.work
    terms, states, side = work.terms, len(live.rates), status["side"]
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
            _set_term(live, slot, mixture.densities, slot, mixture.densities.precision[slot])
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
        _set_term(live, size, work.own, 0, mixture.densities.precision[background])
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
    may_begin = live.rules[0]["textbook"] or _is_foreign(live)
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
    return top + math.log(predictive), size


@inlined
def _is_foreign(live: Live) -> bool:
    """Whether the row is far from every state's level."""
    status, terms, nearest = live.status[0], live.work.terms, 1e300
    for mode in range(len(live.mixture.owner)):
        nearest = min(nearest, terms[mode]["log_peak"] - terms[mode]["log_density"])
    nearest -= 0.5 * (len(live.constant) - 1)
    if live.space.family == CATEGORICAL and status["learning"]:
        nearest += FOREIGN - RARE_SYMBOL
    return bool(nearest > (FOREIGN if status["learning"] else FROZEN_FOREIGN))


@inlined
def _read_ladder(live: Live) -> bool:
    """Summarise the blocks that end here. Return whether any pair is parted on the ladder."""
    work, size, is_used = live.work, live.window.clock[0]["size"], False
    for rung in range(ladder.RUNGS - 1, -1, -1):
        width, work.heed[rung] = ladder.WIDTHS[rung], 0.0
        is_used |= live.used[rung]
        # Twice as often as the learner's blocks, to notice a change sooner, and so half as much.
        if (
            (live.used[rung] if rung else is_used)
            and min(size, live.status[0]["observed"] + 1 - live.status[0]["turned"]) >= width
            and live.status[0]["observed"] % max(width // 4, 1) == 0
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


@inlined
def _replace_particles(live: Live, shared: int, owners: int, gap: float, observed: bool) -> None:
    """Make the surviving children the particles, on the cloud's other side."""
    status, cloud, work, states = live.status[0], live.cloud, live.work, len(live.rates)
    old, new = status["side"], 1 - status["side"]
    size, total = 0, 0.0
    for i in range(shared + owners):
        child = work.shared_children[i] if i < shared else work.owner_children[i - shared]
        parent, particle = child["parent"], cloud.particles[new, size]
        if i >= shared and parent < 0 and not observed:
            continue  # A candidate needs a value to start from.
        particle["weight"], particle["state"] = child["weight"], child["state"]
        particle["age"] = cloud.particles[old, parent]["age"] + 1 if parent >= 0 else 1
        particle["owned"] = 0
        if i >= shared:
            own = child["state"] - states
            inherited = cloud.particles[old, parent]["owned"] if parent >= 0 else 0
            particle["owned"] = max(inherited, own + 1)
            _inherit(live, parent, size, inherited)
            if child["term"] >= 0:
                absorb(live, new, size, own)
            if live.rules[0]["textbook"] and gap != RESTART:
                cloud.moves[new, size, cloud.particles[old, parent]["state"], own] += 1
        total += child["weight"]
        size += 1
    for i in range(size):
        cloud.particles[new, i]["weight"] /= total
    status["side"], status["size"] = new, size


@inlined
def _inherit(live: Live, parent: int, heir: int, inherited: int) -> None:
    """Copy a parent's owned states, and clear room for the next two that may follow them."""
    cloud, old = live.cloud, live.status[0]["side"]
    new, room = 1 - old, min(inherited + 2, cloud.count.shape[2])
    for own in range(room):
        keep = own < inherited
        cloud.count[new, heir, own] = cloud.count[old, parent, own] if keep else 0.0
        for j in range(cloud.mean.shape[3]):
            cloud.mean[new, heir, own, j] = cloud.mean[old, parent, own, j] if keep else 0.0
        for j in range(cloud.squares.shape[3]):
            cloud.squares[new, heir, own, j] = cloud.squares[old, parent, own, j] if keep else 0.0
        for to in range(min(room, cloud.moves.shape[2])):
            known = keep and to < inherited
            cloud.moves[new, heir, own, to] = cloud.moves[old, parent, own, to] if known else 0.0
