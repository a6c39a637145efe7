"""What a live client has sent and is not yet animated."""

import asyncio
import collections
import dataclasses
import time

from emoanim.serving.messages import Command, Finish, Interrupt

# Beyond these the socket isn't read, which slows the client down.
_MAX_BYTES, _MAX_ITEMS = 2**23, 1000


@dataclasses.dataclass
class Audio:
    data: bytearray
    arrival: float = dataclasses.field(default_factory=time.monotonic)


class Inbox:
    """Chunks that wait side by side are joined, so a stream that is behind catches up cheaply."""

    def __init__(self, turn_bytes: int) -> None:
        self._turn_bytes = turn_bytes
        self._items: collections.deque[Audio | Command] = collections.deque()
        self._bytes = 0
        self._filled, self._drained = asyncio.Event(), asyncio.Event()

    def __len__(self) -> int:
        return len(self._items)

    async def put(self, item: bytes | Command) -> None:
        if isinstance(item, Interrupt):
            # The sound that waits is dropped, so no utterance that waits gets to finish.
            commands = (old for old in self._items if not isinstance(old, Audio))
            kept = (item if isinstance(old, Finish) else old for old in commands)
            self._items, self._bytes = collections.deque(kept), 0
        if not isinstance(item, bytes):
            self._items.append(item)
        elif self._items and isinstance(last := self._items[-1], Audio):
            last.data += item
        else:
            self._items.append(Audio(bytearray(item)))
        self._bytes += len(item) if isinstance(item, bytes) else 0
        self._filled.set()
        while self._bytes > _MAX_BYTES or len(self._items) > _MAX_ITEMS:
            self._drained.clear()
            await self._drained.wait()

    async def get(self) -> Audio | Command:
        while not self._items:
            self._filled.clear()
            await self._filled.wait()
        self._drained.set()
        item = self._items[0]
        if not isinstance(item, Audio):
            return self._items.popleft()
        turn = Audio(item.data[: self._turn_bytes], item.arrival)
        del item.data[: self._turn_bytes]
        self._bytes -= len(turn.data)
        if not item.data:
            self._items.popleft()
        return turn
