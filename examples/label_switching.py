"""Why two fits of one HMM can disagree, and how to tell a harmless reason from a real one.

Nothing in an HMM says which state is "the first", so each fit has K! copies under other labels.
EM can also stop on a lesser hill, which no relabelling mends. This script shows both, and then
that a stream's labels do not depend on chance, because the data put them in order.

It follows the experiment in the tutorial on non-identifiability of StateSpaceDynamics.jl.
Run it with `python examples/label_switching.py`.
"""

from itertools import permutations

import numpy as np

from sohmm import OnlineHMM, align, canonical, fit, permute, score, simulate

MEANS, SD = [0.0, -2.5, 2.5], 0.1**0.5
TRANSITIONS = 0.06 + 0.82 * np.eye(3)
TRUTH = {
    "family": "real",
    "initial": [1 / 3] * 3,
    "transitions": TRANSITIONS,
    "states": [{"label": k + 1, "mean": mean, "sd": SD} for k, mean in enumerate(MEANS)],
}


def means(model):
    return [round(state["mean"], 2) for state in model["states"]]


def relabel(values):
    print("1. The likelihood cannot see labels.")
    scores = []
    for order in permutations([1, 2, 3]):
        model = permute(TRUTH, order)
        scores.append(score(model, values))
        print(f"   means {means(model)!s:18} log likelihood {scores[-1]:.9f}")
    return scores


def climb(values):
    print("2. A hundred runs of EM. Those that differ only by labels count as one optimum.")
    optima = fit(values, n_states=3, starts=100).optima
    for optimum in optima:
        print(
            f"   {optimum.starts:3} reached {optimum.log_likelihood:8.2f}"
            f" with means {means(optimum.model)}"
        )
    return optima


def compare(optima, values):
    print("3. Alignment undoes a relabelling. It cannot mend a lesser optimum.")
    best = optima[0].model
    rivals = {"the best, shuffled": permute(best, [3, 1, 2]), "the worst": optima[-1].model}
    alignments = [align(best, rival) for rival in rivals.values()]
    for name, alignment in zip(rivals, alignments, strict=True):
        print(f"   {name:19} maps {alignment.mapping}, equivalent: {alignment.equivalent}")
    print(f"   in order of first appearance, the best has means {means(canonical(best, values))}")
    return alignments


def follow(values):
    print("4. A stream gives the same labels whatever its seed, in the order it confirms states.")
    labellings = []
    for seed in range(5):
        stream = OnlineHMM(seed=seed)
        labellings.append(stream.update_many(values).state)
        mapping = align(TRUTH, stream.model()).mapping
        print(f"   seed {seed} has means {means(stream.model())}, the true states {mapping}")
    return labellings, mapping


def main():
    values, states = simulate(TRANSITIONS, MEANS, SD, length=400, seed=1)
    scores, optima = relabel(values), climb(values)
    return states, scores, optima, compare(optima, values), follow(values)


if __name__ == "__main__":
    main()
