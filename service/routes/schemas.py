"""The bodies of requests and replies, where the engine's own result types do not describe them.

Requests are checked against these. Replies are written without them, for speed, and tests hold
the two together.
"""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SkipValidation, model_validator

from sohmm.filters.forms import durations
from sohmm.filters.forms.results import Event, Figure
from sohmm.filters.forms.settings import Settings
from sohmm.filters.limits import MAX_COLUMNS, MAX_HORIZON, MAX_SECONDS, MAX_TEXT_LENGTH
from sohmm.service.files.options import DateOrder, DecimalMark, TimeUnit
from sohmm.service.history import TimedSegment
from sohmm.service.limits import MAX_INDEX, MAX_STREAMS_PER_CALL, MAX_TAGS
from sohmm.service.storage.rows import Summary

Value = float | str | bool | list[float | None] | dict[str, float | None] | None
Time = float | str | None
Index = Annotated[int, Field(ge=0, le=MAX_INDEX)]
TagChanges = Annotated[dict[str, str | None], Field(max_length=2 * MAX_TAGS)]

_FEW_FIELDS = 32  # more than any body has


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)


class Body(Closed):
    model_config = ConfigDict(strict=True)

    @model_validator(mode="before")
    @classmethod
    def _bound_unknown_fields(cls, content: object) -> object:
        """The body is refused anyway, and pydantic would build an error for each of a million."""
        if isinstance(content, dict) and len(content) > _FEW_FIELDS:
            return dict(islice(content.items(), _FEW_FIELDS))
        return content


class SourceBody(Body):
    """A note of what has been taken from a file or a pipe, stored with the values or not at all."""

    name: Annotated[str, Field(min_length=1)]
    record: Any
    """Any JSON. It replaces the last record of this name."""


class ObservationsBody(Body):
    """Give either `value` or `values`."""

    # The engine checks values and times, and names the index at fault.
    value: SkipValidation[Value] = None
    """A number, a vector (a list, or an object by column), a symbol, or null for missing."""
    values: SkipValidation[list[Value] | None] = None
    time: SkipValidation[Time] = None
    """ISO 8601 (UTC if it has no zone) or Unix seconds."""
    times: SkipValidation[list[Time] | None] = None
    expected_t: Index | None = None
    """The index that the first value must get. It makes a retry safe."""
    skip_seen: bool = False
    """Drop the values that the stream holds with the same time."""
    skip_revised: bool = False
    """As `skip_seen`, and also drop other values at times that the stream holds."""
    new_sequence: bool = False
    """A new recording starts here: learn no transition into it."""
    tags: TagChanges | None = None
    """Tags to set on the stream. Null removes one."""
    source: SourceBody | None = None


class ManyBody(Body):
    streams: Annotated[
        dict[str, SkipValidation[ObservationsBody]], Field(max_length=MAX_STREAMS_PER_CALL)
    ]


class ForecastQuery(Closed):
    horizon: int = Field(10, ge=1, le=MAX_HORIZON)
    """Steps ahead."""
    quantiles: str = "0.05,0.5,0.95"
    """Levels between 0 and 1, with commas between."""
    step: Annotated[float | None, BeforeValidator(partial(durations.read, field="step"))] = Field(
        None, gt=0, le=MAX_SECONDS
    )
    """Seconds between steps, or text such as `15m`, under `continuous`."""
    input: list[str] = Field([], max_length=MAX_COLUMNS)
    """An input's coming values, as `setpoint=40,40,60`, or one for all steps. Repeat for others."""


class DetailQuery(Closed):
    detail: bool = False
    """Add every state's probability, and the current state's mean and sd as known at that `t`."""


