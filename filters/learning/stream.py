"""The numerical state of one stream: the filter's arrays, and how a model is put into them."""

import math
from typing import Any

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.dynamics.semi_markov import BINS
from sohmm.filters.emissions import counts
from sohmm.filters.emissions.layout import (
    CATEGORICAL,
    COUNTS,
    REAL,
    Space,
    empty_densities,
    empty_scratch,
    location_width,
)
from sohmm.filters.forms.settings import Settings
from sohmm.filters.inference.ladder import RUNGS, WIDEST, grain, kind_count
from sohmm.filters.inference.layout import CHILD, PARTICLE, RULES, STATUS, TERM, Cloud, Live, Work
from sohmm.filters.inference.partings import used_rungs
from sohmm.filters.inference.run import CONVINCING, LEAST_SUPPORT
from sohmm.filters.inference.window import Window, empty_rows, empty_window
from sohmm.filters.learning.gauge import LEAST_VARIANCE
from sohmm.filters.learning.model import Model

# Rows that EM revisits. Longer finds fainter states and longer seasons, and costs in proportion.
WINDOW = 2048
# The most rows between reviews.
BLOCK = 1024
# Retired states that are still recognised: at most, and at least, since they are let go in batches.
RETIRED, KEPT_RETIRED = 20, 16
# Candidates for a new regime. More do not find regimes sooner.
CANDIDATES = 4
# Pairs of a state and an age under semi-Markov dynamics.
AGES = 64
# Textbook particles carry K x K counts each; by default they hold about this many in all.
TEXTBOOK_COUNTS = 2**19
# Ends of the spans of lags that are averaged into features. Vectors get as many as fit LAG_ROOM:
# with more, one state follows everything and a new one costs too much.
SPANS = (0, 1, 2, 4, 8, 16, 32)
LAG_ROOM = 12


