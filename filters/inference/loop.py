"""The loop over observations, which both filters share. It stops whenever a review is called."""

import math
from collections.abc import Callable
from typing import TypeVar

from sohmm.filters.arrays import Floats, Records
from sohmm.filters.dynamics.chain import RESTART
from sohmm.filters.emissions.layout import REAL
from sohmm.filters.inference.effects import gain
from sohmm.filters.inference.layout import Live
from sohmm.filters.inference.publishing import publish
from sohmm.filters.inference.records import FINISHED
from sohmm.filters.inference.window import append, effect_on, fill_rows, tick
from sohmm.filters.numerics import special
from sohmm.filters.numerics.compiled import inlined
from sohmm.filters.numerics.linear import place_of_most

Filter = TypeVar("Filter")

# Skipped slots pass one by one, as missing values do, up to this many; the rest pass at once.
SINGLE_SKIPS = 256


def make_loop(
    step: Callable[[Filter, float, bool, int], tuple[float, float]],
    reason: Callable[[Filter, bool], int],
) -> Callable[[Filter, Live, Floats, Floats, int, bool, Records, Floats], int]:
    """From a filter's step over a gap, and its reason to stop after an observation."""

    @inlined
    def loop(
        own: Filter,
        live: Live,
        values: Floats,
        times: Floats,
        start: int,
        restart: bool,
        results: Records,
        trace: Floats,
    ) -> int:
        """Take observations from `start`; return the index at which `progress.reason` stopped it.

        That observation is filtered but not published. Called again with it as `start`, after the
        review, the loop publishes it and goes on. `restart` applies to the first observation.
        `trace`, unless it is empty, receives `probabilities` after each one.
        """
        progress, window, clock = live.progress, live.window, live.window.clock
        for i in range(start, len(values)):
            if progress.reason == FINISHED:
                gap = tick(window, times[i], restart and i == 0)
                observed, figures = append(window, values[i], times[i]), (math.nan, math.nan)
                if observed:
                    fill_rows(window, clock.size - 1, 1, live.work.row, _follows_past(live))
                is_whole = clock.continuous or gap == RESTART
                skipped = 0 if is_whole else int(gap) - 1
                while skipped >= 0 and not live.plan.warming:
                    part = gap if is_whole else float(max(skipped - SINGLE_SKIPS, 1))
                    figures = step(own, part, observed and not skipped, clock.slot - skipped)
                    skipped -= int(part) if skipped else 1
                _note(live, observed, figures[0], figures[1], results, i)
                progress.reason = reason(own, observed)
                if progress.reason != FINISHED:
                    return i
            progress.reason = FINISHED
            publish(live, results, i)
            for state in range(trace.shape[1]):
                trace[i, state] = live.probabilities[state]
        return len(values)

    return loop


@inlined
def is_full(live: Live) -> bool:
    return live.window.clock.size >= live.window.clock.capacity - 1


@inlined
def _note(
    live: Live, observed: bool, log_predictive: float, score: float, results: Records, i: int
) -> None:
    scores, row, probabilities = live.scores, live.window.clock.size - 1, live.probabilities
    if observed:
        log_predictive -= _log_stretch(live, row)
    results[i]["log_predictive"], results[i]["anomaly_score"] = log_predictive, score
    if not math.isnan(score):
        scores.log_evidence += log_predictive
        scores.scored += 1
        scores.above_1 += score > 1
        scores.above_2 += score > 2
        scores.above_3 += score > 3
    for state in range(len(probabilities)):
        probabilities[state] = 0.0
    for index in range(live.progress.size):
        particle = live.cloud.particles[live.progress.side, index]
        probabilities[min(particle["state"], len(live.labels))] += particle["weight"]
    if observed:
        live.progress.observed += 1
        live.window.marks[row]["state"] = place_of_most(probabilities[: len(live.rates)])


@inlined
def _log_stretch(live: Live, row: int) -> float:
    """From the units that are modelled to those that were sent."""
    window, total = live.window, 0.0
    for j in range(len(window.unit) if live.space.family == REAL else 0):
        stretch = window.unit[j] * gain(effect_on(window, row, j), window.scale[j])
        if not math.isnan(window.values[row, j]):
            total += special.log(stretch)
            total += window.values[row, j] if live.rules.logged else 0.0
    return total


@inlined
def _follows_past(live: Live) -> bool:
    modes, follows = len(live.mixture.owner), False
    for slot in range(modes, 2 * modes):
        follows |= live.mixture.weight[slot] > 0
    return follows
