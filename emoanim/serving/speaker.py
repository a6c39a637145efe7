"""The thread that speaks live streams' text, and how much text a stream may send."""

import asyncio
import itertools
import logging
import queue
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from emoanim.errors import InputError, LimitError
from emoanim.serving.queues import yield_to_streams
from emoanim.serving.settings import Limits
from emoanim.speech import choice, piper

_Result = TypeVar("_Result")
_NICENESS = 2


class Speaker:
    """Speaks a clause at a time, for the stream whose sound will run out first.

    A new reply then waits for one clause at most of another that is far ahead of its listener.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, initializer=yield_to_streams, initargs=(_NICENESS,))
        self._waiting = queue.PriorityQueue[tuple[float, int, Callable[[], Any], Future[Any]]]()
        self._order = itertools.count()

    def run(self, work: Callable[[], _Result], deadline: float) -> asyncio.Future[_Result]:
        """Queues work by its deadline. Work that is cancelled before its turn is never done."""
        future = Future[_Result]()
        self._waiting.put((deadline, next(self._order), work, future))
        self._thread.submit(self._run_most_urgent)
        return asyncio.wrap_future(future)

    def warm_up(self, voice: str | None) -> None:
        """Loads the named voice, or else the English one if that needs no download."""
        if voice is None and not piper.is_downloaded(choice.ENGLISH):
            return
        try:
            self._thread.submit(choice.warm_up, voice).result()
        except InputError as error:  # Sound needs no voice, so the server starts all the same.
            if voice is not None:
                logging.getLogger(__name__).warning("text can't be spoken: %s", error)

    def _run_most_urgent(self) -> None:
        *_, work, future = self._waiting.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)


class TextAllowance:
    """Counts one stream's text as it arrives, so that a refusal waits for no speech."""

    def __init__(self, limits: Limits) -> None:
        self._most, self._rate = limits.characters, limits.characters_per_minute
        self._credit, self._credited_at = float(self._rate), time.monotonic()
        self.utterance, self._count, self._is_refused = 0, 0, False

    def admits(self, text: str) -> bool:
        """Raises at a limit, and then drops the utterance's later text, which would have a gap."""
        if self._is_refused:
            return False
        now = time.monotonic()
        self._credit = min(self._credit + (now - self._credited_at) * self._rate / 60, self._rate)
        self._credited_at = now
        is_long = self._count + len(text) > self._most
        if is_long or len(text) > self._credit:
            self._is_refused = True
            limit = f"{self._most} characters" if is_long else f"{self._rate} characters a minute"
            raise LimitError(f"the text is over the limit of {limit}, and its rest is left out")
        self._count += len(text)
        self._credit -= len(text)
        return True

    def end_utterance(self) -> None:
        self.utterance, self._count, self._is_refused = self.utterance + 1, 0, False
