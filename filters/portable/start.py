"""Starting a stream from a model: labelled from the first value, and still open to new states."""

from dataclasses import replace

import numpy as np

from sohmm.filters import limits
from sohmm.filters.arrays import Floats, Ints
from sohmm.filters.baseline.zones import Zone
from sohmm.filters.dynamics.semi_markov import BIN_STARTS
from sohmm.filters.emissions.layout import FAMILIES, REAL
from sohmm.filters.engine.engine import Engine
from sohmm.filters.errors import InputError
from sohmm.filters.forms import durations
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.settings import Settings
from sohmm.filters.labels.registry import Entry
from sohmm.filters.learning import stream
from sohmm.filters.learning.gauge import BOUND_TIES
from sohmm.filters.limits import RETIRED
from sohmm.filters.portable.description import Description, ModelState, as_generator
from sohmm.filters.portable.effects import response_of
from sohmm.filters.portable.fields import plain
from sohmm.filters.portable.reading import read
from sohmm.filters.portable.rebuild import LEAST_CHANCE, rebuild
from sohmm.filters.portable.spread import in_units

# Values before the first review, which plans the later ones.
FIRST_REVIEW = 32
# The stream counts as old as the model's evidence, within these bounds: past its warm-up, and
# still looking for new states often.
YOUNGEST, OLDEST = 32, 16384
# Unless it is given, the resolution is learned. It can be at most this many of the narrowest sds.
COARSEST = 3.0
# Changes between values that make a given resolution as good as certain.
MANY_CHANGES = 1e9
# A model does not say how the regimes within a state take turns, so at first each lasts this long.
REGIME_STAY = 100.0


def start(settings: Settings) -> Engine:
    described = read(settings.initial_model, "initial_model")
    settings = replace(settings, initial_model=plain(settings.initial_model))
    form = _form(settings, described)
    _refuse_conflicts(settings, described)
    _refuse_other_effects(settings, described)
    described = _by_regime(described, settings.max_states + RETIRED)
    spans = _spans(settings, described)
    continuous, lags_declared = settings.dynamics == "continuous", settings.ar_order is not None
    model, space, unit = rebuild(described, spans, continuous, lags_declared)
    engine = Engine(settings, form, model, spans)
    live = engine.live
    live.window.unit[:], live.space.floor[:], live.space.grain[:] = unit, space.floor, space.grain
    engine.learner.live = live._replace(
        space=live.space._replace(symbols=space.symbols),
        window=live.window._replace(season=_season(engine, described)),
    )
    _set_baseline(engine, described)
    if space.family == REAL:
        _set_gauge(engine, described)
    if space.family == REAL or len(spans) > 1:
        _set_lead(engine)
    if live.hazards.shape[1]:
        _set_stays(engine, described)
    _set_labels(engine, described)

    age = int(np.clip(model.past.level.count.sum(), YOUNGEST, OLDEST))
    live.plan.warming, live.progress.observed, live.plan.due = 0, age, age + FIRST_REVIEW
    live.plan.scan = engine.learner.schedule.next_search = age + FIRST_REVIEW
    schedule = engine.learner.schedule
    schedule.began = schedule.changed = schedule.scanned = age
    schedule.more = 0.1
    live.plan.tick = described.typical_gap
    live.plan.birth = engine.learner.schedule.birth_chance(age, model.mixture.weight[-1])
    stream.reseed(engine.live, np.full(model.states, 1 / model.states), 1)
    return engine


def _form(settings: Settings, described: Description) -> Form:
    form = described.form
    if settings.family not in (None, form.family):
        raise InputError(f"initial_model.family is {form.family}, but family is {settings.family}")
    if settings.columns and settings.columns != (form.columns or settings.columns):
        raise InputError(
            f"initial_model.columns are {form.columns}, but columns are {settings.columns}"
        )
    if settings.columns and len(settings.columns) != form.dimension:
        raise InputError(
            f"initial_model.states have {form.dimension} coordinates, "
            f"but columns names {len(settings.columns)}"
        )
    settings.check_form(form.family, described.dimension)
    return replace(form, columns=settings.columns or form.columns)


