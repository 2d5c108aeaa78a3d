"""The work of `sohmm label`: run each stream through the engine and write what it says."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sohmm.filters.drawing.sketch import Sketch
from sohmm.filters.errors import InputError
from sohmm.filters.forms.results import Batch
from sohmm.filters.forms.words import counted, printable
from sohmm.service.cli.ahead import ahead
from sohmm.service.cli.arguments import read_options
from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.sources import Series, open_source, series_in, stream_names
from sohmm.service.cli.terminal import note, progress_bar, states_table
from sohmm.service.files.chunk import Chunk
from sohmm.service.files.writer import results_csv

_BATCH_NUMBERS = 20_000  # few enough that writing one batch overlaps with labelling the next


def label_all(arguments: argparse.Namespace, settings: dict[str, Any]) -> None:
    options = read_options(arguments, settings)
    shapes: list[object] = []

    def start(series: Series, rows: Chunk, file: str) -> _Labelling:
        shapes.append((rows.columns, len(series.names)))
        if shapes[-1] != shapes[0]:
            raise CommandError(f"{file} has other columns than the first file has")
        return _Labelling(series, rows.columns, settings, arguments, header=len(shapes) == 1)

    for file, name in zip(arguments.files, stream_names(arguments), strict=True):
        with open_source(file, options, quiet=arguments.quiet) as table:
            parts = series_in(table, name, each_column=arguments.each_column)
            if not table.live:
                for series, rows in list(parts):
                    job = start(series, rows, file)
                    job.label(rows)
                    job.finish()
                continue
            jobs: dict[Series, _Labelling] = {}
            with suppress(KeyboardInterrupt):  # a pipe has no other way to end
                for series, rows in parts:
                    if series not in jobs:
                        jobs[series] = start(series, rows, file)
                    jobs[series].label(rows)
            for job in jobs.values():
                job.finish()


def _emit(rows: bytes) -> None:
    """Under PYTHONUNBUFFERED, standard output's own binary layer may write only a part."""
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(rows)


class _Labelling:
    def __init__(
        self,
        series: Series,
        columns: list[str] | None,
        settings: dict[str, Any],
        arguments: argparse.Namespace,
        *,
        header: bool,
    ) -> None:
        # Only now, so that a fault in the file is reported without waiting for numba.
        from sohmm.filters.numerics.compiled import is_cached
        from sohmm.filters.online import OnlineHMM

        if header and not is_cached():
            note("First start: compiling the kernels, which may take a minute, once.")
        self._series, self._arguments, self._header = series, arguments, header
        self._engine = OnlineHMM(**settings, columns=columns)
        self._names = {label: name for label, name in self._engine.names.items() if name}
        self._is_one_of_several = bool(arguments.files[1:] or arguments.each_column or series.key)
        self._sketch = Sketch() if arguments.plot else None
        self._waiting: list[Batch] = []

    def label(self, rows: Chunk) -> None:
        size = _BATCH_NUMBERS // len(self._series.names)
        batches: Iterator[Batch] = (
            self._update(rows[start : start + size]) for start in range(0, len(rows), size)
        )
        quiet = self._arguments.quiet or sys.stdout.isatty()  # rows would tear a bar apart
        with progress_bar(self._series.id, len(rows), quiet=quiet) as bar:
            for batch in ahead(batches) if len(rows) > size else batches:
                (self._waiting.append if self._arguments.hindsight else self._write)(batch)
                bar.update(len(batch))

    def finish(self) -> None:
        if self._waiting:
            self._write_with_hindsight()
        if not self._arguments.quiet:
            self._summarise()
        if self._sketch and self._sketch.length:
            path: Path = self._arguments.plot
            if self._is_one_of_several:
                path = path.with_stem(f"{path.stem}-{self._series.id}")
            self._plot(self._sketch, path)

    def _plot(self, sketch: Sketch, path: Path) -> None:
        from sohmm.filters.drawing.series import Captions, save

        series, table, states = self._series, self._series.table, self._engine.states().states
        captions = Captions(
            series.id,
            series.names,
            {state.label: state.name for state in states if state.name},
            {state.label: state.merged_into for state in states},
            self._engine.family == "counts",
            None if table.is_calendar else table.time_name or "",
        )
        save(sketch, captions, path)

    def _update(self, chunk: Chunk) -> Batch:
        engine = self._engine
        try:
            batch = engine.update_many(chunk.values, chunk.times, detail=self._arguments.detail)
        except InputError as error:
            cause = f"{self._series.id}, counting from t = {engine.t + 1:,}: {error}"
            raise CommandError(cause) from None
        # The engine cannot know the form of values that have all been missing so far.
        return replace(batch, value=chunk.values, columns=chunk.columns)

    def _write_with_hindsight(self) -> None:
        batches = self._waiting
        values: Any = [batch.value for batch in batches]
        values = list(chain(*values)) if isinstance(values[0], list) else np.concatenate(values)
        times = np.concatenate([batch.time for batch in batches])
        labels = self._engine.hindsight(values, times, detail=False)
        for batch in batches:
            state, probability = labels.state[batch.t], labels.probability[batch.t]
            self._write(replace(batch, state=state, probability=probability))

    def _write(self, batch: Batch) -> None:
        series = self._series
        extra: dict[str, Any] = (
            {"stream": [series.id] * len(batch)} if self._is_one_of_several else {}
        )
        if self._names:
            extra["state_name"] = [self._names.get(label) for label in batch.state.tolist()]
        _emit(
            results_csv(batch, header=self._header, extra=extra, calendar=series.table.is_calendar)
        )
        self._header = False
        if self._sketch:
            self._sketch.add(batch)

    def _summarise(self) -> None:
        series, table, engine = self._series, self._series.table, self._engine
        names, units = series.names, table.units.get(series.names[0])
        source = [counted(len(names), "column") if names[1:] else repr(names[0])]
        source[0] += f" in {units}" if units and not names[1:] else ""
        source += [f"timed by {table.time_name!r}" if table.time_name else "with no times"]
        source += ["reversed to run oldest first"] * table.newest_first
        found = f"{counted(engine.count, 'state')} in {counted(engine.t + 1, 'row')}"
        note(printable(f"{series.id}: {found} of {', '.join(source)}"))
        states = [asdict(state) for state in engine.states().states]
        for line in states_table(states, engine.columns):
            note(line)
