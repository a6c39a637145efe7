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
    def __init__(self, threads: int, most: int, gauge: Gauge) -> None:
        self._pool = ThreadPoolExecutor(threads, initializer=_yield_to_streams)
        self._most, self.count = most, 0
        gauge.set_function(lambda: self.count)
        self.closed = asyncio.Event()  # Once it is set, all work is abandoned.

    async def run(self, work: Callable[[Check], _Result], request: Request) -> _Result:
        """`request`'s body must have been read. Work stops soon after its client has gone."""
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
        ends: list[asyncio.Future[Any]] = [
            asyncio.create_task(_departure(request)),
            asyncio.create_task(self.closed.wait()),
        ]
        try:
            await asyncio.wait([result, *ends], return_when=asyncio.FIRST_COMPLETED)
        finally:
            abandoned.set()
            job.cancel()
            for end in ends:
                end.cancel()
            # Its folder is removed next, so the thread must have let go of it.
            await asyncio.gather(result, return_exceptions=True)
            self.count -= 1
        if result.cancelled() or isinstance(result.exception(), ClientDisconnect):
            if self.closed.is_set():
                raise HTTPException(503, "the server is shutting down")
            raise ClientDisconnect
        return result.result()


def _yield_to_streams() -> None:
    if sys.platform == "linux":  # Elsewhere, this would lower the whole process.
        os.nice(10)


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
