"""Descriptions of a stream's states, in the user's units. None of them changes the stream."""

import math

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.dynamics import semi_markov
from sohmm.filters.dynamics.chain import step_matrix
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.engine import tallies
from sohmm.filters.engine.engine import Engine
from sohmm.filters.forms.inputs import symbol_probabilities
from sohmm.filters.forms.results import Diagnostics, Figure, State, StateCount, States, Stay, figure
from sohmm.filters.labels.covering import Covering, by_label
from sohmm.filters.labels.ledger import TIMED, Ledger
from sohmm.filters.learning.model import Model
from sohmm.filters.learning.stream import particles_of

# In a stream that is older than its ledger, the model's stay stands until this many are counted.
FEW_VISITS = 5
# After this many, continuous rates owe little to priors, and allow for visits between two values.
# Those explain a ratio of stays up to the second figure. Past it, the model has missed long steps.
MANY_VISITS, UNSEEN_VISITS = 20, 1.75


def state_count(engine: Engine) -> StateCount:
    count, changes = engine.live.published.count, list(engine.registry.changes)
    return StateCount(engine.t, count, engine.count_posterior(), changes)


def state_moments(engine: Engine) -> dict[int, tuple[Figure, Figure]]:
    """Each label's mean and standard deviation, once there are any."""
    if (
        engine.live.plan.warming
        or engine.live.space.family == CATEGORICAL
        or (engine.t < 0 and not engine.registry.labels)
    ):
        return {}
    covering, unit = Covering(engine.model(), engine.registry.labels), engine.live.window.unit
    with np.errstate(over="ignore"):
        means, spreads = covering.means() * unit, covering.spreads() * unit
        if engine.settings.transform == "log":  # The median, and the spread around it.
            means = engine.transform.undo(means)
            spreads = spreads * means
    means = engine.transform.widened(means, engine.learner.baseline.response.reference)
    spreads = engine.transform.widened(spreads, 0.0)
    return {
        label: (figure(means[k]), figure(spreads[k])) for k, label in enumerate(covering.labels)
    }


def states(engine: Engine) -> States:
    live, labels = engine.live, engine.registry.labels
    if not labels:
        return States([], {})
    registry = engine.registry.copy()
    tallies.note_seen(registry, engine.learner, engine.tallied)
    tallies.tally(registry, engine.learner, engine.tallied, engine.t)
    model, moments = engine.model(), state_moments(engine)
    entries = {label: entry for label, entry in registry.entries.items() if not entry.forgotten}
    seen = max(sum(entry.seen for entry in entries.values()), 1)
    described = {
        label: State(
            label,
            entry.name,
            entry.first_seen,
            entry.last_seen,
            entry.seen / seen,
            mean=None,
            sd=None,
            expected_duration=None,
            probability=0.0,
            merged_into=entry.merged_into,
            retired=entry.retired,
            local=engine.settings.initial_model is not None and not entry.inherited,
        )
        for label, entry in sorted(entries.items())
    }
    drifts = model.drifts(live.window.spans) if live.window.spans[-1] else None
    covering = Covering(model, labels)
    chances = by_label(np.array(labels), live.probabilities)[1].tolist()
    leaving = (covering.moves(model.rates) * (1 - np.eye(len(chances)))).sum(axis=1).tolist()
    for k, label in enumerate(covering.labels):
        state, main = described[label], covering.weights[k].argmax()
        state.mean, state.sd = moments.get(label, (None, None))
        state.probability = chances[k]
        state.expected_duration = 1 / leaving[k] if leaving[k] > 0 else None
        if drifts is not None and not np.isnan(drifts[main]).all():
            state.drift = figure(engine.transform.widened(drifts[main] * live.window.unit, 0.0))
        if live.space.family == CATEGORICAL and not engine.live.plan.warming:
            state.probabilities = symbol_probabilities(covering.means()[k], engine.form)
        state.seasonal = engine.is_seasonal
    _add_counted(described, registry.ledger, seen, bool(engine.clock.continuous))
    active, matrix = _active_transitions(engine, model)
    transitions = {
        label: dict(zip(active, row, strict=True))
        for label, row in zip(active, matrix.tolist(), strict=True)
    }
    if stay := _stay(engine, model):
        seconds = float(engine.clock.time - engine.live.published.leader_time)
        stay.seconds = None if math.isnan(seconds) else max(seconds, 0.0)
    return States(list(described.values()), transitions, stay)


