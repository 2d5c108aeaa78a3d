import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sohmm import InputError, NotEnoughDataError, RegimeEstimator

pytestmark = pytest.mark.filterwarnings("error")


def rows(means):
    return np.random.default_rng(0).normal(np.repeat(means, 60)[:, None] * [1, -1]) * [1, 1000]


def test_a_clone_in_a_pipeline_fits_and_predicts():
    pipeline = clone(make_pipeline(StandardScaler(), RegimeEstimator(n_states=2)))
    assert pipeline.fit_predict(rows([0, 30, 0])).tolist() == np.repeat([1, 2, 1], 60).tolist()
    assert pickle.loads(pickle.dumps(pipeline)).predict(rows([30, 0]))[59::60].tolist() == [2, 1]
    assert "RegimeEstimator(n_states=2)" in repr(pipeline)


def test_predicting_learns_nothing_and_looks_no_further_than_each_row():
    estimator, later = RegimeEstimator().fit(rows([0, 30])), rows([0, 90, 30])
    before, labels = estimator.model_.to_bytes(), estimator.predict(later)
    assert labels[59::60].tolist() == [1, 0, 2]
    assert estimator.predict(later[:62]).tolist() == labels[:62].tolist()
    assert estimator.model_.to_bytes() == before


def test_partial_fits_add_up_to_one_fit():
    values, estimator = rows([0, 30, 60]), RegimeEstimator()
    estimator.partial_fit(values[:100]).partial_fit(values[100:])
    assert estimator.model_.model() == clone(estimator).fit(values).model_.model()
    assert estimator.labels_[[0, -1]].tolist() == [2, 3]
    assert estimator.fit(values[:50]).model_.t == 49


def test_a_search_chooses_settings_by_score():
    search = GridSearchCV(RegimeEstimator(), {"ar_order": [0, 1]}, cv=TimeSeriesSplit(2))
    walk = np.cumsum(np.random.default_rng(0).normal(size=(300, 1)), axis=0)
    assert search.fit(walk).best_params_["ar_order"] == 1


def test_misuse_is_refused_by_name():
    with pytest.raises(InputError, match="unknown field 'states'"):
        RegimeEstimator(states=2)
    with pytest.raises(NotEnoughDataError, match="call fit"):
        RegimeEstimator().predict(rows([0]))


def test_it_imports_neither_scikit_learn_nor_pandas():
    script = "import sys, sohmm; sohmm.RegimeEstimator().get_params(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "sohmm.filters.estimator" in modules
    assert not {"sklearn", "pandas", "matplotlib"} & set(modules)
