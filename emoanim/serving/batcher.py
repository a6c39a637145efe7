"""Dynamic batching: live streams share the calls of the face's step."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

from prometheus_client import Histogram

from emoanim.inference.chunk import Chunk
from emoanim.inference.runner import step_together
from emoanim.inference.stream import Stream

# Waiting this long for more streams costs less than the small batches that it saves.
_GATHER_SECONDS = 0.006
_Waiting = dict[asyncio.Future[Chunk], Stream]


class Batcher:
    """Works in rounds of one step for each stream, so one that is far behind delays no other.

    The step runs on a thread, so the event loop sends the frames of one round during the next.
    """

    def __init__(self, sizes: Histogram) -> None:
        self._sizes, self._thread = sizes, ThreadPoolExecutor(1)
        self._waiting: _Waiting = {}
        self._rounds: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()

    async def pull(self, stream: Stream, is_hurried: bool) -> Chunk:
        """Returns `stream.pull()`. Unless `is_hurried`, it first waits a moment for others."""
        runner = stream.performance.runner
        if runner.blocking.is_rigid:  # Whisper's windows can't be batched.
            return await asyncio.wrap_future(self._thread.submit(stream.pull))
        if not (due := runner.steps_due):
            return stream.pull()
        if is_hurried or due > 1:
            self._hurry.set()
        frames = asyncio.get_running_loop().create_future()
        self._waiting[frames] = stream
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
            await self._run_round(waiting)

    async def _run_round(self, waiting: _Waiting) -> None:
        runners = {future: stream.performance.runner for future, stream in waiting.items()}
        failures = await asyncio.wrap_future(self._thread.submit(step_together, runners.values()))
        for future, runner in runners.items():
            if future.done():  # Its client has left.
                continue
            try:
                if runner in failures:
                    raise failures[runner]
                if runner.steps_due:
                    self._waiting[future] = waiting[future]
                else:
                    future.set_result(waiting[future].pull())
            except Exception as error:  # It ends that stream alone.
                future.set_exception(error)
