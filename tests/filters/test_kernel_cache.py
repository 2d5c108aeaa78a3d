"""The cache of compiled kernels."""

import os
import subprocess
import sys

import pytest

from sohmm.filters.numerics import compiled


def double(x):
    return 2 * x


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_that_was_cut_short_is_compiled_again(tmp_path, monkeypatch, suffix, share):
    def start_and_count_hits():
        # As in a new process, which has yet to look at the cache.
        monkeypatch.setattr(compiled, "_may_cache", compiled.cache(look))
        kernel = compiled.kernel(double)
        assert kernel(21) == 42
        return len(kernel.stats.cache_hits)

    look = compiled._may_cache.__wrapped__
    monkeypatch.setattr(compiled, "CACHE_FOLDER", tmp_path)
    assert start_and_count_hits() == 0
    compiled.mark_cached()
    [path] = tmp_path.glob(f"*.{suffix}")
    os.truncate(path, int(share * path.stat().st_size))
    assert start_and_count_hits() == 0
    assert not compiled.is_cached()
    assert start_and_count_hits() == 1


def test_the_variable_that_ci_sets_makes_kernels_check_bounds(tmp_path):
    script = tmp_path / "past_the_end.py"
    script.write_text(
        "import numpy as np\n"
        "from sohmm.filters.numerics.compiled import inlined, kernel\n"
        "at = inlined(lambda values, i: values[i])\n"
        "kernel(lambda values: at(values, 3))(np.zeros(3))\n"
    )
    variables = os.environ | {"NUMBA_BOUNDSCHECK": "1", "SOHMM_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, script], env=variables, capture_output=True, text=True)
    assert "IndexError" in done.stderr
