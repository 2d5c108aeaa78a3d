import json
import subprocess
import sys

import numpy as np
import pytest

from sohmm import InputError, OnlineHMM
from sohmm.filters.forms.settings import Settings


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_state": 3}, "unknown field 'max_state'"),
        ({"family": "gaussian"}, "family must be one of real, counts, categorical"),
        ({"dynamics": ["markov"]}, "dynamics must be one of"),
        ({"columns": "xy"}, "columns must be a list"),
        ({"columns": []}, "columns must be a list of 1 to 64"),
        ({"columns": ["x", "x"]}, "columns must not repeat"),
        ({"columns": ["x", 1]}, r"columns\[1\] must be text"),
        ({"ar_order": -1}, "ar_order must be a whole number from 0 to 8"),
        ({"ar_order": True}, "ar_order"),
        ({"period": 1}, "period must be 0"),
        ({"period": 2017}, "period"),
        ({"interval": 0}, "interval"),
        ({"interval": "60"}, "interval"),
        ({"min_duration": 2.5}, "min_duration"),
        ({"half_life": float("nan")}, "half_life"),
        ({"half_life": 10**400}, "half_life"),
        ({"max_states": 0}, "max_states"),
        ({"max_states": 65}, "max_states"),
        ({"max_states": float("inf")}, "max_states"),
        ({"particles": 1}, "particles"),
        ({"particles": 65_536}, "particles may be 4096 at most"),
        ({"seed": -1}, "seed"),
        ({"seed": 10**5000}, "seed"),
        ({"textbook": True}, "textbook must be an object"),
        ({"textbook": {"alpha": 1}}, "unknown field 'alpha'"),
        ({"textbook": {"concentration": 0}}, "textbook.concentration"),
        ({"textbook": {"stickiness": -1}}, "textbook.stickiness"),
        ({"textbook": {"prior": {"rate": 0}}}, "textbook.prior.rate"),
        ({"textbook": {"prior": 0}}, "textbook.prior must be an object"),
        ({"textbook": {"prior": {"mean": 0}}, "family": "counts"}, "unknown field 'mean'"),
        ({"textbook": {}, "family": "categorical"}, "textbook mode takes"),
        ({"textbook": {}, "columns": ["x", "y"]}, "textbook mode takes"),
        ({"textbook": {}, "half_life": 10}, "half_life cannot be used with textbook"),
        ({"textbook": {}, "dynamics": "semi_markov"}, "needs markov"),
        ({"dynamics": "continuous", "period": 24}, "period cannot be used with continuous"),
        ({"dynamics": "continuous", "interval": 5}, "interval cannot be used with continuous"),
        ({"family": "categorical", "ar_order": 1}, "ar_order cannot be used with the categ"),
        ({"family": "categorical", "columns": ["x", "y"]}, "one column"),
    ],
    ids=lambda case: "-".join(case) if isinstance(case, dict) else "",
)
def test_a_bad_setting_is_refused_by_name(settings, cause):
    with pytest.raises(InputError, match=cause):
        OnlineHMM(**settings)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"dynamics": "markov", "max_states": 32, "seed": None}),
        ({"interval": 60, "columns": ("x",)}, {"interval": 60.0, "columns": ["x"]}),
        ({"period": 24}, {"period": np.int64(24)}),
        ({"period": 288}, {"period": 86_400 / 300}),
        ({"textbook": {}}, {"textbook": {"concentration": 1, "prior": {"mean": 0}}}),
        ({"textbook": {}}, {"textbook": {"stickiness": None, "prior": {"mean": None}}}),
    ],
)
def test_equal_settings_compare_equal_and_survive_json(one, other):
    settings = OnlineHMM(**other).settings
    assert OnlineHMM(**one).settings == settings
    assert Settings.from_dict(json.loads(json.dumps(settings.to_dict()))) == settings


def test_declared_settings_are_the_ones_in_force():
    declared = {"columns": ["x"], "ar_order": 2, "period": 7, "min_duration": 5, "particles": 9}
    hmm = OnlineHMM(**declared)
    hmm.update_many(np.random.default_rng(0).normal(size=100))
    assert hmm.inferred() == declared | {"family": "real", "dimension": 1, "cycles": []}


def test_the_engine_imports_no_web_or_database_library():
    script = "import sys; from sohmm import OnlineHMM; OnlineHMM(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "sohmm.filters.online" in modules
    assert not {"sohmm.service", "fastapi", "pydantic", "sqlite3", "psycopg"} & set(modules)


def test_an_interval_may_be_a_duration():
    assert Settings.from_dict({"interval": "15m"}) == Settings.from_dict({"interval": 900})
    with pytest.raises(InputError, match="interval must be seconds, or text such as"):
        Settings.from_dict({"interval": "often"})
