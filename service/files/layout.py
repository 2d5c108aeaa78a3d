"""Where the table lies among the first lines of a delimited file: separator, header, first row."""

import csv
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import dropwhile, pairwise, takewhile, zip_longest

from sohmm.service.files import cells
from sohmm.service.files.cells import TIME_NAME, TYPED, UNIT_LABEL, Kind
from sohmm.service.files.options import MAX_FILE_COLUMNS, FileError, ReadOptions, quoted
from sohmm.service.files.sheet import LEAST_SAMPLE, Sheet

Typed = dict[int, Kind]  # the columns of numbers, dates or clocks

COMMENT = re.compile(r"(?m)^(#(?!N/A|[A-Z/0]+[!?]|#+ *([,;\t]|$)| ?[,;\t][^,;\t\n])|```).*")
PLAIN_COMMENT = re.compile(r"(?m)^(# |```).*")  # among text, where "#general" is a value
split = partial(csv.reader, skipinitialspace=True)
_NO_SEPARATOR = "\x1f"  # for a single column, whose cells may hold commas
_HEAD_ROWS, _HEAD_CELLS = 300, 40_000  # room for the long preambles that instruments write
_NEAR = 8  # lines above the first row, among which its names and units are
_PLAIN_CELLS = r"-?\d+(,(0|[1-9]\d*))+(\.\d+)?"  # unlike "7", "7,05" and "7,5 %"
_ONE_OR_TWO = {"comma": "A number with decimals", "point": "Two columns"}
_USUAL_NAME = "(value|label|state|status|symbol|category|class|level|event|type|mode|name)s?"


class Row:
    def __init__(self, number: int, line: int, texts: list[str]) -> None:
        self.number, self.line, self.cells = number, line, list(map(str.strip, texts))
        self.kinds = dict(enumerate(map(cells.kind_of, texts)))
        self.typed = [self.cells[c] for c, kind in self.kinds.items() if kind in TYPED]
        self.has_content = any(kind != "missing" for kind in self.kinds.values())
        self.filled = sum(map(bool, self.cells))


def find_table(sheet: Sheet, lines: list[str], live: bool) -> tuple[Row, Typed] | None:
    """Give the sheet its separator and header, and return the first row of data if there is one."""
    options, plain = sheet.options, ["" if COMMENT.match(line) else line for line in lines]
    sheet.separator, rows = _split(plain, options)
    width = _usual_width(rows)
    full = [row.kinds for row in rows if len(row.cells) >= width]
    kinds = [cells.commonest(row[c] for row in full) for c in range(width)]
    typed = {c: kind for c, kind in enumerate(kinds) if kind in TYPED}
    if options.family == "categorical":  # among codes such as 404, words are values too
        words = Counter(c for row in full for c in row if row[c] == "text")
        typed = {c: kind for c, kind in typed.items() if kind != "number" or words[c] < 2}
    if not typed and rows:
        rows = _rows([PLAIN_COMMENT.sub("", line) for line in lines], sheet.separator)
    header, body = _by_type(rows, typed, options) if typed else _by_rarity(rows, options, live)
    if options.header is False and header:
        body, header = rows[rows.index(header) :], None
    if not body:
        return None
    # A header may be written as a comment, in which a lone quotation mark must not run on.
    bare = [re.sub(r'^#\s*|"', "", x) if COMMENT.match(x) else x for x in lines[: body[0].line]]
    above = _rows([""] * (len(bare) - _NEAR) + bare[-_NEAR:], sheet.separator)
    if not header and options.header is not False:
        remarks = [x for x in above[-3:] if len(x.cells) == width and not x.typed]
        header = _likeliest([row for row in remarks if not plain[row.line]], typed, options)
    if not header and options.header:
        header, *body = body
    sheet.names = header.cells if header else [""] * width
    if len(sheet.names) == width - 1 and kinds[:2] == ["number", "date"]:  # R's row numbers
        sheet.names = [""] * bool(TIME_NAME.fullmatch(sheet.names[0])) + sheet.names
    below = [row.cells for row in above if header and row.line > header.line]
    sheet.units = dict(enumerate(map(" ".join, zip_longest(*below, fillvalue=""))))
    sheet.preamble = "\n".join(lines[: header.line if header else len(bare)])
    return (body[0], {c: typed[c] for c in typed if c < len(sheet.names)}) if body else None


def times_among(typed: Typed, names: list[str]) -> set[int]:
    named = {column for column, name in enumerate(names) if TIME_NAME.fullmatch(name)}
    return {column for column, kind in typed.items() if kind != "number" or column in named}


