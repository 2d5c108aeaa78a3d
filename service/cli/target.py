"""The stream that `send` adds to, and what it would refuse.

The service refuses a batch only once it has stored those before it, so the checks come first here.
"""

from typing import Any

from sohmm.filters.arrays import Floats
from sohmm.filters.errors import InputError
from sohmm.filters.forms.inputs import Form
from sohmm.filters.forms.results import Values
from sohmm.filters.forms.settings import Settings
from sohmm.filters.forms.times import require_order
from sohmm.filters.forms.words import counted
from sohmm.service.cli.client import Client
from sohmm.service.cli.overlap import times_of
from sohmm.service.cli.sources import Series, SourceError, title_of
from sohmm.service.cli.stored import History
from sohmm.service.files.chunk import Chunk
from sohmm.service.wild_times import refuse_leap

_UNMADE = {"first_t": 0, "t": -1, "last_time": None}


class Target:
    """A stream as it will be once the rows that wait for it are stored."""

    def __init__(self, client: Client, name: str, settings: dict[str, Any], like: Chunk) -> None:
        stream = client.stream(name)
        self.is_made = stream is not None
        self.history = History(client, stream or {"id": name, **_UNMADE}, like)
        self.settings, self.form = settings, Form()
        self._shaped_by: str | None = None  # the file that gave the form, if the stream had none
        if stream is None:
            return
        self.settings, inferred = stream["settings"], stream["inferred"]
        self.form = Form(inferred["family"], inferred["dimension"], inferred["columns"])
        for key, wanted in settings.items():
            if wanted != (self.settings[key] or inferred.get(key) or type(wanted)()):
                raise SourceError(
                    f"the stream {name} exists with another {key}, and settings cannot "
                    "change; give --stream for a new one"
                )

    def take_shape(self, series: Series, rows: Chunk, file: str) -> None:
        """Require the stream's kind of values and its columns, or give it these."""
        form, width = self.form, len(series.names)
        if self._shaped_by and form.dimension != width:
            cause = f"it has {counted(width, 'column')} of values"
            raise SourceError(
                f"{title_of(file)}: {cause}, and {self._shaped_by} has {form.dimension}"
            )
        is_symbols = form.family == "categorical"
        is_other_kind = form.family and series.table.is_categorical != is_symbols
        names = [[name.casefold() for name in x or ()] for x in (rows.columns, form.columns)]
        is_reordered = all(names) and names[0] != names[1]
        if is_other_kind or form.dimension not in (None, width) or is_reordered:
            holds = "categories" if is_symbols else counted(form.dimension or 1, "column")
            holds += f" ({', '.join(form.columns or ())})" * is_reordered
            raise SourceError(
                f"the stream {series.id} holds {holds}, and {title_of(file)} does not match; "
                "give --stream for a new one"
            )
        if not form.dimension:
            kind = "categorical" if series.table.is_categorical else "real"
            family = form.family or self.settings.get("family") or kind
            self.form = Form(family, width, form.columns or rows.columns)
            self._shaped_by = title_of(file)

    def check(self, rows: Chunk, file: str, *, is_new_sequence: bool) -> None:
        """Require that these new rows can follow, and have the logarithms that it may take."""
        try:
            if self.settings.get("dynamics") == "continuous":
                self._check_times(times_of(rows), file, is_new_sequence)
            if self.settings.get("transform") == "log":
                self._check_logarithms(rows.values)
        except InputError as error:
            raise SourceError(f"{title_of(file)}: among its new rows, {error}") from None

    def _check_times(self, times: Floats, file: str, is_new_sequence: bool) -> None:
        last = None if is_new_sequence else self.history.final_time
        if last is not None and times[0] < last:
            cause = "it goes back in time, which continuous dynamics cannot take"
            raise SourceError(f"{title_of(file)}: {cause}; give --new-sequence if it starts anew")
        require_order(times, last)  # the reader of a long table does not know its streams' settings
        refuse_leap(times, last)

    def _check_logarithms(self, values: Values) -> None:
        if not isinstance(values, list) and (values <= 0).any():
            from sohmm.filters.forms.transform import Transform  # which loads numba

            transform = Transform.of(Settings.from_dict(self.settings), self.form)
            transform.check(values.reshape(len(values), -1))
