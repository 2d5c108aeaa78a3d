"""Reading Prometheus remote write 1.0."""

import logging
import math
import re
import struct
from collections.abc import Mapping
from email.message import Message
from functools import partial
from typing import Any

from cramjam import DecompressionError, snappy
from google.protobuf.message import DecodeError

from sohmm.service.bodies import check_size as check_bytes
from sohmm.service.connectors.batch import MAX_SERIES, Batch, check_size
from sohmm.service.connectors.prompb import COUNTER, GAUGE, WriteRequest
from sohmm.service.connectors.series import Series, prometheus_id
from sohmm.service.errors import ProblemError
from sohmm.service.limits import MAX_BATCH, MAX_BODY_BYTES

_STALE = struct.pack("<Q", 0x7FF0000000000002)  # the NaN that says a series has ended
_COUNTER_NAME = re.compile(r"[\w:]+_(total|count|sum)")
_BUCKET_NAME = re.compile(r"[\w:]+_g?bucket")
# Streams of our own metrics, or of the alerts raised on them, would breed more of both.
_FEEDBACK_NAME = re.compile(r"sohmm_\w+|ALERTS|ALERTS_FOR_STATE")
_MOST_TYPES, _LONGEST_NAME = 100_000, 256

_log = logging.getLogger("sohmm")


class MetricTypes:
    """Which metrics are counters: as the sender has declared, or else as their names suggest.

    Prometheus declares types once a minute, apart from the samples and often after the first.
    """

    def __init__(self) -> None:
        self._is_counter: dict[str, bool] = {}

    def declare(self, name: str, kind: int) -> None:
        if kind not in (COUNTER, GAUGE):
            return
        if self._is_counter.get(name) is (kind == GAUGE):
            _log.warning(
                "%r is a %s, against its name. Its streams are put right if they are young and "
                "have one state. Delete any other, and the next sample makes it again",
                name,
                "gauge" if kind == GAUGE else "counter",
            )
        self._remember(name, kind == COUNTER)

    def settings(self, name: str) -> dict[str, Any]:
        is_counter = self._is_counter.get(name, bool(_COUNTER_NAME.fullmatch(name)))
        self._remember(name, is_counter)
        return _implied(is_counter)

    def wrong_guess(self, name: str) -> dict[str, Any] | None:
        """The settings that a name suggests, if the sender has declared otherwise."""
        seems_counter = bool(_COUNTER_NAME.fullmatch(name))
        is_wrong = self._is_counter.get(name, seems_counter) != seems_counter
        return _implied(seems_counter) if is_wrong else None

    def _remember(self, name: str, is_counter: bool) -> None:
        has_room = len(self._is_counter) < _MOST_TYPES or name in self._is_counter
        if has_room and len(name) <= _LONGEST_NAME:
            self._is_counter[name] = is_counter


def _implied(is_counter: bool) -> dict[str, Any]:
    return {"transform": "rate"} if is_counter else {}


def check_headers(headers: Mapping[str, str]) -> None:
    """A sender of version 2.0 takes a 415 to mean that it should use 1.0."""
    media = Message()
    media["content-type"] = headers.get("content-type", "application/x-protobuf")
    message = media.get_param("proto", "prometheus.WriteRequest")
    if (media.get_content_type(), message) != ("application/x-protobuf", "prometheus.WriteRequest"):
        raise ProblemError(
            415,
            "this is remote write 1.0: send application/x-protobuf, "
            "with protobuf_message left at prometheus.WriteRequest",
        )
    if headers.get("content-encoding", "snappy").lower() != "snappy":
        raise ProblemError(415, "remote write needs Content-Encoding: snappy")


def unpacked_size(packed: bytes) -> int:
    """What the block's header promises, which is known before any memory is taken."""
    try:
        size: int = snappy.decompress_raw_len(packed)
    except DecompressionError as error:
        raise _malformed(error) from None
    check_bytes(size, MAX_BODY_BYTES, "the unpacked body")
    return size


def read(packed: bytes, types: MetricTypes) -> Batch:
    try:
        request = WriteRequest.FromString(bytes(snappy.decompress_raw(packed)))
    except (DecompressionError, DecodeError) as error:
        raise _malformed(error) from None
    check_size(len(request.timeseries), MAX_BATCH, "samples")
    check_size(sum(len(sent.samples) for sent in request.timeseries), MAX_BATCH, "samples")
    check_size(len(request.metadata), MAX_SERIES, "metric types")
    for metadata in request.metadata:
        types.declare(metadata.metric_family_name, metadata.type)
    batch = Batch()
    for sent in request.timeseries:
        if sent.samples:  # exemplars and native histograms come in series without any
            _add(batch, sent, types)
    return batch


def _add(batch: Batch, sent: Any, types: MetricTypes) -> None:
    labels = {label.name: label.value for label in sent.labels}
    tags = {name: value for name, value in labels.items() if value}  # an empty label is no label
    name = tags.get("__name__", "")
    if not tags or len(labels) < len(sent.labels):
        batch.refuse(prometheus_id(tags), len(sent.samples), "it has no labels, or repeats one")
    elif ("le" in tags and _BUCKET_NAME.fullmatch(name)) or _FEEDBACK_NAME.fullmatch(name):
        batch.counts["left_out"] += len(sent.samples)
    else:
        settings, guess = partial(types.settings, name), types.wrong_guess(name)
        series = batch.open(Series(prometheus_id(tags), tags, settings, guess))
        for sample in sent.samples:
            if math.isfinite(value := sample.value):
                batch.add(series, sample.timestamp / 1000, value)
            elif struct.pack("<d", value) == _STALE:
                batch.counts["stale"] += 1
            else:
                batch.add(series, sample.timestamp / 1000, None)


def _malformed(error: Exception) -> ProblemError:
    return ProblemError(400, f"the body is not a WriteRequest in snappy's block format: {error}")
