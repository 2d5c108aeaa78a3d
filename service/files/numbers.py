"""Numbers as people write them, under the one decimal mark that the whole file bears out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from operator import itemgetter

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.service.files import cells
from sohmm.service.files.sheet import Column, Sheet

_ENOUGH = 25  # votes in a sample that spare a count of the whole file
_MARKS = {"point": "A point, as in 1,234.5", "comma": "A comma, as in 1.234,5"}
_GROUPING = " '\u2019\xa0\u202f\u2009"
_PLAIN = {"point": str.maketrans("\uff0e\u2212", ".-", ",\uff0c" + _GROUPING)}
_PLAIN["comma"] = str.maketrans(",\uff0c\u2212", "..-", ".\uff0e" + _GROUPING)
_PREFIXES = {"": 1, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "\u03bc": 1e-6, "m": 1e-3, "K": 1e3}
_PREFIXES |= {prefix: 1000**n for n, prefix in enumerate("kMGTP", 1)}
_BINARY = {f"{prefix}i": 1024**n for n, prefix in enumerate("KMGTP", 1)}
_PREFIXES |= _BINARY
_BASE = r"(?:[bB]|bits?|bytes?|p|ops|req)(?:/s|ps)?|s|m|g|[lL]|Wh?|VA?|A|J|Hz|Pa|bar|Ω"
_PREFIXED = re.compile(f"(?![num][bB](?!ar))({'|'.join(_PREFIXES)})({_BASE})")  # no millibits
_SECONDS = {"sec": 1, "min": 60, "h": 3600, "hour": 3600, "day": 86_400, "week": 604_800}
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "B": 1e9, "Bil": 1e9, "Tri": 1e12} | _BINARY


def settle_mark(sheet: Sheet, columns: list[Column]) -> None:
    """Fix the mark in the sheet's options, if anything so far depends on it."""
    for shapes in _shapes(sheet, columns):
        votes = Counter[str]()  # for the mark that a cell needs, or its "." or "," if either does
        for shape, count in shapes:
            marks = cells.amount(shape.translate(cells.SHAPE))[1]
            votes["".join(re.findall("[.,]", shape) if marks[1:] else marks)] += count
        # One stray "1,5" must not turn a column of "1.234" into thousands.
        points = votes["point"] + (sheet.separator != ";") * votes["."] / 4
        if max(points, votes["comma"]) > min(_ENOUGH, sheet.length / 8):
            break
    is_moot = not (votes["point"] or votes["comma"]) and (votes[","] or (votes["."] and not points))
    for column in columns if is_moot else ():
        moot = column.first(f"regexp_matches({column.cell}, '\\d[.,]\\d')")
        is_short = f"regexp_full_match({column.cell}, '\\D*[1-9]\\d?\\d?\\D*')"  # beside thousands
        if moot and (votes["."] or sheet.separator != ";" or column.first(is_short)):
            cause = f"{column.at(*moot)} could have decimals or thousands"
            text = f"What marks the decimals in {column.at(*moot)}?"
            raise sheet.options.ask(cause, text, "decimal", _MARKS)
    if is_moot or points or votes["comma"]:
        is_comma = is_moot or votes["comma"] > points
        sheet.options = replace(sheet.options, decimal="comma" if is_comma else "point")


def _shapes(sheet: Sheet, columns: list[Column]) -> Iterator[Iterable[tuple[str, int]]]:
    """Count cells by their shape in the sample, and then in the whole sheet."""
    yield Counter(x.translate(cells.SHAPE) for column in columns for x in column.sample).items()
    texts = f"SELECT unnest([{', '.join(column.cell for column in columns)}]) AS x FROM cells"
    counts = f"SELECT translate(x, '23456789', '11111111'), count(*) FROM ({texts})"
    yield sheet.query(f"{counts} WHERE contains(x, '.') OR contains(x, ',') GROUP BY 1")


def read(column: Column, units: dict[str, str]) -> Floats:
    """Return floats, NaN where missing. `units` keeps the unit that a column first shows."""
    cell, mark = column.cell, column.sheet.options.decimal or "point"
    plain = f"replace(replace({cell}, '.', '_'), ',', '.')" if mark == "comma" else cell
    numbers = column.floats(f"if(contains({plain}, '_'), NULL, try_cast({plain} AS DOUBLE))")
    if not np.isinf(numbers).any() and not units.get(column.title):
        return numbers
    texts, codes = column.codes()
    amounts = [cells.amount(text.translate(cells.SHAPE)) for text in texts]
    spans, marks, signs, names, symbols = (list(map(itemgetter(n), amounts)) for n in range(5))
    digits = (x[at] if mark in y else "inf" for x, at, y in zip(texts, spans, marks, strict=True))
    sizes = np.array([float(text.translate(_PLAIN[mark])) for text in digits])
    sizes[codes[np.isnan(numbers)]] = np.nan
    cause = "is not a number" + " with a decimal comma" * (mark == "comma")
    column.refuse(np.isinf(sizes)[codes], cause)
    if symbol := next(filter(None, symbols), ""):
        column.refuse(~np.isin(symbols, ["", symbol])[codes], f"is not in {symbol} like other rows")
    # Prefixes differ by row and by export, so "870 b/s" and "1.2 Mb/s" both become b/s.
    used = Counter(map(str.strip, compress(names, sizes > 0)))
    if used and (any(used) or units.get(column.title)):
        is_count = bool(symbol or (len(used) > 1 and used.keys() <= {"", *_MULTIPLES}))
        bases, factors = map(np.array, zip(*(_unit(x, is_count) for x in names), strict=True))
        base = units.setdefault(column.title, _unit(used.most_common()[0][0], is_count)[0])
        cause = f"is not in {base}, as other rows are" if base else "has a unit, unlike other rows"
        hint = "; if these are names, make the stream's family categorical"
        is_other = ((bases != base) & (sizes > 0))[codes]
        column.refuse(is_other, cause + hint * (not column.sheet.options.family))
        # Rounded, so that 1.1 kW is exactly 1100 W.
        sizes = np.where(factors == 1, sizes, [float(f"{x:.15g}") for x in sizes * factors])
    return np.asarray((sizes * signs + 0.0)[codes])  # which makes no -0 of a debit of 0


@lru_cache(1024)
def _unit(name: str, is_count: bool) -> tuple[str, float]:
    """Return a unit's base, and its size in that."""
    multiple, _, rest = (name := name.strip()).partition(" ")
    if seconds := _SECONDS.get(name.removesuffix("s")):
        return "s", seconds
    if multiple in _MULTIPLES and (is_count or name not in ("K", "B")):  # or kelvin and bytes
        return rest, _MULTIPLES[multiple]
    match = _PREFIXED.fullmatch(name)
    return (match[2], _PREFIXES[match[1]]) if match else (name, 1)
