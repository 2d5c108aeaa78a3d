"""Getting the kernels compiled or loaded, with as little waiting as possible.

A first start compiles what a stream at default settings needs, and meanwhile answers small requests
by running the kernels as plain Python. The rest is left to another process, since a compiler in
this one would hold the GIL against every request. A stream that needs a kernel sooner compiles it
in its own thread, so until all are loaded no engine may run on the event loop.
"""

import asyncio
import gc
import logging
import os
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import TypeVar

import numpy as np

from sohmm.filters.numerics.compiled import CACHE_FOLDER, is_cached
from sohmm.filters.numerics.interpreted import Interpreter, NotCompiledError
from sohmm.filters.online import OnlineHMM
from sohmm.filters.warm_up import warm_up

T = TypeVar("T")

# Of plain Python in all, which is some two thousand values. The compiler is delayed as long.
_INTERPRETED_SECONDS = 8.0
_COMPILING = "from sohmm.filters.warm_up import warm_up; warm_up()"

_log = logging.getLogger("sohmm")


class Kernels:
    def __init__(self) -> None:
        self.ready = asyncio.Event()
        """Set once a stream at default settings can run."""
        self.are_complete = False
        """Whether nothing that a stream calls can still have to be compiled or loaded."""
        self._compiler: subprocess.Popen[bytes] | None = None
        self._is_wanted = True
        self._interpreter = Interpreter(0.0)

    async def sooner(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do small work without waiting to be ready, if that can be. It may be done twice."""
        if not self.ready.is_set() and self._interpreter.seconds > 0:
            with suppress(NotCompiledError), self._interpreter.standing_in():
                return await work()
        await self.ready.wait()
        return await work()

    @contextmanager
    def loading(self) -> Iterator[None]:
        if not is_cached():  # Loading them takes only a moment.
            self._interpreter.seconds = _INTERPRETED_SECONDS
        Thread(target=self._load, args=[asyncio.get_running_loop()], daemon=True).start()
        try:
            yield
        finally:
            self._is_wanted = False
            if self._compiler:
                self._compiler.kill()

    def _load(self, loop: asyncio.AbstractEventLoop) -> None:
        def announce() -> None:
            gc.freeze()  # or each full collection would stop to walk the libraries' objects
            with suppress(RuntimeError):  # the server stopped meanwhile
                loop.call_soon_threadsafe(self.ready.set)

        try:
            if not is_cached():
                _run_default_stream()
                announce()
                self._compile_elsewhere()
            if self._is_wanted:
                warm_up()
                self.are_complete = True
                announce()
        except Exception:
            _log.exception("The kernels could not be compiled")
            os._exit(1)  # as safe as any crash: what was answered is committed

    def _compile_elsewhere(self) -> None:
        """Whatever that process fails to leave in the cache is compiled in this one."""
        if self._is_wanted and os.access(CACHE_FOLDER, os.W_OK):
            with suppress(OSError):
                # In a group of its own, since Ctrl-C is for the server.
                command = [sys.executable, "-P", "-c", _COMPILING]
                self._compiler = subprocess.Popen(command, process_group=0)
                self._compiler.wait()


def _run_default_stream() -> None:
    levels = np.repeat([0.0, 20.0, 0.0, 3.0], 50)
    OnlineHMM().update_many(np.random.default_rng(0).normal(levels))
