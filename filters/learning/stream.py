"""The numerical state of one stream: the filter's arrays, and how a model is put into them."""

import math

import numpy as np

from sohmm.filters.arrays import Floats, Ints, Records
from sohmm.filters.dynamics.semi_markov import BINS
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
from sohmm.filters.inference.layout import CHILD, PARTICLE, TERM, Cloud, Live, Work
from sohmm.filters.inference.records import (
    CONVINCING,
    Alarms,
    Plan,
    Progress,
    Published,
    Rules,
    Scores,
)
from sohmm.filters.inference.run import LEAST_SUPPORT
from sohmm.filters.inference.window import Window, empty_rows, empty_window
from sohmm.filters.learning.gauge import LEAST_VARIANCE
from sohmm.filters.learning.model import Model
from sohmm.filters.limits import RETIRED

# Values before the first model. Fewer cannot tell a first outlier from the rest.
WARM_UP = 4
# Rows that EM revisits. Longer finds fainter states and longer seasons, and costs in proportion.
WINDOW = 2048
# The most rows between reviews.
BLOCK = 1024
# Candidates for a new regime. More do not find regimes sooner.
CANDIDATES = 4
# Pairs of a state and an age under semi-Markov dynamics.
AGES = 64
# Ends of the spans of lags that are averaged into features. Vectors get as many as fit LAG_ROOM:
# with more, one state follows everything and a new one costs too much.
SPANS = (0, 1, 2, 4, 8, 16, 32)
LAG_ROOM = 12


def lag_spans(settings: Settings, family: int, columns: int) -> Ints:
    if settings.ar_order is not None:
        return np.arange(settings.ar_order + 1)
    if family == CATEGORICAL or settings.dynamics == "continuous":
        return np.zeros(1, np.int64)
    return np.array(SPANS[: 1 + max(1, LAG_ROOM // columns)])


def window_length(settings: Settings) -> int:
    """Rows kept after a review."""
    length = WINDOW if settings.half_life is None else min(WINDOW, max(64, 2 * settings.half_life))
    return max(int(length), 4 * (settings.counted_period or 0), 4 * (settings.min_duration or 0))


def new_window(settings: Settings, capacity: int, columns: int, spans: Ints) -> Window:
    window = empty_window(capacity, columns, spans)
    window.clock.interval = settings.interval or 0.0
    window.clock.continuous = settings.dynamics == "continuous"
    return window


def adaptive_rules(settings: Settings) -> Rules:
    return Rules(
        shared_budget=max(AGES, settings.max_states + RETIRED + 1),
        owner_budget=settings.particles or CANDIDATES,
        support=max(LEAST_SUPPORT, settings.min_duration or 0),
        convincing=CONVINCING,
    )


def new_live(settings: Settings, rules: Rules, spans: Ints, model: Model, counted: int = 0) -> Live:
    """The filter before its first value. A particle owns one state, or counts moves among more."""
    family, columns = model.family, len(model.mixture.typical)
    rules.seed, rules.logged = settings.seed, settings.transform == "log"
    rules.hold = max(3, settings.min_duration or 0)
    size, owned = rules.shared_budget + rules.owner_budget, max(counted, 1)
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
    if family != REAL or settings.transform:  # Every number is a reading.
        window.span[:] = ((-math.inf,), (math.inf,))
    states = counted or model.states
    floor = np.full(columns, LEAST_VARIANCE)
    space = Space(family, floor, grain(family, floor), 0, settings.ar_order is not None)
    return Live(
        rules=rules,
        progress=Progress(size=1),
        plan=Plan(warming=1, learning=1, tick=1, due=WARM_UP, scan=WARM_UP),
        alarms=Alarms(),
        published=Published(room=1),
        scores=Scores(),
        space=space,
        mixture=model.mixture,
        rates=model.rates,
        partings=model.partings,
        hazards=np.zeros((model.states, BINS if settings.dynamics == "semi_markov" else 0)),
        labels=np.zeros(states, np.int64),
        allowance=np.full(states, math.inf),
        constant=np.ones(columns, bool),
        probabilities=np.zeros(states + 1),
        cloud=cloud,
        window=window,
        work=_work(space, window, cloud, model),
    )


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
    states, work = model.states, live.work
    work.matrix_gap[0] = math.nan
    if len(model.mixture.weight) != len(live.mixture.weight) or states != len(live.rates):
        work = _work(live.space, live.window, live.cloud, model)
    if states != len(live.rates):
        live = live._replace(
            hazards=np.zeros((states, live.hazards.shape[1])),
            labels=np.zeros(states, np.int64),
            allowance=np.full(states, math.inf),
            probabilities=np.zeros(states + 1),
        )
    return live._replace(
        mixture=model.mixture, rates=model.rates, partings=model.partings, work=work
    )


def reseed(live: Live, probabilities: Floats, age: int) -> None:
    """Replace the particles by one for each shared state."""
    states = len(probabilities)
    live.progress.side, live.progress.size = 0, states
    particles = live.cloud.particles[0, :states]
    particles["weight"], particles["state"] = probabilities, np.arange(states)
    particles["owned"], particles["age"] = 0, np.where(probabilities > 0.5, age, 1)
    live.probabilities[:-1], live.probabilities[-1] = probabilities, 0.0


def lead(live: Live, label: int, marks: Records) -> None:
    """Date the present stay from the first of these rows, as the learner has found it to be."""
    published, clock = live.published, live.window.clock
    published.leader, published.leader_run, published.told = label, len(marks) - 1, CONVINCING
    published.leader_onset, published.leader_time = marks["t"][0], marks["time"][0]
    if clock.continuous:  # Only then are gaps in seconds.
        gaps = marks["gap"][1:]
        published.leader_time = clock.time - gaps[np.isfinite(gaps)].sum()


def particles_of(live: Live) -> np.ndarray:
    return live.cloud.particles[live.progress.side, : live.progress.size]
