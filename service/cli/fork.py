"""Make a new stream from another's history, with other settings or without some stretches.

States that match keep their labels and names. The first stream stays as it is.

examples:
  sohmm fork pump pump-coarse --n-states 3
  sohmm fork pump pump-clean --drop 2027-01-04T10:00 2027-01-04T11:00
"""

import argparse

from sohmm.service.cli import remote
from sohmm.service.cli.settings import NAMES, add_settings, given_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s STREAM NEW [--drop START END] [options]"
    remote.add_stream(parser)
    parser.add_argument("new", metavar="NEW", help="the new stream's id")
    parser.add_argument(
        "--drop",
        nargs=2,
        action="append",
        type=remote.place,
        metavar=("START", "END"),
        help="make values missing, between two indices or two times; may be repeated",
    )
    parser.add_argument(
        "--reset",
        action="append",
        default=[],
        type=lambda name: name.replace("-", "_"),
        choices=NAMES,
        metavar="SETTING",
        help="put a setting back to its default; may be repeated",
    )
    add_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = dict.fromkeys(arguments.reset) | given_settings(arguments)
    body = {"id": arguments.new, "settings": settings, "drop": arguments.drop}
    with remote.opened(arguments) as stream:
        stream.change("POST", "/fork", body)
        remote.Remote(stream.client, arguments.new).report(f"forked from {stream.id}; ")
