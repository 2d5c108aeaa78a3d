"""What holds for every family under every dynamics."""

import pickle
from functools import cache
from itertools import groupby, pairwise, product

import numpy as np
import pytest
from pytest import approx

from sohmm import NotEnoughDataError, OnlineHMM
from sohmm.filters.forms.results import Batch
from tests.filters import streams
from tests.filters.streams import FIGURES, is_finite, of_type, published, read_everything

STAY = 50
BLOCKS = np.repeat([1, 2, 1, 3, 2], STAY)
MISSING = (0, 30, 31, 120)

pytestmark = [
    pytest.mark.parametrize(("kind", "dynamics"), list(product(streams.KINDS, streams.DYNAMICS))),
    pytest.mark.filterwarnings("error"),
]


@cache
def _in_one_batch(kind, dynamics):
    stream = streams.stream(kind, dynamics, BLOCKS)
    for t in MISSING:
        stream.values[t] = None
    hmm = stream.fresh()
    return stream, stream.feed(hmm), hmm.to_bytes()


@pytest.fixture
def stream(kind, dynamics):
    return _in_one_batch(kind, dynamics)[0]


@pytest.fixture
def batch(kind, dynamics):
    return _in_one_batch(kind, dynamics)[1]


@pytest.fixture
def hmm(kind, dynamics):
    """The model after the whole stream."""
    return OnlineHMM.from_bytes(_in_one_batch(kind, dynamics)[2])


def test_regimes_are_labelled_in_order_of_appearance(batch):
    settled = np.arange(len(BLOCKS)) % STAY >= 10
    assert np.mean(batch.state[settled] == BLOCKS[settled]) > 0.98
    assert batch.state[0] == 1
    assert [count for count, _ in groupby(batch.state_count)] == [1, 2, 3]
    assert [event.state for event in of_type("state_born", batch)] == [1, 2, 3]
    changes = [(event.previous, event.state) for event in of_type("state_changed", batch)]
    assert changes == [(1, 2), (2, 1), (1, 3), (3, 2)]


def test_live_figures_are_well_formed(stream, batch):
    assert batch.t.tolist() == list(range(len(BLOCKS)))
    assert batch.time.tolist() == stream.times
    for chances in (batch.probability, batch.new_state_probability):
        assert ((chances >= 0) & (chances <= 1)).all()
    unconfirmed = batch.state == 0
    assert (batch.probability == batch.new_state_probability)[unconfirmed].all()
    assert (batch.probability + batch.new_state_probability < 1 + 1e-9)[~unconfirmed].all()
    absent = np.array([value in (None, [None] * 3) for value in stream.values])
    for figures in (batch.log_predictive, batch.anomaly_score):
        assert np.isnan(figures[absent]).all()
        assert np.isfinite(figures[~absent][10:]).all()
    assert np.nanmin(batch.anomaly_score) >= 0


def test_events_are_numbered_and_placed(stream, batch, hmm):
    assert [event.id for event in batch.events] == list(range(1, hmm.events_issued + 1))
    assert [event.t for event in batch.events] == sorted(event.t for event in batch.events)
    for event in batch.events:
        assert is_finite(event)
        assert event.onset <= event.t
        assert event.time == stream.times[event.t]
    onsets = [event.onset for event in of_type("state_changed", batch)]
    assert onsets == approx([STAY, 2 * STAY, 3 * STAY, 4 * STAY], abs=3)


def test_uneven_pieces_with_reads_and_snapshots_between_change_nothing(stream, batch, hmm):
    cuts = [0, 0, 1, 2, 3, 5, 6, 29, 31, 51, 52, 53, 54, 55, 56, 100, 152, 154, 201, len(BLOCKS)]
    piecewise, pieces = stream.fresh(), []
    for start, stop in pairwise(cuts):
        pieces.append(stream.feed(piecewise, start, stop))
        saved, replies = piecewise.to_bytes(), read_everything(piecewise)
        piecewise.hindsight(stream.values[:stop], stream.times[:stop])
        assert piecewise.to_bytes() == saved
        assert is_finite(replies)
        if stop % 2:
            piecewise = OnlineHMM.from_bytes(saved)
            assert read_everything(piecewise) == replies
    assert published(*pieces) == published(batch)
    assert read_everything(piecewise) == read_everything(hmm)


