"""What must hold of a snapshot before any kernel may touch it. Each failure is a ValueError."""

import math
import sys
from dataclasses import fields
from functools import cache
from string import digits
from typing import Any

import numpy as np

from sohmm.filters import limits
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS, FAMILIES, REAL
from sohmm.filters.engine.engine import Engine
from sohmm.filters.forms import checks
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.settings import Settings, column_names
from sohmm.filters.inference.ladder import RUNGS, kind_count
from sohmm.filters.inference.partings import BY_DENSITY, TERMS
from sohmm.filters.inference.window import LARGEST
from sohmm.filters.labels.registry import Registry
from sohmm.filters.learning import stream
from sohmm.filters.learning.memory import ARCHIVED_ROWS
from sohmm.filters.learning.schedule import LONGEST_ALARM, MOST_CHURN, Schedule
from sohmm.filters.limits import RETIRED

_HUGE = 2**60
_MAY_BE_NAN = {
    "values",
    "archive.values",
    "marks.time",
    "archive.time",
    "known",
    "archive.known",
    "baseline.history",
    "baseline.datum",
    "baseline.latest",
    "baseline.span",
    "counter",
    "clock.time",
    "clock.origin",
    "status.leader_time",
}
_MAY_BE_INFINITE = {"marks.gap", "clock.pending", "allowance", "span"}
_POSITIVE = ("unit", "floor", "grain", ".scale", ".dof", ".tick", ".tail")
_BOUNDED = {
    "adjusted": 4 * LARGEST, "season": 4 * LARGEST, "mixture.densities.dof": 4 * LARGEST,
    "mixture.densities.location": LARGEST**2, "mixture.densities.scale": LARGEST**2,
    "clock.time": 1e4 * limits.MAX_SECONDS, "clock.origin": 1e4 * limits.MAX_SECONDS,
    "baseline.profile": 4 * LARGEST, "archive.time": limits.MAX_SECONDS,
    "marks.time": limits.MAX_SECONDS, "status.tick": 2 * limits.MAX_SECONDS, "mixture.tail": 0.49,
}  # fmt: skip
_MOST = {
    "churn": MOST_CHURN, "regrets": MOST_CHURN, "salience": MOST_CHURN, "patience": LONGEST_ALARM,
    "misfit": _HUGE,
}  # fmt: skip
_CHANCES = ("status.birth", "mixture.weight", "hazards", "probabilities")
_NOT_NEGATIVE = (
    "level.weight", "lagged.weight", "mixture.weight", "particles.weight", ".count", ".moves",
    ".resets", ".outliers", ".gap", ".pending", ".squares", ".birth", ".typical", ".age",
    ".observed", ".changes", ".repeats", ".share", ".reach", "hazards", "stays", "probabilities",
)  # fmt: skip


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} is out of range")


def _require_integer(value: object, what: str, low: int, high: int) -> None:
    _require(type(value) is int and low <= value <= high, what)


