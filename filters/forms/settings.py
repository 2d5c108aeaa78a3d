"""A stream's settings as the user declared them. None leaves the choice to the data."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any, Literal, get_args

from sohmm.filters import limits
from sohmm.filters.errors import InputError
from sohmm.filters.forms import checks, durations

FamilyName = Literal["real", "counts", "categorical"]
TransformName = Literal["rate", "log"]
DynamicsName = Literal["markov", "semi_markov", "continuous"]

_RANGES: dict[str, Callable[[str, Any], float]] = {
    "ar_order": partial(checks.whole_number, low=0, high=limits.MAX_AR_ORDER),
    "interval": partial(checks.number, low=1e-6, high=limits.MAX_SECONDS),
    "min_duration": partial(checks.whole_number, low=1, high=limits.MAX_MIN_DURATION),
    "half_life": partial(checks.number, low=2, high=1e15),
    "n_states": partial(checks.whole_number, low=1, high=limits.MAX_STATES),
    "max_states": partial(checks.whole_number, low=1, high=limits.MAX_STATES),
    "particles": partial(checks.whole_number, low=2, high=limits.MAX_PARTICLES),
    "seed": partial(checks.whole_number, low=0, high=2**53),
}
_PRIOR_DEFAULTS = {
    "real": {"mean": 0.0, "weight": 1.0, "shape": 1.0, "rate": 1.0},
    "counts": {"shape": 1.0, "rate": 1.0},
    "categorical": {},
}
_ADAPTIVE = (
    "ar_order",
    "period",
    "min_duration",
    "half_life",
    "initial_model",
    "n_states",
    "min_change",
    "inputs",
)


@dataclass(frozen=True)
class Settings:
    """Every setting is optional. Equal settings compare equal, however they were spelled."""

    family: FamilyName | None = None
    """`real`, `counts` or `categorical`; by default from the first value that is not null."""
    dynamics: DynamicsName = "markov"
    """`markov`, `semi_markov` (learned length of stay) or `continuous` (irregular times)."""
    columns: list[str] | None = None
    """Names for a vector's coordinates; a value may then be an object."""
    ar_order: int | None = None
    """Past values that each emission depends on; by default chosen from the data."""
    period: int | str | list[str] | None = None
    """A seasonal cycle in observations, 0 for none, or by the clock, as `1d` or `["1d", "1w"]`."""
    timezone: str | None = None
    """An IANA name, for seasons by the clock and for usage; UTC by default."""
    inputs: list[str] | None = None
    """Columns that explain the others and are not regimes themselves, such as a setpoint."""
    interval: float | None = None
    """Seconds between observations: slots that `time` skips pass as missing values."""
    min_duration: int | None = None
    """The shortest stay that counts as a regime; by default chosen from the data."""
    half_life: float | None = None
    """Observations in a state after which its old evidence counts half."""
    transform: TransformName | None = None
    """`rate` models a counter's increase a second, through resets; `log` models the logarithm."""
    n_states: int | None = None
    """The most labels ever issued; once they all exist, every value gets the likeliest."""
    min_change: float | list[float] | dict[str, float] | None = None
    """The least difference in level or spread that makes another regime: one, or one a column."""
    max_states: int = 32
    """The bound on live states; beyond it the stalest is retired."""
    particles: int | None = None
    """The most hypotheses that the filter keeps."""
    seed: int = 0
    """Seeds resampling and forecasts."""
    initial_model: dict[str, Any] | None = None
    """A model to start from; its labels are kept."""
    textbook: dict[str, Any] | None = None
    """`concentration`, `stickiness` and `prior` of the plain conjugate model."""

    @classmethod
    def from_dict(cls, declared: Mapping[str, Any]) -> "Settings":
        return cls(**_present("settings", declared, [field.name for field in fields(cls)]))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __post_init__(self) -> None:
        if self.family is not None:
            checks.one_of("family", self.family, get_args(FamilyName))
        checks.one_of("dynamics", self.dynamics, get_args(DynamicsName))
        for name, check in _RANGES.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, check(name, getattr(self, name)))
        if self.columns is not None:
            object.__setattr__(self, "columns", column_names("columns", self.columns))
        if self.period is not None:
            object.__setattr__(self, "period", _period(self.period))
        if self.timezone is not None:
            durations.to_zone(checks.text("timezone", self.timezone))
        if self.inputs is not None:
            names = [self.inputs] if isinstance(self.inputs, str) else self.inputs
            object.__setattr__(
                self, "inputs", sorted(column_names("inputs", names)) if names else None
            )
        if self.transform is not None:
            checks.one_of("transform", self.transform, get_args(TransformName))
        if self.min_change is not None:
            object.__setattr__(self, "min_change", _least_change(self.min_change))
        if self.textbook is not None:
            object.__setattr__(self, "textbook", self._complete_textbook())
        self._refuse_conflicts()

    @property
    def cycles(self) -> list[float]:
        """Seconds in each cycle of the clock that was declared, or else is looked for."""
        if self.period is None:
            return [] if self.textbook else [durations.DAY, durations.WEEK]
        texts = [self.period] if isinstance(self.period, str) else self.period
        return [] if isinstance(texts, int) else [durations.to_seconds(t, "period") for t in texts]

    @property
    def counted_period(self) -> int | None:
        """Observations in a cycle: 0 for none, and None to look for one."""
        return 0 if isinstance(self.period, str | list) else self.period

    def modelled(self, names: list[str] | None, columns: int) -> list[int]:
        """The places of the columns that are not inputs."""
        if unknown := sorted(set(self.inputs or ()) - set(names or ())):
            have = f"the columns are {names}" if names else "the columns have no names"
            raise InputError(f"inputs names {checks.brief(unknown[0])}, but {have}")
        if len(self.inputs or ()) == columns:
            raise InputError("inputs must leave a column for them to explain")
        return [j for j in range(columns) if not names or names[j] not in (self.inputs or ())]

    def _complete_textbook(self) -> dict[str, Any]:
        given = _present("textbook", self.textbook, ["concentration", "stickiness", "prior"])
        prior = dict(_PRIOR_DEFAULTS[self.family or "real"])
        for name, value in _present("textbook.prior", given.get("prior", {}), prior).items():
            low = -1e100 if name == "mean" else 1e-100
            prior[name] = checks.number(f"textbook.prior.{name}", value, low, 1e100)
        return {
            "concentration": checks.number(
                "textbook.concentration", given.get("concentration", 1), 1e-12, 1e12
            ),
            "stickiness": checks.number("textbook.stickiness", given.get("stickiness", 0), 0, 1e12),
            "prior": prior,
        }

    def _refuse_conflicts(self) -> None:
        if self.period == 1:
            raise InputError("period must be 0 for no season, or at least 2")
        if self.dynamics == "continuous":
            self._refuse("continuous dynamics", "ar_order", "interval")
            if self.counted_period:
                raise InputError(
                    "period cannot be used with continuous dynamics, but for a duration"
                )
        if self.columns is not None:
            self.modelled(self.columns, len(self.columns))
        if (self.n_states or 0) > self.max_states:
            raise InputError(f"n_states is {self.n_states}, but max_states is {self.max_states}")
        if self.textbook is not None:
            self._refuse("textbook mode", *_ADAPTIVE)
            if self.dynamics != "markov":
                raise InputError("textbook mode needs markov dynamics")
        self.check_form(self.family, len(self.columns or [None]))

    def check_form(self, family: str | None, columns: int) -> None:
        """Refuse values of a family and width that these settings cannot serve."""
        if family in ("counts", "categorical"):
            self._refuse(f"the {family} family", "ar_order", "transform", "inputs")
        if family == "categorical":
            self._refuse("the categorical family", "min_change", "period")
        if self.textbook is not None and (columns > 1 or family == "categorical"):
            raise InputError("textbook mode takes single real values or counts")
        if family == "categorical" and columns > 1:
            raise InputError(f"categories take one column, not {columns}")
        if columns * ((self.ar_order or 0) + 1) > limits.MAX_LAGGED_SIZE:
            raise InputError(
                f"columns times (ar_order + 1) may be {limits.MAX_LAGGED_SIZE} at most"
            )
        carried = self.max_states**2 if self.textbook else 16 * limits.MAX_SYMBOLS
        most = limits.MAX_PARTICLE_NUMBERS // carried
        if (self.particles or 0) > most:
            raise InputError(f"particles may be {most} at most with these settings")

    def least_changes(self, names: list[str] | None, columns: int) -> list[float] | None:
        """`min_change` for each column. One that an object leaves out has no least change."""
        least = self.min_change
        if isinstance(least, dict):
            checks.known_fields("min_change", least, names or [])
            return [least.get(name, 0.0) for name in names or []]
        if isinstance(least, list) and len(least) != columns:
            raise InputError(f"min_change has {len(least)} numbers, but values have {columns}")
        return least if least is None or isinstance(least, list) else [least] * columns

    def _refuse(self, context: str, *names: str) -> None:
        for name in names:
            if getattr(self, name):
                raise InputError(f"{name} cannot be used with {context}")


