"""The options that `send` and `label` share: how to read a file, and a stream's settings."""

import argparse
from pathlib import Path
from typing import Any, get_args

from sohmm.service.cli.settings import LISTS, add_settings
from sohmm.service.files.options import DateOrder, DecimalMark, ReadOptions, TimeUnit


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="a table of values; - for a pipe")
    parser.set_defaults(mistyped=parser.error)
    parser.add_argument("-q", "--quiet", action="store_true", help="no progress bar or summary")
    _add_column_arguments(parser)
    _add_reading_arguments(parser)
    add_settings(parser)


def _add_column_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "columns (found by themselves if there is one choice)"
    ).add_argument
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}
    add("--column", **names, help="the values, by name or position; several make a vector")
    add("--all-columns", action="store_true", help="every numeric column, as a vector")
    add("--exclude", **names, help="every numeric column but these")
    add("--each-column", action="store_true", help="a stream for each column, not a vector")
    add("--time-column", metavar="NAME", help="the times, or `none` to use none")
    add("--by", **names, help="a long table's key columns, for a stream a key; or `none`")
    add("--key", help="only this series of a long table, with commas between its keys")
    add("--sheet", metavar="NAME", help="a workbook's sheet, or a zip archive's file")


def _add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading (needed only where a message asks)").add_argument
    add("--date-order", choices=get_args(DateOrder), help="how to read 01/02/03")
    add("--time-unit", choices=get_args(TimeUnit), help="the unit of times that are numbers")
    add("--times-in", metavar="ZONE", help="the zone of times that name none (default: UTC)")
    add("--decimal", choices=get_args(DecimalMark), help="the decimal mark")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    add("--encoding", metavar="NAME", help="for text that is not UTF-8, UTF-16 or Windows-1252")


def require_files(arguments: argparse.Namespace) -> None:
    """In `--column load pump.csv`, the list of names has swallowed the file."""
    lists = [getattr(arguments, option) for option in ("column", "exclude", "by", *LISTS)]
    for names in () if arguments.files else lists:
        while len(names) > 1 and (names[-1] == "-" or Path(names[-1]).is_file()):
            arguments.files = [names.pop(), *arguments.files]
    if not arguments.files:
        arguments.mistyped("name a FILE, or - for a pipe")


def read_options(arguments: argparse.Namespace, settings: dict[str, Any]) -> ReadOptions:
    """`settings` are those of the stream that the rows are for."""
    known = (settings.get("initial_model") or {}) | {k: v for k, v in settings.items() if v}
    names = [one if isinstance(one, str) else one["name"] for one in known.get("inputs") or ()]
    inputs = [name for name in names if name not in arguments.column]
    explains_the_rest = bool(inputs) and not (arguments.column or known.get("columns"))
    return ReadOptions(
        column=arguments.column and [*arguments.column, *inputs],
        all_columns=arguments.all_columns or arguments.each_column or explains_the_rest,
        each_column=arguments.each_column,
        exclude=arguments.exclude,
        time_column=arguments.time_column,
        by=arguments.by,
        key=arguments.key,
        sheet=arguments.sheet,
        times_in=arguments.times_in,
        time_unit=arguments.time_unit,
        date_order=arguments.date_order,
        decimal=arguments.decimal,
        header=arguments.header,
        encoding=arguments.encoding,
        family=known.get("family"),
        stream_columns=known.get("columns"),
        last_time=known.get("last_time", 0),
        forward_time=known.get("dynamics") == "continuous",
    )
