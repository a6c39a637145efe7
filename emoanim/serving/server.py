"""The server's process: it binds its port, warms up, serves, and drains after SIGTERM."""

import asyncio
import functools
import gc
import logging
import os
import signal
import socket
import sys
import time
from typing import Any, NoReturn

import jax
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from emoanim import processes
from emoanim.errors import InputError
from emoanim.inference.animator import Animator
from emoanim.serving import notes
from emoanim.serving.app import make_app
from emoanim.serving.service import Service
from emoanim.serving.settings import MAX_MESSAGE_BYTES, Settings
from emoanim.serving.uploads import server_folder

_log = logging.getLogger(__name__)


def serve(animator: Animator, settings: Settings, host: str, port: int) -> NoReturn:
    """Runs the server until SIGTERM or Ctrl-C, and then ends the process."""
    status = 0
    try:
        with server_folder() as folder, processes.use_children():
            _run(Service(animator, settings, folder), host, port)
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    os._exit(status)  # A normal exit would wait for the threads of abandoned jobs.


def _run(service: Service, host: str, port: int) -> None:
    patience = service.settings.limits.stall_seconds
    with _listening(host, port, patience) as listener:
        _log.info("compiling")
        # Each result is awaited at once, so handing the work to one more thread only delays it.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        service.warm_up()
        protocol: Any = functools.partial(ImpatientProtocol, patience)
        config = uvicorn.Config(
            make_app(service),
            http=protocol,
            log_level="warning",  # An access log would hold the tokens of live streams.
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # A blocking client answers no ping between its utterances.
            timeout_graceful_shutdown=2,
        )
        _favour_live_streams()
        notes.install()
        signal.signal(signal.SIGTERM, lambda *_: None)  # Uvicorn raises it again when it is done.
        name = f"[{host}]" if ":" in host else host
        _log.info("ready at http://%s:%d", name, listener.getsockname()[1])
        _DrainingServer(config, service).run([listener])


class _DrainingServer(uvicorn.Server):
    """Lets live streams finish their utterances, which Uvicorn itself would cut off."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        _log.info("draining")
        self._service.draining.set()
        deadline = time.monotonic() + self._service.settings.limits.drain_seconds
        while self.server_state.tasks and time.monotonic() < deadline and not self.force_exit:
            await asyncio.sleep(0.05)
        for queue in self._service.queues.values():
            queue.closed.set()
        await super().shutdown(sockets)


def _listening(host: str, port: int, stall_seconds: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"can't listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":  # Closing alone would wait for ever on a client that doesn't read.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * stall_seconds)
    return listener


def _favour_live_streams() -> None:
    # The event loop waits this long for a worker's thread, each time it lets go of the GIL.
    sys.setswitchinterval(0.0005)
    # A full collection over all that JAX and Numba have loaded takes a tenth of a second.
    gc.collect()
    gc.freeze()


class ImpatientProtocol(HttpToolsProtocol):
    """A protocol that times out slow headers. Uvicorn's timer starts only after a response."""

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
