"""Forecasts. A direct route."""

from fastapi import APIRouter, Request, Response

from sohmm.filters.errors import InputError
from sohmm.filters.forms import checks
from sohmm.filters.forms.results import Forecast
from sohmm.service.replies import json_reply
from sohmm.service.routes import openapi
from sohmm.service.routes.common import query_of, streams_of
from sohmm.service.routes.direct import checked_id
from sohmm.service.routes.schemas import ForecastQuery

router = APIRouter(tags=["Read"])

_QUICK_SIZE = 50  # steps times quantiles that are not worth a hop to a thread


@router.get(
    "/v1/streams/{id}/forecast",
    response_model=Forecast,
    openapi_extra={"parameters": [openapi.ID_PARAMETER, *openapi.query_parameters(ForecastQuery)]},
)
async def get_forecast(request: Request) -> Response:
    """The predictive distribution of the next values and states. 409 until there is enough data."""
    query = query_of(request, ForecastQuery)
    levels = _numbers("quantiles", query.quantiles) if query.quantiles else []
    inputs = _inputs(query.input) or None
    is_small = query.horizon * max(len(levels), 1) <= _QUICK_SIZE
    return await streams_of(request).read(
        checked_id(request.path_params["id"]),
        lambda engine: json_reply(
            engine.forecast(query.horizon, levels, step=query.step, inputs=inputs)
        ),
        is_quick=lambda stream: is_small and stream.engine.is_quick(0),
    )


def _numbers(field: str, text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise InputError(f"{field} must be numbers with commas between, as in 0.05,0.5") from None


def _inputs(given: list[str]) -> dict[str, list[float]]:
    inputs = {}
    for text in given:
        name, _, numbers = text.rpartition("=")
        if not name or name in inputs:
            raise InputError("input must name each input once, as in input=setpoint=40,60")
        inputs[name] = _numbers(f"input {checks.brief(name)}", numbers)
    return inputs
