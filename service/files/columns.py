"""Choose the columns that hold the time, the keys and the values."""

import re
from collections.abc import Sequence

from sohmm.filters.limits import MAX_COLUMNS, MAX_SYMBOLS
from sohmm.service.files import cells, keys, ledger
from sohmm.service.files.clock import DATE_PIECE, find_clock, runs_on
from sohmm.service.files.options import FileError, listed, quoted
from sohmm.service.files.sheet import LEAST_SAMPLE, Column, Sheet

_COUNTER_NAME = re.compile(
    r"t|i|n|#|step|unnamed: 0|(?:.*[ _])?(?:index|idx|id|no\.?|nr\.?|seq|number)"
    r"|(?:row|record|rec|sample|scan|entry|line)(?:[ _]?(?:id|no|num|names|#))?"
)
_WHOLE = r"-?[0-9]{1,18}(\.0)?"


class Columns:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet, self._options, self._all = sheet, (options := sheet.options), sheet.columns()
        self._ledger = ledger.sign_debits(self._all)
        self._all += self._ledger[:1]
        self.by = [] if self._is_none(options.by) else list(map(self._find, options.by))
        known = options.stream_columns or ()
        is_free = len(known) < 2 or not any(sheet.names) or options.all_columns
        self._wanted = list(map(self._find, options.column or (() if is_free else known)))
        needed = {*self.by, *self._wanted}
        spare = [c for c in self._all if c not in needed and c.place not in sheet.vector]
        self.clock, name = None, options.time_column
        if not self._is_none([name or ""]) and (name or self._all[1:]):
            self.clock = find_clock(spare, self._find(name) if name else None, options)
        timing = [*self.clock.sources, self.clock.zone] if self.clock else []
        barred = {*self.by, *timing, *map(self._find, options.exclude)}
        self._spare = [column for column in spare if column not in timing]
        self._free = [c for c in dict.fromkeys(self._wanted or self._all) if c not in barred]

    def numeric(self) -> list[Column]:
        """Return the columns that have a say in the decimal mark."""
        family = self._options.family
        free = [c for c in self._free if c.kind in ("number", "missing")]
        wanted = [column for column in self._wanted if family or column.kind != "text"]
        values = [] if family == "categorical" else wanted if self._wanted else free
        return values + ([self.clock.column] if self.clock and not self.clock.is_dated else [])

    def possible_keys(self) -> list[Column]:
        """Return the columns of text, whole numbers or a few figures that are not values."""
        spare = [c for c in self._spare if c.sample and not self._is_counter(c)]
        if self._options.by or not (spare[1:] or self._wanted or self._sheet.vector):
            return []
        few = [c for c in spare if c.kind == "number" and 10 * len(set(c.sample)) <= len(c.sample)]
        spare = [c for c in spare if c.kind == "text" or c.is_all(_WHOLE) or c in few]
        return [column for column in spare if column.name != "value"]

    def values(self) -> tuple[list[Column], bool]:
        """Return the columns of values, and whether they are categories."""
        options, names = self._options, self._options.stream_columns or ()
        if not (values := self._free if self._wanted else self._likeliest_values(self._free)):
            raise FileError(f"there is no column of values among {listed(self._all)}")
        chosen = listed(values)
        if names[1:] and any(column.name for column in values):  # coordinates travel by position
            if len(values) != len(names) or set(values) != set(map(self._find, names)):
                raise FileError(f"the stream's columns are {listed(names)}, not {chosen}")
            values = list(map(self._find, names))
        for column in values if len(set(map(str, values))) < len(values) else ():
            self._find(column.title)  # refuses the name that repeats
        is_text, texts = all(column.kind == "text" for column in values), values[0].sample
        if is_text and not options.family and len(set(texts)) > max(MAX_SYMBOLS, len(texts) // 2):
            cause = "holds neither numbers nor a few categories"
            raise FileError(f"column {chosen} {cause}, but text such as {quoted(texts[0])}")
        categorical = options.family == "categorical" if options.family else is_text
        if len(values) > (1 if categorical else MAX_COLUMNS) and not options.each_column:
            most = "one column of categories" if categorical else f"{MAX_COLUMNS} columns"
            raise FileError(f"a stream takes at most {most}, not {len(values)}")
        return values, categorical

    def _find(self, name: str) -> Column:
        found = [column for column in self._all if column.title == name]
        found = found or [c for c in self._all if c.name and c.name == cells.folded(name)]
        if len(found) > 1:
            places = " and ".join(str(column.place + 1) for column in found[:2])
            raise FileError(f"columns {places} are both named {quoted(name)}; choose by number")
        if not (found := found or [c for c in self._all if str(c.place + 1) == name]):
            names = listed(self._all)
            raise FileError(f"there is no column {quoted(name)}; the columns are {names}")
        return found[0]

    def _is_none(self, names: Sequence[str]) -> bool:
        is_taken = any(column.name == "none" for column in self._all)
        return list(map(cells.folded, names)) == ["none"] and not is_taken

    def _is_counter(self, column: Column) -> bool:
        """A row number, or a time that another column gives better."""
        if cells.TIME_NAME.fullmatch(column.name):
            return runs_on(column)
        if re.fullmatch(DATE_PIECE, column.name):
            return column.is_all(_WHOLE) and any(other.kind == "date" for other in self._all)
        is_long, is_named = len(column.sample) >= LEAST_SAMPLE, _COUNTER_NAME.fullmatch(column.name)
        is_index = any(self._sheet.names) or (is_long and not self._options.all_columns)
        if column.name:  # any name will do for one that would be swept up beside the real time
            is_index = bool(is_long and self.clock and self._options.all_columns)
        if not (is_named or (is_index and not column.place)):
            return False  # with no header at all, only a long run is evidence
        steps = set(column.steps()) if column.is_all(_WHOLE) else {0}
        is_even = len(steps) <= 1 and 0 not in steps
        return is_even or bool(is_named and is_long and (min(steps) > 0 or max(steps) < 0))

    def _varies(self, column: Column) -> bool:
        """Within any one series."""
        series, cell = keys.joined(self.by).cell if self.by else "()", column.cell
        query = f"SELECT 1 FROM cells GROUP BY {series} HAVING min({cell}) <> max({cell})"
        return (not self.by and len(set(column.sample)) > 1) or bool(self._sheet.query(query))

    def _likeliest_values(self, free: list[Column]) -> list[Column]:
        options, takes_all = self._options, self._options.all_columns or self._options.exclude
        if self._sheet.vector:
            return [column for column in free if column.place in self._sheet.vector]
        free = [c for c in free if c not in (self._ledger[:1] if takes_all else self._ledger[1:])]
        numbers, texts = ([c for c in free if c.kind == kind] for kind in ("number", "text"))
        empty = [column for column in free if column.name and not column.sample]
        measured = [column for column in numbers if not self._is_counter(column)]
        if self.by and measured[1:] and not takes_all:  # a series' own number is no value
            measured = list(filter(self._varies, measured)) or measured
        if options.family == "categorical":
            found = texts or measured or empty
        elif len(measured) == 1 and options.family is None and not takes_all:
            # A number that never changes may only say whose statuses these are.
            is_sure = not texts or "value" in measured[0].name or self._varies(measured[0])
            found = measured + [c for c in texts if not is_sure and self._varies(c)]
        else:
            found = measured or (texts if options.family is None else []) + empty
        found = found or numbers or texts or [column for column in free if not column.sample][:1]
        found.sort(key=lambda column: column.place)
        if found[1:] and not (takes_all or (options.stream_columns and not any(self._sheet.names))):
            way = f"choose with {options.spell('column', 'NAME')}"
            way += f", or take them all with {options.spell('all_columns')}" * bool(measured[1:])
            cause = f"several columns could hold the values: {listed(found)}"
            raise options.ask(cause, "Which columns hold the values?", "column", found, way)
        return found
