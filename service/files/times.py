"""The time of each row as Unix seconds: from dates in any zone, or from numbers in any unit.

Each spelling of a date is read off one cell, and DuckDB applies it to the rest.
"""

import re
from datetime import date, datetime
from functools import cache
from itertools import chain
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.forms.times import Spelling, spelling
from sohmm.filters.limits import MAX_SECONDS
from sohmm.service.files import numbers
from sohmm.service.files.cells import TIME_NAME
from sohmm.service.files.options import FileError, quoted
from sohmm.service.files.sheet import Column, literal

YEAR_NAME = "year|yr|yy|yyyy|jahr|año|année"
_MOST_SPELLINGS, _MOST_ZONES = 32, 64  # which bound the work on a column of junk
_FIRST_DAY = "1970-01-01 "
_NO_HOURS = r"(?i)(?<![a-z:])m(m|in)?:s(s|ec)?\b"  # in a heading, as "Time (mm:ss)"
_YEARS_AHEAD = 5  # the furthest that a year of two digits may lie in the future
_ORDERS = {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}
_OPEN = r"^(?:[A-Za-z]+,? )?(\d\d?)([-/. ]) ?\d\d?[-/. ] ?(\d+)"
_HOUR, _DAY = 3600, 86_400
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SECONDS = {"min": 60, "h": _HOUR, "days": _DAY}
_EARLIEST_EPOCH = 1e8  # 1973; smaller numbers are taken for elapsed time
_SPREADSHEET_EPOCH = 25_569  # 1 January 1970, as spreadsheets count days
_TICK_EPOCHS = {"ticks": 621_355_968e9, "filetime": 116_444_736e9}  # the same, in steps of 100 ns
# Ranges in which a number may well be in another unit than its size suggests.
_LOOKALIKES = (
    ("year", 1600, 2100, "seconds", "years"),
    ("spreadsheet", 36_526, 54_789, "seconds", "spreadsheet dates"),
    ("ticks", 6.276e17, 6.44e17, "nanoseconds", "ticks of .NET"),
    ("filetime", 1.227e17, 1.39e17, "nanoseconds", "file times of Windows"),
)
_OFFSET = r"(?i)(?:^|GMT|UTC) ?([-+\u2212])(1[0-4]|0?\d)(?:(?::|(?<=\d\d))([0-5]\d))?(?!\.?\d)"
_UTC = r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z]| ?[-+]| ?\d+:)|^[z0]$"
_VAGUE = r"\b(?:[ECMP][SD]?T|[CEW]ES?T|MES?Z|[BIJ]ST|AE[SD]T|\w+ Standard Time|(?i:gmt) ?\d+:\d+)\b"
_DECLARED = r"(?i)(?:time[ _]?zone|zeitzone|times (?:are )?in).*\n?.*"
_known_zones = cache(available_timezones)  # which walks a folder


