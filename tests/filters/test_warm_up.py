import subprocess
import sys

# In a process of its own, where nothing else has called a kernel.
SCRIPT = """
import gc
import numpy as np
from numba.core.dispatcher import Dispatcher
from sohmm import OnlineHMM
from sohmm.filters.warm_up import warm_up
from tests.filters import streams

def signatures():
    kernels = [k for k in gc.get_objects() if isinstance(k, Dispatcher)]
    kernels = [k for k in kernels if k.targetoptions.get("nogil") and "sohmm" in k.__module__]
    return {f"{k.__module__}.{k.__name__}": len(k.signatures) for k in kernels}

warm_up()
ready = signatures()
assert len(ready) > 10 and all(ready.values()), ready
for kind in streams.KINDS:
    for dynamics in "markov", "semi_markov", "continuous":
        stream = streams.stream(kind, dynamics, np.repeat([1, 2, 1], 60))
        hmm = stream.fresh()
        stream.feed(hmm)
        hmm.forecast(), hmm.states(), hmm.diagnostics()
wandering = np.random.default_rng(0).normal(size=(3500, 2)).cumsum(axis=0)
for values, settings in (wandering, {}), (wandering[:50, 0], {"textbook": {}, "max_states": 3}):
    hmm = OnlineHMM(**settings)
    hmm.update_many(np.asfortranarray(values), detail=len(values) < 99)
    hmm.forecast(), hmm.hindsight(values), hmm.states()
assert signatures() == ready, set(signatures().items()) - set(ready.items())
"""


def test_nothing_compiles_after_the_warm_up():
    """A server would stall for it, and one with a read-only cache would fail."""
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
