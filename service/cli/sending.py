"""The work of `sohmm send`: find each stream's new rows, make the stream, post them in batches."""

import argparse
import hashlib
import os
from dataclasses import dataclass
from http import HTTPStatus
from itertools import takewhile
from typing import Any

import numpy as np

from sohmm.filters.forms.words import counted
from sohmm.service.cli.arguments import read_options
from sohmm.service.cli.client import Client, RefusalError
from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.main import describe
from sohmm.service.cli.overlap import Keys, times_of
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
from sohmm.service.cli.stored import History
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
    stream: dict[str, Any] | None
    """None until it is made."""
    resumption: Resumption | None
    at: int
    source: str | None = None
    digests: Keys | None = None
    held: int = 0
    added: int = 0


class Sender:
    def __init__(
        self, client: Client, arguments: argparse.Namespace, settings: dict[str, Any]
    ) -> None:
        self._client, self._arguments, self._settings = client, arguments, settings
        self._is_one_series = not arguments.each_column and arguments.by in ([], ["none"])

    def send_all(self) -> int:
        """Return the exit status. A faulty file stops only those that share its stream."""
        files, shared = self._arguments.files, self._arguments.stream
        names = [shared] * len(files) if shared else stream_names(self._arguments)
        if shared and files[1:]:
            self._check_all(files, shared)
        status = 0
        for file, name in zip(files, names, strict=True):
            try:
                self._send_file(file, name)
            except SourceError as error:
                if shared:
                    raise
                note(f"sohmm send: {describe(error)}")
                status = 1
        return status

    def _check_all(self, files: list[str], name: str) -> None:
        """Read each file as if the stream had those before it. A pipe can be read only once."""
        settings, width = self._settings_for(name), 0
        for file in takewhile(lambda file: file != "-" and not is_pipe(file), files):
            options = read_options(self._arguments, settings)
            with open_source(file, options, quiet=self._arguments.quiet) as table:
                parts = list(table.parts)
            if not self._is_one_series:
                continue
            if len(table.names) != (width := width or len(table.names)):
                cause = f"{counted(len(table.names), 'column')} of values"
                raise SourceError(f"{file}: it has {cause}, and {files[0]} has {width}")
            times = times_of(parts[0][1])
            known = times[~np.isnan(times)]
            settings = settings | {
                "family": options.family or ("categorical" if table.is_categorical else "real"),
                "columns": options.stream_columns or table.columns,
                "last_time": known[-1] if len(known) else options.last_time,
            }

    def _settings_for(self, name: str) -> dict[str, Any]:
        existing = self._client.stream(name)  # first, so that a missing server is known at once
        if not (existing and self._is_one_series):
            return self._settings
        inferred = {key: existing["inferred"][key] for key in ("family", "columns")}
        last = {"last_time": existing["last_time"]}
        return {**existing["settings"], **inferred, **self._settings, **last}

    def _send_file(self, file: str, name: str) -> None:
        arguments, settings = self._arguments, self._settings_for(name)
        with open_source(file, read_options(arguments, settings), quiet=arguments.quiet) as table:
            try:
                done = self._send_live(table, name) if table.live else self._send(table, name, file)
            except DoubtError as doubt:
                # With the others, --append would send those again.
                alone = ", for this file alone" * (len(arguments.files) > 1)
                raise SourceError(f"{title_of(file)}: {doubt}{alone}") from None
        for delivery in () if arguments.quiet else done:
            self._report(delivery)

    def _send(self, table: Table, name: str, file: str) -> list[_Delivery]:
        """Every series is judged before any is sent."""
        plans = []
        for series, rows in series_in(table, name, each_column=self._arguments.each_column):
            delivery, digests = self._delivery(series, rows), digests_for(rows)
            if not is_pipe(file):
                delivery.source = _source_name(file, series, self._arguments)
                delivery.digests = digests
            if (resumption := delivery.resumption) and (delivery.source or rows.times is not None):
                delivery.held = resumption.held_of_file(rows, delivery.source, digests)
            elif resumption:
                delivery.held = resumption.held_of_pipe(rows)
            plans.append((delivery, rows[delivery.held :]))
        for delivery, rows in plans:
            self._post(delivery, rows)
        return [delivery for delivery, _ in plans]

    def _send_live(self, table: Table, name: str) -> list[_Delivery]:
        deliveries: dict[Series, _Delivery] = {}
        for series, rows in series_in(table, name, each_column=self._arguments.each_column):
            if series not in deliveries:
                deliveries[series] = self._delivery(series, rows)
            delivery = deliveries[series]
            held = delivery.resumption.held_of_pipe(rows) if delivery.resumption else 0
            delivery.held += held
            self._post(delivery, rows[held:])
        for delivery in deliveries.values():
            if delivery.resumption:
                delivery.resumption.finish()
        return list(deliveries.values())

    def _delivery(self, series: Series, rows: Chunk) -> _Delivery:
        stream = self._client.stream(series.id)
        if stream is None:
            return _Delivery(series, None, None, 0)
        for key, wanted in self._settings.items():
            if wanted != (stream["settings"][key] or stream["inferred"].get(key) or type(wanted)()):
                raise CommandError(
                    f"the stream {series.id} exists with another {key}, and settings cannot "
                    "change; give --stream for a new one"
                )
        family, width = stream["inferred"]["family"], stream["inferred"]["dimension"]
        is_other_kind = series.table.is_categorical != (family == "categorical")
        names = [
            [name.casefold() for name in x or ()]
            for x in (rows.columns, stream["inferred"]["columns"])
        ]
        is_reordered = all(names) and names[0] != names[1]
        if family and (is_other_kind or (width or 1) != len(series.names) or is_reordered):
            holds = "categories" if family == "categorical" else counted(width or 1, "column")
            holds += f" ({', '.join(stream['inferred']['columns'])})" if is_reordered else ""
            raise CommandError(
                f"the stream {series.id} holds {holds}, and this file does not match; "
                "give --stream for a new one"
            )
        history = History(self._client, stream, rows)
        resumption = Resumption(history, series.table.is_calendar, self._arguments)
        return _Delivery(series, stream, resumption, history.length)

    def _post(self, delivery: _Delivery, rows: Chunk) -> None:
        series, values = delivery.series, rows.values
        if delivery.stream is None:
            settings = self._settings | {"columns": rows.columns}
            delivery.stream = self._client.create(series.id, settings)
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
        if delivery.digests is not None:
            record = record_of(delivery.digests, delivery.held + delivery.added + len(batch))
            fields["source"] = {"name": delivery.source, "record": record}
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
