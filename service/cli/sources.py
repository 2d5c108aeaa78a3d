"""Open what the command line names, a file or a pipe, and name the streams that it holds."""

import argparse
import io
import os
import re
import stat
import sys
import time
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO, BinaryIO, cast

import numpy as np
from tqdm.utils import CallbackIOWrapper

from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.terminal import progress_bar
from sohmm.service.files.chunk import Chunk
from sohmm.service.files.containers import BINARY, PIECE_SIZE
from sohmm.service.files.options import MAX_SERIES, FileError, ReadOptions
from sohmm.service.files.reader import follow_table, read_table
from sohmm.service.files.table import Table

# A pipe that ends within this time and size is a whole file, as from `cat`, and is read as one.
_PIPE_PATIENCE = 0.3
_PIPE_BYTES = 64 * 2**20
_NAME_LENGTH = 60  # two of these and a dot fit in a stream id
_ID_LENGTH = 128
_PACKED = re.compile(r"\.(gz|bz2|xz)$")


class SourceError(CommandError):
    """One file cannot be used, which says nothing of the others."""


@dataclass(frozen=True, eq=False)
class Series:
    """The part of a table that makes one stream."""

    id: str
    table: Table
    names: list[str]
    """Its columns of values."""
    key: dict[str, str]


@contextmanager
def open_source(name: str, options: ReadOptions, *, quiet: bool) -> Iterator[Table]:
    """Faults in the input, whenever they show, are reported with its name."""
    if Path(name).suffix.lower() in (".ndjson", ".jsonl"):
        options = replace(options, form="ndjson")
    try:
        with ExitStack() as stack:
            source = sys.stdin.buffer if name == "-" else stack.enter_context(_opened(name))
            if is_pipe(name) or source.tell():
                yield _from_pipe(source, options)
                return
            size = os.fstat(source.fileno()).st_size
            with progress_bar("reading", size, unit="B", quiet=quiet) as bar:
                table = read_table(cast(IO[bytes], CallbackIOWrapper(bar.update, source)), options)
            yield table
    except FileError as error:
        raise SourceError(f"{title_of(name)}: {error}") from None


def title_of(name: str) -> str:
    return "standard input" if name == "-" else name


def _opened(name: str) -> BinaryIO:
    try:
        return Path(name).open("rb")
    except OSError as error:
        raise SourceError(f"{name}: {error.strerror}") from None


def is_pipe(name: str) -> bool:
    status = os.fstat(sys.stdin.fileno()) if name == "-" else Path(name).stat()
    return not stat.S_ISREG(status.st_mode)


def _from_pipe(source: BinaryIO, options: ReadOptions) -> Table:
    pieces, has_ended = _first_of_pipe(iter(partial(os.read, source.fileno(), PIECE_SIZE), b""))
    first = next(pieces, b"")
    if has_ended or first.startswith(BINARY):
        return read_table(io.BytesIO(b"".join([first, *pieces])), options)
    return follow_table(chain([first], pieces), options)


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
    """Return a stream id for each file: its name, and that of a sheet or column picked from it."""
    picked = arguments.column if len(arguments.column) == 1 and not arguments.each_column else []
    picked = [part.lower() for part in (arguments.sheet, *picked) if part]
    stems = ["stdin" if x == "-" else Path(_PACKED.sub("", x)).stem for x in arguments.files]
    names = [_joined(_as_id(stem), picked) for stem in stems]
    origins: dict[str, str] = {}
    for name, file in zip(names, arguments.files, strict=True):
        _claim(origins, name, file)
    return names


def series_in(table: Table, name: str, *, each_column: bool) -> Iterator[tuple[Series, Chunk]]:
    """Yield each series with its rows. A pipe's series come again, as their rows do."""
    known: dict[tuple[tuple[str, ...], int], Series] = {}
    origins: dict[str, str] = {}
    for key, chunk in table.parts:
        for place, column in enumerate(table.names if each_column else table.names[:1]):
            if (key, place) not in known:
                if table.live and len(known) == MAX_SERIES:
                    raise CommandError(f"the input has more than {MAX_SERIES:,} series")
                parts = [*key, *[column.lower()] * each_column]
                stream_id = _joined(name, parts)
                _claim(origins, stream_id, ",".join([*key, *[column] * each_column]))
                names = [column] if each_column else table.names
                known[key, place] = Series(
                    stream_id, table, names, dict(zip(table.keys, key, strict=True))
                )
            yield known[key, place], _column(chunk, place) if each_column else chunk


def _column(chunk: Chunk, place: int) -> Chunk:
    values = chunk.values
    if isinstance(values, np.ndarray) and values.ndim == 2:
        values = values[:, place].tolist() if values.dtype == object else values[:, place].copy()
    return Chunk(values, chunk.times, None)


def _claim(origins: dict[str, str], name: str, origin: str) -> None:
    if name in origins:
        both = f"{origins[name]!r} and {origin!r}"
        raise CommandError(f"{both} would both be the stream {name}; take them one at a time")
    origins[name] = origin


def _joined(name: str, parts: list[str]) -> str:
    whole = ".".join([name, *map(_as_id, parts)])
    if len(whole) <= _ID_LENGTH:
        return whole
    return f"{whole[: _ID_LENGTH - 9]}-{zlib.crc32(whole.encode()):08x}"


def _as_id(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("_.-")
    if plain and name.isascii() and len(plain) <= _NAME_LENGTH:
        return plain
    # What is left of the name no longer tells it from others.
    digest = f"{zlib.crc32(os.fsencode(name)):08x}"
    return f"{plain[: _NAME_LENGTH - 9]}-{digest}".lstrip("-")
