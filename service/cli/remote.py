"""What the commands that work on one stream of a running service share."""

import argparse
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sohmm.service.cli.errors import CommandError
from sohmm.service.errors import BAD_ID
from sohmm.service.limits import STREAM_ID_PATTERN
from sohmm.service.options import environment_token

if TYPE_CHECKING:
    from sohmm.service.cli.client import Client


def add_url(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--url",
        default=os.environ.get("SOHMM_URL") or "http://127.0.0.1:8000",
        help="default: SOHMM_URL, or http://127.0.0.1:8000",
    )


def add_stream(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stream", metavar="STREAM", help="the stream's id")
    add_url(parser)


def place(text: str) -> int | str:
    """An index or a time, as the service tells them apart."""
    return int(text) if text.isascii() and text.isdigit() else text


@dataclass(frozen=True)
class Remote:
    client: "Client"
    id: str

    def get(self, route: str = "") -> Any:
        return self.client.get(f"/v1/streams/{self.id}{route}")

    def change(self, method: str, route: str, body: object = None) -> Any:
        return self.client.change(method, f"/v1/streams/{self.id}{route}", body)

    def correct(self, method: str, route: str, body: object = None) -> None:
        from sohmm.filters.forms.words import printable

        for event in self.change(method, route, body)["events"]:
            print(printable(event["text"]))
        self.report()

    def label(self, state: str) -> int:
        """Return the label of a state that is given by its label or its name."""
        if isinstance(label := place(state), int):
            return label
        states = self.get("/states")["states"]
        named = [one["label"] for one in states if one["name"] == state and not one["merged_into"]]
        if len(named) != 1:
            many = f"states {', '.join(map(str, named))} are all" if named else "no state is"
            raise CommandError(f"in {self.id} {many} named {state!r}; `sohmm states` lists them")
        return int(named[0])

    def report(self, news: str = "") -> None:
        """Print the states, and a link to them."""
        from sohmm.filters.forms.words import counted
        from sohmm.service.cli.terminal import states_table

        now, states = self.get(), self.get("/states")["states"]
        found = f"{counted(now['state_count'], 'state')} in {counted(now['t'] + 1, 'observation')}"
        print(f"{self.id}: {news}{found}")
        print(*states_table(states, now["inferred"]["columns"]), sep="\n")
        print(f"  {self.client.link(self.id)}", flush=True)


@contextmanager
def opened(arguments: argparse.Namespace) -> Iterator[Remote]:
    if not re.fullmatch(STREAM_ID_PATTERN, arguments.stream):
        raise CommandError(BAD_ID.removeprefix("id: "))
    from sohmm.service.cli.client import connect

    with connect(arguments.url, environment_token()) as client:
        yield Remote(client, arguments.stream)
