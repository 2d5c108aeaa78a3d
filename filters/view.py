"""What can be read from a stream. Nothing here changes it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sohmm.filters.arrays import Flags, Floats
from sohmm.filters.engine import hindsight, reports
from sohmm.filters.engine.engine import Engine
from sohmm.filters.engine.hindsight import Stretch
from sohmm.filters.engine.summary import summary
from sohmm.filters.errors import InputError
from sohmm.filters.forecasting import forecast
from sohmm.filters.forms import checks, durations, inputs
from sohmm.filters.forms.indices import index_of, times_of
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.results import (
    Diagnostics,
    Forecast,
    Hindsight,
    StateCount,
    States,
    Values,
)
from sohmm.filters.forms.settings import Settings
from sohmm.filters.forms.times import require_order, to_seconds
from sohmm.filters.forms.transform import Transform, without_codes
from sohmm.filters.inference.effects import is_no_reading
from sohmm.filters.snapshots import container

# Values times columns times particles that take well under a millisecond.
_QUICK_WORK = 1024


class View:
    """The reading half of `OnlineHMM`."""

    _engine: Engine

    def __repr__(self) -> str:
        return summary(type(self).__name__, self._engine)

    def parse(self, values: Any) -> Values:
        """Check values and return them in normal form, without taking them."""
        return self._parse(values)[0]

    def _parse(self, values: Any) -> tuple[Values, Form]:
        is_declared = self.settings.family == "categorical" or bool(self.settings.initial_model)
        parsed, form = inputs.parse(values, self._engine.form, is_declared)
        if isinstance(parsed, np.ndarray):
            is_known = form.dimension == self._engine.form.dimension
            transform = self._engine.transform if is_known else Transform.of(self.settings, form)
            transform.check(parsed.reshape(len(parsed), form.dimension or 1))
        return parsed, form

    def has_reading(self, values: Floats) -> Flags:
        """Which rows of numbers have more than inputs, missing values and codes for no reading."""
        transform, (lows, highs) = self._engine.transform, self._engine.live.window.span
        found = np.zeros(len(values), bool)
        for j, low, high in zip(transform.modelled, lows.tolist(), highs.tolist(), strict=True):
            column = values.reshape(len(values), -1)[:, j]
            if transform.kind:
                found |= ~np.isnan(without_codes(column))
            else:
                outside = np.unique(column[(column < low) | (column > high)])
                codes = [value for value in outside if is_no_reading(value, low, high)]
                found |= ~(np.isnan(column) | np.isin(column, codes))
        return found

    def is_quick(self, n: int = 1) -> bool:
        """Whether the next `n` values should take well under a millisecond."""
        engine = self._engine
        work = n * len(engine.live.constant) * engine.live.rules.owner_budget
        return work <= _QUICK_WORK and not engine.review_is_near(n)

    def state_count(self) -> StateCount:
        """The number of confirmed states, a posterior of that, and when it changed."""
        return reports.state_count(self._engine)

    def forecast(
        self,
        horizon: int = 10,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        *,
        step: float | str | None = None,
        inputs: Mapping[str, Any] | None = None,
    ) -> Forecast:
        """Predict the next `horizon` values; in continuous time, `step` seconds apart.

        `inputs` gives an input's value at each step, or one for all; the others hold their last.
        """
        ahead = forecast.forecast(
            self._engine, horizon, quantiles, durations.read(step, "step"), inputs
        )
        return replace(ahead, columns=self.columns)

    def states(self) -> States:
        """Every label issued, what it stands for, and the chances of moving between them."""
        return replace(reports.states(self._engine), columns=self.columns)

    def hindsight(
        self,
        values: Any,
        times: Any = None,
        *,
        start: int = 0,
        restarts: Iterable[int] = (),
        detail: bool = True,
    ) -> Hindsight:
        """Label the stream's own values from index `start` with the current model.

        `restarts` are the indices that came with `new_sequence`. Without `detail`, the
        probabilities of the other states are left out, which saves memory.
        """
        stretch, parsed, form = self._stretch(values, times_of(values, times), start, restarts)
        labels = hindsight.hindsight(self._engine, stretch, detail)
        labels.time, labels.value, labels.columns = stretch.times, parsed, form.columns
        labels.index, labels.names = index_of(values), self._named()
        return labels

    def _named(self) -> dict[int, str]:
        return {label: name for label, name in self.names.items() if name is not None}

    def _stretch(
        self, values: Any, times: Any, start: int, restarts: Iterable[int]
    ) -> tuple[Stretch, Values, Form]:
        """Values as modelled and as given, and the stream's form with any symbols that are new."""
        start = checks.whole_number("start", start, 0, 2**53)
        if not isinstance(restarts, Iterable):
            raise InputError("restarts must list indices")
        parsed, form = self._parse(values)
        if form.dimension != self._engine.form.dimension:
            raise InputError("this takes the stream's own values, and it has had none yet")
        encoded = inputs.encode(parsed, form)
        seconds = to_seconds(times, len(encoded))
        if times is None and self.settings.transform == "rate" and self.last_time is not None:
            raise InputError("this stream's rates are by the second, so give the values' times")
        is_restart = np.isin(start + np.arange(len(encoded)), list(restarts))
        if self.settings.dynamics == "continuous":
            require_order(seconds, None, is_restart)
        transform = Transform.of(self.settings, form)
        encoded = transform.apply(encoded, seconds, is_restart)
        return Stretch(encoded, seconds, start, is_restart), parsed, form

    def model(self) -> dict[str, Any]:
        """The current model as JSON, which `initial_model` and the batch tools take."""
        from sohmm.filters.portable.export import describe

        return describe(self._engine).to_json()

    def diagnostics(self) -> Diagnostics:
        return reports.diagnostics(self._engine)

    def to_bytes(self) -> bytes:
        """A checkpoint of bounded size, from which the stream continues bit for bit."""
        return container.save(self._engine)

    def inferred(self) -> dict[str, Any]:
        """The settings in force now, whether declared or chosen from the data."""
        live, form, learner = self._engine.live, self._engine.form, self._engine.learner
        cycles, counted = learner.baseline.in_force, len(live.window.season)
        if cycles and learner.baseline.spacing:
            counted = round(cycles[0].seconds / learner.baseline.spacing)
        return {
            "family": form.family,
            "columns": form.columns,
            "dimension": form.dimension,
            "ar_order": self.settings.ar_order
            or int(live.window.spans[learner.model.lag_features()]),
            "period": self.settings.period or (counted > 1) * counted,
            "cycles": [durations.to_text(cycle.seconds) for cycle in cycles],
            "min_duration": self.settings.min_duration or 1,
            "particles": live.rules.owner_budget,
        }

    @property
    def settings(self) -> Settings:
        return self._engine.settings

    @property
    def t(self) -> int:
        """The index of the latest observation, -1 before the first."""
        return self._engine.t

    @property
    def last_time(self) -> float | None:
        time = self._engine.clock.time
        return None if math.isnan(time) else time

    @property
    def state(self) -> int | None:
        return self._engine.live.published.leader or None

    @property
    def count(self) -> int:
        return self._engine.live.published.count

    @property
    def family(self) -> str | None:
        return self._engine.form.family

    @property
    def columns(self) -> list[str] | None:
        return self._engine.form.columns

    @property
    def names(self) -> dict[int, str | None]:
        """Every label ever issued, with its name."""
        return {label: entry.name for label, entry in self._engine.registry.entries.items()}

    @property
    def revision(self) -> int:
        """Rises whenever labels, names or `learning` change, which a replay would not redo."""
        return self._engine.registry.revision

    @property
    def events_issued(self) -> int:
        return self._engine.registry.events_issued

    @property
    def nbytes(self) -> int:
        """Roughly the memory held."""
        return self._engine.footprint()
