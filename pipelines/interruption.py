"""One message, not a traceback from each of Beam's threads, when local workers are ended."""

import contextlib
import logging
import queue
import threading
from collections.abc import Iterator
from typing import Any

from emoanim.errors import RunError

_WORKER_THREAD = "run_worker"  # Beam's, which waits for one worker process.
_REPEATERS = ("worker.data_plane", "portability.fn_api_runner.worker_handlers")


@contextlib.contextmanager
def quiet_when_interrupted() -> Iterator[None]:
    """A step's own error is raised in this thread, and passes through."""
    losses = queue.SimpleQueue[BaseException]()

    def on_thread_error(failure: Any) -> None:
        if failure.thread.name == _WORKER_THREAD:
            losses.put(failure.exc_value)

    for name in _REPEATERS:
        logging.getLogger(f"apache_beam.runners.{name}").disabled = True
    usual, threading.excepthook = threading.excepthook, on_thread_error
    try:
        yield
    except Exception:
        with contextlib.suppress(queue.Empty):
            raise RunError(
                f"a worker was lost, perhaps for lack of memory: {losses.get(timeout=1)}. Finished "
                "tracks are kept, so run it again, perhaps with fewer --direct_num_workers."
            ) from None
        raise
    threading.excepthook = usual  # After a failure, the threads are still ending.
