"""Run the service on an SQLite file or on PostgreSQL.

Each option is also a variable: --cache-mb is SOHMM_CACHE_MB. With SOHMM_TOKEN set, requests need
that token. On an address that other machines can reach, one is made if none is set.
SOHMM_WEBHOOK_URL and SOHMM_ALERTMANAGER_URL, which may be secrets too, switch on notifications.
"""

import argparse
import os
from collections.abc import Callable
from typing import Any

from sohmm.filters.errors import InputError
from sohmm.filters.forms.durations import to_seconds
from sohmm.service.options import (
    KINDS_OF_NEWS,
    Options,
    environment_token,
    environment_url,
    is_url,
    webhook_key,
)


def _within(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low:g} to {high:g}")
        return kind(text)

    return number


def _switch(text: str) -> bool:
    if text.lower() not in ("1", "true", "0", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is not true or false")
    return text.lower() in ("1", "true")


def duration(text: str) -> float:
    try:
        return to_seconds(text, repr(text))
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _url(text: str) -> str:
    if not is_url(text):
        raise argparse.ArgumentTypeError(f"{text!r} does not look like https://HOST/PATH")
    return text


def _news(text: str) -> tuple[str, ...]:
    """Naming only states adds them to the usual kinds."""
    wanted = tuple(word.strip() for word in text.split(","))
    kinds = [word for word in wanted if not (word.startswith("state:") and word != "state:")]
    if unknown := set(kinds) - {*KINDS_OF_NEWS, "none"}:
        known = ", ".join(KINDS_OF_NEWS)
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not {known}, none or state:NAME")
    return wanted if kinds else KINDS_OF_NEWS + wanted


_OPTIONS: dict[str, tuple[Callable[[str], Any], str, str]] = {
    "host": (str, "ADDRESS", "where to listen; 0.0.0.0 for every interface, :: with IPv6 too"),
    "port": (_within(int, 0, 65535), "N", "0 picks a free one"),
    "database": (str, "PATH_OR_URL", "an SQLite file, or a postgresql:// URL"),
    "workers": (_within(int, 1, 256), "N", "processes that answer requests"),
    "batch_processes": (
        _within(int, 0, 256),
        "N",
        "processes for long batches (default: by cores)",
    ),
    "cache_mb": (_within(int, 0, 1e7), "N", "each worker's memory for streams and batches"),
    "max_streams": (_within(int, 1, 1e9), "N", "the most streams that may exist"),
    "metrics_streams": (_within(int, 0, 1e6), "N", "the most streams with series in /metrics"),
    "retain_days": (_within(float, 1e-6, 1e5), "DAYS", "remove history and events this old"),
    "access_log": (_switch, "BOOL", "log a line for each request"),
    "defaults": (str, "FILE", "settings for new streams by id or tag, in YAML"),
    "public_url": (_url, "URL", "where people open the dashboard, for links in notifications"),
    "notify": (_news, "KINDS", "what to tell of; state:NAME adds each entry into that state"),
    "notify_after": (_within(int, 0, 1e12), "N", "a stream's first values, which are its warm-up"),
    "notify_wait": (duration, "DURATION", "the quiet that ends a group of changes"),
}


def _variable(name: str) -> str:
    text = os.environ.get(f"SOHMM_{name.upper()}", "")
    # Kubernetes gives every pod SOHMM_PORT=tcp://ADDRESS:PORT once a Service is named sohmm.
    return "" if name == "port" and text.startswith("tcp://") else text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, (kind, metavar, meaning) in _OPTIONS.items():
        default = getattr(Options(), name)
        shown = ",".join(default) if isinstance(default, tuple) else default
        action = parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=kind,
            metavar=metavar,
            default=_variable(name) or default,
            help=meaning if shown is None else f"{meaning} (default: {shown})",
        )
        if kind is _switch:
            action.nargs, action.const = "?", True


def run(arguments: argparse.Namespace) -> None:
    options = Options(
        token=environment_token(),
        webhook_url=environment_url("SOHMM_WEBHOOK_URL"),
        webhook_secret=_variable("webhook_secret").strip() or None,
        alertmanager_url=environment_url("SOHMM_ALERTMANAGER_URL"),
        **{name: getattr(arguments, name) for name in _OPTIONS},
    )
    webhook_key(options.webhook_secret)

    from sohmm.service.server import serve

    serve(options)
