"""Fit the constants of the gap on recorded regimes, leaving out one whole set at a time."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.accuracy.methods import Sohmm
from benchmarks.accuracy.sections import Section, attempt, regimes
from benchmarks.report import print_table, usable_cores
from sohmm.filters.arrays import Floats
from sohmm.filters.learning import gap
from sohmm.filters.warm_up import warm_up

# Each is drawn on a log scale, from a range of about tenfold.
RANGES = {
    "blur": (8, 80),
    "wander": (20, 200),
    "level_chance": (3, 30),
    "slope_chance": (3, 30),
    "shape_chance": (5, 50),
    "freedom": (0.04, 0.4),
    "slope": (1, 10),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy.fitting", description=__doc__
    )
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds regimes/")
    parser.add_argument("--draws", type=int, default=30, metavar="N", help="to choose from (30)")
    options = parser.parse_args()
    section, draws = regimes(options.data / "regimes", starts=()), _draws(options.draws)
    if len(section.trials) < 2 or not draws:
        parser.error("it takes two sets in regimes/, and one draw")
    warm_up()
    with ProcessPoolExecutor(len(usable_cores()), get_context("spawn")) as pool:
        default, *drawn = pool.map(partial(_scores, section), [{}, *draws])
    chosen = [
        np.delete(drawn, left, axis=1).mean(axis=(1, 2)).argmax() for left in range(len(default))
    ]
    held_out = np.array([drawn[draw][left] for left, draw in enumerate(chosen)])
    table = np.hstack([default, held_out])
    rows = zip([*section.trials, "**mean**"], [*table, table.mean(axis=0)], strict=True)
    header = ["set", "live", "hindsight", "live, left out", "hindsight, left out"]
    print_table("Sets left out", header, ([name, *(f"{x:.2f}" for x in row)] for name, row in rows))
    print("\nThe best draw on all sets:", draws[np.mean(drawn, axis=(1, 2)).argmax()])


def _draws(count: int) -> list[dict[str, float]]:
    low, high = np.log(list(RANGES.values())).T
    drawn = np.exp(np.random.default_rng(0).uniform(low, high, (count, len(RANGES))))
    return [dict(zip(RANGES, row, strict=True)) for row in drawn.round(2).tolist()]


def _scores(section: Section, constants: dict[str, float]) -> Floats:
    """(sets, 2) live and in hindsight."""
    gap.CRITERION = gap.Criterion(**constants)
    sets = section.trials.values()
    return np.array([np.mean([attempt(one, Sohmm)[:2] for one in trials], 0) for trials in sets])


if __name__ == "__main__":
    main()
