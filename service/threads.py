"""The threads that work for the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")

_MOST = 64  # far more than cores, so that long batches do not queue short work
_BRIEF_SECONDS = 0.003  # nearly every review of a scalar stream is over by then


class Threads(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(_MOST, "sohmm-work")

    async def run_brief(self, work: Callable[[], T]) -> T:
        """As `asyncio.to_thread`, for work that is usually brief but may not be.

        The loop stands still for the first moments. Side by side, the two would hand the GIL over
        at every kernel and every query, which takes several times as long as the work does.
        """
        running = self.submit(copy_context().run, work)
        try:
            return running.result(_BRIEF_SECONDS)
        except TimeoutError:
            pass
        return await asyncio.wrap_future(running)
