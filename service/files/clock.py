"""Find the column that holds the time, and join to it those that finish it."""

import re
import time

from sohmm.filters.forms.times import DIGIT_DATE, MONTH
from sohmm.service.files.cells import TIME_NAME
from sohmm.service.files.options import ReadOptions, listed
from sohmm.service.files.sheet import Column
from sohmm.service.files.times import YEAR_NAME, Clock

_EPOCH = r"[12]\d{9}(\d{3}){0,3}([.,]\d+)?"  # the years 2001 to 2065, in any unit
_MONTH_DIGITS = r"(19|20)\d\d(0[1-9]|1[0-2])"
_HOUR_DIGITS = _MONTH_DIGITS + r"(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])"
_WEEK_DIGITS = r"(19|20)\d\d[-_/]?[0-5]\d|[0-5]?\d[-./](19|20)\d\d"
_DOTTED_CLOCK = r"([01]?\d|2[0-3])\.[0-5]\d\.[0-5]\d"
_DOTTED_DATE = r"(?!00?\.)\d+\.(0[1-9]|1[0-2])\.\d\d"
_DATED_NAME = r"(?<![a-z])(date|datum|month|period|yyyymm)(?![a-z])"
_WEEK_NAME = r"(iso|year|calendar|kalender)?[ _-]?(week|woche|wk|kw)([ _]?(no|nr|num|number))?"
_HOUR_NAME = "hour([ _]?(ending|beginning))?|he|hr|hh|stunde|heure|hora"
_CLOCK_NAME = r"(time|zeit|uhrzeit|tijd|hhmm(ss)?)( \(.*\))?"
_ZONE_NAME = r"(time[ _]?zone|tz|zeitzone|(utc|gmt|tz|time)[ _]?offset)([ _]?(cd|name))?"
_HHMM = "printf(' %d:%02d', {0} // 100, {0} % 100)"
_HHMMSS = "printf(' %d:%02d:%02d', {0} // 10000, {0} // 100 % 100, {0} % 100)"
# How exact a time is before a further piece and after it; the piece's name, cells and SQL.
_PIECES = (
    ("year", "day", "doy|yday|day of year", r"[0-3]?\d?\d", "printf('-%03d', {})"),
    ("year", "month", "month|mon?|mm|monat|mes|mois", rf"0?\d|1[0-2]|{MONTH}", "'-' || {}"),
    ("year", "week", _WEEK_NAME, r"w?[0-5]?\d", "'-W' || ltrim({}::TEXT, 'Ww')"),
    ("year", "quarter", "quarter|qtr", "q?0?[1-4]", "'Q' || right({}::TEXT, 1)"),
    ("year", "period", "period", r"[mw]\d\d|q\d", "upper({})"),
    ("month", "day", "day|dy|dd|tag|d[ií]a|jour", r"[0-3]?\d", "'-' || {}"),
    ("day", "clock", ".*", r"\d\d?:\d\d.*", "' ' || {}"),
    ("day", "hour", _HOUR_NAME, r"[01]?\d|2[0-4]", "' ' || {}"),
    ("day", "clock", _CLOCK_NAME, r"([01]\d|2[0-3])([0-5]\d){2}", _HHMMSS),
    ("day", "clock", f"{_CLOCK_NAME}|hour", r"(([01]?\d|2[0-4])?[0-5])?\d", _HHMM),
    ("day", "clock", _CLOCK_NAME, r"\d\d? ?[ap]m|[012]?\d\.[0-5]\d|\d\d?h\d\d|\d+z", "' ' || {}"),
    ("hour", "minute", "minute|min|mn|mm", r"[0-5]?\d", "printf(':%02d', {})"),
    ("minute", "clock", "second|sec|ss", r"[0-5]?\d", "printf(':%02d', {})"),
    ("clock", "half", ".*", "[ap]m", "' ' || {}"),
)
DATE_PIECE = f"{YEAR_NAME}|quarter|qtr|month|mon?|monat|day|dy|doy|yday|day of year"


def find_clock(free: list[Column], given: Column | None, options: ReadOptions) -> Clock | None:
    for column in [given] if given else free:
        _reconsider(column, is_given=column is given, options=options)
    dates = [column for column in free if column.kind == "date"]
    for column in (column for column in dates if column.is_all(_DOTTED_CLOCK)):
        if not column.is_all(_DOTTED_DATE) or (dates[1:] and re.match(_CLOCK_NAME, column.name)):
            column.kind = "clock"
    if not (main := given or _likeliest(free, options)):
        return None
    # A time in digits could also be a duration, or the only values that there are.
    doubtful = r"\d\d?" if free[2:] or options.column else r"[\d.]+"
    free = [c for c in free if not (re.fullmatch(_CLOCK_NAME, c.name) and c.is_all(doubtful))]
    pieces = _pieces(main, free)
    sources, parts = map(list, zip(*pieces.values(), strict=True))
    if parts[1:]:
        minutes = ":00" * ("hour" in pieces and "minute" not in pieces)
        is_present = " OR ".join(f"present({column.cell})" for column in sources)
        main.cell = f"if({is_present}, trim(concat({', '.join(parts)}, '{minutes}')), NULL)"
    main.kind = "date" if parts[1:] or main.kind == "text" else main.kind
    zones = [c for c in free if main.kind != "number" and re.fullmatch(_ZONE_NAME, c.name)]
    return Clock(sources, next(iter(zones), None))