def check_header(
    header: dict[str, Any], settings: Settings, form: Form, registry: Registry, schedule: Schedule
) -> None:
    """Check all that decides the size of an array, before any is made."""
    if form.family is not None:
        checks.one_of("family", form.family, FAMILIES)
    columns = 1 if form.dimension is None else form.dimension
    _require_integer(columns, "dimension", 1, limits.MAX_COLUMNS)
    _require(settings.family in (None, form.family), "family")
    _require(settings.columns in (None, form.columns), "columns")
    if form.family is None or form.dimension is None:  # No value has come to show them.
        _require(header["rows"] == 0 and (len(registry.labels) <= 1 or settings.textbook), "form")
    settings.check_form(form.family, columns)
    _require(
        form.columns is None or len(column_names("columns", form.columns)) == columns, "columns"
    )
    _require(isinstance(form.symbols, list) and len(form.symbols) < limits.MAX_SYMBOLS, "symbols")
    for symbol in form.symbols:
        checks.text("a symbol", symbol)
    _require_integer(header["symbols"], "symbols", 0, limits.MAX_SYMBOLS)
    _require_integer(header["period"], "period", 1, limits.MAX_PERIOD)
    _require_integer(header["rows"], "rows", schedule.lead, _HUGE)
    _require_integer(header["archived"], "archived", 0, 4 * ARCHIVED_ROWS * limits.MAX_STATES)
    _require_integer(header["particles"], "particles", 1, limits.MAX_PARTICLES)
    _require_integer(header["tallied"], "tallied", -1, _HUGE)

    spans, owner = header["spans"], header["owner"]
    for span in spans:
        _require_integer(span, "a span", 0, stream.SPANS[-1])
    _require(spans[0] == 0 and spans == sorted(set(spans)), "spans")
    _require(len(spans) * columns <= limits.MAX_LAGGED_SIZE, "spans")
    _require(len(spans) == 1 or form.family != "categorical", "spans")
    states = len(set(owner))
    _require(owner == sorted(owner) and set(owner) == set(range(states)), "owner")
    _require(len(owner) <= limits.MAX_MODES * states, "owner")
    _require(
        states == 0 if settings.textbook else 0 < states <= settings.max_states + RETIRED,
        "owner",
    )

    labels = registry.labels
    _require(isinstance(labels, list) and set(labels) <= set(registry.entries), "labels")
    for guest in registry.guests:
        _require_integer(guest, "a guest", 0, len(labels) - 1)
    _require(isinstance(registry.levels, list) and len(registry.levels) <= states, "levels")
    for level in registry.levels:
        modelled = settings.modelled(form.columns, columns)
        _require(isinstance(level, list) and len(level) == len(modelled), "a level")
        for number in level:
            checks.number("a level", number, -(LARGEST**2), LARGEST**2)
    hosts = {label for state, label in enumerate(labels) if state not in registry.guests}
    _require(isinstance(registry.guests, list) and hosts == set(labels), "guests")
    _require(not settings.textbook or labels == list(range(1, len(labels) + 1)), "labels")
    _require(
        len(labels) <= settings.max_states if settings.textbook else max(len(labels), 1) == states,
        "labels",
    )
    _require(not labels or registry.active, "labels")
    _require(not settings.textbook or registry.active == labels, "labels")
    counters = [registry.issued, registry.events_issued, registry.revision, *labels]
    for field in fields(schedule):
        if field.type is float:
            checks.number(field.name, getattr(schedule, field.name), 0, _MOST.get(field.name, 1))
        else:
            counters.append(getattr(schedule, field.name))
    for change in registry.changes:
        counters += [change.t + 1, change.count]
    for label, entry in registry.entries.items():
        _require_integer(label, "a label", 1, min(registry.issued, 2**31))
        checks.text("a name", "" if entry.name is None else entry.name)
        flags = (entry.retired, entry.inherited, entry.kept, entry.forgotten)
        _require(all(type(flag) is bool for flag in flags), "a flag")
        _require(not (entry.forgotten and label in labels), "a flag")
        optional = (entry.first_seen, entry.last_seen, entry.merged_into)
        counters += [entry.seen, entry.returns, *(one for one in optional if one is not None)]
    for counter in counters:
        _require_integer(counter, "a counter", 0, _HUGE)


@cache
def _range(name: str, is_float: bool) -> tuple[float, float]:
    most = math.inf if name in _MAY_BE_INFINITE else sys.float_info.max
    most = _BOUNDED.get(name, most if is_float else _HUGE - 1)
    least = sys.float_info.min if name.endswith(_POSITIVE) else -most
    least = -1e-6 if name.endswith(_NOT_NEGATIVE) and least < 0 else least
    return least, 1 + 1e-6 if name in _CHANCES else most


def check_numbers(name: str, array: np.ndarray) -> None:
    """What one stored array must be."""
    name = name.rstrip(digits)
    least, most = _range(name, array.dtype.kind == "f")
    if array.size == 1:
        low = high = array.item()
    elif array.size:
        lowest, highest = (np.fmin, np.fmax) if name in _MAY_BE_NAN else (np.minimum, np.maximum)
        low, high = lowest.reduce(array, None).item(), highest.reduce(array, None).item()
    else:
        return
    _require((least <= low and high <= most) or (name in _MAY_BE_NAN and math.isnan(low)), name)


