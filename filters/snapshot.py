"""Checkpoints: a version, JSON and named arrays, under a checksum. Never pickle.

    "sohmm" | version (u16) | CRC-32 of the rest (u32) | JSON length (u32) | JSON | arrays

Arrays are little-endian, in the order that the JSON lists them. Kernels check no bounds, so a
stream is rebuilt from its settings and the arrays are copied into it only if they fit.

The names are those of the engine's own fields, and the shapes follow its sizes (window, archive,
bins of age). Changing either is a new format, with a migration from the old one.
"""

import json
import struct
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from sohmm.filters.emissions.layout import FAMILIES
from sohmm.filters.engine import Engine
from sohmm.filters.errors import InputError
from sohmm.filters.inputs import Form
from sohmm.filters.integrity import check_arrays, check_header
from sohmm.filters.learning.schedule import Schedule
from sohmm.filters.model import empty_model
from sohmm.filters.particles.layout import Cloud
from sohmm.filters.registry import Entry, Registry
from sohmm.filters.results import CountChange
from sohmm.filters.settings import Settings

MAGIC, VERSION = b"sohmm", 1
_PREFIX = struct.Struct("<5sHII")
# Python objects and small arrays that the count of array bytes leaves out.
_OVERHEAD = 30_000


def save(engine: Engine) -> bytes:
    live, registry = engine.live, engine.registry
    arrays = dict(
        _arrays(engine, int(engine.clock["size"]), *live.status[["side", "size"]].item(0))
    )
    arrays["status.side"] = np.zeros(1, np.int64)  # Particles load onto the first side.
    header = {
        "settings": engine.settings.to_dict(),
        "form": vars(engine.form),
        "registry": vars(registry)
        | {
            "entries": [[label, vars(entry)] for label, entry in registry.entries.items()],
            "changes": [[change.t, change.count] for change in registry.changes],
        },
        "schedule": asdict(engine.learner.schedule),
        "tallied": engine.tallied,
        "owner": live.mixture.owner.tolist(),
        "spans": live.window.spans.tolist(),
        "symbols": live.space.symbols,
        "period": len(live.window.season),
        "rows": int(engine.clock["size"]),
        "particles": int(engine.status["size"]),
        "arrays": {name: array.shape for name, array in arrays.items()},
    }
    text = json.dumps(header, separators=(",", ":")).encode()
    body = b"".join([text, *(array.astype(_stored(array)).tobytes() for array in arrays.values())])
    return _PREFIX.pack(MAGIC, VERSION, zlib.crc32(body), len(text)) + body


def load(data: bytes) -> Engine:
    if len(data) < _PREFIX.size or bytes(data[: len(MAGIC)]) != MAGIC:
        raise InputError("this is not a sohmm snapshot")
    _, version, checksum, length = _PREFIX.unpack_from(data)
    if version != VERSION:
        raise InputError(f"the snapshot has format {version}, but this version reads {VERSION}")
    body = memoryview(data)[_PREFIX.size :]
    if zlib.crc32(body) != checksum:
        raise InputError("the snapshot is damaged or cut short: its checksum does not match")
    try:
        return _rebuild(json.loads(bytes(body[:length])), body[length:])
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError(f"the snapshot is malformed: {error}") from None


def _rebuild(header: dict[str, Any], payload: memoryview) -> Engine:
    settings, form = Settings.from_dict(header["settings"]), Form(**header["form"])
    registry = Registry(**header["registry"])
    registry.entries = {label: Entry(**entry) for label, entry in header["registry"]["entries"]}
    registry.changes = [CountChange(*change) for change in header["registry"]["changes"]]
    schedule = Schedule(**header["schedule"])
    check_header(header, settings, form, registry, schedule)

    spans, columns = np.array(header["spans"], np.int64), form.dimension or 1
    owner = np.array(header["owner"], np.int64)
    model = empty_model(FAMILIES[form.family or "real"], owner, columns, len(spans) - 1)
    engine = Engine(settings, form, model, spans)
    engine.registry, engine.tallied, engine.learner.schedule = registry, header["tallied"], schedule
    engine.learner.live = engine.live._replace(
        space=engine.live.space._replace(symbols=header["symbols"]),
        window=engine.live.window._replace(season=np.zeros((header["period"], columns))),
    )
    targets, offset = dict(_arrays(engine, header["rows"], 0, header["particles"])), 0
    if list(targets) != list(header["arrays"]):
        raise ValueError("it does not hold the expected arrays")
    for name, target in targets.items():
        if list(target.shape) != header["arrays"][name]:
            raise ValueError(f"{name} has the wrong shape")
        stored = np.frombuffer(payload, _stored(target), target.size, offset)
        target[...], offset = stored.reshape(target.shape), offset + stored.nbytes
    engine.status["side"] = 0
    check_arrays(engine, targets, header)
    engine.publish_labels()
    return engine


def _stored(array: np.ndarray) -> str:
    return {"f": "<f8", "i": "<i8", "b": "u1"}[array.dtype.kind]


def _arrays(
    engine: Engine, rows: int, side: int, particles: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Views of all that a stream cannot derive, by name."""
    live, learner, window = engine.live, engine.learner, engine.live.window
    whole = {
        "status": live.status,
        "clock": window.clock,
        "marks": window.marks[:rows],
        "values": window.values[:rows],
        "adjusted": window.adjusted[:rows],
        "unit": window.unit,
        "season": window.season,
        "floor": live.space.floor,
        "constant": live.constant,
        "gauge": learner.gauge,
        "mixture": live.mixture,
        "rates": live.rates,
        "hazards": live.hazards,
        "stays": learner.past_stays,
        "past": learner.model.past,
        "total": learner.model.total,
        "allowance": live.allowance,
        "probabilities": live.probabilities,
        "cloud": Cloud._make(array[side, :particles] for array in live.cloud),
    }
    for name, item in whole.items():
        yield from _flatten(name, item)


def _flatten(name: str, item: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(item, tuple):
        for field, part in zip(item._fields, item, strict=True):  # type: ignore[attr-defined]
            yield from _flatten(f"{name}.{field}", part)
    elif isinstance(item, np.ndarray) and item.dtype.names:
        yield from ((f"{name}.{field}", item[field]) for field in item.dtype.names)
    elif isinstance(item, np.ndarray):
        yield name, item


def footprint(engine: Engine) -> int:
    def size(item: Any) -> int:
        return sum(map(size, item)) if isinstance(item, tuple) else getattr(item, "nbytes", 0)

    model = engine.learner.model
    return _OVERHEAD + size((engine.live, model.past, model.total))
