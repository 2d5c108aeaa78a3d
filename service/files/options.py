"""What a user can tell the reader, and the errors that point to those options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from reprlib import Repr
from typing import Any, Literal

from sohmm.filters.errors import InputError

Format = Literal["csv", "ndjson"]
TimeUnit = Literal["s", "ms", "us", "ns", "spreadsheet", "year", "ticks", "filetime"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Choices = Mapping[Any, str] | Sequence[object]  # with their labels, or without

MAX_FILE_COLUMNS = 2048
MAX_LINE_LENGTH = 1_000_000
MAX_SERIES = 1000
_LISTED_NAMES = 20

_brief = Repr()
_brief.maxstring = 60


class FileError(InputError):
    """A file or request body cannot be read without a guess. The message says where and why."""

    question: dict[str, Any] | None = None  # for a program that lets its user answer
    preview: dict[str, Any] | None = None  # of the table, if one was found

    def members(self) -> dict[str, Any]:
        """Return what a problem reply carries beside the message."""
        members: dict[str, Any] = {"question": self.question, "preview": self.preview}
        if self.question and self.question["option"] == "column":
            members["columns"] = [choice["value"] for choice in self.question["choices"]]
        return {name: member for name, member in members.items() if member}


@dataclass(frozen=True)
class ReadOptions:
    """Every field is optional. Those up to `encoding` are options of the same name."""

    column: Sequence[str] = ()
    all_columns: bool = False
    exclude: Sequence[str] = ()
    time_column: str | None = None
    by: Sequence[str] = ()
    key: str | None = None
    sheet: str | None = None
    time_unit: TimeUnit | None = None
    times_in: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    header: bool | None = None
    encoding: str | None = None
    form: Format | None = None  # what the input's name or media type says of it
    each_column: bool = False  # the columns are separate streams, so they need not fit in one
    family: str | None = None  # of the stream that the values are for, if it is known
    stream_columns: Sequence[str] | None = None  # which are then the default choice
    last_time: float = 0  # the stream's; where it counts seconds from 0, 1900 is no year
    forward_time: bool = False  # every row needs a time, and none may go back
    in_query: bool = False  # messages spell options as query parameters

    def spell(self, option: str, value: str | bool = True) -> str:
        """Return an option as this user would type it."""
        if self.in_query and option == "encoding":
            return f"charset={value} in the Content-Type"
        if self.in_query:
            return f"?{option}={str(value).lower() if isinstance(value, bool) else value}"
        flag = option.replace("_", "-")
        return f"--{flag}" if value is True else f"--{flag} {value}" if value else f"--no-{flag}"

    def ask(self, cause: str, text: str, option: str, choices: Choices, way: str = "") -> FileError:
        """Return an error that a value of `option` settles, and that says in what way."""
        if not isinstance(choices, Mapping):  # the file's own names
            way = way or f"choose with {self.spell(option, 'NAME')}"
            choices = {str(name): str(name) for name in choices}
        way = way or "give " + " or ".join(self.spell(option, value) for value in choices)
        error = FileError(f"{cause}; {way}")
        error.question = {"text": text, "option": option, "multiple": option in ("column", "by")}
        error.question["choices"] = [{"value": x, "label": label} for x, label in choices.items()]
        return error


def quoted(text: object) -> str:
    """Show a user's text briefly, with control characters escaped."""
    return _brief.repr(str(text))


def listed(names: Sequence[object]) -> str:
    more = f" and {len(names) - _LISTED_NAMES} more" if len(names) > _LISTED_NAMES else ""
    return ", ".join(map(quoted, names[:_LISTED_NAMES])) + more
