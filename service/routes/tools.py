"""The batch tools. They run on a few threads of their own, and hold no stream while they work."""

import asyncio
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import Request, Response

from sohmm.filters.errors import InputError
from sohmm.filters.portable.reading import read
from sohmm.filters.tools import alignment, fitting, scoring
from sohmm.filters.tools.budget import Budget
from sohmm.service import bodies
from sohmm.service.errors import ProblemError
from sohmm.service.limits import STREAM_ID_PATTERN
from sohmm.service.replies import json_reply
from sohmm.service.routes import openapi
from sohmm.service.routes.common import new_router, streams_of
from sohmm.service.routes.model_schemas import AlignBody, FitBody, ScoreBody, ScoreReply, ValuesBody

router = new_router("Batch tools")

MAX_NUMBERS = 1_000_000  # values times columns
MAX_SEQUENCES = 10_000
MAX_CELLS = 2**23  # values times states, which take 24 bytes each
MAX_WAITING = 16  # requests in each lane, those at work included
_WATCH_SECONDS = 0.5  # between looks at whether the client is still there

Job = Callable[[dict[str, Any], Budget], object]


class Lane:
    """Runs one kind of job in turn, so that however many are sent they take one core."""

    def __init__(self, name: str, work: float) -> None:
        self._thread, self._work = ThreadPoolExecutor(1, f"sohmm-{name}"), work
        self._name, self._waiting = name, 0

    async def run(self, request: Request, job: Job) -> Response:
        body, budget = await bodies.read_bytes(request), Budget(self._work, MAX_CELLS)
        if self._waiting >= MAX_WAITING:
            raise ProblemError(429, f"{MAX_WAITING} {self._name} requests are waiting already")
        self._waiting += 1
        reply = None
        try:
            await streams_of(request).kernels.ready.wait()
            reply = asyncio.get_running_loop().run_in_executor(
                self._thread, lambda: json_reply(job(bodies.parse_json(body), budget))
            )
            while not (await asyncio.wait([reply], timeout=_WATCH_SECONDS))[0]:
                if await request.is_disconnected():
                    raise ProblemError(400, "the connection closed before the work ended")
            return reply.result()
        finally:
            self._waiting, budget.cancelled = self._waiting - 1, True
            if reply is not None:
                reply.cancel()


# Work is counted in about nanoseconds. Fits have a lane of their own, as they take the longest.
_FITS, _OTHERS = Lane("fit", 3e10), Lane("score or align", 5e9)

_VALUES = [0.1, -0.3, 0.2, 0.0, 5.2, 4.9, 5.1, 4.7, 0.3, -0.1]


def _example(*means: float) -> dict[str, Any]:
    states = [{"label": k + 1, "mean": mean, "sd": 0.2} for k, mean in enumerate(means)]
    transitions = [[0.9, 0.1], [0.1, 0.9]]
    return {"family": "real", "initial": [0.5, 0.5], "transitions": transitions, "states": states}


@router.post(
    "/v1/fit",
    response_model=fitting.Fit,
    openapi_extra=openapi.json_body(
        FitBody,
        {
            "Two states": {"values": _VALUES, "n_states": 2},
            "A fleet's counts": {
                "sequences": [[2, 3, 1, 20, 24, 19], [22, 18, 2, 4, 2, 21]],
                "family": "counts",
            },
        },
    ),
)
async def fit_model(request: Request) -> Response:
    """Maximum likelihood for the standard HMM. Starts that differ by labels are one optimum."""

    def job(content: dict[str, Any], budget: Budget) -> object:
        body = FitBody.model_validate(content)
        _check_size(body, len(body.columns or []))
        return fitting.fit(**{name: got for name, got in body if got is not None}, budget=budget)

    return await _FITS.run(request, job)


@router.post(
    "/v1/score",
    response_model=ScoreReply,
    openapi_extra=openapi.json_body(
        ScoreBody, {"Values": {"model": _example(0, 5), "values": _VALUES}}
    ),
)
async def score_values(request: Request) -> Response:
    """The log likelihood of values under a model."""

    def job(content: dict[str, Any], budget: Budget) -> object:
        body = ScoreBody.model_validate(content)
        model = read(body.model)
        _check_size(body, model.form.dimension or 1)
        return {"log_likelihood": scoring.score(**dict(body, model=model), budget=budget)}

    return await _OTHERS.run(request, job)


@router.post(
    "/v1/align",
    response_model=alignment.Alignment,
    openapi_extra=openapi.json_body(
        AlignBody,
        {
            "Two models": {"reference": _example(0, 5), "model": _example(5.1, 0.1)},
            "Two streams": {"reference": "example", "model": "example-b"},
        },
    ),
)
async def align_models(request: Request) -> Response:
    """Which of the model's states is which of the reference's. Either may be a stream's id."""
    loop, streams = asyncio.get_running_loop(), streams_of(request)

    def model_of(field: str, given: object) -> object:
        if not isinstance(given, str):
            return given
        if not re.fullmatch(STREAM_ID_PATTERN, given):
            raise InputError(f"{field} must be a model or the id of a stream")
        reading = streams.read(given, lambda engine: engine.model())
        return asyncio.run_coroutine_threadsafe(reading, loop).result()

    def job(content: dict[str, Any], _: Budget) -> object:
        body = AlignBody.model_validate(content)
        reference, model = model_of("reference", body.reference), model_of("model", body.model)
        return alignment.align(reference, model, max_distance=body.max_distance)

    return await _OTHERS.run(request, job)


def _check_size(body: ValuesBody, columns: int) -> None:
    """Before any array is made, since a null stands for a whole row of one."""
    sequences: list[Any] = body.sequences if isinstance(body.sequences, list) else [body.values]
    if len(sequences) > MAX_SEQUENCES:
        raise InputError(f"sequences may list at most {MAX_SEQUENCES:,}")
    sequences = [sequence for sequence in sequences if isinstance(sequence, list)]
    first = next((row for sequence in sequences for row in sequence if row is not None), None)
    columns = max(columns, len(first) if isinstance(first, list | Mapping) else 1)
    if columns * sum(map(len, sequences)) > MAX_NUMBERS:
        raise InputError(f"values times columns may be {MAX_NUMBERS:,} at most")
