"""Small dense linear algebra, in place, on the leading `size` rows and columns of a matrix."""

import math

from sohmm.filters.arrays import Floats
from sohmm.filters.numerics.compiled import inner, loose


@inner
def cholesky(matrix: Floats, size: int, floors: Floats) -> float:
    """Leave the Cholesky factor in the lower triangle and return the log of its determinant.

    No conditional variance falls below its floor, so constant and collinear columns are safe.
    """
    log_determinant = 0.0
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = rest / matrix[j, j] if j < i else math.sqrt(max(rest, floors[i]))
        log_determinant += math.log(matrix[i, i])
    return log_determinant


@inner
def invert_factored(factor: Floats, size: int, inverse: Floats) -> None:
    """Write the inverse of the matrix that has this Cholesky factor. Destroys the factor."""
    for i in range(size):
        factor[i, i] = 1 / factor[i, i]
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total += factor[i, k] * factor[k, j]
            factor[i, j] = -total * factor[i, i]
    for i in range(size):
        for j in range(i + 1):
            total = 0.0
            for k in range(i, size):
                total += factor[k, i] * factor[k, j]
            inverse[i, j] = inverse[j, i] = total


@inner
def multiply(left: Floats, right: Floats, size: int, product: Floats) -> None:
    for i in range(size):
        for j in range(size):
            product[i, j] = 0.0
        for k in range(size):
            factor = left[i, k]
            for j in range(size):
                product[i, j] += factor * right[k, j]


@inner
def copy_square(source: Floats, size: int, target: Floats) -> None:
    for i in range(size):
        for j in range(size):
            target[i, j] = source[i, j]


@loose
def plus(total: float, term: float) -> float:
    """For a sum over a loop, which may then be taken in several lanes at once."""
    return total + term


@inner
def dot(left: Floats, right: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total = plus(total, left[i] * right[i])
    return total


@inner
def total_of(line: Floats) -> float:
    total = 0.0
    for i in range(len(line)):
        total = plus(total, line[i])
    return total


@inner
def place_of_most(line: Floats) -> int:
    """As `argmax`, which takes long to compile."""
    place = 0
    for i in range(len(line)):
        place = i if line[i] > line[place] else place
    return place


@inner
def ranked(line: Floats, rank: int) -> float:
    """The value that would be at this place if the line were sorted. Reorders the line."""
    low, high = 0, len(line)
    while True:
        pivot = line[rank]
        # Those below the pivot go to the front, and then those that equal it, with no branch.
        below = low
        for i in range(low, high):
            value = line[i]
            line[i], line[below] = line[below], value
            below += value < pivot
        if rank < below:
            high = below
            continue
        for i in range(below, high):
            value = line[i]
            line[i], line[below] = line[below], value
            below += not value > pivot
        if rank < below:
            return float(pivot)
        low = below
