"""Strict JSON for replies: NaN and infinity become null."""

import time
from collections.abc import Iterator, Mapping, Sized
from typing import Any, cast

import numpy as np
import orjson
from starlette.responses import Response

from sohmm.service.storage.records import RESULTS, Records

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
_DETAILS = ("state_probabilities", "mean", "sd")
_TURN_SECONDS = 1e-4  # that a long reply keeps the GIL for
_PIECE, _NUMBERS_PIECE = 128, 2048  # events or rows, and plain numbers, that are written in a turn


def to_json(content: object) -> bytes:
    return orjson.dumps(content, option=_OPTIONS)


def json_reply(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(to_json(content), status, headers, "application/json")


def long_reply(content: Mapping[str, object]) -> Response:
    """As `json_reply`, for a thread. orjson holds the GIL, so it is given a piece at a time."""
    pieces, due = [], time.perf_counter() + _TURN_SECONDS
    for piece in _pieces(content):
        pieces.append(piece)
        if time.perf_counter() > due:
            time.sleep(0)  # or the loop would wait out a switch interval at each of its many turns
            due = time.perf_counter() + _TURN_SECONDS
    return Response(b"".join(pieces), media_type="application/json")


def _pieces(content: Any) -> Iterator[bytes]:
    if isinstance(content, dict) and any(map(_is_long, content.values())):
        for index, (name, item) in enumerate(content.items()):
            yield (b",%b:" if index else b"{%b:") % to_json(name)
            yield from _pieces(item)
        yield b"}"
    elif isinstance(content, list | np.ndarray) and _is_long(content):
        length = _PIECE if isinstance(content, list) or content.ndim > 1 else _NUMBERS_PIECE
        for at in range(0, len(content), length):
            yield b"," if at else b"["
            yield to_json(content[at : at + length])[1:-1]
        yield b"]"
    else:
        yield to_json(content)


def _is_long(content: object) -> bool:
    """A mapping may hold anything."""
    kind = type(content)
    return kind is dict or (kind in (list, np.ndarray) and len(cast(Sized, content)) > _PIECE)


def result_arrays(records: Records, *, detail: bool = False) -> dict[str, Any]:
    """Return live results under the keys of an update's reply, an array each."""
    arrays: dict[str, Any] = {"t": np.arange(records.start, records.end)}
    arrays |= {name: records[name] for name in RESULTS}
    if not arrays["state"].all():
        arrays["state"] = arrays["state"].tolist()
        for index in np.flatnonzero(records.table["state"] == 0):
            arrays["state"][index] = None
    if detail:
        details = records.details or [None] * len(records)
        arrays |= {name: [one and one[name] for one in details] for name in _DETAILS}
    return arrays


def single_result(records: Records, *, detail: bool = False) -> dict[str, Any]:
    """Return the live results of a lone record, or nulls if there is none."""
    names = ("t", *RESULTS, *(_DETAILS if detail else ()))
    if not records:
        return dict.fromkeys(names)
    _value, _time, state, *figures, _new_sequence = records.table.item(0)
    details = (records.details and records.details[0]) or {}
    row = (records.start, state or None, *figures, *map(details.get, _DETAILS))
    return dict(zip(names, row, strict=False))
