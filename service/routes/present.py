"""Questions to a stream's model as it is now."""

from collections.abc import Callable

from fastapi import Request, Response

from sohmm.filters.forms.results import Diagnostics, StateCount, States
from sohmm.filters.online import OnlineHMM
from sohmm.filters.portable.description import Description
from sohmm.service.replies import json_reply
from sohmm.service.routes.common import StreamId, new_router, streams_of

router = new_router("Read")


@router.get("/v1/streams/{id}/state-count", response_model=StateCount)
async def get_state_count(request: Request, id: StreamId) -> Response:
    """How many states there are, how sure that is, and when the count changed."""
    return await _answer(request, id, lambda engine: engine.state_count())


@router.get("/v1/streams/{id}/states", response_model=States)
async def get_states(request: Request, id: StreamId) -> Response:
    """What each label stands for, and the chances of moving between them."""
    return await _answer(request, id, lambda engine: engine.states())


@router.get("/v1/streams/{id}/model", response_model=Description)
async def get_model(request: Request, id: StreamId) -> Response:
    """The current model, in the form that `initial_model` and the batch tools take."""
    return await _answer(request, id, lambda engine: engine.model())


@router.get("/v1/streams/{id}/diagnostics", response_model=Diagnostics)
async def get_diagnostics(request: Request, id: StreamId) -> Response:
    """Calibration, effective sample size, stationary distribution and eigenvalues."""
    return await _answer(request, id, lambda engine: engine.diagnostics())


async def _answer(request: Request, id: str, question: Callable[[OnlineHMM], object]) -> Response:
    return await streams_of(request).read(id, lambda engine: json_reply(question(engine)))
