"""Sends a live client idle frames, at the pace of the clock, while it has nothing else to show."""

import asyncio
import contextlib
import itertools
import math
import time

from emoanim.live.idle import Idle
from emoanim.serving.forms import LiveQuery
from emoanim.serving.outbox import Outbox
from emoanim.serving.service import Service

_STEP_SECONDS, _LEAD_SECONDS = 0.2, 0.15  # A message's length, and how early it is sent.
_SEED_OFFSET = 10**6  # So that idle seeds differ from the utterances' seeds.


class Idler:
    """Makes one client's idle frames. The session sets the attributes, and then calls `wake`.

    Attributes:
        manner: One of `idle.MANNERS`, or "off".
        emotion: The one that the client last sent.
        utterance: The number of the one that is under way, or else of the next.
        patience: The seconds for which an unfinished utterance may leave the face still before
            idling resumes. It is None until the utterance has sent frames.
    """

    def __init__(self, outbox: Outbox, query: LiveQuery, service: Service) -> None:
        self._outbox, self._query, self._service = outbox, query, service
        self.manner, self.utterance = "off", 0
        self.emotion: str | None = None
        self.patience: float | None = None
        self._face: Idle | None = None
        self._woken, self._seeds = asyncio.Event(), itertools.count(query.seed + _SEED_OFFSET)

    @property
    def showing(self) -> Idle | None:
        """The face whose frames were the last to be sent."""
        return None if self._outbox.idle_ends is None or self.manner == "off" else self._face

    def wake(self) -> None:
        if self.manner == "off":
            self._face = None
        self._woken.set()

    async def run(self) -> None:
        shown = None
        while True:
            await self._until_due()
            wanted, changes = (self.manner, self.emotion), self._outbox.changes
            if (face := self.showing) is None:
                arguments = self._query.arguments()
                arguments["seed"] = next(self._seeds)
                self._face = face = Idle(self._service.animator, *wanted, **arguments)
            elif wanted != shown:
                face.change(*wanted)
            shown = wanted
            while changes == self._outbox.changes and face is self._face:
                face.wait(_STEP_SECONDS)
                chunk = await self._service.batcher.pull(face.stream, is_hurried=False)
                if len(chunk) and changes == self._outbox.changes and face is self._face:
                    await self._outbox.send_idle(chunk, wanted[0], self.utterance)
                    break

    async def _until_due(self) -> None:
        while (seconds := self._due - time.monotonic()) > 0:
            self._woken.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if seconds == math.inf else seconds):
                    await self._woken.wait()

    @property
    def _due(self) -> float:
        if self.manner == "off" or self.patience == math.inf:
            return math.inf
        if self._outbox.idle_ends is not None:
            return self._outbox.idle_ends - _LEAD_SECONDS
        return self._outbox.speech_ends + (self.patience or -_LEAD_SECONDS)
