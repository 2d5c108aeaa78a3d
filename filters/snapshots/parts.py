"""The two parts of a snapshot.

The *durable* part says what the stream has learned and where it stands. Its names are a format,
written out here, and any later engine reads it. The *disposable* part is the rest of the engine's
working state. Under the same engine it lets a stream go on bit for bit; under another it is
ignored, and built again from the durable part with every label as it was.
"""

from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from sohmm.filters.emissions.layout import FAMILIES
from sohmm.filters.engine.engine import Engine
from sohmm.filters.forms import checks
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.results import CountChange
from sohmm.filters.forms.settings import Settings
from sohmm.filters.forms.transform import Transform
from sohmm.filters.inference.layout import Cloud, Live, records_of
from sohmm.filters.inference.partings import empty_partings
from sohmm.filters.inference.window import MARK, refill
from sohmm.filters.labels.ledger import Ledger
from sohmm.filters.labels.registry import Entry, Registry
from sohmm.filters.learning import stream
from sohmm.filters.learning.model import empty_model
from sohmm.filters.learning.rebuilding import rebuild
from sohmm.filters.learning.schedule import Schedule
from sohmm.filters.numerics.compiled import source_digest
from sohmm.filters.snapshots import baselines, integrity
from sohmm.filters.textbook.engine import engine_for

Arrays = dict[str, np.ndarray]

ENGINE = source_digest(Path(__file__))

_CLOCK = ("t", "slot", "time", "origin", "pending")
_STATUS = (
    "observed", "warming", "learning", "tick", "announced", "leader", "leader_onset",
    "leader_time", "leader_run", "log_evidence", "scored", "above_1", "above_2", "above_3",
)  # fmt: skip
_MARKS = ("t", "slot", "time", "gap", "label", "state")
_GAUGE = ("fine_change", "usual_change", "changes", "repeats", "low", "high", "at_low", "at_high")
_MOMENTS = ("count", "weight", "mean", "scatter")
# Arrays that earlier versions did not write, and that then stay as in a new stream.
_ADDED = (
    "archive.",
    "marks.time",
    "counter",
    "gauge.usual_change",
    "span",
    "scale",
    "known",
    "baseline.",
)
_SCHEDULE = ("lead", "first_age", "measured")


def _arrays(engine: Engine, are_all: bool) -> Arrays:
    status = _status(engine.live)
    if are_all:
        return status | _durable(engine) | _disposable(engine)
    return {f"status.{name}": status[f"status.{name}"] for name in _STATUS} | _durable(engine)


def _durable(engine: Engine) -> Arrays:
    """Figures of values are in multiples of `unit`, a power of two, so that no square overflows."""
    live, learner, window = engine.live, engine.learner, engine.live.window
    rows, archive = engine.clock.size, learner.memory.archive
    clock, marks = window.clock.as_array(), window.marks[:rows]
    arrays = {
        **{f"clock.{name}": clock[name] for name in _CLOCK},
        # The latest values as they were modelled, with their labels and their states in hindsight.
        **{f"marks.{name}": marks[name] for name in _MARKS},
        "values": window.values[:rows],
        # Each state's earliest values, which are what its label stands for.
        "archive.slot": archive.marks["slot"],
        "archive.time": archive.marks["time"],
        "archive.state": archive.marks["state"],
        "archive.values": archive.values,
        "counter": engine.transform.last,
        "unit": window.unit,
        "span": window.span,
        # What is taken out of values, on which scale, and what was taken out of the stored ones.
        "season": window.season,
        **baselines.arrays(learner.baseline),
        "scale": window.scale,
        "known": window.known[:rows],
        "archive.known": archive.known,
        "floor": live.space.floor,
        **_picked("gauge", learner.gauge, _GAUGE),
        "mixture.tail": live.mixture.tail,
        "rates": live.rates,
        "hazards": live.hazards,
        "stays": learner.past_stays,
        "probabilities": live.probabilities,
        # What `anomaly` events are judged against. Without them, they are learned from `values`.
        **_flatten("records", engine.judge.progress),
        **_flatten("records.signal", engine.judge.tracks),
        **_flatten("records.latest", engine.judge.columns),
    }
    # Each mode's sufficient statistics: from before the window, and in all.
    for part, evidence in (("past", learner.model.past), ("total", learner.model.total)):
        for kind, moments in (("level", evidence.level), ("lagged", evidence.lagged)):
            arrays |= _picked(f"{part}.{kind}", moments, _MOMENTS)
        arrays |= _picked(part, evidence, ("resets", "outliers", "moves"))
    # Textbook mode has learned nothing but its particles.
    return arrays | (_particles(engine) if engine.settings.textbook else {})


def _status(live: Live) -> Arrays:
    """A view of each number that changes as values come, but for the cloud's side."""
    views: Arrays = {}
    for record in records_of(live):
        views |= _flatten("status", record.as_array())
    del views["status.side"]
    return views


def _particles(engine: Engine) -> Arrays:
    side, size = engine.live.progress.side, engine.live.progress.size
    return _flatten("cloud", Cloud._make(part[side, :size] for part in engine.live.cloud))


def _disposable(engine: Engine) -> Arrays:
    live = engine.live
    return {
        "adjusted": live.window.adjusted[:1],
        "grain": live.space.grain,
        **_flatten("mixture", live.mixture),
        **(_flatten("partings", live.partings) if len(live.partings.table) else {}),
        "allowance": live.allowance,
        **_particles(engine),
    }