def _rows(lines: list[str], separator: str) -> list[Row]:
    ended = (line.strip(" ").rstrip("," * (separator in ";\t")) + "\n" for line in lines)
    reader = split(ended, delimiter=separator)
    rows, line = list[Row](), 0
    with suppress(csv.Error):  # reported, with its row, when the table itself is read
        for number, texts in enumerate(reader, 1):
            if len(texts) > MAX_FILE_COLUMNS and separator != " ":
                raise FileError(f"row {number} has more than {MAX_FILE_COLUMNS:,} columns")
            if len(rows) == _HEAD_ROWS or len(rows) * len(texts) > _HEAD_CELLS:
                break
            if "".join(texts).strip() or lines[line].strip() == '""':
                rows.append(Row(number, line, texts[:MAX_FILE_COLUMNS]))
            line = reader.line_num
    return rows


def _usual_width(rows: list[Row]) -> int:
    """Later rows count for more, since what lies above a table may be longer than the table."""
    votes = Counter[int]()
    for place, row in enumerate([row for row in rows if row.typed] or rows, 1):
        votes[len(row.cells)] += place
    return max(votes, key=votes.__getitem__, default=1)


def _split(lines: list[str], options: ReadOptions) -> tuple[str, list[Row]]:
    """Take the separator under which the most text looks like numbers and dates."""
    tables = {mark: _rows(lines, mark) for mark in "\t;,|" if mark in "".join(lines)}
    marks = [mark for mark, rows in tables.items() if _usual_width(rows) > 1]
    even = [mark for mark in marks if len({len(row.cells) for row in tables[mark]}) == 1]
    marks = even if even and "," in marks and "," not in even else marks  # as with decimal commas
    if not marks and _usual_width(rows := tables.setdefault(" ", _rows(lines, " "))) > 1:
        marks = [" "] * (len(rows[-1].typed) >= max(2, 0.8 * rows[-1].filled))
    best = max(marks, key=lambda x: sum(len("".join(row.typed)) for row in tables[x]), default="")
    if not best or (best in (",", " ") and _is_within_numbers(best, tables[best], lines, options)):
        return _NO_SEPARATOR, _rows(lines, _NO_SEPARATOR)
    return best, tables[best]


def _is_within_numbers(mark: str, rows: list[Row], lines: list[str], options: ReadOptions) -> bool:
    """Under a single name, "1,5" and "1 234" are single numbers. Under a title they may be two."""
    whole = [lines[row.line].strip() for row in rows]
    kinds = list(map(cells.kind_of, whole))
    if not (numbers := [x for x, kind in zip(whole, kinds, strict=True) if kind == "number"]):
        return False
    first = kinds.index("number")
    name = next((whole[n] for n in reversed(range(first)) if kinds[n] != "missing"), "")
    if mark in name.replace(", ", "") or 10 * kinds[first:].count("text") > len(kinds):
        return False
    pair = next((row for row in rows[first:] if row.filled > 1), None)  # "7," is one either way
    is_plain = all(re.fullmatch(_PLAIN_CELLS, number) for number in numbers)
    if mark == " " or not pair or (name and (_is_known(name, options) or not is_plain)):
        return bool(name)
    leads = [number.partition(",")[0] for number in numbers]
    is_counted = leads in ([str(start + n) for n in range(len(leads))] for start in (0, 1))
    is_indexed = (is_counted and len(leads) >= LEAST_SAMPLE) or min(map(len, leads)) >= 10  # times
    gaps = [below.number - row.number for row, below in pairwise(rows)]
    is_one_name = ", " not in name or UNIT_LABEL.fullmatch(name.rpartition(", ")[2])
    if name and is_one_name and gaps[first - 1] == min(gaps) and not is_indexed:
        return True
    if not all("comma" in cells.amount(x.translate(cells.SHAPE))[1] for x in numbers):
        return False
    is_chosen = options.column or options.all_columns or options.exclude or options.stream_columns
    if options.decimal or (not name and (is_indexed or is_chosen or options.time_column)):
        return options.decimal == "comma"
    doubt = f"{quoted(lines[pair.line])} in row {pair.number}"
    cause = f"{doubt} could be one number, or several columns could hold the values"
    one, two = (options.spell("decimal", choice) for choice in _ONE_OR_TWO)
    way = f"give {one} for a decimal comma, or {two} for two columns"
    raise options.ask(cause, f"What is {doubt}?", "decimal", _ONE_OR_TWO, way)


