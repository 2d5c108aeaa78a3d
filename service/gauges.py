"""Each stream's series in /metrics. They come from the database, so replicas agree on them."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from typing import NamedTuple

import numpy as np
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sohmm.filters.errors import InputError, NotEnoughDataError
from sohmm.service.connectors.series import labels_of
from sohmm.service.errors import ProblemError
from sohmm.service.storage.rows import Head
from sohmm.service.stream import Stream
from sohmm.service.streams import Streams

_FROM_HEAD: dict[str, tuple[str, Callable[[Head], float | None]]] = {
    "state": ("The current label, or 0 while there is none.", lambda head: head.state or 0),
    "states": ("States confirmed and active.", lambda head: head.state_count),
    "states_born": ("Labels ever issued.", lambda head: head.states_born),
    "novel_states": ("Labels issued for values never seen before.", lambda head: head.novel_states),
    "observations": ("Observations ever taken.", lambda head: head.t + 1),
    "last_update_timestamp_seconds": ("When values last arrived.", lambda head: head.updated_at),
    "last_change_timestamp_seconds": ("When the state last changed.", lambda head: head.changed_at),
    "anomaly_score": ("That of the latest scored value.", lambda head: head.anomaly_score),
}
_QUANTILES = {"expected_low": 0.05, "expected": 0.5, "expected_high": 0.95}
_OWN_LABELS = ("stream", "state_name", "column")
_FORECAST_SECONDS = 2.0  # of a scrape, which Prometheus gives up after ten


class Band(NamedTuple):
    column: str | None
    quantiles: Sequence[float]


_NONE: tuple[int, list[Band]] = (0, [])


class Bands:
    """Forecasts of the next value. Each needs its engine, so it is kept until the stream moves."""

    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self._kept: dict[int, tuple[int, list[Band]]] = {}  # by incarnation, with the version
        self._renewing: asyncio.Task[None] | None = None

    async def of(self, heads: Sequence[Head]) -> dict[str, list[Band]]:
        """What is not renewed in time, as behind a backfill, is given as it was."""
        if self._streams.kernels.ready.is_set():
            if self._renewing is None or self._renewing.done():
                # In a context of its own, it is not given up with the request that began it.
                self._renewing = asyncio.create_task(self._renew(heads), context=Context())
            await asyncio.wait([self._renewing], timeout=_FORECAST_SECONDS)
        return {head.id: self._kept.get(head.incarnation, _NONE)[1] for head in heads}

    async def _renew(self, heads: Sequence[Head]) -> None:
        self._kept = {head.incarnation: self._kept.get(head.incarnation, _NONE) for head in heads}
        for head in heads:
            if self._kept[head.incarnation][0] != head.version:
                bands = []
                with suppress(ProblemError, NotEnoughDataError, InputError):
                    bands = await self._streams.use(
                        head.id, _bands, is_quick=_is_quick, may_be_shed=True
                    )
                self._kept[head.incarnation] = head.version, bands
                await asyncio.sleep(0)


def _is_quick(stream: Stream) -> bool:
    return stream.engine.is_quick(0)


def _bands(stream: Stream) -> list[Band]:
    engine = stream.engine
    if engine.family == "categorical":
        return []
    [step] = engine.forecast(1, list(_QUANTILES.values())).steps
    quantiles = np.array(list((step.quantiles or {}).values()), float)
    if quantiles.ndim == 1:
        return [Band(None, quantiles.tolist())]
    names = engine.columns or map(str, range(quantiles.shape[1]))
    return [Band(*column) for column in zip(names, quantiles.T.tolist(), strict=True)]


class Gauges(Collector):
    """`total` is the number of streams, or None if the database did not answer."""

    def __init__(
        self, heads: Sequence[Head], total: int | None, bands: Mapping[str, list[Band]]
    ) -> None:
        self._heads, self._total, self._bands = heads, total, bands

    def collect(self) -> Iterable[GaugeMetricFamily]:
        is_up = self._total is not None
        yield GaugeMetricFamily("sohmm_database_up", "1 if the database answered.", int(is_up))
        if self._total is None:
            return
        yield GaugeMetricFamily("sohmm_streams", "Streams in the database.", self._total)
        yield GaugeMetricFamily(
            "sohmm_streams_omitted",
            "Streams without series here because of SOHMM_METRICS_STREAMS.",
            max(self._total - len(self._heads), 0),
        )
        meanings = {name: meaning for name, (meaning, _) in _FROM_HEAD.items()}
        meanings["state_info"] = "1, with the current state's name, or else its label."
        meanings |= {name: f"Quantile {q} of the next value." for name, q in _QUANTILES.items()}
        families = {
            name: GaugeMetricFamily(f"sohmm_stream_{name}", text) for name, text in meanings.items()
        }
        for head in self._heads:
            labels = {"stream": head.id} | labels_of(head.tags, _OWN_LABELS)
            for name, more, value in self._figures(head):
                if value is not None:
                    families[name].add_sample(families[name].name, labels | more, value)
        yield from families.values()

    def _figures(self, head: Head) -> Iterable[tuple[str, dict[str, str], float | None]]:
        for name, (_, figure) in _FROM_HEAD.items():
            yield name, {}, figure(head)
        if head.state is not None:
            yield "state_info", {"state_name": head.state_name or str(head.state)}, 1
        for column, quantiles in self._bands.get(head.id, ()):
            for name, value in zip(_QUANTILES, quantiles, strict=True):
                yield name, {} if column is None else {"column": column}, value
