"""The work of `sohmm send`: find each stream's new rows, make the stream, post them in batches."""

import argparse
import hashlib
import os
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from sohmm.filters.forms.words import counted
from sohmm.service.cli.arguments import read_options
from sohmm.service.cli.client import Client, RefusalError
from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.main import describe
from sohmm.service.cli.overlap import Keys
from sohmm.service.cli.remote import Remote
from sohmm.service.cli.resume import DoubtError, Resumption, digests_for, record_of
from sohmm.service.cli.sources import (
    Series,
    SourceError,
    is_pipe,
    open_source,
    series_in,
    stream_names,
    title_of,
)
from sohmm.service.cli.target import Target
from sohmm.service.cli.terminal import note, progress_bar
from sohmm.service.files.chunk import Chunk
from sohmm.service.files.table import Table

# Large enough that a request's fixed cost is lost in it, small enough for a lively progress bar
# and for the body limit, even with the longest symbols.
_BATCH_NUMBERS = 40_000
_BATCH_SYMBOLS = 10_000


@dataclass
class _Delivery:
    """One series on its way to its stream."""

    series: Series
    target: Target
    resumption: Resumption
    at: int
    source: str | None = None
    digests: Keys | None = None
    held: int = 0
    added: int = 0

    def record(self, count: int) -> dict[str, Any] | None:
        """Return what the stream is to remember once it has the source's first `count` rows."""
        if self.digests is None:
            return None
        return {"name": self.source, "record": record_of(self.digests, count)}


