"""Trying some of a state's rows as several states, and as one with other modes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL
from sohmm.filters.inference.run import LEAST_SUPPORT
from sohmm.filters.lazy import lazy
from sohmm.filters.learning import cuts
from sohmm.filters.learning.layout import Block
from sohmm.filters.learning.likelihood import LEAST_SHARE, fitted, surplus, value
from sohmm.filters.learning.schedule import HOPE, Margin
from sohmm.filters.learning.structure import Structure
from sohmm.filters.learning.trial import Part, Trial, sub_block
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
    best_gain: float = -math.inf
    """The most nats by which any pieces have beaten one state."""

    def attempts(
        self, least_stay: int, margin: Margin, most: int
    ) -> Iterator[tuple[Trial, float, float]]:
        """Fitted pieces, their gain over one state, and the nats by which they earn their place.

        Only the `most` promising cuts are fitted.
        """
        trial, elsewhere = self.structure.trial, self.structure.misfit_beside(self.state)
        found, rows, best = self._cuts, len(self.index), -math.inf
        promises, sizes = found.promises.tolist(), found.sizes.tolist()
        # The rows of a tiny piece start as outliers, or it would spoil the others.
        least = LEAST_SUPPORT
        kept = [[k for k, size in enumerate(own) if size >= least] for own in sizes]
        hopeful = [i for i, kinds in enumerate(kept) if len(kinds) > 1]
        for i in sorted(hopeful, key=lambda i: -promises[i])[:most]:
            if promises[i] < -HOPE - SLACK * rows:
                break
            kinds, alone = kept[i], self._alone
            drafts = [Part(found.states[i : i + 1] == kind) for kind in kinds]
            pieces = trial.draft(drafts, self._unlagged, self.index)
            # One that gains less than another has earned could tell the search nothing.
            floor = max(-HOPE, min(best, 0.0))
            earned = gain = value(pieces.converge(PASSES, alone + floor, finely=True)) - alone
            if gain > floor:
                earned = surplus(pieces, gain, least_stay, elsewhere, margin)
            if earned > 0 and self.modal is not None:
                gain = value(pieces) - value(self.modal)
                earned = surplus(pieces, gain, least_stay, elsewhere, margin)
            self.is_promising |= len(kinds) > 2 and gain > 0 and earned > -HOPE
            best, self.best_gain = max(best, earned), max(self.best_gain, gain)
            yield pieces, gain, earned

    @lazy
    def modal(self) -> Trial | None:
        """The state with a mode more or fewer, if that pays."""
        shares, drafts = self.shares, []
        if self.structure.trial.block.space.family == CATEGORICAL:
            return None
        if len(shares) > 1:
            least = shares.sum(axis=1).argmin()
            drafts.append(np.delete(shares, least, axis=0))
            drafts[0][drafts[0].sum(axis=1).argmax()] += shares[least]
        for cut in cuts.mode_cuts(self._own, self._cuts) if len(shares) < MAX_MODES else ():
            minority = cut if 2 * np.count_nonzero(cut) < len(cut) else ~cut
            if np.count_nonzero(minority) >= max(3, LEAST_SHARE * len(cut)):
                drafts.append(np.concatenate([shares * ~minority, minority[None]]))
        rivals = (
            self._whole.draft([Part(one)]).converge(PASSES, self._whole.score) for one in drafts
        )
        best = max(rivals, key=value, default=None)
        return best if best is not None and value(best) > self._alone else None

    @lazy
    def _own(self) -> cuts.Own:
        return cuts.own_of(self.structure.trial, self.state, self.index, self.shares)

    @lazy
    def _cuts(self) -> cuts.Cuts:
        return cuts.find_cuts(self._own)

    @lazy
    def _unlagged(self) -> Block:
        return sub_block(self.structure.trial.block, self.index, with_lags=False)

    @lazy
    def _whole(self) -> Trial:
        return fitted(self.structure.trial, self.index, self.shares).converge(PASSES, finely=True)

    @lazy
    def _alone(self) -> float:
        return value(self._whole)
