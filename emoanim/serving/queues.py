"""Work that is too long for the event loop, queued for threads of its own."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from prometheus_client import Gauge
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

_Result = TypeVar("_Result")
Check = Callable[[], None]  # Raises once nobody is waiting for the result.


class WorkQueue:
    def __init__(self, threads: int, most: int, gauge: Gauge, niceness: int) -> None:
        self._pool = ThreadPoolExecutor(threads, initializer=yield_to_streams, initargs=(niceness,))
        self._most, self.count = most, 0
        gauge.set_function(lambda: self.count)
        self.closed = asyncio.Event()  # Once it is set, all work is abandoned.

    async def run(self, work: Callable[[Check], _Result], request: Request) -> _Result:
        """Runs `work` on a thread until its client goes. Read the request's body first."""
        if self.count >= self._most:
            detail = f"the server is busy: its queue holds the limit of {self._most} requests"
            raise HTTPException(503, detail, {"Retry-After": "2"})
        abandoned = threading.Event()

        def check() -> None:
            if abandoned.is_set():
                raise ClientDisconnect

        job = self._pool.submit(work, check)
        self.count += 1
        result = asyncio.wrap_future(job)
        left = asyncio.create_task(_departure(request))
        closed = asyncio.create_task(self.closed.wait())
        try:
            await first_of(result, left, closed)
        finally:
            abandoned.set()
            job.cancel()
            left.cancel()
            # Wait for the thread, since the request's folder is removed next. A server that is
            # closing doesn't wait, because some work can't be stopped.
            await first_of(result, closed)
            result.cancel()
            closed.cancel()
            self.count -= 1
        if result.cancelled() or isinstance(result.exception(), ClientDisconnect):
            if self.closed.is_set():
                raise HTTPException(503, "the server is shutting down")
            raise ClientDisconnect
        return result.result()


def yield_to_streams(niceness: int) -> None:
    """Lowers the calling thread's priority."""
    if sys.platform == "linux":  # Elsewhere, this would lower the whole process.
        os.nice(niceness)


async def first_of(*futures: asyncio.Future[Any]) -> None:
    await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
