"""Renumbering a model's states, which changes nothing that it says of any data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sohmm.filters.errors import InputError
from sohmm.filters.portable.description import Description, ModelJson
from sohmm.filters.portable.fields import is_list
from sohmm.filters.portable.reading import read
from sohmm.filters.tools.budget import Budget
from sohmm.filters.tools.scoring import Scorer


def permute(model: Any, order: Sequence[int]) -> ModelJson:
    """Return the model with the states labelled `order` renumbered 1, 2, 3 and so on."""
    described = read(model)
    labels = described.labels
    if not is_list(order) or len(order) != len(labels) or any(k not in order for k in labels):
        raise InputError(f"order must list each of the labels {labels} once")
    return renumbered(described, [labels.index(label) for label in order]).to_json()


def canonical(model: Any, values: Any = None, *, times: Any = None) -> ModelJson:
    """Return the model with its states numbered by mean, or by first appearance in `values`.

    A state appears where it is the likeliest in hindsight. Those that never do come last, by mean.
    """
    described = read(model)
    order = by_mean(described)
    if values is not None:
        path = Scorer(described, Budget()).weigh(values, None, times).likeliest_states()
        order = list(dict.fromkeys([*path.tolist(), *order]))
    return renumbered(described, order).to_json()


def by_mean(model: Description) -> list[int]:
    """Ties go to later columns, then spread. Categories go by likeliest symbol, alphabetically."""
    if model.family == "categorical":
        chances = np.pad(model.chances(sorted(model.form.symbols)), ((0, 0), (0, 1)))
        keys = np.column_stack([chances.argmax(axis=1), -chances.max(axis=1), -chances])
    else:
        keys = np.array([[*state.mean, *state.sd] for state in model.states])
    return list(np.lexsort([model.transitions.diagonal(), *keys.T[::-1]]).tolist())


def renumbered(
    model: Description, order: list[int], labels: list[int] | None = None
) -> Description:
    """The states at these indices, in turn, under new labels: by default from 1."""
    pairs, cells = zip(order, labels or range(1, len(order) + 1), strict=True), np.ix_(order, order)
    return replace(
        model,
        states=[replace(model.states[index], label=label) for index, label in pairs],
        initial=model.initial[order],
        transitions=model.transitions[cells],
        rates=None if model.rates is None else model.rates[cells],
    )
