"""Fitting the baseline during a review, and the states again if it has changed their values."""

import numpy as np

from sohmm.filters.learning.explaining import Revision
from sohmm.filters.learning.inliers import inliers
from sohmm.filters.learning.learner import Learner
from sohmm.filters.learning.structure import Structure
from sohmm.filters.learning.trial import Part, Trial, make_block, sub_block

# A state with fewer rows than this in the window is estimated from its archived ones too.
FEW_ROWS = 32


def by_calendar(learner: Learner, holds: list[int]) -> Revision | None:
    learner.centre_counts()
    return learner.explainer().by_calendar(may_absorb=sum(map(bool, holds)) < 2)


def by_other_terms(learner: Learner) -> Revision | None:
    explainer = learner.explainer()
    revision = explainer.by_inputs() if len(learner.baseline.latest) > 1 else None
    return revision or explainer.by_summer_time()


def revised(learner: Learner, trial: Trial, revision: Revision) -> Structure:
    """The same states on revised values."""
    learner.live.window.scale[:] = revision.scale
    learner.set_effects(revision.effects)
    if revision.is_large:
        return _restated(learner, trial)
    again = Trial(learner.block(), trial.model).expect(learner.rows().ladders[1]).maximise()
    return Structure.of(again, learner.rows())


def _restated(learner: Learner, trial: Trial) -> Structure:
    """Each state starts again from its stored rows. One that has none keeps its evidence."""
    rows, states = learner.rows(), trial.model.states
    archive = make_block(learner.memory.archive, 0, learner.live.space, 1.0)
    is_rare, parts = np.bincount(trial.path, minlength=states) < FEW_ROWS, []
    for state, part in enumerate(trial.parts):
        index, shares = np.flatnonzero(rows.paths[0] == state), np.zeros((1, len(rows.paths[0])))
        if is_rare[state] and len(index):
            shares[:, index] = inliers(sub_block(archive, index))
        is_kept = is_rare[state] and not len(index)
        parts.append(
            Part(shares.repeat(len(part.shares), 0), (state,)) if is_kept else Part(shares)
        )
    earlier = Trial(archive, trial.model).draft(parts).model
    earlier.past = earlier.total._replace(moves=trial.model.past.moves, outliers=np.zeros(states))
    new = Trial(learner.block(), earlier).draft(trial.parts)
    return Structure.parted(new, rows._replace(paths=(rows.paths[0], trial.path)))