def test_single_updates_equal_the_batch_in_every_detail(stream, batch):
    single, detailed = stream.fresh(), stream.feed(stream.fresh(), detail=True)
    updates = [
        single.update(value, time, detail=True)
        for value, time in zip(stream.values, stream.times, strict=True)
    ]
    figures = {name: np.array([getattr(u, name) for u in updates], float) for name in FIGURES}
    figures["state"] = np.nan_to_num(figures["state"])
    events = [event for update in updates for event in update.events]
    assert published(Batch(time=[], value=[], events=events, **figures)) == published(batch)
    assert published(detailed) == published(batch)
    assert [update.detail for update in updates] == detailed.detail
    for update in updates:
        chances = update.detail.state_probabilities
        assert is_finite(update)
        assert len(chances) == update.state_count
        assert sum(chances.values()) + update.new_state_probability == approx(1)
        assert update.state is None or chances[update.state] == update.probability
    last = single.states().states[single.state - 1]
    assert (updates[-1].detail.mean, updates[-1].detail.sd) == (last.mean, last.sd)


def test_later_values_do_not_change_earlier_results(stream, batch):
    shared = 2 * STAY + 2
    other = stream._replace(values=stream.values[:shared] + stream.values[STAY : 2 * STAY])
    rows, events = published(other.feed(other.fresh(), 0, len(other.values)))
    assert rows[:shared] == published(batch)[0][:shared]
    assert [e for e in events if e.t < shared] == [e for e in batch.events if e.t < shared]


def test_replay_from_the_last_revision_recovers_the_stream(stream):
    """As a server does: save whenever the revision rises, and replay what came after."""
    live = stream.fresh()
    saved, revision, start = live.to_bytes(), live.revision, 0
    for stop in range(10, 4 * STAY + 1, 10):
        stream.feed(live, stop - 10, stop)
        if live.revision != revision:
            saved, revision, start = live.to_bytes(), live.revision, stop
        elif stop % (2 * STAY) == 0:
            recovered, tail = OnlineHMM.from_bytes(saved), slice(start, stop)
            recovered.replay(
                stream.values[tail], stream.times[tail], events_issued=live.events_issued
            )
            assert read_everything(recovered) == read_everything(live)
            assert published(stream.feed(recovered, stop)) == published(
                stream.feed(OnlineHMM.from_bytes(live.to_bytes()), stop)
            )
    assert start < 4 * STAY


def test_replay_issues_no_label(stream):
    hmm = stream.fresh()
    stream.feed(hmm, 0, STAY)
    hmm.replay(stream.values[STAY:], stream.times[STAY:], events_issued=7)
    assert (hmm.t, hmm.count, hmm.events_issued) == (len(BLOCKS) - 1, 1, 7)


def test_states_describe_the_regimes(kind, dynamics, stream, hmm):
    described = hmm.states()
    assert is_finite(described)
    assert [state.label for state in described.states] == [1, 2, 3]
    seconds = np.bincount(stream.truth[:-1] - 1, np.diff(stream.times))
    assert [state.share for state in described.states] == approx(seconds / seconds.sum(), abs=0.03)
    assert [state.first_seen for state in described.states] == approx([0, 50, 150], abs=3)
    assert [state.last_seen for state in described.states] == approx([149, 249, 199], abs=3)
    step = np.diff(stream.times).mean() if dynamics == "continuous" else 1
    for k, state in enumerate(described.states):
        assert STAY / 2 < state.expected_duration / step < 2 * STAY
        assert sum(described.transitions[state.label].values()) == approx(1)
        if kind == "categories":
            assert sum(state.probabilities.values()) == approx(1)
            assert sum(state.probabilities[symbol] for symbol in streams.SYMBOLS[k]) > 0.9
        elif kind == "counts":
            assert state.mean == approx(streams.RATES[k], rel=0.15)
            assert state.sd == approx(streams.RATES[k] ** 0.5, rel=0.35)
        else:
            centre = streams.LEVELS[k] if kind == "scalar" else streams.CENTRES[k].tolist()
            assert state.mean == approx(centre, abs=0.5)
            assert np.abs(np.log(state.sd)).max() < 0.35
    assert described.stay.state == hmm.state == 2
    assert described.stay.age / step == approx(STAY, rel=0.3)