class Sender:
    def __init__(
        self, client: Client, arguments: argparse.Namespace, settings: dict[str, Any]
    ) -> None:
        self._client, self._arguments, self._settings = client, arguments, settings
        self._is_one_series = not arguments.each_column and arguments.by in ([], ["none"])
        self._targets: dict[str, Target] = {}
        self._waiting: list[tuple[_Delivery, Chunk]] = []

    def send_all(self) -> int:
        """Return the exit status. A fault or a doubt stops only the files that share a stream."""
        if self._arguments.stream:
            self._send(self._arguments.files, self._arguments.stream)
            return 0
        status = 0
        for file, name in zip(self._arguments.files, stream_names(self._arguments), strict=True):
            try:
                self._send([file], name)
            except SourceError as error:
                note(f"sohmm send: {describe(error)}")
                status = 1
        return status

    def _send(self, files: list[str], name: str) -> None:
        """Judge every series of every file, as if those before it were stored, and then send."""
        arguments, self._targets, self._waiting = self._arguments, {}, []
        for place, file in enumerate(files):
            options = read_options(arguments, self._settings_for(name))
            with open_source(file, options, quiet=arguments.quiet) as table:
                try:
                    (self._send_live if table.live else self._plan)(table, name, file)
                except DoubtError as doubt:
                    # With the others, --append would send those again.
                    how = ", for this file alone" * (len(arguments.files) > 1)
                    is_next = place and any(len(rows) for _, rows in self._waiting)
                    how += ", after sending those before it" * bool(is_next)
                    raise SourceError(f"{title_of(file)}: {doubt}{how}") from None
        self._send_waiting()

    def _settings_for(self, name: str) -> dict[str, Any]:
        # First, so that a missing server is known at once.
        if target := self._targets.get(name):
            settings, shape, last = target.settings, vars(target.form), target.history.final_time
        elif (stream := self._client.stream(name)) and self._is_one_series:
            settings, shape, last = stream["settings"], stream["inferred"], stream["last_time"]
        else:
            return self._settings
        inferred = {key: shape[key] for key in ("family", "columns")}
        return {**settings, **inferred, **self._settings, "last_time": last}

    def _plan(self, table: Table, name: str, file: str) -> None:
        for series, rows in series_in(table, name, each_column=self._arguments.each_column):
            delivery, digests = self._delivery(series, rows, file), digests_for(rows)
            if not is_pipe(file):
                delivery.source = _source_name(file, series, self._arguments)
                delivery.digests = digests
            if delivery.source or rows.times is not None:
                delivery.held = delivery.resumption.held_of_file(rows, delivery.source, digests)
            else:
                delivery.held = delivery.resumption.held_of_pipe(rows)
            if len(new := rows[delivery.held :]):
                delivery.target.check(new, file, is_new_sequence=self._arguments.new_sequence)
                delivery.target.history.expect(new, delivery.record(len(rows)))
            self._waiting.append((delivery, new))

    def _send_waiting(self) -> None:
        for delivery, rows in self._waiting:
            self._post(delivery, rows)
            self._report(delivery)
        self._waiting = []

    def _send_live(self, table: Table, name: str, file: str) -> None:
        """A pipe that stays open may never end, so earlier files wait only for its first rows."""
        deliveries: dict[Series, _Delivery] = {}
        for series, rows in series_in(table, name, each_column=self._arguments.each_column):
            if series not in deliveries:
                deliveries[series] = self._delivery(series, rows, file)
            delivery = deliveries[series]
            held = delivery.resumption.held_of_pipe(rows)
            delivery.held += held
            self._send_waiting()
            self._post(delivery, rows[held:])
        for delivery in deliveries.values():
            delivery.resumption.finish()
        self._send_waiting()
        for delivery in deliveries.values():
            self._report(delivery)
        self._targets = {}  # whose histories lack the pipe's rows

    def _delivery(self, series: Series, rows: Chunk, file: str) -> _Delivery:
        target = self._targets.get(series.id) or Target(
            self._client, series.id, self._settings, rows
        )
        self._targets[series.id] = target
        target.take_shape(series, rows, file)
        resumption = Resumption(target.history, series.table.is_calendar, self._arguments)
        return _Delivery(series, target, resumption, target.history.length)

    def _post(self, delivery: _Delivery, rows: Chunk) -> None:
        series, values = delivery.series, rows.values
        if not delivery.target.is_made:
            self._client.create(series.id, self._settings | {"columns": rows.columns})
            delivery.target.is_made = True
        size = _BATCH_SYMBOLS if isinstance(values, list) else _BATCH_NUMBERS // len(series.names)
        with progress_bar(series.id, len(rows), quiet=self._arguments.quiet) as bar:
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                self._append(delivery, batch)
                bar.update(len(batch))

    def _append(self, delivery: _Delivery, batch: Chunk) -> None:
        """Only a live pipe may share its stream with others."""
        series, fields = delivery.series, dict[str, Any]()
        if not delivery.added:
            fields["new_sequence"] = self._arguments.new_sequence
        if not delivery.at:
            fields["tags"] = _tags(series)
        if record := delivery.record(delivery.held + delivery.added + len(batch)):
            fields["source"] = record
        while True:
            try:
                self._client.append(series.id, batch, delivery.at, **fields)
                break
            except RefusalError as refusal:
                next_t = refusal.problem.get("next_t")
                if refusal.status != HTTPStatus.CONFLICT or next_t is None:
                    cause = f"{series.id} refused the rows for t = {delivery.at:,} onwards"
                    raise CommandError(f"{cause}: {refusal}") from None
                if not series.table.live or next_t <= delivery.at:
                    cause = f"something else changed {series.id} meanwhile"
                    raise CommandError(f"{cause}: {refusal}") from None
                delivery.at = next_t
        delivery.at += len(batch)
        delivery.added += len(batch)

    def _report(self, delivery: _Delivery) -> None:
        if self._arguments.quiet:
            return
        skipped = f", skipped {delivery.held:,} already there" * bool(delivery.held)
        news = f"added {counted(delivery.added, 'row')}{skipped}; "
        Remote(self._client, delivery.series.id).report(news)


def _tags(series: Series) -> dict[str, str]:
    """A lone column's name has no other place in a stream."""
    is_lone = len(series.names) == 1 and series.table.is_named and series.names != ["value"]
    tags = ({"column": series.names[0]} if is_lone else {}) | series.key
    return {name.replace("=", "_")[:60]: text[:1000] for name, text in tags.items()}


def _source_name(file: str, series: Series, arguments: argparse.Namespace) -> str:
    """A digest, since a path is no business of the server's."""
    path = os.path.realpath("/dev/stdin" if file == "-" else file)
    origin = ascii((path, arguments.sheet, series.names, series.key))
    return f"send:{hashlib.sha256(origin.encode()).hexdigest()[:32]}"
