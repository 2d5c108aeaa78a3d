"""Which state of one model is which of another, by optimal assignment.

The distance between two states is sqrt(8 B), with B the Bhattacharyya distance between their
values. For normal states of equal spread that is the distance between the means, in sds.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from lap import lapjv

from sohmm.filters.arrays import Floats
from sohmm.filters.errors import InputError
from sohmm.filters.forms import checks
from sohmm.filters.forms.inputs import OTHER
from sohmm.filters.forms.schema import Fields
from sohmm.filters.portable.description import (
    MAX_LAG,
    Description,
    ModelJson,
    ModelMode,
    common_unit,
    pooled,
)
from sohmm.filters.portable.reading import read
from sohmm.filters.portable.spread import in_units
from sohmm.filters.tools.ordering import renumbered

# Further apart than this, two states share less than a seventh of their values.
MAX_DISTANCE = 3.0
# Models are equivalent if paired states are within this distance, and the roots of their chances
# of moving, and their coefficients, are within the second figure.
SAME_STATE, SAME_FIGURE = 0.1, 0.03
# Correlations are drawn this far toward none, as those of a state with few values are singular.
SHRINKAGE = 0.05


@dataclass
class Alignment(Fields):
    mapping: dict[int, int | None]
    """From each of the model's labels to the reference's, or None where there is no counterpart."""
    distances: dict[int, float | None]
    """From each of the model's states to its counterpart, in standard deviations."""
    model: ModelJson
    """Under the reference's labels. States with no counterpart take labels that it does not use."""
    equivalent: bool
    """Whether the two differ by little more than their labels."""


def align(reference: Any, model: Any, *, max_distance: float = MAX_DISTANCE) -> Alignment:
    """Pair the states of `model` with those of `reference`, none further than `max_distance`."""
    limit = checks.number("max_distance", max_distance, 1e-6, 1e6)
    fixed, moved = read(reference, "reference"), read(model)
    _require_like(fixed, moved)
    distances = _distances(fixed, moved)
    pairs = _assign(fixed, moved, distances, limit)
    mapping: dict[int, int | None] = dict.fromkeys(moved.labels)
    apart: dict[int, float | None] = dict.fromkeys(moved.labels)
    for own, other in pairs.items():
        mapping[moved.labels[own]] = fixed.labels[other]
        apart[moved.labels[own]] = float(distances[own, other])
    unused = iter(range(max(fixed.labels) + 1, max(fixed.labels) + len(mapping) + 1))
    labels = [label or next(unused) for label in mapping.values()]
    relabelled = renumbered(moved, np.argsort(labels).tolist(), sorted(labels))
    return Alignment(mapping, apart, relabelled.to_json(), _agree(fixed, moved, distances, pairs))


def is_relabelling(reference: Description, model: Description) -> bool:
    distances = _distances(reference, model)
    if distances.min(axis=1).max() > SAME_STATE:
        return False
    return _agree(reference, model, distances, _assign(reference, model, distances, MAX_DISTANCE))


def _require_like(reference: Description, model: Description) -> None:
    if model.family != reference.family:
        raise InputError(
            f"model.family is {model.family}, but reference.family is {reference.family}"
        )
    if model.dimension != reference.dimension:
        raise InputError(
            f"model.states have {model.dimension} coordinates, "
            f"but reference.states have {reference.dimension}"
        )


def _column_order(reference: Description, model: Description) -> list[int]:
    """Where the model has each of the reference's columns."""
    ours, theirs = (
        [name for name in one.columns or () if name not in one.input_names]
        for one in (model, reference)
    )
    if model.dimension == 1 or not ours or not theirs:
        return list(range(model.dimension))
    if sorted(ours) != sorted(theirs):
        raise InputError(f"model.columns are {ours}, but the reference's are {theirs}")
    return [ours.index(name) for name in theirs]


