"""The public face of the engine."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sohmm.filters import limits
from sohmm.filters.arrays import Floats
from sohmm.filters.engine import hindsight, reports
from sohmm.filters.engine.engine import Engine
from sohmm.filters.errors import InputError
from sohmm.filters.forecasting import forecast
from sohmm.filters.forms import checks, inputs
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.results import (
    Batch,
    Detail,
    Diagnostics,
    Event,
    Forecast,
    Hindsight,
    StateCount,
    States,
    Update,
    Values,
)
from sohmm.filters.forms.settings import Settings
from sohmm.filters.forms.times import one_time, require_order, to_seconds
from sohmm.filters.forms.transform import Transform
from sohmm.filters.inference.layout import RESULT, Records
from sohmm.filters.snapshots import container

# Values times columns times particles that take well under a millisecond.
_QUICK_WORK = 1024
_FIGURES = [name for name in RESULT.names or () if name not in ("left", "onset")]


class OnlineHMM:
    """Finds regimes in a stream, one observation at a time, with labels that never change.

    Takes the fields of `Settings` as keywords; none is needed. Results do not depend on how the
    values are split into calls, and no reading method changes the model. Not thread-safe.
    """

    def __init__(self, **settings: Any) -> None:
        declared = Settings.from_dict(settings)
        family = declared.family or ("real" if declared.textbook else None)
        form = Form(family, len(declared.columns) if declared.columns else None, declared.columns)
        if declared.initial_model is None:
            self._adopt(Engine(declared, form))
        else:  # Only a stream that reads or writes a model waits for pydantic to load.
            from sohmm.filters.portable.start import start

            self._adopt(start(declared))

    def _adopt(self, engine: Engine) -> None:
        self._engine = engine
        self._one = np.empty((1, 1)), np.empty(1), np.empty(1, RESULT)

    def update(
        self, value: Any, time: Any = None, *, new_sequence: bool = False, detail: bool = False
    ) -> Update:
        """Take one number, vector, symbol or None, and return its live results."""
        engine, (values, times, results) = self._engine, self._one
        times[0] = one_time(time, "time")
        is_plain = engine.form.dimension == 1 and engine.form.family == "real"
        if is_plain and isinstance(value, float) and math.isfinite(value):
            values[0, 0] = value
            engine.transform.check(values)
            self._check_times(times, new_sequence)
        else:
            values = self._admit([value], times, new_sequence)[1]
        events, details = self._advance(values, times, new_sequence, results, detail)
        state, probability, count, new, log_predictive, score, _, _ = results.item(0)
        if math.isnan(score):
            log_predictive = score = None
        return Update(
            self._engine.t,
            state or None,
            probability,
            count,
            new,
            log_predictive,
            score,
            events,
            details[0] if details else None,
        )

    def update_many(
        self, values: Any, times: Any = None, *, new_sequence: bool = False, detail: bool = False
    ) -> Batch:
        """Take a list, array, Series or DataFrame, all of it or, if any is refused, none.

        A DatetimeIndex gives the times. `new_sequence` says that a new recording starts here.
        """
        index = getattr(values, "index", None)
        if times is None and getattr(getattr(index, "dtype", None), "kind", None) == "M":
            times = index
        seconds = to_seconds(times, _length(values))
        parsed, encoded = self._admit(values, seconds, new_sequence)
        results, first = np.empty(len(encoded), RESULT), self.t + 1
        events, details = self._advance(encoded, seconds, new_sequence, results, detail)
        figures = {name: results[name].copy() for name in _FIGURES}
        indices = np.arange(first, first + len(encoded))
        return Batch(
            indices, seconds, parsed, **figures, events=events, detail=details, columns=self.columns
        )

    def replay(
        self, values: Any, times: Any = None, *, new_sequence: bool = False, events_issued: int
    ) -> None:
        """Catch up on values whose results are already published, issuing no label of its own."""
        self._engine.pinned = bool(self._engine.registry.labels)
        try:
            self.update_many(values, times, new_sequence=new_sequence)
        finally:
            self._engine.pinned = False
        self._engine.registry.events_issued = events_issued

    def parse(self, values: Any) -> Values:
        """Check values and return them in normal form, without taking them."""
        return self._parse(values)[0]

    def _parse(self, values: Any) -> tuple[Values, Form]:
        is_declared = self.settings.family == "categorical" or bool(self.settings.initial_model)
        parsed, form = inputs.parse(values, self._engine.form, is_declared)
        if isinstance(parsed, np.ndarray):
            self._engine.transform.check(parsed.reshape(len(parsed), form.dimension or 1))
        return parsed, form

    def _check_times(self, times: Floats, restart: bool) -> None:
        if self.settings.dynamics == "continuous":
            require_order(times, None if restart else self.last_time)

    def _admit(self, values: Any, times: Floats, restart: bool) -> tuple[Values, Floats]:
        """Run every check, and only then let the values settle the stream's form."""
        engine = self._engine
        parsed, form = self._parse(values)
        self._check_times(times, restart)
        particles = int(engine.live.rules["owner_budget"][0])
        if len(parsed) * particles * engine.live.cloud.count.shape[2] > limits.MAX_WORK:
            raise InputError(f"too many values at once for {particles} particles: send fewer")
        if form.family and form.dimension:
            self.settings.least_changes(form.columns, form.dimension)
        if (form.family, form.dimension) != (engine.form.family, engine.form.dimension):
            self.settings.check_form(form.family, form.dimension or 1)
            self._engine = engine.reshaped(form)
        elif form.symbols != engine.form.symbols or form.columns != engine.form.columns:
            engine.form = form
        return parsed, inputs.encode(parsed, form)

    def _advance(
        self, values: Floats, times: Floats, restart: bool, results: Records, detail: bool
    ) -> tuple[list[Event], list[Detail] | None]:
        engine = self._engine
        if engine.transform.kind:
            values = engine.transform.apply(values, times, (np.arange(len(values)) == 0) & restart)
        if not detail:
            return engine.advance(values, times, bool(restart), results), None
        events, details, described = [], [], None
        for i in range(len(values)):
            one = slice(i, i + 1)
            events += engine.advance(
                values[one], times[one], bool(restart) and i == 0, results[one]
            )
            if described is not engine.live or engine.settings.textbook:
                described, moments = engine.live, reports.state_moments(engine)
            chances = zip(
                engine.live.labels.tolist(), engine.live.probabilities.tolist(), strict=False
            )
            by_label = {label: min(chance, 1.0) for label, chance in sorted(chances) if label}
            details.append(Detail(by_label, *moments.get(results["state"][i], (None, None))))
        return events, details

    def is_quick(self, n: int = 1) -> bool:
        """Whether the next `n` values should take well under a millisecond."""
        engine = self._engine
        work = n * len(engine.live.constant) * int(engine.live.rules["owner_budget"][0])
        return work <= _QUICK_WORK and not engine.review_is_near(n)

    def state_count(self) -> StateCount:
        """The number of confirmed states, the posterior of m_t, and when the count changed."""
        return reports.state_count(self._engine)

    def forecast(
        self,
        horizon: int = 10,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        *,
        step: float | None = None,
    ) -> Forecast:
        """Predict the next `horizon` values; in continuous time, `step` seconds apart."""
        return forecast.forecast(self._engine, horizon, quantiles, step)

    def states(self) -> States:
        """Every label issued, what it stands for, and the chances of moving between them."""
        return reports.states(self._engine)

    def name_state(self, label: int, name: str | None) -> None:
        """Name a state, or with None remove its name. Raises KeyError for an unknown label."""
        registry = self._engine.registry
        registry.entries[label].name = None if name is None else checks.text("name", name)
        registry.revision += 1

    def hindsight(
        self, values: Any, times: Any = None, *, start: int = 0, restarts: Iterable[int] = ()
    ) -> Hindsight:
        """Label the stream's own values from index `start` with the current model.

        `restarts` are the indices that came with `new_sequence`.
        """
        start = checks.whole_number("start", start, 0, 2**53)
        if not isinstance(restarts, Iterable):
            raise InputError("restarts must list indices")
        parsed, form = self._parse(values)
        if form.dimension != self._engine.form.dimension:
            raise InputError("hindsight takes the stream's own values, and it has had none yet")
        encoded = inputs.encode(parsed, self._engine.form)
        seconds = to_seconds(times, len(encoded))
        is_restart = np.isin(start + np.arange(len(encoded)), list(restarts))
        if self.settings.dynamics == "continuous":
            require_order(seconds, None, is_restart)
        transform = Transform.of(self.settings.transform, encoded.shape[1])
        encoded = transform.apply(encoded, seconds, is_restart)
        return hindsight.hindsight(self._engine, encoded, seconds, start, is_restart)

    def model(self) -> dict[str, Any]:
        """The current model as JSON, which `initial_model` and the batch tools take."""
        from sohmm.filters.portable.export import describe

        return describe(self._engine).to_json()

    def diagnostics(self) -> Diagnostics:
        return reports.diagnostics(self._engine)

    def to_bytes(self) -> bytes:
        """A checkpoint of bounded size, from which the stream continues bit for bit."""
        return container.save(self._engine)

    @classmethod
    def from_bytes(cls, data: bytes) -> "OnlineHMM":
        restored = cls.__new__(cls)
        restored._adopt(container.load(data))
        return restored

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def inferred(self) -> dict[str, Any]:
        """The settings in force now, whether declared or chosen from the data."""
        live, form, learner = self._engine.live, self._engine.form, self._engine.learner
        return {
            "family": form.family,
            "columns": form.columns,
            "dimension": form.dimension,
            "ar_order": self.settings.ar_order
            or int(live.window.spans[learner.model.lag_features()]),
            "period": self.settings.period
            or (len(live.window.season) > 1) * len(live.window.season),
            "min_duration": self.settings.min_duration or 1,
            "particles": int(live.rules["owner_budget"][0]),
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
        time = float(self._engine.clock["time"])
        return None if math.isnan(time) else time

    @property
    def state(self) -> int | None:
        return int(self._engine.status["leader"]) or None

    @property
    def count(self) -> int:
        return int(self._engine.status["count"])

    @property
    def family(self) -> str | None:
        return self._engine.form.family

    @property
    def columns(self) -> list[str] | None:
        return self._engine.form.columns

    @property
    def learning(self) -> bool:
        """Set to False to freeze the model: it goes on labelling, and learns nothing."""
        return bool(self._engine.status["learning"])

    @learning.setter
    def learning(self, learning: bool) -> None:
        if self.settings.textbook and not learning:
            raise InputError("learning cannot be frozen in textbook mode")
        self._engine.set_learning(bool(learning))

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


def _length(values: Any) -> int:
    try:
        return len(values)
    except TypeError:
        raise InputError("values must be a list or an array; `update` takes one value") from None