def _refuse_conflicts(settings: Settings, described: Description) -> None:
    if len(described.states) > (settings.n_states or limits.MAX_STATES):
        raise InputError(
            f"initial_model.states lists {len(described.states)}, "
            f"but n_states is {settings.n_states}"
        )
    if len(described.states) > settings.max_states:
        raise InputError(
            f"initial_model.states lists {len(described.states)}, "
            f"but max_states is {settings.max_states}"
        )
    dynamics = described.dynamics or settings.dynamics
    if (dynamics == "continuous") != (settings.dynamics == "continuous"):
        raise InputError(
            f"initial_model.dynamics is {dynamics}, but the stream's is {settings.dynamics}: "
            "one counts seconds and the other steps, so set dynamics to match"
        )
    if described.transform not in (None, settings.transform):
        raise InputError(
            f"initial_model.transform is {described.transform}: set transform to match"
        )


def _refuse_other_effects(settings: Settings, described: Description) -> None:
    if settings.inputs not in (None, names := sorted(described.input_names)):
        raise InputError(f"initial_model.inputs are {names}, but inputs are {settings.inputs}")
    for cycle in described.calendar.cycles if described.calendar else ():
        if cycle.seconds not in settings.cycles:
            raise InputError(
                f"initial_model.calendar has a cycle of {durations.to_text(cycle.seconds)}, "
                f"but period is {settings.period}"
            )
    if (season := described.season) is None:
        return
    if settings.dynamics == "continuous":
        raise InputError("initial_model.season cannot be used with continuous dynamics")
    if settings.counted_period not in (None, len(season.profile)):
        raise InputError(
            f"initial_model.season has {len(season.profile)} entries, "
            f"but period is {settings.period}"
        )
    if season.interval not in (None, settings.interval):
        raise InputError(
            f"initial_model.season follows the clock, so set interval to {season.interval:g}"
        )


def _by_regime(described: Description, most: int) -> Description:
    """With a state for each regime that a state covers, under the same label."""
    states, origins, shares = [], [], []
    for origin, state in enumerate(described.states):
        for regime in sorted({mode.regime for mode in state.parts}):
            modes = [mode for mode in state.parts if mode.regime == regime]
            share = sum(mode.weight for mode in modes)
            modes = [replace(mode, weight=mode.weight / share) for mode in modes]
            own = {"label": state.label, "name": state.name, "evidence": share * state.evidence}
            is_whole = len(modes) == len(state.parts)
            states.append(state if is_whole else ModelState.of(modes, described.form, **own))
            origins.append(origin)
            shares.append(share)
    if len(states) == len(described.states):
        return described
    if len(states) > most:
        raise InputError(f"initial_model has {len(states)} regimes, but max_states allows {most}")

    def spread(jumps: Floats, within: float) -> Floats:
        jumps = np.where(np.eye(len(jumps)), within, jumps)
        return as_generator(jumps[np.ix_(origins, origins)] * shares)

    staying = described.transitions.diagonal().min()
    within = 1 / (REGIME_STAY * described.typical_gap)
    return replace(
        described,
        states=states,
        initial=described.initial[origins] * shares,
        transitions=np.eye(len(states)) + spread(described.transitions, min(within, staying)),
        rates=None if described.rates is None else spread(described.rates, within),
    )


def _spans(settings: Settings, described: Description) -> Ints:
    """The stream's usual lags if they start with the model's, and otherwise the model's."""
    family, given = FAMILIES[described.family], described.spans
    usual = stream.lag_spans(settings, family, described.dimension)
    if np.array_equal(usual[: len(given)], given):
        return usual
    if settings.ar_order is not None or settings.dynamics == "continuous":
        raise InputError(
            f"initial_model.lags are {given[1:].tolist()}, "
            f"but ar_order and dynamics give the stream {usual[1:].tolist()}"
        )
    return given


