import itertools

import numpy as np
import pytest

from sohmm import InputError, OnlineHMM, align, canonical, fit, permute, score
from tests.tools.series import emit, path, typed


def means(model):
    return [state["mean"] for state in model["states"]]


@pytest.mark.parametrize("kind", ["normal", "two modes", "vector", "counts", "categorical"])
def test_permuting_keeps_the_likelihood_and_is_undone(kind):
    values, family = emit(kind, path(600, 3, 0), 0), "counts" if kind == "counts" else None
    hmm = OnlineHMM(family=family)
    hmm.update_many(values)
    for model in fit(values, 3, family=family, starts=3).model, hmm.model():
        labels = [state["label"] for state in model["states"]]
        for order in itertools.islice(itertools.permutations(labels), 6):
            shuffled = permute(model, order)
            assert score(shuffled, values) == pytest.approx(score(model, values), abs=1e-7)
            assert canonical(shuffled) == canonical(model)
            assert canonical(shuffled, values) == canonical(model, values)
            alignment = align(model, shuffled)
            assert alignment.mapping == dict(enumerate(order, 1))
            assert alignment.equivalent and alignment.model == model


def test_canonical_orders():
    model = typed([6.0, 18.0, 0.0, 12.0], labels=[9, 3, 5, 4])
    assert means(canonical(model)) == [0, 6, 12, 18]
    by_appearance = canonical(model, [12.1, 11.5, None, 0.3, 12.0])
    assert means(by_appearance) == [12, 0, 6, 18]
    assert [state["label"] for state in by_appearance["states"]] == [1, 2, 3, 4]
    with pytest.raises(InputError, match="order must list each"):
        permute(model, [9, 3, 5, 5])


@pytest.mark.parametrize("seed", range(10))
def test_the_assignment_is_the_best_of_all(seed):
    ours, theirs = np.random.default_rng(seed).normal(0, 1.5, (2, 5))
    alignment = align(typed(theirs.tolist()), typed(ours.tolist()), max_distance=100)
    best = min(itertools.permutations(range(5)), key=lambda p: np.square(ours - theirs[[*p]]).sum())
    assert list(alignment.mapping.values()) == [k + 1 for k in best]
    assert list(alignment.distances.values()) == pytest.approx(np.abs(ours - theirs[[*best]]))


def test_sixty_four_states_are_paired():
    random = np.random.default_rng(0)
    centres, order = 2.0 * np.arange(64), random.permutation(64)
    alignment = align(
        typed(centres.tolist()), typed((centres[order] + 1.2).tolist()), max_distance=50
    )
    assert list(alignment.mapping.values()) == (order + 1).tolist()


def test_a_state_with_no_counterpart_gets_an_unused_label():
    alignment = align(typed([0.0, 10.0, 20.0], labels=[1, 2, 7]), typed([50.0, 10.5, 0.0]))
    assert alignment.mapping == {1: None, 2: 2, 3: 1}
    assert alignment.distances == {1: None, 2: pytest.approx(0.5), 3: pytest.approx(0, abs=1e-6)}
    assert [(s["label"], s["mean"]) for s in alignment.model["states"]] == [
        (1, 0),
        (2, 10.5),
        (8, 50),
    ]
    assert not alignment.equivalent


def test_spread_and_persistence_tell_states_apart():
    assert align(typed([0.0, 0.0], [1, 4]), typed([0.1, 0.0], [4, 1])).mapping == {1: 2, 2: 1}
    twins = typed([0.0, 0.0]) | {"transitions": [[0.99, 0.01], [0.5, 0.5]]}
    assert align(twins, permute(twins, [2, 1])).mapping == {1: 2, 2: 1}
    assert not align(typed(stay=0.999), typed(stay=0.98)).equivalent


@pytest.mark.parametrize("max_distance", [1, 1e6])
def test_twins_keep_their_order(max_distance):
    twins = typed([0.0, 0.0, 0.0, 1e5])
    assert align(twins, twins, max_distance=max_distance).mapping == {k: k for k in (1, 2, 3, 4)}


def test_columns_are_matched_by_name():
    first = typed([[0, 9], [9, 0]], [[1, 1]] * 2) | {"columns": ["a", "b"]}
    assert align(first, first | {"columns": ["b", "a"]}).mapping == {1: 2, 2: 1}
    with pytest.raises(InputError, match=r"model\.columns"):
        align(first, first | {"columns": ["a", "c"]})
    with pytest.raises(InputError, match="coordinates"):
        align(first, typed())
    with pytest.raises(InputError, match=r"reference\.family"):
        align(typed(family="counts"), typed())
