"""Trying some of a state's rows as several states, and as one with other modes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.inference.run import LEAST_SUPPORT
from sohmm.filters.learning import cuts
from sohmm.filters.learning.likelihood import LEAST_SHARE, fitted, surplus, value
from sohmm.filters.learning.schedule import HOPE, Margin
from sohmm.filters.learning.structure import Structure
from sohmm.filters.learning.trial import Part, Trial
from sohmm.filters.limits import MAX_MODES

# Passes of EM, which stops sooner once it converges or cannot catch up.
PASSES = 6
# Nats a row by which EM may improve on a cut.
SLACK = 0.7


@dataclass
class Division:
    structure: Structure
    state: int
    index: Ints
    shares: Floats
    """Of the state's present modes in the rows at `index`."""
    is_promising: bool = False
    """Whether pieces that are plainly apart have gained, earning their place or not."""

    def attempts(
        self, least_stay: int, margin: Margin, most: int
    ) -> Iterator[tuple[Trial, float, float]]:
        """Fitted pieces, their gain over one state, and the nats by which they earn their place.

        Only the `most` promising cuts are fitted.
        """
        trial, elsewhere = self.structure.trial, self.structure.misfit_beside(self.state)
        found = [
            (cuts.promise(self._lines, cut), cut)
            for cut in cuts.state_cuts(self._lines, self.shares)
        ]
        for promise, cut in sorted(found, key=lambda one: -one[0])[:most]:
            # The rows of a tiny piece start as outliers, or it would spoil the others.
            kinds = (np.bincount(cut) >= LEAST_SUPPORT).nonzero()[0]
            if len(kinds) < 2 or promise < -HOPE - SLACK * len(cut):
                continue
            drafts, alone = (cut == kinds[:, None, None]).astype(float), self._alone
            pieces = fitted(trial, self.index, *drafts, with_lags=False)
            earned = gain = value(pieces.converge(PASSES, alone - HOPE, finely=True)) - alone
            if gain > -HOPE:
                earned = surplus(pieces, gain, least_stay, elsewhere, margin)
            if earned > 0 and self.modal is not None:
                gain = value(pieces) - value(self.modal)
                earned = surplus(pieces, gain, least_stay, elsewhere, margin)
            self.is_promising |= len(kinds) > 2 and gain > 0 and earned > -HOPE
            yield pieces, gain, earned

    @cached_property
    def modal(self) -> Trial | None:
        """The state with a mode more or fewer, if that pays."""
        shares, drafts = self.shares, []
        if self.structure.trial.block.space.family == CATEGORICAL:
            return None
        if len(shares) > 1:
            least = shares.sum(axis=1).argmin()
            drafts.append(np.delete(shares, least, axis=0))
            drafts[0][drafts[0].sum(axis=1).argmax()] += shares[least]
        for cut in cuts.mode_cuts(self._lines) if len(shares) < MAX_MODES else ():
            minority = cut if 2 * np.count_nonzero(cut) < len(cut) else ~cut
            if np.count_nonzero(minority) >= max(3, LEAST_SHARE * len(cut)):
                drafts.append(np.concatenate([shares * ~minority, minority[None]]))
        rivals = (
            self._whole.draft([Part(one)]).converge(PASSES, self._whole.score) for one in drafts
        )
        best = max(rivals, key=value, default=None)
        return best if best is not None and value(best) > self._alone else None

    @cached_property
    def _lines(self) -> cuts.Lines:
        return cuts.lines(self.structure.trial, self.state, self.index)

    @cached_property
    def _whole(self) -> Trial:
        return fitted(self.structure.trial, self.index, self.shares).converge(PASSES, finely=True)

    @cached_property
    def _alone(self) -> float:
        return value(self._whole)
