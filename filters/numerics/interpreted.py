"""Running kernels as plain Python, for small work that should not wait for the compiler.

That is some hundreds of times slower, and gives the same results up to rounding.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

# A kernel cannot be stopped once begun, and arrays of more numbers than this could take minutes.
MOST_NUMBERS = 100_000


class NotCompiledError(BaseException):
    """The work needs compiled kernels after all. The model that it was changing is spoiled.

    Like a cancellation it is no `Exception`, or it might be reported as a fault in the data.
    """


class Interpreter:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        """Of CPU time that it may still use."""

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        """For every kernel that is not compiled yet, in this context."""
        token = STAND_IN.set(self)
        try:
            yield
        finally:
            STAND_IN.reset(token)

    def run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if self.seconds <= 0 or _size(arguments) > MOST_NUMBERS:
            raise NotCompiledError
        began = time.thread_time()
        try:
            with np.errstate(all="ignore"):
                result = function(*arguments)
        except Exception as error:  # As where machine code would give an infinity or a NaN.
            raise NotCompiledError from error
        finally:
            self.seconds -= time.thread_time() - began
        return result.item() if isinstance(result, np.generic) else result


def _size(item: object) -> int:
    if isinstance(item, tuple):
        return sum(map(_size, item))
    return item.size if isinstance(item, np.ndarray) else 0


STAND_IN: ContextVar[Interpreter | None] = ContextVar("stand_in", default=None)
