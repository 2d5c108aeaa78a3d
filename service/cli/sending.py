"""The work of `sohmm send`: make each stream, find the new rows, post them in batches."""

import argparse
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import Any

from sohmm.service.cli.ahead import ahead
from sohmm.service.cli.arguments import read_options
from sohmm.service.cli.client import Client, RefusalError
from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.main import describe
from sohmm.service.cli.resume import Resumption
from sohmm.service.cli.sources import SourceError, is_pipe, open_source, stream_names, streams_in
from sohmm.service.cli.terminal import counted, note, progress_bar, states_table
from sohmm.service.files.table import Chunk, Table

# Large enough that a request's fixed cost is lost in it, small enough for a lively progress bar
# and for the body limit, even with the longest symbols.
_BATCH_NUMBERS = 40_000
_BATCH_SYMBOLS = 10_000


class Sender:
    def __init__(
        self, client: Client, arguments: argparse.Namespace, settings: dict[str, Any]
    ) -> None:
        self._client, self._arguments, self._settings = client, arguments, settings

    def send_all(self) -> int:
        """Return the exit status. A faulty file stops only those that share its stream."""
        files, shared = self._arguments.files, self._arguments.stream
        names = [shared] * len(files) if shared else stream_names(self._arguments)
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

    def _send_file(self, file: str, name: str) -> None:
        arguments = self._arguments
        existing = self._client.stream(name)  # first, so that a missing server is known at once
        settings = self._settings
        if existing and not arguments.each_column:
            inferred = {key: existing["inferred"][key] for key in ("family", "columns")}
            settings = existing["settings"] | inferred | settings
        with open_source(file, read_options(arguments, settings), quiet=arguments.quiet) as whole:
            for stream_id, table in streams_in(whole, name, each_column=arguments.each_column):
                stream = self._stream_for(stream_id, table)
                held, chunks = self._new_rows(stream, table, is_pipe(file))
                if table.live:
                    added = self._post(stream, chunks, None)
                else:
                    added = self._post(stream, ahead(chunks), table.length - held)
                if not arguments.quiet:
                    self._report(stream, table, added, held)

    def _stream_for(self, stream_id: str, table: Table) -> dict[str, Any]:
        stream = self._client.stream(stream_id)
        if stream is None:
            return self._client.create(stream_id, self._settings | {"columns": table.columns})
        for key, wanted in self._settings.items():
            if wanted != (stream["settings"][key] or stream["inferred"].get(key) or type(wanted)()):
                raise CommandError(
                    f"the stream {stream_id} exists with another {key}, and settings cannot "
                    "change; give --stream for a new one"
                )
        family, width = stream["inferred"]["family"], stream["inferred"]["dimension"]
        is_text = table.is_categorical
        if family and (is_text != (family == "categorical") or (width or 1) != len(table.names)):
            holds = "categories" if family == "categorical" else counted(width or 1, "column")
            raise CommandError(
                f"the stream {stream_id} holds {holds}, and this file does not match; "
                "give --stream for a new one"
            )
        return stream

    def _new_rows(
        self, stream: dict[str, Any], table: Table, piped: bool
    ) -> tuple[int, Iterator[Chunk]]:
        arguments = self._arguments
        if arguments.skip_seen and table.time_name is None:
            raise CommandError("--skip-seen needs a time column, and none was found")
        # Untimed readings from a pipe are new even when they repeat the last ones.
        if stream["t"] < 0 or arguments.append or (piped and table.time_name is None):
            return 0, table.chunks()
        resumption = Resumption(self._client, stream, table, arguments.quiet)
        if table.live:
            return 0, resumption.unseen(table.chunks(), by_time=arguments.skip_seen)
        held = resumption.rows_until_last_time() if arguments.skip_seen else resumption.rows_held()
        return held, table.chunks(held)

    def _post(self, stream: dict[str, Any], chunks: Iterable[Chunk], total: int | None) -> int:
        added, at = 0, stream["t"] + 1
        with progress_bar(stream["id"], total, quiet=self._arguments.quiet) as bar:
            for batch in _batches(chunks):
                is_start = self._arguments.new_sequence and not added
                at = self._append(stream["id"], batch, at, is_start, is_live=total is None)
                added += len(batch)
                bar.update(len(batch))
        return added

    def _append(
        self, stream_id: str, batch: Chunk, at: int, is_start: bool, *, is_live: bool
    ) -> int:
        """Return the index after the batch. Only a live pipe may share its stream with others."""
        while True:
            try:
                self._client.append(stream_id, batch, at, new_sequence=is_start)
            except RefusalError as refusal:
                next_t = refusal.problem.get("next_t")
                if refusal.status != HTTPStatus.CONFLICT or next_t is None:
                    cause = f"{stream_id} refused the rows for t = {at:,} onwards: {refusal}"
                    raise CommandError(cause) from None
                if not is_live or next_t <= at:
                    cause = f"something else changed {stream_id} meanwhile: {refusal}"
                    raise CommandError(cause) from None
                at = next_t
            else:
                return at + len(batch)

    def _report(self, stream: dict[str, Any], table: Table, added: int, held: int) -> None:
        stream_id = stream["id"]
        now = self._client.get(f"/v1/streams/{stream_id}")
        states = self._client.get(f"/v1/streams/{stream_id}/states")["states"]
        skipped = f", skipped {held:,} already there" * bool(held)
        print(
            f"{stream_id}: added {counted(added, 'row')}{skipped}; "
            f"{counted(now['state_count'], 'state')} in {counted(now['t'] + 1, 'observation')}"
        )
        in_seconds = stream["settings"]["dynamics"] == "continuous"
        print(*states_table(states, table.columns, in_seconds=in_seconds), sep="\n")
        print(f"  {self._client.link(stream_id)}", flush=True)


def _batches(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    for chunk in chunks:
        values = chunk.values
        size = _BATCH_SYMBOLS if isinstance(values, list) else _BATCH_NUMBERS // values[0].size
        for start in range(0, len(chunk), size):
            yield chunk[start : start + size]
