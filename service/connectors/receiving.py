"""Storing a batch of series, each in its own stream."""

import logging
import time
from functools import partial
from typing import Any, get_args

from sohmm.service import metrics
from sohmm.service.connectors.batch import Batch, Outcome
from sohmm.service.connectors.defaults import Defaults
from sohmm.service.connectors.remote_write import MetricTypes
from sohmm.service.connectors.series import Series
from sohmm.service.problems import problem_of
from sohmm.service.samples import Samples, append_samples
from sohmm.service.streams import Streams

_SERIES_AT_ONCE = 500  # enough to share a commit; each is held from other requests meanwhile
_LATE = "values older than its last, which a stream cannot take"
_LOG_SECONDS = 60.0

_log = logging.getLogger("sohmm")


class Intake:
    def __init__(self, streams: Streams, defaults: Defaults) -> None:
        self.types = MetricTypes()
        self._streams, self._defaults = streams, defaults
        self._next_warning = 0.0
        for protocol in ("remote_write", "line_protocol"):
            metrics.declare(metrics.SAMPLES, protocol, get_args(Outcome))

    async def store(self, batch: Batch, protocol: str) -> None:
        """Return once all that can be stored is durable. After a failure, a retry is safe."""
        wanted = []
        for series in batch.series.values():
            if self._defaults.ignores(series.id, series.tags):
                batch.counts["left_out"] += len(series.times)
            elif series.times:
                settings = partial(self._settings, series)
                samples = Samples(series.id, series.times, series.values, series.tags, settings)
                if series.guess is not None:
                    samples.guessed = partial(self._settings, series, series.guess)
                wanted.append(samples)
        late = []
        for start in range(0, len(wanted), _SERIES_AT_ONCE):
            part = wanted[start : start + _SERIES_AT_ONCE]
            for sent, taken in zip(part, await append_samples(self._streams, part), strict=True):
                if isinstance(taken, Exception):
                    _refuse(batch, sent, taken)
                    continue
                batch.counts["stored"] += taken.added
                batch.counts["repeated"] += taken.repeated
                if taken.late:
                    late.append((sent.id, taken.late))
        for stream_id, count in late:  # last, so that graver causes are the ones shown
            batch.refuse(stream_id, count, _LATE, "late")
        self._report(batch, protocol)

    def _settings(self, series: Series, guess: dict[str, Any] | None = None) -> dict[str, Any]:
        implied = series.settings() if guess is None else guess
        return implied | self._defaults.settings(series.id, series.tags)

    def _report(self, batch: Batch, protocol: str) -> None:
        for outcome, count in batch.counts.items():
            metrics.SAMPLES.labels(protocol, outcome).inc(count)
        if batch.causes and time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _LOG_SECONDS
            _log.warning("%s: %r", protocol, batch.refusal("refused", "over_limit", "late"))


def _refuse(batch: Batch, sent: Samples, error: Exception) -> None:
    problem = problem_of(error)
    outcome: Outcome = "over_limit" if problem["status"] == 409 else "refused"
    batch.refuse(sent.id, len(sent.times), problem["detail"], outcome)
