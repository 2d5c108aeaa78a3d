"""The entry point. It imports only the subcommand that was asked for, so help is instant.

A subcommand is a module with a docstring, `add_arguments(parser)` and `run(arguments)`.
It imports anything heavy inside `run`.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from sohmm.filters.errors import InputError, NotEnoughDataError
from sohmm.service.cli.errors import CommandError

COMMANDS: dict[str, str] = {
    "serve": "run the service",
    "demo": "watch regimes appear in a simulated stream",
    "send": "post a file or a pipe to a running service",
    "pull": "load the past of a Prometheus query into a running service",
    "label": "label a file with no server, and plot it",
    "states": "list a stream's states",
    "usage": "print a stream's hours in each state, by shift or by day",
    "name": "name a state",
    "merge": "make one state of two",
    "teach": "give a stretch as an example of a named state",
    "forget": "drop a state",
    "fork": "learn a stream again, with other settings or without a stretch",
    "copy": "copy a database, to back it up or move it to PostgreSQL",
}

_INTERRUPTED = 130  # what shells report for SIGINT
_PIPE_CLOSED = 141  # and for SIGPIPE


def main(words: Sequence[str] | None = None) -> int:
    arguments = _parse(sys.argv[1:] if words is None else words)
    try:
        status: int | None = arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has left; without this Python complains again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception as error:
        if os.environ.get("SOHMM_DEBUG"):
            raise
        print(f"sohmm {arguments.command}: {describe(error)}", file=sys.stderr)
        return 1
    return status or 0


def describe(error: Exception) -> str:
    """Return the cause as one line."""
    if isinstance(error, CommandError | InputError | NotEnoughDataError):
        cause = str(error)
    elif isinstance(error, OSError) and error.strerror:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    else:
        cause = f"unexpected {type(error).__name__}: {error} (SOHMM_DEBUG=1 shows where)"
    return " ".join(cause.splitlines())


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="sohmm",
        description="Find regimes in live data.",
        epilog="`sohmm COMMAND --help` describes a command's options.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # an abbreviation would break when an option is added
        )
        if name in words[:1]:
            module = import_module(f"sohmm.service.cli.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    arguments = parser.parse_args(words)
    if arguments.version:
        from importlib.metadata import version

        print(f"sohmm {version('sohmm')}")
        parser.exit()
    if arguments.command is None:
        parser.print_help()
        parser.exit(2)
    return arguments
