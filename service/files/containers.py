"""From bytes to lines. Packed files and workbooks are known by their first bytes, not by name."""

import codecs
import encodings
import io
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from importlib import import_module
from itertools import chain
from typing import IO

from sohmm.service.files.options import MAX_LINE_LENGTH, FileError, ReadOptions, listed, quoted

# By name, since Python is often built without the last two.
_PACKERS = {b"\x1f\x8b": "gzip", b"\xfd7zX": "lzma"} | {b"BZh%d" % n: "bz2" for n in range(1, 10)}
ZIP, OLD_EXCEL, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"
BINARY = (*_PACKERS, ZIP, OLD_EXCEL, PARQUET)
PIECE_SIZE = 512 * 1024  # long enough to amortise a query, short enough to share the GIL
_DEEPEST = 4
# Python also offers codecs that unpack or unescape, which a request must not be able to name.
_CHARACTER_SETS = re.compile(r"utf-(8|16|32)|ascii|cp\d|iso8859|mac-|koi8|gb|big5|shift_jis|euc_")
# No more, since a table has too few letters to tell one country's code page from another's.
_DETECTED = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]


def unpacked(file: IO[bytes], options: ReadOptions, most_bytes: int) -> Iterator[bytes]:
    """Yield the text or Parquet that a file holds, in pieces."""
    try:
        for _ in range(_DEEPEST):
            magic = file.read(4)
            file.seek(0)
            if packer := _PACKERS.get(magic) or _PACKERS.get(magic[:2]):
                file = import_module(packer).open(file)
            elif magic in (ZIP, OLD_EXCEL):
                file = _member(b"".join(_pieces(file, most_bytes)), options, most_bytes)
        yield from _pieces(file, most_bytes)
    except FileError:
        raise
    except ImportError as error:
        raise FileError(f"this Python lacks {error.name}; unpack the file first") from None
    except Exception as error:  # each packer has errors of its own
        raise FileError(f"the file is damaged, cut short or locked ({error})") from None


def _pieces(file: IO[bytes], most_bytes: int) -> Iterator[bytes]:
    while piece := file.read(PIECE_SIZE):
        if file.tell() > most_bytes:
            raise FileError(f"unpacked, this is more than {most_bytes >> 20} MiB; use `sohmm send`")
        yield piece


def _member(data: bytes, options: ReadOptions, most_bytes: int) -> IO[bytes]:
    """Open one of an archive's files. A workbook first becomes an archive of its sheets."""
    names = zipfile.ZipFile(io.BytesIO(data)).namelist() if data.startswith(ZIP) else None
    noun = "sheet" if names is None or {"[Content_Types].xml", "mimetype"} & set(names) else "file"
    if noun == "sheet":  # in another process, since calamine aborts if memory runs out
        program = [sys.executable, "-P", "-m", "sohmm.service.files.workbook"]
        order = f"{most_bytes}, {options.sheet!a}\n".encode()
        done = subprocess.run(program, input=order + data, capture_output=True)
        if done.returncode:
            cause = "it is damaged, has a password, or has a cell far outside its table"
            raise FileError(f"the workbook cannot be read: {cause}; save the sheet as CSV")
        data = done.stdout
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.[^/]*$", name)]
    if not names:
        raise FileError(f"there is no {noun} with rows of data")
    if names[1:] and options.sheet not in names:
        cause = f"the {noun}s are {listed(names)}"
        raise options.ask(cause, f"Which {noun} holds the data?", "sheet", names)
    return archive.open(options.sheet if options.sheet in names else names[0])


def blocks(pieces: Iterator[bytes], options: ReadOptions) -> Iterator[str]:
    """Yield the whole lines of each piece as it arrives, each ended by LF."""
    line_ends, rest, count = io.IncrementalNewlineDecoder(None, translate=True), "", 0
    try:
        for piece in _decoded(pieces, options.encoding):
            text = rest + line_ends.decode(piece).replace("\ufeff", "")
            if len(text) > MAX_LINE_LENGTH and "\n" not in text[: MAX_LINE_LENGTH + 1]:
                raise FileError(f"row {count + 1} is longer than {MAX_LINE_LENGTH:,} characters")
            whole, end, rest = text.rpartition("\n")
            count += text.count("\n")
            yield from filter(None, [whole + end])
    except UnicodeError:
        way = options.spell("encoding", "utf-16-le")
        cause = f"this is not {options.encoding or 'UTF-8 or Windows'} text"
        raise FileError(f"{cause}; name its encoding, as in {way} or shift_jis") from None
    if rest:
        yield rest + "\n"


def _decoded(pieces: Iterator[bytes], encoding: str | None) -> Iterator[str]:
    """Pass ASCII on as it comes, since it shows no encoding. Whatever ends it settles the rest."""
    rest = b""
    for piece in pieces:
        whole = (rest := rest + piece).rstrip(bytes(range(128, 256)))  # a character may be cut
        if encoding or not whole.isascii() or b"\0" in whole[:128]:
            break
        yield whole.decode()
        rest = rest[len(whole) :]
    if rest:
        codec = encodings.search_function(name := (encoding or _detected(rest)).lower())
        if not (codec and _CHARACTER_SETS.match(codec.name)):
            raise FileError(f"{quoted(name)} is not a known text encoding")
        yield from codecs.iterdecode(chain([rest], pieces), codec.name)


def _detected(data: bytes) -> str:
    import chardet  # which most files never need

    found = chardet.detect(data, max_bytes=len(data), include_encodings=_DETECTED)
    if found["encoding"]:
        return found["encoding"]
    if found["mime_type"] == "application/octet-stream":
        raise UnicodeError
    raise FileError(f"this is {found['mime_type']}; unpack it, or save the table as CSV")
