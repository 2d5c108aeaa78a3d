"""Put delimited lines into a sheet, without the comments, further headers and footer among them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, pairwise

from sohmm.filters.forms.words import counted
from sohmm.service.files import cells
from sohmm.service.files.layout import COMMENT, PLAIN_COMMENT, Typed, split, times_among
from sohmm.service.files.options import FileError, quoted
from sohmm.service.files.sheet import Sheet, literal

_CELL, _ROW = "\x1f", "\x1e"  # which part cells and rows on their way to DuckDB
_EDGES = (" " + _CELL, _CELL + " ", " " + _ROW, _ROW + " ", "\t", "\xa0")
_ROWS = f"""SELECT n + $2, {{}} FROM (SELECT n, string_split(line, '{_CELL}') AS x
    FROM unnest(string_split($1, '{_ROW}')) WITH ORDINALITY AS list(line, n)
    WHERE regexp_matches(line, '[^ \t\xa0{_CELL}]'))"""
_CONTENT = bytes(set(range(256)) - set((_CELL + _ROW).encode()))
_FOOTER_ROWS = 100
_TOTAL = re.compile(
    r"(grand )?(totals?|sum|summe|gesamt|average|mean|kontostand|closing balance):?"
)
_REMARK = re.compile(
    r"(?:min(?:imum)?|max(?:imum)?|avg|count|median|std|eof|end( of .*)?):?|\(?\d+ (?:rows?|rec).*"
    r"|(sources?|notes?|generated|exported|created|printed|downloaded|copyright|©)\b.*|[-=*_+]{3}.*"
)


def fill(sheet: Sheet, blocks: Iterator[str], row: int, typed: Typed, live: bool) -> Iterator[None]:
    """Add the lines from this row on. In a pipe, pause after each block."""
    names = {c: sheet.names[c] for c in typed if sheet.names[c]}
    text, misfit, has_names = "", None, False
    for block in chain(blocks, [""]):
        text += _cleaned(block, sheet, typed)
        if parted := _parted(text, sheet.separator, row, is_last=not block):
            is_spaced = parted.startswith(" ") or any(edge in parted for edge in _EDGES)
            cell = "trim(x[{}], ' \t\xa0')" if is_spaced else "x[{}]"  # trim is slow
            query = _ROWS.format(", ".join(map(cell.format, range(1, len(sheet.names) + 1))))
            sheet.insert(count := parted.count(_ROW), query, parted, row - 1)
            misfit = misfit or _misfit(_ROW + parted, row, sheet, typed)
            has_names |= bool(names) and all(name in text for name in names.values())
            row, text = row + count, ""
        if sheet.length and (live or not block):
            end = row if live else _drop_footer(sheet, typed, row)
            if misfit and misfit[0] < end:
                raise FileError(misfit[1])
            if has_names:  # as where exports were joined, or each series has its own header
                is_header = " AND ".join(f"c{c} = {literal(name)}" for c, name in names.items())
                [(again,)] = sheet.query(f"SELECT min(row) FROM cells WHERE {is_header}")
                sheet.second_header = sheet.second_header or again
                sheet.drop(is_header)
            yield


def _cleaned(text: str, sheet: Sheet, typed: Typed) -> str:
    if len(sheet.names) == 1 and '""' in text:  # a missing value, and not an empty row
        text = re.sub(r'(?m)^ *"" *$', "NA", text)
    if "#" in text or "`" in text:
        text = (PLAIN_COMMENT if sheet.names[0] and 0 not in typed else COMMENT).sub("", text)
    if sheet.separator in ";\t" and ",\n" in text:  # from a spreadsheet that parted at commas
        text = re.sub(r"(?m)(?<!,),+$", "", text)
    return text.replace(_CELL, " ").replace(_ROW, " ")


def _parted(text: str, separator: str, row: int, is_last: bool) -> str:
    """Return nothing while a cell in quotes may run on into the next block."""
    if '"' not in text and separator != " ":
        return text.replace(separator, _CELL).replace("\n", _ROW)
    rows: list[list[str]] = []
    try:
        rows += split(io.StringIO(text), delimiter=separator, strict=True)
    except csv.Error as error:
        if not is_last and "end of data" in str(error):
            return ""
        cause = "a quotation mark that is not closed, or a cell that is too long"
        raise FileError(f"row {row + len(rows)} has {cause} ({error})") from None
    return _ROW.join([*map(_CELL.join, rows), ""])


def _misfit(parted: str, first: int, sheet: Sheet, typed: Typed) -> tuple[int, str] | None:
    """Find a row of too many or too few cells. People leave off last words, but not a number."""
    width, cell = len(sheet.names), f"[^{_CELL}{_ROW}]*+"
    needed = max(typed) + 1 if "number" in typed.values() else width
    fits = rf"(?:{cell}(?:{_CELL}{cell}){{{needed - 1},{width - 1}}}+)?[^\S{_ROW}]*+{_ROW}"
    joints = parted.encode().translate(None, _CONTENT).decode()  # many times as fast as the search
    is_even = joints == (_CELL * (width - 1)).join(_ROW * joints.count(_ROW))
    if is_even or not (found := re.search(f"{_ROW}(?!{fits})([^{_ROW}]+)", parted)):
        return None
    row, words = first + parted.count(_ROW, 0, found.start()), found[1].split(_CELL)
    hint = "; put numbers with commas in quotes" * (sheet.separator == "," and len(words) > width)
    count = f"{counted(len(words), 'cell')} where the table has {width}"
    return row, f"row {row} has {count}: {quoted(sheet.separator.join(words))}{hint}"


def _drop_footer(sheet: Sheet, typed: Typed, end: int) -> int:
    """Return where it began. A row that may be a spoilt observation stays, to be reported."""
    times, is_wide = times_among(typed, sheet.names), len(sheet.names) > 1
    rows = sheet.query(f"FROM cells OFFSET {max(0, sheet.length - _FOOTER_ROWS)}") if typed else []
    for (row, *texts), (above, *_) in pairwise(reversed(rows)):
        words = [cells.folded(text or "") for text in texts]
        sound = {c for c, kind in typed.items() if cells.kind_of(words[c]) == kind}
        is_total = any(map(_TOTAL.fullmatch, words)) and (times or is_wide)
        if sound & times or (sound and not times and not is_total):
            break
        lead = next(filter(None, words), "")
        stands_out = not sound and (above < row - 1 or (is_wide and not any(words[1:])))
        if is_total or _REMARK.fullmatch(lead) or (stands_out and re.match(r"\D+ ", lead)):
            sheet.drop(f"row >= {(end := row)}")
    return end