def check_stream(engine: Engine, header: dict[str, Any]) -> None:
    """What the durable arrays must be together."""
    live, archive = engine.live, engine.learner.memory.archive
    marks, states = live.window.marks[: header["rows"]], max(len(live.rates), 1)
    _require((live.mixture.owner == header["owner"]).all(), "mixture.owner")
    _require(bool(engine.registry.labels) or engine.t == -1, "labels")
    _require(set(marks["label"].tolist()) <= {0, *engine.registry.entries}, "marks.label")
    _require((np.diff(marks["t"]) > 0).all() and (marks["t"] <= engine.t).all(), "marks.t")
    _require(live.progress.reason == 0 and live.progress.size > 0, "status")
    for rows, values in (marks, live.window.values[: len(marks)]), (archive.marks, archive.values):
        _require(((rows["state"] >= 0) & (rows["state"] < states)).all(), "a row's state")
        _require(live.space.family != CATEGORICAL or not np.isnan(values).any(), "values")
        _check_discrete(live.space.family, values)
    if live.space.family == CATEGORICAL:
        _check_discrete(CATEGORICAL, live.window.adjusted[: len(marks)])
        _require(not (live.window.season.any() or live.window.known.shape[1]), "season")
        _require((live.window.scale == (1, 0)).all(), "scale")
    _require(live.space.family != COUNTS or not live.window.scale[:, 0].any(), "scale")
    _require(
        live.space.family != COUNTS or (live.window.adjusted[: len(marks)] >= 0).all(), "values"
    )
    if live.space.family != REAL:
        _require((live.window.unit == 1).all(), "unit")
        _require((live.cloud.mean > -1e-6).all(), "cloud.mean")
    _check_model(engine)


def _check_discrete(family: int, values: np.ndarray) -> None:
    most = limits.MAX_SYMBOLS - 1 if family == CATEGORICAL else limits.MAX_COUNT
    _require(family == REAL or not ((values < 0) | (values > most)).any(), "values")


def check_filter(engine: Engine) -> None:
    """What the working state must be, whether it was stored or built again."""
    if not (engine.live.plan.warming or engine.settings.textbook):
        weight, modes = engine.live.mixture.weight, len(engine.live.mixture.owner)
        totals = engine.learner.model.by_state(weight[:modes] + weight[modes:-1]) + weight[-1]
        _require(np.allclose(totals, 1), "mixture.weight")
    space, partings = engine.live.space, engine.learner.model.partings
    place, table = partings.place, partings.table
    _require(((place >= BY_DENSITY) & (place < len(table))).all(), "a parting")
    _require((rungs := set(table["rung"].tolist())) <= set(range(RUNGS)), "a parting")
    _require(partings.used.tolist() == [rung in rungs for rung in range(RUNGS)], "a parting")
    for parting in table:
        features = len(space.grain) * kind_count(space, parting["rung"])
        _require(0 <= parting["line"] < len(space.grain), "a parting")
        _require(not parting["widths"].any() or parting["widths"].min() > 0, "a parting")
        _require(0 <= parting["terms"] <= TERMS and parting["spread"].min() > 0, "a parting")
        _require(0 <= parting["feature"].min() <= parting["feature"].max() < features, "a parting")
    _check_particles(engine)


def _check_model(engine: Engine) -> None:
    live, rates, clock = engine.live, engine.live.rates, engine.clock
    leaving = -rates.diagonal()
    onward = rates + np.diag(leaving)
    _require((onward >= 0).all() and np.allclose(onward.sum(axis=1), leaving, atol=0), "rates")
    _require(not live.plan.warming or len(rates) == 1, "status.warming")
    _require(engine.tallied <= engine.t, "clock.t")
    if clock.continuous and engine.t >= 0:
        _require(np.isfinite([live.published.leader_time, clock.time]).all(), "the time")


def _check_particles(engine: Engine) -> None:
    live, settings = engine.live, engine.settings
    particles, shared = stream.particles_of(live), len(live.rates)
    _require(len(particles) == engine.live.progress.size, "particles")
    state, owned = particles["state"], particles["owned"]
    _require(abs(particles["weight"].sum() - 1) < 1e-6, "the particles' weight")
    _require(
        ((owned >= 0) & (owned <= live.cloud.count.shape[2]) & (state >= 0)).all(), "a particle"
    )
    _require((state < np.maximum(shared + owned, 1)).all(), "a particle's state")
    _require(settings.textbook or ((state == shared) == (owned == 1)).all(), "a particle's state")