def test_the_count_and_diagnostics_agree_with_what_was_published(batch, hmm):
    counted, report = hmm.state_count(), hmm.diagnostics()
    assert (counted.t, counted.count) == (len(BLOCKS) - 1, 3)
    assert sum(counted.posterior.values()) == approx(1)
    assert counted.posterior[3] > 0.9
    rises = np.flatnonzero(np.diff(batch.state_count, prepend=0))
    assert [(c.t, c.count) for c in counted.changes] == list(zip(rises, (1, 2, 3), strict=True))

    assert report.log_evidence == approx(np.nansum(batch.log_predictive))
    scores = batch.anomaly_score[~np.isnan(batch.anomaly_score)]
    assert report.calibration == approx({k: np.mean(scores > k) for k in (1, 2, 3)})
    assert 1 - 1e-9 <= report.effective_sample_size <= report.particles
    matrix = np.array([list(row.values()) for row in hmm.states().transitions.values()])
    stationary = np.array(list(report.stationary.values()))
    assert stationary @ matrix == approx(stationary)
    assert report.eigenvalues[0] == approx([1, 0])


def test_forecasts_are_distributions_around_the_current_regime(kind, stream, hmm):
    forecast = hmm.forecast(30, (0.25, 0.5, 0.75))
    assert is_finite(forecast)
    assert [step.h for step in forecast.steps] == list(range(1, 31))
    switches = [step.switch_probability for step in forecast.steps]
    assert switches == sorted(switches)
    assert 0 < switches[0] < switches[-1] <= 1
    for step in forecast.steps:
        assert sum(step.state_probabilities.values()) + step.new_state_probability == approx(1)
        assert step.state_probabilities[2] > 1 - step.switch_probability - 0.02
        if kind == "categories":
            assert sum(step.probabilities.values()) == approx(1)
        else:
            assert (np.diff(list(step.quantiles.values()), axis=0) >= 0).all()
    first = forecast.steps[0]
    if kind == "categories":
        assert first.probabilities["read"] + first.probabilities["write"] > 0.7
    else:
        recent = np.array(stream.values[-STAY:], float)
        miss = np.abs(first.quantiles[0.5] - np.nanmean(recent, axis=0))
        assert (miss < 0.7 * np.nanstd(recent, axis=0)).all()


def test_a_forecast_waits_for_data(stream):
    hmm = stream.fresh()
    for stop in (0, 1, 2):
        stream.feed(hmm, hmm.t + 1, stop)
        with pytest.raises(NotEnoughDataError, match="not enough data"):
            hmm.forecast()


def test_hindsight_finds_the_boundaries(stream, hmm):
    hindsight = hmm.hindsight(stream.values, stream.times)
    segments = hindsight.segments()
    assert [segment.state for segment in segments] == [1, 2, 1, 3, 2]
    assert [segment.start for segment in segments] == approx(range(0, len(BLOCKS), STAY), abs=1)
    assert [s.end for s in segments] == [*(s.start for s in segments[1:]), len(BLOCKS)]
    assert ((hindsight.probability > 1 / 3) & (hindsight.probability <= 1)).all()
    page = hmm.hindsight(stream.values[70:], stream.times[70:], start=70)
    assert page.segments()[1:] == segments[2:]


def continuation(kind, stream, truth):
    later = streams.stream(kind, "markov", truth, seed=1)
    return later._replace(times=[time - 1.8e9 + stream.times[-1] for time in later.times])


def test_a_frozen_model_labels_but_does_not_learn(kind, stream):
    def parameters():
        described = hmm.states()
        return [(s.mean, s.sd, s.probabilities) for s in described.states], described.transitions

    hmm = stream.fresh()
    stream.feed(hmm, 0, 3 * STAY)
    revision, hmm.learning = hmm.revision, False
    assert hmm.revision > revision
    before, later = parameters(), continuation(kind, stream, np.repeat([2, 3, 1, 3], 40))
    hmm = pickle.loads(pickle.dumps(hmm))
    frozen = later.feed(hmm, 0, 120)
    assert frozen.state[[39, 79, 119]].tolist() == [2, 0, 1]
    assert (hmm.learning, hmm.count) == (False, 2)
    assert parameters()[1] == before[1]
    if kind != "categories":  # Their tables list the symbols that came since.
        assert parameters() == before
    hmm.learning = True
    assert later.feed(hmm, 120).state[-1] == 3


def test_no_transition_is_learned_into_a_new_sequence(kind, stream):
    def chance_of_leaving(new_sequence):
        hmm = stream.fresh()
        stream.feed(hmm, 0, 2 * STAY)
        later = continuation(kind, stream, np.tile(np.repeat([1, 2], 20), 6))
        for start in range(0, 240, 40):
            batch = later.feed(hmm, start, start + 40, new_sequence=new_sequence)
            assert batch.state[[15, 35]].tolist() == [1, 2]
        return hmm.states().transitions[2][1]

    assert chance_of_leaving(True) < chance_of_leaving(False) / 4
