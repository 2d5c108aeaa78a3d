"""The series of one request, and the account of every sample in it."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from sohmm.service.connectors.series import Series
from sohmm.service.errors import ProblemError
from sohmm.service.limits import MAX_BATCH, MAX_BODY_BYTES
from sohmm.service.wild_times import WILD_SECONDS

Outcome = Literal["stored", "repeated", "late", "left_out", "stale", "refused", "over_limit"]

MAX_SERIES = 50_000
_CAUSES_SHOWN = 3


@dataclass
class Batch:
    series: dict[str, Series] = field(default_factory=dict)
    counts: Counter[Outcome] = field(default_factory=Counter)
    causes: list[str] = field(default_factory=list)
    """Why the first few refusals were made."""
    now: float = field(default_factory=time.time)
    _size: int = 0
    _tag_size: int = 0  # can far exceed the body's, since a line's tags go to each of its fields

    def open(self, series: Series) -> Series:
        """Return the batch's own entry, since a series may come more than once."""
        found = self.series.setdefault(series.id, series)
        if found is series:
            check_size(len(self.series), MAX_SERIES, "series")
            self._tag_size += sum(len(name) + len(text) for name, text in series.tags.items())
            check_size(self._tag_size, MAX_BODY_BYTES, "characters in the tags of its series")
        return found

    def add(self, series: Series, seconds: float, value: Any) -> None:
        self._size += 1
        check_size(self._size, MAX_BATCH, "samples")
        if seconds > self.now + WILD_SECONDS:
            self.refuse(series.id, 1, f"the time {seconds:.0f} is over a day ahead of this server")
        else:
            series.times.append(seconds)
            series.values.append(value)

    def refuse(self, what: str, samples: int, cause: str, outcome: Outcome = "refused") -> None:
        self.counts[outcome] += samples
        if len(self.causes) < _CAUSES_SHOWN:
            self.causes.append(f"{what}: {cause}")

    def refusal(self, *outcomes: Outcome) -> str | None:
        """Describe the samples that met these outcomes, if any did."""
        count = sum(self.counts[outcome] for outcome in outcomes)
        if not count:
            return None
        return (
            f"partial write: {count:,} of {self.counts.total():,} samples were not stored, "
            f"and the others need not be sent again. {'; '.join(self.causes)}"
        )


def check_size(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ProblemError(413, f"a request takes at most {limit:,} {what}; send smaller batches")
