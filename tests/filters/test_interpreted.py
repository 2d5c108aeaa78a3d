"""Plain Python against machine code, which also checks how kernels are linked and given structs."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from sohmm import OnlineHMM
from sohmm.filters.numerics.interpreted import MOST_NUMBERS, Interpreter, NotCompiledError

RANDOM, LEVELS = np.random.default_rng(1), np.repeat([0, 6, 0, 12], 30)
PATCHY = np.where(RANDOM.random((120, 2)) < 0.1, np.nan, LEVELS[:, None])
CASES = {
    "real": ({}, RANDOM.normal(LEVELS), None),
    "counts": ({"family": "counts"}, RANDOM.poisson(3 + 4 * LEVELS), None),
    "symbols": ({}, [f"s{code}" for code in LEVELS + RANDOM.integers(0, 3, 120)], None),
    "semi_markov": ({"dynamics": "semi_markov"}, RANDOM.normal(LEVELS), None),
    "continuous": ({"dynamics": "continuous"}, RANDOM.normal(LEVELS), RANDOM.random(120).cumsum()),
    "gaps": ({}, RANDOM.normal(PATCHY), None),
    "daily": ({}, RANDOM.normal(9 * np.sin(np.arange(120) * np.pi / 12)), 3600.0 * np.arange(120)),
}
# In a process of its own, as a kernel that has been compiled is never interpreted.
INTERPRETING = """
import pickle, sys
from sohmm import OnlineHMM
from sohmm.filters.numerics.interpreted import Interpreter

interpreter, found = Interpreter(600.0), {}
for name, (settings, values, times) in pickle.load(sys.stdin.buffer).items():
    with interpreter.standing_in():
        hmm, before = OnlineHMM(**settings), interpreter.seconds
        found[name] = hmm.update_many(values, times), hmm.to_bytes()
    assert interpreter.seconds < before
pickle.dump(found, sys.stdout.buffer)
"""


@pytest.fixture(scope="module")
def interpreted():
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", INTERPRETING]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps(CASES)))


@pytest.mark.parametrize("name", CASES)
def test_results_agree_up_to_rounding(interpreted, name):
    (settings, values, times), (plain, snapshot) = CASES[name], interpreted[name]
    hmm = OnlineHMM(**settings)
    compiled = hmm.update_many(values, times)
    assert plain.state.tolist() == compiled.state.tolist()
    assert [event.text for event in plain.events] == [event.text for event in compiled.events]
    np.testing.assert_allclose(plain.log_predictive, compiled.log_predictive, atol=1e-6)
    np.testing.assert_allclose(plain.anomaly_score, compiled.anomaly_score, atol=1e-6)
    assert OnlineHMM.from_bytes(snapshot).count == hmm.count


@pytest.mark.parametrize(
    ("seconds", "function", "argument"),
    [(0.0, abs, 1.0), (9.0, len, (np.zeros(MOST_NUMBERS + 1),)), (9.0, lambda x: 1 / x, 0.0)],
    ids=["no time left", "too large", "no infinity in Python"],
)
def test_it_gives_way_to_the_compiler(seconds, function, argument):
    with pytest.raises(NotCompiledError):
        Interpreter(seconds).run(function, (argument,))
