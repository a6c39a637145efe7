"""Lets live streams share the network's steps."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

from prometheus_client import Histogram

from emoanim.inference import stream as streams
from emoanim.inference.performance import Chunk
from emoanim.inference.stream import Stream

# Waiting this long for company costs less than the lone steps that it saves.
_GATHER_SECONDS = 0.006


class Batcher:
    """A round is one step for each stream, so one that is far behind doesn't hold up the rest.

    It runs on a thread, while the event loop makes frames of what the round before gave.
    """

    def __init__(self, sizes: Histogram) -> None:
        self._sizes, self._thread = sizes, ThreadPoolExecutor(1)
        self._waiting: dict[asyncio.Future[None], Stream] = {}
        self._rounds: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()

    async def catch_up(self, stream: Stream, is_hurried: bool) -> None:
        """Runs the network over all that `stream` has heard."""
        while due := streams.steps_due(stream):
            if is_hurried or due > 1:
                self._hurry.set()
            stepped = asyncio.get_running_loop().create_future()
            self._waiting[stepped] = stream
            if self._rounds is None or self._rounds.done():
                self._rounds = asyncio.create_task(self._run_rounds())
            await stepped

    async def settled(self, stream: Stream) -> Chunk:
        """A Whisper model takes no steps, and runs only now."""
        if streams.takes_steps(stream):
            return streams.settled(stream)
        return await asyncio.wrap_future(self._thread.submit(streams.settled, stream))

    async def finish(self, stream: Stream) -> Chunk:
        return await asyncio.wrap_future(self._thread.submit(stream.finish))

    async def _run_rounds(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._hurry.wait(), _GATHER_SECONDS)
        while waiting := self._waiting:
            self._waiting = {}
            self._hurry.clear()
            self._sizes.observe(len(waiting))
            job = self._thread.submit(streams.step_together, waiting.values())
            await asyncio.gather(asyncio.wrap_future(job), return_exceptions=True)
            for future in (future for future in waiting if not future.cancelled()):
                if error := job.exception():
                    future.set_exception(error)
                else:
                    future.set_result(None)
