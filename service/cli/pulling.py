"""The work of `sohmm pull`: query page by page, and pass each on as remote write."""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from cramjam import snappy

from sohmm.filters.forms.words import counted
from sohmm.service.cli.client import Client, RefusalError
from sohmm.service.cli.errors import CommandError, PassingError
from sohmm.service.cli.terminal import note, progress_bar
from sohmm.service.connectors import prometheus
from sohmm.service.connectors.prometheus import Prometheus, Result, TooMuchError
from sohmm.service.connectors.prompb import WriteRequest
from sohmm.service.connectors.series import prometheus_id

_MOST_POINTS = 10_000  # a series in a page: Prometheus refuses over 11,000
_PAGE_SAMPLES = 500_000  # about 100 MB once parsed
_REQUEST_SAMPLES, _REQUEST_SERIES = 40_000, 500
_EXPRESSION_STEP, _USUAL_SCRAPE = 60_000, 15_000
# A scrape is dated by its start and seen after its end, which by default is within ten seconds.
_SETTLING_MS = 10_000
_HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}


class Puller:
    def __init__(self, source: Prometheus, client: Client, arguments: argparse.Namespace) -> None:
        self._source, self._client, self._arguments = source, client, arguments
        self._is_raw = arguments.step is None and prometheus.is_selector(arguments.query)
        usual = _USUAL_SCRAPE if self._is_raw else _EXPRESSION_STEP
        self._step = usual if arguments.step is None else max(round(arguments.step * 1000), 1)
        self._points = _MOST_POINTS
        self._counts: Counter[str] = Counter()
        self._seen: set[str] = set()
        self._begun_already: list[str] = []
        self._refusal: str | None = None

    def pull(self) -> int:
        """Return the exit status."""
        arguments = self._arguments
        self._client.get("/v1/streams", limit=1)  # so that a missing server is known at once
        self._external, self._types = self._source.external_labels(), self._source.types()
        now = round(time.time() * 1000)
        # Points at multiples of the step are the same in every run, which so repeats no value.
        self._next = -(-(now - round(arguments.since * 1000)) // self._step) * self._step
        self._fit(len(self._source.evaluated(arguments.query, now, now, self._step)))
        with progress_bar("pull", now - self._next, quiet=arguments.quiet, unit="") as bar:
            bar.bar_format = "{l_bar}{bar}| {elapsed}<{remaining}"
            self._catch_up(now - _SETTLING_MS * (arguments.follow or not self._is_raw), bar.update)
        status = self._report()
        while arguments.follow:
            time.sleep(min(self._step, _USUAL_SCRAPE) / 1000)
            try:
                self._catch_up(round(time.time() * 1000) - _SETTLING_MS, lambda _: None)
            except (PassingError, RefusalError) as error:
                if isinstance(error, RefusalError) and error.status < 500:
                    raise
                note(f"sohmm pull: {error}; trying again")
        return status

    def _catch_up(self, end: int, advance: Callable[[int], object]) -> None:
        query, step = self._arguments.query, self._step
        while (start := self._next) <= end:
            last = min(start + self._points * step - 1, end)
            try:
                if self._is_raw:
                    page = self._source.scraped(query, start, last)
                else:
                    last -= (last - start) % step
                    page = self._source.evaluated(query, start, last, step)
            except TooMuchError:
                if last - start < step:
                    raise
                self._points = (last - start + step) // step // 2
                continue
            self._fit(len(page))
            self._send(self._named(page))
            self._next = last + (1 if self._is_raw else step)
            advance(self._next - start)

    def _fit(self, series: int) -> None:
        self._points = max(min(self._points, _PAGE_SAMPLES // max(series, 1)), 1)

    def _named(self, page: list[Result]) -> dict[str, Result]:
        """Label each series as remote write would, and tell an expression from its metric."""
        arguments, named = self._arguments, {}
        for result in page:
            labels = self._external | result.labels
            if arguments.name or "__name__" not in labels or prometheus.is_shifted(arguments.query):
                labels["__name__"] = arguments.name or arguments.query.strip()
            labels = {k: v for k, v in sorted((labels | dict(arguments.tag)).items()) if v}
            if (stream_id := prometheus_id(labels)) in named:
                raise CommandError(f"--name or --tag makes two series the same: {stream_id}")
            named[stream_id] = Result(labels, result.points)
        return named

    def _send(self, page: dict[str, Result]) -> None:
        late = self._counts["late"]
        for request in self._requests(page):
            body = bytes(snappy.compress_raw(request.SerializeToString()))
            try:
                header = self._client.post("/api/v1/write", body, _HEADERS).headers
                pairs = (
                    one.split("=") for one in header.get("Sohmm-Samples", "").split(", ") if one
                )
                self._counts.update({outcome: int(count) for outcome, count in pairs})
            except RefusalError as refusal:
                if "samples" not in refusal.problem:
                    raise
                self._counts.update(refusal.problem["samples"])
                if self._refusal is None:
                    note(f"sohmm pull: {refusal}")
                self._refusal = str(refusal)
        if self._counts["late"] > late:
            fresh = {name: one for name, one in page.items() if name not in self._seen}
            self._begun_already += [name for name, one in fresh.items() if self._lacks(name, one)]
        self._seen.update(page)

    def _requests(self, page: dict[str, Result]) -> Iterator[Any]:
        request, size = WriteRequest(), 0
        for result in page.values():
            for first in range(0, len(result.points), _MOST_POINTS):
                series, name = request.timeseries.add(), result.labels.get("__name__")
                for label, text in result.labels.items():
                    series.labels.add(name=label, value=text)
                for moment, value in result.points[first : first + _MOST_POINTS]:
                    series.samples.add(timestamp=moment, value=value)
                if name in self._types:
                    request.metadata.add(metric_family_name=name, type=self._types[name])
                size += len(series.samples)
                if size >= _REQUEST_SAMPLES or len(request.timeseries) >= _REQUEST_SERIES:
                    yield request
                    request, size = WriteRequest(), 0
        if size:
            yield request

    def _lacks(self, stream_id: str, result: Result) -> bool:
        """Whether the stream began after this series did, so that its past cannot be added."""
        stream = self._client.stream(stream_id)
        if stream is None or stream["first_t"] or not result.points:
            return False
        times = self._client.get(f"/v1/streams/{stream_id}/history", limit=1)["time"]
        return bool(times and times[0] and times[0] * 1000 > result.points[0][0] + self._step)

    def _report(self) -> int:
        counts, arguments = self._counts, self._arguments
        if not self._seen and not arguments.follow:
            raise CommandError("the query gave no series in that time")
        if not arguments.quiet:
            held, left_out = counts["repeated"] + counts["late"], counts["left_out"]
            parts = [f"{counted(counts['stored'], 'sample')} stored, of {len(self._seen):,} series"]
            parts += [f"{held:,} from times that their streams had passed"] * (held > 0)
            parts += [f"{left_out:,} left out"] * (left_out > 0)
            note("; ".join(parts))
        if self._begun_already:
            note(
                f"sohmm pull: {counted(len(self._begun_already), 'stream')} began too late to take "
                f"this past, such as {self._begun_already[0]}. To load it, stop what feeds them, "
                "delete them and pull again"
            )
        return int(bool(self._begun_already or self._refusal))
