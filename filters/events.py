"""Events from live results, and for vectors the columns behind them."""

import numpy as np

from sohmm.filters.arrays import Floats
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.learning.learner import Learner
from sohmm.filters.limits import ANOMALY_SCORE
from sohmm.filters.particles.layout import Records
from sohmm.filters.registry import Registry
from sohmm.filters.results import Event

# An event names at most this many columns, each having moved at least half as much as the first.
NAMED_COLUMNS = 3


def from_results(registry: Registry, results: Records, times: Floats, first_t: int) -> list[Event]:
    """The anomalies and the changes of state among some results."""
    events = []
    index = np.flatnonzero((results["left"] > 0) | (results["anomaly_score"] >= ANOMALY_SCORE))
    fields = (results[name][index].tolist() for name in ("state", "left", "onset", "anomaly_score"))
    for t, time, state, left, onset, score in zip(
        (first_t + index).tolist(), times[index].tolist(), *fields, strict=True
    ):
        if score >= ANOMALY_SCORE:
            events.append(registry.event("anomaly", t, t, time, state))
            events[-1].score = score
        if left:
            events.append(registry.event("state_changed", t, onset, time, state, left))
    return events


def name_columns(
    events: list[Event], learner: Learner, labels: list[int], names: list[str] | None
) -> None:
    """Give each event the columns that moved most, largest first, under the model now in force."""
    space = learner.live.space
    means, spreads = learner.model.means(), learner.model.spreads(space.family)
    spreads += np.sqrt(space.floor)
    for event in events:
        if event.type == "anomaly":
            moved = _surprise(learner, labels, event.t, spreads)
        elif event.state in labels and event.previous in labels:
            new, old = labels.index(event.state), labels.index(event.previous)
            shift = np.abs(means[new] - means[old]) / np.hypot(spreads[new], spreads[old])
            moved = shift + np.abs(np.log(spreads[new] / spreads[old]))
        else:
            continue
        order = np.argsort(-moved, kind="stable")[:NAMED_COLUMNS]
        columns = [column for column in order.tolist() if moved[column] >= 0.5 * moved[order[0]]]
        event.columns = [names[column] if names else str(column) for column in columns]


def _surprise(learner: Learner, labels: list[int], t: int, spreads: Floats) -> Floats:
    """How far each column of the value at `t` is from what the state before it expected."""
    window, mixture = learner.live.window, learner.live.mixture
    row = int(np.searchsorted(window.marks["t"][: window.clock["size"][0]], t))
    earlier = window.marks["label"][:row]
    label = int(earlier[earlier > 0][-1]) if earlier.any() else 0
    state = labels.index(label) if label in labels else 0
    slot = int((mixture.weight[:-1] * (np.tile(mixture.owner, 2) == state)).argmax())
    densities = mixture.densities
    lagged = densities.coefficients[slot].sum(axis=1) * window.adjusted[max(row - 1, 0)]
    apart = np.abs(window.adjusted[row] - densities.location[slot] - lagged)
    scale = densities.scale[slot] if learner.live.space.family == REAL else spreads[state]
    return np.where(np.isnan(window.values[row]), 0.0, apart / scale)
