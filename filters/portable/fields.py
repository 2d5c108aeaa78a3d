"""Annotations for a model's arrays: nested lists in JSON, and numpy arrays once read.

An array names its axes. The first field that has an axis settles its length for the rest.
"""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic_core import core_schema

from sohmm.filters import limits
from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.errors import InputError
from sohmm.filters.forms import checks
from sohmm.filters.forms.checks import brief
from sohmm.filters.forms.schema import Check, Sizes

# Probabilities typed to three places may miss 1 by this much.
ROUNDING = 2e-3
LARGEST = sys.float_info.max


class Axis(NamedTuple):
    name: str
    most: int
    shared: bool = True
    """If not, each array has a length of its own."""

    def settle(self, value: Any, sizes: Sizes) -> Any:
        if not is_list(value) or not 1 <= len(value) <= self.most:
            raise InputError(f" must be a list of 1 to {self.most} entries")
        sizes[self.name] = len(value)
        return value

    def listed(self) -> Check:
        """For a list of other things than numbers."""
        return Check(self.settle, minItems=1, maxItems=self.most)

    def needed(self) -> Check:
        """For a field that means nothing unless the model has the field of this axis."""

        def require(value: Any, sizes: Sizes) -> Any:
            if self.name not in sizes:
                raise InputError(f" needs the model's {self.name}")
            return value

        return Check(require)


COLUMNS = Axis("columns", limits.MAX_COLUMNS)


@dataclass(frozen=True)
class Array:
    """The JSON of a scalar model leaves out the axis of columns."""

    axes: tuple[Axis, ...]
    low: float = -LARGEST
    high: float = LARGEST
    then: Callable[[Floats], np.ndarray] = np.asarray
    """A further check of the whole."""
    nullable: bool = False
    """Whether an entry may be null, which is NaN once read."""

    def read(self, value: Any, sizes: Sizes) -> np.ndarray:
        first = self.axes[0]
        if first.name not in sizes or not first.shared:
            first.settle([value] if first == COLUMNS and not is_list(value) else value, sizes)
        shape = tuple(sizes.get(axis.name, 1) for axis in self.axes)
        short = tuple(np.delete(shape, self._spare)) if shape[self._spare] == 1 else shape
        try:
            cells = np.array(value, object)
        except ValueError:
            cells = np.empty(0, object)
        if cells.shape not in (shape, short):
            lists = f"a list of {' lists of '.join(map(str, short))} numbers"
            raise InputError(f" must be {lists if short else 'a number'}, not {brief(value)}")
        return self.then(self._numbers("", cells).reshape(shape))

    def require(self, place: str, array: Floats) -> None:
        """Hold an array that has been read to this range."""
        self._numbers(place, np.array(self.write(array), object))

    def _numbers(self, place: str, cells: np.ndarray) -> Floats:
        if set(map(type, cells.flat)) == {float}:
            numbers = cells.astype(float)
        else:
            numbers = np.array([_as_float(cell) for cell in cells.flat]).reshape(cells.shape)
        is_valid = (numbers >= self.low) & (numbers <= self.high)
        if self.nullable:
            is_valid |= np.equal(cells, np.array(None))
        if is_valid.all():
            return numbers
        index, needs = tuple(np.argwhere(~is_valid)[0]), "a finite number"
        if self.low > -LARGEST:
            upper = f"to {self.high:.2g}" if self.high < LARGEST else "up"
            needs += f" from {self.low:.2g} {upper}"
        raise InputError(f"{place}{_at(index)} must be {needs}, not {brief(cells[index])}")

    def write(self, array: np.ndarray) -> Any:
        if COLUMNS in self.axes and array.shape[self._spare] == 1:
            array = array.squeeze(self._spare)
        if self.nullable:
            return np.where(np.isnan(array), np.array(None), array).tolist()
        return (array if np.isfinite(array).all() else np.nan_to_num(array)).tolist()

    @property
    def _spare(self) -> int:
        """The axis that may be left out if its length is one."""
        return self.axes.index(COLUMNS) if COLUMNS in self.axes else 0

    def __get_pydantic_core_schema__(self, _source: Any, _handler: Any) -> Any:
        return core_schema.with_info_plain_validator_function(
            lambda value, info: self.read(value, info.context),
            serialization=core_schema.plain_serializer_function_ser_schema(
                self.write, when_used="unless-none"
            ),
        )

    def __get_pydantic_json_schema__(self, _schema: Any, _handler: Any) -> Any:
        nested: list[dict[str, Any]] = [{"type": ["number", "null"] if self.nullable else "number"}]
        for _ in self.axes:
            nested.append({"type": "array", "items": nested[-1]})
        return {"anyOf": [*nested[-2:], {"type": "null"}]} if COLUMNS in self.axes else nested[-1]


