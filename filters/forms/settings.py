"""A stream's settings as the user declared them. None leaves the choice to the data."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from sohmm.filters import limits
from sohmm.filters.errors import InputError
from sohmm.filters.forms import checks, durations
from sohmm.filters.forms.schema import Check, Fields, Sizes, number, validate, whole

FamilyName = Literal["real", "counts", "categorical"]
TransformName = Literal["rate", "log"]
DynamicsName = Literal["markov", "semi_markov", "continuous"]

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


def _period(period: object, _: Sizes) -> int | str | list[str]:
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


def _interval(interval: object, _: Sizes) -> float:
    return checks.number("interval", durations.read(interval, "interval"), 1e-6, limits.MAX_SECONDS)


def _least_change(least: object, _: Sizes) -> float | list[float] | dict[str, float]:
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


def _inputs(names: Any, _: Sizes) -> list[str] | None:
    names = [names] if isinstance(names, str) else names
    return sorted(column_names("inputs", names)) if names else None


NAMES = Check(lambda names, _: column_names("", names))
ZONE = Check(lambda name, _: durations.to_zone(checks.text("", name), "").key)


@dataclass(frozen=True)
class Settings(Fields):
    """Every setting is optional. Equal settings compare equal, however they were spelled."""

    family: FamilyName | None = None
    """`real`, `counts` or `categorical`; by default from the first value that is not null."""
    dynamics: DynamicsName = "markov"
    """`markov`, `semi_markov` (learned length of stay) or `continuous` (irregular times)."""
    columns: Annotated[list[str], NAMES] | None = None
    """Names for a vector's coordinates; a value may then be an object."""
    ar_order: Annotated[int, whole(0, limits.MAX_AR_ORDER)] | None = None
    """Past values that each emission depends on; by default chosen from the data."""
    period: Annotated[int | str | list[str], Check(_period)] | None = None
    """A seasonal cycle in observations, 0 for none, or by the clock, as `1d` or `["1d", "1w"]`."""
    timezone: Annotated[str, ZONE] | None = None
    """An IANA name, for seasons by the clock and for usage; UTC by default."""
    inputs: Annotated[list[str] | None, Check(_inputs)] = None
    """Columns that explain the others and are not regimes themselves, such as a setpoint."""
    interval: Annotated[float, Check(_interval, type=["number", "string"])] | None = None
    """Seconds between observations, or text such as `15m`. Skipped slots count as missing."""
    min_duration: Annotated[int, whole(1, limits.MAX_MIN_DURATION)] | None = None
    """The shortest stay that counts as a regime."""
    half_life: Annotated[float, number(2, 1e15)] | None = None
    """Observations in a state after which its old evidence counts half."""
    transform: TransformName | None = None
    """`rate` models a counter's increase a second, through resets; `log` models the logarithm."""
    n_states: Annotated[int, whole(1, limits.MAX_STATES)] | None = None
    """The most labels ever issued; once they all exist, every value gets the nearest."""
    min_change: Annotated[float | list[float] | dict[str, float], Check(_least_change)] | None = (
        None
    )
    """The least difference in level or spread that makes another regime: one, or one a column."""
    max_states: Annotated[int, whole(1, limits.MAX_STATES)] = 32
    """The bound on live states; beyond it the stalest is retired."""
    particles: Annotated[int, whole(2, limits.MAX_PARTICLES)] | None = None
    """The most hypotheses that the filter keeps."""
    seed: Annotated[int, whole(0, 2**53)] = 0
    """Seeds resampling and forecasts."""
    initial_model: dict[str, Any] | None = None
    """A model to start from; its labels are kept."""
    textbook: dict[str, Any] | None = None
    """`concentration`, `stickiness` and `prior` of the plain conjugate model."""

    @classmethod
    def from_dict(cls, declared: Mapping[str, Any]) -> "Settings":
        """Check what a user gave. The constructor looks only for settings that conflict."""
        given = _present("settings", declared, cls.__dataclass_fields__)
        return validate(cls, given, "") if given else cls()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __post_init__(self) -> None:
        if self.textbook is not None:
            object.__setattr__(self, "textbook", self._complete_textbook())
        self._refuse_conflicts()

    @property
    def cycles(self) -> list[float]:
        """Seconds in each cycle of the clock that was declared, or else is given or looked for."""
        if self.period is None:
            given = ((self.initial_model or {}).get("calendar") or {}).get("cycles") or ()
            inherited = [checks.number("seconds", cycle["seconds"], 1) for cycle in given]
            return [] if self.textbook else sorted({durations.DAY, durations.WEEK, *inherited})
        texts = [self.period] if isinstance(self.period, str) else self.period
        return [] if isinstance(texts, int) else [durations.to_seconds(t, "period") for t in texts]

    @property
    def counted_period(self) -> int | None:
        """Observations in a cycle: 0 for none, and None to look for one."""
        return 0 if isinstance(self.period, str | list) else self.period

    def modelled(self, names: list[str] | None, columns: int) -> list[int]:
        """The places of the columns that are not inputs, whether declared or a model's."""
        inputs = self.inputs or [
            one["name"] for one in (self.initial_model or {}).get("inputs") or ()
        ]
        if unknown := sorted(set(inputs) - set(names or ())):
            have = f"the columns are {names}" if names else "the columns have no names"
            raise InputError(f"inputs names {checks.brief(unknown[0])}, but {have}")
        if len(inputs) == columns:
            raise InputError("inputs must leave a column for them to explain")
        return [j for j in range(columns) if not names or names[j] not in inputs]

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
        if self.columns and self.inputs:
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
            self._refuse(f"the {family} family", "transform", "inputs")
        if family == "categorical":
            self._refuse("the categorical family", "ar_order", "min_change", "period")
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
