"""The model behind scikit-learn's interface, without depending on scikit-learn."""

from dataclasses import fields
from typing import Any, Self

import numpy as np

from sohmm.filters.arrays import Ints
from sohmm.filters.errors import NotEnoughDataError
from sohmm.filters.forms import checks
from sohmm.filters.forms.results import Batch
from sohmm.filters.forms.settings import Settings
from sohmm.filters.online import OnlineHMM

_DEFAULTS = {field.name: field.default for field in fields(Settings)}


class RegimeEstimator:
    """Takes the settings of `OnlineHMM`. Rows are observations in order of time; `y` is ignored."""

    model_: OnlineHMM
    labels_: Ints
    """In hindsight, of the rows last given to `fit` or `partial_fit`."""

    def __init__(self, **settings: Any) -> None:
        self.set_params(**_DEFAULTS | settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **settings: Any) -> Self:
        vars(self).update(checks.known_fields("settings", settings, _DEFAULTS))
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._learn(OnlineHMM(**self.get_params()), X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on learning from the rows that follow. Labels keep their meaning."""
        return self._learn(self.model_, X) if self.__sklearn_is_fitted__() else self.fit(X)

    def fit_predict(self, X: Any, y: Any = None) -> Ints:
        return self.fit(X).labels_

    def predict(self, X: Any) -> Ints:
        """Label each row from those up to it, learning nothing. 0 is like no known state."""
        return self._frozen(X).state

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of each row given those before it, learning nothing."""
        return float(np.nanmean(self._frozen(X).log_predictive))

    def _learn(self, model: OnlineHMM, X: Any) -> Self:
        start = model.t + 1
        model.update_many(X)
        self.model_, self.labels_ = model, model.hindsight(X, start=start, detail=False).state
        self.n_features_in_ = model.inferred()["dimension"]
        return self

    def _frozen(self, X: Any) -> Batch:
        if not self.__sklearn_is_fitted__():
            raise NotEnoughDataError("this estimator is not fitted yet: call fit first")
        copy = OnlineHMM.from_bytes(self.model_.to_bytes())
        copy.learning = bool(copy.settings.textbook)  # which cannot be frozen
        return copy.update_many(X, new_sequence=True)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags  # Only scikit-learn calls this.

        return Tags("clusterer", TargetTags(required=False), input_tags=InputTags(allow_nan=True))

    def __repr__(self) -> str:
        given = (
            f"{k}={checks.brief(v)}" for k, v in self.get_params().items() if v != _DEFAULTS[k]
        )
        return f"{type(self).__name__}({', '.join(given)})"
