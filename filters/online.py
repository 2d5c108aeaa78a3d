"""The public face of the engine."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from sohmm.filters import limits
from sohmm.filters.arrays import Floats
from sohmm.filters.engine import corrections, reports
from sohmm.filters.engine.engine import Engine
from sohmm.filters.engine.relabelling import Relabelling, keep_labels
from sohmm.filters.errors import InputError
from sohmm.filters.forms import inputs
from sohmm.filters.forms.indices import index_of, times_of
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.results import (
    Batch,
    Correction,
    Detail,
    Event,
    Update,
    Values,
)
from sohmm.filters.forms.settings import Settings
from sohmm.filters.forms.times import one_time, require_order, to_seconds
from sohmm.filters.inference.layout import RESULT, Records
from sohmm.filters.labels.covering import by_label
from sohmm.filters.snapshots import container
from sohmm.filters.textbook.engine import engine_for
from sohmm.filters.view import View

_FIGURES = [name for name in RESULT.names or () if name not in ("left", "onset")]


class OnlineHMM(View):
    """Finds regimes in a stream, one observation at a time, with labels that never change.

    Takes the fields of `Settings` as keywords; none is needed. Results do not depend on how the
    values are split into calls, and no reading method changes the model. Not thread-safe.
    """

    def __init__(self, **settings: Any) -> None:
        declared = Settings.from_dict(settings)
        family = declared.family or ("real" if declared.textbook else None)
        form = Form(family, len(declared.columns) if declared.columns else None, declared.columns)
        if declared.initial_model is None:
            self._adopt(engine_for(declared)(declared, form))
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

        An index of times or periods gives the times. With `new_sequence`, a recording starts here.
        """
        seconds = to_seconds(times_of(values, times), _length(values))
        parsed, encoded = self._admit(values, seconds, new_sequence)
        results, first = np.empty(len(encoded), RESULT), self.t + 1
        events, details = self._advance(encoded, seconds, new_sequence, results, detail)
        figures = {name: results[name].copy() for name in _FIGURES}
        indices = np.arange(first, first + len(encoded))
        return Batch(
            indices,
            seconds,
            parsed,
            **figures,
            events=events,
            detail=details,
            columns=self.columns,
            index=index_of(values),
            names=self._named(),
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

    def _check_times(self, times: Floats, restart: bool) -> None:
        if self.settings.dynamics == "continuous":
            require_order(times, None if restart else self.last_time)

    def _admit(self, values: Any, times: Floats, restart: bool) -> tuple[Values, Floats]:
        """Run every check, and only then let the values settle the stream's form."""
        engine = self._engine
        parsed, form = self._parse(values)
        self._check_times(times, restart)
        particles = engine.live.rules.owner_budget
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
        if engine.transform.kind or engine.transform.inputs:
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
            labels, chances = by_label(engine.live.labels, engine.live.probabilities)
            each = dict(zip(labels, chances.tolist(), strict=True))
            details.append(Detail(each, *moments.get(results["state"][i], (None, None))))
        return events, details

    def name_state(self, label: int, name: str | None) -> None:
        """Name a state, or with None remove its name. Raises KeyError for an unknown label."""
        corrections.name_state(self._engine, label, name)

    def merge_states(self, label: int, into: int) -> Correction:
        """Publish both as `into` from now on. Learning never parts them again."""
        return corrections.merge(self._engine, label, into)

    def teach(
        self,
        values: Any,
        name: str,
        times: Any = None,
        *,
        start: int | None = None,
        restarts: Iterable[int] = (),
    ) -> Correction:
        """Take a stretch as an example of the state of this name, which is made if need be.

        A seasonal stream needs `start`, the index of the first value, to take the season out.
        """
        times = times_of(values, times)
        is_untimed = times is None and self._engine.learner.baseline.in_force
        if start is None and (is_untimed or len(self._engine.live.window.season) > 1):
            raise InputError("the stream has a season, so give start, the first value's index")
        stretch, _, form = self._stretch(values, times, start or 0, restarts)
        return corrections.teach(self._engine, stretch.cut(0, limits.MAX_TAUGHT), form, name)

    def forget_state(self, label: int) -> Correction:
        """Drop a state and all that its values taught. Its label is not used again."""
        return corrections.forget(self._engine, label)

    def keep_labels(self, source: "OnlineHMM", own: Any, theirs: Any) -> Relabelling:
        """Take the labels and names of the states of `source` that match this model's.

        `own` and `theirs` are the labels that the two give the same rows, with 0 for none.
        """
        return keep_labels(self._engine, source._engine.registry, own, theirs)

    @classmethod
    def from_bytes(cls, data: bytes) -> "OnlineHMM":
        restored = cls.__new__(cls)
        restored._adopt(container.load(data))
        return restored

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    @property
    def learning(self) -> bool:
        """Set to False to freeze the model: it goes on labelling, and learns nothing."""
        return bool(self._engine.live.plan.learning)

    @learning.setter
    def learning(self, learning: bool) -> None:
        if self.settings.textbook and not learning:
            raise InputError("learning cannot be frozen in textbook mode")
        self._engine.set_learning(bool(learning))


def _length(values: Any) -> int:
    try:
        return len(values)
    except TypeError:
        raise InputError("values must be a list or an array; `update` takes one value") from None
