"""The criterion, on two stretches of one series."""

import numpy as np
import pytest

from sohmm.filters.inference.ladder import climb
from sohmm.filters.learning.gap import CRITERION, compare, smoothness
from sohmm.filters.learning.samples import (
    PILOT,
    Rows,
    _fences,
    all_features,
    find_visits,
    take_sample,
)
from sohmm.filters.learning.survey import gaps_of
from tests.filters.learning.test_ladder import space_of, window_of

HALVES = np.repeat([0, 1], 800)
STEPS = np.arange(len(HALVES))


def rows_of(values, path):
    values = values[:, None].copy()
    blocks = climb(window_of(values), space_of(values), 0)
    return Rows((blocks, blocks), (path[:0], path)), space_of(values)


def gap_on(rung, values, path=HALVES):
    rows, space = rows_of(values, path)
    visits, features = find_visits(rows), all_features(rows.ladders[1], rung)
    samples = (take_sample(rows, visits, state, rung, features) for state in (0, 1))
    smooth = smoothness(rows.ladders[1], 1, rung)
    return compare(CRITERION, space, rung, features, *samples, smooth).gap.max()


ONE_REGIME = {
    "noise": lambda noise: noise,
    "ramp": lambda noise: STEPS + noise,
    "faint ramp": lambda noise: STEPS / 400 + noise,
    "wave": lambda noise: np.sin(STEPS / 5) + noise / 10,
}
TWO_REGIMES = {
    "level": lambda noise: noise + 1.5 * HALVES,
    "spread": lambda noise: noise * (1 + HALVES),
    "slope": lambda noise: np.cumsum(noise + 2 * HALVES - 1),
    "rhythm": lambda noise: np.sin(np.cumsum(0.2 + 0.2 * HALVES)) + noise / 10,
    "shape": lambda noise: np.where(HALVES, STEPS, -STEPS) % 20 / 10 + noise / 10,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ONE_REGIME | TWO_REGIMES)
def test_regimes_have_a_gap_and_a_continuum_has_none(name, seed):
    values = (ONE_REGIME | TWO_REGIMES)[name](np.random.default_rng(seed).normal(size=len(STEPS)))
    widest = gaps_of(CRITERION, *rows_of(values, HALVES), np.array([[0, 1]]))[0]
    assert (widest > 1) == (name in TWO_REGIMES)


def test_a_rhythm_shows_only_in_blocks_that_hold_it():
    values = TWO_REGIMES["rhythm"](np.random.default_rng(0).normal(size=len(STEPS)))
    assert gap_on(0, values) < 0.2
    assert gap_on(5, values) > 3


def test_the_gap_does_not_grow_with_the_number_of_visits():
    def widest(visits):
        path = np.tile(np.repeat([0, 1], 8), visits)
        return gap_on(0, np.random.default_rng(0).normal(2.0 * path), path)

    assert widest(2000) == pytest.approx(widest(50), rel=0.2)
    assert widest(2000) < 1


@pytest.mark.parametrize("period", [4, 6, 12])
def test_fences_keep_every_phase_of_a_rhythm(period):
    line = np.sin(2 * np.pi * np.arange(PILOT * period) / period + 0.3)
    low, high = _fences(line)
    assert low <= line.min() < line.max() <= high
