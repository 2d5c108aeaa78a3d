"""The errors that the engine raises on purpose. Each leaves the model as it was."""


class InputError(ValueError):
    """A value, setting, model or snapshot is unusable. The message names the cause and place."""


class NotEnoughDataError(RuntimeError):
    """The question has no answer until more values have arrived."""
