"""Child processes for native code that would hold up everything else in a server.

Most of it holds the GIL: pocketsphinx as it aligns, ONNX Runtime as it loads, and USD as it writes.
Only a server calls `use_children`. In any other program, `call` is a plain call.
"""

import contextlib
import itertools
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from emoanim.errors import InputError, RunError

_Result = TypeVar("_Result")
_NICENESS = 2
_children: dict[str, "_Child"] = {}
_starter: ThreadPoolExecutor | None = None


def call(child: str, function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Runs a module's function in the child process of this name, which starts on its first use.

    A child keeps what its functions cache, and runs calls that overlap on separate threads.
    """
    if _starter is None:
        return function(*arguments)
    return _starter.submit(_running, child).result().call(function, arguments)


@contextlib.contextmanager
def use_children() -> Iterator[None]:
    """Makes `call` use child processes, and kills them at the end."""
    global _starter
    # A child inherits the priority of the thread that starts it, and a caller's may be low.
    with ThreadPoolExecutor(1) as _starter:
        _starter.submit(lambda: None)  # This starts the thread, with our own priority.
        try:
            yield
        finally:
            _starter.shutdown()
            _starter = None
            while _children:
                _children.popitem()[1].stop()


def _running(name: str) -> "_Child":
    if name not in _children or not _children[name].is_alive:
        _children[name] = _Child()
    return _children[name]


class _Child:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # JAX's threads don't survive a fork.
        self._pipe, theirs = context.Pipe()
        with theirs:
            self._process = context.Process(target=_answer_calls, args=(theirs,))
            self._process.start()
        self.is_alive, self._sending = True, threading.Lock()
        self._numbers, self._waiting = itertools.count(), dict[int, Future[Any]]()
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, function: Callable[..., _Result], arguments: tuple[Any, ...]) -> _Result:
        try:
            with self._sending:
                number = next(self._numbers)
                answer = self._waiting[number] = Future()
                self._pipe.send((number, function, arguments))
            has_failed, result = answer.result()
        except (EOFError, OSError):
            raise RunError("a helper process of the server has stopped. Try again.") from None
        if has_failed:
            raise result
        return result

    def stop(self) -> None:
        self._process.kill()
        self._process.join()

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                number, *answer = self._pipe.recv()
                self._waiting.pop(number).set_result(answer)
        self.is_alive = False
        with self._sending:
            self._pipe.close()
        for waiting in self._waiting.values():
            waiting.set_exception(EOFError())


def _answer_calls(pipe: Connection) -> None:
    """Runs in a child, until the parent kills it or is gone."""
    for number in signal.SIGINT, signal.SIGTERM:  # The parent may still be draining its work.
        signal.signal(number, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    os.environ["JAX_PLATFORMS"] = "cpu"  # The parent owns any accelerator.
    threads, sending = ThreadPoolExecutor(), threading.Lock()

    def answer(number: int, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            message = number, False, function(*arguments)
        except InputError as error:
            message = number, True, error
        except Exception as error:  # A library's own kind of error may not cross the pipe.
            message = number, True, RuntimeError("".join(traceback.format_exception(error)))
        with sending:
            pipe.send(message)

    with contextlib.suppress(EOFError, OSError):
        while True:
            threads.submit(answer, *pipe.recv())
    os._exit(0)  # A normal exit would wait for calls that nobody wants any more.
