"""Adding and removing states between reviews, on a person's word, even in a frozen model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sohmm.filters.arrays import Flags, Ints
from sohmm.filters.dynamics.chain import RESTART
from sohmm.filters.dynamics.pooling import pool_rates
from sohmm.filters.dynamics.semi_markov import estimate_hazards
from sohmm.filters.emissions.layout import Moments, Space
from sohmm.filters.inference.window import keep_rows
from sohmm.filters.learning import stream
from sohmm.filters.learning.layout import Evidence
from sohmm.filters.learning.learner import Learner
from sohmm.filters.learning.model import Model, copied, empty_model
from sohmm.filters.learning.rebuilding import rebuild
from sohmm.filters.learning.trial import estimate_from_past


def assembled(learner: Learner, space: Space, kept: Flags, added: Sequence[Model] = ()) -> Model:
    """The states that are kept, then one for each single-state model, whose evidence is past."""
    old, clock = learner.model, learner.live.window.clock
    modes = kept[old.mixture.owner]
    sizes = [*np.bincount(old.mixture.owner)[kept], *(len(one.mixture.owner) for one in added)]
    owner = np.repeat(np.arange(len(sizes)), sizes)
    model = empty_model(space.family, owner, *old.mixture.densities.coefficients.shape[1:])

    def joined(own: Evidence) -> Evidence:
        parts = [own, *(one.total for one in added)]

        def stack(arrays: Sequence[Any], index: Flags) -> Any:
            return np.concatenate([arrays[0][index], *arrays[1:]])

        level, lagged = (
            Moments._make(stack(arrays, modes) for arrays in zip(*kind, strict=True))
            for kind in ([part.level for part in parts], [part.lagged for part in parts])
        )
        moves = np.diag(stack([part.moves.diagonal() for part in parts], kept))
        moves[: kept.sum(), : kept.sum()] = own.moves[np.ix_(kept, kept)]
        resets = stack([part.resets for part in parts], modes)
        return Evidence(level, lagged, resets, stack([p.outliers for p in parts], kept), moves)

    model.mixture.tail[:], model.past = old.mixture.tail, joined(old.total)
    estimate_from_past(model, space, bool(clock.continuous), learner.live.plan.tick)
    model.past, model.total = joined(old.past), copied(model.past)
    pool_rates(model.total.moves, model.rates)
    return model


def extend(learner: Learner, space: Space, added: Sequence[Model]) -> None:
    """Add states. Their first rows must be in the archive already."""
    kept = np.ones(learner.model.states, bool)
    learner.live = learner.live._replace(space=space)
    _install(learner, assembled(learner, space, kept, added), kept)


def excise(learner: Learner, dropped: Flags) -> None:
    """Remove states, with their evidence and their rows."""
    window, stays = learner.live.window, ~dropped[learner.marks["state"]]
    if not stays[-1:].all():
        window.clock.pending = RESTART
    keep_rows(window, learner.schedule.lead, np.flatnonzero(stays))
    places: Ints = np.where(dropped, -1, np.cumsum(~dropped) - 1)
    states = window.marks["state"][: window.clock.size]
    states[:] = np.maximum(places[states], 0)
    learner.memory.assign(places[learner.memory.archived])
    _install(learner, assembled(learner, learner.live.space, ~dropped), ~dropped)


def _install(learner: Learner, model: Model, kept: Flags) -> None:
    before, size = learner.live, int(kept.sum())
    chances, hazards = before.probabilities[:-1][kept], before.hazards[kept]
    more = (0, 0), (0, model.states - size), (0, 0)
    learner.past_stays = np.pad(learner.past_stays[:, kept], more)
    learner.model, learner.live = model, stream.with_model(before, model)
    live = learner.live
    live.probabilities[:size] = chances
    if live.hazards.shape[1]:
        live.hazards[:] = estimate_hazards(learner.past_stays, model.rates)
        if len(kept) > 1:  # A state that was alone has learned nothing of leaving.
            live.hazards[:size] = hazards
    live.alarms.clear(live.progress.observed)
    learner.memory.forget_window()
    rebuild(learner)
    learner.live = stream.with_model(learner.live, model)  # It has new partings.