def _flatten(name: str, item: Any) -> Arrays:
    """An array for each field of a record, or of a named tuple at any depth."""
    if not isinstance(item, tuple):
        fields = item.dtype.names
        if not fields:
            return {name: item}
        return dict(zip(_keys(name, fields), map(item.__getitem__, fields), strict=True))
    arrays: Arrays = {}
    for key, part in zip(_keys(name, item._fields), item, strict=True):  # type: ignore[attr-defined]
        arrays |= _flatten(key, part)
    return arrays


def _picked(name: str, item: object, fields: tuple[str, ...]) -> Arrays:
    return dict(zip(_keys(name, fields), attrgetter(*fields)(item), strict=True))


@cache
def _keys(name: str, fields: tuple[str, ...]) -> list[str]:
    return [f"{name}.{field}" for field in fields]


@cache
def stored_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"<{'f' if dtype.kind == 'f' else 'i'}{dtype.itemsize}")


def describe(engine: Engine) -> tuple[dict[str, Any], Arrays]:
    live, registry = engine.live, engine.registry
    header = {
        "settings": vars(engine.settings),
        "form": vars(engine.form),
        "registry": vars(registry)
        | {
            "entries": [[label, vars(entry)] for label, entry in registry.entries.items()],
            "ledger": registry.ledger.to_json(),
            "changes": [[change.t, change.count] for change in registry.changes],
        },
        "tallied": engine.tallied,
        "owner": live.mixture.owner.tolist(),
        "spans": live.window.spans.tolist(),
        "symbols": live.space.symbols,
        "period": len(live.window.season),
        "baseline": baselines.describe(engine.learner.baseline, live.window),
        "rows": engine.clock.size,
        "archived": len(engine.learner.memory.archive.marks),
        "particles": engine.live.progress.size,
        "parted": len(live.partings.table),
        "engine": ENGINE,
        "schedule": vars(engine.learner.schedule),  # Only _SCHEDULE is durable.
    }
    return header, _arrays(engine, True)


def restore(header: dict[str, Any], stored: Arrays) -> Engine:
    is_own = header["engine"] == ENGINE
    engine = _empty(header, is_own)
    targets = _arrays(engine, is_own)
    if "records.t" not in stored:
        targets = {name: a for name, a in targets.items() if not name.startswith("records.")}
    for name, target in targets.items():
        if name not in stored and name.startswith(_ADDED):
            continue
        if target.shape != stored[name].shape:
            raise ValueError(f"{name} has the wrong shape")
        numbers = stored[name].view(stored_type(target.dtype))
        integrity.check_numbers(name, numbers)
        target[...] = numbers
    if not is_own:  # Rows that only lead into the window may name states that are gone.
        engine.live.window.marks["state"][: engine.learner.schedule.lead] = 0
    integrity.check_stream(engine, header)
    live, learner = engine.live, engine.learner
    learner.memory.revise(learner.memory.archive.known)
    live.constant[:] = learner.gauge.changes == 0
    if is_own:
        refill(live.window)
    else:
        rebuild(learner)
    integrity.check_filter(engine)
    learner.live = stream.with_model(learner.live, learner.model)
    engine.publish_labels()
    return engine


def _empty(header: dict[str, Any], is_own: bool) -> Engine:
    """A stream whose arrays have the shapes that the header calls for."""
    settings, form = Settings.from_dict(header["settings"]), Form(**header["form"])
    registry = Registry(**header["registry"])
    registry.entries = {label: Entry(**entry) for label, entry in header["registry"]["entries"]}
    registry.changes = [CountChange(*change) for change in header["registry"]["changes"]]
    if "ledger" in header["registry"]:
        registry.ledger = Ledger.from_json(header["registry"]["ledger"])
    planned = header["schedule"]
    schedule = Schedule(**planned if is_own else {name: planned[name] for name in _SCHEDULE})
    integrity.check_header(header, settings, form, registry, schedule)

    spans, columns = np.array(header["spans"], np.int64), len(Transform.of(settings, form).modelled)
    owner = np.array(header["owner"], np.int64)
    model = empty_model(FAMILIES[form.family or "real"], owner, columns, len(spans) - 1)
    if is_own:
        parted = checks.whole_number("parted", header["parted"], 0, len(model.partings.place))
        model.partings = empty_partings(model.states, parted)
    engine = engine_for(settings)(settings, form, model, spans)
    learner = engine.learner
    engine.registry, engine.tallied, learner.schedule = registry, header["tallied"], schedule
    known = baselines.restore(learner.baseline, header.get("baseline"), engine.live.window)
    learner.live = engine.live._replace(
        space=engine.live.space._replace(symbols=header["symbols"]),
        window=engine.live.window._replace(
            season=np.zeros((header["period"], columns)), known=np.zeros((1, known))
        ),
    )
    if header["rows"] >= engine.clock.capacity:
        raise ValueError("rows is out of range")
    learner.make_room(header["rows"])
    marks = np.zeros(header["archived"], MARK)
    learner.memory.hold(marks, np.zeros((len(marks), columns)), np.zeros((len(marks), known)))
    marks["time"] = engine.live.window.marks["time"] = np.nan
    engine.clock.size = header["rows"]
    if is_own or settings.textbook:
        engine.live.progress.size = header["particles"]
    return engine
