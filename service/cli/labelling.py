"""The work of `sohmm label`: run each stream through the engine and write what it says."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from sohmm.filters.errors import InputError
from sohmm.filters.results import Batch
from sohmm.service.cli.ahead import ahead
from sohmm.service.cli.arguments import read_options
from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.sketch import Sketch
from sohmm.service.cli.sources import open_source, stream_names, streams_in
from sohmm.service.cli.terminal import counted, note, printable, progress_bar, states_table
from sohmm.service.files.table import Chunk, Table
from sohmm.service.files.writer import results_csv


def label_all(arguments: argparse.Namespace, settings: dict[str, Any]) -> None:
    options = read_options(arguments, settings)
    is_several = len(arguments.files) > 1 or arguments.each_column
    first: Table | None = None
    for file, name in zip(arguments.files, stream_names(arguments), strict=True):
        with open_source(file, options, quiet=arguments.quiet) as whole:
            for stream, table in streams_in(whole, name, each_column=arguments.each_column):
                first = first or table
                if (table.columns, len(table.names)) != (first.columns, len(first.names)):
                    raise CommandError(f"{file} has other columns than the first file has")
                plot: Path | None = arguments.plot
                if plot and is_several:
                    plot = plot.with_stem(f"{plot.stem}-{stream}")
                job = _Labelling(stream, table, settings, arguments)
                job.run(header=table is first, with_name=is_several, plot=plot)


def _emit(rows: bytes) -> None:
    """Under PYTHONUNBUFFERED, standard output's own binary layer may write only a part."""
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(rows)


class _Labelling:
    def __init__(
        self, name: str, table: Table, settings: dict[str, Any], arguments: argparse.Namespace
    ) -> None:
        # Only now, so that a fault in the file is reported without waiting for numba.
        from sohmm.filters.compiled import is_cached
        from sohmm.filters.online import OnlineHMM

        if not is_cached():
            note("First start: compiling the kernels, which takes about a minute, once.")
        self._name, self._table, self._arguments = name, table, arguments
        self._engine = OnlineHMM(**settings, columns=table.columns)

    def run(self, *, header: bool, with_name: bool, plot: Path | None) -> None:
        sketch = Sketch() if plot else None
        try:
            self._write(header, with_name, sketch)
        except KeyboardInterrupt:
            if not self._table.live:  # which has no other way to end
                raise
        if not self._arguments.quiet:
            self._summarise()
        if plot and sketch and self._engine.t >= 0:
            from sohmm.service.cli.plot import draw

            draw(sketch, self._table, self._name, self._engine, plot)

    def _write(self, header: bool, with_name: bool, sketch: Sketch | None) -> None:
        table = self._table
        if table.live:
            batches: Iterator[Batch] = map(self._update, table.chunks())
        else:
            batches = ahead(map(self._update, ahead(table.chunks())))
        quiet = self._arguments.quiet or sys.stdout.isatty()  # rows would tear a bar apart
        with progress_bar(self._name, None if table.live else table.length, quiet=quiet) as bar:
            for batch in batches:
                extra = {"stream": np.full(len(batch), self._name)} if with_name else {}
                rows = results_csv(batch, header=header, extra=extra, calendar=table.is_calendar)
                _emit(rows)
                header = False
                if sketch:
                    sketch.add(batch)
                bar.update(len(batch))

    def _update(self, chunk: Chunk) -> Batch:
        engine = self._engine
        try:
            batch = engine.update_many(chunk.values, chunk.times, detail=self._arguments.detail)
        except InputError as error:
            cause = f"{self._name}, counting from t = {engine.t + 1:,}: {error}"
            raise CommandError(cause) from None
        # The engine cannot know the form of values that have all been missing so far.
        return replace(batch, value=chunk.values, columns=chunk.columns)

    def _summarise(self) -> None:
        table, engine = self._table, self._engine
        source = [counted(len(table.names), "column") if table.names[1:] else repr(table.names[0])]
        source += [f"timed by {table.time_name!r}" if table.time_name else "with no times"]
        source += ["reversed to run oldest first"] * table.newest_first
        rows = counted(engine.t + 1, "row")
        note(
            printable(
                f"{self._name}: {counted(engine.count, 'state')} in {rows} of {', '.join(source)}"
            )
        )
        states = [asdict(state) for state in engine.states().states]
        in_seconds = engine.settings.dynamics == "continuous"
        for line in states_table(states, table.columns, in_seconds=in_seconds):
            note(line)
