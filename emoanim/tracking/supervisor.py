"""Hands work to tracking processes, and replaces one that crashes or hangs."""

import contextlib
import queue
import subprocess
import sys
import tempfile
import threading

import msgspec

from emoanim.errors import RunError
from emoanim.tracking import messages

_START_SECONDS = 300  # Importing MediaPipe from a cold disk is not a hang.
_idle: queue.SimpleQueue["_Process"] = queue.SimpleQueue()


def ask(request: messages.Request, patience_seconds: float) -> messages.Reply:
    """Runs a request in a tracking process. It fails if that dies or stalls for too long."""
    process = _idle_process() or _Process()
    reply = process.ask(request, patience_seconds)
    if process.is_alive():
        _idle.put(process)
    return reply


def _idle_process() -> "_Process | None":
    with contextlib.suppress(queue.Empty):
        while not (process := _idle.get_nowait()).is_alive():
            pass
        return process
    return None


class _Process:
    """A plain subprocess, since Dask's workers are daemons and can't use multiprocessing."""

    def __init__(self) -> None:
        self._lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        with tempfile.TemporaryFile() as log:
            self._popen = subprocess.Popen(
                [sys.executable, "-P", "-m", "emoanim.tracking.process"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
            threading.Thread(target=self._listen, daemon=True).start()
            if self._lines.get(timeout=_START_SECONDS) is None and self._popen.wait() > 0:
                log.seek(0)
                said = log.read().decode(errors="replace").strip()[-500:]
                raise RunError(f"the tracking process can't start on this worker: {said}")

    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def ask(self, request: messages.Request, patience_seconds: float) -> messages.Reply:
        assert self._popen.stdin is not None
        try:
            self._popen.stdin.write(msgspec.json.encode(request) + b"\n")
            self._popen.stdin.flush()
            while (line := self._lines.get(timeout=patience_seconds)) is not None:
                if line.strip():
                    return msgspec.json.decode(line, type=messages.Reply)
        except queue.Empty:
            self._popen.kill()
            self._popen.wait()
            return messages.Failed(f"the tracker hung: no progress for {patience_seconds:g} s")
        except BrokenPipeError:
            pass
        return messages.Failed(f"the tracker crashed: exit status {self._popen.wait()}")

    def _listen(self) -> None:
        assert self._popen.stdout is not None
        for line in self._popen.stdout:
            self._lines.put(line)
        self._lines.put(None)
