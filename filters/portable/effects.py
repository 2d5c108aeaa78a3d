"""What a model knows of a value beforehand: seasons, and the response to inputs.

Each gives an effect in the values' units, and states describe what is left. These classes are part
of a model's JSON, and convert to and from a stream's baseline.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from sohmm.filters import limits
from sohmm.filters.arrays import Floats
from sohmm.filters.baseline.cycle import MOST_BINS, Cycle
from sohmm.filters.baseline.response import SEGMENTS, Response
from sohmm.filters.baseline.terms import Baseline
from sohmm.filters.baseline.zones import Zone
from sohmm.filters.forms.durations import DAY
from sohmm.filters.forms.schema import TEXT, Fields, number, whole
from sohmm.filters.forms.settings import ZONE
from sohmm.filters.portable.fields import COLUMNS, LARGEST, Array, Axis, Size
from sohmm.filters.portable.spread import in_units

PERIOD, CYCLES = Axis("period", limits.MAX_PERIOD), Axis("cycles", limits.MAX_CYCLES + 2)
BINS, KNOTS = Axis("bins", MOST_BINS, shared=False), Axis("knots", 64, shared=False)

Time = Annotated[float, number(-limits.MAX_SECONDS, limits.MAX_SECONDS)]
Reading = Annotated[float, number(-LARGEST, LARGEST)]


@dataclass(kw_only=True)
class ModelScale(Fields):
    """An effect e turns a state's value x into x (1 + slope e) + added e."""

    added: Annotated[Floats, Array((COLUMNS,), 0, 1)]
    slope: Size


@dataclass(kw_only=True)
class ModelSeason(Fields):
    """A season by the count of values."""

    profile: Annotated[Floats, Array((PERIOD, COLUMNS))]
    """The effect at each step."""
    phase: Annotated[int, whole(0, limits.MAX_PERIOD)] = 0
    """The entry that a new stream's first value takes."""
    origin: Time | None = None
    """A time at which the first entry applies, if entries are `interval` seconds apart."""
    interval: Annotated[float, number(1e-6, limits.MAX_SECONDS)] | None = None


@dataclass(kw_only=True)
class ModelCycle(Fields):
    seconds: Annotated[float, number(1, limits.MAX_CYCLE_DAYS * DAY)]
    origin: Time = 0.0
    """A local time, in seconds from 1970, at which the first bin begins."""
    profile: Annotated[Floats, Array((BINS, COLUMNS))]
    """The effect at the middle of each of some equal bins."""


@dataclass(kw_only=True)
class ModelCalendar(Fields):
    """Seasons by the clock."""

    cycles: Annotated[list[ModelCycle], CYCLES.listed()]
    timezone: Annotated[str, ZONE] = "UTC"
    shift: Time = 0.0
    """Seconds added to that zone's time, to give local time."""
    latest: Time | None = None
    """Values with no time follow this one, `spacing` seconds apart."""
    spacing: Annotated[float, number(0, 2 * limits.MAX_SECONDS)] = 0.0

    @classmethod
    def of(cls, baseline: Baseline, unit: Floats) -> Self | None:
        cycles = [
            ModelCycle(seconds=float(c.seconds), origin=c.origin, profile=c.profile * unit)
            for c in baseline.in_force
        ]
        calendar = cls(cycles=cycles, spacing=baseline.spacing)
        calendar.timezone, calendar.shift = baseline.zone
        if abs(latest := float(baseline.latest[0])) <= limits.MAX_SECONDS:
            calendar.latest = latest
        return calendar if cycles else None

    def apply(self, baseline: Baseline, unit: Floats) -> None:
        """Put these cycles in force, with no history, beside any others that the baseline has."""
        cycles = {cycle.seconds: cycle for cycle in baseline.cycles}
        for given in self.cycles:
            empty, profile = Cycle.empty(given.seconds, len(unit)), in_units(given.profile, unit)
            cycles[given.seconds] = empty._replace(origin=given.origin, profile=profile)
        baseline.cycles = [cycles[seconds] for seconds in sorted(cycles)]
        baseline.zone, baseline.spacing = Zone(self.timezone, self.shift), self.spacing
        baseline.latest[0] = math.nan if self.latest is None else self.latest


@dataclass(kw_only=True)
class ModelInput(Fields):
    """One of the model's `columns`, which explains the others."""

    name: Annotated[str, TEXT]
    low: Reading | None = None
    high: Reading | None = None
    effects: Annotated[Floats, Array((KNOTS, COLUMNS))] | None = None
    """At even steps from `low` to `high`, joined by lines, of which the outer ones go on."""
    reference: Reading = 0.0
    """The value at which the states are described, and that is assumed until one is given."""


def inputs_of(response: Response, names: list[str], unit: Floats) -> list[ModelInput]:
    inputs = [ModelInput(name=name) for name in names]
    for j, one in enumerate(inputs):
        one.reference = float(response.reference[j])
        if not np.isnan(response.span[:, j]).any():
            (one.low, one.high), one.effects = (
                response.span[:, j].tolist(),
                response.knots[j] * unit,
            )
    return inputs


def response_of(inputs: list[ModelInput], unit: Floats) -> Response:
    response, steps = Response.empty(len(inputs), len(unit)), np.linspace(0, 1, SEGMENTS + 1)
    for j, one in enumerate(inputs):
        response.reference[j] = one.reference
        if one.effects is not None:
            response.span[:, j], given = (one.low, one.high), np.linspace(0, 1, len(one.effects))
            lines = in_units(one.effects, unit).T
            response.knots[j] = np.transpose([np.interp(steps, given, line) for line in lines])
    return response