def runs_on(column: Column, share: float = 0.9) -> bool:
    """Whether most steps go the same way, as a clock's do and a measurement's do not."""
    up, down = int((column.steps() > 0).sum()), int((column.steps() < 0).sum())
    return max(up, down) >= int(share * (up + down))


def _reconsider(column: Column, is_given: bool, options: ReadOptions) -> None:
    """Only its name shows that a column of digits holds dates."""
    named, is_dated = TIME_NAME.fullmatch(column.name), re.search(_DATED_NAME, column.name)
    is_hinted = is_given or named or is_dated or ("time" in column.name and column.sample[2:])
    if re.fullmatch(_WEEK_NAME, column.name) and column.is_all(_WEEK_DIGITS):
        year = f"regexp_extract({column.cell}, '(19|20)[0-9][0-9]')"
        week = rf"regexp_replace({column.cell}, '(19|20)\d\d|\D', '', 'g')"
        column.cell, column.kind = f"nullif({year} || 'W' || {week}, 'W')", "date"
    elif column.is_all(r"(.* )?\d\d?:\d\d-\d\d?:\d\d") and len({x[-5:] for x in column.sample}) > 2:
        column.cell = f"regexp_replace({column.cell}, '-[^-]*$', '')"  # an interval, not an offset
    elif is_hinted and not options.time_unit and not (named and named.lastgroup):
        is_hourly = column.is_all(_HOUR_DIGITS) and int(column.sample[0]) > time.time()  # or Unix
        if is_hourly or column.is_all(DIGIT_DATE) or (is_dated and column.is_all(_MONTH_DIGITS)):
            column.kind = "date"


def _likeliest(free: list[Column], options: ReadOptions) -> Column | None:
    named = [column for column in free if TIME_NAME.fullmatch(column.name) and column.sample]
    if not options.column:  # in "runner,time" the time is what was measured
        named = [column for column in named if column.is_all(_EPOCH) or runs_on(column, 0.7)]
    dates = [column for column in free if column.kind == "date"]
    years = [c for c in free if c.kind == "number" and re.fullmatch(YEAR_NAME, c.name)]
    epochs = [column for column in free if column.is_all(_EPOCH) and runs_on(column)]
    for found in (
        [column for column in dates if column in named],
        dates,
        [column for column in years[:1] if "day" in _pieces(column, free)],
        [column for column in named if column not in years and column.kind != "clock"],
        [column for column in free if column.kind == "clock"],
        [column for column in years if column in named or runs_on(column)],
        [column for column in epochs if column.place == 0],
        [column for column in epochs if re.search("time|date|^dt$|^clock$|_at$", column.name)],
        [c for c in free if c.kind == "number" and c.name == "t" and runs_on(c)],
    ):
        if found[1:]:
            cause = f"several columns could hold the time: {listed(found)}"
            raise options.ask(cause, "Which column holds the time?", "time_column", found)
        if found:
            return found[0]
    return None


def _pieces(main: Column, free: list[Column]) -> dict[str, tuple[Column, str]]:
    """Return the columns of a time with their SQL, by how exact each one makes it."""

    def cell(column: Column) -> str:
        is_whole = column.kind == "number" and column.is_all(r"\d+(\.0+)?")
        return f"try_cast({column.cell} AS INT)" if is_whole else column.cell

    is_day = main.kind == "date" and main.is_all(r"(?!.* \d+\.\d\d|\d{10})[^:]*([ t]0?0:00[:.0]*)?")
    is_year = re.fullmatch(YEAR_NAME, main.name) and main.is_all(r"\d{2,4}(\.0+)?")
    exact: str = "day" if is_day else "year" if is_year else main.kind
    pieces, last = {exact: (main, cell(main))}, main
    for before, after, name, pattern, sql in _PIECES:
        named = [column for column in free if exact == before and re.fullmatch(name, column.name)]
        fitting = [c for c in named if c.kind == after or c.is_all(rf"({pattern})(\.0+)?")]
        if fitting := [column for column in fitting if column is not main]:
            last = min(fitting, key=lambda column: column.place < last.place)  # as "mm" may repeat
            pieces[after] = last, sql.format(cell(last))
            exact = after
    return pieces
