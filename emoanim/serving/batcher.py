"""Lets live streams share the network's steps."""

import asyncio
import math

from prometheus_client import Histogram

from emoanim.inference import stream as streams
from emoanim.inference.stream import Stream

# Waiting this long for company costs less than the lone steps that it saves.
_GATHER_SECONDS = 0.006


class Batcher:
    """A round is one step for each stream, so one that is far behind doesn't hold up the rest.

    Rounds run on the event loop. They are brief, and a thread would wait for the GIL at each turn.
    """

    def __init__(self, sizes: Histogram) -> None:
        self._sizes = sizes
        self._waiting: dict[asyncio.Future[None], Stream] = {}
        self._timer: asyncio.Handle | None = None
        self._next_round = math.inf

    async def catch_up(self, stream: Stream, is_hurried: bool) -> None:
        """Runs the network over all that `stream` has heard."""
        loop = asyncio.get_running_loop()
        while due := streams.steps_due(stream):
            when = loop.time() + (0 if is_hurried or due > 1 else _GATHER_SECONDS)
            if when < self._next_round:
                if self._timer:
                    self._timer.cancel()
                self._timer, self._next_round = loop.call_at(when, self._round), when
            stepped = loop.create_future()
            self._waiting[stepped] = stream
            await stepped

    def _round(self) -> None:
        waiting = {future: s for future, s in self._waiting.items() if not future.cancelled()}
        self._waiting, self._timer, self._next_round = {}, None, math.inf
        self._sizes.observe(len(waiting))
        try:
            streams.step_together(waiting.values())
        except Exception as error:  # Such as a device's. Unreported, it would leave them hanging.
            for future in waiting:
                future.set_exception(error)
        else:
            for future in waiting:
                future.set_result(None)