class Clock:
    """The order of fields or the unit that one block of a pipe shows holds for the later ones."""

    def __init__(self, sources: list[Column], zone: Column | None) -> None:
        self.sources, self.zone, self.column = sources, zone, sources[0]
        self._options, units = self.column.sheet.options, self.column.sheet.units
        self._heading = " ".join(f"{c.title} {units.get(c.place, '')}" for c in sources).strip()
        named = TIME_NAME.fullmatch(self._heading) or TIME_NAME.fullmatch(self.column.name)
        self._unit = self._options.time_unit or (named.lastgroup if named else None)
        self._is_from_year = bool(re.fullmatch(YEAR_NAME, self.column.name))
        self._order: str | None = "ymd" if self._is_from_year else self._options.date_order
        self._known: dict[str | None, dict[Spelling, str]] = {}  # the SQL of spellings, by order
        self._latest: dict[tuple[str, ...], float] = {}  # each series' last time
        self.is_dated = self.column.kind in ("date", "clock")
        self.is_daily = self.column.kind == "clock"  # times of day, with no date
        has_no_hours = bool(re.search(_NO_HOURS, self._heading))
        self._left_out = (_FIRST_DAY + "00:" * has_no_hours) * self.is_daily
        self.is_calendar = True  # not for a count of seconds into a recording

    def seconds(self) -> Floats:
        """NaN where missing. Every spelling of an instant gives the same float."""
        with np.errstate(all="ignore"):
            seconds = self._dated() if self.is_dated else self._counted()
        self.column.refuse(np.abs(seconds) > MAX_SECONDS, "is out of range for a time")
        return seconds

    def run_on(self, key: tuple[str, ...], times: Floats) -> Floats:
        """Take a series' next times, oldest first, and carry times of day past midnight."""
        last = self._latest.get(key, 0 if self.is_daily else -np.inf)
        days, last = divmod(last, _DAY) if self.is_daily else (0, last)
        back = -np.diff(times, prepend=last)
        if ((back >= 9 * _HOUR) & (back < 12 * _HOUR)).any():  # as from 12:59 to 01:00
            self._refuse_twelve_hours()
        if self.is_daily:  # a clock is set back an hour at most
            times = times + _DAY * (days + np.cumsum(back > _HOUR))
        self._latest[key] = times[-1]
        return times

    def _refuse_twelve_hours(self) -> None:
        """Unless some cell has another hour, or AM, PM or a zone."""
        column, cell = self.column, self.column.cell
        has_hour = "regexp_full_match({}, '(.*[ T])?0?({})[:.][0-9:.,]+')".format
        if not column.first(f"present({cell}) AND NOT {has_hour(cell, '[1-9]|1[0-2]')}"):
            cause = "seems to be on a 12-hour clock; add AM and PM, or write hours up to 23"
            column.refuse(has_hour(cell, "[1-3]"), cause)

    def _counted(self) -> Floats:
        counts = numbers.read(self.column, {})
        if not len(known := counts[~np.isnan(counts)]):
            return counts
        typical = float(np.median(np.abs(known[:: 1 + len(known) // 10_000])))
        by_size = next((u for u, size in _PER_SECOND.items() if typical < MAX_SECONDS * size), "ns")
        unit = self._unit = self._unit or self._calendar_unit(known, by_size)
        if unit == "spreadsheet":  # whose ten decimals of a day are good to a millisecond
            return np.round((counts - _SPREADSHEET_EPOCH) * 86_400e3) / 1e3
        if unit in _TICK_EPOCHS:  # which a float holds to 13 microseconds
            return np.round((counts - _TICK_EPOCHS[unit]) / 1e3) / 1e4
        if unit == "year":
            starts = np.arange("0001", "3001", dtype="M8[Y]").astype("M8[s]").astype(float)
            return np.asarray(np.interp(counts, range(1, 3001), starts, np.inf, np.inf))
        parts, size = _PER_SECOND.get(unit, 1), _SECONDS.get(unit, 1)
        self.is_calendar = typical / parts * size >= _EARLIEST_EPOCH
        is_too_fine = unit == "ns" and self.is_calendar
        return np.round(counts / 1e3) / 1e6 if is_too_fine else counts / parts * size

    def _calendar_unit(self, counts: Floats, by_size: str) -> str:
        low, high, name = counts.min(), counts.max(), self.column.name
        if (name == "date" or self._is_from_year) and low >= 1000 and high < 3000:
            return "year"
        if name.startswith("dat") and low >= 3000 and high < 100_000:
            return "spreadsheet"
        is_elapsed = by_size == "s" and (name == "t" or 0 < self._options.last_time <= high)
        for unit, least, most, usual, meaning in _LOOKALIKES:
            if least <= low <= high <= most and not is_elapsed:
                is_monthly = abs((24 * counts + 0.5) % 1 - 0.5) < 0.13  # at starts or middles
                if unit == "year" and len(counts) > 2 and is_monthly.all():
                    return unit
                cause = f"times such as {low:g} could be {usual} or {meaning}"
                choices = {by_size: usual.capitalize(), unit: meaning[0].upper() + meaning[1:]}
                raise self._options.ask(cause, f"What is {low:g}?", "time_unit", choices)
        return by_size

    def _dated(self) -> Floats:
        """Find the one order of day, month and year under which the whole column makes sense."""
        column, seconds = self.column, self._in_order(self._order)
        unread = None if self._order else column.first(np.isinf(seconds))
        if fields := unread and re.match(_OPEN, unread[1]):
            orders = ["dmy"] if fields[2] == "." else ["dmy", "mdy"]  # no dot follows a month
            # A year of two digits comes first only if it changes less often than the last field.
            count = f"count(DISTINCT regexp_extract({column.cell}, '{_OPEN}', "
            if len(fields[3]) == 2 and column.array(f"{count} 1)) < {count} 3))")[0]:
                orders = list(_ORDERS)
            readings = {order: self._in_order(order) for order in orders}
            faults = {order: np.isinf(times).sum() for order, times in readings.items()}
            best = {x: _ORDERS[x] for x in orders if faults[x] == min(faults.values())}
            seconds = readings[first := next(iter(best))]
            differs = np.any([readings[order] != seconds for order in best], axis=0)
            if found := column.first(differs & np.isfinite(seconds)):
                row, cell = found[0], quoted(found[1])
                cause = f"row {row}: the order of day and month in {cell} is not clear from any row"
                raise self._options.ask(cause, f"Which comes first in {cell}?", "date_order", best)
            self._order = first if len(best) == 1 else None
        cause = "is not a date that can be read; write times like 2027-01-31 14:05:00+01:00"
        column.refuse(np.isinf(seconds), cause)
        return seconds

    def _in_order(self, order: str | None) -> Floats:
        """The reading gains a spelling for each cell that is still unread."""
        column, known = self.column, self._known.setdefault(order, {})
        unread = None if known else column.first(f"present({column.cell})")
        for attempt in range(_MOST_SPELLINGS):
            found = unread and spelling(self._left_out + unread[1], order)
            if found and known.get(found) != (parsed := self._parsed(found)):
                known[found] = parsed
            elif attempt:
                break
            reading = f"epoch_us(coalesce({', '.join(known.values()) or 'NULL::TIMESTAMP'})) / 1e6"
            unread = column.first(np.isinf(seconds := column.floats(reading)))
        return seconds

    def _parsed(self, found: Spelling) -> str:
        text = f"'{self._left_out}' || {self.column.cell}" if self.is_daily else self.column.cell
        for rewrite in found.rewrites:
            text = f"regexp_replace({text}, {literal(*rewrite)}, 'g')"
        time = f"try_strptime({text}, {literal(found.format)})"
        time = f"make_timestamp(epoch_us({time}))" if "%z" in found.format else time
        time = f"({time} + INTERVAL 1 DAY)" if found.is_day_end else time
        if "%y" in found.format:  # such years lie on a circle, which is cut in the widest gap
            met = self.column.array(f"DISTINCT year({time}) % 100")
            years = sorted(np.ma.compressed(met)) or [0]
            gaps, latest = np.diff(years, append=years[0] + 100), date.today().year + _YEARS_AHEAD
            last = latest - (latest - years[gaps.argmax()]) % 100 + gaps.max() // 2
            time = f"({time} + to_years((100 * floor(({last} - year({time})) / 100))::INT))"
        if "%G" in found.format:  # a 53rd week that the year lacks is not by ISO's count
            time = f"if(isoyear({time})::TEXT = left({text}, 4), {time}, NULL)"
        # "%Y" would also take "24", for the year 24, and any format takes "infinity".
        time = f"if({time} BETWEEN '1000-01-01' AND '9999-12-31', {time}, NULL)"
        return time if found.is_zoned or "%M" not in found.format else self._in_utc(time)

    def _in_utc(self, time: str) -> str:
        """The zone is as given, or else that of the header, of a column or of the text above."""
        stated, zones = self._options.times_in or _zone_in(self._heading), {}
        if self.zone and not stated:
            zones = {x: x for x in self.zone.array(f"DISTINCT {self.zone.cell}").tolist() if x}
        elif self.zone and stated in _known_zones():  # "EDT" is the first pass of a repeated hour
            days = (datetime(date.today().year, n, 1, tzinfo=ZoneInfo(stated)) for n in (1, 7))
            zones = {f"{day:%Z}": f"{day:%z}" for day in days if day.dst()}
        if not (self.zone and zones):
            above = " ".join(re.findall(_DECLARED, self.column.sheet.preamble))
            return self._shifted(time, stated or _zone_in(above) or "UTC")
        cases = [f"WHEN {literal(x)} THEN {self._shifted(time, zones[x])}" for x in zones]
        other = self._shifted(time, stated) if stated else "NULL"
        return f"CASE {self.zone.cell} {' '.join(cases[:_MOST_ZONES])} ELSE {other} END"

    def _shifted(self, time: str, zone: str) -> str:
        if "/" in zone and zone in _known_zones():
            return f"timezone('UTC', timezone({literal(zone)}, {time}))"
        if offset := re.search(_OFFSET, zone):
            minutes = 60 * int(offset[2]) + int(offset[3] or 0)
            return f"({time} + to_minutes({-minutes if offset[1] == '+' else minutes}))"
        if re.search(_UTC, zone):
            return time
        ways = " or ".join(self._options.spell("times_in", x) for x in ("Europe/Paris", "UTC-5"))
        raise FileError(f"{quoted(zone)} does not fix a time zone; name one, as in {ways}")


def _zone_in(text: str) -> str | None:
    """Return the most exact mention of a zone."""
    offsets = (offset[0] for offset in re.finditer(_OFFSET, text))
    names = (x for x in re.findall(r"[A-Z][a-z]+(?:/[A-Z][\w-]+)+", text) if x in _known_zones())
    return next(chain(offsets, names, re.findall(_VAGUE, text), re.findall(_UTC, text)), None)
