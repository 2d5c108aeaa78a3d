"""What the engine returns. Field names are those of the HTTP replies."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sohmm.filters.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas
    from matplotlib import figure as figures

Symbol = str | bool
Values = Floats | list[Symbol | None]
"""Numbers as (n,) or (n, columns) with NaN for missing, or symbols with None for missing."""
Figure = float | list[float]
"""One number for a scalar stream, one a column for a vector."""
EventType = Literal[
    "state_born",
    "state_changed",
    "states_merged",
    "state_split",
    "state_retired",
    "state_drifted",
    "state_taught",
    "state_forgotten",
    "stream_forked",
    "anomaly",
]


def figure(values: Floats) -> Figure:
    """A number for a scalar stream and a list for a vector, held within the range of a float."""
    numbers = values.tolist()
    if not math.isfinite(sum(numbers)):
        numbers = np.nan_to_num(values).tolist()
    return float(numbers[0]) if len(numbers) == 1 else list(numbers)


def symbol_text(symbol: Symbol) -> str:
    """A boolean is the same symbol as its JSON spelling."""
    return str(symbol).lower() if isinstance(symbol, bool) else symbol


@dataclass(slots=True)
class Event:
    """Something fit to tell a person. `t` is when it was decided and `onset` when it began."""

    id: int
    type: EventType
    t: int
    onset: int
    time: float | None
    state: int | None
    previous: int | None = None
    """The state left (born, changed), absorbed (merged) or divided (split)."""
    score: float | None = None
    """The anomaly score, for an anomaly."""
    columns: list[str] | None = None
    """For a vector, the columns that moved most, largest first."""
    onset_time: float | None = None
    state_name: str | None = None
    previous_name: str | None = None
    before: Figure | None = None
    after: Figure | None = None
    """The levels on each side of a change, or what was expected and what came."""
    novel: bool | None = None
    """For a birth, whether the values are new, and not only the label."""
    text: str | None = None
    """One sentence that needs no other call."""


@dataclass(slots=True)
class Correction:
    """The label that a correction left or forgot, and its events, which no update repeats."""

    label: int
    events: list[Event]


@dataclass(slots=True)
class Detail:
    """Every state's probability, and the current state's mean and sd as known at the time."""

    state_probabilities: dict[int, float]
    mean: Figure | None
    sd: Figure | None


@dataclass(slots=True)
class Update:
    """Live results for one observation."""

    t: int
    state: int | None
    probability: float
    state_count: int
    new_state_probability: float
    log_predictive: float | None
    anomaly_score: float | None
    events: list[Event]
    detail: Detail | None = None


@dataclass(slots=True)
class Batch:
    """Live results for several observations. `state` is 0, and a float NaN, where there is none."""

    t: Ints
    time: Floats
    value: Values
    state: Ints
    probability: Floats
    state_count: Ints
    new_state_probability: Floats
    log_predictive: Floats
    anomaly_score: Floats
    events: list[Event]
    detail: list[Detail] | None = None
    columns: list[str] | None = None
    index: Any = field(default=None, repr=False)
    """That of the Series or DataFrame that was given."""
    names: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.t)

    def to_frame(self) -> "pandas.DataFrame":
        """A row an observation, under the caller's index or else `t`."""
        from sohmm.filters.forms.frames import of_batch

        return of_batch(self)

    def plot(self) -> "figures.Figure":
        from sohmm.filters.drawing.results import of_batch

        return of_batch(self)


@dataclass(slots=True)
class CountChange:
    t: int
    count: int


@dataclass(slots=True)
class StateCount:
    """`count` is confirmed and active states; `posterior` allows for those in doubt."""

    t: int
    count: int
    posterior: dict[int, float]
    changes: list[CountChange]


