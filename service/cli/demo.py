"""Serve a simulated stream whose regimes appear one by one, and show the count growing.

It uses a database of its own, deleted at the end. On a terminal it keeps serving until Ctrl-C;
in a script it ends by itself.
"""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stay",
        action=argparse.BooleanOptionalAction,
        help="play at a pace to watch, and keep serving afterwards (default: on a terminal)",
    )


def run(arguments: argparse.Namespace) -> None:
    from sohmm.service.cli.demonstration import demonstrate

    is_watched = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    demonstrate(stay=is_watched if arguments.stay is None else arguments.stay)
