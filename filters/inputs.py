"""Values as users give them, checked and turned into arrays."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from reprlib import repr as brief
from typing import Any

import numpy as np

from sohmm.filters import checks
from sohmm.filters.arrays import Floats
from sohmm.filters.errors import InputError
from sohmm.filters.limits import MAX_COLUMNS, MAX_COUNT, MAX_SYMBOLS
from sohmm.filters.results import Symbol, Values
from sohmm.filters.settings import column_names

OTHER = "(other)"
_PLAIN_NUMBERS = {float, int, type(None)}


@dataclass(frozen=True)
class Form:
    """What a stream's values look like. None until a value has shown it."""

    family: str | None = None
    dimension: int | None = None
    columns: list[str] | None = None
    symbols: list[str] = field(default_factory=list)
    """The alphabet, in order of appearance."""


def parse(values: Any, form: Form, numbers_are_symbols: bool) -> tuple[Values, Form]:
    """Return the values in normal form, and the form that the stream has once it takes them."""
    if hasattr(values, "to_numpy"):
        values, form = _from_pandas(values, form)
    if isinstance(values, np.ndarray) and values.ndim:
        values = np.ma.filled(values.astype(float), math.nan) if np.ma.is_masked(values) else values
        if values.dtype.kind not in "fiu" or form.family == "categorical":
            values = values.tolist()
    elif isinstance(values, str | bytes) or not isinstance(values, Sequence):
        raise InputError(f"values must be a list or an array, not {brief(values)}")

    first = _first_present(values)
    if first is None:
        if form.family == "categorical":
            return [None] * len(values), form
        width = form.dimension or 1
        return np.full((len(values), width) if width > 1 else len(values), math.nan), form
    if form.family is None:
        form = replace(form, family="categorical" if _is_symbol(first) else "real")
    if form.family == "categorical":
        return _symbols(values, form, numbers_are_symbols)
    if isinstance(first, Mapping) and form.columns is None and form.dimension is None:
        form = replace(form, columns=column_names("the first value's fields", list(first)))
    if form.dimension is None:
        width = len(form.columns or first) if _is_row(first) or form.columns else 1
        if not 1 <= width <= MAX_COLUMNS:
            raise InputError(f"a vector must have 1 to {MAX_COLUMNS} coordinates, not {width}")
        form = replace(form, dimension=width)
    numbers = _numbers(values, form)
    return numbers[:, 0] if form.dimension == 1 else numbers, form


def encode(values: Values, form: Form) -> Floats:
    """Return parsed values as the (n, d) array that kernels take."""
    if isinstance(values, np.ndarray):
        return values.reshape(len(values), form.dimension or 1)
    codes = {symbol: float(code) for code, symbol in enumerate(form.symbols)}
    other = MAX_SYMBOLS - 1.0
    coded = [math.nan if value is None else codes.get(_text(value), other) for value in values]
    return np.array(coded).reshape(len(values), 1)


def symbol_probabilities(probabilities: Floats, form: Form) -> dict[str, float]:
    """Name a distribution over codes. Unseen symbols and those past the cap share one entry."""
    named = dict(zip(form.symbols, probabilities.tolist(), strict=False))
    named[OTHER] = named.get(OTHER, 0.0) + float(probabilities[len(form.symbols) :].sum())
    return named


def _from_pandas(table: Any, form: Form) -> tuple[Any, Form]:
    if table.ndim == 2 and all(isinstance(name, str) for name in table.columns):
        names = column_names("the table's columns", list(table.columns))
        if form.columns is None and form.dimension is None:
            form = replace(form, columns=names)
        if form.columns is not None and sorted(names) != sorted(form.columns):
            raise InputError(
                f"the table's columns are {names}, but the stream's are {form.columns}"
            )
        table = table[form.columns or names]
    if table.ndim == 2 and table.shape[1] == 1:
        table = table.iloc[:, 0]
    array = table.to_numpy()
    if array.dtype.kind in "fiu":
        return array, form
    return table.astype(object).where(table.notna(), None).to_numpy(), form


