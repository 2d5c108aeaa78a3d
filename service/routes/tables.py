"""Bodies that are tables, handed to the reader that the command line uses."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from email.message import Message
from functools import partial
from typing import Any

from fastapi import Request

from sohmm.filters.online import OnlineHMM
from sohmm.service.appending import Observations
from sohmm.service.errors import NoStreamError, ProblemError
from sohmm.service.files.options import FileError, Format, ReadOptions
from sohmm.service.limits import MAX_BATCH
from sohmm.service.routes.common import query_of, streams_of
from sohmm.service.routes.schemas import TableQuery

_FORMATS: dict[str, Format] = {
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "application/x-ndjson": "ndjson",
    "application/jsonl": "ndjson",
    # The reader knows these by their content.
    "application/gzip": "csv",
    "application/x-bzip2": "csv",
    "application/x-xz": "csv",
    "application/zip": "csv",
    "application/vnd.apache.parquet": "csv",
    "application/vnd.ms-excel": "csv",
    "application/vnd.oasis.opendocument.spreadsheet": "csv",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "csv",
}
_FOR_THE_STREAM = {"expected_t", "skip_seen", "skip_revised", "new_sequence", "detail"}


def is_table(request: Request) -> bool:
    return _media_type(request) in _FORMATS


async def read(request: Request, stream_id: str, body: bytes) -> Observations:
    query = query_of(request, TableQuery)
    header = Message()
    header["content-type"] = request.headers["content-type"]
    options = ReadOptions(
        in_query=True,
        encoding=header.get_content_charset(),
        form=_FORMATS[_media_type(request)],
        **query.model_dump(exclude=_FOR_THE_STREAM),
    )
    is_shapeless = True
    with suppress(NoStreamError):
        options, is_shapeless = await streams_of(request).read(stream_id, partial(_suit, options))

    def parse() -> Observations:
        from sohmm.service.files.reader import read_body  # DuckDB loads only if tables come

        try:
            table = read_body(body, options, max_rows=MAX_BATCH)
        except FileError as error:
            raise ProblemError(422, str(error), **error.members()) from None
        values: Any = table.values
        if is_shapeless and table.columns:  # a stream takes its column names from its first value
            values = values.tolist()
            values[0] = dict(zip(table.columns, values[0], strict=True))
        return Observations(values, table.times, **query.model_dump(include=_FOR_THE_STREAM))

    return await asyncio.to_thread(parse)


def _suit(options: ReadOptions, engine: OnlineHMM) -> tuple[ReadOptions, bool]:
    """Also returns whether the stream has yet to learn what its values look like."""
    suited = replace(
        options,
        family=engine.family,
        stream_columns=engine.columns,
        last_time=engine.last_time or 0,
        forward_time=engine.settings.dynamics == "continuous",
    )
    return suited, engine.inferred()["dimension"] is None


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()
