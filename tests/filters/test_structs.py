"""A kernel that skips numba's look at its arguments must still never misread one."""

from typing import NamedTuple

import numpy as np
import pytest

from sohmm.filters.numerics import compiled
from sohmm.filters.numerics.structs import struct


@struct
class Table(NamedTuple):
    cells: np.ndarray
    factor: float


@struct
class Tables(NamedTuple):
    pair: tuple[Table, Table]


@compiled.inner
def corner(cells):
    return cells[0, 1]


def weighed(tables: Tables, bare: np.ndarray, offset: float):
    second = tables.pair[1]
    return second.factor * corner(second.cells) + 1000 * corner(bare) + offset


GRID = np.arange(12.0).reshape(3, 4)
OTHERS = {
    "by column": np.asfortranarray(GRID),
    "strided": GRID[:, ::2],
    "whole numbers": GRID.astype(np.int64),
    "single precision": GRID.astype(np.float32),
}


@pytest.fixture(scope="module")
def kernel():
    return compiled.kernel(weighed)


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("is_bare", [False, True])
def test_an_array_of_another_type_is_read_as_what_it_is(kernel, name, is_bare):
    inside, bare = (GRID, OTHERS[name]) if is_bare else (OTHERS[name], GRID)
    for cells, other in (GRID, GRID), (inside, bare), (GRID, GRID):
        tables = Tables((Table(cells, 1.0), Table(cells, 2.0)))
        assert kernel(tables, other, 0.0) == weighed(tables, other, 0.0)


def test_a_whole_number_given_first_does_not_make_later_ones_whole():
    kernel = compiled.kernel(weighed)
    assert kernel(Tables((Table(GRID, 2),) * 2), GRID, 1) == 1003
    assert kernel(Tables((Table(GRID, 0.5),) * 2), GRID, 0.25) == 1000.75
