"""Post files to a running service, and print the states that it finds.

Running it again, after an interruption or with a later export, adds only the new rows.
Where it cannot tell which those are, it changes nothing and names the choice.
The token, if the service has one, comes from SOHMM_TOKEN.

examples:
  sohmm send cpu.csv
  sohmm send prices.csv --column Close --stream prices
  sohmm send exports/*.csv --each-column
  sohmm send readings.csv --by sensor
  tail -f sensor.log | sohmm send - --stream sensor
"""

import argparse
import re

from sohmm.service.cli.arguments import add_shared_arguments, require_files
from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.remote import add_url
from sohmm.service.cli.settings import settings_of
from sohmm.service.errors import BAD_ID
from sohmm.service.limits import STREAM_ID_PATTERN
from sohmm.service.options import environment_token


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE ... [--stream ID] [--url URL] [--column NAME ...] [options]"
    parser.add_argument("--stream", metavar="ID", help="default: one for each file, named after it")
    add_url(parser)
    overlap = parser.add_mutually_exclusive_group()
    overlap.add_argument("--append", action="store_true", help="send every row, seen or not")
    overlap.add_argument(
        "--skip-seen",
        action="store_true",
        help="take it on trust that the stream has the rows up to its last time",
    )
    parser.add_argument(
        "--new-sequence", action="store_true", help="each file's new rows start a new recording"
    )
    parser.add_argument(
        "--retry-for",
        type=float,
        default=10,
        metavar="SECONDS",
        help="how long to wait for a server that goes away (default: 10)",
    )
    add_shared_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    require_files(arguments)
    settings = settings_of(arguments)
    if arguments.stream is not None and not re.fullmatch(STREAM_ID_PATTERN, arguments.stream):
        raise CommandError(f"--stream: {BAD_ID.removeprefix('id: ')}")
    from sohmm.service.cli.client import connect
    from sohmm.service.cli.sending import Sender

    with connect(arguments.url, environment_token(), retry_for=arguments.retry_for) as client:
        return Sender(client, arguments, settings).send_all()
