"""Slow twins of the engine's algorithms: sums over every path, sharing no code with it."""

import math
from collections import defaultdict
from itertools import pairwise, product

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp


def by_first_appearance(path):
    """Renumber a path's states from 1."""
    order = list(dict.fromkeys(path))
    return tuple(order.index(state) + 1 for state in path)


def log_path_prior(path, states, concentration, stickiness, restarts=()):
    """A uniform first state, and a Dirichlet-multinomial for the moves out of each state."""
    moves = np.zeros((states, states))
    for t, (origin, to) in enumerate(pairwise(path), 1):
        moves[origin, to] += t not in restarts
    prior = concentration + stickiness * np.eye(states)
    cells = gammaln(prior + moves) - gammaln(prior)
    rows = gammaln((prior + moves).sum(axis=1)) - gammaln(prior.sum(axis=1))
    return cells.sum() - rows.sum() - (1 + len(restarts)) * math.log(states)


def log_marginal(values, prior):
    """The evidence of one state's values, taken all at once."""
    values, n = np.array(values, float), len(values)
    if not n:
        return 0.0
    shape, rate = prior["shape"], prior["rate"]
    if "mean" in prior:
        spread = rate / shape * (np.eye(n) + 1 / prior["weight"])
        return stats.multivariate_t(np.full(n, prior["mean"]), spread, 2 * shape).logpdf(values)
    events = shape + values.sum()
    normaliser = gammaln(events) - gammaln(shape) - gammaln(values + 1).sum()
    return normaliser + shape * math.log(rate) - events * math.log(rate + n)


def predictive(values, prior):
    """The law of a state's next value, as a scipy distribution."""
    values, n = np.array(values, float), len(values)
    if "mean" not in prior:
        rate = prior["rate"] + n
        return stats.nbinom(prior["shape"] + values.sum(), rate / (rate + 1))
    weight, shape = prior["weight"] + n, prior["shape"] + n / 2
    mean = (prior["weight"] * prior["mean"] + values.sum()) / weight
    squares = values @ values + prior["weight"] * prior["mean"] ** 2 - weight * mean**2
    variance = (prior["rate"] + squares / 2) / shape * (1 + 1 / weight)
    return stats.t(2 * shape, mean, math.sqrt(variance))


def values_in(state, path, values):
    return tuple(v for v, z in zip(values, path, strict=True) if z == state and v is not None)


def textbook_posterior(values, states, concentration, stickiness, prior, restarts=()):
    """Sum the standard HMM over all K^T paths: log evidence, and {ordered path: chance}."""
    marginals, log_joints = {}, defaultdict(list)
    restarts = [t for t in restarts if t < len(values)]
    for path in product(range(states), repeat=len(values)):
        log_joint = log_path_prior(path, states, concentration, stickiness, restarts)
        for state in range(states):
            own = values_in(state, path, values)
            if own not in marginals:
                marginals[own] = log_marginal(own, prior)
            log_joint += marginals[own]
        log_joints[by_first_appearance(path)].append(log_joint)
    evidence = logsumexp([joint for joints in log_joints.values() for joint in joints])
    return evidence, {
        path: sum(math.exp(joint - evidence) for joint in joints)
        for path, joints in log_joints.items()
    }


def marginal_of(feature, posterior):
    """The distribution of some function of the path."""
    chances = defaultdict(float)
    for path, chance in posterior.items():
        chances[feature(path)] += chance
    return dict(chances)


def ordered_path_chance(path, transitions):
    """A path from 1 under a known matrix, where a new state takes the chance of all unseen ones."""
    if path != by_first_appearance(path):
        return 0.0
    chance = 1.0
    for t, (origin, to) in enumerate(pairwise(path), 1):
        row, seen = transitions[origin - 1], max(path[:t])
        chance *= row[to - 1] if to <= seen else row[seen:].sum()
    return chance


def smooth_by_enumeration(likelihoods, kind, matrices):
    """Log likelihood, (K, T) posteriors, and the expected moves of each kind after the first."""
    states, length = likelihoods.shape
    smoothed, moves = np.zeros((states, length)), np.zeros(matrices.shape)
    for path in product(range(states), repeat=length):
        chance = matrices[kind, (0, *path[:-1]), path].prod()
        chance *= likelihoods[path, range(length)].prod()
        smoothed[path, range(length)] += chance
        for t in range(1, length):
            moves[kind[t], path[t - 1], path[t]] += chance
    total = smoothed[:, 0].sum()
    return math.log(total), smoothed / total, moves / total