def _by_type(rows: list[Row], typed: Typed, options: ReadOptions) -> tuple[Row | None, list[Row]]:
    """The header is the last row of names above the first sound row. All below it is data."""

    def is_unsound(row: Row) -> bool:
        fits = all(row.kinds.get(c, kind) in (kind, "missing") for c, kind in typed.items())
        return not fits or len(row.kinds.items() & typed.items()) < min(2, len(typed))

    def is_header(row: Row) -> bool:
        if any(_is_known(name, options) for c, name in enumerate(row.cells) if c in typed):
            return len(row.cells) > 1 or max(typed) == 0
        if len(row.cells) == 1 and re.fullmatch(r".*[\s<>~=]-?[\d.,]+|#.*", row.cells[0]):
            return row is rows[0] and max(typed) == 0  # or a spoilt first value, as in "about 5"
        named = (row.kinds.get(c) == "text" or not (c or row.cells[0]) for c in typed)
        return row.filled > 0 and all(named)

    def is_further_header(row: Row) -> bool:
        """Units, codes and the like, under the names."""
        if times and not any(row.kinds.get(column) in TYPED for column in times):
            return not any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in row.cells)
        return 0 < row.filled == len(list(filter(UNIT_LABEL.fullmatch, row.cells))) > len(row.typed)

    if rows[0].cells[1:] and rows[0].cells == ["", *map(str, range(len(rows[0].cells) - 1))]:
        return rows[0], rows[1:]  # as pandas heads an index and unnamed columns
    upwards = dropwhile(lambda row: not is_header(row), list(takewhile(is_unsound, rows))[::-1])
    stack = list(takewhile(is_header, upwards))[:4]
    if not (header := _likeliest(stack, typed, options)):
        wide = (row for row in rows if len(row.cells) > max(typed))
        data = (x for x in wide if x.kinds.items() & typed.items() or not x.has_content)
        return None, rows[rows.index(next(data)) :]
    times = times_among(typed, header.cells)  # without which a word may be a spoilt value
    below = rows[rows.index(stack[0] if times else header) + 1 :]
    return header, list(dropwhile(is_further_header, below))


def _likeliest(stack: list[Row], typed: Typed, options: ReadOptions) -> Row | None:
    """Of rows of names, one on another, take the lowest that is not outdone by one above it."""

    def rank(row: Row) -> tuple[object, ...]:
        names = {row.cells[c] for c in typed if row.kinds.get(c) == "text"}
        is_known = any(_is_known(name, options) for name in row.cells)
        has_units = any(map(UNIT_LABEL.fullmatch, names))
        return not row.typed, len(names), is_known, not has_units, row.line

    return max(stack, key=rank, default=None)


def _is_known(name: str, options: ReadOptions) -> bool:
    given = (*options.column, *options.exclude, *(options.stream_columns or ()))
    is_given = (name := cells.folded(name)) in map(cells.folded, given) and not name.isdecimal()
    return bool(is_given or TIME_NAME.fullmatch(name) or re.fullmatch(_USUAL_NAME, name))


def _by_rarity(rows: list[Row], options: ReadOptions, live: bool) -> tuple[Row | None, list[Row]]:
    """Among categories, a header shows only by being a usual name or by never coming again."""
    counts = Counter(cell for row in rows for cell in enumerate(row.cells) if cell[1])
    is_lone = {row: all(counts[cell] <= 1 for cell in enumerate(row.cells)) for row in rows}
    if not (top := list(takewhile(is_lone.get, rows))):
        return None, rows
    for place, row in enumerate(top):
        if any(_is_known(name, options) for name in row.cells):
            return row, rows[place + 1 :]
    start = [*map(_is_title, top, top[1:]), False].index(False)
    first, *rest = rows[start:]
    if options.header is not None or "text" not in first.kinds.values() or first.typed:
        return None, rows[start:]
    lone = sum(is_lone[row] for row in rest)
    # A first value that never returns is as likely as a later one that is alone of its kind.
    if first.filled > 1 or 5 * (lone + 1) < len(rest) or (len(counts) > start + 2 and not lone):
        return first, rest
    if (live and rest) or (not rest and options.family == "categorical"):
        return None, rows[start:]
    if live:
        return None, []  # numbers may follow
    doubt = f"{quoted(first.cells[0])} in row {first.number}"
    cause, choices = f"{doubt} could be a column's name or a value", {True: "Name", False: "Value"}
    raise options.ask(cause, f"Is {doubt} a column's name or a value?", "header", choices)


def _is_title(row: Row, below: Row) -> bool:
    is_set_apart = below.number > row.number + 1 or not below.filled
    has_more_words = " " in row.cells[0] and " " not in below.cells[0] and row.filled == 1
    is_remark = row.cells[0].startswith(("#", "sep="))
    return is_set_apart or has_more_words or is_remark or row.filled < below.filled
