"""Dynamic batching: live streams share the network's steps and the making of their frames."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

from prometheus_client import Histogram

from emoanim.inference.performance import Chunk, Performance, pull_together, step_together
from emoanim.inference.stream import Stream

# Waiting this long for more streams costs less than the small batches that it saves.
_GATHER_SECONDS = 0.006
_Waiting = dict[asyncio.Future[Chunk], Performance]


class Batcher:
    """Works in rounds of one step for each stream, so one that is far behind delays no other.

    The network runs on a thread, so the event loop sends the frames of one round during the next.
    """

    def __init__(self, sizes: Histogram) -> None:
        self._sizes, self._thread = sizes, ThreadPoolExecutor(1)
        self._waiting: _Waiting = {}
        self._rounds: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()

    async def pull(self, stream: Stream, is_hurried: bool) -> Chunk:
        """Returns `stream.pull()`. Unless `is_hurried`, it first waits a moment for others."""
        performance = stream.performance
        if not performance.is_causal:  # Whisper's windows can't be batched.
            return await asyncio.wrap_future(self._thread.submit(stream.pull))
        if not (due := performance.steps_due):
            return stream.pull()
        if is_hurried or due > 1:
            self._hurry.set()
        frames = asyncio.get_running_loop().create_future()
        self._waiting[frames] = performance
        if self._rounds is None or self._rounds.done():
            self._rounds = asyncio.create_task(self._run_rounds())
        return await frames

    async def _run_rounds(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._hurry.wait(), _GATHER_SECONDS)
        while waiting := self._waiting:
            self._waiting = {}
            self._hurry.clear()
            self._sizes.observe(len(waiting))
            try:
                await self._run_round(waiting)
            except Exception as error:  # Each of the streams would otherwise wait for ever.
                for future in (future for future in waiting if not future.done()):
                    future.set_exception(error)

    async def _run_round(self, waiting: _Waiting) -> None:
        await asyncio.wrap_future(self._thread.submit(step_together, waiting.values()))
        wanted = {future: each for future, each in waiting.items() if not future.done()}
        ready = {future: each for future, each in wanted.items() if not each.steps_due}
        for future, chunk in zip(ready, pull_together(list(ready.values())), strict=True):
            future.set_result(chunk)
        self._waiting |= {future: each for future, each in wanted.items() if future not in ready}