def _period(period: object) -> int | str | list[str]:
    """A bare number counts observations, also as text. Durations are spelled one way."""
    if isinstance(period, str) and period.isascii() and period.isdigit() and len(period) < 10:
        period = int(period)
    if not isinstance(period, str | list | tuple):
        return checks.whole_number("period", period, 0, limits.MAX_PERIOD)
    texts = [period] if isinstance(period, str) else period
    is_text = all(isinstance(text, str) and text[-1:].isalpha() for text in texts)
    if not (is_text and 1 <= len(texts) <= limits.MAX_CYCLES):
        raise InputError(f"period must list 1 to {limits.MAX_CYCLES} durations, such as 1d and 1w")
    seconds = sorted({durations.to_seconds(checks.text("period", t), "period") for t in texts})
    if not 1 <= seconds[0] <= seconds[-1] <= limits.MAX_CYCLE_DAYS * durations.DAY:
        raise InputError(f"period must be from 1s to {limits.MAX_CYCLE_DAYS}d")
    spelled = [durations.to_text(length) for length in seconds]
    return spelled if len(spelled) > 1 else spelled[0]


def _least_change(least: object) -> float | list[float] | dict[str, float]:
    if isinstance(least, Mapping) and 0 < len(least) <= limits.MAX_COLUMNS:
        names = column_names("min_change", list(least))
        return {name: checks.number(f"min_change.{name}", least[name], 0) for name in names}
    if isinstance(least, list | tuple) and 0 < len(least) <= limits.MAX_COLUMNS:
        return [checks.number(f"min_change[{j}]", one, 0) for j, one in enumerate(least)]
    return checks.number("min_change", least, 0)


def _present(field: str, value: object, names: Collection[str]) -> dict[str, Any]:
    """An object's fields, less those that are null and so take their default."""
    given = checks.known_fields(field, value, names)
    return {name: item for name, item in given.items() if item is not None}


def column_names(field: str, names: object) -> list[str]:
    if not isinstance(names, list | tuple) or not 1 <= len(names) <= limits.MAX_COLUMNS:
        raise InputError(f"{field} must be a list of 1 to {limits.MAX_COLUMNS} names")
    checked = [checks.text(f"{field}[{index}]", name) for index, name in enumerate(names)]
    if len(set(checked)) < len(checked):
        raise InputError(f"{field} must not repeat a name")
    return checked
