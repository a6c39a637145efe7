"""The queue of what a live client has sent, until it is animated."""

import asyncio
import collections
import dataclasses
import time

from emoanim.serving.messages import Command, Finish, Interrupt, Text

# Beyond these the socket isn't read, which slows the client down.
_MAX_BYTES, _MAX_ITEMS = 2**23, 1000


@dataclasses.dataclass
class Audio:
    data: bytearray
    arrival: float = dataclasses.field(default_factory=time.monotonic)


class Inbox:
    """A client's queue. Chunks that wait are joined, so a late stream catches up cheaply."""

    def __init__(self, turn_bytes: int) -> None:
        self._turn_bytes = turn_bytes
        self._items: collections.deque[Audio | Command] = collections.deque()
        self._bytes = 0
        self._filled, self._drained = asyncio.Event(), asyncio.Event()
        self.interrupted = asyncio.Event()  # While an `Interrupt` waits.

    def __len__(self) -> int:
        return len(self._items)

    async def put(self, item: bytes | Command) -> None:
        if isinstance(item, Interrupt):
            # The sound and text that wait are dropped, so no utterance that waits gets to finish.
            commands = (old for old in self._items if not isinstance(old, Audio | Text))
            kept = (item if isinstance(old, Finish) else old for old in commands)
            self._items, self._bytes = collections.deque(kept), 0
            self.interrupted.set()
        last = self._items[-1] if self._items else None
        if isinstance(item, Text) and isinstance(last, Text):
            self._items[-1] = Text(last.text + item.text)
        elif not isinstance(item, bytes):
            self._items.append(item)
        elif isinstance(last, Audio):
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
            self._items.popleft()
            if isinstance(item, Interrupt) and not any(type(i) is Interrupt for i in self._items):
                self.interrupted.clear()
            return item
        turn = Audio(item.data[: self._turn_bytes], item.arrival)
        del item.data[: self._turn_bytes]
        self._bytes -= len(turn.data)
        if not item.data:
            self._items.popleft()
        return turn