def _is_row(value: object) -> bool:
    return isinstance(value, list | tuple | Mapping) or getattr(value, "ndim", 0) > 0


def _is_symbol(value: object) -> bool:
    return isinstance(value, str | bool | np.bool_)


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def _first_present(values: Any) -> Any:
    return next((value for value in values if not _is_missing(value)), None)


def _text(symbol: Symbol) -> str:
    return str(symbol).lower() if isinstance(symbol, bool) else symbol


def _symbols(values: Any, form: Form, numbers_are_symbols: bool) -> tuple[Values, Form]:
    parsed: list[Symbol | None] = []
    alphabet, checked = list(form.symbols), set(form.symbols)
    for index, value in enumerate(values):
        if type(value) is not str or value not in checked:
            value = _symbol(value, f"the value at index {index}", numbers_are_symbols)
            if value is not None and _text(value) not in checked:
                checked.add(_text(value))
                alphabet.append(_text(value))
        parsed.append(value)
    return parsed, replace(form, dimension=1, symbols=alphabet[: MAX_SYMBOLS - 1])


def _symbol(value: Any, place: str, numbers_are_symbols: bool) -> Symbol | None:
    if _is_missing(value):
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if numbers_are_symbols and isinstance(value, Real) and abs(value) < 1e15 and value % 1 == 0:  # type: ignore[operator]
        return str(math.floor(value))
    if not isinstance(value, str):
        raise InputError(f"{place} is {brief(value)}, but this stream takes text or booleans")
    return checks.text(place, value)


def _numbers(values: Any, form: Form) -> Floats:
    width = form.dimension or 1
    numbers = _plain_numbers(values)
    if numbers is None or numbers.ndim > 2 or numbers.size != len(values) * width:
        numbers = np.array([_row(value, index, form) for index, value in enumerate(values)], float)
    numbers = numbers.reshape(len(values), width)
    wrong, needs = np.isinf(numbers), "finite numbers"
    if form.family == "counts":
        wrong = (numbers < 0) | (numbers > MAX_COUNT) | (np.floor(numbers) < numbers)
        needs = f"counts: whole numbers from 0 to {MAX_COUNT:g}"
    if wrong.any():
        index, column = np.argwhere(wrong)[0]
        raise InputError(
            f"{_place(index, column, form)} is {numbers[index, column]:g}, "
            f"but this stream takes {needs}"
        )
    return numbers


def _plain_numbers(values: Any) -> Floats | None:
    """Convert in one go whatever needs no look at each value."""
    if not isinstance(values, np.ndarray):
        types = set(map(type, values))
        if types == {list}:
            types = {type(value) for row in values for value in row}
        if not types <= _PLAIN_NUMBERS:
            return None
    try:
        return np.array(values, float, order="C")
    except (ValueError, OverflowError):
        return None


def _row(value: Any, index: int, form: Form) -> list[float]:
    width = form.dimension or 1
    if _is_missing(value):
        return [math.nan] * width
    if isinstance(value, Mapping):
        if form.columns is None:
            raise InputError(f"the value at index {index} is an object, but no columns are named")
        checks.known_fields(f"the value at index {index}", value, form.columns)
        value = [value.get(name) for name in form.columns]
    row = value if _is_row(value) else [value]
    if len(row) != width:
        raise InputError(
            f"the value at index {index} has {len(row)} coordinates, but this stream has {width}"
        )
    return [_number(cell, index, column, form) for column, cell in enumerate(row)]


def _number(cell: Any, index: int, column: int, form: Form) -> float:
    if cell is None:
        return math.nan
    try:
        if isinstance(cell, Real) and not isinstance(cell, bool):
            return float(cell)
    except OverflowError:
        return math.inf
    raise InputError(
        f"{_place(index, column, form)} is {brief(cell)}, but this stream takes numbers"
    )


def _place(index: int, column: int, form: Form) -> str:
    if form.dimension == 1:
        return f"the value at index {index}"
    name = repr(form.columns[column]) if form.columns else column
    return f"column {name} of the value at index {index}"
