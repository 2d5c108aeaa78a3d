"""Compile the kernels of a stream, or load them, before the first real value needs them."""

import numpy as np

from sohmm.filters.numerics.compiled import mark_cached
from sohmm.filters.online import OnlineHMM


def warm_up() -> None:
    """Kernels take the same types whatever the settings, so a few small streams reach them all."""
    noise = np.random.default_rng(0).normal(size=48)
    levels = noise + np.repeat([0.0, 20.0], 24)
    for hmm in OnlineHMM(dynamics="semi_markov", ar_order=0), OnlineHMM(ar_order=1):
        hmm.update_many(levels)
        hmm.forecast(2)
        hmm.hindsight(levels)
        hmm.states()
    rhythms = np.sin(np.cumsum(np.repeat([0.25, 0.8], 200))) + np.resize(noise, 400) / 10
    hmm = OnlineHMM()
    hmm.update_many(rhythms)
    hmm.forecast(2)
    hmm.hindsight(rhythms)
    OnlineHMM.from_bytes(hmm.to_bytes())
    OnlineHMM(period="8s").update_many(np.resize([0, 9.0, 3, 1], 48) + noise, 2.0 * np.arange(48))
    OnlineHMM().update_many(np.column_stack([noise, noise.cumsum()]))
    OnlineHMM(transform="rate").update(1.0)
    mark_cached()


def warm_up_tools() -> None:
    """Those of the batch tools and textbook mode, for an image, which cannot keep what it compiles.

    Elsewhere their first use does this.
    """
    from sohmm import fit, score

    levels = np.arange(8.0) + np.repeat([0, 50], 4)
    textbook = OnlineHMM(textbook={}, particles=4)
    textbook.update_many(levels)
    textbook.forecast(2)
    score(fit(levels, 2, starts=1).model | {"initial": [1, 0]}, levels)