def lag_spans(settings: Settings, family: int, columns: int) -> Ints:
    if settings.ar_order is not None:
        return np.arange(settings.ar_order + 1)
    if family == CATEGORICAL or settings.textbook or settings.dynamics == "continuous":
        return np.zeros(1, np.int64)
    return np.array(SPANS[: 1 + max(1, LAG_ROOM // columns)])


def window_length(settings: Settings) -> int:
    """Rows kept after a review."""
    length = WINDOW if settings.half_life is None else min(WINDOW, max(64, 2 * settings.half_life))
    return max(int(length), 4 * (settings.counted_period or 0), 4 * (settings.min_duration or 0))


def new_window(settings: Settings, capacity: int, columns: int, spans: Ints) -> Window:
    window = empty_window(capacity, columns, spans)
    window.clock["interval"] = settings.interval or 0.0
    window.clock["continuous"] = settings.dynamics == "continuous"
    return window


def new_live(settings: Settings, family: int, columns: int, spans: Ints, model: Model) -> Live:
    """The filter before its first observation."""
    rules, status = _rules(settings), np.zeros(1, STATUS)
    status["size"] = status["learning"] = status["room"] = status["tick"] = 1
    status["support"] = max(LEAST_SUPPORT, settings.min_duration or 0)
    status["hold"] = max(3, settings.min_duration or 0)
    size = int(rules["shared_budget"][0] + rules["owner_budget"][0])
    owned, counted = (settings.max_states,) * 2 if settings.textbook else (1, 0)
    cloud = Cloud(
        particles=np.zeros((2, size), PARTICLE),
        count=np.zeros((2, size, owned)),
        mean=np.zeros((2, size, owned, location_width(family, columns))),
        squares=np.zeros((2, size, owned, columns)),
        moves=np.zeros((2, size, counted, counted)),
    )
    cloud.particles[0, 0] = (1.0, 0, 0, 0)
    window = new_window(settings, window_length(settings) + BLOCK + WIDEST, columns, spans)
    if family == COUNTS:
        window.scale[:] = (0.0, 1.0)
    if family != REAL or settings.textbook or settings.transform:  # Every number is a reading.
        window.span[:] = ((-math.inf,), (math.inf,))
    states = settings.max_states if settings.textbook else model.states
    floor = np.full(columns, LEAST_VARIANCE)
    space = Space(family, floor, grain(family, floor), 0, settings.ar_order is not None)
    return Live(
        rules=rules,
        status=status,
        space=space,
        mixture=model.mixture,
        rates=model.rates,
        partings=model.partings,
        used=used_rungs(model.partings),
        hazards=np.zeros((model.states, BINS if settings.dynamics == "semi_markov" else 0)),
        labels=np.zeros(states, np.int64),
        allowance=np.full(states, math.inf),
        constant=np.ones(columns, bool),
        probabilities=np.zeros(states + 1),
        cloud=cloud,
        window=window,
        work=_work(space, window, cloud, model),
    )


def _rules(settings: Settings) -> np.ndarray:
    rules = np.zeros(1, RULES)
    rules["max_states"], rules["seed"] = settings.max_states, settings.seed
    rules["logged"] = settings.transform == "log"
    if settings.textbook is None:
        rules["prior_shape"] = counts.PRIOR_EVENTS
        rules["owner_budget"] = settings.particles or CANDIDATES
        rules["shared_budget"] = max(AGES, settings.max_states + RETIRED + 1)
        return rules
    for name in ("concentration", "stickiness"):
        rules[name] = settings.textbook[name]
    for name, value in settings.textbook["prior"].items():
        rules[f"prior_{name}"] = value
    rules["textbook"] = 1
    rules["owner_budget"] = settings.particles or min(
        2048, TEXTBOOK_COUNTS // settings.max_states**2
    )
    return rules


def _work(space: Space, window: Window, cloud: Cloud, model: Model) -> Work:
    (_, particles, owned), states, columns = cloud.count.shape, model.states, len(window.unit)
    family = space.family
    return Work(
        row=empty_rows(window, 1, family),
        scratch=empty_scratch(family, columns, 1),
        own=empty_densities(family, 1, columns, 0),
        shared_children=np.zeros(states + particles, CHILD),
        owner_children=np.zeros(particles * owned + 1, CHILD),
        terms=np.zeros(len(model.mixture.weight) + particles * owned, TERM),
        ahead=np.zeros(states),
        likelihood=np.zeros(states),
        one_row=np.zeros((2, 1)),
        matrix_gap=np.full(1, math.nan),
        matrix=np.zeros((states, states)),
        blocks=np.zeros((4, states, states)),
        scores=np.zeros(states),
        heed=np.zeros(RUNGS),
        features=np.zeros((RUNGS, len(space.grain) * kind_count(space, RUNGS - 1) * (states > 1))),
        line=np.zeros((3, WIDEST if states > 1 else 0)),
    )


def with_model(live: Live, model: Model) -> Live:
    """The filter with new parameters. If the states changed, `reseed` must follow."""
    states, used = model.states, used_rungs(model.partings)
    learned: dict[str, Any] = {
        "mixture": model.mixture,
        "rates": model.rates,
        "partings": model.partings,
        "used": used,
    }
    live.work.matrix_gap[0] = math.nan
    if len(model.mixture.weight) != len(live.mixture.weight) or states != len(live.rates):
        learned["work"] = _work(live.space, live.window, live.cloud, model)
    if states != len(live.rates):
        learned |= {
            "hazards": np.zeros((states, live.hazards.shape[1])),
            "labels": np.zeros(states, np.int64),
            "allowance": np.full(states, math.inf),
            "probabilities": np.zeros(states + 1),
        }
    return live._replace(**learned)


def reseed(live: Live, probabilities: Floats, age: int) -> None:
    """Replace the particles by one for each shared state."""
    states = len(probabilities)
    live.status["side"], live.status["size"] = 0, states
    particles = live.cloud.particles[0, :states]
    particles["weight"], particles["state"] = probabilities, np.arange(states)
    particles["owned"], particles["age"] = 0, np.where(probabilities > 0.5, age, 1)
    live.probabilities[:-1], live.probabilities[-1] = probabilities, 0.0


def lead(live: Live, label: int, marks: Records) -> None:
    """Date the present stay from the first of these rows, as the learner has found it to be."""
    status, clock = live.status[0], live.window.clock[0]
    status["leader"], status["leader_run"], status["told"] = label, len(marks) - 1, CONVINCING
    status["leader_onset"], status["leader_time"] = marks["t"][0], marks["time"][0]
    if clock["continuous"]:  # Only then are gaps in seconds.
        gaps = marks["gap"][1:]
        status["leader_time"] = clock["time"] - gaps[np.isfinite(gaps)].sum()


def particles_of(live: Live) -> np.ndarray:
    return live.cloud.particles[live.status["side"][0], : live.status["size"][0]]
