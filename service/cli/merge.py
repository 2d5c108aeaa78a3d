"""Make one state of two, for good. Labels that were published stay as they were.

examples:
  sohmm merge pump 4 2
  sohmm merge pump 4 running
"""

import argparse

from sohmm.service.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    remote.add_stream(parser)
    parser.add_argument("state", metavar="STATE", help="the label or name that goes")
    parser.add_argument("into", metavar="INTO", help="the label or name that stays")


def run(arguments: argparse.Namespace) -> None:
    with remote.opened(arguments) as stream:
        label, into = stream.label(arguments.state), stream.label(arguments.into)
        stream.correct("POST", f"/states/{label}/merge", {"into": into})