class TableQuery(DetailQuery):
    """What a CSV or NDJSON body cannot say itself."""

    expected_t: Index | None = None
    """Table bodies: as in a JSON body."""
    skip_seen: bool = False
    """Table bodies: as in a JSON body."""
    skip_revised: bool = False
    """Table bodies: as in a JSON body."""
    new_sequence: bool = False
    """Table bodies: as in a JSON body."""
    column: list[str] = Field(default_factory=list)
    """Table bodies: a value column; repeat it for a vector."""
    all_columns: bool = False
    """Table bodies: take every numeric column."""
    exclude: list[str] = Field(default_factory=list)
    """Table bodies: a column to leave out."""
    time_column: str | None = None
    """Table bodies: the time column, or `none`."""
    by: list[str] = Field(default_factory=list)
    """Table bodies: a key column of a long table, or `none`; repeat it for several."""
    key: str | None = None
    """Table bodies: which series of a long table, with commas between its keys."""
    sheet: str | None = None
    """Table bodies: a workbook's sheet, or a zip archive's file."""
    times_in: str | None = None
    """Table bodies: the zone of times that name none, such as `Europe/Paris` or `UTC-5`."""
    time_unit: TimeUnit | None = None
    """Table bodies: the unit of numeric times."""
    date_order: DateOrder | None = None
    """Table bodies: how to read a date such as 01/02/03."""
    decimal: DecimalMark | None = None
    """CSV bodies: the decimal mark."""
    header: bool | None = None
    """CSV bodies: whether a row names the columns."""


class StreamChanges(Body):
    learning: bool | None = None
    """False freezes the model; values are still labelled."""
    tags: TagChanges | None = None
    """Tags to set. Null removes one, and those not named stay."""


class NameBody(Body):
    name: Annotated[str, Field(max_length=MAX_TEXT_LENGTH)] | None
    """Null removes the name."""


class Problem(BaseModel):
    """RFC 9457. `detail` names the cause."""

    type: str
    title: str
    status: int
    detail: str
    next_t: int | None = Field(None, description="After a conflict with `expected_t`.")
    columns: list[str] | None = Field(None, description="A table's candidate value columns.")


@dataclass
class StreamReply(Summary):
    learning: bool = True
    settings: Settings | None = None
    inferred: dict[str, Any] | None = None


class StreamPage(Closed):
    streams: list[Summary]
    total: int
    """How many streams match, on all pages."""
    next: str | None


class SourceReply(Closed):
    name: str
    record: Any
    start: int
    """The stream's length before the first post from this source."""
    end: int
    """Its length after the latest."""
    updated_at: float


class SourcePage(Closed):
    sources: list[SourceReply]
    next: str | None


@dataclass(kw_only=True)
class TaggedEvent(Event):
    tags: dict[str, str] | None = None
    """The stream's tags as they are now, if it has any."""


class SingleResult(Closed):
    """The live results of `value`. All are null if `skip_seen` dropped it."""

    t: int | None
    state: int | None
    """Null while the likeliest explanation is a regime not yet confirmed."""
    probability: float | None
    state_count: int | None
    new_state_probability: float | None
    log_predictive: float | None
    """The natural log of the density or mass that the model gave the value beforehand."""
    anomaly_score: float | None
    """-log10 of the chance of a value at least this surprising."""
    events: list[TaggedEvent]
    skipped: int = 0
    """With `skip_seen`: how many values were dropped."""
    state_probabilities: dict[int, float] | None = None
    mean: Figure | None = None
    sd: Figure | None = None


class ResultArrays(Closed):
    t: list[int]
    state: list[int | None]
    probability: list[float]
    state_count: list[int]
    new_state_probability: list[float]
    log_predictive: list[float | None]
    anomaly_score: list[float | None]


class BatchResult(ResultArrays):
    """The live results of `values`, an item each."""

    events: list[TaggedEvent]
    skipped: int = 0
    """With `skip_seen`: how many values were dropped."""
    state_probabilities: list[dict[int, float] | None] | None = None
    mean: list[Figure | None] | None = None
    sd: list[Figure | None] | None = None


class ManyResult(Closed):
    streams: dict[str, SingleResult | BatchResult | Problem]
    failed: list[str]
    """The streams whose entry is a problem. Nothing of theirs was stored, unless it is a 503."""


class HistoryPage(ResultArrays):
    value: list[Value]
    time: list[float | None]
    columns: list[str] | None
    events: list[TaggedEvent]
    """Those decided on this page."""
    state_name: list[str | None]
    """As the states are named now."""
    smoothed_state: list[int] | None = None
    smoothed_state_name: list[str | None] | None = None
    smoothed_probability: list[float] | None = None
    next: int | None


class SegmentPage(Closed):
    segments: list[TimedSegment]
    next: int | None


class EventPage(Closed):
    events: list[TaggedEvent]
    next: int | None


@dataclass(kw_only=True)
class StreamEvent(TaggedEvent):
    stream: str
    position: int


class AllEventsPage(Closed):
    events: list[StreamEvent]
    next: int | None


class Health(Closed):
    status: Literal["ok"]
