"""No finite input, under any settings, raises, warns or leaves a figure that is not a number."""

import sys
import warnings

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sohmm import OnlineHMM
from tests.filters.streams import DYNAMICS, is_finite, published, read_everything

BIGGEST = sys.float_info.max
EXTREMES = [0.0, 1.0, -1.0, 5e-324, 1e-300, 1e-30, 1e15, 1e150, 1e300, -1e300, BIGGEST, -BIGGEST]
CELLS = {
    "real": st.sampled_from(EXTREMES) | st.floats(allow_nan=False, allow_infinity=False),
    "counts": st.sampled_from([0, 1, 10**6, 10**12]) | st.integers(0, 50),
    "categorical": st.sampled_from(["a", "b", "", "(other)", "true", True, False]),
}
GAPS = st.sampled_from([0.0, 1e-6, 1.0, 60.0, 3e7])


@st.composite
def adaptive_settings(draw):
    family, dynamics = draw(st.sampled_from(["real", *CELLS])), draw(st.sampled_from(DYNAMICS))
    choices = {"min_duration": [1, 5], "half_life": [2, 30], "max_states": [1, 2], "particles": [2]}
    if dynamics != "continuous":
        choices["interval"] = [1e-6, 60]
        if family == "real":
            choices |= {"ar_order": [0, 1, 8], "period": [0, 2, 7]}
    optional = {name: st.sampled_from(values) for name, values in choices.items()}
    return {"family": family, "dynamics": dynamics} | draw(
        st.fixed_dictionaries({}, optional=optional)
    )


@st.composite
def textbook_settings(draw):
    family, sizes = draw(st.sampled_from(["real", "counts"])), st.sampled_from([1.0, 1e-12, 1e12])
    names = ["shape", "rate"] + ["mean", "weight"] * (family == "real")
    prior = {name: draw(sizes) for name in names}
    textbook = {"concentration": draw(sizes), "stickiness": draw(sizes), "prior": prior}
    return {
        "family": family,
        "textbook": textbook,
        "max_states": draw(st.integers(1, 4)),
        "particles": 8,
    }


@st.composite
def scenarios(draw, choices):
    """Stretches that are constant or noisy, with nulls anywhere."""
    declared, random = draw(choices), np.random.default_rng(draw(st.integers(0, 9)))
    family = declared["family"]
    width = 1 if family == "categorical" or "textbook" in declared else draw(st.integers(1, 3))
    rows, gaps = [], []
    for _ in range(draw(st.integers(1, 5))):
        cells = [draw(CELLS[family] | st.none()) for _ in range(width)]
        length, noisy = draw(st.sampled_from([1, 2, 6, 25])), draw(st.booleans())
        for _ in range(length):
            rows.append([vary(cell, family, random) if noisy else cell for cell in cells])
        gaps += (draw(GAPS) * random.random(length) ** noisy).tolist()
    return declared, rows if width > 1 else [row[0] for row in rows], np.cumsum(gaps)


def vary(cell, family, random):
    if cell is None or random.random() < 0.1:
        return None
    if family == "categorical":
        return cell if random.random() < 0.5 else str(random.integers(4))
    return cell * random.uniform(-1, 1) if family == "real" else int(random.integers(cell + 1))


def survive(declared, values, times):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        hmm, half = OnlineHMM(**declared), len(values) // 2
        first = hmm.update_many(values[:half], times[:half], detail=True)
        assert is_finite(read_everything(hmm))
        hmm = OnlineHMM.from_bytes(hmm.to_bytes())
        second = hmm.update_many(values[half:], times[half:], detail=True)
        assert is_finite((read_everything(hmm), first.detail, second.detail))
        OnlineHMM.from_bytes(hmm.to_bytes())

        whole = OnlineHMM(**declared).update_many(values, times)
        assert published(first, second) == published(whole)
        assert is_finite(whole.events)
        assert np.isfinite([whole.probability, whole.new_state_probability]).all()
        rows = np.array(values, object).reshape(len(values), -1)
        present = np.flatnonzero(np.not_equal(rows, None).any(axis=1))
        assert np.isfinite(
            [whole.log_predictive[present[10:]], whole.anomaly_score[present[10:]]]
        ).all()
        hindsight = hmm.hindsight(values, times)
        assert np.isfinite(hindsight.probability).all()
        assert hindsight.state.min() >= 1


seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


@settings(seeded, max_examples=100)
@given(scenarios(adaptive_settings()))
def test_the_adaptive_model_survives(scenario):
    survive(*scenario)


@settings(seeded, max_examples=50)
@given(scenarios(textbook_settings()))
def test_the_textbook_model_survives(scenario):
    survive(*scenario)
