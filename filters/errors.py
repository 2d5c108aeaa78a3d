"""The errors that the engine raises on purpose. Each leaves the model as it was."""


class InputError(ValueError):
    """A value, setting, model or snapshot is unusable. The message names the cause and place."""


class UnknownLabelError(InputError, KeyError):
    """No state has this label."""

    __str__ = ValueError.__str__  # A KeyError would put the message in quotes.


class NotEnoughDataError(RuntimeError):
    """The question has no answer until more values have arrived."""
