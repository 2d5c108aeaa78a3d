"""Processes that run the engine on long batches, so that these use every core.

The server alone holds the streams and the database. It sends a process a snapshot and values, and
gets back results and the next snapshot, so a process that dies loses nothing. A process keeps the
engines that it last ran, and a stream goes back to the one that has its engine.
"""

import logging
import math
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Lock, Thread
from typing import Any, NamedTuple

from sohmm.filters.numerics.compiled import is_cached
from sohmm.filters.online import OnlineHMM
from sohmm.filters.snapshots.parts import ENGINE
from sohmm.service.feeding import Fed, Packed, Slice, unpacked
from sohmm.service.options import Options

PROCESS_BYTES = 192 * 2**20
"""What a process counts for in the cache: its libraries, its engines and room to work."""

_START_SECONDS = 0.1  # of batches that found no idle process, before another is started
_GIVING_WAY_SECONDS = 90.0  # longer than between the posts of a sender that reports each minute
_PIPE_BYTES = 2**20  # a scalar's snapshot passes in one write

_log = logging.getLogger("sohmm")


class Receipt(NamedTuple):
    """Where a copy of an engine was left, and as of when."""

    pid: int
    key: int
    t: int
    revision: int


_Done = tuple[OnlineHMM | Packed, Receipt | None, Fed]


class _Process:
    def __init__(self) -> None:
        self.users = 0
        self.used_at = time.monotonic()
        self._turn = Lock()
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "sohmm.service.pool_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            pipesize=_pipe_size(),
            process_group=0,  # Ctrl-C is for the server, whose end closes the pipe
        )
        self.pid = self._child.pid

    def ask(self, *request: object) -> Any:
        assert self._child.stdin and self._child.stdout
        message = pickle.dumps(request, pickle.HIGHEST_PROTOCOL)
        with self._turn:
            self._child.stdin.write(message)
            self._child.stdin.flush()
            return pickle.load(self._child.stdout)

    def close(self) -> None:
        self._child.kill()
        with suppress(OSError), self._child:  # closes the pipes and waits
            pass


_BROKEN = (OSError, EOFError, ValueError, pickle.UnpicklingError)


class Pool:
    """Starts a process when batches have to wait, and ends one that is idle. For many threads."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._short_at = -math.inf
        self._ready: list[_Process] = []
        self._is_starting = False
        self._unserved_seconds = 0.0
        self._keys = count(1)
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._ready)

    @property
    def nbytes(self) -> int:
        return (len(self._ready) + self._is_starting) * PROCESS_BYTES

    def feed(self, engine: OnlineHMM | Packed, receipt: Receipt | None, values: Slice) -> _Done:
        """Return the engine after the values, its new receipt, and the results."""
        if receipt and (receipt.t, receipt.revision) != (engine.t, engine.revision):
            receipt = None
        process, is_spare = self._borrow(receipt)
        done = None if process is None else self._run(process, engine, receipt, values)
        if done is None:  # whatever went wrong there is raised here
            engine = unpacked(engine)
            done = (engine, None, values.feed(engine))
        if not is_spare:
            self._grow(done[-1].seconds)
        return done

    def note_short_work(self) -> None:
        """For a while, processes give way to it, which costs them a twentieth of their speed."""
        self._short_at = time.monotonic()

    def end_idle(self, seconds: float) -> None:
        deadline = time.monotonic() - seconds
        self._end(lambda process: not process.users and process.used_at <= deadline)

    def close(self) -> None:
        self.most = 0
        self._end(lambda _: True)

    def _borrow(self, receipt: Receipt | None) -> tuple[_Process | None, bool]:
        """Also returns whether the process was idle. A move costs about as much as a short wait."""
        with self._lock:
            if not self._ready:
                return None, False
            least = min(self._ready, key=lambda process: process.users)
            own = next((one for one in self._ready if receipt and one.pid == receipt.pid), least)
            chosen = least if own.users > 1 and not least.users else own
            chosen.users += 1
            return chosen, chosen.users == 1

    def _run(
        self, process: _Process, engine: OnlineHMM | Packed, receipt: Receipt | None, values: Slice
    ) -> _Done | None:
        key, answer = next(self._keys), None
        gives_way = time.monotonic() - self._short_at < _GIVING_WAY_SECONDS
        try:
            if receipt and receipt.pid == process.pid:
                answer = process.ask(receipt.key, key, values, gives_way)
            answer = answer or process.ask(engine.to_bytes(), key, values, gives_way)
        except _BROKEN:
            if self._end(lambda one: one is process):
                _log.warning("A batch process ended; its work is done again")
        finally:
            with self._lock:
                process.users -= 1
                process.used_at = time.monotonic()
        if answer is None:
            return None
        packed, fed = answer
        return packed, Receipt(process.pid, key, packed.t, packed.revision), fed

    def _grow(self, seconds: float) -> None:
        with self._lock:
            self._unserved_seconds += seconds
            is_due = self._unserved_seconds > _START_SECONDS and not self._is_starting
            # Without cached kernels, each process would compile its own.
            if is_due and len(self._ready) < self.most and is_cached():
                self._is_starting = True
                Thread(target=self._start, daemon=True).start()

    def _start(self) -> None:
        process, is_sound = None, False
        with suppress(*_BROKEN):
            process = _Process()
            is_sound = process.ask() == ENGINE  # or sohmm was upgraded under this server
        with self._lock:
            self._is_starting, self._unserved_seconds = False, 0.0
            if process and is_sound and self.most:
                self._ready.append(process)
                return
            if self.most:
                _log.warning("A batch process did not start, so no more are tried")
            self.most = len(self._ready)
        if process:
            process.close()

    def _end(self, is_chosen: Callable[[_Process], bool]) -> bool:
        with self._lock:
            chosen = list(filter(is_chosen, self._ready))
            self._ready = [process for process in self._ready if process not in chosen]
        for process in chosen:
            process.close()
        return bool(chosen)


def size_for(options: Options) -> int:
    """By default one for each core of this worker's share, within three quarters of its cache."""
    if options.batch_processes is not None:
        return options.batch_processes
    cores = _usable_cores() // options.workers
    return min(cores, options.cache_mb * 2**20 * 3 // 4 // PROCESS_BYTES) if cores > 1 else 0


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    return cores


def _pipe_size() -> int:
    with suppress(OSError):
        return min(_PIPE_BYTES, int(Path("/proc/sys/fs/pipe-max-size").read_text()))
    return -1
