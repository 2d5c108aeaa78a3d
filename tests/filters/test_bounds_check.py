import os
import subprocess
import sys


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
