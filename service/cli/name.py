"""Name a state. An empty name removes it.

example:
  sohmm name pump 2 running
"""

import argparse

from sohmm.service.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    remote.add_stream(parser)
    parser.add_argument("state", metavar="STATE", help="a label, or its present name")
    parser.add_argument("name", metavar="NAME")


def run(arguments: argparse.Namespace) -> None:
    with remote.opened(arguments) as stream:
        route = f"/states/{stream.label(arguments.state)}"
        stream.change("PATCH", route, {"name": arguments.name or None})
        stream.report()
