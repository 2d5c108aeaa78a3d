"""Where EM starts: rough clusterings of the rows, and a sample of a long series to try them on."""

import numpy as np

from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.emissions.layout import CATEGORICAL, COUNTS
from sohmm.filters.tools.budget import guess_work
from sohmm.filters.tools.em import BaumWelch
from sohmm.filters.tools.series import Series

# Starts take turns to cluster single values and means over this many, as overlapping states and
# those that differ only in spread show in runs of values.
WIDTHS = (1, 7, 1, 25)
# The share of each row that a start leaves to the other states, so that EM can still move it.
DOUBT = 0.02
# Centres picked for each one wanted, so that every true cluster gets at least one.
SURPLUS = 3
# A sample is made of runs of this length. A fifth are chosen for being unlike the rest, so that a
# rare state is among them.
RUN = 48
LEAST_SAMPLE, ROWS_A_PARAMETER = 4096, 20


def sample(series: Series, parameters: int) -> Series:
    """The series itself unless it is many times longer than the sample would be."""
    wanted, runs = max(LEAST_SAMPLE, ROWS_A_PARAMETER * parameters) // RUN, len(series) // RUN
    present = series.present[: runs * RUN].reshape(runs, RUN).mean(axis=1)
    candidates = np.flatnonzero(present >= 0.5 * present.sum() / max(runs, 1))
    if len(candidates) < 8 * wanted or not present.any():
        return series
    lines = (line[: runs * RUN].reshape(runs, RUN)[candidates] for line in _coordinates(series))
    looks = _standardised(np.concatenate([[line.mean(axis=1), line.std(axis=1)] for line in lines]))
    chosen, apart = [], np.full(len(candidates), np.inf)
    even = np.linspace(0, len(candidates) - 1, wanted - wanted // 5).astype(int).tolist()
    for turn in range(wanted):
        chosen.append(even[turn] if turn < len(even) else int(apart.argmax()))
        apart = np.minimum(apart, _distances(looks, looks[:, chosen[-1]]))
    return series.take((candidates[np.unique(chosen), None] * RUN + np.arange(RUN)).ravel())


class Guesser:
    def __init__(self, em: BaumWelch, seed: int) -> None:
        self._em, self._random = em, np.random.default_rng(seed)
        self._values = _standardised(np.array(_coordinates(em.series)))
        self._looks = {1: self._values}

    def guess(self, turn: int, spread_out: bool) -> Floats:
        """A point to start from. Centres that are `spread_out` do better, but chase outliers."""
        states, width = self._em.states, WIDTHS[turn % len(WIDTHS)]
        self._em.spend(guess_work(self._em.series, states))
        if width not in self._looks:
            level = _moving_mean(self._values, width)
            roughness = _moving_mean(np.abs(self._values - level), width)
            self._looks[width] = np.concatenate([level, roughness])
        path = self._cluster(self._looks[width], spread_out)
        shares = (path == np.arange(states)[:, None]) * (1 - DOUBT) + DOUBT / states
        moves = np.bincount(path[:-1] * states + path[1:], minlength=states**2)
        extra = len(path) / states * (DOUBT + 2 * np.eye(states) * (turn % len(WIDTHS) == 0))
        return self._em.point_from(shares, moves.reshape(states, states) + extra)

    def _cluster(self, looks: Floats, spread_out: bool) -> Ints:
        """Around centres picked at random, or too many picked by k-means++ and then merged."""
        states, present = self._em.states, self._em.series.present
        path, nearest = np.zeros(len(present), np.int64), np.full(len(present), np.inf)
        chances = 1.0 * present
        for centre in range(SURPLUS * states if spread_out else states):
            totals = np.cumsum(chances + 1e-300)
            apart = _distances(
                looks, looks[:, totals.searchsorted(totals[-1] * self._random.random())]
            )
            path[apart < nearest], nearest = centre, np.minimum(nearest, apart)
            chances = present * (nearest if spread_out else nearest > 0)
        return _merged(looks, path, states) if spread_out else path


def _merged(looks: Floats, path: Ints, states: int) -> Ints:
    """Join clusters by Ward's rule until `states` are left, and give each row to the nearest."""
    sizes = np.bincount(path)
    sums = np.array([np.bincount(path, line) for line in looks]).T[sizes > 0]
    sizes = sizes[sizes > 0]
    while len(sizes) > states:
        means = sums / sizes[:, None]
        squares = np.einsum("ij,ij->i", means, means)
        apart = squares[:, None] + squares - 2 * means @ means.T
        cost = apart / (1 / sizes[:, None] + 1 / sizes) + np.diag(np.full(len(sizes), np.inf))
        kept, gone = divmod(int(cost.argmin()), len(sizes))
        sums[kept], sizes[kept] = sums[kept] + sums[gone], sizes[kept] + sizes[gone]
        sums, sizes = np.delete(sums, gone, axis=0), np.delete(sizes, gone)
    return np.asarray(
        np.argmin([_distances(looks, mean) for mean in sums / sizes[:, None]], axis=0)
    )


def _coordinates(series: Series) -> list[np.ndarray]:
    """Lines of numbers in which like rows lie near each other."""
    space, values = series.space, series.rows.values[: len(series.space.floor)]
    if space.family == CATEGORICAL:
        return [values[0] == code for code in range(space.symbols)]
    return list(np.sqrt(values) if space.family == COUNTS else values)


def _standardised(lines: Floats) -> Floats:
    spread = lines.std(axis=1, keepdims=True)
    return np.asarray((lines - lines.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1))


def _distances(looks: Floats, centre: Floats) -> Floats:
    apart = looks - centre[:, None]
    return np.asarray(np.einsum("jt,jt->t", apart, apart))


def _moving_mean(lines: Floats, width: int) -> Floats:
    totals = np.pad(lines, ((0, 0), (width // 2 + 1, width // 2)), "edge").cumsum(axis=1)
    return np.asarray((totals[:, width:] - totals[:, :-width]) / width)
