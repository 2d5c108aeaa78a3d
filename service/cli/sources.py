"""Open what the command line names, a file or a pipe, and name the streams that it holds."""

import argparse
import os
import re
import stat
import sys
import time
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import BinaryIO

from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.terminal import progress_bar
from sohmm.service.files.lines import PIECE_SIZE
from sohmm.service.files.options import FileError, Format, ReadOptions
from sohmm.service.files.reader import follow_table, open_table
from sohmm.service.files.table import Table

# A pipe that ends within this time and size is a whole file, as from `cat`, and is read as one.
_PIPE_PATIENCE = 0.3
_PIPE_BYTES = 64 * 2**20
_NOT_TEXT = {".xlsx", ".xls", ".ods", ".parquet", ".zip", ".gz"}
_NAME_LENGTH = 60  # two of these and a dot fit in a stream id


class SourceError(CommandError):
    """One file cannot be used, which says nothing of the others."""


@contextmanager
def open_source(name: str, options: ReadOptions, *, quiet: bool) -> Iterator[Table]:
    """Faults in the input, whenever they show, are reported with its name."""
    suffix = Path(name).suffix.lower()
    if suffix in _NOT_TEXT:
        raise SourceError(f"{name}: {suffix} files cannot be read; save or unpack it as CSV")
    form: Format | None = "ndjson" if suffix in (".ndjson", ".jsonl") else None
    try:
        with ExitStack() as stack:
            source = sys.stdin.buffer if name == "-" else stack.enter_context(_opened(name))
            pieces = iter(partial(os.read, source.fileno(), PIECE_SIZE), b"")
            if is_pipe(name):
                pieces, has_ended = _first_of_pipe(pieces)
            else:
                size = os.fstat(source.fileno()).st_size
                pieces, has_ended = _with_progress(pieces, size, quiet), True
            if has_ended:
                yield stack.enter_context(open_table(pieces, form, options))
            else:
                yield follow_table(pieces, options)
    except FileError as error:
        raise SourceError(f"{'standard input' if name == '-' else name}: {error}") from None


def _opened(name: str) -> BinaryIO:
    try:
        return Path(name).open("rb")
    except OSError as error:
        raise SourceError(f"{name}: {error.strerror}") from None


def is_pipe(name: str) -> bool:
    status = os.fstat(sys.stdin.fileno()) if name == "-" else Path(name).stat()
    return not stat.S_ISREG(status.st_mode)


def _with_progress(pieces: Iterator[bytes], size: int, quiet: bool) -> Iterator[bytes]:
    with progress_bar("reading", size, unit="B", quiet=quiet) as bar:
        for piece in pieces:
            bar.update(len(piece))
            yield piece


def _first_of_pipe(pieces: Iterator[bytes]) -> tuple[Iterator[bytes], bool]:
    """Return all of a pipe's bytes, and whether they have already ended."""
    arrivals: Queue[bytes | OSError] = Queue(maxsize=16)

    def pump() -> None:
        try:
            for piece in chain(pieces, [b""]):
                arrivals.put(piece)
        except OSError as error:
            arrivals.put(error)

    def take(timeout: float | None = None) -> bytes:
        arrival = arrivals.get(timeout=timeout)
        if isinstance(arrival, OSError):
            raise arrival
        return arrival

    Thread(target=pump, daemon=True).start()
    piece = take()
    first, deadline = bytearray(piece), time.monotonic() + _PIPE_PATIENCE
    while piece and len(first) < _PIPE_BYTES:
        try:
            piece = take(max(0.0, deadline - time.monotonic()))
        except Empty:
            break
        first += piece
    head = (bytes(first[at : at + PIECE_SIZE]) for at in range(0, len(first), PIECE_SIZE))
    return (chain(head, iter(take, b"")), False) if piece else (head, True)


def stream_names(arguments: argparse.Namespace) -> list[str]:
    """Return a stream id for each file: its name, and that of a column picked from it."""
    picked = arguments.column if len(arguments.column) == 1 and not arguments.each_column else []
    stems = ["stdin" if name == "-" else Path(name).stem for name in arguments.files]
    names = [".".join(map(_as_id, [stem, *map(str.lower, picked)])) for stem in stems]
    _refuse_repeats(names, arguments.files)
    return names


def streams_in(table: Table, name: str, *, each_column: bool) -> list[tuple[str, Table]]:
    if not each_column:
        return [(name, table)]
    if table.live:
        raise CommandError("--each-column needs input that ends; save it to a file first")
    names = [f"{name}.{_as_id(column.lower())}" for column in table.names]
    _refuse_repeats(names, table.names)
    return list(zip(names, table.each_column(), strict=True))


def _refuse_repeats(names: list[str], origins: list[str]) -> None:
    first: dict[str, int] = {}
    for place, name in enumerate(names):
        if first.setdefault(name, place) != place:
            both = f"{origins[first[name]]!r} and {origins[place]!r}"
            raise CommandError(f"{both} would both be the stream {name}; take them one at a time")


def _as_id(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("_.-")
    if plain and name.isascii() and len(plain) <= _NAME_LENGTH:
        return plain
    # What is left of the name no longer tells it from others.
    digest = f"{zlib.crc32(os.fsencode(name)):08x}"
    return f"{plain[: _NAME_LENGTH - 9]}-{digest}".lstrip("-")
