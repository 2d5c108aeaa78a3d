"""Drop a state for good, with all that it taught. Its label is not used again.

example:
  sohmm forget pump 5
"""

import argparse

from sohmm.service.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    remote.add_stream(parser)
    parser.add_argument("state", metavar="STATE", help="a label or a name")


def run(arguments: argparse.Namespace) -> None:
    with remote.opened(arguments) as stream:
        stream.correct("DELETE", f"/states/{stream.label(arguments.state)}")
