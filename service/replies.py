"""Strict JSON for replies: NaN and infinity become null."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
from starlette.responses import Response

from sohmm.service.storage.records import RESULTS, Records

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
_DETAILS = ("state_probabilities", "mean", "sd")
# orjson holds the GIL, so long arrays are written a fraction of a millisecond at a time.
_PIECE = 4096


def to_json(content: object) -> bytes:
    return orjson.dumps(content, option=_OPTIONS)


def json_reply(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(to_json(content), status, headers, "application/json")


def array_json(array: Any) -> object:
    """Return an array or a list as it should go into a reply."""
    if len(array) <= _PIECE:
        return array
    pieces = (to_json(array[at : at + _PIECE])[1:-1] for at in range(0, len(array), _PIECE))
    return orjson.Fragment(b"[%b]" % b",".join(pieces))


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
    return {name: array_json(array) for name, array in arrays.items()}


def single_result(records: Records, *, detail: bool = False) -> dict[str, Any]:
    """Return the live results of a lone record, or nulls if there is none."""
    names = ("t", *RESULTS, *(_DETAILS if detail else ()))
    if not records:
        return dict.fromkeys(names)
    _value, _time, state, *figures, _new_sequence = records.table.item(0)
    details = (records.details and records.details[0]) or {}
    row = (records.start, state or None, *figures, *map(details.get, _DETAILS))
    return dict(zip(names, row, strict=False))