Level = Annotated[Floats, Array((COLUMNS,))]
Size = Annotated[Floats, Array((COLUMNS,), low=0)]


def chances(*axes: Axis) -> Array:
    return Array(axes, 0, 1 + ROUNDING, normalised)


def correlations(*axes: Axis) -> Array:
    return Array(axes, -1 - 1e-9, 1 + 1e-9, _correlation)


def steps(axis: Axis, highest: int) -> Array:
    return Array((axis,), 1, highest, _rising)


def set_aside(inputs: Any, sizes: Sizes) -> Any:
    """Inputs are among the named columns, and the axis of columns leaves them out."""
    if not is_list(inputs) or not 1 <= len(inputs) < sizes.get(COLUMNS.name, 0):
        raise InputError(" must list some of the model's columns, and not all")
    sizes[COLUMNS.name] -= len(inputs)
    return inputs


def by_symbol(given: Any, _: Sizes) -> dict[str, float]:
    if not isinstance(given, Mapping) or len(given) > limits.MAX_SYMBOLS:
        raise InputError(
            f" must be an object that maps up to {limits.MAX_SYMBOLS} symbols to chances"
        )
    symbols = [checks.text(" has a symbol that", symbol) for symbol in given]
    each = [checks.number(f"[{symbol!r}]", given[symbol], 0, 1 + 1e-9) for symbol in symbols]
    return dict(zip(symbols, normalised(np.array(each)).tolist(), strict=True))


def normalised(chances: Floats, place: str = "") -> Floats:
    totals = chances.sum(axis=-1, keepdims=True)
    for index in map(tuple, np.argwhere(np.abs(totals - 1) > ROUNDING)):
        raise InputError(f"{place}{_at(index[:-1])} must sum to 1, not {totals[index]:.6g}")
    # Rows that are right to the last digits stay as they are, so that rewriting changes nothing.
    return np.where(np.abs(totals - 1) < 1e-14, chances, chances / totals)


def _correlation(matrix: Floats) -> Floats:
    identity = np.eye(matrix.shape[-1])
    if np.abs([matrix - matrix.swapaxes(-1, -2), (matrix - 1) * identity]).max() > 1e-6:
        raise InputError(" must be symmetric, with ones on its diagonal")
    if np.linalg.eigvalsh(matrix).min() < -ROUNDING:
        raise InputError(" must be positive semi-definite")
    return matrix


def _rising(numbers: Floats) -> Ints:
    if (numbers % 1).any() or (np.diff(numbers) <= 0).any():
        raise InputError(" must be whole numbers in rising order")
    return numbers.astype(np.int64)


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def plain(content: Any) -> Any:
    """A copy of a checked model that holds JSON's own types alone."""
    if isinstance(content, Mapping):
        return {str(name): plain(value) for name, value in content.items()}
    if hasattr(content, "tolist"):
        return content.tolist()
    return [plain(value) for value in content] if is_list(content) else content


def _as_float(cell: object) -> float:
    if isinstance(cell, bool) or not isinstance(cell, Real) or not abs(cell) <= LARGEST:  # type: ignore[operator]
        return math.nan
    return float(cell)


def _at(index: tuple[int, ...]) -> str:
    return "".join(f"[{step}]" for step in index)
