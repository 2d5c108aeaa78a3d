"""A model in a few lines, for its `repr`."""

import numpy as np

from sohmm.filters.engine import reports
from sohmm.filters.engine.engine import Engine
from sohmm.filters.forms.checks import brief
from sohmm.filters.forms.results import Figure, State
from sohmm.filters.forms.settings import Settings
from sohmm.filters.forms.words import counted, printable

MOST_STATES, MOST_COLUMNS = 12, 4


def summary(kind: str, engine: Engine) -> str:
    defaults, active = vars(Settings()), engine.registry.active
    settings = [
        f"{name}={'...' if name == 'initial_model' else brief(value)}"
        for name, value in vars(engine.settings).items()
        if value != defaults[name]
    ]
    facts = [counted(engine.t + 1, "value"), counted(len(active), "state")]
    facts += [f"now in {label}"] if (label := engine.live.published.leader) else []
    facts += [] if engine.live.plan.learning else ["frozen"]
    lines = [f"  {_line(one)}" for one in reports.states(engine).states if one.label in active]
    if len(lines) > MOST_STATES:
        lines[MOST_STATES:] = ["  ..."]
    return "\n".join([f"{kind}({', '.join(settings)}): {', '.join(facts)}", *lines])


def _line(state: State) -> str:
    facts = [f"share {state.share:.0%}"]
    if state.mean is not None and state.sd is not None:
        season = " without the season" * state.seasonal
        facts += [f"mean {_short(state.mean, 4)}", f"sd {_short(state.sd, 2)}{season}"]
    if chances := state.probabilities:
        facts.append(f"mostly {brief(max(chances, key=chances.__getitem__))}")
    name = f" ({printable(state.name)})" if state.name else ""
    return f"{state.label}{name}: {', '.join(facts)}"


def _short(figure: Figure, digits: int) -> str:
    numbers = [f"{number:.{digits}g}" for number in np.atleast_1d(figure)]
    if len(numbers) > MOST_COLUMNS:
        numbers[MOST_COLUMNS:] = ["..."]
    return f"[{', '.join(numbers)}]" if isinstance(figure, list) else numbers[0]