def _distances(reference: Description, model: Description) -> Floats:
    """(model's states, reference's states)."""
    if model.family == "categorical":
        symbols = list(dict.fromkeys([*model.form.symbols, *reference.form.symbols, OTHER]))
        ours, theirs = (np.sqrt(one.chances(symbols)) for one in (model, reference))
        overlap = np.einsum("is,js->ij", ours, theirs)
        return np.asarray(np.sqrt(-8 * np.log(np.clip(overlap, 1e-300, 1)) + 0.0))
    order = _column_order(reference, model)
    own = [_with_columns(pooled(state.parts), order) for state in model.states]
    other = [_with_columns(pooled(state.parts), sorted(order)) for state in reference.states]
    unit, least = common_unit(own + other), np.zeros(model.dimension)
    if model.resolution is not None:
        least = model.resolution[order]
    if reference.resolution is not None:
        least = np.maximum(least, reference.resolution)
    (means, covariances), (centres, scatters) = (_normals(m, unit, least) for m in (own, other))
    own_volume, other_volume = (np.linalg.slogdet(c).logabsdet for c in (covariances, scatters))
    squares = np.empty((len(own), len(other)))
    for k, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
        between, apart = (covariance + scatters) / 2, (mean - centres)[..., None]
        shift = (apart * np.linalg.solve(between, apart)).sum(axis=(1, 2))
        volume = 4 * np.linalg.slogdet(between).logabsdet - 2 * (own_volume[k] + other_volume)
        squares[k] = shift + volume
    return np.asarray(np.sqrt(np.maximum(squares, 0.0)))


def _with_columns(mode: ModelMode, order: list[int]) -> ModelMode:
    correlation = np.eye(len(order)) if mode.correlation is None else mode.correlation
    return replace(
        mode, mean=mode.mean[order], sd=mode.sd[order], correlation=correlation[order][:, order]
    )


def _normals(modes: list[ModelMode], unit: Floats, resolution: Floats) -> tuple[Floats, Floats]:
    """Means and covariances. No state is narrower than the values' rounding."""
    means = np.array([mode.mean for mode in modes]) / unit
    sd = np.maximum(np.array([mode.sd for mode in modes]), resolution / 2)
    sd = np.maximum(in_units(sd, unit), 1e-13 * np.abs(means) + 1e-100)
    correlation = np.array([mode.correlation for mode in modes])
    correlation += SHRINKAGE * (np.eye(len(unit)) - correlation)
    return means, correlation * sd[:, :, None] * sd[:, None, :]


def _assign(
    reference: Description, model: Description, distances: Floats, limit: float
) -> dict[int, int]:
    """By index. Where states emit alike, how they persist breaks the tie."""
    ours, theirs = _habits(model, reference), _habits(reference, model)
    unlike = np.abs(ours[:, None] - theirs).sum(axis=2)
    tie_break = SAME_STATE**2 * np.where(distances > limit, 1.0, np.minimum(unlike, 1.0))
    cost = np.minimum(distances, limit) ** 2 + tie_break
    # Twins keep their order. The solver takes a million for infinity, hence the scaling.
    cost += 1e-9 * SAME_STATE**2 * np.subtract(*np.indices(cost.shape)) ** 2
    pairs = enumerate(lapjv(cost / (1 + cost.max()), extend_cost=True)[1].tolist())
    return {own: other for own, other in pairs if other >= 0 and distances[own, other] <= limit}


def _habits(model: Description, other: Description) -> Floats:
    """(K, 2) the root of each state's chance of leaving, and its mean sum of coefficients."""
    return np.column_stack(
        [_moves(model, other).diagonal(), _by_lag(model).sum(axis=2).mean(axis=1)]
    )


def _moves(model: Description, other: Description) -> Floats:
    """Roots of the chances of moving in a step, or in a typical gap of either model."""
    gap = max(model.typical_gap, other.typical_gap)
    return np.sqrt(np.abs(model.generator(model.dynamics == "continuous")) * gap)


def _by_lag(model: Description) -> Floats:
    """(K, d, MAX_LAG) the weight of each past value, averaged over a state's modes."""
    weights, widths = np.zeros((len(model.states), model.dimension, MAX_LAG)), np.diff(model.spans)
    for k, state in enumerate(model.states):
        for mode in state.parts:
            if (lagged := mode.autoregression) is not None:
                each = np.repeat(lagged.coefficients / widths, widths, axis=1)
                weights[k, :, : widths.sum()] += mode.weight * lagged.share * each
    return weights


def _agree(
    reference: Description, model: Description, distances: Floats, pairs: dict[int, int]
) -> bool:
    if not len(pairs) == len(model.states) == len(reference.states):
        return False
    own, other = list(pairs), list(pairs.values())
    moves = _moves(model, reference) - _moves(reference, model)[np.ix_(other, other)]
    lags = _by_lag(model)[:, _column_order(reference, model)] - _by_lag(reference)[other]
    same_clock = (model.dynamics == "continuous") == (reference.dynamics == "continuous")
    is_near = distances[own, other].max() <= SAME_STATE
    return bool(
        same_clock and is_near and max(np.abs(moves).max(), np.abs(lags).max()) <= SAME_FIGURE
    )
