"""Checkpoints: a version, JSON and named arrays, under a checksum. Never pickle.

    "sohmm" | version (u16) | CRC-32 of the rest (u32) | JSON length (u32) | JSON | arrays

Arrays are little-endian, in the order that the JSON lists them, and 8 bytes a number unless
`BYTES` says otherwise. `parts` says what they hold. Kernels check no bounds, so a stream is made
afresh from its settings, and the arrays are copied into it only if they fit.
"""

import json
import math
import struct
import zlib
from functools import lru_cache
from operator import attrgetter
from string import digits
from typing import Any

import numpy as np

from sohmm.filters.engine.engine import Engine
from sohmm.filters.errors import InputError
from sohmm.filters.snapshots import format1, parts

MAGIC, VERSION = b"sohmm", 2
BYTES = {"marks.label": 4, "marks.state": 4, "archive.state": 4, "baseline.history": 4}
_PREFIX = struct.Struct("<5sHII")
_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def save(engine: Engine) -> bytes:
    header, arrays = parts.describe(engine)
    shapes = _shapes_text(tuple(arrays), tuple(map(attrgetter("shape"), arrays.values())))
    text = f'{_JSON.encode(header)[:-1]},"arrays":{shapes}}}'.encode()
    numbers = [a.astype(parts.stored_type(a.dtype), copy=False).tobytes() for a in arrays.values()]
    body = b"".join([text, *numbers])
    return _PREFIX.pack(MAGIC, VERSION, zlib.crc32(body), len(text)) + body


@lru_cache(256)
def _shapes_text(names: tuple[str, ...], shapes: tuple[tuple[int, ...], ...]) -> str:
    """Young streams are many, and alike in this."""
    return _JSON.encode(dict(zip(names, shapes, strict=True)))


def load(data: bytes) -> Engine:
    if len(data) < _PREFIX.size or bytes(data[: len(MAGIC)]) != MAGIC:
        raise InputError("this is not a sohmm snapshot")
    _, version, checksum, length = _PREFIX.unpack_from(data)
    if not 1 <= version <= VERSION:
        raise InputError(
            f"the snapshot has format {version}, but this version reads 1 to {VERSION}"
        )
    body = memoryview(data)[_PREFIX.size :]
    if zlib.crc32(body) != checksum:
        raise InputError("the snapshot is damaged or cut short: its checksum does not match")
    try:
        header = json.loads(bytes(body[:length]))
        arrays = _split(header["arrays"], body[length:], format1.BYTES if version == 1 else BYTES)
        if version == 1:
            format1.upgrade(header, arrays)
        return parts.restore(header, arrays)
    except _MALFORMED as error:
        raise InputError(f"the snapshot is malformed: {error}") from None


def _split(
    shapes: dict[str, Any], payload: memoryview, sizes: dict[str, int]
) -> dict[str, np.ndarray]:
    """The arrays as raw words, since each takes its type from where it is going."""
    arrays, offset = {}, 0
    for name, shape in shapes.items():
        words = np.frombuffer(
            payload, f"<u{sizes.get(name.rstrip(digits), 8)}", math.prod(shape), offset
        )
        arrays[name], offset = words.reshape(shape), offset + words.nbytes
    return arrays
