"""List a stream's states, with their labels, names, shares and levels."""

import argparse

from sohmm.service.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    remote.add_stream(parser)


def run(arguments: argparse.Namespace) -> None:
    with remote.opened(arguments) as stream:
        stream.report()
