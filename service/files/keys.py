"""Long tables, in which key columns say which series a row belongs to."""

import re

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.forms.times import MONTH, WEEKDAY
from sohmm.service.files.options import MAX_SERIES, FileError, ReadOptions, listed, quoted
from sohmm.service.files.sheet import Column, Sheet

Key = tuple[str, ...]

KEY_NAME = re.compile(
    r"_?(?:sensor|device|host|instance|entity|station|site|location|room|machine|meter|node|channel"
    r"|series|metric|measurement|field|variable|parameter|tag|topic|ticker|symbol|country|city|key"
    r"|currency|unit)(?:[ _]?(?:id|name|code))?"
)
_VAGUE_NAME = re.compile(r"(?:.*[ _])?(?:id|name|source)")
_JOINT = "\x1f"
_MOST_CANDIDATES = 32
_LEAST_DISORDER = 0.2  # two series over the same times give a half; a clock set back, far less
_LEFT_OVER = 0.1  # of the disorder, once the rows are parted by the right key


def joined(columns: list[Column], joint: str = _JOINT) -> Column:
    cells = [f"replace(coalesce({column.cell}, ''), '{_JOINT}', ' ')" for column in columns]
    text = f"nfc_normalize(concat_ws('{joint}', {', '.join(cells)}))"
    return Column(columns[0].sheet, 0, [], text)


def series_of(columns: list[Column]) -> dict[Key, Ints]:
    """Return the offsets of each series' rows, in order of first appearance."""
    keys, codes = joined(columns).codes()
    if len(keys) > MAX_SERIES:
        raise FileError(f"{listed(columns)} would make {len(keys):,} series, over {MAX_SERIES:,}")
    offsets = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {tuple(key.split(_JOINT)): rows for key, rows in zip(keys, offsets, strict=True)}


def keep_one_series(sheet: Sheet, by: list[Column], live: bool) -> bool:
    """Drop the rows of other series than the one that is picked, if one is."""
    if (options := sheet.options).key is None:
        return False
    if not by:
        raise FileError(f"{options.spell('key', 'KEY')} needs {options.spell('by', 'NAME')}")
    if not live and options.key not in (known := joined(by, ",").codes()[0]):
        raise which_series(known, options)
    sheet.drop(f"{joined(by, ',').cell} <> ?", options.key)
    return True


def which_series(keys: list[str], options: ReadOptions) -> FileError:
    way, some = f"choose one with {options.spell('key', 'KEY')}", keys[:MAX_SERIES]
    return options.ask(f"the series are {listed(keys)}", "Which series?", "key", some, way)


def find_keys(columns: list[Column], times: Floats | None) -> list[Column]:
    """Return the columns that seem to part several series."""
    disorder = 0 if times is None else _disorder(times, np.zeros(len(times), int))
    columns = sorted(columns, key=lambda column: column.kind != "text")[:_MOST_CANDIDATES]
    if disorder < _LEAST_DISORDER:
        columns = [c for c in columns if c.kind == "text" or KEY_NAME.fullmatch(c.name)]
    sizes = {column: column.array(f"count(DISTINCT {column.cell})")[0] for column in columns}
    columns = [column for column in columns if 1 < sizes[column] <= MAX_SERIES]
    named = [column for column in columns if KEY_NAME.fullmatch(column.name)]
    named = [c for c in named if c.kind == "text" or 5 * sizes[c] <= c.sheet.length]
    few = [c for c in columns if 2 * sizes[c] <= c.sheet.length]
    words = [column for column in few if column.kind == "text"]
    if times is not None and disorder >= _LEAST_DISORDER:
        alone = [[column] for column in sorted(few, key=lambda c: (c not in words, sizes[c]))]
        for tried in filter(None, (named, *alone[: len(words)], words, *alone[len(words) :], few)):
            keys, parts = joined(tried).codes()
            if 2 * len(keys) <= len(parts) and _disorder(times, parts) <= _LEFT_OVER * disorder:
                return tried
    return named or list(filter(_takes_turns, words))


def _disorder(times: Floats, parts: Ints) -> float:
    """Return the share of rows that do not carry their part's time on, whichever way it runs."""
    parts, times = parts[~np.isnan(times)], times[~np.isnan(times)]
    if not parts.any() and ((steps := np.diff(times)) > 0).all() | (steps < 0).all():
        return 0.0
    order, ranks = np.argsort(parts, kind="stable"), np.unique(times, return_inverse=True)[1]
    clocks = ((parts * len(times) + way)[order] for way in (ranks, len(times) - 1 - ranks))
    return float(min((np.diff(np.maximum.accumulate(clock)) == 0).mean() for clock in clocks))


def _takes_turns(column: Column) -> bool:
    """Sensors that are polled in turn, or report as they please, never share a time."""
    names, codes = joined([column]).codes()
    if len(codes) < 5 * len(names) or any(re.fullmatch(f"(?i){WEEKDAY}|{MONTH}", x) for x in names):
        return False
    changes = (np.diff(codes) != 0).mean()
    if _VAGUE_NAME.fullmatch(column.name):
        return bool(changes > 0.2)
    return bool(changes > 0.9 and (codes[len(names) :] == codes[: -len(names)]).mean() > 0.9)


def long_table(found: list[Column], possible: list[Column]) -> FileError:
    options, names = found[0].sheet.options, list(map(str, found))
    words = (name if re.fullmatch(r"\w+", name) else quoted(name) for name in names)
    way = options.spell("by", "&by=".join(names) if options.in_query else " ".join(words))
    way = f"part them with {way}, or keep them as one with {options.spell('by', 'none')}"
    choices = {c.title: c.title for c in found + [c for c in possible if c.kind == "text"]}
    choices["none"] = "None: this is one series"
    cause = f"the rows seem to be several series, told apart by {listed(names)}"
    return options.ask(cause, "Which columns tell the series apart?", "by", choices, way)
