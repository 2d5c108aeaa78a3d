"""Score sohmm at default settings beside a refitted hmmlearn, and print Markdown tables."""

import argparse
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from polars.exceptions import PolarsError

from benchmarks.accuracy.methods import Method, Sohmm
from benchmarks.accuracy.sections import GENERATED, MARKED, PUBLIC, Section, attempt
from benchmarks.refitted import Refitted
from benchmarks.report import print_table, usable_cores, versions
from sohmm.filters.arrays import Floats
from sohmm.filters.warm_up import warm_up

METHODS: dict[str, type[Method]] = {"sohmm": Sohmm, "hmmlearn": Refitted}


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    try:
        sections = _sections(options.sections, seeds, options.data)
    except (OSError, ValueError, PolarsError) as error:
        parser.error(str(error))
    warm_up()  # compiles once, for every worker
    print(f"Seeds {seeds[0]} to {seeds[-1]}; {versions('sohmm', 'hmmlearn')}.")
    with ProcessPoolExecutor(len(usable_cores()), get_context("spawn")) as pool:
        for section in sections:
            methods = METHODS if section.has_peer and not options.no_peer else {"sohmm": Sohmm}
            header = [f"{score}: {method}" for score in section.scores for method in methods]
            rows = _rows(pool, section, list(methods.values()))
            print_table(section.title, ["series", *header], rows)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    names = ", ".join([*GENERATED, *PUBLIC, *MARKED])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {names}")
    folders = ", ".join(f"{name}/" for name in PUBLIC)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help=f"holds any of {folders}")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="runs of each case (3)")
    parser.add_argument("--first-seed", type=int, default=100, metavar="S", help="(100)")
    parser.add_argument("--no-peer", action="store_true", help="leave out hmmlearn, which is slow")
    return parser


def _sections(names: list[str], seeds: range, data: Path | None) -> list[Section]:
    """Reads every file, so that a bad one is reported before the long work begins."""
    if not seeds or seeds[0] < 0:
        raise ValueError("--seeds must be at least 1 and --first-seed at least 0")
    available = {name: make(seeds) for name, make in GENERATED.items()}
    if data:
        folders = [name for name in PUBLIC if any((data / name).rglob("*.csv*"))]
        if not folders:
            raise ValueError(f"{data} has no CSV file in a folder named {' or '.join(PUBLIC)}")
        available |= {name: PUBLIC[name](data / name) for name in folders}
        if (data / "metrics" / "marks.json").exists():
            available |= {name: make(data / "metrics") for name, make in MARKED.items()}
    for name in set(names) - set(available):
        needs = f"; it needs --data with a folder {name}/" if name in PUBLIC else ""
        needs = "; it needs --data with metrics/marks.json" if name in MARKED else needs
        raise ValueError(f"there is no section {name!r}{needs}")
    return [available[name] for name in names or available]


def _rows(pool: Executor, section: Section, methods: list[type[Method]]) -> Iterator[list[str]]:
    def cells(figures: Floats) -> list[str]:
        by_score = zip(figures.T, section.scores.values(), strict=True)
        return [f"{figure:z.{places}f}" for each, places in by_score for figure in each]

    running = {
        name: [[pool.submit(attempt, trial, method) for trial in trials] for method in methods]
        for name, trials in section.trials.items()
    }
    means = []
    for name, by_method in running.items():
        means.append(np.mean([[run.result() for run in runs] for runs in by_method], axis=1))
        yield [name, *cells(means[-1])]
    yield ["**mean**", *(f"**{cell}**" for cell in cells(np.mean(means, axis=0)))]
    if section.verdict:
        yield [f"**{section.verdict(np.mean(means, axis=0)[0])}**", *[""] * len(section.scores)]


if __name__ == "__main__":
    main()
