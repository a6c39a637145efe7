"""The threads that speak live streams' text, and how much text a stream may send."""

import asyncio
import itertools
import queue
import string
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from emoanim.serving.queues import yield_to_streams
from emoanim.serving.settings import Limits

_Result = TypeVar("_Result")
_THREADS, _NICENESS = 4, 2
_WORD_CHARACTERS = string.ascii_letters + string.digits


class Speaker:
    """Speaks clauses on a few threads, first for the stream whose sound will run out soonest.

    A stream has one clause under way at most, so a slow one leaves the other threads free.
    """

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "speaker", yield_to_streams, (_NICENESS,))
        self._waiting = queue.PriorityQueue[tuple[float, int, Callable[[], Any], Future[Any]]]()
        self._order = itertools.count()

    def run(self, work: Callable[[], _Result], deadline: float) -> asyncio.Future[_Result]:
        """Queues work by its deadline. Work that is cancelled before its turn is never done."""
        future = Future[_Result]()
        self._waiting.put((deadline, next(self._order), work, future))
        self._threads.submit(self._run_most_urgent)
        return asyncio.wrap_future(future)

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

    def admit(self, text: str) -> tuple[str, str | None]:
        """Returns the part of `text` that is within the limits, and a complaint if one was passed.

        After that, the utterance's later text is dropped without a complaint.
        """
        if self._is_refused:
            return "", None
        now = time.monotonic()
        self._credit = min(self._credit + (now - self._credited_at) * self._rate / 60, self._rate)
        self._credited_at = now
        room, limit = min(
            (self._most - self._count, f"{self._most} characters"),
            (int(self._credit), f"{self._rate} characters a minute"),
        )
        self._count += min(len(text), room)
        self._credit -= min(len(text), room)
        if len(text) <= room:
            return text, None
        self._is_refused = True
        whole_words = text[: room + 1].rstrip(_WORD_CHARACTERS)[:room]
        return whole_words, f"the text is over the limit of {limit}, and its rest is left out"

    def end_utterance(self) -> None:
        self.utterance, self._count, self._is_refused = self.utterance + 1, 0, False
