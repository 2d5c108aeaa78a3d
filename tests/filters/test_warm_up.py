import os
import subprocess
import sys

import pytest

from sohmm.filters.numerics import compiled

# In a process of its own, where nothing else has called a kernel.
SCRIPT = """
import gc, sys
sys.modules["scipy"] = None  # users lack it, and numba would want it for np.dot or np.linalg
import numpy as np
from numba.core.dispatcher import Dispatcher
from sohmm import OnlineHMM
from sohmm.filters.warm_up import warm_up, warm_up_tools
from tests.filters import streams

def signatures():
    kernels = [k for k in gc.get_objects() if isinstance(k, Dispatcher)]
    kernels = [k for k in kernels if k.targetoptions.get("nogil") and "sohmm" in k.__module__]
    return {f"{k.__module__}.{k.__name__}": len(k.signatures) for k in kernels}

def usual():
    return {name: count for name, count in signatures().items() if ".textbook." not in name}

warm_up()
ready = usual()
assert sum(signatures().values()) == sum(ready.values()), "textbook mode waits for its first use"
assert len(ready) > 10 and all(ready.values()), ready
for kind in streams.KINDS:
    for dynamics in "markov", "semi_markov", "continuous":
        stream = streams.stream(kind, dynamics, np.repeat([1, 2, 1], 60))
        hmm = stream.fresh()
        stream.feed(hmm)
        hmm.forecast(), hmm.states(), hmm.diagnostics()
wandering = np.random.default_rng(0).normal(size=(3500, 2)).cumsum(axis=0)
def use(values, **settings):
    hmm = OnlineHMM(**settings)
    hmm.update_many(np.asfortranarray(values), detail=len(values) < 99)
    hmm.forecast(), hmm.hindsight(values), hmm.states()
use(wandering), use(wandering[:50, 0])
assert usual() == ready, set(usual().items()) - set(ready.items())

assert not any(".tools." in name for name in ready), ready
warm_up_tools()
ready = signatures()
assert any(".tools." in name for name in ready) and all(ready.values()), ready
use(wandering[:50, 0], textbook={}, max_states=3)
from sohmm import fit, score
counts = np.abs(wandering[:50]).round()
for values, options in (counts, {"ar_order": 1}), (counts, {"family": "counts"}), (["a", "b"], {}):
    score(fit(values, 2, starts=1, **options).model, values)
score(OnlineHMM(initial_model=fit(counts, 1).model).model(), counts)
assert signatures() == ready, set(signatures().items()) - set(ready.items())
"""


def test_nothing_compiles_after_the_warm_up():
    """A server would stall for it, and one with a read-only cache would fail."""
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def test_a_read_only_cache_is_used_for_the_kernels_that_it_has(tmp_path, monkeypatch):
    """numba would otherwise fail on saving one that it lacks."""

    def cached(x):
        return x + 1

    def absent(x):
        return x + 2

    monkeypatch.setattr(compiled, "CACHE_FOLDER", tmp_path)
    assert compiled.kernel(cached)(1) == 2
    stored = set(tmp_path.iterdir())
    monkeypatch.setattr(compiled, "_is_writable", lambda: False)
    again = compiled.kernel(cached)
    assert (again(1), compiled.kernel(absent)(1)) == (2, 3)
    assert again.__wrapped__.stats.cache_hits and set(tmp_path.iterdir()) == stored


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cache_file_that_was_cut_short_is_compiled_again(tmp_path, monkeypatch, suffix, share):
    def doubled(x):
        return 2 * x

    monkeypatch.setattr(compiled, "CACHE_FOLDER", tmp_path)
    assert compiled.kernel(doubled)(1) == 2
    (file,) = tmp_path.glob(f"*{suffix}")
    os.truncate(file, int(share * file.stat().st_size))
    compiled._may_cache.cache_clear()  # as at a new start
    assert compiled.kernel(doubled)(2) == 4
    again = compiled.kernel(doubled)
    assert again(3) == 6 and again.__wrapped__.stats.cache_hits