def _season(engine: Engine, described: Description) -> Floats:
    season, window = described.season, engine.live.window
    if season is None or len(season.profile) == 1:
        return window.season
    if season.origin is not None and season.interval is not None:
        engine.clock.origin = season.origin + season.phase * season.interval
    return np.ascontiguousarray(np.roll(in_units(season.profile, window.unit), -season.phase, 0))


def _set_baseline(engine: Engine, described: Description) -> None:
    baseline, window = engine.learner.baseline, engine.live.window
    window.scale[:] = described.scale_in(window.unit)
    baseline.response = response_of(described.inputs or [], window.unit)
    if (calendar := described.calendar) is not None:
        engine.learner.set_effects(np.zeros((0, described.dimension)))
        calendar.apply(baseline, window.unit)
        # Only a calendar that was learned in a declared zone says what happens at a local hour.
        if engine.settings.timezone and calendar.timezone != "UTC" and not calendar.shift:
            baseline.zone = Zone(engine.settings.timezone)


def _set_gauge(engine: Engine, described: Description) -> None:
    gauge, live = engine.learner.gauge, engine.live
    spreads = np.array([mode.sd for mode in described.modes])
    given = np.zeros(described.dimension) if described.resolution is None else described.resolution
    means = np.array([mode.mean for mode in described.modes])
    varied = (given > 0) | spreads.any(axis=0) | (means != means[0]).any(axis=0)
    narrowest = in_units(spreads.min(axis=0), live.window.unit)
    smallest = np.where(given > 0, in_units(given, live.window.unit), COARSEST * narrowest)
    gauge.fine_change[varied] = smallest[varied]
    gauge.changes[:], live.constant[:] = np.where(given > 0, MANY_CHANGES, varied), ~varied
    if (bounds := described.bounds) is not None:
        sides = (gauge.low, gauge.at_low), (gauge.high, gauge.at_high)
        for (extreme, ties), bound in zip(sides, (bounds.low, bounds.high), strict=True):
            known = ~np.isnan(bound)
            extreme[known], ties[known] = bound[known], BOUND_TIES


def _set_lead(engine: Engine) -> None:
    """Put a row at the overall mean before the stream, or the first value would be its own lag."""
    engine.learner.make_room(1)
    window, level = engine.live.window, engine.learner.model.past.level
    window.marks["t"][0], window.marks["time"][0], window.values[0] = -1, np.nan, np.nan
    window.known[0, len(window.unit) :] = np.nan  # It had no inputs.
    window.adjusted[0] = np.average(level.mean, axis=0, weights=level.count)
    engine.clock.size = engine.learner.schedule.lead = 1


def _set_stays(engine: Engine, described: Description) -> None:
    """Set the hazards, and share each state's evidence among ages as they imply."""
    hazards, widths = engine.live.hazards, np.append(np.diff(BIN_STARTS), np.inf)
    hazards[:] = -np.diag(engine.live.rates)[:, None]
    for k, state in enumerate(described.states):
        if state.hazards is None or described.ages is None:
            continue
        hazards[k] = state.hazards[np.searchsorted(described.ages, BIN_STARTS, "right") - 1]
        leaving = np.clip(hazards[k], LEAST_CHANCE, 1 - LEAST_CHANCE)
        survives = (1 - leaving) ** widths
        steps = np.cumprod(np.append(1.0, survives[:-1])) * (1 - survives) / leaving
        taken = state.evidence * steps / steps.sum()
        engine.learner.past_stays[:, k] = taken, taken * leaving
    np.clip(hazards, LEAST_CHANCE, 1 - LEAST_CHANCE, out=hazards)


def _set_labels(engine: Engine, described: Description) -> None:
    registry = engine.registry
    registry.labels, registry.issued = described.labels, max(described.labels)
    registry.entries = {
        state.label: Entry(state.name, inherited=True) for state in described.states
    }
    if described.family != "categorical":
        registry.levels = engine.learner.model.figures.means.tolist()
    registry.settle(0)
    engine.publish_labels()
