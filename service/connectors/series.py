"""A series as a metrics system sends it, and how its tags become an id and Prometheus labels."""

import hashlib
import re
from base64 import b32encode
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

_READABLE_LENGTH = 110  # with the digest, within the 128 characters of an id
_DIGEST_BYTES = 10  # two of a million series collide with a chance below 1e-12
_NOT_IN_ID = re.compile(r"[^A-Za-z0-9_.:-]+")
_NOT_IN_LABEL = re.compile(r"[^A-Za-z0-9_]")
_LABEL = re.compile(r"(?!__)[A-Za-z_][A-Za-z0-9_]*")


@dataclass(slots=True)
class Series:
    id: str
    tags: dict[str, str]
    settings: Callable[[], dict[str, Any]] = dict
    """What the protocol implies. Called only if the stream must be made."""
    guess: dict[str, Any] | None = None
    """What it implied before the sender told otherwise, if it did."""
    times: list[float] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)


def series_id(names: Iterable[str], tags: Mapping[str, str], scope: str = "") -> str:
    """Names, tag values and scope to read, then a digest of all that they came from.

    Streams are found by this id, so any change to it would start every stream anew.
    """
    names, pairs = list(names), sorted(tags.items())
    words = [*names, *(value for _, value in pairs), scope]
    readable = ":".join(filter(None, (_NOT_IN_ID.sub("_", word).strip("_") for word in words)))
    digest = hashlib.blake2b(orjson.dumps([names, pairs, scope]), digest_size=_DIGEST_BYTES)
    start = readable.lstrip("_.:-")[:_READABLE_LENGTH] or "series"
    return f"{start}-{b32encode(digest.digest()).decode().lower()}"


def prometheus_id(tags: Mapping[str, str]) -> str:
    others = {name: value for name, value in tags.items() if name != "__name__"}
    return series_id([tags.get("__name__", "")], others)


def labels_of(tags: Mapping[str, str], reserved: Collection[str]) -> dict[str, str]:
    """Tags under names that Prometheus accepts. `__name__` becomes `metric`."""
    labels = {
        name: value
        for name, value in tags.items()
        if _LABEL.fullmatch(name) and name not in reserved
    }
    for name in sorted(tags.keys() - labels.keys()):
        label = "metric" if name == "__name__" else _NOT_IN_LABEL.sub("_", name)
        label = label if _LABEL.fullmatch(label) else f"tag_{label}"
        labels[free_name(label, [*labels, *reserved])] = tags[name]
    return labels


def free_name(name: str, taken: Collection[str]) -> str:
    """Step aside as Prometheus does when a scraped label meets one of its own."""
    while name in taken:
        name = f"exported_{name}"
    return name
