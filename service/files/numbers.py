"""Numbers as people write them, under the one decimal mark that the whole file bears out."""

from collections import Counter

import polars as pl

from sohmm.service.files.cells import MISSING_NUMBERS
from sohmm.service.files.options import DecimalMark, FileError, ReadOptions, quoted
from sohmm.service.files.sheet import Block, Sheet, text_of

_GROUPS = r"[1-9]\d{{0,2}}(?:[{0} '\u{{2019}}]\d{{3}})+"
_SPELLING = r"^[-+]?(?:" + _GROUPS + r"|\d*)(?:[{1}]\d*)?(?:[eE][-+]?\d+)?$"
_VALID = {"point": _SPELLING.format(",", "."), "comma": _SPELLING.format(".", ",")}
_EITHER = r"^[-+]?[1-9]\d{{0,2}}[{0}]\d{{3}}$"
_WHOLE = r"^[-+]?[1-9]\d{0,2}$"


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING_NUMBERS).fill_null(True)


class Numbers:
    """Call `observe` on every block, then `settle`, and only then `convert`."""

    def __init__(self, sheet: Sheet, options: ReadOptions) -> None:
        self._sheet = sheet
        self._options = options
        self._mark: DecimalMark | None = options.decimal
        self._evidence: Counter[str] = Counter()
        self._doubt: dict[str, str] = {}
        self._with_doubt: set[int] = set()
        self._with_whole: set[int] = set()

    def observe(self, block: Block, column: int) -> None:
        if self._mark is not None:
            return
        text = text_of(block, column)
        if self._sheet.separator != ";" and not text.str.contains(",", literal=True).any():
            # Among points alone, only a semicolon suggests that "1.234" may be thousands.
            either = int(text.str.contains(_EITHER.format(".")).sum())
            self._evidence["either."] += either
            self._evidence["point"] += int(text.str.contains(".", literal=True).sum()) - either
            return
        text = _tidied(text)
        point, comma = (text.str.contains(pattern) for pattern in _VALID.values())
        self._evidence["point"] += int((point & ~comma).sum())
        self._evidence["comma"] += int((comma & ~point).sum())
        if text.str.contains(_WHOLE).any():
            self._with_whole.add(column)
        for mark in ".,":
            either_way = text.str.contains(_EITHER.format(mark)).arg_true()
            self._evidence[f"either{mark}"] += len(either_way)
            if len(either_way):
                self._with_doubt.add(column)
                place = self._sheet.place(block, either_way[0], column)
                self._doubt.setdefault(mark, f"{place}: {quoted(text[either_way[0]])}")

    def settle(self) -> None:
        """Fix the mark, if anything so far depends on it. A pipe calls this after every block."""
        seen, semicolons = self._evidence, self._sheet.separator == ";"
        if self._mark is not None:
            return
        mixed = bool(self._with_doubt & self._with_whole)  # "987" beside "1.234" hints at thousands
        if seen["point"] or seen["comma"]:
            # One stray "1,5" must not turn a column of "1.234" into thousands.
            is_comma = seen["comma"] > seen["point"] + (0 if semicolons else seen["either."] // 4)
            self._mark = "comma" if is_comma else "point"
        elif seen["either,"]:
            if not semicolons or mixed or seen["either."]:
                raise self._ambiguous(",")
            self._mark = "comma"
        elif seen["either."]:
            if semicolons:
                raise self._ambiguous(".")
            self._mark = "point"

    def _ambiguous(self, mark: str) -> FileError:
        spell = self._options.spell
        return FileError(
            f"{self._doubt[mark]} could have decimals or thousands; name the decimal mark with "
            f"{spell('decimal', 'point')} or {spell('decimal', 'comma')}"
        )

    def convert(self, block: Block, column: int) -> pl.Series:
        """Return floats, null where missing."""
        text = text_of(block, column)
        mark = self._mark or "point"
        numbers = text.cast(pl.Float64, strict=False)
        if mark == "comma" or numbers.has_nulls():
            tidy = _tidied(text)
            plain = tidy.str.replace_all(
                r"[, '\u{2019}]" if mark == "point" else r"[. '\u{2019}]", ""
            )
            numbers = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            numbers = numbers.set(~tidy.str.contains(_VALID[mark]).fill_null(False), None)
        unusable = ~numbers.is_finite().fill_null(False)
        if unusable.any():
            cause = "is not a number" + " with a decimal comma" * (mark == "comma")
            faults = unusable & ~is_missing(text)
            if self._options.family is None and 2 * faults.sum() > len(faults):
                cause += "; remove any units, or make the stream's family categorical"
            self._sheet.refuse(block, faults, column, cause)
        return numbers.fill_nan(None)


def _tidied(text: pl.Series) -> pl.Series:
    """Undo a spreadsheet's formatting: currency, percent, and accountants' or typographic minus."""
    if not text.str.contains(r"[^\d.,eE+-]|\d-$|[^\x00-\x7f]").any():
        return text
    return (
        text.str.normalize("NFKC")
        .str.replace_all("\u2212", "-", literal=True)
        .str.replace(r" ?[$€£¥%] ?", "")
        .str.strip_chars()
        .str.replace(r"^\((.+)\)$|^(.*\d)-$", "-${1}${2}")
    )
