"""Turns the rows that the filter has published into episodes."""

from typing import NamedTuple

import numpy as np

from sohmm.filters.anomalies import signals
from sohmm.filters.anomalies.records import MEMORY, QUIET, TRACK
from sohmm.filters.arrays import Floats, Records
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.inference.ladder import WIDEST
from sohmm.filters.inference.layout import Live
from sohmm.filters.labels.registry import Registry
from sohmm.filters.learning.model import Model

# A value is at home in a state within this many of its spreads, or a symbol at this chance.
HOME_SPREADS, HOME_CHANCE = 4.0, 0.02
# A state with briefer visits, or fewer values, is a kind of burst and no place to return to.
LEAST_STAY, LEAST_SEEN = 16.0, 64.0
# After more visits than this the records cover a state, unless it has since been long away.
FEW_VISITS, LONG_ABSENCE = 3.0, MEMORY // 4


class Episode(NamedTuple):
    """A departure, as it stood when a signal first passed its limit."""

    t: int
    onset: int
    signal: int
    column: int
    side: int
    usual: Floats
    """(d,) the mean of each column's signal, or of its level if the signal is the stream's."""
    now: Floats


class Judge:
    """Holds a stream's records. Its arrays are all of its state."""

    def __init__(self, family: int, columns: int) -> None:
        watched = 0 if family == CATEGORICAL else columns
        self.progress = np.zeros(1, signals.PROGRESS)
        self.progress["t"], self.progress["calm"] = -1, QUIET
        self.tracks = np.zeros(signals.VALUE + signals.PER_COLUMN * watched, TRACK)
        self.columns = np.zeros(watched + 1, signals.COLUMN)
        rules = signals.make_rules(columns, family == CATEGORICAL)
        self._books = signals.Books(self.progress, rules, self.tracks, self.columns)

    def episodes(
        self,
        live: Live,
        model: Model,
        registry: Registry,
        results: Records,
        first_t: int,
        stop: int,
        is_reviewed: bool,
    ) -> list[Episode]:
        """The new ones that begin before `results[stop]`. `results[0]` is of index `first_t`."""
        found: list[Episode] = []
        window = live.window
        while True:
            row = signals.next_episode(self._books, window, results, first_t, stop, is_reviewed)
            if row < 0:
                return found
            episode, is_reviewed = self._episode(window.marks, row), False
            if not model.states or not _is_return(live, model, registry, row, episode):
                found.append(episode)

    def _episode(self, marks: Records, row: int) -> Episode:
        t, track, side = (self.progress[name].item() for name in ("t", "track", "side"))
        column, signal, onset = 0, track, t
        if track >= signals.VALUE:
            column, signal = divmod(track - signals.VALUE, signals.PER_COLUMN)
            signal += signals.VALUE
        if self._books.rules["width"][signal] > 1:
            since = int(self.tracks["calm"][track]) - signals.SPAN // 2
            onset = min(max(since, int(marks["t"][max(row - WIDEST + 1, 0)])), t)
        alike = self.tracks[signal if signal >= signals.VALUE else signals.LEVEL :]
        alike = alike[:: signals.PER_COLUMN]
        return Episode(t, onset, signal, column, side, alike["mean"].copy(), alike["value"].copy())


def _is_return(live: Live, model: Model, registry: Registry, row: int, episode: Episode) -> bool:
    """Whether the stream has only moved to a state of its own that the records do not cover."""
    window, marks = live.window, live.window.marks[: row + 1]
    state = int(marks["state"][row])
    began = max(int(marks["t"].searchsorted(episode.onset)) - 1, 0)
    if (marks["state"][began:] == state).all() or not live.labels[state]:
        return False
    step = live.plan.tick if window.clock.continuous else 1.0
    seen = model.figures.sizes[state]
    if -live.rates[state, state] * step * LEAST_STAY > 1 or seen < LEAST_SEEN:
        return False
    visits = model.total.moves[:, state].sum() - model.total.moves[state, state]
    absence = episode.t - (registry.entries[int(live.labels[state])].last_seen or 0)
    if visits > FEW_VISITS and absence < LONG_ABSENCE:
        return False
    value, mean = window.adjusted[row], model.figures.means[state]
    if live.space.family == CATEGORICAL:
        return bool(mean[int(value[0])] >= HOME_CHANCE)
    spread = model.figures.spreads[state] + np.sqrt(live.space.floor)
    is_home = np.abs(value - mean) <= HOME_SPREADS * spread
    return bool((is_home | np.isnan(window.values[row])).all())
