"""Beam's own worker process, made quiet, and made to end when its launcher is killed."""

import contextlib
import logging
import os
import signal
import threading
import time
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    logging.basicConfig(handlers=[logging.NullHandler()])
    # An error in a step still reaches the launcher, as an exception.
    os.environ.pop("LOGGING_API_SERVICE_DESCRIPTOR", None)
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()

    import grpc
    from apache_beam.runners.worker import sdk_worker_main

    threading.excepthook = lambda _: None  # Each of its threads fails when the launcher goes.
    try:
        with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stderr(nowhere):
            sdk_worker_main.main([])  # It prints each traceback that it sends to the launcher.
    except grpc.RpcError:
        os._exit(1)


def _end_with(launcher: int) -> None:
    while os.getppid() == launcher:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    main()
