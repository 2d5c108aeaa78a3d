"""The bodies of the batch tools. The tools themselves check a model and the values."""

from typing import Annotated

from pydantic import Field, SkipValidation

from sohmm.filters import limits
from sohmm.filters.forms.settings import FamilyName
from sohmm.filters.portable.description import ModelJson
from sohmm.filters.tools.alignment import MAX_DISTANCE
from sohmm.filters.tools.fitting import MAX_STARTS
from sohmm.service.limits import STREAM_ID_PATTERN
from sohmm.service.routes.schemas import Body, Closed, Time, Value


class ValuesBody(Body):
    values: SkipValidation[list[Value] | None] = None
    """Numbers, vectors or symbols, with null for missing. Give either this or `sequences`."""
    sequences: SkipValidation[list[list[Value]] | None] = None
    """Separate recordings that share one model."""


class FitBody(ValuesBody):
    n_states: Annotated[int, Field(ge=1, le=limits.MAX_STATES)] | None = None
    """By default BIC chooses."""
    family: FamilyName | None = None
    """Gaussian, Poisson or categorical; `counts` only when asked for."""
    columns: list[str] | None = None
    ar_order: Annotated[int, Field(ge=0, le=limits.MAX_AR_ORDER)] | None = None
    starts: Annotated[int, Field(ge=1, le=MAX_STARTS)] | None = None
    """Runs of EM, by default 10."""
    seed: Annotated[int, Field(ge=0, le=2**53)] | None = None


class ScoreBody(ValuesBody):
    model: SkipValidation[ModelJson]
    times: SkipValidation[list[Time] | None] = None
    """For a model with continuous dynamics, a calendar or a rate."""


ModelOrStream = SkipValidation[ModelJson | Annotated[str, Field(pattern=STREAM_ID_PATTERN)]]


class AlignBody(Body):
    reference: ModelOrStream
    """The model, or the id of the stream, whose labels are wanted."""
    model: ModelOrStream
    max_distance: Annotated[float, Field(ge=1e-6, le=1e6)] = MAX_DISTANCE
    """In standard deviations: states further apart are not paired."""


class ScoreReply(Closed):
    log_likelihood: float | None
    """Null if the model makes the values impossible."""