def _add_counted(described: dict[int, State], ledger: Ledger, seen: int, continuous: bool) -> None:
    """Stays and shares as they were, in place of the model's. `seen` may predate the ledger."""
    visits, counted = ledger.visits(), [label for label in described if label in ledger.spent]
    seconds = sum(ledger.spent[label][1] for label in counted)
    is_timed, is_whole = seconds > 0 and ledger.timed >= TIMED * ledger.rows, ledger.rows >= seen
    for label in counted:
        state = described[label]
        state.visits = visits[label]
        if is_timed and ledger.timed >= TIMED * seen:
            state.share = float(ledger.spent[label][1] / seconds)
        if state.expected_duration and state.visits >= (1 if is_whole else FEW_VISITS):
            steps, length = ledger.usual_stay(label, state.visits).tolist()
            state.expected_seconds = length if is_timed else None
            is_near = steps < UNSEEN_VISITS * state.expected_duration
            if not (continuous and is_near and state.visits >= MANY_VISITS):
                state.expected_duration = steps


def _active_transitions(engine: Engine, model: Model) -> tuple[list[int], Floats]:
    """Over one step, or one second under continuous dynamics."""
    covering = Covering(model, engine.registry.published())
    matrix = covering.moves(step_matrix(model.rates, 1.0, bool(engine.clock.continuous)))
    return covering.labels, matrix / matrix.sum(axis=1, keepdims=True)


def _stay(engine: Engine, model: Model) -> Stay | None:
    live = engine.live
    label = live.published.leader
    if label not in engine.registry.labels:
        return None
    own, is_continuous = engine.registry.states_of(label), bool(engine.clock.continuous)
    age = float(engine.t - live.published.leader_onset + 1)
    if is_continuous:
        age = float(engine.clock.time - live.published.leader_time)
    if len(own) == model.states:
        return Stay(label, age, None)
    state, particles = own[0], particles_of(live)
    particles = particles[particles["state"] == state]
    if len(own) > 1 or not live.hazards.shape[1] or not len(particles):
        chances = live.probabilities[own] + 1e-12
        stays = np.linalg.lstsq(-model.rates[np.ix_(own, own)], np.ones(len(own)))[0]
        return Stay(
            label, age, max(float(chances @ stays / chances.sum()) - (not is_continuous), 0)
        )
    weights = particles["weight"] / particles["weight"].sum()
    remaining = [
        semi_markov.expected_remaining(live.hazards[state], age) for age in particles["age"]
    ]
    return Stay(label, float(weights @ particles["age"]), float(weights @ remaining))


def diagnostics(engine: Engine) -> Diagnostics:
    scores, weights = engine.live.scores, particles_of(engine.live)["weight"]
    scored, above = scores.scored, (scores.above_1, scores.above_2, scores.above_3)
    report = Diagnostics(
        t=engine.t,
        log_evidence=scores.log_evidence,
        effective_sample_size=float(1 / (weights @ weights)),
        particles=len(weights),
        calibration={k: n / scored if scored else None for k, n in enumerate(above, 1)},
        stationary={},
    )
    if engine.registry.labels:
        labels, matrix = _active_transitions(engine, engine.model())
        eigenvalues, vectors = np.linalg.eig(matrix.T)
        stationary = np.abs(vectors[:, eigenvalues.real.argmax()])
        report.stationary = dict(zip(labels, (stationary / stationary.sum()).tolist(), strict=True))
        ordered = sorted(eigenvalues.astype(complex).tolist(), key=lambda value: -abs(value))
        report.eigenvalues = [[value.real, value.imag] for value in ordered]
    return report
