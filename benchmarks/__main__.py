"""Time sohmm beside its peers, at default settings, and print Markdown tables."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks import cli_speed, engine_speed, fit_speed, http_speed, long_stream, wide_speed
from benchmarks.comparison import Row, print_comparison
from benchmarks.report import hardware, print_table, versions
from benchmarks.series import four_states
from benchmarks.timing import one_core

_BATCHES_OVER_BOCPD = 8


def _http() -> Iterator[Row]:
    """A quicker engine does not raise the target for batches beyond a multiple of BOCPD."""
    with one_core():
        enough = _BATCHES_OVER_BOCPD * engine_speed.bocpd_rate(four_states(engine_speed.LENGTH))
    for row in http_speed.measure():
        cap = enough / row.theirs if row.beside == "update_many" else row.target
        yield replace(row, work=f"HTTP, {row.work}", target=min(row.target, cap))


def _fit() -> list[Row]:
    with one_core():
        return fit_speed.measure()


COMPARISONS = {"engine": engine_speed.measure, "http": _http, "fit": _fit}
TABLES: dict[str, tuple[str, list[str], Callable[[], Iterator[list[str]]]]] = {
    "wide": ("Kinds of stream", wide_speed.HEADER, wide_speed.rows),
    "long": ("A long stream", long_stream.HEADER, long_stream.rows),
    "commands": ("Commands", cli_speed.HEADER, cli_speed.rows),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    names = f"{', '.join(COMPARISONS)} (the default is these), {', '.join(TABLES)}"
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=names)
    sections = parser.parse_args().sections or list(COMPARISONS)
    for name in set(sections) - {*COMPARISONS, *TABLES}:
        parser.error(f"there is no section {name!r}: choose from {names}")
    print(f"{hardware()}; {versions('numba', 'hmmlearn', 'changepoint', 'fastapi')}.")
    if compared := [COMPARISONS[name] for name in sections if name in COMPARISONS]:
        print_comparison(row for measure in compared for row in measure())
    for title, header, measure in (TABLES[name] for name in sections if name in TABLES):
        print_table(title, header, measure())


if __name__ == "__main__":
    main()
