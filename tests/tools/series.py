"""Generated series, and models typed as a user would type them."""

import numpy as np


def typed(means=(0.0, 6.0, 12.0), sds=None, labels=None, stay=0.95, family="real"):
    count = len(means)
    move = (1 - stay) / max(count - 1, 1)
    transitions = np.full((count, count), move) + (stay - move) * np.eye(count)
    figures = zip(labels or range(1, count + 1), means, sds or [1.0] * count, strict=True)
    return {
        "family": family,
        "initial": [1 / count] * count,
        "transitions": transitions.tolist() if count > 1 else [[1.0]],
        "states": [{"label": label, "mean": mean, "sd": sd} for label, mean, sd in figures],
    }


def path(length, states, seed, stay=0.97):
    random = np.random.default_rng(seed)
    jumps = (random.random(length) > stay) * random.integers(1, states, length)
    return np.cumsum(jumps) % states


def emit(kind, states, seed):
    """Values of some kind for a path through up to three well-separated states."""
    random, length = np.random.default_rng(seed + 1000), len(states)
    noise, level = random.normal(size=length), 8.0 * states
    match kind:
        case "normal":
            return level + noise
        case "heavy":
            return 3 * level + random.standard_t(3, length)
        case "rounded":
            return np.round(level + 0.6 * noise)
        case "two modes":
            return 5 * level + noise + 9 * (random.random(length) < 0.3)
        case "autoregressive":
            for t in range(1, length):
                noise[t] += 0.8 * noise[t - 1]
            return 3 * level + noise
        case "seasonal":
            return 3 * level + noise + 4 * np.sin(np.arange(length) * 2 * np.pi / 24)
        case "vector":
            other = 0.8 * noise + 0.6 * random.normal(size=length)
            return np.column_stack([level + noise, 1000 + 50 * (other - states)])
        case "counts":
            return random.poisson(np.array([3.0, 25.0, 70.0])[states])
        case "categorical":
            usual = random.random(length) < 0.9
            codes = np.where(usual, states, random.integers(0, 4, length))
            return np.array(list("abcd"))[codes].tolist()
    raise ValueError(kind)
