"""Lines of text, in groups as they arrive, so that a slow pipe is never waited on for more."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator

from sohmm.service.files.options import MAX_LINE_LENGTH, FileError, ReadOptions, quoted

PIECE_SIZE = 512 * 1024  # long enough to amortise Polars' calls, short enough to share the GIL

# Python also offers codecs that unpack or unescape, which a request must not be able to name.
_CHARACTER_SETS = re.compile(r"utf-(8|16|32)|ascii|cp\d|iso8859|mac-|koi8|gb|big5|shift_jis|euc_")


def line_groups(pieces: Iterable[bytes], options: ReadOptions) -> Iterator[list[str]]:
    """Yield the complete lines of each piece, with their line ends."""
    rest, count = "", 0
    try:
        for text in codecs.iterdecode(pieces, _character_set(options.encoding)):
            lines = io.StringIO(rest + text, newline="").readlines()
            if len(lines[0]) > MAX_LINE_LENGTH:
                raise FileError(f"row {count + 1} is longer than {MAX_LINE_LENGTH:,} characters")
            rest = "" if lines[-1].endswith("\n") else lines.pop()
            if lines:
                count += len(lines)
                yield lines
    except UnicodeError:
        raise FileError(
            f"this is not {options.encoding} text; save it as UTF-8 CSV, or name its encoding, "
            f"as in {options.spell('encoding', 'cp1252')} (Windows) or utf-16"
        ) from None
    if rest:
        yield [rest]


def _character_set(name: str) -> str:
    try:
        known = codecs.lookup(name).name
    except (LookupError, ValueError):
        known = ""
    if not _CHARACTER_SETS.match(known):
        raise FileError(f"{quoted(name)} is not a known text encoding")
    return "utf-8-sig" if known == "utf-8" else known
