"""An attribute that is worked out when it is first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):  # noqa: N801
    """Before Python 3.12, `cached_property` holds one lock for all instances, so all streams."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self._function, self._name = function, function.__name__

    def __get__(self, instance: Any, _owner: type | None = None) -> Value:
        value = instance.__dict__[self._name] = self._function(instance)
        return value
