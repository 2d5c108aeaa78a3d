"""What a cell or a column's name looks like. Only a first impression: conversion has the last word.

A date in an unknown spelling still counts as one here, so that its column is refused by row
instead of passing for categories.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from sohmm.filters.forms.times import MONTH, WEEKDAY

Kind = Literal["missing", "number", "date", "clock", "text"]
TYPED: tuple[Kind, ...] = ("number", "date", "clock")

MISSING_SYMBOLS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", ".", "null", "NULL"]
# In lower case. These hold for times too, but "none" and "-" are good names for categories.
MISSING = {word.lower() for word in MISSING_SYMBOLS} | {"-", "--", "---", "?", r"\n", "-nan"}
MISSING |= {"none", "nat", "unavailable", "undefined", "unknown", "\u2013", "\u2014"}

_UNIT = r"%|[nuμm]?[sm]|sec|min|h|[kmgt]i?b(?:/s|ps)?|°[cf]?|k?(?:g|m|hz|wh?|pa)|m?[va]|rpm|bar"
_UNIT += r"|[kmgt]i|b/s|bps|k?m/[hs]|mph|hpa|mbar|psi|dbm?|pp[mb]|lu?x|[mg]hz|mwh?"
_SYMBOL = r"(?i:[a-z]{0,2}[$€£¥₹₩]|chf|eur|usd|gbp|%)"
_AMOUNT = re.compile(
    r"""(?:(=")|')?"""  # which keep a spreadsheet from changing a cell
    rf"(?:[-+(]? ?({_SYMBOL}) ?)?[-+(]?([.,]?\d(?:[\d.,' ]*[\d.,])?(?:[eE][-+]?\d+)?)"
    r"(?! rows?\))( ?(?:[kKmM] )?(?:[^\W\d_]|°)(?:[^\W\d_]|[/°]){0,7}?(?:/m\d)?)??"
    rf"[-)]?(?: ?({_SYMBOL})[-)]?)?(?i: ?[cd]r)?(?(1)\")"
)
_DIGITS = r"(?:[1-9]\d{{0,2}}(?:[{0} ']\d{{3}})+|\d*)(?:[{1}]\d*)?(?:[eE][-+]?\d+)?"
_MARKS = {"point": _DIGITS.format(",", "."), "comma": _DIGITS.format(".", ",")}
_MARKS["point"] += r"|[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d*)?"  # as in India
_DATE = re.compile(
    rf"(?:{WEEKDAY},? )?(?:"
    r"\d{4}([-/]|\. ?)\d\d?\1\d\d?\.?|\d\d?([-/]|\. ?)\d\d?\2(?:\d\d){1,2}|\d{8}(?=[t ]\d)"
    r"|\d{4}[年년] ?\d\d?[月월] ?\d\d?[日일]|\d{4}[- ]?w\d\d?(?:-?\d)?$|(?:k?w|week) ?\d\d?.\d{4}$"
    r"|\d{4}[-/]\d\d?$|\d\d?/\d{4}$|\d{4}[- ]?q\d$|q\d[- ]\d{4}$|\d{4}m\d\d$"
    rf"|(?:\d{{1,4}}(?:st|nd|rd|th|\.)?[-/ ]?)?{MONTH}\.?[-/ ,]{{0,2}}\d{{1,4}}(?:st|nd|rd|th)?"
    r"(?:[-/, ]{1,2}\d{4}\b)?|\d\d?\.? [^\W\d]{3,9}\.? [12]\d{3}"
    r")(?:$|(?:[t_: ]| at |, ?(?=\d+:))\d\d?(?:[:.\d][\d:.,]+| ?[ap]m)[^,;|\t]*$)"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)?"
UNIT_LABEL = re.compile(rf"(?i)[(\[].*[)\]]|-+|units?|{_UNIT}|{_SYMBOL}|(?!n/a)\w{{1,3}}/\w{{1,3}}")
TIME_NAME = re.compile(
    r"(?i)_?@?(?:(?:unix|epoch|elapsed|utc|local|event)[ _]?)?"
    r"(?:time(?:[ _]?stamp)?|date(?:[ _/]?time)?|ts|epoch|unix|year|datum|zeit|fecha|[ya]{4}mm..)"
    r"(?:[ _]?[(\[]?(?:(?P<s>s|secs?|seconds)|(?P<ms>ms|msecs?|millis|milliseconds)"
    r"|(?P<us>[uμ]s|[uμ]secs?|microseconds)|(?P<ns>ns|nsecs?|nanoseconds)"
    r"|(?P<min>mins?|minutes)|(?P<h>h|hrs?|hours)|(?P<days>days)|utc|unix)[)\]]?)?"
    r"(?:[ ,(\[]+(?:gmt|utc) ?[-+][\d:]+[)\]]?)?"
)
_LONGEST_TYPED = 400  # 1e308 written out in full; normalising longer text can be slow
SHAPE = str.maketrans("23456789\u2019\xa0\u202f\u2009\uff0c\uff0e", "11111111'   ,.")
SHAPE |= str.maketrans("\u2212\u2013\uff0d", "---")


def folded(text: str) -> str:
    """Return text without the differences that people do not see: case, width, outer spaces."""
    return unicodedata.normalize("NFKC", text.strip()[: _LONGEST_TYPED + 1]).strip().casefold()


@lru_cache(4096)
def amount(shape: str) -> tuple[slice, list[str], int, str, str]:
    """Return where a number's digits are, the decimal marks they allow, its sign, unit, symbol."""
    found = len(shape) <= _LONGEST_TYPED and _AMOUNT.fullmatch(shape)
    if not found or shape.count("(") != shape.count(")"):
        return slice(0), [], 1, "", ""
    _, before, digits, unit, after = found.groups("")
    marks = [mark for mark, valid in _MARKS.items() if re.fullmatch(valid, digits)]
    sign = -1 if re.search(r"[-(]|(?i:dr)$", shape.replace(digits, "", 1)) else 1
    return slice(*found.span(3)), marks, sign, unit, (before or after).upper()


def kind_of(cell: str) -> Kind:
    if (text := folded(cell)) in MISSING:
        return "missing"
    if "," in text and re.fullmatch(r"\d{3}(,\d{3}){2,}", text, re.ASCII):
        groups = list(map(int, text.split(",")))
        if max(groups) < 1.5 * min(groups):  # a list of like readings, not one number's thousands
            return "text"
    return _kind_of_shape(text.translate(SHAPE))


@lru_cache(1024)
def _kind_of_shape(shape: str) -> Kind:
    if (is_date := _DATE.match(shape)) or re.fullmatch(_CLOCK, shape):
        return "date" if is_date else "clock"
    _, marks, _, unit, symbol = amount(shape)
    is_short_for = unit in ("k", "b") and (symbol or "." in shape)  # but "4K" is a name
    is_unit = is_short_for or re.fullmatch(rf"|{_UNIT}|[km]? [^/]{{1,5}}(/.*)?| [km] .*", unit)
    return "number" if (marks and is_unit) or shape.lstrip("+-") in ("inf", "infinity") else "text"


def commonest(kinds: Iterable[Kind]) -> Kind:
    """A quarter of typed cells is enough: the rest are then faults to report, not categories."""
    counts: Counter[Kind] = Counter(kind for kind in kinds if kind != "missing")
    typed = max(TYPED, key=counts.__getitem__)
    return "missing" if not counts else typed if 4 * counts[typed] >= counts.total() else "text"
