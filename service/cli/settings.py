"""A stream's settings as options."""

import argparse
import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from sohmm.filters.forms import durations
from sohmm.filters.forms.settings import DynamicsName, FamilyName, Settings, TransformName
from sohmm.service.cli.errors import CommandError

NAMES = [field.name for field in fields(Settings) if field.name != "columns"]

_NUMERIC = {
    "ar_order": (int, "past values that each value depends on (default: from the data)"),
    "min_duration": (int, "the fewest rows that count as a regime"),
    "half_life": (float, "rows in a state after which its old evidence counts half"),
    "n_states": (int, "the most labels ever issued"),
    "max_states": (int, f"the bound on live states (default: {Settings.max_states})"),
    "particles": (int, "the most hypotheses that the filter keeps"),
    "seed": (int, f"seeds the filter (default: {Settings.seed})"),
}
_SEVERAL = {
    "period": ("CYCLE", "rows in a season, 0 for none, or durations such as 1d 1w"),
    "inputs": ("NAME", "columns that explain the others and are not regimes"),
    "min_change": ("N", "the least difference that makes another regime; NAME=N for a column"),
}
LISTS = tuple(_SEVERAL)
"""The options that take any number of words."""


def add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("stream settings (all optional)").add_argument
    add("--family", choices=get_args(FamilyName), help="default: real, or categorical for text")
    add("--dynamics", choices=get_args(DynamicsName), help="default: markov")
    add("--transform", choices=get_args(TransformName), help="model a rate, or a logarithm")
    add("--timezone", metavar="ZONE", help="for seasons by the clock and usage (default: UTC)")
    add("--interval", metavar="DURATION", help="between rows, so that gaps do not shift a season")
    for name, (word, meaning) in _SEVERAL.items():
        add(_option(name), nargs="+", action="extend", default=[], metavar=word, help=meaning)
    for name, (kind, meaning) in _NUMERIC.items():
        add(_option(name), type=kind, metavar="N", help=meaning)
    add("--initial-model", metavar="FILE", help="a model in JSON to start from, keeping its labels")
    add("--textbook", metavar="JSON", help="the plain conjugate model; {} for its defaults")


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the settings that were given, as the service takes them."""
    given = {name: value for name in NAMES if (value := getattr(arguments, name)) not in (None, [])}
    readers: dict[str, Callable[[Any], Any]] = {
        "interval": _interval,
        "period": lambda words: words if words[1:] else words[0],
        "min_change": _least_change,
        "initial_model": _model,
        "textbook": lambda text: _json("--textbook", text),
    }
    return given | {name: read(given[name]) for name, read in readers.items() if name in given}


def settings_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the settings that were given, checked and in their canonical form."""
    given = given_settings(arguments)
    canonical = Settings.from_dict(given).to_dict()
    return {name: canonical[name] for name in given}


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _interval(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return durations.to_seconds(text, "--interval")


def _least_change(words: list[str]) -> float | list[float] | dict[str, float]:
    parts = [word.rpartition("=") for word in words]
    try:
        if all(name for name, _, _ in parts):
            return {name: float(number) for name, _, number in parts}
        return list(map(float, words)) if words[1:] else float(words[0])
    except ValueError:
        raise CommandError("--min-change takes numbers, or NAME=NUMBER for each column") from None


def _model(path: str) -> Any:
    model = _json("--initial-model", Path(path).read_bytes())
    return model.get("model", model)  # what `POST /v1/fit` returns holds it one level down


def _json(option: str, text: str | bytes) -> dict[str, Any]:
    try:
        content = json.loads(text)
    except ValueError as error:
        raise CommandError(f"{option} is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise CommandError(f"{option} must be a JSON object")
    return content
