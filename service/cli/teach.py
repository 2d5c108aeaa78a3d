"""Take a stretch as an example of the state of some name, which is made if need be.

A whole number is an index. A time is ISO 8601, in UTC if it has no zone.

examples:
  sohmm teach pump cavitating 1200 1260
  sohmm teach pump cavitating 2027-01-04T10:00 2027-01-04T11:00
"""

import argparse

from sohmm.service.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    remote.add_stream(parser)
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("start", metavar="START", type=remote.place, help="an index or a time")
    parser.add_argument("end", metavar="END", type=remote.place, help="the first that is left out")


def run(arguments: argparse.Namespace) -> None:
    body = {key: getattr(arguments, key) for key in ("name", "start", "end")}
    with remote.opened(arguments) as stream:
        stream.correct("POST", "/states", body)
