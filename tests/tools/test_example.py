import runpy
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[2] / "examples" / "label_switching.py"


def test_the_example_shows_what_it_says():
    main = runpy.run_path(str(EXAMPLE))["main"]
    states, scores, optima, (shuffled, worst), (labellings, mapping) = main()
    assert np.ptp(scores) < 1e-9
    assert optima[0].starts > 20 and optima[0].log_likelihood > scores[0]
    assert optima[1].log_likelihood < optima[0].log_likelihood - 50
    assert shuffled.equivalent and shuffled.mapping == {1: 3, 2: 1, 3: 2}
    assert not worst.equivalent and None in worst.mapping.values()
    for labels in labellings:
        assert (labels == labellings[0]).mean() > 0.99
        assert np.mean(np.array([mapping.get(label) for label in labels]) == states) > 0.9
