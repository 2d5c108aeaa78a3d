"""What a user can tell the reader, and the errors that point to those options."""

from collections.abc import Sequence
from dataclasses import dataclass
from reprlib import Repr
from typing import Literal

from sohmm.filters.errors import InputError

Format = Literal["csv", "ndjson"]
TimeUnit = Literal["s", "ms", "us", "ns", "spreadsheet"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]

MAX_FILE_COLUMNS = 2048
MAX_LINE_LENGTH = 1_000_000
_LISTED_NAMES = 20

_brief = Repr()
_brief.maxstring = 60


class FileError(InputError):
    """A file or request body cannot be read without a guess. The message says where and why."""


class ColumnChoiceError(FileError):
    """Several columns could hold the values; `columns` lists them."""

    def __init__(self, message: str, columns: Sequence[str]) -> None:
        super().__init__(message)
        self.columns = list(columns)


@dataclass(frozen=True)
class ReadOptions:
    """Every field is optional. The first nine are options of the same name."""

    column: Sequence[str] = ()
    all_columns: bool = False
    exclude: Sequence[str] = ()
    time_column: str | None = None
    time_unit: TimeUnit | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    each_column: bool = False
    """The chosen columns are separate streams, so they need not fit in one."""
    family: str | None = None
    """The family of the stream that the values are for, if it is known."""
    stream_columns: Sequence[str] | None = None
    """That stream's columns, which are then the default choice."""
    forward_time: bool = False
    """Every row needs a time, and none may go back."""
    in_query: bool = False
    """Messages spell options as query parameters."""

    def spell(self, option: str, value: str | bool = True) -> str:
        """Return an option as this user would type it."""
        if self.in_query:
            if option == "encoding":
                return f"charset={value} in the Content-Type"
            return f"?{option}={str(value).lower() if isinstance(value, bool) else value}"
        flag = option.replace("_", "-")
        if isinstance(value, bool):
            return f"--{flag}" if value else f"--no-{flag}"
        return f"--{flag} {value}"


def quoted(text: str | None) -> str:
    """Show a user's text briefly, with control characters escaped."""
    return _brief.repr(text or "")


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED_NAMES} more" if len(names) > _LISTED_NAMES else ""
    return ", ".join(map(quoted, names[:_LISTED_NAMES])) + more
