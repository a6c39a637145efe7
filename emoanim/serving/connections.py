"""Uvicorn's HTTP protocol, with a limit on the time that a request's headers may take."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class ImpatientProtocol(HttpToolsProtocol):
    """Uvicorn's own timer starts only after a response, and any byte stops it."""

    def __init__(self, patience_seconds: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._patience_seconds = patience_seconds
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_request()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_waiting()

    def _await_request(self) -> None:
        self._stop_waiting()
        self._timer = self.loop.call_later(self._patience_seconds, self._close_if_idle)

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _close_if_idle(self) -> None:
        # A connection that has become a WebSocket is no longer in `connections`.
        if self in self.connections and (self.cycle is None or self.cycle.response_complete):
            self.transport.close()
