"""Working state from what a stream has learned, for a snapshot that another engine wrote."""

import numpy as np

from sohmm.filters.emissions.layout import REAL
from sohmm.filters.inference.ladder import grain
from sohmm.filters.inference.window import readjust
from sohmm.filters.learning import stream
from sohmm.filters.learning.contrast import CONTRAST
from sohmm.filters.learning.learner import Learner
from sohmm.filters.learning.model import copied
from sohmm.filters.learning.pairs import part
from sohmm.filters.learning.trial import estimate_from_past

# Values before the states are next looked into.
GRACE = 32


def rebuild(learner: Learner) -> None:
    """No state is added, merged or renumbered, and none is estimated from other evidence."""
    live, model, schedule = learner.live, learner.model, learner.schedule
    readjust(live.window)
    if not model.states or live.plan.warming:
        return
    if live.space.family == REAL:
        live.space.grain[:] = grain(REAL, np.maximum(live.space.floor, learner.gauge.coarseness()))
    past, rates, model.past = model.past, model.rates.copy(), copied(model.total)
    estimate_from_past(model, live.space, bool(live.window.clock.continuous), live.plan.tick)
    model.past, model.rates[:] = past, rates
    rows = learner.rows()
    if not live.plan.learning:  # A frozen model has not learned from the window.
        rows = rows._replace(paths=(rows.paths[0], rows.paths[1][:0]))
    figures = np.zeros(len(model.partings.place), CONTRAST)
    figures["fits"] = True
    model.partings = part(model, live.space, rows, figures)[1]

    observed, chances = live.progress.observed, live.probabilities[:-1] + 1e-12
    schedule.changed = schedule.scanned = schedule.divided = observed
    live.plan.due = live.plan.scan = schedule.next_search = observed + GRACE
    live.plan.birth = schedule.birth_chance(observed, model.mixture.weight[-1])
    schedule.more, live.allowance[:] = 0.1, GRACE
    stream.reseed(live, chances / chances.sum(), max(live.published.leader_run, 1))
