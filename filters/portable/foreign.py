"""Models that were fitted with hmmlearn, which is read by its attributes and never imported."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sohmm.filters.errors import InputError
from sohmm.filters.portable.description import ModelJson
from sohmm.filters.portable.reading import read
from sohmm.filters.portable.spread import spread_of


def from_hmmlearn(
    fitted: Any,
    *,
    columns: Sequence[str] | None = None,
    symbols: Sequence[str] | None = None,
    evidence: float | None = None,
) -> ModelJson:
    """Convert a fitted GaussianHMM, PoissonHMM or CategoricalHMM. Its state k gets label k + 1.

    `symbols` names a CategoricalHMM's codes, by default "0", "1" and so on. `evidence` is the
    number of observations that each state is to count as.
    """
    if not hasattr(fitted, "transmat_") or not hasattr(fitted, "startprob_"):
        raise InputError("the hmmlearn model has no transmat_ or startprob_: fit it first")
    family, states = _emissions(fitted, symbols)
    content = {
        "family": family,
        "columns": None if columns is None else list(columns),
        "dynamics": "markov",
        "initial": fitted.startprob_,
        "transitions": fitted.transmat_,
        "states": [state | {"evidence": evidence} for state in states],
    }
    return read(content).to_json()


def _emissions(fitted: Any, symbols: Sequence[str] | None) -> tuple[str, list[dict[str, Any]]]:
    if hasattr(fitted, "lambdas_"):
        return "counts", [{"mean": mean} for mean in fitted.lambdas_]
    if hasattr(fitted, "emissionprob_") and getattr(fitted, "n_trials", None) is None:
        codes = np.shape(fitted.emissionprob_)[1]
        names = [str(code) for code in range(codes)] if symbols is None else list(symbols)
        if len(set(names)) != codes or len(names) != codes:
            raise InputError(f"symbols must give {codes} different names, one for each code")
        rows = [dict(zip(names, row, strict=True)) for row in fitted.emissionprob_]
        return "categorical", [{"probabilities": row} for row in rows]
    if np.ndim(getattr(fitted, "means_", 0)) == 2:
        means = np.asarray(fitted.means_)
        # A spherical model repeats each state's matrix once for every column.
        covariances = np.asarray(fitted.covars_)
        spread = spread_of(covariances[:: len(covariances) // len(means)], np.ones(1))
        figures = zip(means, *spread, strict=True)
        return "real", [
            dict(zip(("mean", "sd", "correlation"), row, strict=True)) for row in figures
        ]
    raise InputError(
        f"{type(fitted).__name__} is not a GaussianHMM, a PoissonHMM or a CategoricalHMM"
    )
