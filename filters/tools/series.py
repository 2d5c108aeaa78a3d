"""One or more sequences of values, laid end to end in working units as the kernels take them."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sohmm.filters.arrays import Flags, Floats, Ints
from sohmm.filters.emissions.layout import (
    COUNTS,
    FAMILIES,
    Densities,
    Rows,
    Scratch,
    Space,
    empty_scratch,
)
from sohmm.filters.errors import InputError
from sohmm.filters.forms import inputs
from sohmm.filters.forms.inputs import Form
from sohmm.filters.tools import kernels


def read_values(
    values: Any, sequences: Any, form: Form, symbols: list[str] | None = None
) -> tuple[Floats, Ints, Form]:
    """Return (T, d) numbers, each one's index in its own sequence, and the form that they have.

    Categories are coded by `symbols` if those are given, and else as they appear.
    """
    if (values is None) == (sequences is None):
        raise InputError("give either values or sequences")
    is_list = isinstance(sequences, list | tuple | np.ndarray) and len(sequences)
    if values is None and not is_list:
        raise InputError("sequences must be a list that holds at least one list of values")
    parsed, numbers_are_symbols = [], form.family == "categorical"
    for index, sequence in enumerate(sequences if is_list else [values]):
        try:
            checked, form = inputs.parse(sequence, form, numbers_are_symbols)
        except InputError as error:
            raise InputError(f"sequences[{index}]: {error}" if is_list else str(error)) from None
        parsed.append(checked)
    form = form if symbols is None else replace(form, symbols=symbols)
    parts = [
        # One with no value may have been parsed before the form was known.
        np.full((len(part), form.dimension or 1), math.nan)
        if isinstance(part, np.ndarray) and np.isnan(part).all()
        else inputs.encode(part, form)
        for part in parsed
    ]
    return np.concatenate(parts), np.concatenate([np.arange(len(part)) for part in parts]), form


@dataclass
class Series:
    form: Form
    unit: Floats  # (d,) what the values have been divided by
    space: Space
    rows: Rows
    present: Flags  # (T,) whether a row has any coordinate to score
    kind: Ints  # (T,) 0 where a sequence starts, else the matrix that leads to the row
    observations: int = field(init=False)
    scratch: Scratch = field(init=False)
    lines: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.observations = int(self.present.sum())
        self.scratch = empty_scratch(self.space.family, len(self.rows.values), len(self))
        self.lines = np.empty((2, len(self)))

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def lag_features(self) -> int:
        return len(self.rows.values) // len(self.unit) - 1

    @classmethod
    def of(
        cls, values: Floats, position: Ints, form: Form, spans: Ints, unit: Floats, floor: Floats
    ) -> Self:
        """A value with none at hand in some span of its lags is not scored, and serves as a lag."""
        features = [values, *_lag_features(values, position, spans)]
        missing = np.asarray(np.isnan(features).any(axis=0))
        present = np.asarray(~missing.all(axis=1))
        stacked = np.concatenate([part.T for part in features])
        for line in stacked:
            if (gaps := np.isnan(line)).any():  # Any finite number does; a near one is best.
                line[gaps] = 0.0 if gaps.all() else np.floor(line[~gaps].mean())
        rows = Rows(np.ascontiguousarray(stacked), missing, missing.any(axis=1) & present)
        space = Space(FAMILIES[form.family or "real"], floor, floor, len(form.symbols), True)
        return cls(form, unit, space, rows, present, np.minimum(position, 1))

    def take(self, index: Ints) -> Self:
        """Some rows, in order. A new sequence starts after each that is skipped."""
        rows, kind = self.rows, np.where(np.diff(index, prepend=-2) == 1, self.kind[index], 0)
        taken = Rows(rows.values.take(index, axis=1), rows.missing[index], rows.partial[index])
        return replace(self, rows=taken, present=self.present[index], kind=kind)

    def log_densities(self, densities: Densities, first: int, standard: bool, out: Floats) -> None:
        """Counts are Poisson in the `standard` HMM, and else negative binomial, as in a stream."""
        space, rows, scratch, distance = self.space, self.rows, self.scratch, self.lines[0]
        is_poisson = standard and space.family == COUNTS
        kernels.log_densities(
            space, densities, first, is_poisson, rows, self.present, scratch, distance, out
        )

    def log_constant(self, standard: bool) -> float:
        """What `log_densities` leaves out of the log likelihood in the user's units."""
        observed = ~self.rows.missing.T
        if standard and self.space.family == COUNTS:
            counts, times = np.unique(self.rows.values[observed], return_counts=True)
            return -float(np.sum(times * list(map(math.lgamma, counts + 1))))
        return -float(np.sum(observed.sum(axis=1) * np.log(self.unit)))


def _lag_features(values: Floats, position: Ints, spans: Ints) -> list[Floats]:
    """The mean of the values that each span of lags holds, or NaN if it holds none."""
    features = []
    for nearer, furthest in zip(spans.tolist(), spans[1:].tolist(), strict=False):
        total, count = np.zeros((2, *values.shape))
        for lag in range(nearer + 1, furthest + 1):
            lagged = np.roll(values, lag, axis=0)
            known = ~np.isnan(lagged) & (position >= lag)[:, None]
            total += np.where(known, lagged, 0.0)
            count += known
        features.append(total / np.where(count > 0, count, math.nan))
    return features
