"""Time sohmm beside its peers, at default settings, and print Markdown tables."""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from benchmarks import (
    cli_speed,
    engine_speed,
    fit_speed,
    http_speed,
    interface_speed,
    long_stream,
    real_speed,
    start_speed,
    wide_speed,
)
from benchmarks.comparison import Row, print_comparison
from benchmarks.report import hardware, print_table, versions
from benchmarks.timing import one_core

_RECORDED = {"metrics": real_speed.metrics, "vectors": real_speed.vectors}
_SERVED = {
    "batches": http_speed.batches,
    "singles": http_speed.single_values,
    "latency": http_speed.one_client,
    "cores": http_speed.cores,
}
_OTHERS: dict[str, Callable[[], Iterable[Row]]] = {
    "worst": real_speed.worst,
    "engine": engine_speed.measure,
    "rhythm": real_speed.rhythm,
    "fit": one_core()(fit_speed.measure),
    "streams": start_speed.new_streams,
    "start": start_speed.first_result,
    "image": start_speed.image,
}
_COMPARISONS = [*_RECORDED, *_OTHERS, *_SERVED]
_TABLES = {
    "wide": ("Kinds of stream", wide_speed),
    "long": ("A long stream", long_stream),
    "commands": ("Commands", cli_speed),
    "interfaces": ("Interfaces", interface_speed),
}


def main() -> None:
    options = _options()
    print(f"{hardware()}; {versions('numba', 'hmmlearn', 'changepoint', 'fastapi')}.")
    measures = (
        {name: partial(measure, options.data) for name, measure in _RECORDED.items()}
        | {name: partial(measure, options.database) for name, measure in _SERVED.items()}
        | _OTHERS
    )
    if compared := [measures[name] for name in options.sections if name in measures]:
        print_comparison(row for measure in compared for row in measure())
    for title, module in (_TABLES[name] for name in options.sections if name in _TABLES):
        arguments = [options.database] if module is interface_speed else []
        print_table(title, module.HEADER, module.rows(*arguments))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    names = f"{', '.join(_COMPARISONS)} (the default is these), {', '.join(_TABLES)}"
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{names}; http is {', '.join(_SERVED)}")
    add("--data", type=Path, metavar="FOLDER", help="holds metrics/ and regimes/")
    add("--database", metavar="URL", help="a scratch PostgreSQL database, in place of SQLite")
    options = parser.parse_args()
    chosen = options.sections or [n for n in _COMPARISONS if options.data or n not in _RECORDED]
    options.sections = [one for name in chosen for one in (_SERVED if name == "http" else [name])]
    for name in options.sections:
        if name not in (*_COMPARISONS, *_TABLES):
            parser.error(f"there is no section {name!r}: choose from {names}")
        if name in _RECORDED and not (options.data and options.data.is_dir()):
            parser.error(f"the section {name!r} needs --data with a folder")
    return options


if __name__ == "__main__":
    main()
