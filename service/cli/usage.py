"""Print the hours and visits in each state as CSV, by shift or by day.

example:
  sohmm usage pump --every 8h --since 2027-01-04T06:00 --timezone Europe/Berlin
"""

import argparse
import sys

from sohmm.service.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    remote.add_stream(parser)
    add = parser.add_argument
    add("--every", metavar="DURATION", help="seconds, or text such as 8h or 1w (default: 1d)")
    add("--since", metavar="TIME", help="the first interval's start (default: the first value)")
    add("--until", metavar="TIME", help="the last one's end (default: the latest value)")
    add("--timezone", metavar="ZONE", help="an IANA name (default: the stream's, or UTC)")
    add("--live", action="store_true", help="count the live labels, not those with hindsight")


def run(arguments: argparse.Namespace) -> None:
    given = {key: getattr(arguments, key) for key in ("every", "since", "until", "timezone")}
    query = {key: value for key, value in given.items() if value is not None}
    with remote.opened(arguments) as stream:
        path = f"/v1/streams/{stream.id}/usage"
        for rows in stream.client.table(path, **query, smoothed=not arguments.live):
            sys.stdout.write(rows.replace("\r\n", "\n"))