@dataclass(slots=True)
class ForecastStep:
    h: int
    mean: Figure | None
    quantiles: dict[float, Figure] | None
    state_probabilities: dict[int, float]
    new_state_probability: float
    switch_probability: float
    probabilities: dict[str, float] | None = None
    """Per symbol, for categories, in place of `mean` and `quantiles`."""
    time: float | None = None
    sd: Figure | None = None
    """The standard deviation of the value, which like the mean leaves rare spikes out."""


@dataclass(slots=True)
class Forecast:
    t: int
    steps: list[ForecastStep]
    columns: list[str] | None = None

    def to_frame(self) -> "pandas.DataFrame":
        """A row a step."""
        from sohmm.filters.forms.frames import of_forecast

        return of_forecast(self)

    def plot(self) -> "figures.Figure":
        from sohmm.filters.drawing.results import of_forecast

        return of_forecast(self)


@dataclass(slots=True)
class State:
    """A label and what it stands for. Figures are None once it has been merged into another."""

    label: int
    name: str | None
    first_seen: int | None
    last_seen: int | None
    share: float
    """Of the time if the values have times, and otherwise of the values."""
    mean: Figure | None
    sd: Figure | None
    expected_duration: float | None
    """The mean stay so far: in observations, or in seconds under continuous dynamics."""
    probability: float
    merged_into: int | None
    retired: bool = False
    local: bool = False
    """Found by this stream after it started from an initial model."""
    drift: Figure | None = None
    probabilities: dict[str, float] | None = None
    """Per symbol, for categories, in place of `mean` and `sd`."""
    expected_seconds: float | None = None
    """The mean stay in seconds, if the values have times."""
    visits: int = 0
    seasonal: bool = False
    """Whether `mean` and `sd` leave a season out, so that the values range more widely."""


@dataclass(slots=True)
class Stay:
    """The current stay: how long it has lasted and how much is expected to remain."""

    state: int
    age: float
    expected_remaining: float | None
    seconds: float | None = None
    """Its age in seconds, if the values have times."""


@dataclass(slots=True)
class States:
    states: list[State]
    transitions: dict[int, dict[int, float]]
    stay: Stay | None = None
    columns: list[str] | None = None

    def to_frame(self) -> "pandas.DataFrame":
        """A row a label."""
        from sohmm.filters.forms.frames import of_states

        return of_states(self)


@dataclass(slots=True)
class Segment:
    """Observations from `start` up to but excluding `end`."""

    start: int
    end: int
    state: int


@dataclass(slots=True)
class Hindsight:
    """Labels that use later values too. Every observation has one."""

    start: int
    state: Ints
    probability: Floats
    state_probabilities: dict[int, Floats] = field(default_factory=dict)
    """Every label's probability at each observation."""
    time: Floats | None = None
    value: Values | None = None
    columns: list[str] | None = None
    index: Any = field(default=None, repr=False)
    """That of the Series or DataFrame that was given."""
    names: dict[int, str] = field(default_factory=dict)

    def to_frame(self) -> "pandas.DataFrame":
        """A row an observation, under the caller's index or else `t`."""
        from sohmm.filters.forms.frames import of_hindsight

        return of_hindsight(self)

    def plot(self) -> "figures.Figure":
        from sohmm.filters.drawing.results import of_hindsight

        return of_hindsight(self)

    def segments(self) -> list[Segment]:
        starts = np.flatnonzero(np.diff(self.state, prepend=-1))
        ends = np.append(starts[1:], len(self.state))
        return [
            Segment(self.start + int(first), self.start + int(end), int(self.state[first]))
            for first, end in zip(starts, ends, strict=False)
        ]


@dataclass(slots=True)
class Diagnostics:
    t: int
    log_evidence: float
    """The sum of every `log_predictive` so far."""
    effective_sample_size: float
    particles: int
    calibration: dict[int, float | None]
    """The share of anomaly scores above 1, 2 and 3: ideally 0.1, 0.01 and 0.001."""
    stationary: dict[int, float]
    eigenvalues: list[list[float]] = field(default_factory=list)
    """Of the transition matrix, as [real, imaginary], largest modulus first."""
