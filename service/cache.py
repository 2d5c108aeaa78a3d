"""Which streams are in memory, and whose turn it is to use each."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, takewhile

from sohmm.service.stream import Stream

_WHOLE_SHARE = 1 / 16  # of the budget, kept for the streams in heavy use however many are lean


class Slot:
    """A stream's place in the cache. `async with` waits for a turn; `stream` may be None."""

    def __init__(self, cache: "Cache", stream_id: str) -> None:
        self.id = stream_id
        self.stream: Stream | None = None
        self.nbytes = 0
        self.used_at = 0.0
        self.users = 0
        self.streak = 0
        """How often in a row a shared database was found to hold just what `stream` does."""
        self._cache = cache
        self._lock = asyncio.Lock()

    async def __aenter__(self) -> "Slot":
        self.users += 1
        try:
            await self._lock.acquire()
        except BaseException:
            self.users -= 1
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.users -= 1
        self._cache.account(self)
        self._lock.release()


class Cache:
    """When it is full, streams are first shed, the least recently used first, and then evicted.

    The lean stream that is evicted is the latest used. Where more are fed in turn than fit, that
    is the one that will wait longest, and evicting the earliest would make every turn a reload.
    """

    def __init__(self, budget_bytes: int, taken_bytes: Callable[[], int]) -> None:
        """`taken_bytes` tells how much of the budget is in use for something else."""
        self.nbytes = 0
        self._budget_bytes, self._taken_bytes = budget_bytes, taken_bytes
        self._slots: OrderedDict[str, Slot] = OrderedDict()  # least recently used first
        self._whole: OrderedDict[Slot, int] = OrderedDict()  # likewise, with their sizes
        self._whole_bytes = 0

    def __len__(self) -> int:
        return len(self._slots)

    def slot(self, stream_id: str) -> Slot:
        """The caller must enter the slot before its next await."""
        slot = self._slots.get(stream_id)
        if slot is None:
            slot = self._slots[stream_id] = Slot(self, stream_id)
        return slot

    def account(self, slot: Slot) -> None:
        nbytes = slot.stream.nbytes if slot.stream else 0
        self.nbytes += nbytes - slot.nbytes
        slot.nbytes = nbytes
        self._whole_bytes -= self._whole.pop(slot, 0)
        if slot.stream and not slot.stream.is_lean:
            self._whole[slot] = nbytes
            self._whole_bytes += nbytes
        if slot.stream is None and not slot.users:
            del self._slots[slot.id]
        else:
            slot.used_at = time.monotonic()
            self._slots.move_to_end(slot.id)

    @property
    def room(self) -> int:
        """In bytes, and negative while it is over its budget."""
        return max(self._budget_bytes - self._taken_bytes(), 0) - self.nbytes

    def to_shed(self) -> Iterator[Slot]:
        spare = self._whole_bytes - int(self._budget_bytes * _WHOLE_SHARE)
        return _worth(self._whole, min(-self.room, spare))

    def to_evict(self) -> Iterator[Slot]:
        lean = (slot for slot in reversed(self._slots.values()) if slot not in self._whole)
        return _worth(chain(lean, self._whole), -self.room)

    def unused(self, since: float) -> Iterator[Slot]:
        slots = (slot for slot in self._slots.values() if not slot.users)
        return takewhile(lambda slot: slot.used_at <= since, slots)


def _worth(slots: Iterable[Slot], nbytes: int) -> Iterator[Slot]:
    """Yield the first that are not in use, until they hold this much."""
    for slot in slots:
        if nbytes <= 0:
            return
        if not slot.users:
            yield slot
            nbytes -= slot.nbytes
